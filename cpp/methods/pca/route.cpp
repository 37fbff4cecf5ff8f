#include "methods/pca/route.h"

#include "linalg/iterative.h"
#include "runtime/machine.h"

namespace dimfold {

// Costs are in float64 kernel operations. `python -m bench.solvers` checks them against timings.
Route choose_route(const View& x, bool weighted, const PcaOptions& options) {
  constexpr double kEndless = std::numeric_limits<double>::infinity();
  const Solver solver = options.solver;
  const bool transposed =
      solver == Solver::gram_eigh || (solver != Solver::covariance_eigh && x.rows < x.cols);
  const Index size = transposed ? x.rows : x.cols, limit = std::min(x.rows, x.cols);
  const bool fraction = options.fraction > 0;
  const Index count = fraction            ? std::min<Index>(limit, 32)
                      : options.count < 0 ? limit
                                          : options.count;
  const double elements = double(x.rows) * x.cols;
  const bool power = solver == Solver::power;
  const double solve = power      ? 30.0 * count * (3 * dense_operator_cost(size) + 1e6)
                       : fraction ? dense_eigen_cost(size, count)
                                  : leading_eigen_cost(size, count);

  const bool bytes = size_of(x.dtype) == 1 && !weighted && !transposed;
  double exact = elements * (bytes ? 0.3 * size + 60 : size + 40.0);
  if (x.sparse && x.sparse->by_rows && !transposed) {
    exact = std::min(exact, 100 * square(double(x.sparse->entries())) / x.rows);
  }
  // float64 results always need the correcting pass, and a second solve.
  const double rounded = elements * (0.3 * size + 60) + 200.0 * count * count +
                         (options.single ? 0 : elements * (5.0 * count + 60) + solve);
  const bool may_round = !options.mle && solver != Solver::full && !x.sparse && count > 0 &&
                         elements >= 1e5 && (options.single || 5 * (count + 2) <= size);
  const bool round = may_round && 1.1 * rounded < exact;
  const double gram = (round ? rounded : exact) + solve;

  if (solver == Solver::krylov || solver == Solver::randomized)
    return {transposed, false, kEndless};
  if (solver != Solver::automatic && solver != Solver::power) return {transposed, round, 0};
  const double per_vector = scatter_operator(transposed ? x.transposed() : x, options.single).cost;
  const double passes =
      lanczos_cost(size, count, per_vector) * (power ? 40 : 1) + 40 * elements * !x.sparse;
  const bool too_large =
      size > 4096 && count < size / 4 && 24.0 * size * size > usable_memory_bytes();
  if (too_large || (power && passes < gram)) return {transposed, false, kEndless};
  return {transposed, round, 1.3 * passes < gram ? gram : 0};
}

}  // namespace dimfold
