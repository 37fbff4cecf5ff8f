#pragma once

#include "kernels/kernels.h"

namespace dimfold {

// The function g of FastICA: tanh(alpha y), y exp(-y^2 / 2) or y^3.
enum class Contrast { logcosh, exp, cube };

// Replaces each y of a contiguous tile by g(y), and adds g'(y) - g'(0) to the slope of its column,
// so that padding with zeros adds nothing. `cols` is a multiple of the vector length.
template <class T>
using ContrastKernel = void (*)(Contrast, T alpha, T* tile, Index rows, Index cols, T* slopes);

struct IcaKernels {
  ContrastKernel<float> f32;
  ContrastKernel<double> f64;
};

}  // namespace dimfold
