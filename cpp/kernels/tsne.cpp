#include "kernels/tsne.h"

#include "kernels/tsne_forces.h"

namespace dimfold::DIMFOLD_ISA {
namespace tsne {
namespace {

using Doubles = Vec<double>;

double descend(const MapStep& job) {
  constexpr float kLeastGain = 0.01f, kLongestStep = 5;
  const Floats origin = load(job.origin), zoom = load(job.zoom);
  Floats squares{};
  for (Index i = 0; i < job.count; i += kWidth) {
    const Floats slope = job.pull * load(job.attraction + i) - job.push * load(job.repulsion + i);
    Floats velocity = load(job.velocity + i), gain = load(job.gains + i);
    gain = velocity * slope < 0 ? gain + 0.2f : gain * 0.8f;
    gain = gain < kLeastGain ? kLeastGain : gain;
    velocity = job.momentum * velocity - job.rate * (gain * slope);
    velocity = velocity > kLongestStep ? kLongestStep : velocity;
    velocity = velocity < -kLongestStep ? -kLongestStep : velocity;
    store(job.gains + i, gain);
    store(job.velocity + i, velocity * zoom);
    store(job.to + i, (load(job.from + i) - origin + velocity) * zoom);
    squares += slope * slope;
  }
  return lane_sum(squares);
}

Index list_below(const float* values, Index count, float limit, std::int32_t* positions) {
  Index found = 0;
  for (Index first = 0; first < count; first += 64) {
    const Index span = least(64, count - first);
    std::uint64_t bits = 0;
    for (Index i = 0; i < span; i += kWidth) {
      bits |= std::uint64_t{less_bits(load(values + first + i), broadcast(limit))} << i;
    }
    for (bits &= ~std::uint64_t{0} >> (64 - span); bits; bits &= bits - 1) {
      positions[found++] = std::int32_t(first + __builtin_ctzll(bits));
    }
  }
  return found;
}

template <class T>
DIMFOLD_INLINE double squared_distance(const double* query, const T* row, Index width,
                                       double scale) {
  constexpr Index lanes = kLanes<double>;
  const auto offset = [&](Index j) { return load(query + j) - scale * load_as<double>(row + j); };
  Doubles even{}, odd{};
  Index j = 0;
  for (; j + 2 * lanes <= width; j += 2 * lanes) {
    const Doubles a = offset(j), b = offset(j + lanes);
    even += a * a, odd += b * b;
  }
  for (; j < width; j += lanes) {
    const Vec<T> rest = load_first(row + j, least(lanes, width - j));
    const Doubles a = load_first(query + j, width - j) -
                      scale * load_as<double>(reinterpret_cast<const T*>(&rest));
    even += a * a;
  }
  return lane_sum(even + odd);
}

void squared_distances(const double* query, const void* rows, bool single, Index width,
                       const double* scales, const std::int32_t* picks, Index count, double* out) {
  const auto run = [&](const auto* typed) {
    for (Index i = 0; i < count; ++i) {
      out[i] = squared_distance(query, typed + picks[i] * width, width, scales[picks[i]]);
    }
  };
  single ? run(static_cast<const float*>(rows)) : run(static_cast<const double*>(rows));
}

// Newton's method on log beta, kept inside a bracket. With x = beta * gap the entropy is
// log(sum) + E x, and its slope is -Var x. The least gap is 0, so the sum is at least 1.
void calibrate(const double* gaps, Index count, double entropy, double* probabilities) {
  constexpr double kLongestStep = 4, kFlattest = -30, kSharpest = 700;
  double at = 2, low = kFlattest, high = kSharpest, sum = 1;
  for (int round = 0; round < 250; ++round) {
    const double beta = __builtin_exp(at);
    Doubles sums[3] = {};
    for (Index j = 0; j < count; j += kLanes<double>) {
      const auto real = lane_numbers<double>() < double(count - j);
      const Doubles scaled = beta * load_first(gaps + j, count - j);
      const auto counts = real & (scaled < 100);
      const Doubles x = counts ? scaled : 0, p = counts ? exp(-x) : 0;
      store(probabilities + j, p);
      sums[0] += p, sums[1] += p * x, sums[2] += p * x * x;
    }
    sum = lane_sum(sums[0]);
    const double mean = lane_sum(sums[1]) / sum, variance = lane_sum(sums[2]) / sum - mean * mean;
    const double excess = __builtin_log(sum) + mean - entropy;
    (excess > 0 ? low : high) = at;
    const bool only_ties = excess > 0 && mean == 0;
    if (__builtin_fabs(excess) < 1e-7 || high - low < 1e-7 || only_ties) break;
    const bool gentle = __builtin_fabs(excess) < kLongestStep * variance;
    at += gentle ? excess / variance : __builtin_copysign(kLongestStep, excess);
    if (!(at > low && at < high)) at = (low + high) / 2;
  }
  for (Index j = 0; j < count; ++j) probabilities[j] /= sum;
}

}  // namespace
}  // namespace tsne

extern const TsneKernels kTsneKernels;
constexpr TsneKernels kTsneKernels = {tsne::kMapKernels<2>,    tsne::kMapKernels<3>,
                                      tsne::descend,           tsne::list_below,
                                      tsne::squared_distances, tsne::calibrate};

}  // namespace dimfold::DIMFOLD_ISA
