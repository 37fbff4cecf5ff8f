// The pass over the whitened samples z that each step of FastICA makes.
#pragma once

#include <functional>

#include "kernels/ica.h"
#include "linalg/view.h"

namespace dimfold {

// For each row w of a matrix: the mean of g(w z) z, and that of g'(w z).
struct Expectations {
  Matrix products;
  Vector slopes;
};
using Pass = std::function<Expectations(const Matrix& w)>;

// The samples are the rows of x times the transpose of `whitening`, or those of x itself if that is
// empty. The pass holds them, in float32 if `single`.
Pass contrast_pass(const View& x, const Matrix& whitening, bool single, Contrast contrast,
                   double alpha);

// Replaces each entry of a matrix by its g, and returns the mean of g' along each row.
using CustomContrast = std::function<Vector(Matrix& sources)>;
Pass custom_pass(const View& x, const Matrix& whitening, CustomContrast contrast);

}  // namespace dimfold
