#include "linalg/iterative.h"

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "linalg/random.h"
#include "runtime/call.h"

namespace dimfold {

Eigenpairs rayleigh_ritz(const Operator& op, const View& basis, Index count) {
  Eigenpairs pairs = symmetric_eigen(product(op(basis), basis.transposed()), count);
  pairs.values.conservativeResize(count);
  pairs.vectors = product(pairs.vectors, basis);
  return pairs;
}

Eigenpairs power_iteration(const Operator& op, const Iteration& iteration) {
  const Index count = iteration.count;
  Matrix found = allocate(count, op.size);
  Iteration one = iteration;
  one.count = one.block = 1;
  // What deflation leaves of one pair is an error in all that follow.
  one.accuracy.residual = std::min(one.accuracy.residual / 2, 0.1 * one.accuracy.floor + 1e-9);
  Index steps = 0;
  bool converged = true;
  for (Index i = 0; i < count; ++i) {
    Call::report("power iteration", double(i) / count);
    one.locked = found.topRows(i);
    const Eigenpairs pair = lanczos(op, one);
    found.row(i) = pair.vectors.row(0);
    one.top = std::max(one.top, std::abs(pair.values[0]));
    steps += pair.iterations, converged &= pair.converged;
  }
  const Eigenpairs pairs = rayleigh_ritz(op, found, count);
  const std::vector<Index> order =
      descending_order(iteration.by_magnitude ? pairs.values.cwiseAbs() : pairs.values);
  for (Index i = 0; i < count; ++i) found.row(i) = pairs.vectors.row(order[i]);
  return {pairs.values(order), std::move(found), steps, converged};
}

Eigenpairs randomized_eigen(const Operator& op, Index count, Index width, Index steps,
                            std::uint64_t seed) {
  Matrix basis = allocate(std::min(width, op.size), op.size);
  fill_gaussian<double>(basis, seed);
  orthonormalize(basis);
  for (Index step = 0; step <= steps && basis.rows() < op.size; ++step) {
    Call::report("power steps", double(step) / (steps + 2));
    basis = op(basis);
    orthonormalize(basis);
  }
  Eigenpairs pairs = rayleigh_ritz(op, basis, count);
  pairs.iterations = steps;
  return pairs;
}

double dense_eigen_cost(Index size, Index count) {
  return ((size > 1200 ? 6.0 : 4.0) * size + 4.0 * count + 1500) * size * size + 1e6;
}

double lanczos_cost(const Operator& op, Index count, const Accuracy& accuracy, bool flat) {
  const Index basis = 2 * count + 48, block = op.block_for(count);
  const double digits = accuracy.missed > 1e-9 ? 1 : 1.45;
  // Fitted to counts of products. The gaps at the edge of a flat spectrum narrow with its size.
  const double decaying = 2.7 * count + 4.8 * digits * block;
  const double level =
      digits * (15 + 1.4 * std::sqrt(op.size * block)) * std::sqrt(1 + 0.7 * count / block);
  const double vectors = flat ? std::max(level, decaying) : decaying;
  return vectors *
         (op.cost + 24.0 * op.size * (basis - count) + 3 * dense_eigen_cost(basis, count) / basis);
}

double leading_eigen_cost(Index size, Index count, const Accuracy& accuracy, bool flat) {
  const Operator dense{size, {}, dense_operator_cost(size)};
  return std::min(dense_eigen_cost(size, count), lanczos_cost(dense, count, accuracy, flat));
}

Eigenpairs leading_eigen(const Matrix& lower, Iteration iteration) {
  const Index size = lower.rows();
  // From the diagonal and a few of the longer rows.
  const auto concentration = [&] {
    const double unit = 1 / lower.trace();
    double off_diagonal = 0;
    for (Index j = 0, i = size - 1; j < 16; ++j, i -= size / 32)
      off_diagonal += (lower.row(i).head(i) * unit).squaredNorm() / i;
    return (lower.diagonal() * unit).squaredNorm() + off_diagonal / 16 * size * size;
  };
  iteration.budget = dense_eigen_cost(size, iteration.count);

  if (size > 64 && 1.1 * leading_eigen_cost(size, iteration.count, iteration.accuracy,
                                            is_flat(concentration(), size)) <
                       iteration.budget) {
    Eigenpairs pairs = lanczos(dense_operator(lower), iteration);
    if (pairs.converged) return pairs;
  }
  return symmetric_eigen(to_dense(lower), iteration.count);
}

}  // namespace dimfold
