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

struct Twisted {
  Doubles pivot, squares;  // (L D L' - x) z is `pivot` at the twist and 0 elsewhere; |z|^2
};

// L D L' - x is eliminated from the top and from the bottom, in the differential form that keeps
// relative accuracy (Dhillon and Parlett). Where the two meet with the least pivot, the eigenvector
// is large; from there it follows by the multipliers alone.
inline Twisted solve_twisted(const Factored& f, Doubles x, double* z) {
  constexpr int lanes = kLanes<double>;
  const Index n = f.size;
  const Doubles tiny = broadcast(1e-40), one = broadcast(1.0);
  double *const tops = z, *const bottoms = z + n * lanes;
  double *const down = bottoms + n * lanes, *const up = down + n * lanes;
  const auto not_zero = [&](Doubles pivot) { return absolute(pivot) < tiny ? tiny : pivot; };
  Doubles top = -x, bottom = f.pivots[n - 1] - x;
  for (Index i = 0, j = n - 1; j > 0; ++i, --j) {
    store(tops + i * lanes, top), store(bottoms + j * lanes, bottom);
    const double d = f.pivots[j - 1], l = f.lower[j - 1];
    const Doubles multiplier = f.pivots[i] * f.lower[i] / not_zero(f.pivots[i] + top);
    const Doubles ratio = d / not_zero(d * l * l + bottom);
    store(down + i * lanes, -multiplier), store(up + j * lanes, -l * ratio);
    top = multiplier * (f.lower[i] * top) - x, bottom = ratio * bottom - x;
  }
  store(tops + (n - 1) * lanes, top), store(bottoms, bottom);
  store(down + (n - 1) * lanes, Doubles{}), store(up, Doubles{});
  Doubles least_pivot = broadcast(1e300), twist{};
  for (Index i = 0; i < n; ++i) {
    const Doubles pivot = load(tops + i * lanes) + load(bottoms + i * lanes) + x;
    const auto smaller = absolute(pivot) < absolute(least_pivot);
    twist = smaller ? broadcast(double(i)) : twist, least_pivot = smaller ? pivot : least_pivot;
  }
  // Entries that have died away are dropped before they become subnormal, which is slow.
  const auto follow = [&](Doubles last, const double* multipliers, Index i) {
    const Doubles entry = last * load(multipliers + i * lanes);
    return twist == double(i) ? one : absolute(entry) < 1e-100 ? Doubles{} : entry;
  };
  Doubles entry{}, squares{};
  for (Index i = 0; i < n; ++i) store(z + i * lanes, entry = follow(entry, up, i));
  entry = Doubles{};
  for (Index i = n - 1; i >= 0; --i) {
    entry = follow(entry, down, i);
    const Doubles whole = twist > double(i) ? entry : load(z + i * lanes);
    store(z + i * lanes, whole);
    squares += whole * whole;
  }
  return {least_pivot, squares};
}

// Bisection fixes a value to a share of the whole matrix, and Rayleigh steps to a share of itself.
inline void twisted_vectors(const Factored& f, const double* values, int steps, double* columns,
                            double* residuals) {
  constexpr int lanes = kLanes<double>;
  Doubles x = load(values), unit;
  Twisted z = solve_twisted(f, x, columns);
  for (; steps > 0; --steps) {
    const Doubles step = z.pivot / z.squares;
    const auto worth = (absolute(step) > 0x1p-50 * x) & (absolute(step) < 2e-15);
    if (!lane_sum(worth)) break;
    z = solve_twisted(f, x = worth ? x + step : x, columns);
  }
  for (int i = 0; i < lanes; ++i) unit[i] = 1 / __builtin_sqrt(z.squares[i]);
  store(residuals, absolute(z.pivot) * unit + 0x1p-50 * absolute(x));
  for (Index i = 0; i < f.size; ++i) store(columns + i * lanes, load(columns + i * lanes) * unit);
}

}  // namespace dimfold::DIMFOLD_ISA
