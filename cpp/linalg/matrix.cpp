#include "linalg/matrix.h"

#include <numeric>

#include "runtime/parallel.h"

namespace dimfold {

std::vector<Index> descending_order(const Vector& keys) {
  std::vector<Index> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return keys[i] > keys[j]; });
  return order;
}

void mirror_lower(Matrix& matrix) {
  const Index n = matrix.rows();
  parallel_ranges(n, 16, 8.0 * n * n, [&](Index first, Index count) {
    for (Index j = first + 1; j < n; ++j) {
      for (Index i = first, end = std::min(j, first + count); i < end; ++i)
        matrix(i, j) = matrix(j, i);
    }
  });
}

}  // namespace dimfold
