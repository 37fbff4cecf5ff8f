#include "methods/kernel_pca/map.h"

namespace dimfold {

template <class T>
KernelMap<T>::KernelMap(const Kernel& kernel, const View& points, const View& weights,
                        const Vector& centre, const Vector& bias, bool triangular)
    : basis_(kernel, points),
      depth_(triangular ? 48 : kTile),
      weights_(ceil_div(points.rows, depth_)) {
  if (weights.rows != points.rows || centre.size() != points.rows ||
      (bias.size() && bias.size() != weights.cols)) {
    throw std::invalid_argument("the weights do not fit the points");
  }
  bias_ = -product(View(centre).transposed(), weights);
  if (bias.size()) bias_ += bias.transpose();
  for (Index first = 0; first < points.rows && outputs() > 0; first += depth_) {
    const Index skipped = triangular ? std::max<Index>(first - 1, 0) : 0;
    weights_[first / depth_].assign(
        weights.block(first, skipped, std::min(depth_, points.rows - first), outputs() - skipped));
  }
}

template <class T>
bool KernelMap<T>::apply(const View& x, Block<T> z) const {
  if (x.rows == 0 || outputs() == 0) return require_finite(x), true;
  // A task is a block of rows against a run of tiles. A few rows are shared out by their runs.
  const Index height = even_step(x.rows, 96, 24), blocks = ceil_div(x.rows, height);
  const Index tiles = ceil_div(basis_.size(), kTile);
  const Index wanted = std::max(ceil_div(16, blocks), Index(row_cost() * height / 4e9));
  const Index run = ceil_div(tiles, wanted), runs = ceil_div(tiles, run);
  struct State {
    typename KernelBasis<T>::Rows rows;
    Buffer<T> tile;
    Dense<T> sum;
    Index task;
  };
  std::atomic<bool> finite_rows{true}, finite{true};
  const auto compute = [&](Index task, State& state) {
    const Index first = task / runs * height, count = std::min(height, x.rows - first);
    basis_.stage(x.middle_rows(first, count), state.rows);
    if (!state.rows.finite) finite_rows = false;
    T* tile = state.tile.reserve(count * kTile);
    state.task = task;
    state.sum.setZero(count, outputs());
    for (Index t = task % runs * run, end = std::min(t + run, tiles); t < end; ++t) {
      basis_.fill(state.rows, t * kTile, tile);
      for (Index j = 0; j < std::min(kTile, basis_.size() - t * kTile); j += depth_) {
        const Packed<T>& weights = weights_[(t * kTile + j) / depth_];
        weights.multiply(tile + j, kTile, 0, weights.depth(), state.sum.rightCols(weights.cols()),
                         Update::add);
      }
    }
  };
  const auto merge = [&](const State& state) {
    for (Index i = 0; i < state.sum.rows(); ++i) {
      T* to = z.row(state.task / runs * height + i);
      const T* from = &state.sum(i, 0);
      if (state.task % runs == 0) std::copy_n(bias_.data(), z.cols, to);
      int overflows = 0;
      for (Index j = 0; j < z.cols; ++j) overflows |= (to[j] += from[j]) * 0 != 0;
      if (overflows) finite = false;
    }
  };
  // Reading the points costs as much as a dozen rows do.
  const double operations = row_cost() * (x.rows + 12);
  if (runs > 1) {
    ordered_reduce<State>(blocks * runs, operations, compute, merge);
  } else {
    std::vector<State> states(team_size(blocks, operations));
    parallel_for(blocks, int(states.size()), [&](Index task, int member) {
      compute(task, states[member]);
      merge(states[member]);
    });
  }
  if (!finite_rows) require_finite(x);
  return finite;
}

template class KernelMap<float>;
template class KernelMap<double>;

}  // namespace dimfold
