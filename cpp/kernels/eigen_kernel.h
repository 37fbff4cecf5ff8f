// The inner loops of the dense eigensolver that are not matrix products.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

// Each element left of the diagonal is read once and used for both of its positions.
template <int Rows, class T>
DIMFOLD_INLINE void symmetric_rows(const T* a, Index a_row, Index row, const T* x, T* y) {
  constexpr int lanes = kLanes<T>;
  a += row * a_row;
  Vec<T> sums[Rows] = {}, factors[Rows];
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) factors[i] = broadcast(x[row + i]);
  Index j = 0;
  for (; j + lanes <= row; j += lanes) {
    const Vec<T> right = load(x + j);
    Vec<T> mirrored = load(y + j);
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      const Vec<T> entries = load(a + i * a_row + j);
      sums[i] += entries * right;
      mirrored += entries * factors[i];
    }
    store(y + j, mirrored);
  }
  // What is left of each row lies within one vector.
  const Index count = row + Rows - j;
  const Vec<T> right = load_first(x + j, count);
  Vec<T> mirrored = load_first(y + j, count);
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
    sums[i] += load_first(a + i * a_row + j, row + i - j + 1) * right;
    mirrored += load_first(a + i * a_row + j, row + i - j) * factors[i];
  }
  if constexpr (Rows == lanes) {
    store(y + j, mirrored + lane_sums(sums));
  } else {
    store_first(y + j, mirrored, count);
    store_first(y + row, load_first(y + row, Rows) + lane_sums(sums), Rows);
  }
}

// `first` is a multiple of 8.
template <class T>
void symmetric_product(const T* a, Index a_row, Index first, Index last, const T* x, T* y) {
  constexpr int rows = kLanes<double>;
  for (; first + rows <= last; first += rows) symmetric_rows<rows>(a, a_row, first, x, y);
  for (; first < last; ++first) symmetric_rows<1>(a, a_row, first, x, y);
}

template <int Vectors>
DIMFOLD_INLINE void update_strip(const PaddedSquare& a, Index col, const double* v, const double* w,
                                 const double* x, double* y) {
  constexpr int lanes = kLanes<double>;
  Vec<double> strip_v[Vectors], strip_w[Vectors], sums[Vectors] = {};
  DIMFOLD_UNROLL for (int p = 0; p < Vectors; ++p) {
    strip_v[p] = load(v + col + p * lanes), strip_w[p] = load(w + col + p * lanes);
  }
  double* row = a.data + col;
  for (Index i = 0, size = a.size, stride = a.stride; i < size; ++i, row += stride) {
    const double v_i = v[i], w_i = w[i], x_i = x[i];
    DIMFOLD_UNROLL for (int p = 0; p < Vectors; ++p) {
      const Vec<double> entries = load(row + p * lanes) - v_i * strip_w[p] - w_i * strip_v[p];
      store(row + p * lanes, entries);
      sums[p] += x_i * entries;
    }
  }
  DIMFOLD_UNROLL for (int p = 0; p < Vectors; ++p) store(y + col + p * lanes, sums[p]);
}

inline void update_and_multiply(const PaddedSquare& a, const double* v, const double* w,
                                const double* x, double* y) {
  constexpr int lanes = kLanes<double>;
  Index col = 0;
  for (; a.size - col > 3 * lanes; col += 4 * lanes) update_strip<4>(a, col, v, w, x, y);
  if (a.size - col > 2 * lanes) return update_strip<3>(a, col, v, w, x, y);
  if (a.size - col > lanes) return update_strip<2>(a, col, v, w, x, y);
  if (a.size > col) update_strip<1>(a, col, v, w, x, y);
}

// Reflector r is zero from entry r on.
template <int Rows>
DIMFOLD_INLINE void reflect_rows(const PaddedSquare& reflectors, double* z) {
  const Index stride = reflectors.stride, size = reflectors.size;
  for (Index r = 2; r < size; ++r) {
    const double* v = reflectors.data + r * stride;
    Vec<double> along[Rows] = {};
    for (Index j = 0; j < r; j += kLanes<double>) {
      DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) along[i] +=
          load(z + i * stride + j) * load(v + j);
    }
    const Vec<double> sums = lane_sums(along);
    for (Index j = 0; j < r; j += kLanes<double>) {
      const Vec<double> part = load(v + j);
      DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
        store(z + i * stride + j, load(z + i * stride + j) - sums[i] * part);
      }
    }
  }
}

inline void reflect(const PaddedSquare& reflectors, double* z, Index rows) {
  for (Index i = 0; i < rows; i += kLanes<double>) {
    reflect_rows<kLanes<double>>(reflectors, z + i * reflectors.stride);
  }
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
