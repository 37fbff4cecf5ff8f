#include "methods/pca/selection.h"

#include "runtime/call.h"

namespace dimfold {
namespace {

// The rank with the greatest evidence, by Minka's Laplace approximation. The sums over pairs of
// eigenvalues grow with the rank, so that all ranks together take O(d^2).
Index minka_rank(const Vector& eigenvalues, double n) {
  const Index d = eigenvalues.size();
  if (!(eigenvalues[0] > 0)) return 1;
  static constexpr double kTiny = 1e-15, kPi = 3.14159265358979323846;
  const Vector values = (eigenvalues / eigenvalues[0]).cwiseMax(0.0);
  const auto log_sum = [](const auto& terms) { return terms.max(kTiny).log().sum(); };
  double prior = 0, log_kept = 0, pairs = 0, best = -std::numeric_limits<double>::infinity();
  Index rank = 1;
  for (Index k = 1; k < d && values[k - 1] > 10 * kTiny; ++k) {
    const double newest = values[k - 1], half = (d - k + 1) / 2.0;
    prior += std::lgamma(half) - half * std::log(kPi) - std::log(2.0);
    log_kept += std::log(newest);
    pairs += log_sum(newest - values.tail(d - k).array()) +
             log_sum(1 / newest - values.head(k - 1).array().inverse());
    const double noise = std::max(values.tail(d - k).mean(), kTiny);
    const double free = double(d) * k - k * (k + 1) / 2.0;
    const double log_hessian = pairs +
                               (d - k) * log_sum(1 / noise - values.head(k).array().inverse()) +
                               free * std::log(n);
    const double evidence = prior - n / 2 * (log_kept + (d - k) * std::log(noise)) +
                            (free + k) / 2 * std::log(2 * kPi) - log_hessian / 2 -
                            k * std::log(n) / 2;
    if (evidence > best) best = evidence, rank = k;
    Call::checkpoint();
  }
  return rank;
}

}  // namespace

Selection::Selection(const PcaOptions& options, Index limit, double weight, double trace)
    : count(options.mle || options.fraction > 0 ? -1
            : options.count < 0                 ? limit
                                                : options.count),
      limit(limit),
      mle(options.mle),
      weight(weight),
      trace(trace),
      target((options.fraction - (options.single ? 1e-7 : 1e-12)) * trace) {}

Index Selection::choose(const Vector& values) const {
  if (fixed()) return count;
  const bool all = values.size() >= limit;
  if (mle) return all ? minka_rank(values.head(limit), weight) : -1;
  double sum = 0;
  for (Index k = 0; k < std::min(values.size(), limit); ++k) {
    if ((sum += values[k]) >= target) return k + 1;
  }
  return all ? limit : -1;
}

}  // namespace dimfold
