// Both products of V A' A for a few rows of A at a time, which stay in the first cache between
// them.
#pragma once

#include "kernels/product_kernel.h"

namespace dimfold::DIMFOLD_ISA {

constexpr int kSweepRows = kTileRows >= 6 ? 6 : 2;

template <int Rows, bool ByRow, class T>
void sweep_rows(const Sweep<T>& s, Index row) {
  constexpr int lanes = kLanes<T>, vectors = kSweepVectors;
  const T *const tile = s.tile + row * s.stride, *const high = s.high + (ByRow ? row : 0);
  const Index stride = s.stride, vector_stride = s.vector_stride, cols = s.cols;
  const Index whole = cols - cols % lanes;
  Prefetch ahead = *s.prefetch;
  // Calls use(i, entries) for one vector of columns of each row.
  const auto for_rows = [&](Index j, Index count, const auto& use) __attribute__((always_inline)) {
    const Vec<T> by_column = ByRow ? Vec<T>{} : load_first(high + j, count);
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      if (i % (128 / kVectorBytes) == 0) advance(ahead);
      const Vec<T> stored = load_first(tile + i * stride + j, count);
      use(i, ByRow ? stored - high[i] : stored - by_column);
    }
  };

  Vec<T> scores[Rows][vectors] = {};
  const auto forward = [&, from = s.vectors](Index j, Index count) __attribute__((always_inline)) {
    Vec<T> right[vectors];
    DIMFOLD_UNROLL for (int v = 0; v < vectors; ++v) right[v] = load(from + v * vector_stride + j);
    for_rows(j, count, [&](int i, Vec<T> entries) __attribute__((always_inline)) {
      DIMFOLD_UNROLL for (int v = 0; v < vectors; ++v) scores[i][v] += entries * right[v];
    });
  };
  for (Index j = 0; j < whole; j += lanes) forward(j, lanes);
  if (whole < cols) forward(whole, cols - whole);

  constexpr int total = Rows * vectors, group = lanes < 8 ? lanes : total < 8 ? 4 : 8;
  T dots[total + lanes];
  DIMFOLD_UNROLL for (int first = 0; first < total; first += group) {
    Vec<T> part[group];
    DIMFOLD_UNROLL for (int e = 0; e < group; ++e) {
      part[e] = scores[(first + e) / vectors][(first + e) % vectors];
    }
    store(dots + first, lane_sums(part));
  }
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
    DIMFOLD_UNROLL for (int v = 0; v < vectors; ++v) {
      const T score = dots[i * vectors + v] - s.p[row + i] * s.along_q[v];
      s.totals[v] += s.p[row + i] * score;
      scores[i][v] = broadcast(score);
    }
  }

  // From the end, where the rows are freshest.
  const auto back = [&, to = s.sums](Index j, Index count) __attribute__((always_inline)) {
    Vec<T> sums[vectors];
    DIMFOLD_UNROLL for (int v = 0; v < vectors; ++v) sums[v] = load(to + v * vector_stride + j);
    for_rows(j, count, [&](int i, Vec<T> entries) __attribute__((always_inline)) {
      DIMFOLD_UNROLL for (int v = 0; v < vectors; ++v) sums[v] += entries * scores[i][v];
    });
    DIMFOLD_UNROLL for (int v = 0; v < vectors; ++v) store(to + v * vector_stride + j, sums[v]);
  };
  if (whole < cols) back(whole, cols - whole);
  for (Index j = whole - lanes; j >= 0; j -= lanes) back(j, lanes);
  *s.prefetch = ahead;
}

template <class T>
void sweep(const Sweep<T>& s) {
  for_each_group<kSweepRows>(s.rows, [&](Index row, auto count) {
    s.shift_by_row ? sweep_rows<count.value, true>(s, row) : sweep_rows<count.value, false>(s, row);
  });
}

}  // namespace dimfold::DIMFOLD_ISA
