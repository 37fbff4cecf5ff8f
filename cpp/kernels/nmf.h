// The loops of non-negative factorisation. A factor has one row per component, so that each of its
// columns is a problem of its own and takes one lane. Rows are read and written in whole vectors.
#pragma once

#include "kernels/kernels.h"

namespace dimfold {

// Coordinate descent on f'Gf / 2 - b'f + l1 sum(f) + l2 f'f / 2 over f >= 0, for each column f.
template <class T>
struct Descent {
  T* factor;
  const T *cross, *gram;  // b, laid out as the factor, and G
  Index factor_row, cross_row, gram_row, rank, cols;
  bool own_grams;  // each column has a G: entry (i, j), j <= i, is in row i (i + 1) / 2 + j
  T l1, l2;
  const Index* order;  // of the components within a sweep
};

// Beyond so many non-zero scores a factorisation for each column costs too much, and the sweeps
// stand.
constexpr Index kLargestSupport = 256;

// f *= (gain / (cost + l1 + l2 f))^exponent, where cost - gain is the gradient of the loss.
template <class T>
struct Rescaling {
  T* factor;
  const T *gain, *cost;
  Index factor_row, gain_row, cost_row, rank, cols;
  T l1, l2, exponent;
  T tiny;  // an entry that is not zero stays above this
  // Null, or the last step of log f, laid out as the factor. With it, steps carry momentum, and a
  // column that is optimal to within the tolerance stays as it is.
  T* velocity;
  T momentum, tolerance;
};

// Entries x of the data, where NaN is a gap, and the model's values y, which count as >= floor.
template <class T>
struct Comparison {
  T *x, *y;
  Index stride, rows, cols;
  T beta, floor;
};

// Of the entries that are not NaN.
struct Survey {
  double lowest, highest, count, sum, squares;
};

template <class T>
struct NmfFloatKernels {
  void (*descend)(const Descent<T>&, Index sweeps);
  double (*objective)(const Descent<T>&);
  // (ahead, last) = (max(ahead + weight (ahead - last), 0), ahead)
  void (*extrapolate)(T* ahead, T* last, Index stride, Index rows, Index cols, T weight);
  bool (*rescale)(const Rescaling<T>&);  // whether any column moved
  // (x, y) = (x y^(beta - 2), y^(beta - 1)), or (0, 0) in a gap.
  void (*gradient_terms)(const Comparison<T>&);
  // (x, y) = (x, 1), or (0, 0) in a gap.
  void (*mask)(const Comparison<T>&);
  double (*divergence)(const Comparison<T>&);
};

struct NmfKernels {
  NmfFloatKernels<float> f32;
  NmfFloatKernels<double> f64;
  Index (*finishing_scratch)(Index rank);
  // Whether every column reached its optimum.
  bool (*finish_exactly)(const Descent<double>&, double tolerance, double* scratch);
  void (*survey)(const double* x, Index count, Survey& running);
  // out[e] = by_line . by_index[indices[e]], for rows of `width` entries, in whole vectors.
  void (*sampled_dots)(const double* by_line, const double* by_index, Index width,
                       const void* indices, bool wide_indices, Index first, Index last,
                       double* out);
};

}  // namespace dimfold
