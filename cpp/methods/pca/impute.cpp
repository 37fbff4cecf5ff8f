#include "methods/pca/impute.h"

#include <Eigen/Cholesky>
#include <stdexcept>
#include <utility>

#include "linalg/eigen.h"
#include "linalg/product.h"
#include "methods/gaps.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// The solution of least norm, for a positive semidefinite matrix whose eigenvalues are at most
// about 1, or else well away from 0.
Vector solve_normal_equations(const Matrix& normal, const Vector& right) {
  const Eigen::LLT<Matrix> cholesky(normal);
  if (cholesky.info() == Eigen::Success && cholesky.matrixLLT().diagonal().minCoeff() > 1e-3) {
    return cholesky.solve(right);
  }
  const Eigenpairs pairs = symmetric_eigen(normal, normal.rows());
  const Vector along = pairs.vectors.lazyProduct(right);
  const Vector solution =
      (pairs.values.array() > 1e-12).select(along.cwiseQuotient(pairs.values), 0.0);
  return pairs.vectors.transpose().lazyProduct(solution);
}

// Probabilistic PCA shrinks each score by the share that noise has in it, which keeps a row with
// few entries from being fitted to its noise.
Vector ridge_for(const Vector& shares, Index columns) {
  const double noise =
      std::max(1 - shares.sum(), 0.0) / std::max<Index>(columns - shares.size(), 1);
  return (noise + 1e-15) / (shares.array() - noise).max(1e-15);
}

// Writes the model's value for each gap of x into `filled`. Returns the length of the change, in
// scaled units.
double refill(const View& x, const Matrix& components, const Vector& mean,
              const Vector& given_scale, const Vector& shares, Matrix& filled) {
  const Index d = x.cols, k = components.rows(), grain = std::clamp<Index>(32768 / d, 8, 256);
  const Vector scale = given_scale.size() ? given_scale : Vector::Ones(d);
  const Matrix by_column = components.transpose();
  Matrix complete = product(components, by_column);
  complete.diagonal() += ridge_for(shares, d);
  const View standard = x.centred(mean).scaled_columns(scale.cwiseInverse());
  Vector changes = Vector::Zero(ceil_div(x.rows, grain));
  parallel_ranges(x.rows, grain, 8.0 * x.rows * d * (k + 8), [&](Index first, Index count) {
    Matrix rows = to_dense(standard.middle_rows(first, count));
    std::vector<std::vector<Index>> gaps(count);
    std::vector<double> moved;
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < d; ++j) {
        if (std::isnan(rows(i, j))) rows(i, j) = 0, gaps[i].push_back(j);
      }
    }
    const Matrix along = product(rows, by_column);
    for (Index i = 0; i < count; ++i) {
      if (gaps[i].empty()) continue;
      const Matrix absent = by_column(gaps[i], Eigen::seqN(0, k));
      Matrix normal = complete;
      multiply(absent.transpose(), absent, normal, Update::subtract);
      const Vector scores = k ? solve_normal_equations(normal, along.row(i)) : Vector();
      for (const Index j : gaps[i]) {
        const double value = mean[j] + scale[j] * by_column.row(j).dot(scores);
        moved.push_back((value - std::exchange(filled(first + i, j), value)) / scale[j]);
      }
    }
    changes[first / grain] = Eigen::Map<Vector>(moved.data(), moved.size()).blueNorm();
  });
  return changes.blueNorm();
}

}  // namespace

Matrix fill_gaps(const View& x, const Matrix& components, const Vector& shares, const Vector& mean,
                 const Vector& scale) {
  if (components.cols() != x.cols || shares.size() != components.rows() || mean.size() != x.cols ||
      (scale.size() && scale.size() != x.cols)) {
    throw std::invalid_argument("the model does not fit the width of the data");
  }
  Matrix filled = to_dense(x);
  require_finite(filled, true);
  refill(x, components, mean, scale, shares, filled);
  return filled;
}

PcaFit fit_pca_around_gaps(const View& x, const double* weights, const PcaOptions& options) {
  Matrix filled = to_dense(x);
  require_finite(filled, true);
  if (!fill_with_means(filled, weights)) return fit_pca(x, weights, options);
  PcaOptions inner = options;
  inner.tol = 0, inner.max_iter = 0;
  // The filled values are estimates, so the steps need not be sharper than float32.
  inner.single = options.solver == Solver::automatic || options.single;
  const double tolerance = options.tol > 0 ? options.tol : 1e-4;
  for (Index step = 1;; ++step) {
    PcaFit fit = fit_pca(filled, weights, inner);
    const Vector shares = (fit.singular_values / std::max(fit.norm, 1e-300)).cwiseAbs2();
    const double change = refill(x, fit.components, fit.mean, fit.scale, shares, filled);
    const double size = fit.norm * std::sqrt(x.rows / fit.weight);
    Call::report("imputation", std::min(tolerance * size / change, 1.0));
    const bool settled = change <= tolerance * size;
    if (!settled && step < (options.max_iter ? options.max_iter : 500)) continue;
    inner.single = options.single;
    fit = fit_pca(filled, weights, inner);
    fit.iterations = step, fit.converged &= settled;
    return fit;
  }
}

}  // namespace dimfold
