// exp, log and tanh of whole vectors of float or double, to a few units in the last place.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

template <class V>
struct FloatFormat {
  using T = std::decay_t<decltype(V{}[0])>;
  using Bits = decltype(V{} < V{});
  static constexpr bool single = sizeof(T) == 4;
  static constexpr int mantissa = single ? 23 : 52, bias = single ? 127 : 1023;
  // Adding this rounds to an integer, and leaves that in the low bits.
  static constexpr T rounder = single ? 0x1.8p23 : 0x1.8p52;
};

// exp(x) = power * (1 + rest), where power = 2^n and the Taylor series of rest is short.
template <class V>
DIMFOLD_INLINE void exp_parts(V x, V& power, V& rest) {
  using F = FloatFormat<V>;
  using T = typename F::T;
  constexpr T kLn2High = F::single ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  constexpr T kLn2Low = F::single ? 1.4286068203094173e-6 : 1.9082149292705877e-10;
  constexpr T kLeast = F::single ? -88 : -709, kMost = F::single ? 89 : 710;
  x = x < kLeast ? broadcast(kLeast) : x;
  x = x > kMost ? broadcast(kMost) : x;
  const V shifted = x * T(1.4426950408889634) + F::rounder, n = shifted - F::rounder;
  const V r = (x - n * kLn2High) - n * kLn2Low;
  constexpr int terms = F::single ? 7 : 13;
  double factorial = 1;
  DIMFOLD_UNROLL for (int i = 2; i <= terms; ++i) factorial *= i;
  V sum = broadcast(T(1 / factorial));
  DIMFOLD_UNROLL for (int i = terms; i > 1; --i) sum = sum * r + T(1 / (factorial /= i));
  using Unsigned = Vec<std::conditional_t<F::single, std::uint32_t, std::uint64_t>>;
  power = (V)(((Unsigned)shifted + F::bias) << F::mantissa);
  rest = sum * r;
}

// Results too small to be normal numbers are 0, and the largest binade is not finite.
template <class V>
DIMFOLD_INLINE V exp(V x) {
  V power, rest;
  exp_parts(x, power, rest);
  return power * (rest + 1);
}

template <class V>
DIMFOLD_INLINE V tanh(V x) {
  using T = typename FloatFormat<V>::T;
  V power, rest;
  exp_parts(x > 20 ? broadcast(T(40)) : x + x, power, rest);
  const V less_one = power * rest + (power - 1);
  return less_one / (less_one + 2);
}

// For positive normal x = m 2^e with m near 1: log m = 2 atanh(s), where s = (m - 1) / (m + 1).
template <class V>
DIMFOLD_INLINE V log(V x) {
  using F = FloatFormat<V>;
  using T = typename F::T;
  using Bits = typename F::Bits;
  const auto root_half = (Bits)broadcast(T(0.7071067811865476));
  const Bits exponent = ((Bits)x - root_half) >> F::mantissa;
  const V m = (V)((Bits)x - exponent * (std::decay_t<decltype(Bits{}[0])>{1} << F::mantissa));
  const V s = (m - 1) / (m + 1), t = s * s;
  V sum{};
  DIMFOLD_UNROLL for (int i = F::single ? 9 : 21; i > 0; i -= 2) sum = sum * t + T(2.0 / i);
  const V e = (V)((Bits)broadcast(F::rounder) + exponent) - F::rounder;
  return e * T(0.6931471805599453) + s * sum;
}

}  // namespace dimfold::DIMFOLD_ISA
