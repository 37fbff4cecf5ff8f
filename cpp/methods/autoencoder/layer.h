// One dense layer in training: its weights, Adam's moments and the three products of a step.
#pragma once

#include "kernels/autoencoder.h"
#include "linalg/view.h"

namespace dimfold {

// One row per input, then the row of biases.
using LayerWeights = Dense<float>;

// Enough rows to pay for streaming the weights, and few enough to give a batch several tasks.
constexpr Index kGroupRows = 32;

// Zeroed rows with room for one more column, each starting on a cache line.
class Sheet {
 public:
  Sheet() = default;
  Sheet(Index rows, Index cols);
  Rows rows(Index first, Index count) const {
    return {storage_.data() + first * stride_, count, cols_, stride_};
  }

 private:
  Index cols_ = 0, stride_ = 0;
  Buffer<float> storage_;
};

// A matrix cut into the column panels that the product kernel reads, as floats or int16 pairs.
template <class T>
class Panels {
 public:
  Panels() = default;
  Panels(Index depth, Index cols);

  Index depth() const { return depth_; }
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

// The columns of a batch as panels of pairs. Each group of rows is measured and then rounded by the
// core that computed it, so that only the pairs pass between cores.
class BatchColumns {
 public:
  BatchColumns() = default;
  BatchColumns(Index batch, Index cols);

  void measure(Index first_row, const Rows& group);
  void settle(Index rows);  // once all groups are measured
  void round(Index first_row, const Rows& group, bool shared);
  const Panels<Pair>& panels() const { return panels_; }

 private:
  Index cols_ = 0;
  Sheet squares_;  // a row for each group
  Panels<Pair> panels_;
};

// Every method uses one thread. Calls on different rows, or different panels, may run at once.
class Layer {
 public:
  // With `may_round`, products large enough to gain by it are done in int16. `shared` says that
  // several cores will work on the layer, and changes no result.
  Layer(const LayerWeights& start, Index batch, bool may_round, bool passes_back, bool shared);

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }
  LayerWeights weights() const;

  // out = in W + bias.
  void forward(const Rows& in, const Rows& out) const;

  // in_errors = out_errors W', once every panel of W' is up to date.
  Index transposed_panels() const;
  void transpose(Index panel);
  void backward(const Rows& out_errors, const Rows& in_errors) const;

  // The gradient is [in 1]' errors over a whole batch. It needs these three steps of BatchColumns.
  void measure_group(Index first_row, const Rows& in, const Rows& errors);
  void settle_units(Index rows);
  void round_group(Index first_row, const Rows& in, const Rows& errors);
  bool rounded() const { return rounded_; }

  Index panels() const { return weights_.count(); }
  void descend(Index panel, const Rows& in, const Rows& errors, const AdamStep& step);
  void gradient(Index panel, const Rows& in, const Rows& errors, LayerWeights& out) const;

 private:
  template <class Use>
  void for_each_gradient(Index panel, const Rows& in, const Rows& errors, const Use& use) const;
  void round_weights(Index panel);
  void round_panel(const Rows& from, Panels<Pair>& to, Index panel) const;

  Index inputs_, outputs_;
  bool rounded_, shared_;
  Panels<float> weights_, moments_, transposed_;
  Panels<Pair> rounded_weights_, rounded_transposed_;
  BatchColumns batch_inputs_, batch_errors_;
};

}  // namespace dimfold
