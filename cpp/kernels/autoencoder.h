#pragma once

#include "kernels/kernels.h"

namespace dimfold {

// Each has a derivative that follows from its value.
enum class Activation { identity, relu, elu, tanh };

// Rows of floats, `stride` apart.
struct Rows {
  float* data;
  Index rows, cols, stride;
};

// With g = gradient * gain: m and v are running means of g and g^2, and
// weight -= rate * m / (sqrt(v) + epsilon).
struct AdamStep {
  float gain, rate, epsilon;
};
constexpr double kAdamMeanDecay = 0.9, kAdamSquareDecay = 0.999;

struct AutoencoderKernels {
  struct {
    void (*f32)(Activation, float* values, Index count);
    void (*f64)(Activation, double* values, Index count);
  } activate;
  // errors *= the derivative of the activation where it gave `values`.
  void (*chain)(Activation, const float* values, float* errors, Index count);
  // out = values * factors.
  void (*narrow)(const double* values, const double* factors, Index count, float* out);
  // values -= targets. Returns the sum of squares of the result.
  float (*residual)(float* values, const float* targets, Index count);
  // `count` is a whole number of vectors. `moments` holds a vector of m, then one of v, and so on.
  void (*adam)(const AdamStep&, const float* gradient, Index count, float* weights, float* moments);

  // These scale each line to a length just under 2^15 and round it, so that by Cauchy-Schwarz no
  // product of two lines overflows int32. `units` receives the value of one step on each line.
  // Rows become runs of pairs, written in whole vectors.
  void (*round_rows)(const Rows&, Pair* out, Index out_row, float* units);
  // The columns, in whole vectors and at most one panel, become a panel of pairs.
  void (*round_columns)(const Rows&, Pair* out, float* units);
  // Always assigns. `bias` and `b_unit` are read in whole vectors.
  void (*pair_product)(const Product<Pair, Pair, float>&);
};

}  // namespace dimfold
