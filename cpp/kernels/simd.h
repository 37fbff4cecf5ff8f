// The vector type of the instruction set being compiled, and the few operations that the
// compiler's vector extensions lack.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define DIMFOLD_INLINE inline __attribute__((always_inline))
#define DIMFOLD_UNROLL _Pragma("GCC unroll 16")

namespace dimfold::DIMFOLD_ISA {

// A tile of a product keeps kTileRows x kTileVectors sums, a row of B and one element of A in
// registers: 28 of 32 on AVX-512, 16 of 16 on AVX2, 22 of 32 on NEON, and 13 of 16 on SSE2, which
// needs a spare to multiply without FMA. kTileRows divides the width of a panel.
#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kTileRows = 8;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kTileRows = 4;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kTileRows = 6;
#else
constexpr int kVectorBytes = 16, kTileRows = 3;
#endif
constexpr int kTileVectors = 3;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N = kLanes<T>>
using Vec = typename VectorOf<T, N>::type;

DIMFOLD_INLINE Index least(Index a, Index b) { return a < b ? a : b; }

template <class To>
DIMFOLD_INLINE To read(const void* from) {
  To value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
DIMFOLD_INLINE Vec<T> load(const T* from) {
  return read<Vec<T>>(from);
}

template <class T>
DIMFOLD_INLINE void store(T* to, Vec<T> value) {
  typedef T Unaligned __attribute__((vector_size(kVectorBytes), aligned(sizeof(T))));
  *reinterpret_cast<Unaligned*>(to) = value;
}

// An aligned store past the caches, for a line that other cores have read. An ordinary store takes
// it from them first, at 2 to 9 GB/s on Zen. end_streaming() must follow before they read it again.
template <class V>
DIMFOLD_INLINE void stream(void* to, V value) {
#if defined(__AVX512F__)
  _mm512_stream_si512(static_cast<__m512i*>(to), (__m512i)value);
#elif defined(__AVX2__)
  _mm256_stream_si256(static_cast<__m256i*>(to), (__m256i)value);
#else
  __builtin_memcpy(to, &value, sizeof value);
#endif
}

DIMFOLD_INLINE void end_streaming() {
#if defined(__AVX2__)
  _mm_sfence();
#endif
}

// Keeps GCC from reading a vector from memory again for each of its uses.
template <class V>
DIMFOLD_INLINE void keep_in_register([[maybe_unused]] V& value) {
#if defined(__AVX2__)
  asm("" : "+v"(value));
#endif
}

// The element need not exist.
template <class T>
DIMFOLD_INLINE void prefetch(const T* from, Index ahead) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<Index>(from) + ahead * Index{sizeof(T)}));
}

template <class T>
DIMFOLD_INLINE Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

#if defined(__AVX2__) && !defined(__AVX512F__)
DIMFOLD_INLINE __m256i first_words(Index count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(int(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

// The first `count` elements, then zeros. No memory past them is touched.
template <class T>
DIMFOLD_INLINE Vec<T> load_first(const T* from, Index count) {
  if (count >= kLanes<T>) return load(from);
  [[maybe_unused]] const Index words = count * Index{sizeof(T) / 4};
#if defined(__AVX512F__)
  return (Vec<T>)_mm512_maskz_loadu_ps(__mmask16((1u << words) - 1), from);
#elif defined(__AVX2__)
  return (Vec<T>)_mm256_maskload_ps(reinterpret_cast<const float*>(from), first_words(words));
#else
  Vec<T> value{};
  for (int i = 0; i < kLanes<T> - 1; ++i) value[i] = i < count ? from[i] : T{};
  return value;
#endif
}

template <class T>
DIMFOLD_INLINE void store_first(T* to, Vec<T> value, Index count) {
  if (count >= kLanes<T>) return store(to, value);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, __mmask16((1u << count * (sizeof(T) / 4)) - 1), (__m512)value);
#else
  for (int i = 0; i < kLanes<T> - 1; ++i) {
    if (i < count) to[i] = value[i];
  }
#endif
}

DIMFOLD_INLINE Vec<float> square_root(Vec<float> x) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(x);
#elif defined(__x86_64__)
  return _mm_sqrt_ps(x);
#else
  for (int i = 0; i < kLanes<float>; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
#endif
}

template <class T>
DIMFOLD_INLINE Vec<T> lane_numbers() {
  static constexpr T kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kNumbers);
}

// Lanes First, First + 2, ... of a followed by b.
template <int First, class V, int... I>
DIMFOLD_INLINE V every_other(V a, V b, std::integer_sequence<int, I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (2 * I + First)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){(2 * I + First)...});
#endif
}

template <int First, class V>
DIMFOLD_INLINE V every_other(V a, V b) {
  return every_other<First>(a, b, std::make_integer_sequence<int, sizeof(V) / sizeof(a[0])>{});
}

// Each round rotates the bits of (row, lane) by one, so log2(N) rounds swap the two.
template <class V, int N>
DIMFOLD_INLINE void transpose(V (&rows)[N]) {
  DIMFOLD_UNROLL for (int round = 0; round < __builtin_ctz(N); ++round) {
    V next[N];
    DIMFOLD_UNROLL for (int i = 0; i < N / 2; ++i) {
      next[i] = every_other<0>(rows[2 * i], rows[2 * i + 1]);
      next[N / 2 + i] = every_other<1>(rows[2 * i], rows[2 * i + 1]);
    }
    DIMFOLD_UNROLL for (int i = 0; i < N; ++i) rows[i] = next[i];
  }
}

// Lane i of the result is the sum of the lanes of rows[i], for i < N <= lanes.
template <class V, int N>
DIMFOLD_INLINE V lane_sums(V (&rows)[N]) {
  DIMFOLD_UNROLL for (int round = 0; round < __builtin_ctz(sizeof(V) / sizeof(rows[0][0]));
                      ++round) {
    const int live = N >> round, pairs = live > 1 ? live / 2 : 1;
    DIMFOLD_UNROLL for (int i = 0; i < pairs; ++i) {
      const V a = rows[2 * i], b = rows[live > 1 ? 2 * i + 1 : 0];
      rows[i] = every_other<0>(a, b) + every_other<1>(a, b);
    }
  }
  return rows[0];
}

template <class V>
DIMFOLD_INLINE auto lane_sum(V value) {
  V rows[1] = {value};
  return lane_sums(rows)[0];
}

// sum + a * b. For Pair operands, the products of both int16 halves are added.
template <class V>
DIMFOLD_INLINE V multiply_add(V sum, V a, V b) {
  return sum + a * b;
}

DIMFOLD_INLINE Vec<Pair> multiply_add(Vec<Pair> sum, Vec<Pair> a, Vec<Pair> b) {
#if defined(__AVX512F__)
  // As an intrinsic, GCC copies every sum to another register and back.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#elif defined(__AVX2__)
  sum += (Vec<Pair>)_mm256_madd_epi16((__m256i)a, (__m256i)b);
  keep_in_register(sum);  // keeps the compiler from reordering the sums into spills
  return sum;
#elif defined(__x86_64__)
  return sum + (Vec<Pair>)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
  const auto x = (int16x8_t)a, y = (int16x8_t)b;
  return sum + vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
  return sum + (a >> 16) * (b >> 16) + (a << 16 >> 16) * (b << 16 >> 16);
#endif
}

#if defined(__AVX512F__)
DIMFOLD_INLINE Vec<Quad> multiply_add(Vec<Quad> sum, Vec<Quad> a, Vec<Quad> b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(b ^ 0x80808080), "v"(a));
  return sum;
}
#endif

// kLanes<double> floats or int32s, as doubles. GCC 12 would convert them in two halves.
template <class S>
DIMFOLD_INLINE Vec<double> load_widened(const S* from) {
  const auto narrow = read<Vec<S, kLanes<double>>>(from);
  [[maybe_unused]] constexpr bool is_float = S(0.5) > 0;
#if defined(__AVX512F__)
  if constexpr (is_float) return _mm512_maskz_cvtps_pd(0xff, (__m256)narrow);
  return _mm512_maskz_cvtepi32_pd(0xff, (__m256i)narrow);
#elif defined(__AVX2__)
  if constexpr (is_float) return _mm256_cvtps_pd((__m128)narrow);
  return _mm256_cvtepi32_pd((__m128i)narrow);
#else
  return __builtin_convertvector(narrow, Vec<double>);
#endif
}

// A vector of int32 from as many one- or two-byte integers.
template <class S>
DIMFOLD_INLINE Vec<std::int32_t> load_integers(const char* from) {
  using Ints = Vec<std::int32_t>;
  const auto narrow = read<Vec<S, kLanes<float>>>(from);
  [[maybe_unused]] constexpr bool is_signed = S(-1) < 0;
#if defined(__AVX512F__)
  if constexpr (sizeof(S) == 1) {
    return (Ints)(is_signed ? _mm512_maskz_cvtepi8_epi32(0xffff, (__m128i)narrow)
                            : _mm512_maskz_cvtepu8_epi32(0xffff, (__m128i)narrow));
  } else {
    return (Ints)(is_signed ? _mm512_maskz_cvtepi16_epi32(0xffff, (__m256i)narrow)
                            : _mm512_maskz_cvtepu16_epi32(0xffff, (__m256i)narrow));
  }
#elif defined(__AVX2__)
  if constexpr (sizeof(S) == 1) {
    const __m128i bytes = _mm_cvtsi64_si128(read<std::int64_t>(&narrow));
    return (Ints)(is_signed ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  } else {
    return (Ints)(is_signed ? _mm256_cvtepi16_epi32((__m128i)narrow)
                            : _mm256_cvtepu16_epi32((__m128i)narrow));
  }
#else
  return __builtin_convertvector(narrow, Ints);
#endif
}

// Branch-free, so that loops over it vectorise.
DIMFOLD_INLINE float to_float(Half half) {
  const std::int32_t magnitude = half.bits & 0x7fff;
  const std::int32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224 : 112) << 23);
  const float tiny = float(magnitude) * 0x1p-24f;
  const std::int32_t is_tiny = -std::int32_t(magnitude < 0x400);
  const std::uint32_t bits = (read<std::int32_t>(&tiny) & is_tiny) | (normal & ~is_tiny) |
                             std::uint32_t(half.bits & 0x8000) << 16;
  return read<float>(&bits);
}

// A vector of T from the same number of elements of another type.
template <class T>
DIMFOLD_INLINE Vec<T> load_as(const T* from) {
  return load(from);
}

template <class T, class = std::enable_if_t<sizeof(T) == 8>>
DIMFOLD_INLINE Vec<T> load_as(const float* from) {
  return load_widened(from);
}

template <class T>
DIMFOLD_INLINE Vec<T> load_as(const Half* from) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) return _mm512_maskz_cvtph_ps(0xffff, read<__m256i>(from));
#endif
  Vec<float, kLanes<T>> wide;
#if defined(__F16C__)
  if constexpr (kLanes<T> == 8) wide = _mm256_cvtph_ps(read<__m128i>(from));
  if constexpr (kLanes<T> == 4) wide = _mm_cvtph_ps(_mm_cvtsi64_si128(read<std::int64_t>(from)));
#else
  for (int i = 0; i < kLanes<T>; ++i)
    wide[i] = to_float(read<Half>(reinterpret_cast<const char*>(from) + 2 * i));
#endif
  return load_as<T>(reinterpret_cast<const float*>(&wide));
}

}  // namespace dimfold::DIMFOLD_ISA
