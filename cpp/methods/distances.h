// Distances of rows from a model of principal components, and from each other.
#pragma once

#include "linalg/affine.h"

namespace dimfold {

// |whiten(x)|^2 for each row, which is Hotelling's T^2. Memory is bounded.
template <class T>
void squared_scores(const View& x, const AffineMap& whiten, T* out);

// Probabilistic PCA, by T^2 and the residual |standard - colour(whiten(x))|^2, where `standard` is
// x centred and scaled. The residual is formed about the mean, so that a large mean cannot cancel.
struct Density {
  const AffineMap& whiten;
  const AffineMap* colour;  // null if there is no residual, or `whiten` covers it too
  View standard;
  double at_mean;  // the logarithm
  double residual_weight;
  double most_residual;  // for each unit of 1 + T^2; beyond it the density is 0
};

template <class T>
void log_densities(const View& x, const Density& density, T* out);

// The distances of the pairs of rows (1, 0), (2, 0), (2, 1), ..., each to about 1e-10 of itself.
Vector pair_distances(const View& x);

}  // namespace dimfold
