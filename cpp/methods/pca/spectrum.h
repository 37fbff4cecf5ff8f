// The leading eigenpairs of A'A, for data A in standard form, by whichever solver was chosen.
#pragma once

#include "linalg/iterative.h"
#include "methods/pca/selection.h"

namespace dimfold {

struct Request {
  Request(const PcaOptions& options, const Selection& selection);

  Iteration iteration(Index count) const;

  const PcaOptions& options;
  Selection selection;
  Accuracy accuracy;
  bool exact;  // whether the standard accuracy is promised
  double coarse_above = Slack().vectors_above;
};

// From the lower triangle of A'A. It also finds `extra` more vectors.
Eigenpairs solve_gram(const Matrix& gram, const Request& request, Index extra = 0);

// From products alone. Lanczos stops, unconverged, if it would exceed the budget.
Eigenpairs solve_operator(const Operator& op, const Request& request,
                          double budget = std::numeric_limits<double>::infinity());

// Whether A can take part in a float32 product.
bool suits_single(const View& a);

// By passes over A, in float32 as far as that is accurate enough.
Eigenpairs solve_by_passes(const View& a, const Request& request, double budget, bool try_single);

// Squaring A hides singular values below 1e-8 of the largest. This locks the large pairs and solves
// again for the rest, on A itself, until each kept value is resolved. The first `settled` stand.
void resolve_small_values(const View& a, const Request& request, Eigenpairs& pairs,
                          Index settled = 0);

// How many of the dense solver's pairs one thin pass over A shows to need no refining, or 0. Their
// errors are far below the bound where the vectors are spread over many columns.
Index settled_pairs(const View& a, const Request& request, const Eigenpairs& pairs);

// `resolve_small_values` from A'A alone, which holds the values that are small because their
// columns are. Any other value below the rounding of A'A becomes 0.
void resolve_small_units(const Matrix& gram, const Request& request, Eigenpairs& pairs);

}  // namespace dimfold
