// The shape of the variance that a fit leaves out, which sets the law of the squared error.
#pragma once

#include "linalg/eigen.h"
#include "methods/pca/pca.h"

namespace dimfold {

// Let R be the covariance of the residuals in the units of the data, and t_p the trace of R^p. Both
// functions estimate {t_1 over its value in scaled units, t_2 / t_1^2, t_3 / t_1^3, the share of
// the variance that is left out, or 0 if they do not measure it}. They read a bounded number of
// lines, so that they cost little beside the fit.

// From the lower triangle of A'A, or of AA' if `scale` is empty, and its kept pairs. `freedom` is
// that of the scatter. Up to 64 lines, all are read. Empty if a `rounded` matrix is too coarse.
Vector leftover_of_gram(const Matrix& gram, const Eigenpairs& kept, const Vector& scale,
                        double freedom, bool rounded = false);

// From evenly spaced rows of the data. Empty if the rows are too long to hold enough of them.
Vector leftover_of_rows(const View& x, const double* weights, const PcaFit& fit);

// Where almost all the variance is kept, the total less the kept cancels. This then measures the
// share that is left out on every row, and records 0 if it is only the rounding of the input.
void measure_small_leftover(const View& x, const double* weights, bool single, PcaFit& fit);

}  // namespace dimfold
