#include "methods/pca/leftover.h"

#include <vector>

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

constexpr Index kLines = 64, kFewestRows = 16, kMostRows = 256, kMostElements = 1 << 21;
// Below this share of the trace for each root of a line, R drowns in the errors of int16 products.
constexpr double kRoundedShare = 4e-5;

Vector record(double level, double second, double third, double share = 0) {
  Vector result(4);
  result << level, second, third, share;
  return result;
}

// A chosen line, and how many lines it stands for.
struct Pick {
  Index line;
  double weight;
};

// Chooses lines in proportion to their sizes, which sum to 1. The large ones are certain.
std::vector<Pick> pick_lines(const Vector& sizes) {
  const std::vector<Index> order = descending_order(sizes);
  std::vector<Pick> picks;
  double rest = 1, step = 0, position = 0.5;
  for (const Index line : order) {
    const double size = sizes[line];
    const Index room = kLines - Index(picks.size());
    if (size == 0 || room == 0) break;
    if (step == 0 && size * room >= rest * (1 - 1e-9)) {
      picks.push_back({line, 1});
      rest -= size;
      continue;
    }
    if (step == 0) step = rest / room;
    if ((position += size / step) < 1) continue;
    position -= 1;
    picks.push_back({line, step / size});
  }
  return picks;
}

// The powers of a sample covariance overstate those of the true one. This inverts Wishart's
// moments.
Vector unbiased(double level, double second, double third, double v) {
  if (v < 4) return record(level, second, third);
  return record(
      level, (second - 1 / v) * v * v / ((v - 1) * (v + 2)),
      (third - 3 * second / v + 2 / (v * v)) * square(v * v) / ((v - 1) * (v + 4) * (v * v - 4)));
}

// The traces of the square and the cube of R R' with its diagonal left out. Short rows give them
// from R'R, unless one of them is so long that the terms would cancel.
std::pair<double, double> powers_between(const Matrix& rows) {
  const Eigen::ArrayXd own = rows.rowwise().squaredNorm();
  const bool by_columns = 2 * rows.cols() < rows.rows() && own.maxCoeff() < own.sum() / 2;
  Matrix inner = by_columns ? product(rows.transpose(), rows) : product(rows, rows.transpose());
  if (!by_columns) inner.diagonal().setZero();
  const double second = inner.squaredNorm();
  const double third = product(inner, inner).cwiseProduct(inner).sum();
  if (!by_columns) return {second, third};
  const Eigen::ArrayXd along = product(rows, inner).cwiseProduct(rows).rowwise().sum();
  return {std::max(second - own.square().sum(), 0.0),
          third - (own * (3 * along - 2 * own.square())).sum()};
}

}  // namespace

Vector leftover_of_gram(const Matrix& gram, const Eigenpairs& kept, const Vector& scale,
                        double freedom, bool rounded) {
  const Index size = gram.rows(), k = kept.vectors.rows();
  if (k >= size) return Vector::Zero(4);
  // R = U (gram - V' diag(values) V) U, with the scales in U.
  const double largest = scale.size() ? scale.maxCoeff() : 1;
  Vector units = scale.size() ? Vector(scale / largest) : Vector::Ones(size);
  Vector diagonal = gram.diagonal();
  for (Index p = 0; p < k; ++p)
    diagonal -= kept.values[p] * kept.vectors.row(p).transpose().cwiseAbs2();
  diagonal = diagonal.cwiseMax(0.0);
  const double scaled_trace = diagonal.sum();
  if (rounded && scaled_trace < kRoundedShare * std::sqrt(size) * gram.trace()) return {};
  diagonal.array() *= units.array().square();
  const double trace = diagonal.sum();
  if (!(trace > 0 && std::isfinite(trace))) return Vector::Zero(4);
  units /= std::sqrt(trace);

  const std::vector<Pick> picks = pick_lines(diagonal / trace);
  const Index count = picks.size();
  Matrix lines = allocate(count, size), factors(count, k);
  for (Index a = 0; a < count; ++a) {
    const Index i = picks[a].line;
    std::copy_n(&gram(i, 0), i, &lines(a, 0));
    for (Index p = 0; p < k; ++p) factors(a, p) = kept.values[p] * kept.vectors(p, i);
  }
  for (Index j = 0; j < size; ++j) {
    for (Index a = 0; a < count; ++a)
      if (picks[a].line <= j) lines(a, j) = gram(j, picks[a].line);
  }
  if (k) multiply(factors, kept.vectors, Block<double>(lines), Update::subtract);
  for (Index a = 0; a < count; ++a)
    lines.row(a).array() *= units[picks[a].line] * units.transpose().array();

  // t_2 is the sum of (R^2)_aa, and t_3 that of R_ab (R^2)_ab.
  const Matrix squared = product(lines, lines.transpose());
  double second = 0, third = 0;
  for (Index a = 0; a < count; ++a) {
    second += picks[a].weight * squared(a, a);
    for (Index b = 0; b < count; ++b) {
      const double weight = picks[a].weight * (a == b ? 1 : picks[b].weight);
      third += weight * lines(a, picks[b].line) * squared(a, b);
    }
  }
  return unbiased(trace / scaled_trace * largest * largest, second, third, freedom - k);
}

Vector leftover_of_rows(const View& x, const double* weights, const PcaFit& fit) {
  const Index d = x.cols, k = fit.components.rows();
  if (k >= std::min(x.rows, d) || fit.norm == 0) return Vector::Zero(4);
  const double full_rows = x.sparse ? double(x.sparse->entries()) / d : x.rows;
  const Index wanted = std::clamp(Index(2 * std::sqrt(full_rows)), kLines, kMostRows);
  const Index most = std::min({wanted, x.rows, kMostElements / d});
  if (most < kFewestRows) return {};

  std::vector<Index> chosen;  // evenly spaced in weight
  const double density = most / fit.weight;
  double position = 0.5;
  for (Index i = 0; i < x.rows && Index(chosen.size()) < most; ++i) {
    if ((position += (weights ? weights[i] : 1) * density) < 1) continue;
    position -= Index(position);
    chosen.push_back(i);
  }
  const Index m = chosen.size();
  if (m < 3) return {};

  const Vector scale = fit.scale.size() ? fit.scale : Vector::Ones(d);
  const double unit = unit_scale(fit.norm);
  const View standard = x.centred(fit.mean).scaled_columns(unit * scale.cwiseInverse());
  Matrix rows = allocate(m, d);
  for (Index a = 0; a < m; ++a)
    copy(standard.middle_rows(chosen[a], 1), Block<double>(rows).middle_rows(a, 1));
  if (k) {
    multiply(product(rows, fit.components.transpose()), fit.components, Block<double>(rows),
             Update::subtract);
  }
  const double scaled_trace = rows.squaredNorm(), largest = scale.maxCoeff();
  if (fit.scale.size()) rows.array().rowwise() *= scale.transpose().array() / largest;
  const double trace = rows.squaredNorm();
  if (!(trace > 0 && std::isfinite(trace))) return Vector::Zero(4);

  // For independent rows a, b and c, t_2 = E (a.b)^2 and t_3 = E (a.b)(b.c)(c.a).
  rows *= std::sqrt(m / trace);
  const auto [second, third] = powers_between(rows);
  const double pairs = double(m) * (m - 1);
  return record(trace / scaled_trace * largest * largest, second / pairs, third / (pairs * (m - 2)),
                scaled_trace / m * fit.weight / square(unit * fit.norm));
}

void measure_small_leftover(const View& x, const double* weights, bool single, PcaFit& fit) {
  constexpr double kCancels = 1e-9;
  const Index k = fit.components.rows();
  if (k == 0 || k >= std::min(x.rows, x.cols) || fit.singular_values[k - 1] == 0) return;
  const bool sampled = fit.leftover.size() && fit.leftover[3] > 0;
  if ((sampled ? fit.leftover[3] : 1 - (fit.singular_values / fit.norm).squaredNorm()) > kCancels)
    return;
  if (!sampled) fit.leftover = leftover_of_rows(x, weights, fit);
  if (fit.leftover.size() == 0) return;

  Vector factors = Vector::Constant(x.cols, 1 / fit.norm);
  if (fit.scale.size()) factors.array() /= fit.scale.array();
  const View standard = x.centred(fit.mean).scaled_columns(factors);
  const Index grain = std::clamp<Index>((1 << 16) / x.cols, 8, 1024);
  const bool few_left = x.cols < 3 * k + 16 && x.rows > 8 * x.cols;
  const Matrix others = few_left ? complement(fit.components, k) : Matrix();
  Vector shares = Vector::Zero(ceil_div(x.rows, grain));
  parallel_ranges(x.rows, grain, 4.0 * x.rows * x.cols * (k + 4), [&](Index first, Index count) {
    const View part = standard.middle_rows(first, count);
    Matrix rows = others.size() ? product(part, others.transpose()) : to_dense(part);
    if (!others.size())
      multiply(product(rows, fit.components.transpose()), fit.components, rows, Update::subtract);
    for (Index i = 0; i < count; ++i)
      shares[first / grain] += (weights ? weights[first + i] : 1) * rows.row(i).squaredNorm();
  });
  const double raw = 1 + fit.weight * fit.mean.cwiseProduct(factors).squaredNorm();
  const double rounding = std::max(1e-25, square(single ? 0x1p-23 : kEpsilon) * raw);
  fit.leftover[3] = shares.sum() > rounding ? shares.sum() : 0;
}

}  // namespace dimfold
