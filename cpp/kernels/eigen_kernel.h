// The two inner loops of the dense eigensolver that are not matrix products.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

// Each element left of the diagonal is read once and used for both of its positions.
template <int Rows>
DIMFOLD_INLINE void symmetric_rows(const double* a, Index a_row, Index row, const double* x,
                                   double* y) {
  constexpr int lanes = kLanes<double>;
  a += row * a_row;
  Vec<double> sums[Rows] = {}, factors[Rows];
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) factors[i] = broadcast(x[row + i]);
  Index j = 0;
  for (; j + lanes <= row; j += lanes) {
    const Vec<double> right = load(x + j);
    Vec<double> mirrored = load(y + j);
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      const Vec<double> entries = load(a + i * a_row + j);
      sums[i] += entries * right;
      mirrored += entries * factors[i];
    }
    store(y + j, mirrored);
  }
  // What is left of each row lies within one vector.
  const Index count = row + Rows - j;
  const Vec<double> right = load_first(x + j, count);
  Vec<double> mirrored = load_first(y + j, count);
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
    sums[i] += load_first(a + i * a_row + j, row + i - j + 1) * right;
    mirrored += load_first(a + i * a_row + j, row + i - j) * factors[i];
  }
  if constexpr (Rows == lanes) {
    store(y + j, mirrored + lane_sums(sums));
  } else {
    store_first(y + j, mirrored, count);
    y[row] += lane_sum(sums[0]);
  }
}

// `first` is a multiple of 8.
inline void symmetric_product(const double* a, Index a_row, Index first, Index last,
                              const double* x, double* y) {
  constexpr int lanes = kLanes<double>;
  for (; first + lanes <= last; first += lanes) symmetric_rows<lanes>(a, a_row, first, x, y);
  for (; first < last; ++first) symmetric_rows<1>(a, a_row, first, x, y);
}

inline PoleSums pole_sums(const double* poles, const double* weights, Index count, double origin,
                          double offset) {
  Vec<double> value{}, slope{};
  for (Index j = 0; j < count; j += kLanes<double>) {
    const Vec<double> weight = load_first(weights + j, count - j);
    const Vec<double> distance = (load_first(poles + j, count - j) - origin) - offset;
    const Vec<double> inverse = 1.0 / (weight > 0 ? distance : broadcast(1.0));
    value += weight * inverse;
    slope += weight * inverse * inverse;
  }
  return {lane_sum(value), lane_sum(slope)};
}

}  // namespace dimfold::DIMFOLD_ISA
