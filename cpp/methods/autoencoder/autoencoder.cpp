#include "methods/autoencoder/autoencoder.h"

#include <cstdio>
#include <numeric>
#include <stdexcept>

#include "linalg/moments.h"
#include "linalg/random.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// Progress is judged in rounds of whole epochs and at least this many steps. An epoch of small data
// is a single step, and Adam's momentum alone lasts ten.
constexpr Index kRoundSteps = 20;
constexpr Index kRoundsPerHalving = 4;  // of the rate, while the loss makes no gain
constexpr double kDivergedLoss = 10;    // times the loss of the untrained network

Vector scales_of(const Moments& moments, bool by_column) {
  Vector squares = moments.squares / moments.weight;
  if (!by_column) squares.setConstant(squares.mean());
  const Vector scales = squares.cwiseSqrt() / moments.unit;
  return (scales.array() < std::numeric_limits<double>::min()).select(0.0, scales);
}

// Uniform within 1 / sqrt(inputs), so that the first outputs are small.
NetworkWeights random_weights(Index d, const std::vector<Index>& encoder, Random& random) {
  std::vector<Index> widths{d};
  widths.insert(widths.end(), encoder.begin(), encoder.end());
  widths.insert(widths.end(), encoder.rbegin() + 1, encoder.rend());
  widths.push_back(d);
  double count = 0;
  for (std::size_t l = 1; l < widths.size(); ++l) {
    count += (double(widths[l - 1]) + 16) * (double(widths[l]) + 16);
  }
  require_memory(6 * count * sizeof(float));  // with the moments, packed forms and best copy
  NetworkWeights weights;
  for (std::size_t l = 1; l < widths.size(); ++l) {
    LayerWeights& layer = weights.emplace_back(allocate<float>(widths[l - 1] + 1, widths[l]));
    const double bound = 1 / std::sqrt(double(widths[l - 1]));
    for (Index i = 0; i < layer.rows(); ++i) {
      std::generate_n(&layer(i, 0), layer.cols(),
                      [&] { return float((2 * random.uniform() - 1) * bound); });
      if (i % 64 == 0) Call::checkpoint();
    }
  }
  return weights;
}

[[noreturn]] void refuse_divergence(double loss, Index epoch, double rate) {
  char text[200];
  std::snprintf(text, sizeof text,
                "training diverged: in epoch %td the loss is %.3g times the variance; "
                "lower learning_rate, which is %g",
                epoch, loss, rate);
  throw std::invalid_argument(text);
}

}  // namespace

AutoencoderFit fit_autoencoder(const View& x, const AutoencoderOptions& options) {
  Buffer<Index> storage;
  Index* const order = storage.reserve(x.rows);  // the held-out rows, then the training rows
  AutoencoderFit fit;
  const Moments moments = measure(x, nullptr, Detail::diagonal);
  fit.mean = moments.mean();
  fit.scale = scales_of(moments, options.scale);
  const double variance = double(std::max<Index>((fit.scale.array() > 0).count(), 1));

  Random random(options.seed);
  const Index n = x.rows - options.held_out, batch = std::min(options.batch_size, n);
  Trainer trainer(x.centred(moments.origin, moments.offset),
                  (fit.scale.array() > 0).select(fit.scale.cwiseInverse(), 0.0),
                  random_weights(x.cols, options.widths, random), options.activation, batch,
                  options.may_round);

  std::iota(order, order + x.rows, Index{0});
  // Fisher-Yates, a part at a time, so that a long shuffle is spread over the epoch.
  const auto draw = [&](Index* rows, Index count, Index among) {
    for (Index i = 0; i < count; ++i) {
      std::swap(rows[i], rows[i + random.below(among - i)]);
      if (i % 65536 == 65535) Call::checkpoint();
    }
  };
  draw(order, options.held_out, x.rows);
  Index *const held_out = order, *const training = order + options.held_out;
  const auto mean_loss = [&](const Index* rows, Index count) {
    return trainer.loss(rows, count) / (double(count) * variance);
  };
  const std::vector<Index> probe(training, training + batch);
  const double ceiling = kDivergedLoss * std::max(mean_loss(probe.data(), batch), 1.0);

  const double infinity = std::numeric_limits<double>::infinity();
  double rate = options.learning_rate, best = infinity, to_beat = infinity, probed = infinity;
  const Index round_epochs = ceil_div(kRoundSteps, ceil_div(n, batch));
  Index stale = 0;  // epochs since the last gain
  for (Index epoch = 1; epoch <= options.max_epochs; ++epoch) {
    const auto checked = [&](double loss) {
      if (!std::isfinite(loss)) refuse_divergence(loss, epoch, options.learning_rate);
      return loss;
    };
    double sum = 0;
    for (Index i = 0; i < n; i += batch) {
      Call::report("training", (double(epoch - 1) + double(i) / n) / double(options.max_epochs));
      const Index count = std::min(batch, n - i);
      draw(training + i, count, n - i);
      sum += checked(trainer.step(training + i, count, rate, options.noise, random.bits()));
    }
    double loss = fit.losses.emplace_back(sum / (double(n) * variance));
    if (options.held_out) {
      loss = fit.held_out_losses.emplace_back(checked(mean_loss(held_out, options.held_out)));
    }
    if (options.patience ? loss < best : epoch == options.max_epochs) {
      best = loss, fit.best_epoch = epoch;
      fit.weights = trainer.weights();
      probed = mean_loss(probe.data(), batch);
    }
    if (!options.patience) continue;
    if (loss < to_beat) {
      to_beat = loss - options.tol, stale = 0;
    } else if (++stale / round_epochs == options.patience) {
      break;
    } else if (stale % (kRoundsPerHalving * round_epochs) == 0) {
      rate /= 2;
    }
  }
  // Adam's steps are bounded, so it can diverge and stay finite.
  if (!(probed <= ceiling)) refuse_divergence(probed, fit.best_epoch, options.learning_rate);
  fit.converged = stale / round_epochs == options.patience;
  return fit;
}

}  // namespace dimfold
