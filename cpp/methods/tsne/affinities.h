// The probabilities with which points choose their neighbours.
#pragma once

#include <vector>

#include "kernels/tsne.h"
#include "methods/tsne/neighbours.h"

namespace dimfold::tsne {

using Order = std::vector<std::int32_t>;  // the old number of each new position

// Compressed rows, each padded to whole groups with entries of weight 0.
struct Affinities {
  std::vector<Index> starts;
  Buffer<std::int32_t> columns;
  Buffer<float> weights;

  Index rows() const { return Index(starts.size()) - 1; }
  Index entries() const { return starts.back(); }
};

// p(j | i): a Gaussian over each row's neighbours, as wide as the perplexity asks.
Affinities conditional_affinities(const Neighbours& neighbours, double perplexity);

// (p(j | i) + p(i | j)) / 2n, which sums to 1.
Affinities joint_affinities(const Affinities& conditional);

// The same square matrix with its rows and columns in a new order.
Affinities reordered(const Affinities& matrix, const Order& order);

// How distances become affinities.
struct Neighbourhood {
  Metric metric;
  Index count;
  double perplexity;

  Affinities joint(const View& data) const {
    const Affinities conditional =
        conditional_affinities(neighbours_within(data, metric, count), perplexity);
    return joint_affinities(conditional);
  }
};

}  // namespace dimfold::tsne
