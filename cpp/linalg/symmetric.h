// Products that read, or compute, only the lower triangle of a symmetric matrix.
#pragma once

#include "linalg/view.h"
#include "runtime/parallel.h"

namespace dimfold {

// Tiles reach so far past the diagonal.
constexpr Index kOverlap = 24;

// Cuts a triangle into runs of rows of equal area. A run stays with one thread, so a loop that
// writes the rows and one that reads them keep them in the same cache.
struct TriangleRuns {
  explicit TriangleRuns(Index size) : size(size), count(size < 240 ? 1 : size < 1536 ? 2 : 8) {}

  Index edge(Index run) const {
    if (run == count) return size;
    return Index(size * std::sqrt(double(run) / count) / kOverlap + 0.5) * kOverlap;
  }
  template <class Body>
  void for_each(double operations, const Body& body) const {
    parallel_ranges(count, 1, operations, [&](Index run, Index) { body(run); });
  }

  const Index size, count;
};

// y = A x, over the leading `size` rows and columns.
template <class T>
void symmetric_times_vector(const T* lower, Index stride, Index size, const T* x, T* y);

// out = in A, with one vector in each row, in the precision of A.
template <class T>
void symmetric_times_block(const Dense<T>& lower, const View& in, Block<double> out);

// The leading `size` rows of a lower triangle, times `unit`. The rows are padded, and the overlap
// is 0.
Dense<float> lower_in_single(const Matrix& lower, Index size, double unit);

struct LowerTriangle {
  Matrix entries;    // those above the diagonal are not set
  double magnitude;  // of the greatest
};

// Of the mean of x and its transpose. Unless x is finite, and symmetric up to rounding, it raises
// std::invalid_argument.
LowerTriangle symmetric_part(const View& x);

// Copies the lower triangle over the upper.
template <class T>
void mirror_lower(Block<T> matrix);

// out = A B, where that is known to be symmetric. It holds a copy of A in the precision of the
// sums.
template <class T, class Sum = T>
void multiply_symmetric(const View& a, const View& b, Block<T> out);

}  // namespace dimfold
