#pragma once

#include "linalg/view.h"

namespace dimfold {

// x = left' diag(values) right, or the top terms of that. Both factors have orthonormal rows.
struct Svd {
  Matrix left;
  Vector values;
  Matrix right;
};

// With `single`, x is exact in float32 and float32 accuracy will do.
Svd svd(const View& x, Index count, bool single);

Matrix pseudo_inverse(const View& x);

}  // namespace dimfold
