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

inline void round_strip(const Rounding& r) {
  constexpr int lanes = kLanes<double>, width = kLanes<Pair>;
  // Adding 1.5 * 2^52 rounds to an integer, and leaves that in the low word.
  constexpr double kRounder = 0x1.8p52;
  const Vec<double> scale[2] = {load(r.scale), load(r.scale + lanes)};
  Vec<double> errors[2][2] = {};
  const double *const tile = r.tile, *const dither = r.dither;
  const auto round_row = [&](Index i,
                             Vec<double>(&error_squares)[2]) __attribute__((always_inline)) {
    Vec<double> shifted[2];
    DIMFOLD_UNROLL for (int v = 0; v < 2; ++v) {
      const Vec<double> value = load(tile + i * width + v * lanes);
      shifted[v] = (value * scale[v] + load(dither + i * width + v * lanes)) + kRounder;
      const Vec<double> error = value * scale[v] - (shifted[v] - kRounder);
      error_squares[v] += error * error;
    }
    return every_other<0>((Vec<std::uint32_t>)shifted[0], (Vec<std::uint32_t>)shifted[1]);
  };
  Pair* out = r.out;
  const Index rows = r.rows, out_stride = r.out_stride;
  for (Index i = 0; i < rows; i += 2, out += out_stride) {
    Vec<std::uint32_t> pairs = round_row(i, errors[0]) & 0xffff;
    if (i + 1 < rows) pairs |= round_row(i + 1, errors[1]) << 16;
    store(out, (Vec<Pair>)pairs);
  }
  for (int v = 0; v < 2; ++v) store(r.error_squares + v * lanes, errors[0][v] + errors[1][v]);
}

}  // namespace dimfold::DIMFOLD_ISA
