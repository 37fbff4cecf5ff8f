#pragma once

#include "linalg/eigen.h"
#include "linalg/view.h"

namespace dimfold {

// The pairs of greatest magnitude of a symmetric matrix, by power iteration, with signs fixed.
Eigenpairs dominant_pairs(const View& symmetric, Index count, double tolerance, Index max_steps);

}  // namespace dimfold
