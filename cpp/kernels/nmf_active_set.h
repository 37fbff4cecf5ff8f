// Non-negative least squares to the exact answer, by an active-set method. V is a vector with one
// column in each lane, or a plain double where the supports of many columns would have little in
// common. Fixed scores enter the sums as zeros, so no column depends on its neighbours.
#pragma once

#include "kernels/nmf.h"
#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

// The row that holds entry (i, j) where each column has its own G.
DIMFOLD_INLINE Index packed_index(Index i, Index j) {
  return j <= i ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
}

// Entry (i, j) of G for the columns from `col` on.
template <bool Own, class V, class T>
DIMFOLD_INLINE V gram_entry(const Descent<T>& d, Index i, Index j, Index col) {
  if constexpr (!Own) return d.gram[i * d.gram_row + j] - V{};
  return read<V>(d.gram + packed_index(i, j) * d.gram_row + col);
}

template <class V>
DIMFOLD_INLINE V larger(V a, V b) {
  return a > b ? a : b;
}

template <bool Own, class V>
class ActiveSet {
 public:
  static constexpr Index kWidth = sizeof(V) / sizeof(double);

  ActiveSet(const Descent<double>& problem, double* scratch)
      : d_(problem),
        k_(problem.rank),
        f_(reinterpret_cast<V*>(scratch)),
        slope_(f_ + k_),
        step_(slope_ + k_),
        inverse_length_(step_ + k_),
        free_(inverse_length_ + k_),
        factored_(free_ + k_),
        upper_(factored_ + k_) {
    for (Index i = 0; i < k_; ++i) free_[i] = factored_[i] = V{};
  }

  // Whether the columns end at their optimum or, with too large a support, within `tolerance` of
  // it.
  bool finish(Index col, double tolerance) {
    col_ = col;
    const V real = numbers() < double(d_.cols - col) ? kOne : V{};
    V size{}, worst{}, rounds{}, blocked{};
    for (Index i = 0; i < k_; ++i) {
      if (Own || col == 0) inverse_length_[i] = curve(i) > 1e-290 ? 1 / root(curve(i)) : V{};
      f_[i] = read<V>(d_.factor + i * d_.factor_row + col);
      size = larger(size, cross(i) * inverse_length_[i]);
    }
    for (V active = real;;) {
      measure_slope();
      // A column whose last step was cut short goes on with the scores that are still free.
      V support = worst = V{}, *const wanted = step_;
      for (Index i = 0; i < k_; ++i) {
        const auto may_move = (inverse_length_[i] > 0) & ((f_[i] > 0) | (slope_[i] > 0));
        wanted[i] = may_move ? kOne : V{};
        worst = larger(worst, wanted[i] * larger(slope_[i], -slope_[i]) * inverse_length_[i]);
        support += wanted[i];
      }
      rounds += 1 - blocked;
      const auto unsolved = (worst > 1e-14 * size) & (support <= double(kLargestSupport)) &
                            (rounds <= double(3 * k_ + 10));
      active = ((blocked > 0) | unsolved) ? active : V{};
      if (!any(active > 0)) break;
      for (Index i = 0; i < k_; ++i) free_[i] = active > blocked ? wanted[i] : free_[i];
      blocked = newton_step(active);
    }
    for (Index i = 0; i < k_; ++i)
      __builtin_memcpy(d_.factor + i * d_.factor_row + col, f_ + i, sizeof(V));
    return !any((real > 0) & !(worst <= (tolerance > 1e-9 ? tolerance : 1e-9) * size));
  }

 private:
  static constexpr V kOne = V{} + 1;

  static V numbers() {
    const Vec<double> lanes = lane_numbers<double>();
    return read<V>(&lanes);
  }
  static V root(V x) {
    if constexpr (kWidth == 1) {
      return __builtin_sqrt(x);
    } else {
      for (int i = 0; i < kWidth; ++i) x[i] = __builtin_sqrt(x[i]);
      return x;
    }
  }
  template <class Mask>
  static bool any(Mask mask) {
    if constexpr (kWidth == 1) {
      return mask;
    } else {
      return lane_sum(mask);
    }
  }

  V cross(Index i) const { return read<V>(d_.cross + i * d_.cross_row + col_); }
  V gram(Index i, Index j) const { return gram_entry<Own, V>(d_, i, j, col_); }
  V curve(Index i) const { return gram(i, i) + d_.l2; }

  void measure_slope() {
    V* __restrict const slope = slope_;
    for (Index i = 0; i < k_; ++i) slope[i] = cross(i) - d_.l1 - d_.l2 * f_[i];
    for (Index j = 0; j < k_; ++j) {
      const V score = f_[j];
      if (kWidth == 1 && !any(score > 0)) continue;
      for (Index i = 0; i < k_; ++i) slope[i] -= gram(j, i) * score;
    }
  }

  // G = U' D U on the free scores, with 1 / D on the diagonal. A floor on D copes with dependent
  // components. Successive steps often free the same scores.
  void factor_free() {
    V changed{};
    for (Index i = 0; i < k_; ++i) changed += free_[i] != factored_[i] ? kOne : V{};
    const bool holds = !any(changed > 0) && ((!Own && fresh_) || col_ == factored_col_);
    factored_col_ = col_;
    if (holds) return;
    count_ = 0, fresh_ = true;
    for (Index i = 0; i < k_; ++i) {
      if (any((factored_[i] = free_[i]) > 0)) members_[count_++] = i;
    }
    const Index count = count_;
    for (Index i = 0; i < count; ++i) {
      V* __restrict const row = upper_ + i * count;
      const Index own = members_[i];
      for (Index j = i; j < count; ++j) row[j] = gram(own, members_[j]);
      row[i] += d_.l2;
      for (Index p = 0; p < i; ++p) {
        const V* const above = upper_ + p * count;
        const V share = above[i] * above[p];
        for (Index j = i; j < count; ++j) row[j] -= share * above[j];
      }
      row[i] = free_[own] > 0 ? 1 / (larger(row[i], V{}) + 1e-13 * curve(own)) : V{};
    }
  }

  // Fixing a score adds its own term of U' D U to the rows below it, which costs far less than a
  // new factorisation.
  void drop_member(Index gone) {
    const Index count = count_;
    V* __restrict const own = upper_ + gone * count;
    V weight = own[gone];
    own[gone] = V{};
    for (Index i = gone + 1; i < count; ++i) {
      V* __restrict const row = upper_ + i * count;
      const V inverse = row[i], gain = weight * own[i], share = own[i] * inverse;
      if (inverse == 0) continue;
      const V shrink = 1 / (1 + gain * share);
      for (Index j = i + 1; j < count; ++j) {
        const V entry = row[j];
        row[j] += gain * own[j], own[j] -= share * entry;
      }
      row[i] *= shrink, weight *= shrink;
    }
    factored_[members_[gone]] = V{}, fresh_ = false;
  }

  // G step = slope on the free scores.
  void solve_free() {
    factor_free();
    const Index count = count_;
    V* __restrict const step = step_;
    for (Index i = 0; i < count; ++i) step[i] = slope_[members_[i]];
    for (Index i = 0; i < count; ++i) {
      const V* const row = upper_ + i * count;
      const V scaled = step[i] * row[i];
      for (Index j = i + 1; j < count; ++j) step[j] -= row[j] * scaled;
    }
    for (Index i = count - 1; i >= 0; --i) {
      const V* const row = upper_ + i * count;
      V rest = step[i];
      for (Index j = count - 1; j > i; --j) rest -= row[j] * step[j];
      step[i] = rest * row[i];
    }
  }

  // Moves toward the optimum of the free scores. Those that reach zero first are fixed there, and
  // their columns get a 1.
  V newton_step(V active) {
    solve_free();
    V length = kOne, blocked{}, *const rooms = slope_;  // the slopes have served
    for (Index i = 0; i < count_; ++i) {
      const V f = f_[members_[i]], fall = -step_[i];
      const auto reaches_zero = (fall > 0) & (f <= fall);
      const V room = rooms[i] = reaches_zero ? f / fall : 2 * kOne;
      length = room < length ? room : length;
    }
    for (Index i = 0; i < count_; ++i) {
      V &f = f_[members_[i]], &free = free_[members_[i]];
      const V stops = rooms[i] <= length ? active : V{};
      f = stops > 0 ? V{} : active > 0 ? larger(f + length * step_[i], V{}) : f;
      free -= stops, blocked = larger(blocked, stops);
      if constexpr (kWidth == 1) {
        if (stops > 0) drop_member(i);
      }
    }
    return blocked;
  }

  const Descent<double> d_;
  const Index k_;
  // The lengths of the components make their slopes comparable. A score is `free_` if that is 1.
  V *const f_, *const slope_, *const step_, *const inverse_length_, *const free_;
  V *const factored_, *const upper_;
  Index members_[kLargestSupport];  // the scores that are free in any column
  Index count_ = 0, col_ = 0, factored_col_ = -1;
  bool fresh_ = false;  // if not, the factors carry the rounding of one column's steps
};

template <bool Own, class V>
bool finish_columns(const Descent<double>& d, double tolerance, double* scratch) {
  ActiveSet<Own, V> solver(d, scratch);
  bool converged = true;
  for (Index col = 0; col < d.cols; col += solver.kWidth)
    converged &= solver.finish(col, tolerance);
  return converged;
}

// Up to this rank, a vector of columns is factorised at once.
constexpr Index kMostInLanes = 40;

inline Index finishing_scratch(Index rank) {
  const Index support = least(rank, kLargestSupport);
  return (rank <= kMostInLanes ? kLanes<double> : 1) * (6 * rank + support * support);
}

inline bool finish_exactly(const Descent<double>& d, double tolerance, double* scratch) {
  const auto with = [&](auto value) {
    using V = decltype(value);
    return (d.own_grams ? finish_columns<true, V> : finish_columns<false, V>)(d, tolerance,
                                                                              scratch);
  };
  return d.rank <= kMostInLanes ? with(Vec<double>{}) : with(0.0);
}

}  // namespace dimfold::DIMFOLD_ISA
