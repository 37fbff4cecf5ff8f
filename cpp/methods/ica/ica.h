// Independent component analysis by Hyvarinen's fixed-point iteration.
#pragma once

#include "methods/ica/expectations.h"

namespace dimfold {

struct IcaOptions {
  Index count = -1;  // sources to find, as far as the rank allows; -1 for all
  bool whiten = true, deflation = false;
  bool single = false;  // the data is exact in float32, and float32 accuracy will do
  Contrast contrast = Contrast::logcosh;
  double alpha = 1;
  CustomContrast custom;  // if set, it replaces `contrast`
  Index max_iter = 200;
  double tol = 1e-4;
  Matrix start;  // square, with a row for each source asked for; if empty, drawn from `seed`
  std::uint64_t seed = 0;
};

// The sources are unmixing (x - mean). With `whiten` they have unit variance.
struct IcaFit {
  Matrix unmixing, patterns;  // one row per source; patterns' is the pseudo-inverse of unmixing
  Matrix whitening;           // to principal scores of unit variance; empty without `whiten`
  Vector mean;                // empty without `whiten`
  Index iterations = 0;
  bool converged = true;
};

IcaFit fit_ica(const View& x, const IcaOptions& options);

}  // namespace dimfold
