// Ridge regression from the scores back to the data.
#include "linalg/eigen.h"
#include "methods/kernel_pca/landmarks.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

constexpr Index kStep = 96;

// The inverse of the Cholesky factor of a small block, or nothing if a pivot is not above `floor`.
std::optional<Matrix> inverse_factor(Matrix l, double floor) {
  Matrix inverse = Matrix::Identity(l.rows(), l.rows());
  for (Index i = 0; i < l.rows(); ++i) {
    for (Index j = 0; j < i; ++j) {
      l(i, j) = (l(i, j) - l.row(i).head(j).dot(l.row(j).head(j))) * inverse(j, j);
      inverse.row(i).head(j + 1) -= l(i, j) * inverse.row(j).head(j + 1);
    }
    const double pivot = l(i, i) - l.row(i).head(i).squaredNorm();
    if (!(pivot > floor)) return {};
    inverse.row(i) /= std::sqrt(pivot);
  }
  return inverse;
}

// Blocked Cholesky, A = L L'. L goes below the diagonal blocks, and the rest of A stays. Returns
// the inverses of the diagonal blocks of L, or nothing if A is not clearly positive definite.
std::vector<Matrix> factorize(Matrix& a, double floor) {
  const Index n = a.rows();
  std::vector<Matrix> inverses;
  for (Index j = 0; j < n; j += kStep) {
    Call::report("pre-images", double(j) / n);
    const Index b = std::min(kStep, n - j), below = n - j - b;
    Matrix panel = to_dense(a.block(j, j, n - j, b));
    multiply(a.block(j, 0, n - j, j), a.block(j, 0, b, j).transpose(), Block<double>(panel),
             Update::subtract);
    std::optional<Matrix> inverse = inverse_factor(panel.topRows(b), floor);
    if (!inverse) return {};
    multiply(panel.bottomRows(below), inverse->transpose(),
             Block<double>(a.block(j + b, j, below, b)));
    inverses.push_back(std::move(*inverse));
  }
  return inverses;
}

// Solves (A + alpha I) X = B for a symmetric A, by least squares if that is singular.
Matrix solve_ridge(Matrix a, double alpha, Matrix b) {
  const Index n = a.rows();
  if (n == 0) return b;
  a.diagonal().array() += alpha;
  const double rounding = kEpsilon * a.diagonal().cwiseAbs().maxCoeff(), floor = 8 * n * rounding;
  // For a positive definite kernel every true pivot is at least alpha.
  const std::vector<Matrix> inverses =
      factorize(a, alpha > rounding ? std::min(floor, alpha / 2) : floor);
  if (inverses.empty()) {
    a.transposeInPlace();
    const Eigenpairs pairs = symmetric_eigen(std::move(a), n);
    Vector factors(n);
    for (Index i = 0; i < n; ++i)
      factors[i] = std::abs(pairs.values[i]) > floor ? 1 / pairs.values[i] : 0;
    const Matrix along = product(pairs.vectors, b);
    return product(pairs.vectors.transpose(), View(along).scaled_rows(factors));
  }
  for (Index j = 0; j < n; j += kStep) {
    const Block<double> part = b.middleRows(j, std::min(kStep, n - j));
    multiply(a.block(j, 0, part.rows, j), b.topRows(j), part, Update::subtract);
    part.eigen() = product(inverses[j / kStep], part);
    Call::checkpoint();
  }
  for (Index j = (n - 1) / kStep * kStep; j >= 0; j -= kStep) {
    const Block<double> part = b.middleRows(j, std::min(kStep, n - j));
    part.eigen() = product(inverses[j / kStep].transpose(), part);
    multiply(a.block(j, 0, part.rows, j).transpose(), part, Block<double>(b.topRows(j)),
             Update::subtract);
    Call::checkpoint();
  }
  return b;
}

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
    Preimage fit = fit_preimage_to_matrix(kernel_matrix(kernel, scores, scores), x, alpha);
    fit.map.offset = kernel.offset;
    return fit;
  }
  const Landmarks landmarks = choose_landmarks(kernel, scores, options.landmarks, options.seed);
  const Index m = landmarks.whitener.rows();
  const Moments moments = feature_moments(kernel, landmarks, scores, x);
  Matrix scatter = moments.scatter.topLeftCorner(m, m);
  mirror_lower(scatter);
  const Matrix slopes =
      solve_ridge(std::move(scatter), alpha * square(moments.unit),
                  to_dense(moments.scatter.bottomLeftCorner(x.cols, m).transpose()));
  const Vector mean = moments.mean();
  return {expansion_of(kernel, landmarks, mean.head(m), slopes), mean.tail(x.cols)};
}

}  // namespace dimfold
