#include "methods/autoencoder/layer.h"

#include "kernels/dispatch.h"

namespace dimfold {
namespace {

// Below the least size, rounding the factors costs more than it saves. A line of n entries is
// rounded to about sqrt(n) / 100,000 of their size, which sets the most.
constexpr Index kLeastRounded = 48, kMostRounded = 1 << 14;
constexpr Index kWidestPanel = 48;

const AutoencoderKernels& own() { return *kernels().autoencoder; }

Index pairs(Index count) { return ceil_div(count, 2); }

// out = a B. The bias, if any, is the row that follows B among the float weights.
void multiply_panels(const Rows& a, const Panels<float>& b, bool biased, const Rows& out) {
  for (Index p = 0; p < b.count(); ++p) {
    const float* bias = biased ? b.data(p) + a.cols * b.width(p) : nullptr;
    kernels().f32.product({a.data, a.stride, 1, b.data(p), b.width(p), out.data + b.first(p),
                           out.stride, a.rows, b.cols(p), a.cols, Update::assign, bias});
  }
}

void multiply_panels(const Rows& a, const Panels<Pair>& b, const Panels<float>* biased,
                     const Rows& out) {
  thread_local Buffer<Pair> left;
  thread_local Buffer<float> units;
  const Index depth = pairs(a.cols), stride = padded_stride<Pair>(depth);
  own().round_rows(a, left.reserve(a.rows * stride), stride, units.reserve(a.rows));
  for (Index p = 0; p < b.count(); ++p) {
    const float* bias = biased ? biased->data(p) + a.cols * b.width(p) : nullptr;
    // The next panel was last written by another core, or has left this one's cache.
    const Index steps = std::max<Index>(a.rows / kernels().tile_rows, 1);
    Prefetch next{reinterpret_cast<std::uintptr_t>(b.data((p + 1) % b.count())),
                  std::uintptr_t(std::min<Index>(b.width(p) * Index{sizeof(Pair)} / steps, 64))};
    own().pair_product({left.data(), stride, 1, b.data(p), b.width(p), out.data + b.first(p),
                        out.stride, a.rows, b.cols(p), depth, Update::assign, bias, &next,
                        units.data(), b.units(p)});
  }
}

}  // namespace

Sheet::Sheet(Index rows, Index cols) : cols_(cols), stride_(padded_stride<float>(cols + 1)) {
  require_memory(4.0 * double(rows) * double(stride_));
  std::fill_n(storage_.reserve(rows * stride_), rows * stride_, 0.0f);
}

template <class T>
Panels<T>::Panels(Index depth, Index cols)
    : depth_(depth), cols_(cols), full_(kernels().f32.panel_width), lanes_(kernels().f32.lanes) {
  const Index padded = round_up(cols, lanes_);
  std::fill_n(values_.reserve(depth * padded), depth * padded, T{});
  if constexpr (std::is_same_v<T, Pair>) units_.reserve(padded);
}

BatchColumns::BatchColumns(Index batch, Index cols)
    : cols_(cols), squares_(ceil_div(batch, kGroupRows), cols), panels_(pairs(batch), cols) {}

void BatchColumns::measure(Index first_row, const Rows& group) {
  own().column_squares({group.data, group.rows, cols_, group.stride},
                       squares_.rows(first_row / kGroupRows, 1).data);
}

void BatchColumns::settle(Index rows) {
  own().column_units(squares_.rows(0, ceil_div(rows, kGroupRows)), panels_.units(0));
}

void BatchColumns::round(Index first_row, const Rows& group, bool shared) {
  own().round_columns({group.data, group.rows, cols_, group.stride}, panels_.units(0),
                      panels_.data(0), panels_.depth(), first_row / 2, shared);
}

Layer::Layer(const LayerWeights& start, Index batch, bool may_round, bool passes_back, bool shared)
    : inputs_(start.rows() - 1),
      outputs_(start.cols()),
      rounded_(may_round && std::min({inputs_, outputs_, batch}) >= kLeastRounded &&
               std::max({inputs_, outputs_, batch}) <= kMostRounded),
      shared_(shared),
      weights_(inputs_ + 1, outputs_),
      moments_(2 * (inputs_ + 1), outputs_) {
  if (rounded_) {
    rounded_weights_ = {pairs(inputs_), outputs_};
    batch_inputs_ = {batch, inputs_ + 1};
    batch_errors_ = {batch, outputs_};
    if (passes_back) rounded_transposed_ = {pairs(outputs_), inputs_};
  } else if (passes_back) {
    transposed_ = {outputs_, inputs_};
  }
  for (Index p = 0; p < panels(); ++p) {
    View(start).load(0, weights_.first(p), inputs_ + 1, weights_.cols(p), weights_.data(p),
                     weights_.width(p));
    round_weights(p);
  }
}

LayerWeights Layer::weights() const {
  LayerWeights result = allocate<float>(inputs_ + 1, outputs_);
  for (Index p = 0; p < panels(); ++p) {
    for (Index i = 0; i <= inputs_; ++i) {
      std::copy_n(weights_.data(p) + i * weights_.width(p), weights_.cols(p),
                  &result(i, weights_.first(p)));
    }
  }
  return result;
}

void Layer::round_panel(const Rows& from, Panels<Pair>& to, Index panel) const {
  float squares[kWidestPanel];
  own().column_squares(from, squares);
  own().column_units({squares, 1, from.cols, 0}, to.units(panel));
  own().round_columns(from, to.units(panel), to.data(panel), to.depth(), 0, shared_);
}

void Layer::round_weights(Index panel) {
  const Index width = weights_.width(panel);
  if (rounded_) round_panel({weights_.data(panel), inputs_, width, width}, rounded_weights_, panel);
}

void Layer::forward(const Rows& in, const Rows& out) const {
  if (rounded_) return multiply_panels(in, rounded_weights_, &weights_, out);
  multiply_panels(in, weights_, true, out);
}

Index Layer::transposed_panels() const {
  return rounded_ ? rounded_transposed_.count() : transposed_.count();
}

// A rounded layer starts from its rounded weights, so that the floats stay with one core.
void Layer::transpose(Index panel) {
  thread_local Buffer<float> staging;
  alignas(64) float restored[kWidestPanel * kWidestPanel];
  const Index first = weights_.first(panel);
  const Index cols = std::min(kernels().f32.panel_width, inputs_ - first);
  const Index width = round_up(cols, kernels().f32.lanes);
  float* out = rounded_ ? staging.reserve(outputs_ * width) : transposed_.data(panel);
  for (Index p = 0; p < panels(); ++p) {
    const Index stride = weights_.width(p);
    if (rounded_) {
      own().restore_columns(rounded_weights_.data(p) + first / 2 * stride,
                            rounded_weights_.units(p), {restored, cols, stride, stride});
    }
    const View part(rounded_ ? restored : weights_.data(p) + first * stride, cols, weights_.cols(p),
                    stride);
    part.transposed().load(0, 0, part.cols, cols, out + weights_.first(p) * width, width);
  }
  if (rounded_) round_panel({out, outputs_, width, width}, rounded_transposed_, panel);
}

void Layer::backward(const Rows& out_errors, const Rows& in_errors) const {
  if (rounded_) return multiply_panels(out_errors, rounded_transposed_, nullptr, in_errors);
  multiply_panels(out_errors, transposed_, false, in_errors);
}

void Layer::measure_group(Index first_row, const Rows& in, const Rows& errors) {
  if (!rounded_) return;
  batch_inputs_.measure(first_row, in);
  batch_errors_.measure(first_row, errors);
}

void Layer::settle_units(Index rows) {
  if (!rounded_) return;
  batch_inputs_.settle(rows);
  batch_errors_.settle(rows);
}

void Layer::round_group(Index first_row, const Rows& in, const Rows& errors) {
  if (!rounded_) return;
  batch_inputs_.round(first_row, in, shared_);
  batch_errors_.round(first_row, errors, shared_);
}

// Calls use(first_row, rows, tile) on square tiles of the panel's gradient, while they are in L1.
// The errors are zero beyond their last column, so the padding of the weights stays zero.
template <class Use>
void Layer::for_each_gradient(Index panel, const Rows& in, const Rows& errors,
                              const Use& use) const {
  alignas(64) float tile[kWidestPanel * kWidestPanel];
  const Panels<Pair>&left = batch_inputs_.panels(), &right = batch_errors_.panels();
  const Index width = weights_.width(panel), height = kernels().f32.panel_width;
  const Rows part{errors.data + weights_.first(panel), errors.rows, width, errors.stride};
  const Index depth = rounded_ ? pairs(in.rows) : in.rows;
  const Index steps = height / kernels().tile_rows * depth;
  const Index step =
      std::min<Index>(ceil_div(2 * height * width * Index{sizeof(float)}, steps), 64);
  for (Index i = 0, p = 0; i <= inputs_; i += height, ++p) {
    const Index rows = std::min(height, inputs_ + 1 - i);
    Prefetch moments{reinterpret_cast<std::uintptr_t>(moments_.data(panel) + 2 * i * width),
                     std::uintptr_t(step)};
    if (rounded_) {
      own().pair_product({left.data(p), 1, left.width(p), right.data(panel), width, tile, width,
                          rows, width, depth, Update::assign, nullptr, &moments, left.units(p),
                          right.units(panel)});
    } else {
      kernels().f32.product({in.data + i, 1, in.stride, part.data, part.stride, tile, width, rows,
                             width, depth, Update::assign, nullptr, &moments, nullptr, nullptr});
    }
    use(i, rows, tile);
  }
}

void Layer::descend(Index panel, const Rows& in, const Rows& errors, const AdamStep& step) {
  const Index width = weights_.width(panel);
  for_each_gradient(panel, in, errors, [&](Index first, Index rows, const float* tile) {
    own().adam(step, tile, rows * width, weights_.data(panel) + first * width,
               moments_.data(panel) + 2 * first * width);
  });
  round_weights(panel);
}

void Layer::gradient(Index panel, const Rows& in, const Rows& errors, LayerWeights& out) const {
  for_each_gradient(panel, in, errors, [&](Index first, Index rows, const float* tile) {
    for (Index i = 0; i < rows; ++i) {
      std::copy_n(tile + i * weights_.width(panel), weights_.cols(panel),
                  &out(first + i, weights_.first(panel)));
    }
  });
}

}  // namespace dimfold
