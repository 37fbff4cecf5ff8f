// Products with a symmetric matrix that read its lower triangle once, for both positions of each
// entry. They are bound by that reading.
#pragma once

#include "linalg/view.h"

namespace dimfold {

// y = A x, over the leading `size` rows and columns.
void symmetric_times_vector(const Matrix& lower, Index size, const double* x, double* y);

// out = in A, with one vector in each row.
void symmetric_times_block(const Matrix& lower, const View& in, Block<double> out);

}  // namespace dimfold
