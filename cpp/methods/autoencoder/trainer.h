// Steps of Adam on the squared reconstruction error of a batch of rows.
#pragma once

#include <vector>

#include "methods/autoencoder/layer.h"

namespace dimfold {

// The encoder's layers and then as many of the decoder's. The last of each half is linear.
using NetworkWeights = std::vector<LayerWeights>;

// A step has four parallel loops: over panels of the transposed weights, over groups of rows, which
// go forward and back through all layers, over the groups again to round them, and over panels of
// the weights. No sum is shared between tasks, so any number of threads gives the same bits.
class Trainer {
 public:
  // The network sees the rows of x times `factors`. No batch may exceed `batch` rows.
  Trainer(View x, Vector factors, const NetworkWeights& start, Activation activation, Index batch,
          bool may_round);

  // These return the sum of the squared errors of the listed rows. `step` adds Gaussian noise of
  // this deviation to the inputs alone, and measures before it moves the weights.
  double step(const Index* rows, Index count, double rate, double noise, std::uint64_t seed);
  double loss(const Index* rows, Index count);

  // Of half the sum of the squared errors.
  NetworkWeights gradient(const Index* rows, Index count);
  NetworkWeights weights() const;

 private:
  struct Pass {
    const Index* rows;
    Index count;
    bool backward;
    double noise = 0;
    std::uint64_t seed = 0;
  };

  double propagate(const Pass& pass);
  double propagate_group(const Pass& pass, Index first, Index count);
  void round_batch(Index rows, double operations);
  void gather(const Index* rows, const Rows& out) const;
  Activation activation_after(Index layer) const;
  template <class Body>
  void for_each_panel(Index (Layer::*panels)() const, double operations_per_weight,
                      const Body& body);

  View x_;
  Vector factors_;
  Activation activation_;
  Index batch_, steps_ = 0;
  double weight_count_ = 0;
  std::vector<Layer> layers_;
  std::vector<Sheet> inputs_, errors_;  // of each layer; the inputs end in a column of ones
  std::vector<double> losses_;          // of each group of rows
};

}  // namespace dimfold
