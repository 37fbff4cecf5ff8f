// The Nystrom approximation: feature space is cut down to the affine hull of a few rows.
#pragma once

#include "linalg/moments.h"
#include "methods/kernel_pca/kernel_pca.h"

namespace dimfold {

// whitener (k(points, x) - anchor) are the coordinates of x in an orthonormal basis of the hull,
// with the first point as the origin. Only differences of kernel values enter, so no offset does.
struct Landmarks {
  std::vector<Index> rows;
  Matrix points;
  Vector anchor;    // k(points, the first point)
  Matrix whitener;  // one row fewer than there are points; row i ends at column i + 1
  Matrix factor;    // the coordinates of the points themselves
};

// Randomly pivoted Cholesky: each row is drawn in proportion to its squared distance from the hull
// so far. It stops before `most` if only rounding is left. The kernel must be positive definite.
Landmarks choose_landmarks(const Kernel& kernel, const View& x, Index most, std::uint64_t seed);

// The moments of the coordinates of x, followed by the columns of `beside`, a block at a time.
Moments feature_moments(const Kernel& kernel, const Landmarks& landmarks, const View& x,
                        const View& beside);

// x -> (coordinates - mean) axes, in terms of kernel values.
Expansion expansion_of(const Kernel& kernel, const Landmarks& landmarks, const Vector& mean,
                       const View& axes);

}  // namespace dimfold
