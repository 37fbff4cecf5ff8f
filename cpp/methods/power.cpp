#include "methods/power.h"

#include "linalg/iterative.h"
#include "linalg/orthonormal.h"
#include "linalg/symmetric.h"

namespace dimfold {

Eigenpairs dominant_pairs(const View& symmetric, Index count, double tolerance, Index max_steps) {
  auto [matrix, magnitude] = symmetric_part(symmetric);
  const double unit = magnitude > 1e-30 && magnitude < 1e30 ? 1 : unit_scale(magnitude);
  for (Index i = 0; unit != 1 && i < matrix.rows(); ++i) matrix.row(i).head(i + 1) *= unit;
  Iteration iteration{count, Accuracy::residual_only(tolerance), max_steps};
  iteration.by_magnitude = true;
  Eigenpairs pairs = power_iteration(dense_operator(matrix), iteration);
  pairs.values /= unit;
  fix_signs(pairs.vectors);
  return pairs;
}

}  // namespace dimfold
