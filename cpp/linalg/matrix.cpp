#include "linalg/matrix.h"

#include <numeric>

namespace dimfold {

std::vector<Index> descending_order(const Vector& keys) {
  std::vector<Index> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return keys[i] > keys[j]; });
  return order;
}

}  // namespace dimfold
