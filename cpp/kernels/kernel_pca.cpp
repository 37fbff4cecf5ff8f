#include "kernels/kernel_pca.h"

#include "kernels/elementary.h"

namespace dimfold::DIMFOLD_ISA {
namespace {

template <int Rows, bool Squared, class T>
void distance_tile(const Product<T, T, T>& p, Index row) {
  using V = Vec<T>;
  using Bits = typename FloatFormat<V>::Bits;
  const Bits magnitude = ~(Bits)broadcast(T(-0.0));
  V sums[Rows][kTileVectors];
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
    DIMFOLD_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[i][v] = V{};
  }
  const Index a_row = p.a_row, a_depth = p.a_depth, b_depth = p.b_depth;
  const T *a = p.a + row * a_row, *b = p.b;
  for (Index left = p.depth; left > 0; --left, a += a_depth, b += b_depth) {
    V right[kTileVectors];
    DIMFOLD_UNROLL for (int v = 0; v < kTileVectors; ++v) right[v] = load(b + v * kLanes<T>);
    DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
      const V own = broadcast(a[i * a_row]);
      DIMFOLD_UNROLL for (int v = 0; v < kTileVectors; ++v) {
        const V gap = own - right[v];
        sums[i][v] += Squared ? gap * gap : (V)((Bits)gap & magnitude);
      }
    }
  }
  DIMFOLD_UNROLL for (int i = 0; i < Rows; ++i) {
    DIMFOLD_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      T* to = p.c + (row + i) * p.c_row + v * kLanes<T>;
      store(to, p.update == Update::add ? load(to) + sums[i][v] : sums[i][v]);
    }
  }
}

template <bool Squared, class T>
void distances(const Product<T, T, T>& p) {
  constexpr int rows = kTileRows >= 6 ? 6 : 2;  // the differences need registers too
  Index row = 0;
  for (; row + rows <= p.rows; row += rows) distance_tile<rows, Squared>(p, row);
  for (; row < p.rows; ++row) distance_tile<1, Squared>(p, row);
}

template <class T, class Function>
DIMFOLD_INLINE void map_tile(const CurveTile<T> t, const Function& function) {
  for (Index i = 0; i < t.rows; ++i) {
    T* row = t.tile + i * t.stride;
    const T term = t.row_terms[i];
    for (Index j = 0; j < t.cols; j += kLanes<T>) {
      store(row + j, function(load(row + j) * t.factor + (load(t.col_terms + j) + term)));
    }
  }
}

template <class T>
void curve(const CurveTile<T>& t) {
  using V = Vec<T>;
  const T offset = t.offset, degree = T(t.degree);
  if (t.curve == Curve::decay) {
    // Far smaller values would turn subnormal in the products that follow, which is slow.
    constexpr T kNegligible = sizeof(T) == 4 ? -50 : -300;
    map_tile(t, [=](V u) {
      V power, rest;
      exp_parts(u > 0 ? V{} : u < kNegligible ? broadcast(kNegligible) : u, power, rest);
      return power * rest + (power - offset);
    });
  } else if (t.curve == Curve::tanh) {
    map_tile(t, [=](V u) { return tanh(u) - offset; });
  } else if (t.degree < 1e9 && t.degree == double(Index(t.degree))) {
    map_tile(t, [=, whole = Index(t.degree)](V u) {
      V power = whole & 1 ? u : broadcast(T(1));
      for (Index bits = whole >> 1; bits > 0; bits >>= 1) {
        u *= u;
        if (bits & 1) power *= u;
      }
      return power - offset;
    });
  } else {
    const V undefined = broadcast(T(__builtin_nan("")));
    map_tile(t, [=](V u) {
      return (u > 0 ? exp(log(u) * degree) + u * 0 : u == 0 ? V{} : undefined) - offset;
    });
  }
}

template <class T>
constexpr PairKernels<T> kPairKernels = {distances<true, T>, distances<false, T>, curve<T>};

}  // namespace

extern const KernelPcaKernels kKernelPcaKernels;
constexpr KernelPcaKernels kKernelPcaKernels = {kPairKernels<float>, kPairKernels<double>};

}  // namespace dimfold::DIMFOLD_ISA
