#pragma once

#include "kernels/kernels.h"

namespace dimfold {

enum class Curve { decay, power, tanh };

// tile(i, j) = curve(factor * tile(i, j) + row_terms[i] + col_terms[j]) - offset, in whole vectors.
// `decay` is exp(min(u, 0)), and keeps its relative accuracy where it is near an offset of 1.
template <class T>
struct CurveTile {
  T* tile;
  Index stride, rows, cols;
  const T *row_terms, *col_terms;
  Curve curve;
  T factor, offset;
  double degree;
};

template <class T>
struct PairKernels {
  // As FloatKernels::product, with (a - b)^2 or |a - b| in place of a b. They take a row-major A,
  // assign or add, and read and write a whole panel.
  void (*squared_distances)(const Product<T, T, T>&);
  void (*absolute_distances)(const Product<T, T, T>&);
  void (*curve)(const CurveTile<T>&);
};

struct KernelPcaKernels {
  PairKernels<float> f32;
  PairKernels<double> f64;
};

}  // namespace dimfold
