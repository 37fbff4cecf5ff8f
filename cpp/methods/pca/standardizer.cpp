#include "methods/pca/standardizer.h"

#include "linalg/accuracy.h"
#include "linalg/orthonormal.h"

namespace dimfold {

Standardizer::Standardizer(const Moments& moments, const PcaOptions& options)
    : options_(options),
      origin_(moments.origin),
      offset_(moments.offset),
      rows_(moments.rows),
      weight_(moments.weight) {
  const Vector mean = moments.mean();
  Vector lengths = moments.squares.cwiseSqrt() / moments.unit;
  constant_ = lengths.array() < kEpsilon / 4 * std::sqrt(weight_) * mean.array().abs();
  factors_.setOnes(mean.size());
  if (options.scale) {
    scale_ = lengths / std::sqrt(moments.weight - options.ddof);
    scale_ = (scale_.array() > kEpsilon * mean.array().abs()).select(scale_, 1.0);
    factors_ = scale_.cwiseInverse();
  }
  for (Index j = 0; !options.center && j < mean.size(); ++j) {
    lengths[j] = std::hypot(lengths[j], std::sqrt(moments.weight) * mean[j]);
  }
  const double longest = lengths.cwiseProduct(factors_).maxCoeff();
  unit_ = longest > 1e-6 && longest < 1e10 ? 1 : unit_scale(longest);
  factors_ *= unit_;
  raw_squares_ = lengths.cwiseProduct(factors_).cwiseAbs2();
  trace_ = raw_squares_.sum();
  if (options.center) raw_squares_ += weight_ * mean.cwiseProduct(factors_).cwiseAbs2();
}

View Standardizer::view(const View& x, const double* weights) const {
  View a = options_.center ? x.centred(origin_, offset_) : x;
  if (x.sparse && options_.center && constant_.any()) {
    // Implicit centring would leave the rounding error of a constant, however large that is.
    a = a.scaled_columns(constant_.select(0.0, factors_));
  } else if (options_.scale || unit_ != 1) {
    a = a.scaled_columns(factors_);
  }
  return weights ? a.scaled_rows(Eigen::Map<const Vector>(weights, x.rows).cwiseSqrt()) : a;
}

void Standardizer::apply(Moments& moments) const {
  if (!changes(moments)) return;
  const bool rescaled = options_.scale || unit_ != moments.unit;
  const Vector rescale = (moments.squares.array() > 0).select(factors_ / moments.unit, 0.0);
  const Vector mean = std::sqrt(weight_) * moments.mean().cwiseProduct(factors_);
  for (Index i = 0; i < moments.columns(); ++i) {
    Eigen::Map<Vector> row(&moments.scatter(i, 0), i + 1);
    if (rescaled) row = (rescale[i] * row).cwiseProduct(rescale.head(i + 1));
    if (!options_.center) row += mean[i] * mean.head(i + 1);
  }
  if (moments.noise.size())
    moments.noise = moments.noise.cwiseProduct(rescale).cwiseProduct(rescale);
}

Operator Standardizer::gram(const Operator& scatter) const {
  const auto apply = [this, &scatter](const View& in, Block<double> out) {
    scatter.apply(in.scaled_columns(factors_), out);
    out.eigen().array().rowwise() *= factors_.transpose().array();
  };
  return {scatter.size, apply, scatter.cost, scatter.noise};
}

PcaFit Standardizer::fit(Eigenpairs pairs, Solver solver, double floor) const {
  const Index count = pairs.vectors.rows(), d = origin_.size();
  const Vector mean = origin_ + offset_;
  Vector singular = pairs.values.head(count).cwiseMax(0.0).cwiseSqrt();
  // Rounding the input to its dtype gives a null direction a little variance. That too counts as
  // zero, as far as the stated accuracy allows.
  const double top = count ? singular[0] : 0, epsilon = options_.single ? 0x1p-23 : kEpsilon;
  const double most = Accuracy::standard(options_.single).floor / 2 * top;
  for (Index i = count - 1; i >= 0 && singular[i] <= std::max(most, floor * top); --i) {
    const double rounding = epsilon * (1 + std::sqrt(d / rows_)) *
                            std::sqrt(pairs.vectors.row(i).cwiseAbs2().dot(raw_squares_));
    if (singular[i] > std::max(rounding, floor * top)) break;
    singular[i] = 0;
  }
  fix_signs(pairs.vectors);
  return {std::move(pairs.vectors),
          singular / unit_,
          options_.center ? mean : Vector::Zero(d),
          scale_,
          std::sqrt(trace_) / unit_,
          weight_,
          solver,
          pairs.iterations,
          pairs.converged};
}

}  // namespace dimfold
