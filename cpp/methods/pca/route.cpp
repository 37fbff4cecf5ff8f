#include "methods/pca/route.h"

#include "linalg/iterative.h"
#include "methods/pca/profile.h"
#include "runtime/machine.h"

namespace dimfold {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

// For a flat spectrum, which ends near (1 + r)^2 times its mean with r^2 = size / length, the
// residual decides. Short blocks gain less, for their peaks set the step.
double clean_flat_rows(Index size, Index length) {
  const double r = std::sqrt(double(size) / length);
  const double margin = std::min(2.0, (1 + 4 * (1 + r) / std::sqrt(size)) / 0.85);
  return 58 * square((1 + 1 / r) / margin) - 40;
}

// The longest blocks whose rounding is likely to keep the float32 accuracy with no correction, or
// 0. The small gaps of a flat spectrum, and small values, call for less noise. The factors are
// fitted to where the check in rounded.cpp starts to fail; a wrong guess costs only time.
Index clean_block(const Profile& profile, Index size, Index length, Index count) {
  double most = 4 * count > length ? 128 : kRoundedRows;
  if (2 * count > length) return 0;
  if (profile.flat()) most = clean_flat_rows(size, length);
  if (profile.steep()) most = std::min(most, double(size) * length / (110 * count));
  if (profile.tail.on_floor) most = std::min(most, 3.4 * profile.tail.share * length - 40);
  if (profile.late > 0 && 2 * count > size) {  // the least singular value decides
    const double allowed =
        3e-5 * profile.late + 1e-6 * std::sqrt(size * std::sqrt(profile.concentration));
    most = std::min(most, 2.2e8 * length * square(allowed) - 40);
  }
  if (profile.collapses() && 5 * count > size) return 0;
  for (const Index rows : {kRoundedRows, Index{256}, Index{128}, Index{64}}) {
    if (rows <= most) return rows;
  }
  return 0;
}

struct Plan {
  double cost;
  Index rounded_rows = 0;   // of a Gram matrix
  bool transposed = false;  // of passes
};

// Costs are in float64 kernel operations. `python -m bench.solvers` checks them against timings.
class Planner {
 public:
  Planner(const View& x, bool transposed, const PcaOptions& options)
      : x_(x),
        options_(options),
        transposed_(transposed),
        size_(transposed ? x.rows : x.cols),
        length_(transposed ? x.cols : x.rows),
        elements_(double(x.rows) * x.cols),
        profile_(profile_of(x, options.count < 0 && !options.fraction ? size_ : options.count)),
        accuracy_(Accuracy::standard(options.single)) {
    const Index limit = std::min(size_, length_);
    count_ = options.fraction > 0
                 ? Index(std::min<double>(limit, profile_.count_for(options.fraction)))
             : options.count < 0 ? limit
                                 : options.count;
  }

  Plan gram(bool weighted) const {
    const bool whole = transposed_ ? !options_.scale && sums_as_whole(x_.transposed(), weighted)
                                   : sums_as_whole(x_, weighted);
    double exact = elements_ * (whole ? 0.3 * size_ + 30 : size_ + 40.0);
    if (x_.sparse && x_.sparse->by_rows && !transposed_) {
      exact = std::min(exact, 100 * square(double(x_.sparse->entries())) / x_.rows);
    }
    const Plan rounded = rounded_plan();
    const double solve = solve_cost(profile_);
    Plan plan = 1.1 * rounded.cost < exact + 1.1 * solve ? rounded : Plan{exact + solve};
    plan.cost += 150.0 * size_ * size_;
    return plan;
  }

  Plan passes() const {
    const Plan usual = passes_along(transposed_);
    if (x_.sparse || transposed_ == x_.down_columns()) return usual;
    const Plan as_stored = passes_along(!transposed_);
    return as_stored.cost < usual.cost ? as_stored : usual;
  }

  // If the passes turn out to be slow, so will the solve of the Gram matrix be.
  double pass_budget(const Plan& passes, const Plan& gram) const {
    const double slower = 2 * (solve_cost({Decay::flat}) - solve_cost({Decay::moderate}));
    return lanczos_budget(passes.cost, gram.cost + slower, profile_);
  }

  // Small values would drown in the rounding of float32.
  bool single_passes() const {
    return options_.single && profile_.tail.share > 1e-6 &&
           (profile_.tail.on_floor || !profile_.steep() || count_ <= 10);
  }

  bool gram_is_too_large() const {
    const bool may_be_few = count_ < size_ / 4 || (options_.fraction > 0 && !profile_.flat());
    return size_ > 4096 && may_be_few && 24.0 * size_ * size_ > usable_memory_bytes();
  }

 private:
  double solve_cost(const Outlook& outlook, bool rough = false) const {
    if (options_.solver == Solver::power)
      return (outlook.crowded() ? 15.0 : 3.0) * (count_ + 15) *
             (2.5 * planned_dense_operator(size_).cost + 1e6);
    return options_.fraction > 0
               ? dense_eigen_cost(size_, count_)
               : leading_eigen_cost(size_, count_, rough ? rough_accuracy(accuracy_) : accuracy_,
                                    outlook);
  }

  // Without a clean block, a pass corrects the pairs, which must be few.
  Plan rounded_plan() const {
    const bool single = options_.single, flat = profile_.flat();
    const Tail& tail = profile_.tail;
    if (options_.mle || x_.sparse || count_ == 0 || size_ <= 12 || elements_ < 1e5)
      return {kEndless};
    // On a floor that is too low, the errors would be as large as the gaps.
    const double lowest = single ? 3e-9 * std::pow(size_, 4.0 / 3) : 2e-3;
    if (tail.share < (tail.on_floor ? lowest : 1e-7)) return {kEndless};
    const Index clean = single ? clean_block(profile_, size_, length_, count_) : 0;
    if (!clean && 5 * (count_ + 2) > size_) return {kEndless};
    Index rows = single && !flat ? 64 : kRoundedRows;
    if (tail.on_floor || (flat && !single)) rows = 256;
    if (clean) rows = clean;
    const double sum =
        elements_ * (0.28 * size_ + (single ? 25 : 55) + (8.0 * size_ + 1500) / rows);
    // Rounded left vectors give components that must be made orthogonal.
    const double checks = (200.0 + (transposed_ && single ? 2 * length_ : 0)) * count_ * count_;
    // On a steep spectrum the check fails now and then, and the solve is lost.
    const double risk = profile_.steep() ? solve_cost({Decay::steep}) / 4 : 0;
    return {sum + solve_cost(profile_, !single) + (clean ? 0 : correction_cost()) + checks + risk,
            rows};
  }

  // For float64 with small gaps it takes two passes.
  double correction_cost() const {
    const bool single = options_.single;
    const Index doubtful = single && profile_.tail.on_floor ? profile_.tail.on_floor : count_;
    const double pass = elements_ * (single ? 0.6 : 1) * (5.0 * doubtful + 30) +
                        (8.0 * count_ + 60) * size_ * size_;
    return (profile_.crowded() && !single ? 2 : 1) * pass +
           polish_cost(size_, count_, accuracy_, profile_);
  }

  Plan passes_along(bool transposed) const {
    const Operator op =
        planned_scatter_operator(transposed ? x_.transposed() : x_, single_passes());
    const double effort = options_.solver == Solver::power ? 10 : 1;
    const double around = x_.sparse ? 0 : elements_ * (15 + transposed * (15 + 2.0 * count_));
    return {effort * lanczos_cost(op, count_, accuracy_, profile_) + around, 0, transposed};
  }

  const View& x_;
  const PcaOptions& options_;
  const bool transposed_;
  const Index size_, length_;  // of the Gram matrix, and of the sums in it
  const double elements_;
  const Profile profile_;
  const Accuracy accuracy_;
  Index count_;
};

// X X' is the smaller matrix of wide data, but its vectors must be turned into components. For many
// components of nearly square data, that costs more than it saves.
bool prefers_row_products(const View& x, const PcaOptions& options) {
  if (x.rows >= x.cols) return false;
  if (options.solver != Solver::automatic || options.fraction > 0 || x.sparse || x.rows < 200)
    return true;
  const double wide = double(x.cols) / x.rows;
  const double kept = options.count < 0 ? 1 : double(options.count) / x.rows;
  // In operations over rows^3: the sums, the reduction, the way back, and the turn.
  const double by_rows = wide + 2.5 + 2 * kept + (2 + kept) * kept * wide;
  const double by_columns = wide * wide * (1 + 2.5 * wide + (options.single ? 1 : 2) * kept);
  return by_rows < by_columns;
}

}  // namespace

Route choose_route(const View& x, bool weighted, const PcaOptions& options) {
  const Solver solver = options.solver;
  const bool transposed = solver == Solver::gram_eigh ||
                          (solver != Solver::covariance_eigh && prefers_row_products(x, options));
  if (solver == Solver::randomized) return {transposed, 0, kEndless, transposed, options.single};
  if (solver == Solver::oja) return {transposed, 0};
  const bool dense =
      solver != Solver::automatic && solver != Solver::power && solver != Solver::krylov;
  if (dense) require_memory(8 * square(transposed ? x.rows : x.cols));
  if (solver == Solver::full) return {transposed, 0};

  const Planner planner(x, transposed, options);
  const Plan gram = solver == Solver::krylov ? Plan{kEndless} : planner.gram(weighted);
  if (dense) return {transposed, gram.rounded_rows};
  const Plan passes = planner.passes();
  if (planner.gram_is_too_large() || (solver != Solver::automatic && passes.cost < gram.cost))
    return {transposed, 0, kEndless, passes.transposed, planner.single_passes()};
  if (1.05 * passes.cost >= gram.cost) return {transposed, gram.rounded_rows};
  return {transposed, gram.rounded_rows, planner.pass_budget(passes, gram), passes.transposed,
          planner.single_passes()};
}

}  // namespace dimfold
