#include "methods/pca/profile.h"

#include "linalg/cholesky.h"
#include "linalg/product.h"

namespace dimfold {
namespace {

// The inner products of evenly spaced rows, less the first.
Matrix sample_products(const View& x, Index rows) {
  View sample = x;
  sample.rows = rows, sample.row_bytes *= x.rows / rows;
  sample = sample.centred(to_dense(x.middle_rows(0, 1)).transpose());
  return product(sample, sample.transposed());
}

}  // namespace

// The rest is taken to go on falling by the same power.
double Profile::count_for(double fraction) const {
  if (flat()) return std::numeric_limits<double>::infinity();
  if (late < 0) return 32;
  if (late <= 1 - fraction) return 16;
  const double power = std::max(std::log(early / late) / std::log(14.0 / 6), 0.1);
  return 16 * std::pow(late / (1 - fraction), 1 / power);
}

// For independent centred rows a and b, E (a.b)^2 is the sum of the squared eigenvalues. The
// differences of a few pairs of rows serve as such.
Profile profile_of(const View& x, Index count) {
  constexpr Index kPairs = 16, kRows = 2 * kPairs;
  if (x.sparse || x.rows < 8 * kRows || x.cols < 16 || (x.cols < 128 && x.rows * x.cols < 1e5))
    return {};
  const Index size = std::min(x.rows, x.cols);
  Matrix inner = sample_products(x, kRows);
  inner = (inner.topRows(kPairs) - inner.bottomRows(kPairs)).eval();
  inner = (inner.leftCols(kPairs) - inner.rightCols(kPairs)).eval();
  inner *= kPairs / inner.trace();
  const double products = inner.squaredNorm() - inner.diagonal().squaredNorm();
  const double concentration = products / (kPairs * (kPairs - 1)) + 1.0 / x.rows;
  Profile profile{{decay_of(concentration, size * (x.cols < 128 ? 2 : 1))}, concentration};
  if (x.cols >= 2 * kPairs) {  // a pivot is what the rows before it leave of one row
    const bool whole = invert_cholesky(inner, 3e-4);
    const auto pivots = inner.diagonal().array().square().inverse();
    profile.early = whole ? pivots.segment(4, 4).mean() : 0;
    profile.late = whole ? pivots.tail(4).mean() : 0;
  }
  const Index lines = tail_sample(count, std::min(size, x.rows / 2), concentration);
  const double elements = double(x.rows) * x.cols;
  if (lines > 0 && elements > 1e5) {
    const Index affordable = elements > 3e5 ? lines : std::min<Index>(lines, 40);
    profile.tail = tail_of(sample_products(x, affordable), count, x.cols);
  }
  return profile;
}

}  // namespace dimfold
