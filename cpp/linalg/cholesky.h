// Positive definite systems.
#pragma once

#include "linalg/matrix.h"

namespace dimfold {

// Replaces A = L L', given by its lower triangle, by the inverse of L. False if a pivot is not
// above `least`.
bool invert_cholesky(Block<double> a, double least);

// Solves (A + alpha I) X = B for a symmetric A, by least squares if that is singular.
Matrix solve_ridge(Matrix a, double alpha, Matrix b);

}  // namespace dimfold
