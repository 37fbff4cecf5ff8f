// PCA around missing entries, which are NaN.
#pragma once

#include "methods/pca/pca.h"

namespace dimfold {

// Copies x, with each gap set from the least-squares fit of the model to the rest of its row.
// `scale` may be empty.
Matrix fill_gaps(const View& x, const Matrix& components, const Vector& mean, const Vector& scale);

// Alternates between filling the gaps and fitting a fixed count of components, on a copy of x.
PcaFit fit_pca_around_gaps(const View& x, const double* weights, const PcaOptions& options);

}  // namespace dimfold
