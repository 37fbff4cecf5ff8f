// PCA around missing entries, which are NaN.
#pragma once

#include "methods/pca/pca.h"

namespace dimfold {

// Copies x, with each gap set to its expected value given the rest of its row. `shares` are those
// of the components in the variance. `scale` may be empty.
Matrix fill_gaps(const View& x, const Matrix& components, const Vector& shares, const Vector& mean,
                 const Vector& scale);

// Alternates between filling the gaps and fitting a fixed count of components, on a copy of x.
PcaFit fit_pca_around_gaps(const View& x, const double* weights, const PcaOptions& options);

}  // namespace dimfold
