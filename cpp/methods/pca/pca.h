// Principal component analysis of data in memory, of moments, and of an operator.
#pragma once

#include <string>

#include "linalg/moments.h"
#include "linalg/operator.h"

namespace dimfold {

enum class Solver { automatic, power, covariance_eigh, gram_eigh, full, krylov, randomized, oja };

Solver solver_named(const std::string& name);
const char* name_of(Solver solver);

struct PcaOptions {
  Index count = -1;     // components to keep; -1 for all
  double fraction = 0;  // if positive, keep the fewest that reach this share of the variance
  bool mle = false;     // keep the count of Minka's estimate
  Solver solver = Solver::automatic;
  bool center = true, scale = false;
  double ddof = 1;        // needed by `scale` alone
  bool single = false;    // the data is exact in float32, and float32 accuracy will do
  bool whiten = false;    // each kept value must be accurate beside itself, not just the largest
  bool leftover = false;  // also describe the variance that is left out
  double tol = 0;         // a relative residual that replaces the standard accuracy
  Index max_iter = 0;
  std::uint64_t seed = 0;
  Index oversamples = 10, power_steps = -1, batch_size = 0;
};

struct PcaFit {
  Matrix components;       // orthonormal rows, with signs fixed
  Vector singular_values;  // exactly 0 beyond the rank
  Vector mean;             // zeros without `center`
  Vector scale;            // empty without `scale`
  double norm = 0;         // the root of the sum of all squared singular values, kept or not
  double weight = 0;
  Solver solver = Solver::automatic;
  Index iterations = 0;
  bool converged = true;
  Vector leftover{};  // see leftover.h; empty if unknown

  Vector variances(double freedom) const {
    return (singular_values / std::sqrt(freedom)).cwiseAbs2();
  }
  // Of the total variance. Rounding does not carry their sum past 1.
  Vector shares() const {
    const Vector squares = (singular_values / (norm > 0 ? norm : 1)).cwiseAbs2();
    return squares / std::max(squares.sum(), 1.0);
  }
};

// `weights` is null, or one per row. x must not be adjusted.
PcaFit fit_pca(const View& x, const double* weights, const PcaOptions& options);

// The count may be up to the number of columns, however few rows were seen.
PcaFit fit_pca(const Moments& moments, const PcaOptions& options);

// `scatter` is that of the unscaled data about its mean, or about zero without `center`.
PcaFit fit_pca(const Moments& diagonal, const Operator& scatter, const PcaOptions& options);

}  // namespace dimfold
