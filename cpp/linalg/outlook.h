// What a small sample tells of a spectrum. It steers the choice of method, and never the result.
#pragma once

#include "linalg/matrix.h"

namespace dimfold {

// How fast a spectrum falls. The small gaps of a flat one slow Lanczos down, and the small values
// of a steep one are beyond float32.
enum class Decay { flat, moderate, steep };

// `concentration` is the sum of the squared eigenvalues over the square of their sum.
inline Decay decay_of(double concentration, Index size) {
  return concentration > 0.3        ? Decay::steep
         : concentration * size < 5 ? Decay::flat
                                    : Decay::moderate;
}

// The spectrum beyond the last wanted value.
struct Tail {
  double share = 1;  // of the trace
  // How many wanted values lie on a low floor, of noise or of zeros, with a signal far above it.
  Index on_floor = 0;
  bool level = false;  // whether there is such a floor at any height

  bool is_null() const { return share < 1e-11; }
  bool is_noise() const { return on_floor > 0 && !is_null(); }
};

struct Outlook {
  Decay decay = Decay::moderate;
  Tail tail = {};

  bool flat() const { return decay == Decay::flat; }
  bool steep() const { return decay == Decay::steep; }
  bool crowded() const { return flat() || tail.is_noise(); }  // near the last wanted value
};

// How many rows or columns of the data `tail_of` needs, or 0 if the tail cannot be small.
Index tail_sample(Index count, Index size, double concentration);

// From the lower triangle of the inner products of those lines, which have this length.
Tail tail_of(Matrix inner, Index count, Index length);

}  // namespace dimfold
