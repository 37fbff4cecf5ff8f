#pragma once

#include <algorithm>
#include <cmath>

namespace dimfold {

// The rounding error of an eigenvalue, as a share of the largest, in each kind of arithmetic.
constexpr double kDoubleNoise = 0x1p-48, kSingleNoise = 2e-7;

// What leading eigenpairs must meet. With s the square roots of the eigenvalues:
struct Accuracy {
  double relative, floor;  // each s[i] is within relative * s[i] + floor * s[0]
  double missed;           // the share of the best possible sum of values that may be missed
  double residual;         // |A v - value v| <= residual * value[0]

  static Accuracy standard(bool single) {
    return single ? Accuracy{1e-4, 1e-6, 1e-6, 1e-4} : Accuracy{1e-7, 1e-12, 1e-12, 1e-8};
  }
  static Accuracy residual_only(double tolerance) { return {1e100, 1, 1e100, tolerance}; }

  // An eigenvalue below this needs no more than to be shown to lie there.
  double negligible(double top) const { return floor * floor * top / 100; }

  // An error in the eigenvalue `value` that is safely within the first bound.
  double allowed(double value, double top) const {
    const double root = std::sqrt(std::max(value, 0.0));
    const double slack = relative * root + floor * std::sqrt(std::max(top, 0.0));
    return slack * std::max(root, slack / 2);
  }
};

}  // namespace dimfold
