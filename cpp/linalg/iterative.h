// The iterative eigensolvers. Each is written once, for any Operator.
#pragma once

#include "linalg/accuracy.h"
#include "linalg/eigen.h"
#include "linalg/operator.h"
#include "linalg/outlook.h"

namespace dimfold {

constexpr Index kDefaultSteps = 20000;

struct Iteration {
  Index count;
  Accuracy accuracy;
  Index max_steps = 0;  // 0 for the default
  // Stop early, unconverged, if finishing looks to cost more operations than this.
  double budget = std::numeric_limits<double>::infinity();
  bool by_magnitude = false;  // else by signed value
  Index block = 0;            // vectors per step; 0 to suit the operator
  View start = {};            // guesses, if any
  View locked = {};           // orthonormal rows that are deflated
  double top = 0;             // the largest eigenvalue, if it is among the locked
  double next = std::numeric_limits<double>::infinity();  // a bound on the first unwanted value
  double coarse_above = Slack().vectors_above;            // for the dense solver
};

// The residuals with which pairs that have these values meet the accuracy, when the rest of the
// spectrum lies below `next`.
Vector needed_residuals(const Accuracy& accuracy, const Vector& values, double top, double next);

// Block Lanczos with thick restarts. It returns `count` vectors and, where the spectrum goes on,
// one more value: an estimate of the next from above. With a block of one, repeated values are the
// caller's to find.
Eigenpairs lanczos(const Operator& op, const Iteration& iteration);

// Power steps with deflation. They are accelerated: a pair is the best combination of the latest
// iterates, and those that settled one pair go on to serve the next. The pairs pool their
// `max_steps`.
Eigenpairs power_iteration(const Operator& op, const Iteration& iteration);

// The best `count` pairs in a Gaussian subspace of `width` vectors after `steps` power steps.
Eigenpairs randomized_eigen(const Operator& op, Index count, Index width, Index steps,
                            std::uint64_t seed);

// The best `count` pairs within the span of these orthonormal rows.
Eigenpairs rayleigh_ritz(const Operator& op, const View& basis, Index count);

// For orthonormal rows V, the length of each row of V A V' - diag(values), which bounds the error
// of its value. A few random mixtures measure them all, to within a factor of about two.
Vector value_errors(const Operator& op, const View& vectors, const Vector& values);

// The leading pairs of a matrix given by its lower triangle, by Lanczos where that is cheaper than
// the dense solver.
Eigenpairs leading_eigen(const Matrix& lower, Iteration iteration);

// Brings the first `count` of some nearly right leading pairs to the accuracy, or returns false.
// The other vectors only widen the gap to the rest, which the value after them marks.
bool polish_eigen(const Matrix& lower, Eigenpairs& pairs, Index count, const Accuracy& accuracy);

// What `polish_eigen` needs to start from, if its goal is beyond float32.
inline Accuracy rough_accuracy(const Accuracy& goal) { return {1e-4, goal.floor, 4e-9, 1e-4}; }

// Estimates, in float64 kernel operations. With `single`, most of the reduction is in float32.
double dense_eigen_cost(Index size, Index count, bool single = false);
double lanczos_cost(const Operator& op, Index count, const Accuracy& accuracy,
                    const Outlook& outlook = {});
double leading_eigen_cost(Index size, Index count, const Accuracy& accuracy,
                          const Outlook& outlook = {});
double polish_cost(Index size, Index count, const Accuracy& accuracy, const Outlook& outlook);

// What Lanczos may spend before another solver takes over. On a flat spectrum its residuals stand
// still at first, which must not be taken for a stall.
inline double lanczos_budget(double expected, double other, const Outlook& outlook) {
  return std::max(other, (outlook.crowded() ? 6 : 3) * expected);
}

}  // namespace dimfold
