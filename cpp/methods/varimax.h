// The orthogonal rotation of loadings that maximises the variance of their squares.
#pragma once

#include "linalg/view.h"

namespace dimfold {

struct Varimax {
  Matrix rotated;   // loadings * rotation: longest column first, each largest entry positive
  Matrix rotation;  // orthogonal
  bool converged;
};

// With `normalize`, every row counts as if it had length 1. It stops when the slope of the
// criterion in every plane is within `tolerance` of the size of its terms.
Varimax varimax(const View& loadings, bool normalize, double tolerance, Index max_sweeps);

}  // namespace dimfold
