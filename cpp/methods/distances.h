// Distances of rows from a model of principal components, and from each other.
#pragma once

#include "linalg/affine.h"

namespace dimfold {

// |whiten(x)|^2 for each row, which is Hotelling's T^2. Memory is bounded.
template <class T>
void squared_scores(const View& x, const AffineMap& whiten, double* out);

// The same, and |standard - colour(whiten(x))|^2, where `standard` is x centred and scaled. The
// residual is formed about the mean, so that a large mean cannot cancel.
template <class T>
void squared_scores_and_residuals(const View& x, const AffineMap& whiten, const View& standard,
                                  const AffineMap& colour, double* scores, double* residuals);

// The distances of the pairs of rows (1, 0), (2, 0), (2, 1), ..., each to about 1e-10 of itself.
Vector pair_distances(const View& x);

}  // namespace dimfold
