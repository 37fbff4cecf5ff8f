// Hierarchical alternating least squares, with several sweeps for each product (Gillis and Glineur)
// and extrapolation between iterations (Ang and Gillis).
#include <numeric>

#include "linalg/random.h"
#include "methods/nmf/equations.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// Below this share of |X|^2 / 2, float32 no longer resolves the gains in the loss. The components
// are then often nearly parallel too, as under a large mean, and sweeps stall. So up to a rank at
// which that is affordable, each half step is solved exactly.
constexpr double kSmallLoss = 2e-3;
constexpr Index kExactRank = 32;

// The weight of extrapolation grows while the loss falls. A rise cuts it, and caps it for a while.
class Momentum {
 public:
  double weight() const { return weight_; }
  void observe(bool fell) {
    if (fell) {
      weight_ = std::min(cap_, weight_ * 1.05), cap_ = std::min(1.0, cap_ * 1.01);
    } else {
      cap_ = weight_, weight_ /= 1.5;
    }
  }

 private:
  double weight_ = 0.5, cap_ = 1;
};

template <class T>
class Hals {
 public:
  Hals(const Problem& p, const Factors& start)
      : p_(p), w_(start.w), h_(start.h), last_w_(w_), last_h_(h_), order_(p.rank), random_(p.seed) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  // Improves W, carries it further by `weight`, and improves H for that. Returns the objective.
  double step(double weight) {
    if (exact && p_.on_w.l1 + p_.on_w.l2 + p_.on_h.l1 + p_.on_h.l2 == 0) balance();
    if (p_.shuffle) random_.shuffle(order_.data(), p_.rank);
    std::vector<double> parts(p_.x.cols);
    const Index sweeps = sweeps_for(p_.x.rows);
    const StripSums<T> improve_h = [&](Index first, Block<T> cross, Block<T> gram) {
      const auto d =
          descent_of(h_.columns(first, cross.cols), cross, gram, p_.gaps, p_.on_h, order_);
      descend(d, sweeps, p_.x.cols);
      parts[first] = nmf_kernels<T>().objective(d);
    };
    const StripSums<T> improve_w = [&](Index first, Block<T> cross, Block<T> gram) {
      const Block<T> w = w_.columns(first, cross.cols);
      descend(descent_of(w, cross, gram, p_.gaps, p_.on_w, order_), sweeps_for(p_.x.cols),
              p_.x.rows);
      extrapolate(w, last_w_.columns(first, cross.cols), weight);
    };
    if (!p_.gaps && !p_.x.sparse && p_.x.cols * sizeof(T) <= kWidestRow) {
      one_pass(improve_w, improve_h, sweeps);
    } else {
      normal_equations(p_.x.transposed(), p_.gaps, h_.all(), sweeps_for(p_.x.cols), improve_w);
      normal_equations(p_.x, p_.gaps, w_.all(), sweeps, improve_h);
    }
    return std::accumulate(parts.begin(), parts.end(), p_.survey.squares / 2) +
           penalty_of(w_.all(), p_.on_w);
  }

  void retreat() { h_ = last_h_; }
  void carry_h(double weight) { extrapolate(h_.all(), last_h_.all(), weight); }
  View w() { return w_.all(); }
  View h() { return h_.all(); }

  bool exact = false;    // whether half steps are solved to the end
  bool sparing = false;  // whether a long factor takes more sweeps in place of that

 private:
  // So many rows of the data, up to so many bytes each, stay in the cache between two products. A
  // band of short rows is taller.
  static constexpr Index kBand = 64, kWidestRow = 16 << 10;

  struct Share {
    Dense<T> cross, gram;  // W'X and W'W over the rows of a task
    Buffer<T> staged, by_row, by_component;
    Packed<T> right;
  };

  // Sweeps are worth repeating while they are cheap beside the product that precedes them.
  Index sweeps_for(Index depth) const { return std::clamp<Index>(depth / (4 * p_.rank), 2, 4); }

  // Without penalties a component may trade size between W and H freely, and exact steps on a
  // component that is nearly unused do so by orders of magnitude.
  void balance() {
    for (Index i = 0; i < p_.rank; ++i) {
      const auto row = [i](Padded<T>& factor) { return factor.all().middle_rows(i, 1).eigen(); };
      const double w_peak = row(w_).maxCoeff(), h_peak = row(h_).maxCoeff();
      if (w_peak == 0 || h_peak == 0) continue;
      const double scale = unit_scale(std::sqrt(h_peak) / std::sqrt(w_peak));
      if (scale > 1.0 / 64 && scale < 64) continue;
      row(h_) *= T(scale), row(last_h_) *= T(scale), row(w_) /= T(scale), row(last_w_) /= T(scale);
    }
  }

  // `length` is that of the whole factor.
  void descend(const Descent<T>& problem, Index sweeps, Index length) const {
    const bool finished = exact && (!sparing || 8 * length < p_.x.rows + p_.x.cols);
    nmf_kernels<T>().descend(problem, exact && !finished ? 4 * sweeps : sweeps);
    if constexpr (sizeof(T) == 8) {
      if (finished) finish_exactly(problem, 0);
    }
  }

  static void extrapolate(Block<T> ahead, Block<T> last, double weight) {
    nmf_kernels<T>().extrapolate(ahead.data, last.data, ahead.stride, ahead.rows, ahead.cols,
                                 T(weight));
  }

  // Both half steps from one reading of the data: each band of rows gives its part of W, and then
  // adds to the equations of H.
  void one_pass(const StripSums<T>& improve_w, const StripSums<T>& improve_h, Index sweeps) {
    const View& x = p_.x;
    const Index k = p_.rank, d = x.cols;
    const Index height = kBand * std::clamp<Index>(128 / (d + 2 * k), 1, 4),
                cross_row = padded_stride<T>(height);
    const Packed<T> h_columns(h().transposed());
    Dense<T> gram = product<T>(h(), h().transposed());
    const auto add_band = [&](Index first, Index rows, Share& s) {
      const T* band = x.plain<T>();
      const Index stride = band ? x.row_bytes / Index{sizeof(T)} : padded_stride<T>(d);
      if (!band) x.load(first, 0, rows, d, s.staged.reserve(height * stride), stride);
      band = band ? band + first * stride : s.staged.data();
      s.right.assign(View(band, rows, d, stride), true);
      Prefetch next =
          x.prefetch_rows(first + rows, height, h_columns.steps(rows) + s.right.steps(k));

      const Block<T> by_row(s.by_row.reserve(height * k), rows, k, k);
      const Block<T> cross(s.by_component.reserve(k * cross_row), k, rows, cross_row);
      h_columns.multiply(band, stride, 0, d, by_row, Update::assign, nullptr, &next);
      View(by_row).transposed().load(0, 0, k, rows, cross.data, cross.stride);
      improve_w(first, cross, gram);

      const Block<T> w = w_.columns(first, rows);
      s.right.multiply(w.data, w.stride, 0, rows, s.cross.leftCols(d), Update::add, nullptr, &next);
      s.right.assign(View(w).transposed());
      s.right.multiply(w.data, w.stride, 0, rows, s.gram, Update::add);
    };
    const Index step = std::clamp(x.rows / (32 * height), Index{2}, 16 * kBand / height) * height;
    Matrix w_cross = zeros(k, padded_stride<T>(d)), w_gram = zeros(k, k);
    ordered_reduce<Share>(
        ceil_div(x.rows, step), 4.0 * x.rows * double(d + 4 * k) * double(k + 4),
        [&](Index task, Share& s) {
          s.cross.setZero(k, w_cross.cols()), s.gram.setZero(k, k);
          for (Index row = task * step; row < std::min(x.rows, (task + 1) * step); row += height) {
            add_band(row, std::min(height, x.rows - row), s);
            Call::checkpoint();
          }
        },
        [&](const Share& s) {
          w_cross += s.cross.template cast<double>(), w_gram += s.gram.template cast<double>();
        });
    Dense<T> cross = w_cross.cast<T>();
    gram = w_gram.cast<T>();
    share_equations<T>(cross.leftCols(d), gram, sweeps, improve_h);
  }

  const Problem& p_;
  Padded<T> w_, h_, last_w_, last_h_;
  std::vector<Index> order_;
  Random random_;
};

// Iterates until the fit ends. True if it stopped because T is too coarse to go on.
template <class T>
bool iterate(const Problem& p, Factors& factors, NmfFit& fit) {
  Hals<T> hals(p, factors);
  Momentum momentum;
  const double whole = p.survey.squares / 2, spread = whole - p.survey.sum * p.mean() / 2;
  const double rounding = 16 * kEpsilon * whole;
  double weight = 0, last = std::numeric_limits<double>::infinity();
  Index exact_steps = 0;
  std::vector<double> best;  // the lowest objective up to each iteration
  while (fit.iterations < p.max_iter && !fit.converged) {
    Call::report("factorising", double(fit.iterations++) / double(p.max_iter));
    const double loss = hals.step(weight);
    if (best.empty() || loss <= best.back() + rounding) fit.components = to_dense(hals.h());
    if (sizeof(T) == 4 && loss < kSmallLoss * whole) {
      factors = {to_dense(hals.w()), fit.components};
      return true;
    }
    const bool fell = loss < last - rounding;
    momentum.observe(fell);
    if (!fell && weight > 0 && hals.exact) {
      hals.retreat(), weight = 0;  // among parallel components, a step too far is a long way off
    } else {
      hals.carry_h(fell && !best.empty() ? momentum.weight() : 0);
      weight = momentum.weight(), last = loss;
    }
    hals.exact |= loss < kSmallLoss * whole && p.rank <= kExactRank;
    best.push_back(best.empty() ? loss : std::min(loss, best.back()));
    // Exact steps repay their cost while the loss dives toward zero, and where sweeps have stalled.
    if ((exact_steps += hals.exact) > kWindow) {
      const double gain = 1 - best.back() / best.end()[-1 - kWindow];
      hals.sparing = gain > std::max(1e-3, 2 * p.tol) && gain < 0.25;
    }
    if (p.tol > 0 && Index(best.size()) > kWindow) {
      // The later terms end a fit whose loss tends to zero, and one that is down to rounding.
      const double enough = p.tol * (best.back() + p.tol * spread) + rounding;
      fit.converged = best.end()[-1 - kWindow] - best.back() <= enough;
    }
  }
  return false;
}

}  // namespace

NmfFit fit_by_hals(const Problem& p, Factors factors) {
  NmfFit fit;
  if (!p.single || iterate<float>(p, factors, fit)) iterate<double>(p, factors, fit);
  return fit;
}

}  // namespace dimfold
