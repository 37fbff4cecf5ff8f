// One of the two sets of columns in a canonical correlation analysis.
#pragma once

#include "linalg/moments.h"

namespace dimfold {

// The rows of `basis` are the directions in which the standardised columns vary, and
// basis (C + ridge) basis' = I for their covariance C.
class Side {
 public:
  // The ridge applies to columns of unit variance with `scale`, else to the columns as they are.
  // Rounded moments may prove too coarse, which leaves `resolved` false and no basis.
  Side(const View& x, Moments moments, bool single, bool scale, double ridge);

  Index rank() const { return basis.rows(); }
  // Weights on the standardised columns, one set per row, times C.
  Matrix times_covariance(const Matrix& weights) const;
  // False if a row of weights has a variance that may be mere rounding. A ridge lets that happen,
  // because it hides dependent columns from the Cholesky factor.
  bool varies_along(const Matrix& weights) const;

  Vector mean, deviations;  // a constant column has the deviation 0
  Vector factors;           // standardised = (x - mean) * factors
  View standardised;
  Matrix basis;
  bool resolved = true;
  double gain = 0;  // the most by which `basis` magnifies the rounding of a covariance

 private:
  bool whiten_by_cholesky(double ridge, double most_gain);
  void whiten_by_components(const View& x, bool single, bool scale, double unit, double ridge);

  double least_share_ = 0;  // of the columns' variance that a direction needs to count
  Matrix covariance_;       // C, or else
  Matrix root_;             // R with R' R = C
};

}  // namespace dimfold
