#include "methods/kernel_pca/kernel_pca.h"

#include "linalg/orthonormal.h"
#include "methods/kernel_pca/exact.h"
#include "methods/kernel_pca/landmarks.h"
#include "methods/kernel_pca/map.h"
#include "methods/pca/pca.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// The fit whose map gives these scores, one column for each singular value, or more.
KernelFit fit_from_scores(Expansion map, const Matrix& scores, const Vector& singular_values) {
  KernelFit fit;
  fit.values = Vector::Zero(scores.cols());
  fit.vectors = to_dense(scores.transpose());
  for (Index i = 0; i < scores.cols(); ++i) {
    if (i < singular_values.size()) fit.values[i] = square(singular_values[i]);
    if (!std::isfinite(fit.values[i])) throw KernelNotFinite();
    fit.vectors.row(i) *= fit.values[i] > 0 ? 1 / singular_values[i] : 0;
  }
  const Index rank = (fit.values.array() > 0).count();
  orthonormalize(fit.vectors);  // fills in the null vectors, and cleans those of tiny values
  Vector signs = fix_signs(fit.vectors);
  signs.tail(scores.cols() - rank).setZero();
  fit.map = std::move(map);
  fit.map.weights = to_dense(View(fit.map.weights).scaled_columns(signs));
  return fit;
}

// The components as columns, and then zeros up to `count`.
Matrix axes_of(const PcaFit& pca, Index count) {
  Matrix axes = zeros(pca.components.cols(), count < 0 ? pca.components.rows() : count);
  copy<double>(pca.components.transpose(), axes.leftCols(pca.components.rows()));
  return axes;
}

KernelFit fit_on_landmarks(const Kernel& kernel, const View& x, const KernelOptions& options) {
  const Landmarks landmarks = choose_landmarks(kernel, x, options.landmarks, options.seed);
  const Index features = landmarks.whitener.rows();
  PcaFit pca;
  if (features > 0) {
    PcaOptions wanted;
    wanted.count = std::min(count_of(options, x.rows), features);
    pca = fit_pca(feature_moments(kernel, landmarks, x, {}), wanted);
  }
  const Matrix axes = axes_of(pca, options.count);
  Expansion map = expansion_of(kernel, landmarks, pca.mean, axes);
  const KernelMap<double> precise(kernel, landmarks.points, map.weights, map.centre);
  Matrix scores = allocate(x.rows, axes.cols());
  Call::report("scores", 0);
  if (!precise.apply(x, scores)) throw KernelNotFinite();

  // Close landmarks give large weights of both signs, which float32 may not be able to sum.
  bool single = options.single;
  if (single) {
    const Matrix probe = probe_rows(x);
    Dense<float> rough(probe.rows(), axes.cols());
    const Matrix expected = gather_rows(scores, probe_positions(x));
    single =
        KernelMap<float>(kernel, landmarks.points, map.weights, map.centre).apply(probe, rough);
    for (Index j = 0; j < axes.cols(); ++j)
      single &=
          (rough.col(j).cast<double>() - expected.col(j)).norm() <= 2e-5 * expected.col(j).norm();
  }
  KernelFit fit = fit_from_scores(std::move(map), scores, pca.singular_values);
  fit.single = single;
  return fit;
}

}  // namespace

KernelFit fit_kernel_pca(const Kernel& kernel, const View& x, const KernelOptions& options) {
  require_memory(8.0 * x.rows * std::max<Index>(options.count, 1));  // the eigenvectors
  const Matrix probe = probe_rows(x);
  if (options.landmarks > 0) return fit_on_landmarks(with_offset(kernel, probe), x, options);
  return fit_exactly(kernel, x, probe, options);
}

KernelFit fit_kernel_pca_to_features(const View& x, const KernelOptions& options) {
  PcaOptions wanted;
  wanted.count = std::min(count_of(options, x.rows), x.cols);
  wanted.single = options.single, wanted.ddof = 0, wanted.whiten = true;
  const PcaFit pca = fit_pca(x, nullptr, wanted);
  Matrix axes = axes_of(pca, options.count);
  const Matrix scores = product(x.centred(pca.mean), axes);
  KernelFit fit = fit_from_scores({std::move(axes), pca.mean, 0, {}}, scores, pca.singular_values);
  fit.iterations = pca.iterations, fit.converged = pca.converged;
  return fit;
}

}  // namespace dimfold
