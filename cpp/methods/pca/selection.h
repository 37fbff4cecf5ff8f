// How many components to keep.
#pragma once

#include "methods/pca/pca.h"

namespace dimfold {

struct Selection {
  // `limit` is min(rows, columns), and `trace` the sum of all eigenvalues.
  Selection(const PcaOptions& options, Index limit, double weight, double trace);

  bool fixed() const { return count >= 0; }
  // The count, given the leading eigenvalues; -1 if it takes more of them to tell.
  Index choose(const Vector& values) const;

  Index count, limit;
  bool mle;
  double weight, trace;
  double target;  // the sum of eigenvalues that a fraction asks for, less rounding
};

}  // namespace dimfold
