// Eigensolvers for a symmetric tridiagonal matrix whose entries are at most about 1.
#pragma once

#include <optional>

#include "linalg/eigen.h"

namespace dimfold {

// All values, and the chosen number of vectors; all of them without a chooser.
Eigenpairs divide_and_conquer(Vector diagonal, const Vector& off_diagonal,
                              const CountChooser& count);

// The leading `count` pairs and the next value, or as many of those pairs as are chosen. Empty if
// two of the pairs are too close to be told apart.
std::optional<Eigenpairs> bisect_eigen(const Vector& diagonal, const Vector& off_diagonal,
                                       Index count, const CountChooser& choose = {});

}  // namespace dimfold
