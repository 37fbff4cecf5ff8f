#include "methods/pca/pca.h"

#include <stdexcept>
#include <utility>

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "methods/pca/leftover.h"
#include "methods/pca/rounded.h"
#include "methods/pca/route.h"
#include "methods/pca/sketch.h"
#include "methods/pca/standardizer.h"

namespace dimfold {
namespace {

constexpr const char* kSolverNames[] = {"auto", "power",  "covariance_eigh", "gram_eigh",
                                        "full", "krylov", "randomized",      "oja"};

// Singular values this far below the largest are rounding error: of squares, and of the data
// itself.
constexpr double kSquaredFloor = 6e-8, kResolvedFloor = 2e-13;

void check_count(const PcaOptions& options, Index limit) {
  if (options.count <= limit) return;
  throw std::invalid_argument("cannot keep " + std::to_string(options.count) + " of " +
                              std::to_string(limit) + " components");
}

class DataFit {
 public:
  DataFit(const View& x, const double* weights, const PcaOptions& options)
      : x_(x),
        weights_(weights),
        options_(options),
        route_(choose_route(x, weights, options)),
        moments_(measure(x, weights, starts_with_covariance() ? first_detail() : Detail::diagonal)),
        standard_(moments_, options),
        request_(options, {options, std::min(x.rows, x.cols), moments_.weight, standard_.trace()}),
        freedom_(moments_.weight - options.center),
        a_(standard_.view(x, weights)) {}

  PcaFit run() {
    PcaFit fit = solve();
    if (!options_.leftover) return fit;
    if (keeps_all(fit.components.rows())) {
      fit.leftover = Vector::Zero(4);
      return fit;
    }
    fit.leftover = leftover_.size() ? leftover_ : leftover_of_rows(x_, weights_, fit);
    if (coarse_ && fit.leftover.size()) fit.leftover[3] = 0;  // exact values tell it better
    measure_small_leftover(x_, weights_, options_.single, fit);
    return fit;
  }

 private:
  PcaFit solve() {
    if (options_.solver == Solver::oja) {
      return standard_.fit(oja_eigen(a_, request_), Solver::oja, kSquaredFloor);
    }
    Eigenpairs pairs{{}, {}, 0, false};
    orient(route_.transposed_passes);
    if (route_.pass_budget > 0)
      pairs = solve_by_passes(a_, request_, route_.pass_budget, route_.single_passes);
    const bool by_passes = pairs.converged || std::isinf(route_.pass_budget);
    if (!by_passes) orient(route_.transposed), pairs = through_gram();
    finish_components(pairs);
    Solver solver = options_.solver;
    if (solver == Solver::automatic) {
      solver = by_passes           ? Solver::krylov
               : route_.transposed ? Solver::gram_eigh
                                   : Solver::covariance_eigh;
    }
    // float32 results stop refining once the values are within their own, higher floor.
    const bool resolved = request_.exact && request_.accuracy.floor < kSquaredFloor;
    return standard_.fit(std::move(pairs), solver, resolved ? kResolvedFloor : kSquaredFloor);
  }

  // Refines the small values, and leaves orthonormal components in place of the vectors.
  void finish_components(Eigenpairs& pairs) const {
    // n centred rows span only n - 1 directions. The last component is any that is left.
    const Index count = pairs.vectors.rows(), spanned = std::min(count, x_.rows - options_.center);
    pairs.vectors.conservativeResize(spanned, Eigen::NoChange);
    resolve_small_values(a_, request_, pairs,
                         sharp_ && !options_.whiten ? settled_pairs(a_, request_, pairs) : 0);
    const Index orthonormal = transposed_ ? turn_to_components(pairs) : spanned;
    pairs.values.segment(spanned, count - spanned).setZero();
    pairs.vectors.conservativeResize(count, Eigen::NoChange);
    pairs.vectors.bottomRows(count - spanned).setZero();
    orthonormalize(pairs.vectors, orthonormal);
  }

  void orient(bool transposed) {
    if (std::exchange(transposed_, transposed) != transposed) a_ = a_.transposed();
  }

  // The rows of U' X are the components times the singular values. Two of them overlap by the error
  // of X X' over their lengths. Returns how many are orthonormal as they are.
  Index turn_to_components(Eigenpairs& pairs) const {
    const Index count = pairs.vectors.rows();
    // A float32 product will do, unless some components are small enough to show its errors.
    const bool single = options_.single && !sharp_ && count > 0 && suits_single(a_) &&
                        pairs.values[count - 1] > 1e-3 * pairs.values[0];
    pairs.vectors = single ? to_dense(product<float>(pairs.vectors, a_.transposed()))
                           : product(pairs.vectors, a_.transposed());
    const double overlap = options_.single ? 1e-6 : 2e-13;
    Index done = 0;
    for (; sharp_ && done < pairs.vectors.rows(); ++done) {
      if (!(overlap * pairs.values[done] > kDoubleNoise * pairs.values[0])) break;
      pairs.vectors.row(done) *= 1 / pairs.vectors.row(done).stableNorm();  // sums in blocks
    }
    return done;
  }

  bool starts_with_covariance() const {
    return !route_.transposed && route_.pass_budget == 0 && options_.solver != Solver::oja;
  }
  Detail first_detail() const {
    return route_.rounded_rows ? Detail{Detail::rounded, route_.rounded_rows} : Detail::exact;
  }

  Moments row_products(Detail detail) const {
    Moments whole;
    if (!weights_ && !a_.row_scale) whole.scatter = whole_row_products(x_, options_.center);
    return whole.scatter.size() ? std::move(whole) : measure(a_, nullptr, detail, false);
  }

  bool keeps_all(Index count) const {
    return count >= std::min(x_.rows - options_.center, x_.cols);
  }

  // Vectors that go straight into a float32 result need be no finer than that, unless their errors
  // would show in what they leave over.
  Request exact_gram_request() const {
    Request request = request_;
    if (!route_.transposed && request.accuracy.floor > kSquaredFloor && request.exact)
      request.coarse_above = keeps_all(request.selection.count) ? -1 : 1e-9;
    return request;
  }

  Eigenpairs through_gram() {
    for (Detail detail = first_detail();; detail = Detail::exact) {
      Moments sums = moments_.scatter.size() ? std::exchange(moments_, {})
                     : route_.transposed     ? row_products(detail)
                                             : measure(x_, weights_, detail);
      if (!route_.transposed) standard_.apply(sums);
      auto pairs = sums.noise.size() ? solve_rounded(sums.scatter, sums.noise, a_, request_)
                                     : solve_gram(sums.scatter, exact_gram_request());
      if (!pairs) continue;
      coarse_ = pairs->coarse;
      sharp_ = !sums.noise.size() && !pairs->rounded && options_.solver == Solver::automatic &&
               !x_.sparse;
      if (options_.leftover && !(route_.transposed && options_.scale))
        leftover_ = leftover_of_gram(sums.scatter, *pairs, standard_.scale(), freedom_,
                                     sums.noise.size() > 0 || coarse_);
      return std::move(*pairs);
    }
  }

  const View& x_;
  const double* weights_;
  const PcaOptions& options_;
  const Route route_;
  Moments moments_;
  const Standardizer standard_;
  const Request request_;
  const double freedom_;
  View a_;
  bool transposed_ = false;
  Vector leftover_;
  bool coarse_ = false;
  bool sharp_ = false;  // whether "auto" took the pairs from the float64 Gram matrix of dense data
};

Request request_for(const Moments& moments, const Standardizer& standard,
                    const PcaOptions& options) {
  if (!(moments.weight > 0)) throw std::invalid_argument("there are no rows to fit");
  check_count(options, moments.columns());
  const Index limit = std::min<Index>(moments.rows, moments.columns());
  return {options, {options, limit, moments.weight, standard.trace()}};
}

}  // namespace

Solver solver_named(const std::string& name) {
  const auto found = std::find(std::begin(kSolverNames), std::end(kSolverNames), name);
  if (found == std::end(kSolverNames))
    throw std::invalid_argument("there is no solver '" + name + "'");
  return Solver(found - kSolverNames);
}

const char* name_of(Solver solver) { return kSolverNames[int(solver)]; }

PcaFit fit_pca(const View& x, const double* weights, const PcaOptions& options) {
  if (x.rows == 0 || x.cols == 0) throw std::invalid_argument("there is no data to fit");
  check_count(options, std::min(x.rows, x.cols));
  require_memory(
      8.0 * x.cols *
      std::max<Index>(
          options.count < 0 && !options.fraction ? std::min(x.rows, x.cols) : options.count, 8));
  return DataFit(x, weights, options).run();
}

PcaFit fit_pca(const Moments& moments, const PcaOptions& options) {
  if (moments.diagonal) throw std::invalid_argument("these moments hold no covariance");
  const Standardizer standard(moments, options);
  const Request request = request_for(moments, standard, options);
  std::optional<Moments> changed;
  if (standard.changes(moments)) {
    require_memory(16.0 * moments.scatter.size());
    standard.apply(changed.emplace(moments));
  }
  const Moments& sums = changed ? *changed : moments;
  const bool iterative = options.solver == Solver::power || options.solver == Solver::krylov ||
                         options.solver == Solver::randomized;
  const Solver solver = iterative ? options.solver : Solver::covariance_eigh;
  Eigenpairs pairs = solve_gram(sums.scatter, request);
  const bool sharpened = options.whiten && request.exact && pairs.converged;
  if (sharpened) resolve_small_units(sums.scatter, request, pairs);
  Vector leftover;
  if (options.leftover)
    leftover =
        leftover_of_gram(sums.scatter, pairs, standard.scale(), sums.weight - options.center);
  PcaFit fit = standard.fit(std::move(pairs), solver, sharpened ? kResolvedFloor : kSquaredFloor);
  fit.leftover = std::move(leftover);
  return fit;
}

PcaFit fit_pca(const Moments& diagonal, const Operator& scatter, const PcaOptions& options) {
  const Standardizer standard(diagonal, options);
  const Request request = request_for(diagonal, standard, options);
  return standard.fit(solve_operator(standard.gram(scatter), request), options.solver,
                      kSquaredFloor);
}

}  // namespace dimfold
