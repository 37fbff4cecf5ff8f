// All that an iterative solver knows of a symmetric matrix: its product with a block of vectors.
#pragma once

#include <functional>

#include "linalg/accuracy.h"
#include "linalg/view.h"

namespace dimfold {

struct Operator {
  using Apply = std::function<void(const View& in, Block<double> out)>;

  Index size;
  // out = in A, with one vector in each row.
  Apply apply;
  double cost;  // per vector, in float64 kernel operations
  double noise = kDoubleNoise;
  // Whether the entries themselves are rounded, so that deflation leaves the noise as it is.
  bool stored = false;
  // The vectors per product, and that in a search for only a few pairs. Small blocks need fewer
  // vectors in all, and large ones read the matrix less often.
  Index block = 8, block_for_few = 8;

  Index block_for(Index count) const { return count > 6 ? block : block_for_few; }

  Matrix operator()(const View& in) const {
    Matrix out = allocate(in.rows, size);
    apply(in, out);
    return out;
  }
};

// For a matrix given by its lower triangle, which must outlive the operator. With `single`, it must
// be positive semidefinite, and is multiplied as a float32 copy.
Operator dense_operator(const Matrix& lower, bool single = false);

// X'X, in one pass over X per block. With `single`, dense X is multiplied in float32.
Operator scatter_operator(const View& x, bool single = false);

// The same two without `apply`, for a cost model.
Operator planned_dense_operator(Index size, bool single = false);
Operator planned_scatter_operator(const View& x, bool single);

}  // namespace dimfold
