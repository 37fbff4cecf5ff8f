// Eigenpairs of a tridiagonal matrix whose norm is at most 1, with one pair in each lane.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

using Doubles = Vec<double>;
using DoubleBits = Vec<std::int64_t>;

DIMFOLD_INLINE Doubles absolute(Doubles x) { return (Doubles)((DoubleBits)x & INT64_MAX); }

// The leading minors of T - x change sign once for each eigenvalue below x. Several vectors run at
// once to hide the latency of the recurrence.
template <int Vectors>
void bisect_vectors(const Tridiagonal& t, Index first, double* values) {
  using Counts = Vec<std::uint64_t>;
  constexpr int lanes = kLanes<double>;
  constexpr std::int64_t kExponent = 0x7ffLL << 52;
  Doubles x[Vectors] = {};
  double step = 0.5;
  for (int round = 0; round < 56; ++round, step /= 2) {
    Doubles minor[Vectors], before[Vectors] = {};
    Counts below[Vectors] = {};
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) minor[v] = broadcast(1.0);
    for (Index start = 0; start < t.size; start += 7) {
      for (Index i = start, end = least(start + 7, t.size); i < end; ++i) {
        const double coupling = t.below[i] * t.below[i];
        DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
          const Doubles next = (t.diagonal[i] - x[v]) * minor[v] - coupling * before[v];
          below[v] += ((Counts)next ^ (Counts)minor[v]) >> 63;
          before[v] = minor[v], minor[v] = next;
        }
      }
      // Seven steps cannot leave the range of float64. Then the exponent is taken out.
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
        const auto size = (DoubleBits)(absolute(minor[v]) + absolute(before[v]));
        const auto unit = (Doubles)((size & kExponent) ^ kExponent);
        minor[v] *= unit, before[v] *= unit;
      }
    }
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
      const DoubleBits rank = t.size - (first + v * lanes) - lane_numbers<std::int64_t>();
      x[v] += (DoubleBits)below[v] < rank ? broadcast(step) : broadcast(-step);
    }
  }
  DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) store(values + first + v * lanes, x[v]);
}

inline void bisect(const Tridiagonal& t, Index first, Index last, double* values) {
  constexpr int lanes = kLanes<double>;
  for (; last - first > 2 * lanes; first += 3 * lanes) bisect_vectors<3>(t, first, values);
  if (last - first > lanes) return bisect_vectors<2>(t, first, values);
  if (last > first) bisect_vectors<1>(t, first, values);
}

// T - value is eliminated from the top and from the bottom. Where the two meet with the least
// pivot, the eigenvector is large; from there it follows by the multipliers alone.
inline void twisted_vectors(const Tridiagonal& t, const double* values, double* scratch,
                            double* vectors, Index stride) {
  constexpr int lanes = kLanes<double>;
  const Index n = t.size;
  const Doubles x = load(values), tiny = broadcast(1e-20), one = broadcast(1.0);
  double *const down = scratch, *const up = scratch + n * lanes;
  Doubles from_top{}, from_bottom{};
  for (Index i = 0, j = n - 1; i < n; ++i, --j) {
    const Doubles top = (t.diagonal[i] - x) + t.below[i] * from_top;
    const Doubles bottom = (t.diagonal[j] - x) + t.below[j + 1] * from_bottom;
    from_top = -t.below[i + 1] / (absolute(top) < tiny ? tiny : top);
    from_bottom = -t.below[j] / (absolute(bottom) < tiny ? tiny : bottom);
    store(down + i * lanes, from_top), store(up + j * lanes, from_bottom);
  }
  Doubles least_pivot = broadcast(1e300), twist{};
  for (Index i = 0; i < n; ++i) {
    Doubles pivot = t.diagonal[i] - x;
    if (i > 0) pivot += t.below[i] * load(down + (i - 1) * lanes);
    if (i < n - 1) pivot += t.below[i + 1] * load(up + (i + 1) * lanes);
    twist = absolute(pivot) < least_pivot ? broadcast(double(i)) : twist;
    least_pivot = absolute(pivot) < least_pivot ? absolute(pivot) : least_pivot;
  }
  // Entries that have died away are dropped before they become subnormal, which is slow.
  const auto follow = [&](Doubles last, const double* multipliers, Index i) {
    const Doubles entry = last * load(multipliers + i * lanes);
    return twist == double(i) ? one : absolute(entry) < 1e-100 ? Doubles{} : entry;
  };
  Doubles entry{}, squares{};
  for (Index i = 0; i < n; ++i) store(vectors + i * stride, entry = follow(entry, up, i));
  entry = Doubles{};
  for (Index i = n - 1; i >= 0; --i) {
    entry = follow(entry, down, i);
    const Doubles whole = twist > double(i) ? entry : load(vectors + i * stride);
    store(vectors + i * stride, whole);
    squares += whole * whole;
  }
  for (int i = 0; i < lanes; ++i) squares[i] = __builtin_sqrt(squares[i]);
  const Doubles unit = 1.0 / squares;
  for (Index i = 0; i < n; ++i) store(vectors + i * stride, load(vectors + i * stride) * unit);
}

}  // namespace dimfold::DIMFOLD_ISA
