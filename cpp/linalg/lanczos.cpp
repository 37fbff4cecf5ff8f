#include <utility>

#include "linalg/iterative.h"
#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "linalg/random.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// When to test for convergence. A test solves the projected problem, which can cost many steps.
class Schedule {
 public:
  Schedule(const Iteration& iteration, Index block)
      : count_(iteration.count),
        budget_(iteration.budget),
        promising_(count_ >= kMany ? count_ + 4 * block : kNever),
        ahead_(iteration.start.rows ? 0 : std::numeric_limits<double>::infinity()) {}

  void spend(Index products, double operations) {
    products_ += products, spent_ += last_step_ = operations;
  }

  // A restart tests anyway.
  bool is_due(Index size, Index steps_to_restart) const {
    const double cost = dense_eigen_cost(size, count_);
    if (steps_to_restart <= 2 && cost > last_step_) return false;
    const bool far = count_ >= kMany && (3 * settled_ < 2 * count_ || promising_ != kNever);
    return products_ >= promising_ ||
           spent_ - tested_at_ >= std::clamp(0.7 * ahead_, cost / 4, (far ? 12 : 4) * cost);
  }

  // Takes in a failed test, and says whether the budget may still do. `excess` is the logarithm of
  // the worst residual over its bound, and `settled` counts the leading pairs within theirs.
  bool goes_on(Index size, double excess, Index settled) {
    // Convergence only speeds up, so the rate so far gives a bound from above.
    ahead_ = excess * (spent_ - tested_at_) / std::max(excess_ - excess, 1e-3);
    if (spent_ > budget_ || (tested_at_ > 0 && spent_ > budget_ / 3 && ahead_ > 2 * budget_))
      return false;
    promising_ = kNever;
    if (settled > settled_) {  // pairs settle from the top down, at a nearly steady pace
      const Index to_go = (products_ - settled_at_) * (count_ - settled) / (settled - settled_);
      if (count_ >= kMany && 8 * settled >= count_)
        promising_ = products_ + std::clamp(to_go * 7 / 8, size / 8, products_ / 2);
      settled_ = settled, settled_at_ = products_;
    }
    tested_at_ = spent_ += dense_eigen_cost(size, count_), excess_ = excess;
    return true;
  }

  double progress() const { return 1 / (1 + ahead_ / spent_); }

 private:
  static constexpr Index kMany = 16, kNever = std::numeric_limits<Index>::max();

  const Index count_;
  const double budget_;
  Index promising_;  // the number of products at which all pairs may have settled
  Index products_ = 0, settled_ = 0, settled_at_ = 0;
  double ahead_;  // the operations still to come
  double spent_ = 0, last_step_ = 0, tested_at_ = 0, excess_ = 0;
};

// The basis holds the locked rows, then `size_` rows Q whose products are known, then the next
// block N. With H = Q A Q', all that Q A has outside Q is C' N, from its last block.
class Lanczos {
 public:
  Lanczos(const Operator& op, const Iteration& iteration, Index block)
      : op_(op),
        it_(iteration),
        locked_(iteration.locked.rows),
        room_(op.size - locked_),
        block_(std::min(block, room_)),
        next_(block_) {
    const Index blocks = block_ <= 8 ? 14 : 10;
    Index wanted =
        round_up(it_.count + std::max({2 * it_.count, blocks * block_, Index{30}}), block_);
    if (block_ > 32) wanted = std::min(wanted, round_up(it_.count, block_) + 4 * block_);
    reserve(wanted);
    copy(it_.locked, rows(-locked_, locked_));
    // Each deflation starts afresh: the last start vector has nothing left of a repeated value.
    fill_gaussian(rows(0, block_), block_, 1, locked_);
    copy(it_.start.middle_rows(0, std::min(it_.start.rows, block_)), rows(0, block_));
    orthonormalize(rows(-locked_, locked_ + block_), locked_);
  }

  Eigenpairs run() {
    const Index max_steps = it_.max_steps ? it_.max_steps : kDefaultSteps;
    Schedule schedule(it_, block_);
    for (Index step = 1, patience = max_steps, restarts = 0;; ++step) {
      expand();
      schedule.spend(block_, block_ * (op_.cost + 10.0 * op_.size * size_) + 4e5);
      const bool full = size_ + next_ > capacity_, last = step >= max_steps || next_ == 0;
      // A guess at small values may lie near the null space, where any vector has a small residual.
      const bool tried = step > 1 || !locked_ || std::isfinite(it_.next);
      const bool due = tried && (size_ > it_.count || it_.start.rows) &&
                       schedule.is_due(size_, (capacity_ - size_) / block_);
      if (size_ < it_.count || !(full || last || due)) continue;

      solve(full ? it_.count + (capacity_ - block_ - it_.count) * 2 / 5 + 1 : it_.count + 1);
      auto [worst, settled] = test();
      // A few more steps often tell close values apart, for much less than a larger block.
      if (worst <= 1) patience = std::min(patience, step * 3 / 2);
      if (worst <= 1 && !last && step < patience && may_have_missed_copies()) worst *= 100;
      if (!(worst > 1) || last || !schedule.goes_on(size_, std::log(worst), settled))
        return result(step, worst <= 1);
      Call::report("Lanczos", schedule.progress());
      if (!full) continue;
      // Each restart forgets part of a tight cluster, until the basis can hold all of it.
      if (++restarts % kRestartsPerSize == 0 && capacity_ < kLargeBasis) {
        reserve(2 * capacity_);
      } else {
        restart();
      }
    }
  }

  // A block finds no more copies of a repeated value than it has vectors.
  bool may_have_missed_copies() const {
    if (block_ == 1 || it_.count <= block_ || next_ == 0) return false;
    const double least = values_[it_.count - 1];
    const double top = values_[0], missed = it_.accuracy.missed * values_.head(it_.count).mean();
    const double matters =
        std::max(std::min(missed, it_.accuracy.allowed(least, top)) / 4, kDoubleNoise * top);
    for (Index i = 0; i + block_ < it_.count; ++i) {
      if (fills_block(i) && values_[i] - least > matters) return true;
    }
    return false;
  }

 private:
  static constexpr Index kRestartsPerSize = 16, kLargeBasis = 512;

  void reserve(Index capacity) {
    capacity_ = capacity + block_ > room_ ? room_ : capacity;
    Matrix basis = allocate(locked_ + std::min(capacity_ + block_, room_), op_.size);
    Matrix projected = allocate(capacity_, capacity_);
    if (size_ > 0) {
      basis.topRows(basis_.rows()) = basis_;
      projected.topLeftCorner(size_, size_) = projected_.topLeftCorner(size_, size_);
    }
    basis_ = std::move(basis), projected_ = std::move(projected);
  }

  Block<double> rows(Index first, Index count) {
    return {basis_.data() + (locked_ + first) * op_.size, count, op_.size, op_.size};
  }

  void expand() {
    Matrix image = op_(rows(size_, next_));
    const Index first = size_, count = next_;
    size_ += count;
    const View known = rows(-locked_, locked_ + size_);
    // Only rounding error lies along the rows before `coupled_`, and the second projection removes
    // it.
    const Index from = locked_ ? -locked_ : coupled_, width = size_ - std::max<Index>(from, 0);
    projected_.block(first, 0, count, size_ - width).setZero();
    projected_.block(first, size_ - width, count, width) =
        project_out(rows(from, size_ - from), image).rightCols(width);
    coupled_ = first;
    next_ = std::min(block_, room_ - size_);
    const Block<double> next = rows(size_, next_);
    next.eigen() = image.topRows(next_);
    if (next_ > 0) finish_orthonormalizing(known, next);
    coupling_ = inner_products(image, next);
    Call::checkpoint();
  }

  // The leading Ritz pairs, in terms of Q.
  void solve(Index count) {
    count = std::min(count, size_);
    Eigenpairs ritz =
        symmetric_eigen(projected_.topLeftCorner(size_, size_), it_.by_magnitude ? size_ : count);
    if (it_.by_magnitude) {
      const Eigenpairs by_value = ritz;
      for (Index i = 0, high = 0, low = size_ - 1; i < size_; ++i) {
        const Index from = by_value.values[high] >= -by_value.values[low] ? high++ : low--;
        ritz.values[i] = by_value.values[from], ritz.vectors.row(i) = by_value.vectors.row(from);
      }
    }
    residuals_ = product(ritz.vectors.rightCols(coupling_.rows()), coupling_).rowwise().norm();
    values_ = std::move(ritz.values);
    coordinates_ = ritz.vectors.topRows(count);
  }

  // How far rounding may part the copies of a value. In X'(X v), the rounding of one factor meets
  // the size of the other.
  double noise_at(Index i) const {
    const double top = std::abs(values_[0]);
    const double size = op_.stored ? top : std::sqrt(top) * std::sqrt(std::abs(values_[i]));
    return 2 * op_.noise * size + 20 * kDoubleNoise * top;
  }

  // Whether a block of values from this one on is too close to be told apart. Their cluster may
  // then have more members, which the basis has not seen.
  bool fills_block(Index first) const {
    const double blur = 20 * residuals_.segment(first, block_).maxCoeff() + noise_at(first);
    return values_[first] - values_[first + block_ - 1] <= blur;
  }

  // The next eigenvalue, from above.
  double ceiling() const {
    const Index count = it_.count;
    const double least = std::min(values_[count - 1], it_.next);
    if (size_ <= count || (next_ > 0 && count >= block_ && fills_block(count - block_)))
      return least;
    return std::min(values_[count] + residuals_[count], least);
  }

  // The greatest ratio of a residual to what the accuracy allows, and how many leading pairs pass.
  std::pair<double, Index> test() const {
    const Accuracy& accuracy = it_.accuracy;
    const Index count = it_.count;
    const double own_top = std::abs(values_[0]), top = std::max(it_.top, own_top);
    const auto rounding = [&](Index i) {
      const double mixed = 2 * std::sqrt(top) * std::sqrt(std::abs(values_[i])) * (top > own_top);
      return kEpsilon * (2 * own_top + (op_.stored ? top : mixed + 1e-15 * top)) + 1e-300;
    };
    // A lone vector may not have seen the close neighbours of any value, so it counts on no gap.
    const double next = block_ == 1 ? values_[0] : ceiling();
    const Vector needed = needed_residuals(accuracy, values_.head(count), top, next);
    const bool null =
        it_.top > 0 && accuracy.floor < 1 && own_top < accuracy.negligible(top) && size_ > block_;
    double worst = 0;
    Index settled = 0;
    for (Index i = 0; i < count; ++i) {
      worst = std::max(worst, null ? 0 : residuals_[i] / std::max(needed[i], rounding(i)));
      settled += worst <= 1;
    }
    // The other end of the spectrum must not be about to overtake.
    for (Index i = count; it_.by_magnitude && i < size_; ++i) {
      if (values_[i] * values_[count - 1] > 0) continue;
      const double lead = std::abs(values_[count - 1]) - std::abs(values_[i]);
      worst =
          std::max(worst, residuals_[i] / std::max({lead, accuracy.residual * top, rounding(i)}));
      break;
    }
    return {worst, settled};
  }

  void restart() {
    const Index kept = coordinates_.rows();
    const Matrix next = rows(size_, next_).eigen();
    rows(0, kept).eigen() = product(coordinates_, rows(0, size_));
    rows(kept, next_).eigen() = next;
    projected_.topLeftCorner(kept, kept) = values_.head(kept).asDiagonal();
    size_ = kept, coupled_ = 0;
  }

  Eigenpairs result(Index steps, bool converged) {
    Vector values = values_.head(it_.count);
    if (room_ > it_.count) values.conservativeResize(it_.count + 1), values[it_.count] = ceiling();
    return {values, product(coordinates_.topRows(it_.count), rows(0, size_)), steps, converged};
  }

  const Operator& op_;
  const Iteration& it_;
  const Index locked_, room_, block_;
  Index capacity_, size_ = 0, coupled_ = 0, next_;
  Matrix basis_, projected_, coupling_, coordinates_;
  Vector values_, residuals_;
};

}  // namespace

Eigenpairs lanczos(const Operator& op, const Iteration& iteration) {
  if (iteration.count == 0) return {Vector(), Matrix(0, op.size)};
  Index block = iteration.block ? iteration.block : op.block_for(iteration.count);
  if (iteration.start.rows) block = round_up(iteration.start.rows, block);
  for (Index steps = 0;; block *= 2) {
    Lanczos solver(op, iteration, block);
    Eigenpairs pairs = solver.run();
    pairs.iterations = steps += pairs.iterations;
    if (!pairs.converged || !solver.may_have_missed_copies()) return pairs;
  }
}

}  // namespace dimfold
