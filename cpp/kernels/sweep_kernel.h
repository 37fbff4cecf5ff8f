// Products of a few vectors with a tile that is read, and centred, where it lies.
#pragma once

#include "kernels/load_kernel.h"
#include "kernels/product_kernel.h"

namespace dimfold::DIMFOLD_ISA {

// The sums that a sweep keeps in registers, for as many vectors as there is room for.
constexpr int kSweepSums = kTileRows >= 6 ? 24 : kTileRows == 4 ? 12 : 8;
constexpr int kMostVectors = (kSweepSums == 24 ? 2 : 1) * kSweepVectors;

enum class Shift { none, row, column };

// What to subtract from `count` entries that start at (row, col).
template <Shift By, class T>
DIMFOLD_INLINE Vec<T> shift_at(const T* high, Index row, Index col, Index count) {
  if constexpr (By == Shift::none) return Vec<T>{};
  return By == Shift::row ? broadcast(high[row]) : load_first(high + col, count);
}

template <int Lines>
DIMFOLD_INLINE void advance_by(Prefetch& stream) {
  if (!stream.step) return;
  DIMFOLD_UNROLL for (int i = 0; i < (Lines * kVectorBytes + 127) / 128; ++i) advance(stream);
}

template <int Rows, int Vectors, Shift By, class S, class T>
void dots_of_rows(const Sweep<T>& s, Index row, Index first, Index last, Index vector) {
  const Index stride = s.stride, vector_stride = s.vector_stride;
  const S* const tile = static_cast<const S*>(s.tile) + row * stride;
  const T *const high = s.high, *const factors = s.by_column + vector * vector_stride;
  Prefetch ahead = *s.prefetch;
  Vec<T> sums[Rows * Vectors] = {};
  const auto step = [&](Index j, Index count) __attribute__((always_inline)) {
    advance_by<Rows>(ahead);
    Vec<T> entries[Rows];
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      entries[i] =
          load_first_as<T>(tile + i * stride + j, count) - shift_at<By>(high, row + i, j, count);
    }
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
      Vec<T> factor = load_first(factors + v * vector_stride + j, count);
      keep_in_register(factor);
      DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) sums[i * Vectors + v] += entries[i] * factor;
    }
  };
  for (; first + kLanes<T> <= last; first += kLanes<T>) step(first, kLanes<T>);
  if (first < last) step(first, last - first);
  *s.prefetch = ahead;

  constexpr int group = kLanes<T> < Vectors ? kLanes<T> : Vectors;
  using Totals = Vec<T, group>;
  T* const out = s.by_row + row * s.vectors + vector;
  const Index out_row = s.vectors;
  DIMFOLD_UNROLL for (int e = 0; e < Rows * Vectors; e += group) {
    Vec<T> part[group];
    DIMFOLD_UNROLL for (int i = 0; i < group; ++i) part[i] = sums[e + i];
    const Vec<T> lanes = lane_sums(part);
    T* const to = out + e / Vectors * out_row + e % Vectors;
    const Totals totals = read<Totals>(to) + read<Totals>(&lanes);
    __builtin_memcpy(to, &totals, sizeof totals);
  }
}

// `count` is the number of columns in the last of the strip's vectors.
template <int Width, int Vectors, Shift By, class S, class T>
DIMFOLD_INLINE void sums_of_strip(const Sweep<T>& s, Index col, Index count, Index vector) {
  constexpr int lanes = kLanes<T>;
  const Index stride = s.stride, rows = s.rows, vectors = s.vectors;
  const S* tile = static_cast<const S*>(s.tile) + col;
  const T* factors = s.by_row + vector;
  const auto part = [&](const auto* from, int w) __attribute__((always_inline)) {
    return load_first_as<T>(from + w * lanes, w < Width - 1 ? lanes : count);
  };
  Prefetch ahead = *s.prefetch;
  Vec<T> sums[Vectors][Width] = {};
  for (Index i = 0; i < rows; ++i, tile += stride, factors += vectors) {
    advance_by<Width>(ahead);
    const T* high = s.high;
    asm("" : "+r"(high));  // read afresh, for there is no register to keep it in
    Vec<T> entries[Width];
    DIMFOLD_UNROLL for (int w = 0; w < Width; ++w) {
      // The solvers' own matrices have no shift, and no stream that could follow their triangles.
      if constexpr (By == Shift::none) prefetch(tile, (Width + w) * lanes);
      entries[w] =
          part(tile, w) - shift_at<By>(high, i, col + w * lanes, w < Width - 1 ? lanes : count);
    }
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vec<T> factor = broadcast(factors[v]);
      DIMFOLD_UNROLL for (int w = 0; w < Width; ++w) sums[v][w] += entries[w] * factor;
    }
  }
  *s.prefetch = ahead;
  const Index vector_stride = s.vector_stride;
  T* to = s.by_column + vector * vector_stride + col;
  DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v, to += vector_stride) {
    DIMFOLD_UNROLL for (int w = 0; w < Width; ++w) {
      store_first(to + w * lanes, part(to, w) + sums[v][w], w < Width - 1 ? lanes : count);
    }
  }
}

template <int Vectors, Shift By, class S, class T>
struct SweepGroup {
  static void dots(const Sweep<T>& s, Index vector, Index first, Index last) {
    for_each_group<kSweepSums / Vectors>(s.rows, [&](Index row, auto rows) {
      dots_of_rows<rows.value, Vectors, By, S>(s, row, first, last, vector);
    });
  }
  static void sums(const Sweep<T>& s, Index vector) {
    constexpr int lanes = kLanes<T>;
    for_each_group<kSweepSums / Vectors>(s.cols / lanes, [&](Index strip, auto width) {
      sums_of_strip<width.value, Vectors, By, S>(s, strip * lanes, lanes, vector);
    });
    if (const Index rest = s.cols % lanes)
      sums_of_strip<1, Vectors, By, S>(s, s.cols - rest, rest, vector);
  }
};

// Calls visit(group, vector) with the SweepGroup that suits the vectors from that one on.
template <class S, Shift By, class T, class Visit>
DIMFOLD_INLINE void visit_groups(const Sweep<T>& s, const Visit& visit) {
  Index vector = 0;
  for (; vector + kMostVectors <= s.vectors; vector += kMostVectors)
    visit(SweepGroup<kMostVectors, By, S, T>{}, vector);
  if (vector < s.vectors) visit(SweepGroup<kSweepVectors, By, S, T>{}, vector);
}

template <class T, class Visit>
DIMFOLD_INLINE void visit_groups(const Sweep<T>& s, const Visit& visit) {
  constexpr Shift row = Shift::row, column = Shift::column;
  if (!s.high) return visit_groups<T, Shift::none>(s, visit);
  if (s.single)
    return s.shift_by_row ? visit_groups<float, row>(s, visit)
                          : visit_groups<float, column>(s, visit);
  s.shift_by_row ? visit_groups<T, row>(s, visit) : visit_groups<T, column>(s, visit);
}

// A piece of the vectors stays in the first cache for all rows.
template <class T>
void sweep_dots(const Sweep<T>& s) {
  const Index most = kSweepBytes / sizeof(T), pieces = s.cols / (most + 1) + 1;
  const Index step = ((s.cols + pieces - 1) / pieces + kLanes<T> - 1) & -kLanes<T>;
  for (Index first = 0; first < s.cols; first += step) {
    visit_groups(s, [&](auto group, Index vector) {
      group.dots(s, vector, first, least(first + step, s.cols));
    });
  }
}

template <class T>
void sweep_sums(const Sweep<T>& s) {
  visit_groups(s, [&](auto group, Index vector) { group.sums(s, vector); });
}

}  // namespace dimfold::DIMFOLD_ISA
