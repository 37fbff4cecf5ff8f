// The sparse random projection. The Gaussian one is `fill_gaussian` and an AffineMap.
#pragma once

#include <cstdint>
#include <vector>

#include "linalg/view.h"

namespace dimfold {

struct SparseSigns {
  std::vector<std::int64_t> starts, indices;
  std::vector<double> values;
};

// A CSR matrix in which each entry is +1 or -1 with probability `density`.
SparseSigns sparse_signs(Index rows, Index columns, double density, std::uint64_t seed);

// z = x components', for dense x and CSR components.
template <class T>
void project_sparse(const View& x, const View& components, Block<T> z);

}  // namespace dimfold
