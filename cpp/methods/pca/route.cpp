#include "methods/pca/route.h"

#include "linalg/iterative.h"
#include "linalg/product.h"
#include "runtime/machine.h"

namespace dimfold {
namespace {

// For independent centred rows a and b, E (a.b)^2 is the sum of the squared eigenvalues. The
// differences of a few pairs of rows serve as such. NaN, which is neither flat nor steep, where the
// data is too small to tell.
double concentration_of(const View& x) {
  constexpr Index kPairs = 16, kRows = 2 * kPairs;
  if (x.sparse || x.rows < 8 * kRows || x.cols < 16 || (x.cols < 128 && x.rows * x.cols < 1e5))
    return std::numeric_limits<double>::quiet_NaN();
  View sample = x;
  sample.rows = kRows, sample.row_bytes *= x.rows / kRows;
  sample = sample.centred(to_dense(x.middle_rows(0, 1)).transpose());
  Matrix inner = product(sample, sample.transposed());
  inner = (inner.topRows(kPairs) - inner.bottomRows(kPairs)).eval();
  inner = (inner.leftCols(kPairs) - inner.rightCols(kPairs)).eval();
  inner *= kPairs / inner.trace();
  inner.diagonal().setZero();
  return inner.squaredNorm() / (kPairs * (kPairs - 1)) + 1.0 / x.rows;
}

}  // namespace

// Costs are in float64 kernel operations. `python -m bench.solvers` checks them against timings.
Route choose_route(const View& x, bool weighted, const PcaOptions& options) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  const Solver solver = options.solver;
  const bool transposed =
      solver == Solver::gram_eigh || (solver != Solver::covariance_eigh && x.rows < x.cols);
  if (solver == Solver::krylov || solver == Solver::randomized)
    return {transposed, false, kEndless};
  const Index size = transposed ? x.rows : x.cols, limit = std::min(x.rows, x.cols);
  if (solver == Solver::oja) return {transposed, false, 0};
  if (solver != Solver::automatic && solver != Solver::power) require_memory(8.0 * size * size);
  if (solver == Solver::full) return {transposed, false, 0};

  const bool fraction = options.fraction > 0, power = solver == Solver::power;
  const double concentration = concentration_of(x);
  const bool flat = x.cols >= 128 && is_flat(concentration, limit), steep = concentration > 0.3;
  const Index count = fraction            ? std::min<Index>(limit, flat ? limit : 32)
                      : options.count < 0 ? limit
                                          : options.count;
  const double elements = double(x.rows) * x.cols;
  const double solve = power ? (flat ? 150.0 : 30.0) * count * (3 * dense_operator_cost(size) + 1e6)
                       : fraction ? dense_eigen_cost(size, count)
                                  : leading_eigen_cost(size, count, flat);

  const bool whole = !transposed && sums_as_whole(x, weighted);
  double exact = elements * (whole ? 0.3 * size + 30 : size + 40.0);
  if (x.sparse && x.sparse->by_rows && !transposed) {
    exact = std::min(exact, 100 * square(double(x.sparse->entries())) / x.rows);
  }
  // The correcting pass and its second solve are certain for float64, and likely with small gaps.
  // With both, one correction is not enough.
  const bool corrected = count < size && (!options.single || (flat && x.rows < 16 * x.cols));
  const double rounded = elements * (0.3 * size + (options.single ? 30 : 60)) +
                         200.0 * count * count +
                         (corrected ? elements * (5.0 * count + 60) + solve : 0);
  const bool may_round = !options.mle && !x.sparse && count > 0 && elements >= 1e5 &&
                         (options.single || (5 * (count + 2) <= size && !flat));
  // Small gaps, or small values, would leave too many pairs to correct.
  const bool hopeless =
      5 * count > size && ((flat && count < size) || (steep && (size > 256 || elements < 5e6)));
  const bool round = may_round && !hopeless && 1.1 * rounded < exact;
  if (solver != Solver::automatic && !power) return {transposed, round, 0};

  const double gram = (round ? rounded : exact) + 150.0 * size * size + solve;
  const double per_vector = scatter_operator(transposed ? x.transposed() : x, options.single).cost;
  const double passes =
      lanczos_cost(size, count, per_vector, flat) * (power ? 40 : 1) + 30 * elements * !x.sparse;
  const bool too_large =
      size > 4096 && count < size / 4 && 24.0 * size * size > usable_memory_bytes();
  if (too_large || (power && passes < gram)) return {transposed, false, kEndless};
  // If the passes turn out to be slow, so will the solve of the Gram matrix be.
  const double fallback =
      gram + 2 * (leading_eigen_cost(size, count, true) - leading_eigen_cost(size, count));
  return {transposed, round, 1.1 * passes < gram ? std::max(fallback, 3 * passes) : 0};
}

}  // namespace dimfold
