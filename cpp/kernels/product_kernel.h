// Dense products: one register tile serves float32, float64, half weights and small integers.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

// A copy that can stay in registers. Without a stream it stands still.
template <class A, class B, class C>
DIMFOLD_INLINE Prefetch stream_of(const Product<A, B, C>& p) {
  return p.prefetch ? *p.prefetch : Prefetch{reinterpret_cast<std::uintptr_t>(p.a), 0};
}

DIMFOLD_INLINE void advance(Prefetch& stream) {
  __builtin_prefetch(reinterpret_cast<const void*>(stream.address), 0, 2);
  stream.address += stream.step;
}

template <int Rows, int Vectors, class T, class B>
DIMFOLD_INLINE void write_tile(const Product<T, B, T>& p, Index row,
                               Vec<T> (&sums)[Rows][Vectors]) {
  constexpr int lanes = kLanes<T>;
  const Index c_row = p.c_row, last_count = p.cols - (Vectors - 1) * lanes;
  T* const c = p.c + row * c_row;
  const auto count = [&](int v) { return v < Vectors - 1 ? lanes : last_count; };
  const auto write = [&](const auto& result) __attribute__((always_inline)) {
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
        T* const to = c + i * c_row + v * lanes;
        store_first(to, result(sums[i][v], to, v), count(v));
      }
    }
  };
  if (p.update == Update::assign) {
    Vec<T> bias[Vectors];
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) bias[v] =
        p.bias ? load_first(p.bias + v * lanes, count(v)) : Vec<T>{};
    return write([&](Vec<T> sum, const T*, int v) { return sum + bias[v]; });
  }
  const T sign = p.update == Update::add ? 1 : -1;
  write([&](Vec<T> sum, const T* old, int v) { return load_first(old, count(v)) + sign * sum; });
}

// Integer sums are exact, and are added to C in float64 to keep them so.
template <int Rows, int Vectors, class I, class = std::enable_if_t<std::is_integral_v<I>>>
DIMFOLD_INLINE void write_tile(const Product<I, I, double>& p, Index row,
                               Vec<I> (&sums)[Rows][Vectors]) {
  constexpr int lanes = kLanes<double>;
  alignas(kVectorBytes) Pair exact[Rows][Vectors * kLanes<Pair>];
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v)
        store(exact[i] + v * kLanes<Pair>, (Vec<Pair>)sums[i][v]);
  }
  const Index c_row = p.c_row, cols = p.cols;
  const double *const a_unit = p.a_unit + row, *const b_unit = p.b_unit;
  double* const c = p.c + row * c_row;
  for (Index j = 0; j < cols; j += lanes) {
    const Vec<double> unit = load(b_unit + j);
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      double* to = c + i * c_row + j;
      const Vec<double> term = load_widened(exact[i] + j) * unit;
      store_first(to, load_first(to, cols - j) + term * a_unit[i], cols - j);
    }
  }
}

template <int Rows, int Vectors, class A, class B, class C>
void product_tile(const Product<A, B, C>& p, Index row) {
  // One row has too few sums to hide the latency of a multiply-add, so it splits the depth.
  constexpr int ways = Rows == 1 ? (kTileRows >= 6 ? 4 : 2) : 1;
  Vec<A> sums[ways][Rows][Vectors];
  DIMFOLD_UNROLL for (int w = 0; w < ways; ++w) {
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) sums[w][i][v] = Vec<A>{};
    }
  }
  const Index a_row = p.a_row, a_depth = p.a_depth, b_depth = p.b_depth;
  const A* a = p.a + row * a_row;
  const B* b = p.b;
  Prefetch ahead = stream_of(p);
  if (Rows > 1 && p.depth >= 16) {
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      DIMFOLD_UNROLL for (int j = 0; j < Vectors * kLanes<A>; j += 64 / sizeof(C)) {
        __builtin_prefetch(p.c + (row + i) * p.c_row + j, 1);
      }
    }
  }
  const auto step = [&](Vec<A>(&into)[Rows][Vectors]) __attribute__((always_inline)) {
    Vec<A> right[Vectors];
    if constexpr (Rows == 1 && Vectors > 1) {  // bound by reading B
      DIMFOLD_UNROLL for (int j = 0; j < Vectors * kLanes<A>; j += 64 / sizeof(B))
          prefetch(b, 10 * b_depth + j);
    }
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) right[v] = load_as<A>(b + v * kLanes<A>);
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      const Vec<A> left = broadcast(a[i * a_row]);
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
        into[i][v] = multiply_add(into[i][v], left, right[v]);
      }
    }
    a += a_depth;
    b += b_depth;
  };
  Index left = p.depth;
  for (; left >= ways; left -= ways) {
    if constexpr (Rows > 1) advance(ahead);
    DIMFOLD_UNROLL for (int w = 0; w < ways; ++w) step(sums[w]);
  }
  if constexpr (ways > 1) {
    for (; left > 0; --left) step(sums[0]);
    DIMFOLD_UNROLL for (int w = 1; w < ways; ++w) {
      DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) sums[0][0][v] += sums[w][0][v];
    }
  }
  if (p.prefetch) *p.prefetch = ahead;
  write_tile<Rows, Vectors>(p, row, sums[0]);
}

template <int Vectors, class A, class B, class C>
DIMFOLD_INLINE void product_rows(const Product<A, B, C>& p) {
  Index row = 0;
  for (; row + kTileRows <= p.rows; row += kTileRows) product_tile<kTileRows, Vectors>(p, row);
  if constexpr (kTileRows > 4) {
    for (; row + 4 <= p.rows; row += 4) product_tile<4, Vectors>(p, row);
  }
  for (; row + 2 <= p.rows; row += 2) product_tile<2, Vectors>(p, row);
  if (row < p.rows) product_tile<1, Vectors>(p, row);
}

template <class A, class B, class C>
void product(const Product<A, B, C>& p) {
  if (p.cols > 2 * kLanes<A>) return product_rows<3>(p);
  if (p.cols > kLanes<A>) return product_rows<2>(p);
  product_rows<1>(p);
}

// Lane i of totals[j] is the dot product of row i of A with row j of X.
template <int Rows, int Cols, class T>
DIMFOLD_INLINE void dot_tile(const T* a, Index a_row, const T* x, Index x_row, Index depth,
                             Vec<T> (&totals)[Cols], Prefetch* ahead = nullptr) {
  Vec<T> sums[Cols][Rows] = {};
  const auto step = [&](Index p, Index count) __attribute__((always_inline)) {
    Vec<T> right[Cols];
    DIMFOLD_UNROLL for (int j = 0; j < Cols; ++j) right[j] = load_first(x + j * x_row + p, count);
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      Vec<T> left = load_first(a + i * a_row + p, count);
      if constexpr (Cols > 1) keep_in_register(left);
      DIMFOLD_UNROLL for (int j = 0; j < Cols; ++j) sums[j][i] += left * right[j];
    }
  };
  Index p = 0;
  for (; p + kLanes<T> <= depth; p += kLanes<T>) {
    if (ahead) advance(*ahead);
    step(p, kLanes<T>);
  }
  if (p < depth) step(p, depth - p);
  DIMFOLD_UNROLL for (int j = 0; j < Cols; ++j) totals[j] = lane_sums(sums[j]);
}

// Calls visit(row, count) on groups of rows, with the count as a type.
template <int Most, class Visit>
DIMFOLD_INLINE void for_each_group(Index rows, const Visit& visit) {
  Index i = 0;
  for (; i + Most <= rows; i += Most) visit(i, std::integral_constant<int, Most>{});
  for (; i + 2 <= rows; i += 2) visit(i, std::integral_constant<int, 2>{});
  if (i < rows) visit(i, std::integral_constant<int, 1>{});
}

template <class T>
void dots(const T* a, Index a_row, Index rows, Index depth, const T* x, T* y, Index y_step) {
  constexpr int most = kLanes<T> < 8 ? kLanes<T> : 8;
  for_each_group<most>(rows, [&](Index row, auto count) __attribute__((always_inline)) {
    Vec<T> totals[1];
    dot_tile<count.value>(a + row * a_row, a_row, x, 0, depth, totals);
    DIMFOLD_UNROLL for (int i = 0; i < count.value; ++i) y[(row + i) * y_step] = totals[0][i];
  });
}

template <class T>
void add_rows(const T* a, Index a_row, Index rows, Index cols, const T* x, Index x_step, T* y) {
  for_each_group<4>(rows, [&](Index row, auto count) __attribute__((always_inline)) {
    Vec<T> factors[count.value];
    DIMFOLD_UNROLL for (int i = 0; i < count.value; ++i) factors[i] =
        broadcast(x[(row + i) * x_step]);
    const T* const from = a + row * a_row;
    for (Index j = 0; j < cols; j += kLanes<T>) {
      Vec<T> sum = load(y + j);
      DIMFOLD_UNROLL for (int i = 0; i < count.value; ++i) sum +=
          factors[i] * load(from + i * a_row + j);
      store(y + j, sum);
    }
  });
}

template <class T>
void row_distances(const T* a, Index a_row, const T* b, Index b_row, Index rows, Index cols,
                   T* out) {
  constexpr int most = kLanes<T> < 8 ? kLanes<T> : 8;
  for_each_group<most>(rows, [&](Index row, auto count) __attribute__((always_inline)) {
    Vec<T> sums[count.value] = {};
    for (Index j = 0; j < cols; j += kLanes<T>) {
      DIMFOLD_UNROLL for (int i = 0; i < count.value; ++i) {
        const Vec<T> apart = load_first(a + (row + i) * a_row + j, cols - j) -
                             load_first(b + (row + i) * b_row + j, cols - j);
        sums[i] += apart * apart;
      }
    }
    store_first(out + row, lane_sums(sums), count.value);
  });
}

template <int Rows, int Cols, class T>
void narrow_tile(const Product<T, T, T>& p, Index row, Index col) {
  Vec<T> totals[Cols];
  Prefetch ahead = stream_of(p);
  dot_tile<Rows>(p.a + row * p.a_row, p.a_row, p.b + col * p.b_depth, p.b_depth, p.depth, totals,
                 &ahead);
  if (p.prefetch) *p.prefetch = ahead;
  for (int j = 0; j < Cols; ++j) {
    const Vec<T> sums = p.update == Update::subtract ? -totals[j] : totals[j];
    const T bias = p.bias ? p.bias[col + j] : 0;
    T* const c = p.c + row * p.c_row + col + j;
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      c[i * p.c_row] = sums[i] + (p.update == Update::assign ? bias : c[i * p.c_row]);
    }
  }
}

template <class T>
void narrow_product(const Product<T, T, T>& p) {
  constexpr int most = kTileRows == 8 ? 8 : kLanes<T> < 4 ? kLanes<T> : 4;
  for_each_group<most>(p.rows, [&](Index row, auto count) __attribute__((always_inline)) {
    Index col = 0;
    for (; col + 2 <= p.cols; col += 2) narrow_tile<count.value, 2>(p, row, col);
    if (col < p.cols) narrow_tile<count.value, 1>(p, row, col);
  });
}

template <class T>
T spin(Index rounds) {
  const volatile T zero = 0;  // or the compiler would work the answer out
  Vec<T> sums[12], factor = broadcast(T(zero));
  DIMFOLD_UNROLL for (int i = 0; i < 12; ++i) sums[i] = broadcast(T(zero));
  for (Index round = 0; round < rounds; ++round) {
    DIMFOLD_UNROLL for (int i = 0; i < 12; ++i) sums[i] = multiply_add(sums[i], sums[i], factor);
  }
  DIMFOLD_UNROLL for (int i = 1; i < 12; ++i) sums[0] += sums[i];
  return lane_sum(sums[0]);
}

inline float half_spin(Index rounds) {
  alignas(kVectorBytes) Half halves[12][kLanes<float>] = {};
  Vec<float> sums[12] = {};
  for (Index round = 0; round < rounds; ++round) {
    asm("" : "+m"(halves));  // or they would be converted only once
    DIMFOLD_UNROLL for (int i = 0; i < 12; ++i) sums[i] += sums[i] * load_as<float>(halves[i]);
  }
  DIMFOLD_UNROLL for (int i = 1; i < 12; ++i) sums[0] += sums[i];
  return lane_sum(sums[0]);
}

}  // namespace dimfold::DIMFOLD_ISA
