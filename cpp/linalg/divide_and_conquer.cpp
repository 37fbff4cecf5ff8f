// Cuppen's method for a tridiagonal matrix: solve two halves, then their rank-one coupling.
#include <Eigen/Eigenvalues>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "linalg/tridiagonal.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// The most rows that go to bisection, and to the QL method where that fails.
constexpr Index kBisectedSize = 64, kLeafSize = 16;

// The eigenproblem of diag(poles) + z z', for strictly rising poles. Root i is held as an offset
// from its nearer pole, so that its distance from every pole is accurate.
class RankOneUpdate {
 public:
  RankOneUpdate(Vector poles, Vector z)
      : poles_(std::move(poles)),
        z_(std::move(z)),
        weights_(z_.cwiseAbs2()),
        origins_(size()),
        offsets_(size()) {
    const double operations = 200.0 * size() * size();
    parallel_ranges(size(), 32, operations, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) find_root(i);
    });
    parallel_ranges(size(), 32, operations, [&](Index first, Index count) {
      for (Index j = first; j < first + count; ++j) refit_weight(j);
    });
  }

  double value(Index i) const { return origins_[i] + offsets_[i]; }
  void vector(Index i, Vector& out) const {
    out = z_.array() / ((poles_.array() - origins_[i]) - offsets_[i]);
    out *= 1 / out.norm();
  }

 private:
  Index size() const { return poles_.size(); }

  // Solves 1 + sum w / (pole - x) = 0. Each step fits one pole to either side of the root.
  void find_root(Index i) {
    const bool last = i == size() - 1;
    const double span = last ? weights_.sum() : poles_[i + 1] - poles_[i];
    double origin = poles_[i], offset = last ? span : span / 2, low = 0, high = span;
    for (int step = 0; step < 200; ++step) {
      const auto sums = [&](Index first, Index count) {
        return kernels().pole_sums(poles_.data() + first, weights_.data() + first, count, origin,
                                   offset);
      };
      const PoleSums below = sums(0, i + 1), above = sums(i + 1, size() - i - 1);
      const double f = 1 + below.value + above.value, slope = below.slope + above.slope;
      if (step == 0 && !last && f < 0) origin = poles_[i + 1], offset = -offset, high = 0;
      if (std::abs(f) <=
          kEpsilon * (4 * (1 + above.value - below.value) + std::abs(offset) * slope))
        break;
      (f < 0 ? low : high) = offset;
      // The model is c + s1 / (p1 - x) + s2 / (p2 - x), and one of p1 and p2 is 0.
      const double p1 = poles_[i] - origin, p2 = last ? 0 : poles_[i + 1] - origin;
      const double d1 = p1 - offset, d2 = p2 - offset;
      const double s1 = d1 * d1 * below.slope, s2 = d2 * d2 * above.slope;
      const double c = f - d1 * below.slope - d2 * above.slope;
      const double a = c * (p1 + p2) + s1 + s2, b = s1 * p2 + s2 * p1;
      const double root = std::sqrt(std::abs(a * a - 4 * b * c));
      double next = last ? s1 / c : a > 0 ? 2 * b / (a + root) : (a - root) / (2 * c);
      if (!(next > low && next < high)) next = (low + high) / 2;
      if (next == offset) break;
      offset = next;
    }
    origins_[i] = origin, offsets_[i] = offset;
  }

  // Gu and Eisenstat: take the z for which the computed roots are exact, so that the vectors come
  // out orthogonal.
  void refit_weight(Index j) {
    const auto distance = (origins_.array() - poles_[j]) + offsets_.array();
    const auto ratio = distance / (poles_.array() - poles_[j]);
    const double weight = distance[j] * ratio.head(j).prod() * ratio.tail(size() - j - 1).prod();
    z_[j] = std::copysign(std::sqrt(std::abs(weight)), z_[j]);
  }

  Vector poles_, z_, weights_, origins_, offsets_;
};

// The halves of the matrix in which a vector is not zero.
enum Support { kLeft, kBoth, kRight };

// The vectors of both halves at full length, split into those that the coupling leaves alone and
// those that it mixes.
struct Deflation {
  Vector values, z;
  Matrix vectors;
  std::vector<Support> support;
  std::vector<Index> settled, mixed;

  Deflation(const Eigenpairs& left, const Eigenpairs& right, double coupling) {
    const Index a = left.values.size(), b = right.values.size(), n = a + b;
    values.resize(n), z.resize(n), vectors = zeros(n, n);
    values.head(a) = left.values, values.tail(b) = right.values;
    vectors.topLeftCorner(a, a) = left.vectors, vectors.bottomRightCorner(b, b) = right.vectors;
    const double root = std::sqrt(std::abs(coupling));
    z.head(a) = root * left.vectors.col(a - 1);
    z.tail(b) = std::copysign(root, coupling) * right.vectors.col(0);
    support.assign(a, kLeft), support.resize(n, kRight);

    std::vector<Index> rising(n);
    std::iota(rising.rbegin(), rising.rend(), 0);
    std::inplace_merge(rising.begin(), rising.begin() + b, rising.end(),
                       [&](Index i, Index j) { return values[i] < values[j]; });
    const double negligible =
        2 * kEpsilon * std::max({values.cwiseAbs().maxCoeff(), root * root, 1e-50});
    for (const Index j : rising) {
      if (root * std::abs(z[j]) <= negligible) {
        settled.push_back(j);
      } else if (!mixed.empty() && separate(mixed.back(), j, negligible)) {
        settled.push_back(std::exchange(mixed.back(), j));
      } else {
        mixed.push_back(j);
      }
    }
  }

  // If two values all but agree, a rotation moves the whole coupling to the second.
  bool separate(Index i, Index j, double negligible) {
    const double length = std::sqrt(z[i] * z[i] + z[j] * z[j]), c = z[j] / length,
                 s = z[i] / length;
    const double gap = values[j] - values[i];
    if (std::abs(gap * c * s) > negligible) return false;
    double *first = &vectors(i, 0), *second = &vectors(j, 0);
    for (Index p = 0; p < vectors.cols(); ++p) {
      second[p] = s * std::exchange(first[p], c * first[p] - s * second[p]) + c * second[p];
    }
    values[i] += gap * s * s, values[j] -= gap * s * s;
    z[j] = length;
    if (support[i] != support[j]) support[j] = kBoth;
    return true;
  }
};

Eigenpairs join(const Eigenpairs& left, const Eigenpairs& right, double coupling,
                const CountChooser& choose) {
  const Deflation parts(left, right, coupling);
  const Index n = parts.values.size(), half = left.values.size(), m = parts.mixed.size();
  const RankOneUpdate update(parts.values(parts.mixed), parts.z(parts.mixed));

  // Sources below m are roots, and the rest are settled vectors.
  std::vector<std::pair<double, Index>> order(n);
  for (Index i = 0; i < n; ++i)
    order[i] = {i < m ? update.value(i) : parts.values[parts.settled[i - m]], i};
  std::sort(order.rbegin(), order.rend());
  Eigenpairs result{Vector(n), {}};
  for (Index i = 0; i < n; ++i) result.values[i] = order[i].first;
  const Index count = choose ? std::min(choose(result.values), n) : n;
  result.vectors = allocate(count, n);
  std::vector<Index> roots;
  for (Index i = 0; i < count; ++i) {
    if (order[i].second < m)
      roots.push_back(i);
    else
      result.vectors.row(i) = parts.vectors.row(parts.settled[order[i].second - m]);
  }

  // Grouped by support, the product skips the two zero blocks.
  std::vector<Index> grouped;
  Index ends[3];
  for (const Support side : {kLeft, kBoth, kRight}) {
    for (Index j = 0; j < m; ++j) {
      if (parts.support[parts.mixed[j]] == side) grouped.push_back(j);
    }
    ends[side] = grouped.size();
  }
  const Index wanted = roots.size(), shared = m - ends[kLeft];
  Matrix basis = allocate(m, n), mixing = allocate(wanted, m), mixtures = allocate(wanted, n);
  for (Index j = 0; j < m; ++j) basis.row(j) = parts.vectors.row(parts.mixed[grouped[j]]);
  parallel_ranges(wanted, 32, 100.0 * wanted * m, [&](Index first, Index rows) {
    Vector vector;
    for (Index i = first; i < first + rows; ++i) {
      update.vector(order[roots[i]].second, vector);
      for (Index j = 0; j < m; ++j) mixing(i, j) = vector[grouped[j]];
    }
  });
  multiply(mixing.leftCols(ends[kBoth]), basis.topLeftCorner(ends[kBoth], half),
           mixtures.leftCols(half));
  multiply(mixing.rightCols(shared), basis.bottomRightCorner(shared, n - half),
           mixtures.rightCols(n - half));
  for (Index i = 0; i < wanted; ++i) result.vectors.row(roots[i]) = mixtures.row(i);
  return result;
}

Eigenpairs solve_leaf(const Vector& diagonal, const Vector& off_diagonal) {
  // Eigen's test for a negligible entry assumes a norm near 1.
  const double unit = unit_scale(diagonal.cwiseAbs().sum() + off_diagonal.cwiseAbs().sum());
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  solver.computeFromTridiagonal(diagonal * unit, off_diagonal * unit);
  if (solver.info() != Eigen::Success) throw std::runtime_error("the eigensolver did not converge");
  return {solver.eigenvalues().reverse() / unit,
          solver.eigenvectors().rowwise().reverse().transpose()};
}

}  // namespace

Eigenpairs divide_and_conquer(Vector diagonal, const Vector& off_diagonal,
                              const CountChooser& count) {
  const Index n = diagonal.size(), half = n / 2;
  std::optional<Eigenpairs> leaf;
  if (n > 6 && n <= kBisectedSize) leaf = bisect_eigen(diagonal, off_diagonal, n);
  if (!leaf && n <= kLeafSize) leaf = solve_leaf(diagonal, off_diagonal);
  if (leaf && count) leaf->vectors.conservativeResize(std::min(count(leaf->values), n), n);
  if (leaf) return std::move(*leaf);
  const double coupling = off_diagonal[half - 1];
  diagonal.segment(half - 1, 2).array() -= std::abs(coupling);
  Eigenpairs halves[2];
  // Large halves keep all threads busy by themselves.
  parallel_for(2, n > 1024 ? 1 : team_size(2, 1e4 * n), [&](Index side, int) {
    const Index first = side * half, size = side ? n - half : half;
    halves[side] = divide_and_conquer(diagonal.segment(first, size),
                                      off_diagonal.segment(first, size - 1), {});
  });
  return join(halves[0], halves[1], coupling, count);
}

}  // namespace dimfold
