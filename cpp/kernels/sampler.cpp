// Counter-based Gaussian sampler: Threefry-2x32-20, then Box-Muller in float32.
//
// One seed must give the same bits on every machine and in every release. So this file is compiled
// without fused multiply-adds, uses correctly rounded operations only, and its constants are fixed.
#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {
namespace {

using Words = Vec<std::uint32_t>;
using Ints = Vec<std::int32_t>;
using Floats = Vec<float>;

// Vectors that go through each step together, to hide its latency.
constexpr int kWays = 5;
#define EACH_WAY DIMFOLD_UNROLL for (int way = 0; way < kWays; ++way)

DIMFOLD_INLINE void threefry(std::uint64_t seed, Words (&a)[kWays], Words (&b)[kWays]) {
  constexpr int kRotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = std::uint32_t(seed), high = std::uint32_t(seed >> 32);
  const std::uint32_t keys[3] = {low, high, low ^ high ^ 0x1BD11BDA};
  EACH_WAY a[way] += keys[0], b[way] += keys[1];
  DIMFOLD_UNROLL for (std::uint32_t group = 1; group <= 5; ++group) {
    DIMFOLD_UNROLL for (int round = 0; round < 4; ++round) {
      const int rotation = kRotations[(group - 1) % 2 * 4 + round];
      EACH_WAY {
        a[way] += b[way];
        b[way] = (b[way] << rotation | b[way] >> (32 - rotation)) ^ a[way];
      }
    }
    EACH_WAY a[way] += keys[group % 3], b[way] += keys[(group + 1) % 3] + group;
  }
}

DIMFOLD_INLINE Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }

// Half of sqrt(-2 ln u), for u = (word / 2 + 0.5) / 2^31. With u = m 2^e and m near 1,
// -ln m = 2 atanh(s) for s = (1 - m) / (1 + m).
DIMFOLD_INLINE Floats half_radius(Words word) {
  constexpr std::int32_t kRootHalfBits = 0x3f3504f3;
  const Ints bits = (Ints)(to_floats((Ints)(word >> 1)) + 0.5f) - (kRootHalfBits + (31 << 23));
  const auto m = (Floats)((bits & 0x7fffff) + kRootHalfBits);
  const Floats s = (1.f - m) / (m + 1.f), t = s * s;
  const Floats atanh = s + s * t * (1.f / 3 + t * (1.f / 5 + t * (1.f / 7 + t * (1.f / 9))));
  return square_root(atanh - to_floats(bits >> 23) * (1.38629436f / 4));
}

// The top two bits choose a quarter turn, the next 22 an angle within pi/4 of it.
DIMFOLD_INLINE void direction(Words word, Floats& cosine, Floats& sine) {
  const auto steps = (Floats)((word >> 7 & 0x7ffffe) | 0x4a800001);  // 2^22 + the 22 bits + 0.5
  const Floats x = (steps - 0x1.8p22f) * 3.74507028e-7f;
  const Floats t = x * x;
  const Floats s =
      x + x * t * (-1.f / 6 + t * (1.f / 120 + t * (-1.f / 5040 + t * (1.f / 362880))));
  const Floats c = 1.f + t * (-0.5f + t * (1.f / 24 + t * (-1.f / 720 + t * (1.f / 40320))));
  const Ints odd = (word & 0x40000000) != 0;
  const Words half_turn = word & 0x80000000;
  cosine = (Floats)((Words)(odd ? -s : c) ^ half_turn);
  sine = (Floats)((Words)(odd ? c : s) ^ half_turn);
}

}  // namespace

// Entries come in groups of 32: 16 cosines, then their 16 sines, whatever the vector length.
template <class T>
void gaussians(std::uint64_t seed, std::uint32_t row, Index count, double scale, T* out) {
  constexpr int lanes = kLanes<float>;
  constexpr int kBatch = kWays * 32;
  const Words lane = lane_numbers<std::uint32_t>();
  for (Index first = 0; first < count; first += kBatch) {
    alignas(kVectorBytes) float batch[kBatch];
    for (int start = 0; start < kBatch / 2; start += kWays * lanes) {
      Words a[kWays], b[kWays];
      EACH_WAY a[way] = lane + std::uint32_t(first / 2 + start + way * lanes),
               b[way] = broadcast(row);
      threefry(seed, a, b);
      Floats r[kWays];
      EACH_WAY r[way] = half_radius(a[way]);
      EACH_WAY {
        Floats cosine, sine;
        direction(b[way], cosine, sine);
        const int pair = start + way * lanes;
        float* to = batch + pair / 16 * 32 + pair % 16;
        store(to, r[way] * cosine);
        store(to + 16, r[way] * sine);
      }
    }
    const Index run = least(kBatch, count - first);
    for (Index i = 0; i < run; ++i) out[first + i] = T(batch[i] * (2 * scale));
  }
}

template void gaussians(std::uint64_t, std::uint32_t, Index, double, float*);
template void gaussians(std::uint64_t, std::uint32_t, Index, double, double*);

}  // namespace dimfold::DIMFOLD_ISA
