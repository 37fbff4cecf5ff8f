// Prepares staged blocks of rows for the Gram product: centring, and rounding to int16.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

template <int Vectors, bool Weighted>
void centre_columns(const Centring& c) {
  constexpr int lanes = kLanes<double>;
  const Index rows = c.rows, stride = c.stride;
  double* const tile = c.tile;
  Vec<double> sums[Vectors] = {}, centre[Vectors], squares[Vectors] = {};
  for (Index i = 0; i < rows; ++i) {
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
      const Vec<double> value = load(tile + i * stride + v * lanes);
      sums[v] += Weighted ? value * c.weights[i] : value;
    }
  }
  DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Vec<double> past = load(c.sums + v * lanes);
    centre[v] = sums[v] * c.block_share + past * c.past_share;
    store(c.sums + v * lanes, past + sums[v]);
  }
  for (Index i = 0; i < rows; ++i) {
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
      Vec<double> value = load(tile + i * stride + v * lanes) - centre[v];
      if (Weighted) value *= c.root_weights[i];
      squares[v] += value * value;
      store(tile + i * stride + v * lanes, value);
    }
  }
  DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) store(c.squares + v * lanes, squares[v]);
}

template <bool Weighted>
void centre_strip(const Centring& c) {
  if (c.cols > 2 * kLanes<double>) return centre_columns<3, Weighted>(c);
  if (c.cols > kLanes<double>) return centre_columns<2, Weighted>(c);
  centre_columns<1, Weighted>(c);
}

inline void centre(const Centring& c) {
  c.weights ? centre_strip<true>(c) : centre_strip<false>(c);
}

// The same for a tile that holds each column as a line, `stride` apart.
inline void centre_lines(const Centring& c) {
  constexpr int lanes = kLanes<double>, ways = 4;
  const Index rows = c.rows;
  const double *const weights = c.weights, *const root_weights = c.root_weights;
  // The sum of term(first, count) over the vectors of a line.
  const auto sum_of = [&](const auto& term) __attribute__((always_inline)) {
    Vec<double> sums[ways] = {};
    Index i = 0;
    for (; i + ways * lanes <= rows; i += ways * lanes) {
      DIMFOLD_UNROLL for (int w = 0; w < ways; ++w) sums[w] += term(i + w * lanes, lanes);
    }
    for (; i < rows; i += lanes) sums[0] += term(i, rows - i);
    return lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
  };
  for (Index j = 0; j < c.cols; ++j) {
    double* const line = c.tile + j * c.stride;
    const double sum = sum_of([&](Index i, Index count) __attribute__((always_inline)) {
      const Vec<double> value = load_first(line + i, count);
      return weights ? value * load_first(weights + i, count) : value;
    });
    const double centre = sum * c.block_share + c.sums[j] * c.past_share;
    c.sums[j] += sum;
    c.squares[j] = sum_of([&](Index i, Index count) __attribute__((always_inline)) {
      Vec<double> value = load(line + i) - centre;
      if (weights) value *= load_first(root_weights + i, count);
      if (count < lanes) value = lane_numbers<double>() < double(count) ? value : Vec<double>{};
      store(line + i, value);
      return value * value;
    });
  }
}

// Tiles are read in bands of this many rows, which the CPU prefetches as so many streams.
constexpr Index kBandRows = 16;

template <class T>
DIMFOLD_INLINE void survey_strip(const ColumnSurvey<T>& s, Index row, Index rows, Index col,
                                 Index cols) {
  constexpr int lanes = kLanes<double>, parts = kLanes<T> / lanes;
  const auto read_row = [&](const T* from,
                            Vec<double>(&wide)[parts]) __attribute__((always_inline)) {
    const Vec<T> value = load_first(from, cols);
    if (cols < kLanes<T>) from = reinterpret_cast<const T*>(&value);
    DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) wide[p] = load_as<double>(from + p * lanes);
    return value;
  };
  Vec<double> first[parts], wide[parts], sums[parts] = {}, squares[parts] = {};
  const Vec<T> reference = read_row(s.tile + col, first);
  Vec<T> low = reference, high = reference;
  const T* from = s.tile + row * s.stride + col;
  for (const Index stride = s.stride; rows > 0; --rows, from += stride) {
    prefetch(from, kBandRows * stride);
    const Vec<T> value = read_row(from, wide);
    low = value < low ? value : low, high = value > high ? value : high;
    DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) {
      const Vec<double> deviation = wide[p] - first[p];
      sums[p] += deviation, squares[p] += deviation * deviation;
    }
  }
  DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) {
    store(s.sums + col + p * lanes, load(s.sums + col + p * lanes) + sums[p]);
    store(s.squares + col + p * lanes, load(s.squares + col + p * lanes) + squares[p]);
  }
  const Vec<T> up = high - reference, down = reference - low, peak = up > down ? up : down;
  store(s.peaks + col, peak > load(s.peaks + col) ? peak : load(s.peaks + col));
}

// Calls strip(row, rows, col, cols) on every band, `Width` columns at a time.
template <int Width, class Tile, class Strip>
DIMFOLD_INLINE void for_each_strip(const Tile& tile, const Strip& strip) {
  for (Index row = 0; row < tile.rows; row += kBandRows) {
    const Index rows = least(kBandRows, tile.rows - row);
    Index col = 0;
    for (; col + Width <= tile.cols; col += Width) strip(row, rows, col, Width);
    if (col < tile.cols) strip(row, rows, col, tile.cols - col);
  }
}

template <class T>
void survey(const ColumnSurvey<T>& s) {
  for_each_strip<kLanes<T>>(
      s, [&](auto... strip) __attribute__((always_inline)) { survey_strip(s, strip...); });
}

// `Group` rows share a word.
template <int Group, class T>
DIMFOLD_INLINE void round_strip(const Rounding<T>& r, Index row, Index rows, Index col,
                                Index cols) {
  using Words = Vec<std::uint32_t>;
  constexpr int lanes = kLanes<T>, width = kLanes<Pair>, parts = width / lanes,
                panel = kTileVectors * width;
  // Adding this rounds to an integer, and leaves that in the low bits.
  constexpr T kRounder = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;
  std::uint64_t hash = (r.key + std::uint64_t(row << 40) + std::uint64_t(col)) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
  const T *dither = r.dither + (hash >> 32) % kDitherSpan, *from = r.tile + row * r.stride + col;
  Vec<T> centre[parts], scale[parts], bias[parts], errors[2][parts] = {};
  DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) {
    const Index at = col + p * lanes;
    centre[p] = load(r.half_centre + at), scale[p] = load(r.scale + at),
    bias[p] = load(r.bias + at);
  }
  const Index stride = r.stride;
  const auto round_row = [&](Vec<T>(&error_squares)[parts]) __attribute__((always_inline)) {
    Vec<T> shifted[parts];
    DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) {
      const Vec<T> stored =
          cols > p * lanes ? load_first(from + p * lanes, cols - p * lanes) : Vec<T>{};
      const Vec<T> value = (stored * T(0.5) - centre[p]) * scale[p] + bias[p];
      Vec<T> fitting = value;  // what does not fit a byte shows as an error
      if constexpr (Group == 4)
        fitting = value < -128 ? broadcast(T(-128)) : value > 127 ? broadcast(T(127)) : value;
      shifted[p] = (fitting + load(dither + p * lanes)) + kRounder;
      const Vec<T> error = value - (shifted[p] - kRounder);
      error_squares[p] += error * error;
    }
    from += stride, dither += width;
    return parts == 1 ? (Words)shifted[0]
                      : every_other<0>((Words)shifted[0], (Words)shifted[parts - 1]);
  };
  Pair* out = r.out + col / panel * r.panel_stride + row / Group * panel + col % panel;
  for (; rows > 0; rows -= Group, out += panel) {
    constexpr int bits = 32 / Group;
    Words word{};
    DIMFOLD_UNROLL for (int i = 0; i < Group; ++i) {
      if (i < rows) word |= (round_row(errors[i % 2]) & ((1 << bits) - 1)) << i * bits;
    }
    store(out, (Vec<Pair>)word);
  }
  DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) {
    T* total = r.error_squares + col + p * lanes;
    store(total, load(total) + errors[0][p] + errors[1][p]);
  }
}

template <class T>
void round_tile(const Rounding<T>& r) {
  for_each_strip<kLanes<Pair>>(r, [&](auto... strip) __attribute__((always_inline)) {
    r.quads ? round_strip<4>(r, strip...) : round_strip<2>(r, strip...);
  });
}

}  // namespace dimfold::DIMFOLD_ISA
