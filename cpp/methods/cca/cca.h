// Canonical correlation analysis in closed form.
#pragma once

#include "linalg/view.h"

namespace dimfold {

struct CcaInput {
  View data;
  bool single;  // whether it was rounded to float32
  double ridge;
};

// The matrices have one row per pair, and act on (x - mean) / scale.
struct CcaDirections {
  Vector mean, scale;
  Matrix weights;    // the rotations after Gram-Schmidt
  Matrix rotations;  // these give the scores; each has the dot product 1 with its row of weights
  Matrix loadings;   // the least-squares way back from the scores
  Index rank = 0;
};

// Pairs beyond the rank of either side are all zeros.
struct CcaFit {
  CcaDirections x, y;
  Vector correlations;  // of the paired scores, largest first
};

CcaFit fit_cca(const CcaInput& x, const CcaInput& y, Index count, bool scale);

}  // namespace dimfold
