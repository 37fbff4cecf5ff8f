// A symmetric matrix as the tiles of its lower triangle.
#pragma once

#include "kernels/dispatch.h"
#include "methods/kernel_pca/kernel.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {

// The tiles of k(x, x). A source stages one band of rows, and then fills any of its tiles.
template <class T>
struct KernelSource {
  using Band = typename KernelBasis<T>::Rows;
  const View& x;
  KernelBasis<T> basis;

  double entry_cost() const { return 2.0 * x.cols + 32; }
  void stage(Index row, Index height, Band& band) const { basis.stage_own(x, row, height, band); }
  void fill(const Band& band, Index, Index col, T* tile) const { basis.fill(band, col, tile); }
};

// The tiles of a matrix that the caller holds.
struct MatrixSource {
  using Band = Index;
  const View& x;

  double entry_cost() const { return 16; }
  void stage(Index, Index height, Band& band) const { band = height; }
  void fill(Band height, Index row, Index col, double* tile) const {
    x.load(row, col, height, std::min(kTile, x.cols - col), tile, kTile);
  }
};

// It keeps the tiles that fit in `cache_bytes`, and makes the others again for each product. The
// result is the same either way.
template <class T, class Source>
class TiledMatrix {
 public:
  TiledMatrix(const Source& source, double cache_bytes) : source_(source), size_(source.x.rows) {
    const Index bands = ceil_div(size_, kTile);
    const Index most = std::clamp<Index>(Index(4e9 / (kArea * source.entry_cost())), 1, 8);
    kept_ = Index(std::min(double(slot(bands, 0)), cache_bytes / (kArea * sizeof(T))));
    try {
      cache_.reserve(kept_ * kArea);
    } catch (const std::bad_alloc&) {
      kept_ = 0;
    }
    require_memory(double(slot(bands, 0)) / most * 2 * sizeof(Strip));
    for (Index band = bands - 1; band >= 0; --band) {
      for (Index first = 0, step = even_step(band + 1, most); first <= band; first += step)
        strips_.push_back({band, first, std::min(first + step, band + 1)});
    }
    if (kept_ == 0) return;
    const Index tasks = strips_.size();
    std::vector<typename Source::Band> staged(
        tile_team(tasks, kept_ * kArea * source.entry_cost()));
    parallel_for(tasks, int(staged.size()), [&](Index task, int member) {
      const auto [band, first, end] = strips_[task];
      if (slot(band, first) >= kept_) return;
      if (member == 0) Call::report("kernel matrix", 1 - double(slot(band + 1, 0)) / kept_);
      source.stage(band * kTile, side(band), staged[member]);
      for (Index j = first; j < end && slot(band, j) < kept_; ++j)
        source.fill(staged[member], band * kTile, j * kTile, kept(band, j));
    });
  }

  // Per vector, in a block of 8.
  double cost() const {
    const double remade = std::max(square(size_) / 2 - double(kept_) * kArea, 0.0);
    return 4 * square(size_) + remade * source_.entry_cost() / 8;
  }

  // The rows of `in` times the matrix. A tile serves itself and its mirror while it is in the
  // cache. Sums within a strip are in T, and across strips in float64.
  Matrix times(const View& in) const {
    const Index width = round_up(in.rows, kernels_for<T>().lanes);
    Buffer<T> storage;
    T* vectors = storage.reserve(size_ * width);
    in.transposed().load(0, 0, size_, in.rows, vectors, width);
    Matrix sum = zeros(size_, width);
    ordered_reduce<State>(
        strips_.size(), cost() * width,
        [&](Index task, State& state) { multiply_strip(strips_[task], vectors, width, state); },
        [&](const State& state) {
          const auto add = [&](Index band, const T* from) {
            double* to = &sum(band * kTile, 0);
            for (Index i = 0, count = side(band) * width; i < count; ++i) to[i] += from[i];
          };
          const auto [band, first, end] = state.strip;
          add(band, state.own.data());
          for (Index j = first; j < std::min(end, band); ++j)
            add(j, state.mirrored.data() + (j - first) * kTile * width);
        });
    return to_dense(View(sum).block(0, 0, size_, in.rows).transposed());
  }

 private:
  static constexpr Index kArea = kTile * kTile;
  // The tiles [first, end) of one band of rows.
  struct Strip {
    Index band, first, end;
  };
  struct State {
    Strip strip;
    typename Source::Band band;
    Buffer<T> tile, own, mirrored;
  };

  static Index slot(Index band, Index j) { return band * (band + 1) / 2 + j; }
  Index side(Index band) const { return std::min(kTile, size_ - band * kTile); }
  T* kept(Index band, Index j) const { return cache_.data() + slot(band, j) * kArea; }

  void multiply_strip(Strip strip, const T* vectors, Index width, State& state) const {
    const auto& kernel = kernels_for<T>();
    const auto [band, first, end] = state.strip = strip;
    T *own = state.own.reserve(kTile * width),
      *mirrored = state.mirrored.reserve((end - first) * kTile * width);
    if (slot(band, end) > kept_) source_.stage(band * kTile, side(band), state.band);
    for (Index j = first; j < end; ++j) {
      const bool is_kept = slot(band, j) < kept_;
      T* tile = is_kept ? kept(band, j) : state.tile.reserve(kArea);
      if (!is_kept) source_.fill(state.band, band * kTile, j * kTile, tile);
      // The next tile arrives during the two products with this one.
      Prefetch next{reinterpret_cast<std::uintptr_t>(tile + kArea),
                    kernels().tile_rows * sizeof(T) / 2};
      Product<T, T, T> p{};
      p.a = tile, p.b_depth = p.c_row = width;
      for (Index v = 0; v < width; v += kernel.panel_width) {
        p.cols = std::min(kernel.panel_width, width - v);
        p.prefetch = v == 0 && slot(band, j + 1) < kept_ ? &next : nullptr;
        p.a_row = kTile, p.a_depth = 1, p.rows = side(band), p.depth = side(j);
        p.b = vectors + j * kTile * width + v, p.c = own + v;
        p.update = j == first ? Update::assign : Update::add;
        kernel.product(p);
        if (j == band) continue;
        std::swap(p.a_row, p.a_depth), std::swap(p.rows, p.depth);
        p.b = vectors + band * kTile * width + v, p.c = mirrored + (j - first) * kTile * width + v;
        p.update = Update::assign;
        kernel.product(p);
      }
    }
  }

  const Source& source_;
  Index size_, kept_;
  Buffer<T> cache_;
  std::vector<Strip> strips_;
};

}  // namespace dimfold
