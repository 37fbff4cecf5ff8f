// The points of a map, and the Barnes-Hut tree that sums their repulsion.
#pragma once

#include "kernels/dispatch.h"
#include "methods/tsne/affinities.h"

namespace dimfold::tsne {

// A row of 2 or 4 floats for each point, and rows of zeros up to a whole group. A line is held as a
// plane, and no force moves it off its axis.
using Points = Dense<float>;

// Throws unless `map` has 1 to 3 columns of finite numbers whose forces float32 can hold.
Points to_points(const View& map);

inline int axes_of(const Points& points) { return points.cols() == 2 ? 2 : 3; }

inline const MapKernels& kernels_of(const Points& points) {
  return axes_of(points) == 2 ? kernels().tsne->plane : kernels().tsne->space;
}

// A k-d tree whose leaves are full groups, all but the last.
class Tree {
 public:
  explicit Tree(Index count);

  // Groups nearby points. As they move the grouping loses speed, but no accuracy.
  void regroup(const Points& points);
  // Takes up the present positions. Call it before `repel`, and after `regroup`.
  void refit(const Points& points);

  // Nearby points are mostly near in this order.
  const Order& order() const { return order_; }
  const MapCell& root() const { return cells_[0]; }

  // Sets each row of `forces` to the sum of w q d over the other points, and returns that of all w.
  double repel(double angle, Points& forces) const;
  // The kernel's job for these targets. `lists` is grown to fit.
  Repulsion job(double angle, const float* targets, Order& lists, float* sums) const;

 private:
  struct Span {
    Index first, count;
  };
  Index split(const Points& points, Span span, std::uint64_t* keys);
  Index leaf_size(Index leaf) const { return std::min(kMapGroup, count_ - leaf * kMapGroup); }

  Index count_, leaf_count_;
  int axes_ = 2;
  Order order_, cell_of_leaf_;
  std::vector<MapCell> cells_;
  Buffer<float> leaves_;
};

}  // namespace dimfold::tsne
