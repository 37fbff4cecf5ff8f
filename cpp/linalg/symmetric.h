// Products that read, or compute, only the lower triangle of a symmetric matrix.
#pragma once

#include "linalg/view.h"

namespace dimfold {

// y = A x, over the leading `size` rows and columns.
void symmetric_times_vector(const Matrix& lower, Index size, const double* x, double* y);

// out = in A, with one vector in each row.
void symmetric_times_block(const Matrix& lower, const View& in, Block<double> out);

// out = A B, where that is known to be symmetric.
template <class T>
void multiply_symmetric(const View& a, const View& b, Block<T> out);

}  // namespace dimfold
