#include "methods/tsne/tree.h"

#include <numeric>
#include <stdexcept>

#include "methods/tsne/select.h"
#include "runtime/parallel.h"

namespace dimfold::tsne {
namespace {

// Integers in the order of the floats.
std::uint32_t rank_of(float value) {
  const auto bits = Eigen::numext::bit_cast<std::uint32_t>(value);
  return bits ^ (-(bits >> 31) | 0x80000000u);
}

}  // namespace

Points to_points(const View& map) {
  if (map.rows < 1 || map.cols < 1 || map.cols > 3) {
    throw std::invalid_argument("a map must have points of 1 to 3 coordinates");
  }
  if (const double largest = require_finite(map); largest > 1e9) {
    throw std::invalid_argument("the coordinates of a map must be at most 1e9 in size, got " +
                                std::to_string(largest));
  }
  Points points = zeros<float>(round_up(map.rows, kMapGroup), map.cols == 3 ? 4 : 2);
  copy(map, Block<float>(points).block(0, 0, map.rows, map.cols));
  return points;
}

Tree::Tree(Index count)
    : count_(count),
      leaf_count_(ceil_div(count, kMapGroup)),
      order_(count),
      cell_of_leaf_(leaf_count_),
      cells_(2 * leaf_count_ - 1) {
  std::iota(order_.begin(), order_.end(), 0);
}

// Cuts the longest side near its middle, which keeps cells compact, and returns the count below the
// cut. Each part gets whole groups, and an eighth of them at least, which bounds the depth.
Index Tree::split(const Points& points, Span span, std::uint64_t* keys) {
  std::int32_t* members = order_.data() + span.first;
  int axis = 0;
  float longest = -1, middle = 0;
  for (int a = 0; a < axes_; ++a) {
    float low = points(members[0], a), high = low;
    for (Index i = 1; i < span.count; ++i) {
      low = std::min(low, points(members[i], a)), high = std::max(high, points(members[i], a));
    }
    if (high - low > longest) axis = a, longest = high - low, middle = (low + high) / 2;
  }
  Index below = 0;
  for (Index i = 0; i < span.count; ++i) {
    const float value = points(members[i], axis);
    keys[i] = std::uint64_t{rank_of(value)} << 32 | std::uint32_t(members[i]);
    below += value < middle;
  }
  const Index groups = ceil_div(span.count, kMapGroup), fewest = ceil_div(groups, 8);
  below = kMapGroup * std::clamp((below + kMapGroup / 2) / kMapGroup, fewest, groups - fewest);
  select(keys, keys + below, keys + span.count);
  for (Index i = 0; i < span.count; ++i) members[i] = std::int32_t(keys[i] & 0xffffffff);
  return below;
}

void Tree::regroup(const Points& points) {
  axes_ = axes_of(points);
  std::vector<std::uint64_t> keys(count_);
  std::vector<Span> spans(cells_.size());
  spans[0] = {0, count_};
  for (Index first = 0, last = 1; first < last;) {  // one level of cells at a time
    Index next = last, members = 0;
    for (Index i = first; i < last; ++i) {
      if (spans[i].count > kMapGroup) {
        cells_[i].child = std::int32_t(next), next += 2, members += spans[i].count;
      } else {
        cells_[i].child = ~std::int32_t(spans[i].first / kMapGroup);
        cell_of_leaf_[~cells_[i].child] = std::int32_t(i);
      }
    }
    const Index grain = ceil_div(last - first, 64);
    parallel_ranges(last - first, grain, 200.0 * members, [&](Index offset, Index count) {
      for (Index i = first + offset; i < first + offset + count; ++i) {
        if (cells_[i].child < 0) continue;
        const Span span = spans[i];
        const Index below = split(points, span, keys.data() + span.first);
        spans[cells_[i].child] = {span.first, below};
        spans[cells_[i].child + 1] = {span.first + below, span.count - below};
      }
    });
    first = last, last = next;
  }
}

void Tree::refit(const Points& points) {
  const MapKernels& kernel = kernels_of(points);
  float* leaves = leaves_.reserve(leaf_count_ * axes_ * kMapGroup);
  parallel_ranges(leaf_count_, 128, 100.0 * count_, [&](Index first, Index count) {
    for (Index leaf = first; leaf < first + count; ++leaf) {
      kernel.fill_leaf(points.data(), &order_[leaf * kMapGroup], leaf_size(leaf),
                       leaves + leaf * axes_ * kMapGroup, cells_[cell_of_leaf_[leaf]]);
    }
  });
  kernel.join_cells(cells_.data(), cells_.size());
}

Repulsion Tree::job(double angle, const float* targets, Order& lists, float* sums) const {
  const Index cells = cells_.size();
  if (Index(lists.size()) < 3 * (cells + 2)) lists.resize(3 * (cells + 2));
  return {cells_.data(), cells, leaves_.data(), float(angle), targets, -1, lists.data(), sums};
}

double Tree::repel(double angle, Points& forces) const {
  constexpr Index kGrain = 16;
  const MapKernels& kernel = kernels_of(forces);
  std::vector<double> totals(ceil_div(leaf_count_, kGrain));
  parallel_ranges(leaf_count_, kGrain, 3000.0 * count_, [&](Index first, Index count) {
    thread_local Order lists;
    float sums[4 * kMapGroup];
    double total = 0;
    for (Index leaf = first; leaf < first + count; ++leaf) {
      Repulsion task = job(angle, leaves_.data() + leaf * axes_ * kMapGroup, lists, sums);
      task.own_leaf = leaf;
      kernel.repel(task);
      for (Index i = 0; i < leaf_size(leaf); ++i) {
        float* force = &forces(order_[leaf * kMapGroup + i], 0);
        for (int a = 0; a < axes_; ++a) force[a] = sums[a * kMapGroup + i];
        total += sums[axes_ * kMapGroup + i];
      }
    }
    totals[first / kGrain] = total;
  });
  return std::accumulate(totals.begin(), totals.end(), 0.0);
}

}  // namespace dimfold::tsne
