// The dense symmetric eigensolver.
#pragma once

#include <functional>

#include "linalg/matrix.h"

namespace dimfold {

struct Eigenpairs {
  Vector values;   // largest first; there may be more of them than vectors
  Matrix vectors;  // orthonormal rows
  Index iterations = 0;
  bool converged = true;
  bool rounded = false;  // float32 had a part in the decomposition
};

// Given all eigenvalues, says how many leading vectors are wanted.
using CountChooser = std::function<Index(const Vector& values)>;

// All values, and the leading vectors, of a finite matrix given by its lower triangle.
Eigenpairs symmetric_eigen(Matrix lower, const CountChooser& count);

// The same, but the values may stop one after the last vector. With a `tolerance`, it may use
// float32 where independent rounding errors would stay within that share of the last wanted value.
Eigenpairs symmetric_eigen(Matrix lower, Index count, double tolerance = 0);

}  // namespace dimfold
