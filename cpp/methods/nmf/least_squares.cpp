// Non-negative least squares for each row. Sweeps find most of the support; an active-set method
// then ends at the exact answer, which sweeps approach only slowly when components are alike.
#include <numeric>

#include "methods/nmf/equations.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// Beyond so many non-zero scores a factorisation for each row costs too much, and the sweeps stand.
constexpr Index kLargestSupport = 128;

class ActiveSet {
 public:
  explicit ActiveSet(const Descent<double>& problem)
      : d_(problem), k_(problem.rank), f_(k_), b_(k_), slope_(k_), step_(k_), inverse_length_(k_) {}

  // Whether the column ends at its optimum or, with too large a support, within `tolerance` of it.
  bool finish(Index col, double tolerance) {
    if (d_.own_grams || gram_.size() == 0) read_gram(col);
    for (Index i = 0; i < k_; ++i) {
      f_[i] = d_.factor[i * d_.factor_row + col], b_[i] = d_.cross[i * d_.cross_row + col];
    }
    const double size = b_.cwiseProduct(inverse_length_).maxCoeff();
    double worst = survey();
    for (Index round = 0; round < 3 * k_ + 10 && worst > 1e-14 * size; ++round, worst = survey()) {
      if (Index(free_.size()) > kLargestSupport) break;
      while (!free_.empty() && !newton_step()) measure_slope();
    }
    for (Index i = 0; i < k_; ++i) d_.factor[i * d_.factor_row + col] = f_[i];
    return worst <= std::max(tolerance, 1e-9) * size;
  }

 private:
  void read_gram(Index col) {
    gram_.resize(k_, k_), factored_.clear();
    for (Index i = 0, pair = 0; i < k_; ++i) {
      for (Index j = 0; j <= i; ++j, ++pair) {
        gram_(i, j) = gram_(j, i) =
            d_.gram[d_.own_grams ? pair * d_.gram_row + col : i * d_.gram_row + j];
      }
      gram_(i, i) += d_.l2;
      inverse_length_[i] = gram_(i, i) > 1e-290 ? 1 / std::sqrt(gram_(i, i)) : 0;
    }
  }

  void measure_slope() {
    if (k_ > 8) kernels().f64.dots(gram_.data(), k_, k_, k_, f_.data(), slope_.data(), 1);
    for (Index i = 0; i < k_; ++i) {
      double pull = k_ > 8 ? slope_[i] : 0;  // a few terms are not worth the call
      for (Index j = 0; k_ <= 8 && j < k_; ++j) pull += gram_(i, j) * f_[j];
      slope_[i] = b_[i] - d_.l1 - pull;
    }
  }

  // Frees the scores that are positive or would rise, and returns the steepest of their slopes.
  double survey() {
    measure_slope();
    free_.clear();
    double worst = 0;
    for (Index i = 0; i < k_; ++i) {
      if (inverse_length_[i] == 0 || (f_[i] == 0 && slope_[i] <= 0)) continue;
      free_.push_back(i);
      worst = std::max(worst, std::abs(slope_[i]) * inverse_length_[i]);
    }
    return worst;
  }

  // G = L D L' on the free scores. A floor on D copes with dependent components.
  void factor_free() {
    const Index count = Index(free_.size());
    factored_ = free_;
    lower_.resize(count * count);
    double* const l = lower_.data();
    for (Index i = 0; i < count; ++i) {
      for (Index j = i; j < count; ++j) l[i * count + j] = gram_(free_[i], free_[j]);
    }
    for (Index i = 0; i < count; ++i) {
      double* const row = l + i * count;
      row[i] = 1 / (std::max(row[i], 0.0) + 1e-13 * gram_(free_[i], free_[i]));
      for (Index j = i + 1; j < count; ++j) {
        const double share = row[j] * row[i];
        for (Index c = j; c < count; ++c) l[j * count + c] -= share * row[c];
      }
    }
  }

  // G step = slope on the free scores. Successive columns often free the same ones.
  void solve_free() {
    if (factored_ != free_) factor_free();
    const Index count = Index(free_.size());
    const double* const l = lower_.data();
    for (Index i = 0; i < count; ++i) step_[i] = slope_[free_[i]];
    for (Index i = 0; i < count; ++i) {
      const double scaled = step_[i] * l[i * count + i];
      for (Index j = i + 1; j < count; ++j) step_[j] -= l[i * count + j] * scaled;
    }
    for (Index i = count - 1; i >= 0; --i) {
      double rest = step_[i];
      for (Index j = i + 1; j < count; ++j) rest -= l[i * count + j] * step_[j];
      step_[i] = rest * l[i * count + i];
    }
  }

  // Moves toward the optimum of the free scores. False if some reach zero first: they are fixed.
  bool newton_step() {
    solve_free();
    const Index count = Index(free_.size());
    const auto room = [&](Index i) {
      return step_[i] < 0 && f_[free_[i]] <= -step_[i] ? f_[free_[i]] / -step_[i] : 2;
    };
    double length = 1;
    for (Index i = 0; i < count; ++i) length = std::min(length, room(i));
    Index kept = 0;
    for (Index i = 0; i < count; ++i) {
      const bool blocked = room(i) <= length;
      double& score = f_[free_[i]];
      score = blocked ? 0 : std::max(score + length * step_[i], 0.0);
      if (!blocked) free_[kept++] = free_[i];
    }
    free_.resize(kept);
    return kept == count;
  }

  const Descent<double>& d_;
  Index k_;
  Matrix gram_;
  Vector f_, b_, slope_, step_;
  Vector inverse_length_;  // of each component, which makes their slopes comparable
  std::vector<double> lower_;
  std::vector<Index> free_, factored_;
};

}  // namespace

bool finish_exactly(const Descent<double>& problem, double tolerance) {
  ActiveSet solver(problem);
  bool converged = true;
  for (Index col = 0; col < problem.cols; ++col) {
    converged &= solver.finish(col, tolerance);
    if (problem.rank > 32) Call::checkpoint();
  }
  return converged;
}

NmfScores least_squares_scores(const Problem& p, const Matrix& h) {
  Padded<double> w(p.rank, p.x.rows), components(h);
  std::vector<Index> order(p.rank);
  std::iota(order.begin(), order.end(), 0);
  const Index sweeps = std::min<Index>(2 * p.rank, 300);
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
