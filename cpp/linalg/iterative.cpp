#include "linalg/iterative.h"

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "linalg/random.h"
#include "runtime/call.h"

namespace dimfold {

// A Ritz value with residual r and a gap g to the rest is short by at most min(r, r^2 / g).
Vector needed_residuals(const Accuracy& accuracy, const Vector& values, double top, double next) {
  const Index count = values.size();
  const double missed = accuracy.missed / 4 * values.cwiseAbs().mean();
  const double smallest = accuracy.allowed(std::abs(values[count - 1]), top) / (4 * count);
  return values.unaryExpr([&](double signed_value) {
    const double value = std::abs(signed_value), gap = signed_value - next;
    const double error = std::min(accuracy.allowed(value, top) / 4, missed);
    // The last term keeps a large pair from leaking into the smallest, when that is refined.
    return std::min({accuracy.residual / 2 * top, std::max(error, std::sqrt(error * gap)),
                     std::max(std::sqrt(smallest * value), smallest)});
  });
}

Eigenpairs rayleigh_ritz(const Operator& op, const View& basis, Index count) {
  Eigenpairs pairs = symmetric_eigen(product(op(basis), basis.transposed()), count);
  pairs.values.conservativeResize(count);
  pairs.vectors = product(pairs.vectors, basis);
  return pairs;
}

Vector value_errors(const Operator& op, const View& vectors, const Vector& values) {
  constexpr Index kProbes = 8;
  Matrix mixtures(kProbes, vectors.rows);
  fill_gaussian<double>(mixtures, 0, 1 / std::sqrt(kProbes));
  const Matrix errors = product(op(product(mixtures, vectors)), vectors.transposed()) -
                        mixtures * values.asDiagonal();
  return errors.colwise().stableNorm();
}

Eigenpairs power_iteration(const Operator& op, const Iteration& iteration) {
  const Index count = iteration.count;
  Iteration next = iteration;
  next.block = 1;
  next.max_steps =
      std::min<Index>(iteration.max_steps ? iteration.max_steps : kDefaultSteps, 1 << 30) * count;
  // What deflation leaves of one pair is an error in all that follow.
  next.accuracy.residual = std::min(next.accuracy.residual / 2, 0.1 * next.accuracy.floor + 1e-9);
  Eigenpairs found = lanczos(op, next);
  found.values.conservativeResize(count);
  if (count == 0) return found;
  const auto ranks = [&](const Vector& values) -> Vector {
    return iteration.by_magnitude ? values.cwiseAbs() : values;
  };

  // The iterates of one vector hold one copy of a repeated value. So the pairs are deflated, and a
  // fresh vector looks for more, until it finds none that belongs among the first `count`.
  next.count = 1, next.max_steps = iteration.max_steps, next.top = std::abs(found.values[0]);
  const Vector first_ranks = ranks(found.values);
  Index size = count;
  for (Index last = count - 1; last > 0 && size < op.size; --last) {
    Call::report("power iteration", 1 - double(last) / count);
    next.locked = found.vectors;
    const Eigenpairs pair = lanczos(op, next);
    found.iterations += pair.iterations, found.converged &= pair.converged;
    if (ranks(pair.values)[0] <= first_ranks[last] + kDoubleNoise * next.top) break;
    found.vectors.conservativeResize(++size, Eigen::NoChange);
    found.vectors.row(size - 1) = pair.vectors.row(0);
  }
  const Eigenpairs pairs = rayleigh_ritz(op, found.vectors, size);
  std::vector<Index> order = descending_order(ranks(pairs.values));
  order.resize(count);
  found.values = pairs.values(order), found.vectors = pairs.vectors(order, Eigen::all);
  return found;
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

double dense_eigen_cost(Index size, Index count, bool single) {
  const double reduction = single ? (size > 1700 ? 3.2 : 2.2) : size > 1200 ? 6.0 : 4.0;
  return (reduction * size + 4.0 * count + std::min(1500.0, 3.5e5 / (size + 1))) * size * size +
         1e6;
}

double lanczos_cost(const Operator& op, Index count, const Accuracy& accuracy,
                    const Outlook& outlook) {
  const Index basis = 2 * count + 48, block = op.block_for(count);
  const double digits = accuracy.missed > 1e-9 ? 1 : 1.45;
  // Fitted to counts of products. The gaps at the edge of a flat spectrum narrow with its size.
  const Index close = outlook.flat() ? count : outlook.tail.on_floor;
  const double decaying = outlook.tail.is_null()
                              ? count + 2.0 * block
                              : (outlook.steep() ? 1.8 : 2.7) * count + 4.8 * digits * block;
  const double level =
      digits * (15 + 1.3 * std::sqrt(op.size * block)) * std::sqrt(1 + 0.7 * close / block);
  const double vectors = outlook.crowded() ? std::max(level + count - close, decaying) : decaying;
  const double waiting = block < op.block ? 1.3 : 1;  // for the matrix to be read
  return vectors * (waiting * op.cost + 13.0 * op.size * (basis - count) +
                    (outlook.crowded() ? 5 : 4) * dense_eigen_cost(basis, count) / basis);
}

double polish_cost(Index size, Index count, const Accuracy& accuracy, const Outlook& outlook) {
  const bool slow = outlook.crowded() && accuracy.missed < 1e-9;
  return (slow ? 300.0 + 40 * count : 30.0 + 12 * count) * size * (size + 2.0 * count + 200) +
         2 * dense_eigen_cost(count + 2, count);
}

namespace {

double dense_tolerance(const Accuracy& accuracy) {
  return std::min(accuracy.relative, accuracy.residual);
}

bool may_round(const Accuracy& accuracy, const Outlook& outlook) {
  return dense_tolerance(accuracy) > kSingleNoise && !outlook.steep();
}

double dense_cost(Index size, Index count, const Accuracy& accuracy, const Outlook& outlook) {
  return dense_eigen_cost(size, count,
                          may_round(accuracy, outlook) && size > 200 && 4 * count < size);
}

// A float32 copy and the check of its result cost as much as a few dozen products.
bool suits_single_lanczos(Index size, Index count, const Accuracy& accuracy,
                          const Outlook& outlook) {
  return may_round(accuracy, outlook) && outlook.tail.share > 0.02 &&
         (outlook.crowded() ? size > 300 : size * count > 2e4);
}

// From the diagonal, a few of the longer rows, and a small principal submatrix.
Outlook outlook_of(const Matrix& lower, Index count) {
  const Index size = lower.rows();
  if (size <= 64) return {};
  const double unit = 1 / lower.trace();
  double off_diagonal = 0;
  for (Index j = 0, i = size - 1; j < 16; ++j, i -= size / 32)
    off_diagonal += (lower.row(i).head(i) * unit).squaredNorm() / i;
  const double concentration =
      (lower.diagonal() * unit).squaredNorm() + off_diagonal / 16 * size * size;
  const Index lines = size > 300 && 4 * count < size ? tail_sample(count, size, concentration) : 0;
  if (lines == 0) return {decay_of(concentration, size)};
  Matrix inner(lines, lines);
  for (Index i = 0; i < lines; ++i) {
    for (Index j = 0; j <= i; ++j) inner(i, j) = lower(i * size / lines, j * size / lines);
  }
  const Tail tail = tail_of(std::move(inner), count, size);
  // One large value, such as the mean of data that is not centred, says nothing of the rest.
  const Decay decay = decay_of(concentration, size);
  if (decay != Decay::steep || tail.share < 0.1) return {decay, tail};
  return {tail.level ? Decay::flat : Decay::moderate, tail};
}

}  // namespace

double leading_eigen_cost(Index size, Index count, const Accuracy& accuracy,
                          const Outlook& outlook) {
  const bool single = suits_single_lanczos(size, count, accuracy, outlook);
  return std::min(dense_cost(size, count, accuracy, outlook),
                  lanczos_cost(planned_dense_operator(size, single), count, accuracy, outlook));
}

Eigenpairs leading_eigen(const Matrix& lower, Iteration iteration) {
  const Index size = lower.rows();
  const Accuracy& accuracy = iteration.accuracy;
  const Index count = iteration.count;
  const double tolerance = dense_tolerance(accuracy);
  // Equal entries round alike, and then their errors add up far beyond any estimate.
  const auto holds = [&](const Eigenpairs& pairs) {
    const Vector values = pairs.values.head(count);
    return !pairs.rounded || (value_errors(dense_operator(lower), pairs.vectors, values).array() <=
                              tolerance / 4 * values.array())
                                 .all();
  };
  const Outlook outlook = outlook_of(lower, count);
  const auto solve = [&](bool rounding) {
    const bool single = rounding && suits_single_lanczos(size, count, accuracy, outlook);
    const double expected =
        lanczos_cost(planned_dense_operator(size, single), count, accuracy, outlook);
    const double dense = dense_cost(size, count, accuracy, outlook);
    if (size > 64 && 1.25 * expected < dense) {
      iteration.budget = lanczos_budget(expected, dense, outlook);
      Eigenpairs pairs = lanczos(dense_operator(lower, single), iteration);
      pairs.rounded = single;
      if (pairs.converged) return pairs;
    }
    return symmetric_eigen(to_dense(lower), count,
                           {rounding ? tolerance : 0, iteration.coarse_above});
  };
  Eigenpairs pairs = solve(true);
  return holds(pairs) ? std::move(pairs) : solve(false);
}

}  // namespace dimfold
