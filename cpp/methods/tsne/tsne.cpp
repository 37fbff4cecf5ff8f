#include "methods/tsne/tsne.h"

#include <numeric>
#include <stdexcept>

#include "linalg/product.h"
#include "linalg/random.h"
#include "methods/pca/pca.h"
#include "methods/tsne/tree.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold::tsne {
namespace {

constexpr double kStartSpread = 1e-4, kEarlyMomentum = 0.5, kLateMomentum = 0.9;
constexpr Index kEarlySteps = 250, kCheckEvery = 50, kRegroupEvery = 10;
constexpr Index kGrain = 16 * kMapGroup;

// The gradient is 4 a (attraction - repulsion / sum of w).
class Optimiser {
 public:
  Optimiser(Affinities joint, const View& start)
      : joint_(std::move(joint)),
        count_(joint_.rows()),
        points_(to_points(start)),
        tree_(count_),
        identities_(tree_.order()),
        factor_(2.0 * axes_of(points_)) {
    if (start.rows != count_) throw std::invalid_argument("the map must have a point per sample");
    next_ = attraction_ = repulsion_ = velocity_ = gains_ =
        zeros<float>(points_.rows(), points_.cols());
    regroup();
  }

  void regroup() { tree_.regroup(points_); }

  // Renumbers the points along the tree, so that neighbours share cache lines.
  void renumber() {
    const Order order = tree_.order(), identities = identities_;
    joint_ = reordered(joint_, order);
    for (Points* array : {&points_, &velocity_, &gains_}) {
      next_ = *array;
      for (Index i = 0; i < count_; ++i) array->row(i) = next_.row(order[i]);
    }
    for (Index i = 0; i < count_; ++i) identities_[i] = identities[order[i]];
    tree_ = Tree(count_);
    regroup();
  }

  void come_to_rest() { velocity_.setZero(), gains_.setOnes(); }

  // Returns the norm of the gradient.
  double step(double exaggeration, double rate, double momentum, double angle) {
    const double total = repel(angle);
    // Exaggeration can shrink a map without end. Forces are linear at that size, so keeping it
    // centred and magnified changes nothing but that float32 can still tell the points apart.
    float origin[kMapGroup] = {}, zoom[kMapGroup];
    for (Index i = 0; i < kMapGroup; ++i) {
      constexpr float kLeastSide = 1e-5f;
      const MapCell& root = tree_.root();
      const Index a = i % points_.cols();
      const float side = a < axes_of(points_) ? root.high[a] - root.low[a] : 0;
      if (a < axes_of(points_)) origin[i] = root.centre[a];
      zoom[i] = side > 0 && side < kLeastSide ? 2 : 1;
    }
    const double squares = sum_over_rows([&](Index first, Index rows) {
      kernels_of(points_).attract(attraction_job(first, rows));
      return kernels().tsne->descend(
          {round_up(rows, kMapGroup) * points_.cols(), &points_(first, 0), &attraction_(first, 0),
           &repulsion_(first, 0), float(factor_ * exaggeration), float(factor_ / total),
           float(rate), float(momentum), origin, zoom, &velocity_(first, 0), &gains_(first, 0),
           &next_(first, 0)});
    });
    points_.swap(next_);
    return std::sqrt(squares);
  }

  double divergence(double angle) {
    const double total = repel(angle);
    return std::log(total) + sum_over_rows([&](Index first, Index rows) {
             return kernels_of(points_).divergence(attraction_job(first, rows));
           });
  }

  Matrix map(Index axes) const { return in_given_order(points_, axes); }

  Matrix gradient(Index axes, double angle) {
    const double total = repel(angle);
    kernels_of(points_).attract(attraction_job(0, count_));
    return factor_ * (in_given_order(attraction_, axes) - in_given_order(repulsion_, axes) / total);
  }

 private:
  double repel(double angle) {
    tree_.refit(points_);
    const double total = tree_.repel(angle, repulsion_);
    if (total > 0 && std::isfinite(total)) return total;
    throw std::invalid_argument("the map diverged; lower learning_rate or early_exaggeration");
  }

  Attraction attraction_job(Index first, Index rows) {
    return {&joint_.starts[first], joint_.columns.data(), joint_.weights.data(), rows,
            &points_(first, 0),    points_.data(),        &attraction_(first, 0)};
  }

  template <class Body>
  double sum_over_rows(const Body& body) const {
    std::vector<double> parts(ceil_div(count_, kGrain));
    parallel_ranges(count_, kGrain, 30.0 * joint_.entries(),
                    [&](Index first, Index rows) { parts[first / kGrain] = body(first, rows); });
    return std::accumulate(parts.begin(), parts.end(), 0.0);
  }

  Matrix in_given_order(const Points& values, Index axes) const {
    Matrix out = allocate(count_, axes);
    for (Index i = 0; i < count_; ++i) {
      for (Index a = 0; a < axes; ++a) out(identities_[i], a) = values(i, a);
    }
    return out;
  }

  Affinities joint_;
  Index count_;
  Points points_, next_, attraction_, repulsion_, velocity_, gains_;
  Tree tree_;
  Order identities_;
  double factor_;
};

}  // namespace

Matrix random_start(Index rows, Index axes, std::uint64_t seed) {
  Matrix start = allocate(rows, axes);
  fill_gaussian<double>(start, seed, kStartSpread);
  return start;
}

Matrix principal_start(const View& data, Index axes) {
  PcaOptions options;
  options.count = std::min({axes, data.rows, data.cols});
  options.single = data.dtype == Dtype::f32;
  const PcaFit pca = fit_pca(data, nullptr, options);
  const double largest = pca.singular_values[0];
  if (largest == 0) return zeros(data.rows, axes);
  const Matrix scores = product(data.centred(pca.mean), View(pca.components).transposed());
  Matrix start = random_start(data.rows, axes, 0) / 100;
  for (Index a = 0; a < options.count && pca.singular_values[a] > 0; ++a) {
    start.col(a) = scores.col(a) / largest * (kStartSpread * std::sqrt(double(data.rows)));
  }
  return start;
}

Fit optimise(Affinities joint, const View& start, const Options& options) {
  Optimiser optimiser(std::move(joint), start);
  double best = HUGE_VAL;
  Index done = 0, best_at = 0;
  while (done < options.max_iter) {
    Call::report("optimising", double(done) / double(options.max_iter));
    if (done % kRegroupEvery == 0) optimiser.regroup();
    if (done == 0 || done == kCheckEvery || done == kEarlySteps + kCheckEvery) optimiser.renumber();
    if (done == 0 || done == kEarlySteps) optimiser.come_to_rest();
    if (done++ < kEarlySteps) {
      optimiser.step(options.exaggeration, options.early_rate, kEarlyMomentum, options.angle);
      continue;
    }
    const double slope = optimiser.step(1, options.late_rate, kLateMomentum, options.angle);
    if (done % kCheckEvery != 0) continue;
    if (const double now = optimiser.divergence(options.angle); now < best)
      best = now, best_at = done;
    if (slope <= options.min_gradient || done - best_at > std::max<Index>(options.patience, 0))
      break;
  }
  const double divergence = optimiser.divergence(options.angle / 2);
  return {optimiser.map(start.cols), std::max(divergence, 0.0), done};
}

std::pair<Matrix, double> gradient_at(Affinities joint, const View& map, double angle) {
  Optimiser optimiser(std::move(joint), map);
  optimiser.renumber();
  return {optimiser.gradient(map.cols, angle), optimiser.divergence(angle)};
}

}  // namespace dimfold::tsne
