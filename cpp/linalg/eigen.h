// The dense symmetric eigensolver.
#pragma once

#include <functional>
#include <optional>

#include "linalg/matrix.h"

namespace dimfold {

struct Eigenpairs {
  Vector values;   // largest first; there may be more of them than vectors
  Matrix vectors;  // orthonormal rows
  Index iterations = 0;
  bool converged = true;
  bool rounded = false;  // float32 had a part in the decomposition
  bool coarse = false;   // the vectors are orthonormal only to the rounding of float32
};

// Where the dense solver may use float32.
struct Slack {
  // In the reduction, if independent errors would stay within this share of the last wanted value.
  double values = 0;
  // For the vectors, if the first unwanted value, or the last of all, exceeds this share of the
  // top.
  double vectors_above = std::numeric_limits<double>::infinity();
};

// Given all eigenvalues, says how many leading vectors are wanted.
using CountChooser = std::function<Index(const Vector& values)>;

// All values, and the leading vectors, of a finite matrix given by its lower triangle.
Eigenpairs symmetric_eigen(Matrix lower, const CountChooser& count);

// The same, but the values may stop one after the last vector.
Eigenpairs symmetric_eigen(Matrix lower, Index count, Slack slack = {});

// All pairs of a matrix whose falling diagonal is nearly all there is to it, by perturbation. Empty
// unless that is as accurate as `symmetric_eigen`.
std::optional<Eigenpairs> nearly_diagonal_eigen(const Matrix& lower);

}  // namespace dimfold
