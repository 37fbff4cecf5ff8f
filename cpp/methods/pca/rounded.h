// Eigenpairs from a Gram matrix that was summed in int16, with the check that makes that safe.
#pragma once

#include <optional>

#include "methods/pca/spectrum.h"

namespace dimfold {

// `gram` is the lower triangle of (A + D)'(A + D), less the diagonal of D'D, where the rounding
// errors D are independent and have at most the variance `noise` in each column. Pairs that may
// miss the accuracy are corrected by a pass over A, or by two. Empty if that is not enough.
std::optional<Eigenpairs> solve_rounded(Matrix& gram, const Vector& noise, const View& a,
                                        const Request& request);

}  // namespace dimfold
