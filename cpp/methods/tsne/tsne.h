// t-SNE: a map whose Student-t affinities Q minimise KL(P | Q) for the affinities P of the data.
#pragma once

#include "methods/tsne/affinities.h"

namespace dimfold::tsne {

struct Options {
  double exaggeration = 12, early_rate = 50, late_rate = 50;
  double angle = 0.5;  // 0 sums over all pairs
  Index max_iter = 1000, patience = 300;
  double min_gradient = 1e-7;
};

struct Fit {
  Matrix map;
  double divergence = 0;
  Index iterations = 0;
};

// Starts with a standard deviation of 1e-4. Axes beyond the rank of the data are random.
Matrix random_start(Index rows, Index axes, std::uint64_t seed);
Matrix principal_start(const View& data, Index axes);

Fit optimise(Affinities joint, const View& start, const Options& options);

// The gradient of the divergence at `map`, and the divergence.
std::pair<Matrix, double> gradient_at(Affinities joint, const View& map, double angle);

// Positions for new points that have these neighbours on a fixed map. Each minimises its own
// divergence, whatever the others are. One at distance 0 from a neighbour takes its position.
Matrix place(const Neighbours& neighbours, const View& map, double perplexity, double angle);

}  // namespace dimfold::tsne
