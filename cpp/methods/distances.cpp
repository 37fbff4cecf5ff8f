#include "methods/distances.h"

#include "kernels/dispatch.h"
#include "linalg/moments.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// Calls then(first, scores) on each run of rows, after it has stored their squared lengths.
template <class T, class Then>
void for_each_run(const View& x, const AffineMap& whiten, T* out, const Then& then) {
  const Index k = whiten.outputs();
  const Index grain = cached_rows(x, k);
  const std::vector<T> origin(k);
  for_each_row_run(x, grain, 2.0 * x.rows * (x.cols + 8) * (k + 8), [&](Index first, Index count) {
    Dense<T> scores = allocate<T>(count, k);
    whiten.apply<T>(x.middle_rows(first, count), scores);
    kernels_for<T>().row_distances(scores.data(), k, origin.data(), 0, count, k, out + first);
    then(first, scores);
  });
}

}  // namespace

template <class T>
void squared_scores(const View& x, const AffineMap& whiten, T* out) {
  for_each_run<T>(x, whiten, out, [](Index, const Dense<T>&) {});
}

template <class T>
void log_densities(const View& x, const Density& density, T* out) {
  for_each_run<T>(x, density.whiten, out, [&](Index first, const Dense<T>& z) {
    std::vector<T> residuals(z.rows());
    if (density.colour) {
      Dense<T> kept = allocate<T>(z.rows(), x.cols);
      density.colour->apply<T>(z, kept);
      squared_distances(density.standard.middle_rows(first, z.rows()), kept, residuals.data());
    }
    for (Index i = 0; i < z.rows(); ++i) {
      const double t2 = out[first + i], residual = residuals[i];
      out[first + i] = residual > density.most_residual * (1 + t2)
                           ? -std::numeric_limits<T>::infinity()
                           : T(density.at_mean - (t2 + density.residual_weight * residual) / 2);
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

template void squared_scores(const View&, const AffineMap&, float*);
template void squared_scores(const View&, const AffineMap&, double*);
template void log_densities(const View&, const Density&, float*);
template void log_densities(const View&, const Density&, double*);

}  // namespace dimfold
