// Non-negative matrix factorisation: x is about W H, and no entry of either is negative.
#pragma once

#include <cstdint>

#include "linalg/view.h"

namespace dimfold {

// l1 sum(f) + l2 sum(f^2) / 2, over the entries of a factor.
struct Penalty {
  double l1 = 0, l2 = 0;
};

enum class NmfStart { nndsvd, nndsvda, nndsvdar, random, given };

struct NmfOptions {
  Index rank = 1;
  double beta = 2;              // of the divergence: 2 is Frobenius, 1 Kullback-Leibler
  bool multiplicative = false;  // else HALS, which needs beta = 2
  NmfStart start = NmfStart::nndsvda;
  Penalty on_w, on_h;
  bool gaps = false;     // NaN is left out of the loss
  bool single = false;   // the data is exact in float32, and float32 accuracy will do
  bool shuffle = false;  // HALS visits the components in random order
  double tol = 1e-4;
  Index max_iter = 200;
  std::uint64_t seed = 0;
};

// Both have one row per component, so `w` is the transpose of W.
struct Factors {
  Matrix w, h;
};

struct NmfFit {
  Matrix components;
  Index iterations = 0;
  bool converged = false;
};

struct NmfScores {
  Matrix w;
  double error = 0;  // the root of twice the divergence, if it was asked for
  bool converged = true;
};

// `given` is read under NmfStart::given alone. A negative entry raises std::invalid_argument.
NmfFit fit_nmf(const View& x, const NmfOptions& options, Factors given);

// The best W for these components. Each row of x is solved on its own.
NmfScores nmf_scores(const View& x, const View& components, const NmfOptions& options,
                     bool with_error);

}  // namespace dimfold
