// New points on a fixed map.
#include "methods/tsne/tree.h"
#include "methods/tsne/tsne.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold::tsne {
namespace {

constexpr int kSteps = 100;
constexpr float kRate = 0.2f, kMomentum = 0.7f;

// The neighbour that has the most affinity near it. A mean could fall between two clusters.
Index central_neighbour(const Affinities& affinities, Index row, Index count, const Points& map) {
  const std::int32_t* columns = affinities.columns.data() + affinities.starts[row];
  const float* weights = affinities.weights.data() + affinities.starts[row];
  Index best = 0;
  float most = 0;
  for (Index i = 0; i < count; ++i) {
    float sum = 0;
    for (Index j = 0; j < count; ++j) {
      sum += weights[j] / (1 + (map.row(columns[i]) - map.row(columns[j])).squaredNorm());
    }
    if (sum > most) most = sum, best = i;
  }
  return columns[best];
}

// Moves up to one group of points down the gradient of sum p log(p / w) + log(sum of w).
void settle(const std::int32_t* members, Index count, const Affinities& affinities,
            const Points& map, const Tree& tree, double angle, Points& points) {
  constexpr Index kMost = 4 * kMapGroup;
  const MapKernels& kernel = kernels_of(map);
  const Index stride = map.cols(), axes = axes_of(map);
  float y[kMost], targets[kMost], sums[kMost], gains[kMost], zoom[kMapGroup];
  float attraction[kMost] = {}, repulsion[kMost] = {}, velocity[kMost] = {}, origin[kMapGroup] = {};
  std::fill_n(gains, kMost, 1.0f), std::fill_n(zoom, kMapGroup, 1.0f);
  for (Index i = 0; i < kMapGroup; ++i) {
    std::copy_n(&points(members[std::min(i, count - 1)], 0), stride, y + i * stride);
  }
  thread_local Order lists;
  for (int step = 0; step < kSteps; ++step) {
    for (Index i = 0; i < kMapGroup; ++i) {
      const float* point = y + std::min(i, count - 1) * stride;
      for (Index a = 0; a < axes; ++a) targets[a * kMapGroup + i] = point[a];
    }
    kernel.repel_apart(tree.job(angle, targets, lists, sums));
    for (Index i = 0; i < count; ++i) {
      for (Index a = 0; a < axes; ++a) {
        repulsion[i * stride + a] = sums[a * kMapGroup + i] / sums[axes * kMapGroup + i];
      }
      kernel.attract({&affinities.starts[members[i]], affinities.columns.data(),
                      affinities.weights.data(), 1, y + i * stride, map.data(),
                      attraction + i * stride});
    }
    kernels().tsne->descend({kMapGroup * stride, y, attraction, repulsion, 1, 1, kRate, kMomentum,
                             origin, zoom, velocity, gains, y});
  }
  for (Index i = 0; i < count; ++i) std::copy_n(y + i * stride, stride, &points(members[i], 0));
}

}  // namespace

Matrix place(const Neighbours& neighbours, const View& given, double perplexity, double angle) {
  const Index count = neighbours.indices.rows(), k = neighbours.indices.cols();
  const Points map = to_points(given);
  if (count == 0) return Matrix(0, given.cols);
  Tree tree(given.rows);
  tree.regroup(map);
  tree.refit(map);
  const Affinities affinities = conditional_affinities(neighbours, perplexity);
  Points points = allocate<float>(count, map.cols());
  parallel_ranges(count, 256, 50.0 * count * k * k, [&](Index first, Index rows) {
    for (Index i = first; i < first + rows; ++i) {
      const bool known = neighbours.distances(i, 0) == 0;
      points.row(i) =
          map.row(known ? neighbours.indices(i, 0) : central_neighbour(affinities, i, k, map));
    }
  });
  Tree grouping(count);  // points that start together open the same cells
  grouping.regroup(points);
  Order moving;
  for (const std::int32_t i : grouping.order()) {
    if (neighbours.distances(i, 0) > 0) moving.push_back(i);
  }
  parallel_ranges(moving.size(), kMapGroup, 3e5 * moving.size(), [&](Index first, Index rows) {
    Call::report("placing", double(first) / double(moving.size()));
    settle(&moving[first], rows, affinities, map, tree, angle, points);
  });
  return to_dense(View(points).block(0, 0, count, given.cols));
}

}  // namespace dimfold::tsne
