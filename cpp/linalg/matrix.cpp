#include "linalg/matrix.h"

#include "runtime/parallel.h"

namespace dimfold {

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
