// The leading subspace of a stream, in memory proportional to its rank.
#pragma once

#include "methods/pca/spectrum.h"

namespace dimfold {

// Stands for the rows so far by diag(singular_values) * directions, and stacks each batch on that.
// The incremental SVD keeps the top of the stack's SVD. Oja's rule takes one power step on it,
// which moves a direction v by (x'v) x / (its sum of squares so far) for each row x.
struct Sketch {
  Sketch() = default;
  Sketch(Index columns, Index rank, bool center, bool oja, std::uint64_t seed);

  // If it throws, nothing has changed.
  void update(const View& x, const double* weights);
  PcaFit fit(const PcaOptions& options) const;

  bool center = true, oja = false;
  Moments moments;  // diagonal
  Vector singular_values;
  Matrix directions;

  // Takes in rows that are already centred and weighted.
  void absorb(const View& rows);
};

// Epochs of Oja's rule over shuffled batches of A, and one exact pass for the values.
Eigenpairs oja_eigen(const View& a, const Request& request);

}  // namespace dimfold
