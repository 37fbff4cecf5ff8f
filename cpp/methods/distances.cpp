#include "methods/distances.h"

#include "kernels/dispatch.h"
#include "linalg/moments.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

template <class T>
double squared_length(const T* row, Index size) {
  T sum = 0;
  if (size) kernels_for<T>().dots(row, 0, 1, size, row, &sum, 1);
  return sum;
}

// Calls then(first, scores) on each run of rows, after it has stored their squared lengths.
template <class T, class Then>
void for_each_run(const View& x, const AffineMap& whiten, Index width, double* out,
                  const Then& then) {
  const Index k = whiten.outputs();
  const Index grain = std::clamp<Index>((1 << 16) / (width + 1) / 24 * 24, 24, 960);
  for_each_row_run(x, grain, 2.0 * x.rows * x.cols * (k + 8), [&](Index first, Index count) {
    Dense<T> scores = allocate<T>(count, k);
    whiten.apply<T>(x.middle_rows(first, count), scores);
    for (Index i = 0; i < count; ++i) out[first + i] = squared_length(scores.data() + i * k, k);
    then(first, scores);
  });
}

}  // namespace

template <class T>
void squared_scores(const View& x, const AffineMap& whiten, double* out) {
  for_each_run<T>(x, whiten, whiten.outputs(), out, [](Index, const Dense<T>&) {});
}

template <class T>
void squared_scores_and_residuals(const View& x, const AffineMap& whiten, const View& standard,
                                  const AffineMap& colour, double* scores, double* residuals) {
  const Index d = x.cols, stride = padded_stride<T>(d);
  for_each_run<T>(x, whiten, d, scores, [&](Index first, const Dense<T>& z) {
    const Index count = z.rows();
    Buffer<T> storage;
    const Block<T> kept(storage.reserve(2 * count * stride), count, d, stride);
    T* row = kept.row(count);
    colour.apply<T>(z, kept);
    standard.load(first, 0, count, d, row, stride);
    for (Index i = 0; i < count; ++i, row += stride) {
      kernels_for<T>().subtract(row, kept.row(i), d, row);
      residuals[first + i] = squared_length(row, d);
    }
  });
}

Vector pair_distances(const View& x) {
  const Index n = x.rows, d = x.cols;
  if (n < 2 || d == 0) return Vector::Zero(n * (n - 1) / 2);
  require_finite(x);
  require_memory(4.0 * n * n);
  const auto row = [&](Index i) -> Vector { return to_dense(x.middle_rows(i, 1)).transpose(); };
  const Moments sums =
      measure((x.sparse ? x : x.centred(row(0))).transposed(), nullptr, Detail::exact, false);
  Vector distances(n * (n - 1) / 2);
  parallel_ranges(n, 8, 16.0 * n * n, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      Vector own;
      for (Index j = 0; j < i; ++j) {
        const double lengths = sums.scatter(i, i) + sums.scatter(j, j);
        const double squared = lengths - 2 * sums.scatter(i, j);
        double& distance = distances[i * (i - 1) / 2 + j];
        if (squared > 1e-5 * lengths) {
          distance = std::sqrt(squared) / sums.unit;
        } else {  // |a|^2 + |b|^2 - 2 a.b has cancelled
          if (!own.size()) own = row(i);
          distance = ((own - row(j)) * sums.unit).norm() / sums.unit;
        }
      }
    }
  });
  return distances;
}

template void squared_scores<float>(const View&, const AffineMap&, double*);
template void squared_scores<double>(const View&, const AffineMap&, double*);
template void squared_scores_and_residuals<float>(const View&, const AffineMap&, const View&,
                                                  const AffineMap&, double*, double*);
template void squared_scores_and_residuals<double>(const View&, const AffineMap&, const View&,
                                                   const AffineMap&, double*, double*);

}  // namespace dimfold
