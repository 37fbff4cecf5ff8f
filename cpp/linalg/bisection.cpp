// Leading eigenvalues of a tridiagonal matrix by bisection, and each vector from its value alone.
#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "linalg/tridiagonal.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// Two vectors overlap by about epsilon over the gap between their values. Taking the overlap out of
// the later one adds only epsilon to its residual, and leaves the square of the overlap.
bool remove_overlaps(Matrix& vectors) {
  for (double worst = 1; worst > 1e-9;) {
    Matrix overlaps = product(vectors, vectors.transpose());
    for (Index i = 0; i < overlaps.rows(); ++i) {
      overlaps(i, i) = (overlaps(i, i) - 1) / 2;
      overlaps.row(i).tail(overlaps.rows() - i - 1).setZero();
    }
    worst = overlaps.norm();
    if (!(worst < 1e-2)) return false;
    vectors -= product(overlaps, vectors);
  }
  return true;
}

}  // namespace

std::optional<Eigenpairs> bisect_eigen(const Vector& diagonal, const Vector& off_diagonal,
                                       Index count) {
  const Index n = diagonal.size(), known = std::min(count + 1, n), lanes = kernels().f64.lanes;
  Vector below = Vector::Zero(n + 1);
  below.segment(1, n - 1) = off_diagonal;
  const double bound =
      (diagonal.cwiseAbs() + below.head(n).cwiseAbs() + below.tail(n).cwiseAbs()).maxCoeff();
  const double unit = unit_scale(bound) / 2;
  const Vector scaled = diagonal * unit;
  // A coupling of exactly zero could make two minors in a row vanish, and so all that follow.
  for (Index i = 1; i < n; ++i)
    below[i] = std::abs(below[i] * unit) < 1e-18 ? 1e-18 : below[i] * unit;
  const Tridiagonal t{scaled.data(), below.data(), n};

  Vector values(round_up(known, 3 * lanes));
  parallel_ranges(known, 3 * lanes, 500.0 * n * known, [&](Index first, Index size) {
    kernels().bisect(t, first, first + size, values.data());
  });
  for (Index i = 1; i < count; ++i) {
    if (values[i - 1] - values[i] < 1e-12) return {};
  }
  Matrix columns = allocate(n, round_up(count, lanes));
  Vector scratch(2 * n * lanes);
  for (Index i = 0; i < count; i += lanes) {
    kernels().twisted_vectors(t, &values[i], scratch.data(), &columns(0, i), columns.cols());
  }
  Matrix vectors = to_dense(columns.leftCols(count).transpose());
  if (bound == 0 || !remove_overlaps(vectors)) return {};
  return Eigenpairs{values.head(known) / unit, std::move(vectors)};
}

}  // namespace dimfold
