#include "linalg/cholesky.h"

#include "linalg/eigen.h"
#include "linalg/product.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

constexpr Index kStep = 96;

// Blocked Cholesky, A = L L'. L goes below the diagonal blocks, and the rest of A stays. Returns
// the inverses of the diagonal blocks of L, or nothing if A is not clearly positive definite.
std::vector<Matrix> factorize(Matrix& a, double floor) {
  const Index n = a.rows();
  std::vector<Matrix> inverses;
  for (Index j = 0; j < n; j += kStep) {
    Call::report("factorising", double(j) / n);
    const Index b = std::min(kStep, n - j), below = n - j - b;
    Matrix panel = to_dense(a.block(j, j, n - j, b));
    multiply(a.block(j, 0, n - j, j), a.block(j, 0, b, j).transpose(), Block<double>(panel),
             Update::subtract);
    Matrix inverse = panel.topRows(b);
    if (!invert_cholesky(inverse, floor)) return {};
    multiply(panel.bottomRows(below), inverse.transpose(),
             Block<double>(a.block(j + b, j, below, b)));
    inverses.push_back(std::move(inverse));
  }
  return inverses;
}

}  // namespace

// With B the inverse: L21 = A21 B11', and B21 = -B22 L21 B11.
bool invert_cholesky(Block<double> a, double least) {
  const Index n = a.rows;
  if (n > 16) {
    const Index top = round_up(n / 2, 8), rest = n - top;
    const Block<double> first = a.block(0, 0, top, top), below = a.block(top, 0, rest, top),
                        last = a.block(top, top, rest, rest);
    if (!invert_cholesky(first, least)) return false;
    const Matrix l = product(below, View(first).transposed());
    multiply(l, l.transpose(), last, Update::subtract);
    if (!invert_cholesky(last, least)) return false;
    below.eigen().setZero(), a.block(0, top, top, rest).eigen().setZero();
    multiply(last, product(l, first), below, Update::subtract);
    return true;
  }
  for (Index i = 0; i < n; ++i) {
    double *row = a.row(i), pivot = row[i], l[16] = {};
    for (Index j = 0; j < i; ++j) {
      for (Index p = 0; p <= j; ++p) l[j] += row[p] * a.row(j)[p];
      pivot -= square(l[j]);
    }
    if (!(pivot > least)) return false;
    std::fill_n(row, n, 0.0);
    row[i] = 1 / std::sqrt(pivot);
    for (Index j = 0; j < i; ++j) {
      for (Index p = 0; p <= j; ++p) row[p] -= row[i] * l[j] * a.row(j)[p];
    }
  }
  return true;
}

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

}  // namespace dimfold
