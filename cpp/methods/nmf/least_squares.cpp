// Non-negative least squares for each row. Sweeps find most of the support; an active-set method
// then ends at the exact answer, which sweeps approach only slowly when components are alike.
#include <numeric>

#include "methods/nmf/equations.h"
#include "runtime/call.h"

namespace dimfold {

bool finish_exactly(const Descent<double>& problem, double tolerance) {
  thread_local Buffer<double> scratch;
  scratch.reserve(kernels().nmf->finishing_scratch(problem.rank));
  const Index step = problem.rank <= 48 ? 1024 : 8;  // the columns between two checks for Ctrl-C
  bool converged = true;
  for (Index col = 0; col < problem.cols; col += step) {
    Descent<double> part = problem;
    part.factor += col, part.cross += col, part.gram += part.own_grams * col;
    part.cols = std::min(step, problem.cols - col);
    converged &= kernels().nmf->finish_exactly(part, tolerance, scratch.data());
    Call::checkpoint();
  }
  return converged;
}

NmfScores least_squares_scores(const Problem& p, const Matrix& h) {
  Padded<double> w(p.rank, p.x.rows), components(h);
  std::vector<Index> order(p.rank);
  std::iota(order.begin(), order.end(), 0);
  const Index few = std::min(ceil_div(3 * p.rank, 4), std::max<Index>(p.rank / 3, 30));
  const Index sweeps = p.rank <= kLargestSupport ? few : 300;
  std::atomic<bool> converged{true};
  const auto solve = [&](Index first, Block<double> cross, Block<double> gram) {
    const auto d = descent_of(w.columns(first, cross.cols), cross, gram, p.gaps, p.on_w, order);
    for (Index done = 0; done < sweeps; done += 4) {
      nmf_kernels<double>().descend(d, 4);
      Call::checkpoint();
    }
    if (!finish_exactly(d, p.tol)) converged = false;
  };
  normal_equations<double>(p.x.transposed(), p.gaps, components.all(), 4 * sweeps, solve);
  return {to_dense(w.all()), 0, converged};
}

}  // namespace dimfold
