#include "methods/cca/side.h"

#include "linalg/cholesky.h"
#include "linalg/product.h"
#include "linalg/symmetric.h"
#include "methods/whitening.h"

namespace dimfold {
namespace {

constexpr double kMostResidual = 5e-4;

}  // namespace

Side::Side(const View& x, Moments moments, bool single, bool scale, double ridge) {
  const double freedom = x.rows - 1;
  mean = moments.mean();
  deviations = (moments.squares / freedom).cwiseSqrt() / moments.unit;
  deviations = (deviations.array() > kEpsilon * mean.array().abs()).select(deviations, 0.0);

  // Without a ridge the units of the columns do not matter, and equal ones show the rank best.
  scale |= ridge == 0;
  const double unit = scale ? 1 : unit_scale(std::max(deviations.maxCoeff(), std::sqrt(ridge)));
  ridge = ridge * unit * unit;
  factors.setZero(x.cols);
  double rounding = 0;  // the greatest error of an entry, beside the deviation of its column
  for (Index j = 0; j < x.cols; ++j) {
    if (deviations[j] == 0) continue;
    factors[j] = scale ? 1 / deviations[j] : unit;
    rounding = std::max(rounding, std::abs(mean[j]) / deviations[j]);
  }
  rounding *= input_error(single);
  standardised = x.centred(moments.origin, moments.offset).scaled_columns(factors);

  if (!moments.diagonal) {
    covariance_ = std::move(moments.scatter);
    const Vector rescale = factors / moments.unit / std::sqrt(freedom);
    for (Index i = 0; i < x.cols; ++i) {
      Eigen::Map<Vector> row(&covariance_(i, 0), i + 1);
      row = (rescale[i] * row).cwiseProduct(rescale.head(i + 1));
    }
    mirror_lower<double>(covariance_);
    // The factor must lose few digits, and must not take the rounding of the input for a direction.
    const double least = std::max(1e-7, square(rounding));
    const bool factored = whiten_by_cholesky(ridge, 1 / least);
    if (factored && ridge > 0) least_share_ = std::max(least, moments.noise.size() ? 1e-3 : 0);
    if (moments.noise.size()) {
      // Independent errors average out over the rows. What is left of them in a whitened direction
      // lowers its correlation by about its square.
      const Vector noise = moments.noise.cwiseProduct(rescale.cwiseAbs2());
      double squares = 0;
      for (Index i = 0; factored && i < rank(); ++i) squares += basis.row(i).cwiseAbs2().dot(noise);
      resolved = factored && squares <= square(kMostResidual);
      return;
    }
    if (factored) return;
    covariance_ = Matrix();
  }
  whiten_by_components(x, single, scale, unit, ridge);
}

bool Side::whiten_by_cholesky(double ridge, double most_gain) {
  const Index d = factors.size();
  Vector balance(d);  // gives C + ridge a unit diagonal
  for (Index j = 0; j < d; ++j) {
    const double variance = covariance_(j, j) + ridge;
    balance[j] = factors[j] > 0 && variance > 0 ? 1 / std::sqrt(variance) : 0;
  }
  basis = allocate(d, d);
  basis = balance.asDiagonal() * covariance_ * balance.asDiagonal();
  basis.diagonal().setOnes();
  if (!invert_cholesky(basis, 1 / most_gain)) return false;
  gain = basis.squaredNorm();  // the sum of the inverse eigenvalues
  if (!(gain <= most_gain)) return false;
  Index kept = 0;
  for (Index i = 0; i < d; ++i) {
    if (balance[i] > 0) basis.row(kept++) = basis.row(i).cwiseProduct(balance.transpose());
  }
  basis.conservativeResize(kept, d);
  return true;
}

// For dependent columns. The best weights lie in the span of the components, with a ridge too.
void Side::whiten_by_components(const View& x, bool single, bool scale, double unit, double ridge) {
  PcaFit pca = whitening_components(x, -1, single, scale);
  const Vector spread = pca.singular_values * unit / std::sqrt(x.rows - 1.0);
  const Vector inverse = (spread.array().square() + ridge).rsqrt();
  const Vector varying = (factors.array() > 0).cast<double>();
  basis = to_dense(View(pca.components).scaled_rows(inverse).scaled_columns(varying));
  root_ = to_dense(View(pca.components).scaled_rows(spread).scaled_columns(varying));
  gain = inverse.squaredNorm() * (scale ? 1 : square(deviations.maxCoeff() * unit));
}

bool Side::varies_along(const Matrix& weights) const {
  if (least_share_ == 0) return true;
  const Matrix images = times_covariance(weights);
  const Vector variances = covariance_.diagonal();
  for (Index i = 0; i < weights.rows(); ++i) {
    const auto row = weights.row(i);
    if (images.row(i).dot(row) <= least_share_ * row.cwiseAbs2().dot(variances)) return false;
  }
  return true;
}

Matrix Side::times_covariance(const Matrix& weights) const {
  return covariance_.size() ? product(weights, covariance_)
                            : product(product(weights, root_.transpose()), root_);
}

}  // namespace dimfold
