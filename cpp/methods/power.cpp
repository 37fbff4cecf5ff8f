#include "methods/power.h"

#include "linalg/iterative.h"
#include "linalg/orthonormal.h"

namespace dimfold {

Eigenpairs dominant_pairs(const View& symmetric, Index count, double tolerance, Index max_steps) {
  Matrix matrix = symmetric_copy(symmetric);
  const double unit = unit_scale(matrix.cwiseAbs().maxCoeff());
  matrix *= unit;
  Iteration iteration{count, Accuracy::residual_only(tolerance), max_steps};
  iteration.by_magnitude = true;
  Eigenpairs pairs = power_iteration(dense_operator(matrix), iteration);
  pairs.values /= unit;
  fix_signs(pairs.vectors);
  return pairs;
}

}  // namespace dimfold
