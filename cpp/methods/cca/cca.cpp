// With each side whitened, the canonical pairs are the singular vectors of the cross-covariance.
#include "methods/cca/cca.h"

#include <stdexcept>

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "methods/cca/side.h"
#include "methods/svd.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// `cross` is the cross-scatter of the standardised columns, or empty if that is not known yet.
Matrix whitened_cross_covariance(const Side& x, const Side& y, const View& cross) {
  const View &a = x.standardised, &b = y.standardised;
  const Index n = a.rows;
  if (cross.data && x.gain * y.gain <= 1e14) {
    return product(product(x.basis, cross), y.basis.transpose()) / (n - 1.0);
  }
  // Whitening the rows first keeps the small directions, and forms no wide matrix.
  Matrix sum = zeros(x.rank(), y.rank());
  const Index step = even_step(n, 2048);
  for (Index first = 0; first < n; first += step) {
    Call::report("cross-covariance", double(first) / n);
    const Index rows = std::min(step, n - first);
    const Matrix left = product(a.middle_rows(first, rows), x.basis.transpose());
    const Matrix right = product(b.middle_rows(first, rows), y.basis.transpose());
    multiply(left.transpose(), right, sum, Update::add);
  }
  return sum / (n - 1.0);
}

// Scales weights on the standardised columns to scores of unit variance. Returns the factors.
Vector standardise_scores(const Side& side, Matrix& directions) {
  const Matrix images = side.times_covariance(directions);
  Vector factors(directions.rows());
  for (Index i = 0; i < factors.size(); ++i) {
    const double variance = images.row(i).dot(directions.row(i));
    factors[i] = variance > 0 ? 1 / std::sqrt(variance) : 0;
    directions.row(i) *= factors[i];
  }
  return factors;
}

// From directions whose scores have unit variance. Without a ridge those are uncorrelated too.
CcaDirections describe(const Side& side, const Matrix& directions, bool ridge, bool scale) {
  const Index d = side.mean.size();
  const auto varying = side.deviations.array() > 0;
  CcaDirections out;
  out.mean = side.mean, out.rank = side.rank();
  out.scale = scale ? Vector(varying.select(side.deviations, 1.0)) : Vector::Ones(d);
  const Vector into = side.factors.cwiseProduct(out.scale);
  const Vector back = varying.select(into.cwiseInverse(), 0.0);

  Matrix loadings = side.times_covariance(directions);
  if (ridge && directions.rows() > 0) {
    loadings = product(pseudo_inverse(product(loadings, directions.transpose())), loadings);
  }
  out.loadings = loadings * back.asDiagonal();
  out.weights = out.rotations = directions * into.asDiagonal();
  for (Index i = 0; i < directions.rows(); ++i) {
    out.weights.row(i) *= unit_scale(out.weights.row(i).cwiseAbs().maxCoeff());
  }
  if (directions.rows() > 0) orthonormalize(out.weights);
  for (Index i = 0; i < directions.rows(); ++i) {
    const double along = out.weights.row(i).dot(out.rotations.row(i));
    if (along < 0) out.weights.row(i) *= -1;
    if (along != 0) out.rotations.row(i) /= std::abs(along), out.loadings.row(i) *= std::abs(along);
  }
  return out;
}

// Signs the rows, and adds rows of zeros up to `count`.
void finish(CcaDirections& side, const Vector& signs, Index count) {
  for (Matrix* rows : {&side.weights, &side.rotations, &side.loadings}) {
    Matrix padded = zeros(count, rows->cols());
    padded.topRows(signs.size()) = signs.asDiagonal() * *rows;
    *rows = std::move(padded);
  }
}

// From the data itself: an error in the directions enters these only by its square.
Vector measured_correlations(const Side& x, const Matrix& u, const Side& y, const Matrix& v) {
  const Index n = x.standardised.rows, k = u.rows(), step = even_step(n, 512);
  const Packed<double> left(View(u).scaled_columns(x.factors).transposed());
  const Packed<double> right(View(v).scaled_columns(y.factors).transposed());
  View a = x.standardised, b = y.standardised;
  a.col_scale = b.col_scale = {};
  Matrix sums = Matrix::Zero(3, k);  // of s t, s s and t t
  ordered_reduce<Matrix>(
      ceil_div(n, step), 2.0 * n * (a.cols + b.cols) * (k + 8),
      [&](Index task, Matrix& part) {
        const Index first = task * step, rows = std::min(step, n - first);
        Matrix s(rows, k), t(rows, k);
        left.multiply(a.middle_rows(first, rows), s);
        right.multiply(b.middle_rows(first, rows), t);
        part.setZero(3, k);
        for (Index i = 0; i < rows; ++i) {
          part.row(0) += s.row(i).cwiseProduct(t.row(i));
          part.row(1) += s.row(i).cwiseAbs2(), part.row(2) += t.row(i).cwiseAbs2();
        }
      },
      [&](const Matrix& part) { sums += part; });
  return sums.row(0).cwiseQuotient(sums.row(1).cwiseProduct(sums.row(2)).cwiseSqrt());
}

struct Problem {
  const CcaInput &x, &y;
  Index count;
  bool scale;

  // Rounding to int16 needs many rows to average out, and few pairs beside the columns to pay.
  bool may_round() const {
    const Index d = x.data.cols + y.data.cols;
    return x.single && (y.single || size_of(y.data.dtype) == 1) && x.data.rows >= 2048 &&
           d >= std::max<Index>(128, 8 * count);
  }

  std::optional<CcaFit> solve_jointly(bool rounded) const {
    const Index d = x.data.cols, q = y.data.cols;
    const std::optional<Moments> joint =
        measure_jointly(x.data, y.data, rounded ? Detail::rounded : Detail::exact);
    if (!joint) return {};
    const Side left(x.data, joint->of_columns(0, d), x.single, scale, x.ridge);
    if (!left.resolved) return {};
    const Side right(y.data, joint->of_columns(d, q), y.single, scale, y.ridge);
    if (!right.resolved) return {};
    const View cross = View(joint->scatter.bottomLeftCorner(q, d))
                           .scaled_rows(right.factors / joint->unit)
                           .scaled_columns(left.factors / joint->unit);
    return solve(left, right, cross.transposed(), joint->noise.size() > 0);
  }

  // For wide data, and wherever the joint covariance is not enough.
  // Without `factor`, both are whitened by PCA, which always succeeds.
  std::optional<CcaFit> solve_apart(bool factor) const {
    const auto side = [&](const CcaInput& in) {
      const Detail detail =
          factor && in.data.cols < in.data.rows ? Detail::exact : Detail::diagonal;
      return Side(in.data, measure(in.data, nullptr, detail), in.single, scale, in.ridge);
    };
    const Side left = side(x), right = side(y);
    return solve(left, right, {}, false);
  }

  std::optional<CcaFit> solve(const Side& left, const Side& right, const View& cross,
                              bool rounded) const {
    const Index found = std::min({count, left.rank(), right.rank()});
    Matrix a(found, x.data.cols), b(found, y.data.cols);
    CcaFit fit;
    fit.correlations.setZero(count);
    if (found > 0) {
      const Svd pairs = svd(whitened_cross_covariance(left, right, cross), found, false);
      Matrix u = product(pairs.left, left.basis), v = product(pairs.right, right.basis);
      if (!left.varies_along(u) || !right.varies_along(v)) return {};
      // A ridge leaves the scores with less than unit variance, and so can change their order.
      Vector values = pairs.values.cwiseProduct(standardise_scores(left, u));
      values = values.cwiseProduct(standardise_scores(right, v));
      if (rounded) values = measured_correlations(left, u, right, v);
      values = values.cwiseMax(0.0).cwiseMin(1.0);
      const std::vector<Index> order = descending_order(values);
      for (Index i = 0; i < found; ++i) {
        a.row(i) = u.row(order[i]), b.row(i) = v.row(order[i]);
        fit.correlations[i] = values[order[i]];
      }
    }
    fit.x = describe(left, a, x.ridge > 0, scale), fit.y = describe(right, b, y.ridge > 0, scale);
    const Vector signs = fix_signs(Matrix(fit.x.weights));
    finish(fit.x, signs, count), finish(fit.y, signs, count);
    return fit;
  }
};

}  // namespace

CcaFit fit_cca(const CcaInput& x, const CcaInput& y, Index count, bool scale) {
  if (x.data.rows != y.data.rows || x.data.rows < 2 || count < 1 ||
      count > std::min(x.data.cols, y.data.cols)) {
    throw std::invalid_argument("the shapes do not allow this many canonical pairs");
  }
  const Problem problem{x, y, count, scale};
  const bool tall = x.data.cols + y.data.cols < x.data.rows;
  std::optional<CcaFit> fit;
  if (tall && problem.may_round()) fit = problem.solve_jointly(true);
  if (tall && !fit) fit = problem.solve_jointly(false);
  if (!tall) fit = problem.solve_apart(true);
  if (!fit) fit = problem.solve_apart(false);
  return std::move(*fit);
}

}  // namespace dimfold
