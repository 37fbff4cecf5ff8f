// Ridge regression from the scores back to the data.
#include "linalg/cholesky.h"
#include "linalg/symmetric.h"
#include "methods/kernel_pca/landmarks.h"

namespace dimfold {
namespace {

Vector mean_of(const View& x) { return measure(x, nullptr, Detail::diagonal).mean(); }

}  // namespace

Preimage fit_preimage_to_matrix(Matrix kernel, const View& x, double alpha) {
  if (kernel.rows() != x.rows || kernel.cols() != x.rows)
    throw std::invalid_argument("the kernel matrix does not fit the data");
  Preimage fit{{}, mean_of(x)};
  fit.map.centre = centre_kernel(kernel);
  // Centring made the constant vector singular. The data has no part along it, so any value does.
  kernel.array() += kernel.diagonal().cwiseAbs().mean() / double(x.rows);
  Matrix& weights = fit.map.weights;
  weights = solve_ridge(std::move(kernel), alpha, to_dense(x.centred(fit.mean)));
  weights.rowwise() -= mean_of(weights).transpose();
  return fit;
}

Preimage fit_preimage_to_features(const View& features, const View& x, double alpha) {
  if (features.rows != x.rows) throw std::invalid_argument("the scores do not fit the data");
  Preimage fit{{}, mean_of(x)};
  fit.map.centre = mean_of(features);
  const View centred = features.centred(fit.map.centre);
  fit.map.weights = solve_ridge(product(centred.transposed(), centred), alpha,
                                product(centred.transposed(), x.centred(fit.mean)));
  return fit;
}

Preimage fit_preimage(const Kernel& plain, const View& scores, const View& x, double alpha,
                      const KernelOptions& options) {
  if (scores.rows != x.rows) throw std::invalid_argument("the scores do not fit the data");
  const Kernel kernel = with_offset(plain, probe_rows(scores));
  if (options.landmarks == 0) {
    Preimage fit = fit_preimage_to_matrix(kernel_matrix(kernel, scores), x, alpha);
    fit.map.offset = kernel.offset;
    return fit;
  }
  const Landmarks landmarks = choose_landmarks(kernel, scores, options.landmarks, options.seed);
  const Index m = landmarks.whitener.rows();
  const Moments moments = feature_moments(kernel, landmarks, scores, x);
  Matrix scatter = moments.scatter.topLeftCorner(m, m);
  mirror_lower<double>(scatter);
  const Matrix slopes =
      solve_ridge(std::move(scatter), alpha * square(moments.unit),
                  to_dense(moments.scatter.bottomLeftCorner(x.cols, m).transpose()));
  const Vector mean = moments.mean();
  return {expansion_of(kernel, landmarks, mean.head(m), slopes), mean.tail(x.cols)};
}

}  // namespace dimfold
