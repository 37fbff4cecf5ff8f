#include "methods/autoencoder/trainer.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "kernels/dispatch.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

constexpr double kAdamEpsilon = 1e-8;

float* row_of(const Rows& rows, Index i) { return rows.data + i * rows.stride; }

}  // namespace

Trainer::Trainer(View x, Vector factors, const NetworkWeights& start, Activation activation,
                 Index batch, bool may_round)
    : x_(std::move(x)),
      factors_(std::move(factors)),
      activation_(activation),
      batch_(batch),
      losses_(ceil_div(batch, kGroupRows)) {
  for (const LayerWeights& weights : start) weight_count_ += double(weights.size());
  const bool shared = team_size(2, 4 * weight_count_ * batch) > 1;
  for (const LayerWeights& weights : start) {
    const Layer& layer = layers_.emplace_back(weights, batch, may_round, !layers_.empty(), shared);
    const Rows in = inputs_.emplace_back(batch, layer.inputs()).rows(0, batch);
    for (Index i = 0; i < batch; ++i) row_of(in, i)[in.cols] = 1;
    errors_.emplace_back(batch, layer.outputs());
  }
}

Activation Trainer::activation_after(Index layer) const {
  return (layer + 1) % (Index(layers_.size()) / 2) ? activation_ : Activation::identity;
}

// Calls body(layer, panel) in one parallel loop over all layers.
template <class Body>
void Trainer::for_each_panel(Index (Layer::*panels)() const, double operations_per_weight,
                             const Body& body) {
  Index tasks = 0;
  for (const Layer& layer : layers_) tasks += (layer.*panels)();
  parallel_for(
      tasks, team_size(tasks, operations_per_weight * weight_count_),
      [&](Index task, int) {
        Index l = 0;
        for (; task >= (layers_[l].*panels)(); ++l) task -= (layers_[l].*panels)();
        body(l, task);
      },
      Schedule::by_share);
}

// Centres and scales in float64, so that neither a large mean nor an extreme scale costs digits.
void Trainer::gather(const Index* rows, const Rows& out) const {
  thread_local Buffer<double> staging;
  const Index stride = padded_stride<double>(x_.cols);
  double* centred = staging.reserve(stride);
  const bool contiguous = !x_.sparse && x_.col_bytes == size_of(x_.dtype);
  const Index bytes = contiguous ? std::min<Index>(x_.cols * x_.col_bytes, 4096) : 0;
  for (Index i = 0; i < out.rows; ++i) {
    for (Index at = 0; i + 2 < out.rows && at < bytes; at += 64) {
      __builtin_prefetch(x_.data + rows[i + 2] * x_.row_bytes + at, 0, 2);
    }
    x_.load(rows[i], 0, 1, x_.cols, centred, stride);
    kernels().autoencoder->narrow(centred, factors_.data(), x_.cols, row_of(out, i));
  }
}

double Trainer::propagate_group(const Pass& pass, Index first, Index count) {
  const AutoencoderKernels& kernel = *kernels().autoencoder;
  const auto in = [&](Index l) { return inputs_[l].rows(first, count); };
  const auto errors = [&](Index l) { return errors_[l].rows(first, count); };
  const Index last = Index(layers_.size()) - 1, d = x_.cols;

  thread_local Buffer<float> clean;
  Rows targets = in(0);
  if (pass.noise > 0) targets.data = clean.reserve(count * targets.stride);
  gather(pass.rows + first, targets);
  for (Index i = 0; pass.noise > 0 && i < count; ++i) {
    float* noisy = row_of(in(0), i);
    kernels().f32.gaussians(pass.seed, std::uint32_t(first + i), d, pass.noise, noisy);
    kernels().f32.subtract(row_of(targets, i), noisy, d, noisy);
    noisy[d] = 1;
  }

  for (Index l = 0; l < last; ++l) {
    const Rows out = in(l + 1);
    const Activation activation = activation_after(l);
    layers_[l].forward(in(l), out);
    for (Index i = 0; i < count; ++i) kernel.activate.f32(activation, row_of(out, i), out.cols);
  }
  layers_[last].forward(in(last), errors(last));
  double loss = 0;
  for (Index i = 0; i < count; ++i) {
    loss += kernel.residual(row_of(errors(last), i), row_of(targets, i), d);
  }

  for (Index l = last; pass.backward && l > 0; --l) {
    const Rows values = in(l), back = errors(l - 1);
    const Activation activation = activation_after(l - 1);
    layers_[l].backward(errors(l), back);
    for (Index i = 0; i < count; ++i) {
      kernel.chain(activation, row_of(values, i), row_of(back, i), back.cols);
    }
  }
  for (Index l = 0; pass.backward && l <= last; ++l) {
    layers_[l].measure_group(first, in(l), errors(l));
  }
  return loss;
}

// With the `operations` of the pass, each group falls to the thread that computed it.
void Trainer::round_batch(Index rows, double operations) {
  if (std::none_of(layers_.begin(), layers_.end(), std::mem_fn(&Layer::rounded))) return;
  for (Layer& layer : layers_) layer.settle_units(rows);
  parallel_ranges(rows, kGroupRows, operations, [&](Index first, Index count) {
    for (Index l = 0; l < Index(layers_.size()); ++l) {
      layers_[l].round_group(first, inputs_[l].rows(first, count), errors_[l].rows(first, count));
    }
  });
}

// Going backward, it leaves all that the gradients need.
double Trainer::propagate(const Pass& pass) {
  if (pass.backward) {
    for_each_panel(&Layer::transposed_panels, 16,
                   [&](Index l, Index panel) { layers_[l].transpose(panel); });
  }
  const double operations = 4 * weight_count_ * pass.count;
  parallel_ranges(pass.count, kGroupRows, operations, [&](Index first, Index count) {
    losses_[first / kGroupRows] = propagate_group(pass, first, count);
  });
  if (pass.backward) round_batch(pass.count, operations);
  return std::accumulate(losses_.begin(), losses_.begin() + ceil_div(pass.count, kGroupRows), 0.0);
}

double Trainer::step(const Index* rows, Index count, double rate, double noise,
                     std::uint64_t seed) {
  const double loss = propagate({rows, count, true, noise, seed});
  // The moments start at zero; the rate and epsilon take up the corrections for that.
  const double steps = double(++steps_);
  const double root = std::sqrt(1 - std::pow(kAdamSquareDecay, steps));
  const AdamStep adam{float(2.0 / count),
                      float(rate * root / (1 - std::pow(kAdamMeanDecay, steps))),
                      float(kAdamEpsilon * root)};
  for_each_panel(&Layer::panels, 2.0 * count + 64, [&](Index l, Index panel) {
    const Rows inputs = inputs_[l].rows(0, count);
    // Adam moves every weight by about the rate, so an output moves in step with the number of its
    // inputs.
    AdamStep own = adam;
    own.rate *= std::min(1.0, 4096.0 / inputs.cols);
    layers_[l].descend(panel, inputs, errors_[l].rows(0, count), own);
  });
  return loss;
}

double Trainer::loss(const Index* rows, Index count) {
  double sum = 0;
  for (Index i = 0; i < count; i += batch_) {
    sum += propagate({rows + i, std::min(batch_, count - i), false});
    Call::checkpoint();
  }
  return sum;
}

NetworkWeights Trainer::gradient(const Index* rows, Index count) {
  propagate({rows, count, true});
  NetworkWeights result = weights();
  for_each_panel(&Layer::panels, 2.0 * count, [&](Index l, Index panel) {
    layers_[l].gradient(panel, inputs_[l].rows(0, count), errors_[l].rows(0, count), result[l]);
  });
  return result;
}

NetworkWeights Trainer::weights() const {
  NetworkWeights result;
  for (const Layer& layer : layers_) result.push_back(layer.weights());
  return result;
}

}  // namespace dimfold
