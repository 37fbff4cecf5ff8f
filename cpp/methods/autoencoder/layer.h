// One dense layer in training: its weights, Adam's moments and the three products of a step.
#pragma once

#include "kernels/autoencoder.h"
#include "linalg/view.h"

namespace dimfold {

// One row per input, then the row of biases.
using LayerWeights = Dense<float>;

// Zeroed rows with room for one more column, each starting on a cache line.
class Sheet {
 public:
  Sheet(Index rows, Index cols);
  Rows rows(Index first, Index count) const {
    return {storage_.data() + first * stride_, count, cols_, stride_};
  }

 private:
  Index cols_, stride_;
  Buffer<float> storage_;
};

// A matrix cut into the column panels that the product kernel reads, as floats or int16 pairs.
template <class T>
class Panels {
 public:
  Panels() = default;
  Panels(Index depth, Index cols);

  Index count() const { return ceil_div(cols_, full_); }
  Index first(Index panel) const { return panel * full_; }
  Index cols(Index panel) const { return std::min(full_, cols_ - first(panel)); }
  Index width(Index panel) const { return round_up(cols(panel), lanes_); }
  T* data(Index panel) const { return values_.data() + first(panel) * depth_; }
  float* units(Index panel) const { return units_.data() + first(panel); }  // of pairs

 private:
  Index depth_ = 0, cols_ = 0, full_ = 1, lanes_ = 1;
  Buffer<T> values_;
  Buffer<float> units_;
};

// Every method uses one thread. Calls on different rows, or different panels, may run at once.
class Layer {
 public:
  // With `may_round`, products large enough to gain by it are done in int16.
  Layer(const LayerWeights& start, Index batch, bool may_round, bool passes_back);

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }
  LayerWeights weights() const;

  // out = in W + bias.
  void forward(const Rows& in, const Rows& out) const;

  // in_errors = out_errors W', once every panel of W' is up to date.
  Index transposed_panels() const;
  void transpose(Index panel);
  void backward(const Rows& out_errors, const Rows& in_errors) const;

  // The gradient is [in 1]' errors over a whole batch. Every panel of [in 1] is staged first.
  Index input_panels() const { return rounded_inputs_.count(); }
  void stage_inputs(Index panel, const Rows& in);
  Index panels() const { return weights_.count(); }
  void descend(Index panel, const Rows& in, const Rows& errors, const AdamStep& step);
  void gradient(Index panel, const Rows& in, const Rows& errors, LayerWeights& out) const;

 private:
  template <class Use>
  void for_each_gradient(Index panel, const Rows& in, const Rows& errors, const Use& use) const;
  void round_weights(Index panel);

  Index inputs_, outputs_;
  bool rounded_;
  Panels<float> weights_, moments_, transposed_;
  Panels<Pair> rounded_weights_, rounded_transposed_, rounded_inputs_;
};

}  // namespace dimfold
