#include "methods/pca/spectrum.h"

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "linalg/random.h"

namespace dimfold {
namespace {

Eigenpairs solve_count(const Operator& op, const Request& request, Index count, double budget) {
  const PcaOptions& options = request.options;
  Iteration iteration = request.iteration(count);
  iteration.budget = budget;
  if (options.solver == Solver::power) return power_iteration(op, iteration);
  if (options.solver != Solver::randomized) return lanczos(op, iteration);
  const Index steps = options.power_steps >= 0 ? options.power_steps : count < op.size / 10 ? 6 : 3;
  return randomized_eigen(op, count, count + std::min(options.oversamples, op.size), steps,
                          options.seed);
}

// The eigenpairs of A'A within the span of `rest`. The large values have no part in the product, so
// they add no rounding error.
Eigenpairs solve_within(const View& a, const Matrix& rest, Index count) {
  const Index room = rest.rows();
  const Index step = std::max(4 * room, (1 << 21) / room);
  Moments sum(room, false);
  for (Index first = 0; first < a.rows; first += step) {
    const Matrix scores =
        product(a.middle_rows(first, std::min(step, a.rows - first)), rest.transpose());
    sum.merge(measure(scores, nullptr, Detail::exact, false));
  }
  std::optional<Eigenpairs> near = nearly_diagonal_eigen(sum.scatter);
  Eigenpairs pairs = near ? std::move(*near) : symmetric_eigen(std::move(sum.scatter), count);
  pairs.values = pairs.values / sum.unit / sum.unit;
  pairs.vectors = product(pairs.vectors.topRows(count), rest);
  return pairs;
}

// The sum of the eigenvalues of A'A outside these orthonormal rows. Eight random vectors miss it by
// a factor of 100 less than once in a million times.
double energy_outside(const View& a, const View& rows) {
  constexpr Index kProbes = 8, kStep = 1 << 14;
  Matrix probes = allocate(kProbes, a.cols);
  fill_gaussian<double>(probes, 2);
  project_out(rows, probes), project_out(rows, probes);
  double sum = 0;
  for (Index first = 0; first < a.rows; first += kStep)
    sum += product(a.middle_rows(first, std::min(kStep, a.rows - first)), probes.transpose())
               .squaredNorm();
  return sum / kProbes;
}

// Locks the large pairs and replaces the rest by solve(locked, rest), until all are resolved.
template <class Solve>
void peel(const Request& request, Eigenpairs& pairs, Index settled, const Solve& solve) {
  const Index count = pairs.vectors.rows();
  if (count == 0 || !request.exact || !pairs.converged) return;
  Vector& values = pairs.values;
  for (Index locked = 0;
       kDoubleNoise * values[locked] > request.accuracy.allowed(values[count - 1], values[0]);) {
    // A locked pair must be accurate itself, and leaks noise^2 / value into the smallest value.
    // From 1e-4 of the largest on, that is below any floor.
    const double noise = kDoubleNoise * values[locked], safe = 1e-4 * values[locked];
    const double leak = request.accuracy.allowed(values[count - 1] - noise, values[0]) / 16;
    const auto may_lock = [&](double value) {
      return value >= safe || (4 * noise <= request.accuracy.allowed(value, values[0]) &&
                               square(noise) <= leak * value);
    };
    locked = std::max(locked, settled);
    while (locked < count && may_lock(values[locked])) ++locked;
    if (locked == count) break;
    const Index rest = count - locked;
    const Eigenpairs small = solve(locked, rest);
    values.segment(locked, rest) = small.values.head(rest).cwiseMin(values[locked - 1]);
    pairs.vectors.bottomRows(rest) = small.vectors;
    pairs.converged &= small.converged, pairs.iterations += small.iterations;
  }
}

// A spectrum that falls into the noise of A'A may be null as many values further on. Then only
// those need solving.
bool resolve_falling_values(const View& a, const Request& request, Eigenpairs& pairs) {
  const Index count = pairs.vectors.rows();
  if (count == 0 || !request.exact || !pairs.converged) return false;
  const double top = pairs.values[0], noise = kDoubleNoise * top;
  const Index visible = (pairs.values.head(count).array() > noise).count(), some = 2 * visible + 8;
  if (2 * some > count || noise <= request.accuracy.allowed(0, top) || visible == 0 ||
      pairs.values[visible - 1] > 1e3 * noise)
    return false;
  Eigenpairs first{pairs.values.head(some), pairs.vectors.topRows(some)};
  resolve_small_values(a, request, first);
  if (!first.converged || first.values[some - 1] > request.accuracy.negligible(top)) return false;
  pairs.values.head(count).setZero(), pairs.values.head(some) = first.values;
  pairs.vectors.topRows(some) = first.vectors;
  orthonormalize(pairs.vectors, some);
  return true;
}

}  // namespace

Request::Request(const PcaOptions& options, const Selection& selection)
    : options(options), selection(selection), accuracy(Accuracy::standard(options.single)) {
  const Solver solver = options.solver;
  if (options.whiten || solver == Solver::full) accuracy.floor = 1e-12;
  if (solver == Solver::full && !options.single) accuracy.relative = 1e-11;
  const bool loose = options.tol > 0 && (solver == Solver::power || solver == Solver::krylov);
  if (loose) accuracy = Accuracy::residual_only(options.tol);
  exact = !loose && solver != Solver::randomized && solver != Solver::oja;
}

Iteration Request::iteration(Index count) const {
  Iteration result{count, accuracy, options.max_iter};
  // A fraction is decided by the sum of the values, so that must be sharper than its slack.
  if (!selection.fixed() && options.single) result.accuracy.missed /= 10;
  return result;
}

Eigenpairs solve_operator(const Operator& op, const Request& request, double budget) {
  const Selection& selection = request.selection;
  if (selection.fixed()) return solve_count(op, request, selection.count, budget);
  Index steps = 0;
  for (Index count = selection.mle ? selection.limit : 16;;) {
    count = std::min(count, selection.limit);
    if (lanczos_cost(op, count, request.accuracy) > budget) return {{}, {}, steps, false};
    Eigenpairs pairs = solve_count(op, request, count, budget);
    pairs.iterations = steps += pairs.iterations;
    const Index chosen = selection.choose(pairs.values.head(count));
    if (chosen >= 0) pairs.vectors.conservativeResize(chosen, op.size);
    if (chosen >= 0 || (!pairs.converged && std::isfinite(budget))) return pairs;
    // No later value exceeds the last, which bounds from below how many more are needed.
    const double more =
        (selection.target - pairs.values.head(count).sum()) / pairs.values[count - 1];
    count =
        std::max(2 * count, count + Index(std::min(std::abs(1.5 * more), double(selection.limit))));
  }
}

Eigenpairs solve_gram(const Matrix& gram, const Request& request, Index extra) {
  const Selection& selection = request.selection;
  const Solver solver = request.options.solver;
  const auto padded = [&](Index count) { return std::min(count + extra, gram.rows()); };
  if (solver == Solver::power || solver == Solver::krylov || solver == Solver::randomized) {
    Request more = request;
    if (selection.fixed()) more.selection.count = padded(selection.count);
    return solve_operator(dense_operator(gram), more);
  }
  if (selection.fixed() && solver != Solver::full) {
    Iteration iteration{padded(selection.count), request.accuracy};
    iteration.coarse_above = request.coarse_above;
    return leading_eigen(gram, iteration);
  }
  return symmetric_eigen(to_dense(gram),
                         [&](const Vector& values) { return padded(selection.choose(values)); });
}

// Extreme factors come with data that is subnormal in float32, or overflows it when centred.
bool suits_single(const View& a) {
  const auto extreme = [](double factor) {
    return factor > 1e30 || (factor > 0 && factor < 1e-30);
  };
  for (Index j = 0; a.col_scale && j < a.cols; ++j)
    if (extreme(a.col_scale[j])) return false;
  for (Index i = 0; a.row_scale && i < a.rows; ++i)
    if (extreme(a.row_scale[i])) return false;
  return !a.sparse;
}

Eigenpairs solve_by_passes(const View& a, const Request& request, double budget, bool try_single) {
  const bool single = try_single && suits_single(a) && request.selection.fixed() &&
                      request.options.solver != Solver::power && request.accuracy.residual > 1e-6;
  Eigenpairs pairs = solve_operator(scatter_operator(a, single), request, budget);
  const Index count = pairs.vectors.rows();
  if (!single || !pairs.converged || count == 0) return pairs;
  const double top = pairs.values[0];
  if (kSingleNoise * top <= request.accuracy.allowed(pairs.values[count - 1], top)) return pairs;

  const Operator precise = scatter_operator(a);
  Iteration iteration = request.iteration(count);
  if (count <= 24) {
    iteration.start = pairs.vectors;  // a larger block would waste more than it saves
  } else if (request.exact && pairs.values[count - 1] > kSingleNoise * top) {
    // Most of that noise lies along the large pairs. If float64 finds the same values, they stand.
    Eigenpairs checked = rayleigh_ritz(precise, pairs.vectors, count);
    const auto slack = [&](double value) { return request.accuracy.allowed(value, top) / 2; };
    const Vector errors = (checked.values - pairs.values.head(count)).cwiseAbs();
    checked.iterations = pairs.iterations;
    if ((errors.array() <= checked.values.unaryExpr(slack).array()).all()) return checked;
  }
  Eigenpairs better =
      request.exact ? lanczos(precise, iteration) : solve_operator(precise, request);
  better.iterations += pairs.iterations;
  return better;
}

void resolve_small_values(const View& a, const Request& request, Eigenpairs& pairs, Index settled) {
  const Index count = pairs.vectors.rows();
  if (settled == count || resolve_falling_values(a, request, pairs)) return;
  peel(request, pairs, settled, [&](Index locked, Index rest) -> Eigenpairs {
    const double top = pairs.values[0], noise = kDoubleNoise * top;
    const Index room = a.cols - locked;
    const View large = pairs.vectors.topRows(locked);
    if (pairs.values[locked] < noise && room > 8 &&
        energy_outside(a, large) < request.accuracy.negligible(top))
      return {Vector::Zero(rest), pairs.vectors.bottomRows(rest)};
    Iteration iteration = request.iteration(rest);
    iteration.locked = large, iteration.top = top;
    // Vectors that are sharp already, with a gap below them, need only one pass.
    const double next = pairs.values[std::min(count, pairs.values.size() - 1)] + noise;
    const bool sharp = pairs.values[count - 1] - std::max(next, noise) > 10 * noise;
    if (sharp)
      iteration.next = next, iteration.accuracy.missed *= top / (rest * pairs.values[locked]);
    if ((sharp ? 2 : 8) * rest + 32 >= room)
      return solve_within(a, complement(pairs.vectors, locked), rest);
    iteration.start = pairs.vectors.bottomRows(rest);
    return lanczos(scatter_operator(a), iteration);
  });
}

Index settled_pairs(const View& a, const Request& request, const Eigenpairs& pairs) {
  const Index count = pairs.vectors.rows();
  const Vector& values = pairs.values;
  if (count == 0 || pairs.iterations > 0) return 0;  // Lanczos leaves larger residuals
  const double bound = kDoubleNoise * values[0];
  const auto value = [&](Index i) { return i < values.size() ? values[i] : 0; };
  const auto allowed = [&](double of) { return request.accuracy.allowed(of, values[0]); };
  Index first = count;
  while (first > 1 && bound > allowed(values[first - 1])) --first;
  if (first == count) return count;

  // An error e that couples two pairs moves their values by e^2 / gap. The pass measures it among
  // the small pairs, and to all others it is within the bound.
  const auto may_hold = [&](Index i) {
    const double near = std::min(value(i - 1) - value(i), value(i) - value(i + 1));
    const double outside = std::min(value(first - 1) - value(i), value(i) - value(count));
    const bool within_reach = 2 * bound <= a.cols * allowed(values[i]);  // if evenly spread
    return within_reach && near >= 2 * allowed(values[i]) &&
           4 * square(bound) <= outside * allowed(values[i]);
  };
  Index settled = first;
  while (settled < count && may_hold(settled)) ++settled;
  if (settled < count && settled - first < 48) return 0;  // not worth the pass
  const Index small = count - first;
  const Vector errors = value_errors(scatter_operator(a), pairs.vectors.bottomRows(small),
                                     values.segment(first, small));
  for (Index i = settled - 1; i >= first; --i) {
    if (!(2 * errors[i - first] <= allowed(values[i]))) settled = i;
  }
  // The rest is solved again without the settled pairs, so none of those may leak into it.
  if (settled < count && count < a.cols &&
      !(4 * square(bound) <= values[settled - 1] * allowed(values[count - 1] - bound)))
    return 0;
  for (Index i = settled; i < count; ++i) {
    const double room = allowed(values[i] - 2 * errors[i - first]);
    const double gap = values[settled - 1] - values[i];
    const double leak =
        square(bound) / (values[first - 1] - values[i]) + square(errors[i - first]) / gap;
    if (!(2 * leak <= room)) return 0;
  }
  return settled;
}

void resolve_small_units(const Matrix& gram, const Request& request, Eigenpairs& pairs) {
  peel(request, pairs, 0, [&](Index locked, Index rest) {
    return rayleigh_ritz(dense_operator(gram), complement(pairs.vectors, locked), rest);
  });
  // An entry of the matrix is rounded in step with the lengths of its two columns.
  const Vector lengths = gram.diagonal().cwiseMax(0.0).cwiseSqrt();
  std::vector<Index> order, nulls;
  for (Index i = 0; i < pairs.vectors.rows(); ++i) {
    const double noise =
        kDoubleNoise *
        std::min(square(pairs.vectors.row(i).cwiseAbs().dot(lengths)), pairs.values[0]);
    (pairs.values[i] > noise ? order : nulls).push_back(i);
  }
  if (nulls.empty()) return;
  order.insert(order.end(), nulls.begin(), nulls.end());
  pairs.values = pairs.values(order).eval();
  pairs.values.tail(nulls.size()).setZero();
  pairs.vectors = pairs.vectors(order, Eigen::seqN(0, gram.rows())).eval();
}

}  // namespace dimfold
