// How the data is centred and scaled before it is decomposed, and the way back to its own units.
#pragma once

#include "linalg/eigen.h"
#include "methods/pca/pca.h"

namespace dimfold {

// The standard form A is diag(sqrt(weights)) (X - mean) diag(factors). Besides `scale`, the factors
// hold a power of two that keeps A'A in the range of float32.
class Standardizer {
 public:
  Standardizer(const Moments& moments, const PcaOptions& options);

  View view(const View& x, const double* weights) const;
  // Turns the scatter and the noise of the data into those of A.
  void apply(Moments& moments) const;
  bool changes(const Moments& moments) const {
    return options_.scale || unit_ != moments.unit || !options_.center;
  }
  Operator gram(const Operator& scatter) const;
  double trace() const { return trace_; }
  double unit() const { return unit_; }
  const Vector& scale() const { return scale_; }

  // From the leading pairs of A'A. Singular values up to `floor` times the largest count as zero.
  PcaFit fit(Eigenpairs pairs, Solver solver, double floor) const;

 private:
  const PcaOptions& options_;
  Vector origin_, offset_, scale_, factors_;
  Eigen::Array<bool, Eigen::Dynamic, 1> constant_;  // and not zero
  Vector raw_squares_;                              // of each column of A, before it is centred
  double rows_, weight_, unit_, trace_;
};

}  // namespace dimfold
