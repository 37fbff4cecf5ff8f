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
  // Columns are taken in whole vectors. Their sums of squares can be gathered from groups of rows.
  void (*column_squares)(const Rows&, float* squares);
  void (*column_units)(const Rows& squares, float* units);
  // The columns become panels of pairs, each `depth` pairs deep, from pair number `first` on.
  // `shared` says that other cores read them.
  void (*round_columns)(const Rows&, const float* units, Pair* panels, Index depth, Index first,
                        bool shared);
  // The inverse for one panel. It writes an even number of rows.
  void (*restore_columns)(const Pair* panel, const float* units, const Rows& out);
  // Always assigns. `bias` and `b_unit` are read in whole vectors.
  void (*pair_product)(const Product<Pair, Pair, float>&);
};

}  // namespace dimfold
