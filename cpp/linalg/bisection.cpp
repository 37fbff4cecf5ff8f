// Leading eigenvalues of a tridiagonal matrix by bisection, and each vector from its value alone.
#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "linalg/tridiagonal.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

constexpr double kLeastGap = 1e-14;
constexpr Index kFewVectors = 64;  // which all meet each other

// Takes the overlaps with all earlier rows out of the last `count`. That adds only epsilon to their
// residuals, and leaves the square of each overlap.
bool remove_overlaps(Block<double> vectors, Index count) {
  const Index before = vectors.rows - count;
  const Block<double> last = vectors.middle_rows(before, count);
  for (double worst = 1; worst > 1e-9;) {
    Matrix overlaps = product(last, View(vectors).transposed());
    for (Index i = 0; i < count; ++i) {
      overlaps(i, before + i) = (overlaps(i, before + i) - 1) / 2;
      overlaps.row(i).tail(count - i - 1).setZero();
    }
    worst = overlaps.norm();
    if (!(worst < 1e-2)) return false;
    last.eigen() -= product(overlaps, vectors);
  }
  return true;
}

// Two vectors overlap by at most the sum of their residuals over the gap between their values, and
// as a rule by a tenth of that. So each has to meet only its neighbours.
bool orthogonalize_neighbours(Matrix& vectors, const Vector& values, const Vector& residuals) {
  constexpr double kMostOverlap = 2e-13;
  const Index count = vectors.rows(), step = count <= kFewVectors ? count : 24;
  const Eigen::ArrayXd reach = residuals.head(count) / kMostOverlap;
  for (Index first = 0; first < count; first += step) {
    const Index rows = std::min(step, count - first);
    const double highest =
        (values.segment(first, rows).array() + reach.segment(first, rows)).maxCoeff();
    Index from = 0;
    while (from < first && values[from] - reach[from] > highest) ++from;
    if (!remove_overlaps(vectors.middleRows(from, first + rows - from), rows)) return false;
    Call::checkpoint();
  }
  return true;
}

// Factors T + shift, for the first shift from `least` on that makes it positive definite. The
// factors define each vector to epsilon over its gap as a share of the shifted value; T itself does
// not.
double factor_shifted(const Tridiagonal& t, double least, Vector& pivots, Vector& lower) {
  for (double margin = 0x1p-52;; margin *= 16) {
    const double shift = least + margin;
    Index i = 0;
    for (double taken = 0; i < t.size && (pivots[i] = t.diagonal[i] + shift - taken) > 0; ++i)
      lower[i] = t.below[i + 1] / pivots[i], taken = lower[i] * t.below[i + 1];
    if (i == t.size) return shift;
  }
}

bool are_distinct(const Vector& values, Index first, Index end) {
  for (Index i = first + 1; i < end; ++i) {
    if (values[i - 1] - values[i] < kLeastGap) return false;
  }
  return true;
}

}  // namespace

std::optional<Eigenpairs> bisect_eigen(const Vector& diagonal, const Vector& off_diagonal,
                                       Index count, const CountChooser& choose) {
  const Index n = diagonal.size(), known = std::min(count + 1, n), lanes = kernels().f64.lanes;
  Vector below = Vector::Zero(n + 1);
  below.segment(1, n - 1) = off_diagonal;
  const double bound =
      (diagonal.cwiseAbs() + below.head(n).cwiseAbs() + below.tail(n).cwiseAbs()).maxCoeff();
  if (bound == 0) return {};
  const double unit = unit_scale(bound) / 2;
  const Vector scaled = diagonal * unit;
  // A coupling of exactly zero could make two minors in a row vanish, and so all that follow.
  for (Index i = 1; i < n; ++i)
    below[i] = std::abs(below[i] * unit) < 1e-18 ? 1e-18 : below[i] * unit;
  const Tridiagonal t{scaled.data(), below.data(), n};

  // From the last group up, for that is where the zeros of a singular matrix would repeat.
  const Index group = 3 * lanes, groups = ceil_div(known, group);
  Vector values = Vector::Zero(groups * group);
  std::atomic<bool> distinct{true};
  parallel_for(groups, team_size(groups, 500.0 * n * known), [&](Index task, int) {
    if (!distinct) return;
    const Index first = (groups - 1 - task) * group;
    kernels().bisect(t, first, std::min(first + group, known), values.data());
    if (!choose && !are_distinct(values, first, std::min(first + group, count))) distinct = false;
  });
  if (choose) count = std::clamp<Index>(choose(values.head(known) / unit), 0, count);
  if (!distinct || !are_distinct(values, 0, count)) return {};

  Matrix vectors = allocate(count, n);
  Vector residuals(values.size()), pivots(n), lower(n);
  const double shift = factor_shifted(t, known == n ? -values[n - 1] : 0, pivots, lower);
  const Vector shifted = values.array() + shift;
  parallel_ranges(count, 8 * lanes, 300.0 * n * count, [&](Index first, Index size) {
    Buffer<double> storage;
    double* columns = storage.reserve(4 * n * lanes);
    for (Index i = first; i < first + size; i += lanes) {
      const Index rows = std::min(lanes, count - i);
      kernels().twisted_vectors({pivots.data(), lower.data(), n}, &shifted[i],
                                count > kFewVectors ? 2 : 0, columns, &residuals[i]);
      copy<double>(View(columns, n, rows, lanes).transposed(), vectors.middleRows(i, rows));
    }
  });
  if (!orthogonalize_neighbours(vectors, values, residuals)) return {};
  return Eigenpairs{values.head(known) / unit, std::move(vectors)};
}

}  // namespace dimfold
