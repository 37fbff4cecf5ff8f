#include "kernels/autoencoder.h"

#include "kernels/elementary.h"

namespace dimfold::DIMFOLD_ISA {

// How the shared product tile ends for int16 factors and a float result. It must be declared first.
template <int Height, int Vectors>
DIMFOLD_INLINE void write_tile(const Product<Pair, Pair, float>& p, Index row,
                               Vec<Pair> (&sums)[Height][Vectors]) {
  constexpr int lanes = kLanes<float>;
  const Index c_row = p.c_row, last_count = p.cols - (Vectors - 1) * lanes;
  const float *const a_unit = p.a_unit + row, *const b_unit = p.b_unit, *const biases = p.bias;
  float* const c = p.c + row * c_row;
  DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Vec<float> unit = load(b_unit + v * lanes);
    const Vec<float> bias = biases ? load(biases + v * lanes) : Vec<float>{};
    DIMFOLD_UNROLL for (int i = 0; i < Height; ++i) {
      const Vec<float> sum = __builtin_convertvector(sums[i][v], Vec<float>) * unit;
      store_first(c + i * c_row + v * lanes, sum * a_unit[i] + bias,
                  v < Vectors - 1 ? lanes : last_count);
    }
  }
}

}  // namespace dimfold::DIMFOLD_ISA

#include "kernels/product_kernel.h"

namespace dimfold::DIMFOLD_ISA {
namespace {

using Floats = Vec<float>;
constexpr int kWidth = kLanes<float>;

// Calls body(first, count) for each vector; `count` is a constant for all but the last.
template <class T, class Body>
DIMFOLD_INLINE void each_vector(Index count, const Body& body) {
  Index j = 0;
  for (; j + kLanes<T> <= count; j += kLanes<T>) body(j, kLanes<T>);
  if (j < count) body(j, count - j);
}

// NaN stays NaN, so that divergence shows in the loss.
template <class T>
void activate(Activation activation, T* values, Index count) {
  const auto apply = [&](auto function) {
    each_vector<T>(count, [&](Index j, Index n) {
      store_first(values + j, function(load_first(values + j, n)), n);
    });
  };
  if (activation == Activation::relu) apply([](Vec<T> x) { return x < 0 ? Vec<T>{} : x; });
  if (activation == Activation::tanh) apply([](Vec<T> x) { return tanh(x); });
  if (activation == Activation::elu) {
    apply([](Vec<T> x) {
      Vec<T> power, rest;
      exp_parts(x < -40 ? broadcast(T(-40)) : x, power, rest);
      return x < 0 ? power * rest + (power - 1) : x;
    });
  }
}

void chain(Activation activation, const float* values, float* errors, Index count) {
  const auto apply = [&](auto function) {
    each_vector<float>(count, [&](Index j, Index n) {
      store_first(errors + j, function(load_first(values + j, n), load_first(errors + j, n)), n);
    });
  };
  if (activation == Activation::relu)
    apply([](Floats y, Floats e) { return y > 0 ? e : Floats{}; });
  if (activation == Activation::elu)
    apply([](Floats y, Floats e) { return y > 0 ? e : e + e * y; });
  if (activation == Activation::tanh) apply([](Floats y, Floats e) { return e * (1 - y * y); });
}

void narrow(const double* __restrict values, const double* __restrict factors, Index count,
            float* __restrict out) {
  for (Index j = 0; j < count; ++j) out[j] = float(values[j] * factors[j]);
}

float residual(float* values, const float* targets, Index count) {
  Floats squares{};
  each_vector<float>(count, [&](Index j, Index n) {
    const Floats error = load_first(values + j, n) - load_first(targets + j, n);
    store_first(values + j, error, n);
    squares += error * error;
  });
  return lane_sum(squares);
}

// The moments of a dead unit decay for ever, and subnormal numbers are many times slower. Anything
// this far below epsilon moves no weight, so it becomes 0, or a floor, before it gets there.
DIMFOLD_INLINE Floats flushed(Floats x) {
  const auto magnitude = (Floats)((Vec<Pair>)x & 0x7fffffff);
  return magnitude < 1e-16f ? Floats{} : x;
}

void adam(const AdamStep& step, const float* gradient, Index count, float* weights,
          float* moments) {
  const float gain = step.gain, rate = step.rate, epsilon = step.epsilon;
  const auto next = reinterpret_cast<std::uintptr_t>(weights + count);  // those of the next call
  for (Index j = 0; j < count; j += kWidth, moments += 2 * kWidth) {
    __builtin_prefetch(reinterpret_cast<const void*>(next + j * sizeof(float)), 0, 2);
    const Floats g = flushed(load(gradient + j) * gain);
    const Floats m = flushed(load(moments) * float(kAdamMeanDecay) + g * float(1 - kAdamMeanDecay));
    const Floats v = load(moments + kWidth) * float(kAdamSquareDecay) +
                     (g * g * float(1 - kAdamSquareDecay) + 1e-35f);
    store(moments, m);
    store(moments + kWidth, v);
    store(weights + j, load(weights + j) - rate * m / (square_root(v) + epsilon));
  }
}

// The value of one step on lines with these sums of squares. The floor keeps its inverse finite.
DIMFOLD_INLINE Floats unit_of(Floats squares) {
  return square_root(squares + 1e-24f) * (1.0f / 32767);
}

DIMFOLD_INLINE Vec<Pair> rounded_pair(Floats first, Floats second, Floats scale) {
  constexpr float rounder = FloatFormat<Floats>::rounder;
  using Bits = Vec<std::uint32_t>;
  return (Vec<Pair>)(((Bits)(first * scale + rounder) & 0xffff) | (Bits)(second * scale + rounder)
                                                                      << 16);
}

void round_rows(const Rows& a, Pair* out, Index out_row, float* units) {
  const Index cols = a.cols, whole = cols - cols % (2 * kWidth), rest = cols - whole;
  for (Index i = 0; i < a.rows; ++i, out += out_row) {
    const float* row = a.data + i * a.stride;
    const Floats last0 = load_first(row + whole, rest);
    const Floats last1 = rest > kWidth ? load_first(row + whole + kWidth, rest - kWidth) : Floats{};
    Floats squares0 = last0 * last0, squares1 = last1 * last1;
    for (Index j = 0; j < whole; j += 2 * kWidth) {
      const Floats x = load(row + j), y = load(row + j + kWidth);
      squares0 += x * x, squares1 += y * y;
    }
    const Floats unit = unit_of(broadcast(lane_sum(squares0 + squares1))), scale = 1 / unit;
    units[i] = unit[0];
    const auto put = [&](Index j, Floats x, Floats y) {
      store(out + j / 2, rounded_pair(every_other<0>(x, y), every_other<1>(x, y), scale));
    };
    for (Index j = 0; j < whole; j += 2 * kWidth) put(j, load(row + j), load(row + j + kWidth));
    if (rest) put(whole, last0, last1);
  }
}

// Calls body(first_column, vectors) on each panel, with the number of its vectors as a type.
template <class Body>
DIMFOLD_INLINE void each_panel(Index cols, const Body& body) {
  Index j = 0;
  for (; cols - j > 2 * kWidth; j += 3 * kWidth) body(j, std::integral_constant<int, 3>{});
  if (cols - j > kWidth) return body(j, std::integral_constant<int, 2>{});
  if (cols > j) body(j, std::integral_constant<int, 1>{});
}

// Calls body(vector, upper, lower) down the pairs of rows of one panel.
template <int Vectors, class Body>
DIMFOLD_INLINE void each_pair(const Rows& a, Index column, const Body& body) {
  const Index rows = a.rows, stride = a.stride;
  const float* row = a.data + column;
  for (Index i = 0; i + 2 <= rows; i += 2, row += 2 * stride) {
    DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) {
      body(v, load(row + v * kWidth), load(row + stride + v * kWidth));
    }
  }
  if (rows % 2 == 0) return;
  DIMFOLD_UNROLL for (int v = 0; v < Vectors; ++v) body(v, load(row + v * kWidth), Floats{});
}

void column_squares(const Rows& a, float* out) {
  each_panel(a.cols, [&](Index j, auto vectors) {
    Floats squares[vectors.value] = {};
    each_pair<vectors.value>(a, j, [&](int v, Floats x, Floats y) { squares[v] += x * x + y * y; });
    DIMFOLD_UNROLL for (int v = 0; v < vectors.value; ++v) store(out + j + v * kWidth, squares[v]);
  });
}

void column_units(const Rows& squares, float* units) {
  for (Index j = 0; j < squares.cols; j += kWidth) {
    Floats sum{};
    for (Index i = 0; i < squares.rows; ++i) sum += load(squares.data + i * squares.stride + j);
    store(units + j, unit_of(sum));
  }
}

void round_columns(const Rows& a, const float* units, Pair* panels, Index depth, Index first,
                   bool shared) {
  each_panel(a.cols, [&](Index j, auto vectors) {
    Floats scales[vectors.value];
    DIMFOLD_UNROLL for (int v = 0; v < vectors.value; ++v) {
      scales[v] = 1 / load(units + j + v * kWidth);
    }
    Pair* out = panels + j * depth + first * vectors.value * kWidth;
    each_pair<vectors.value>(a, j, [&, shared](int v, Floats x, Floats y) {
      const Vec<Pair> pair = rounded_pair(x, y, scales[v]);
      shared ? stream(out, pair) : store(out, pair);
      out += kWidth;
    });
  });
  if (shared) end_streaming();
}

void restore_columns(const Pair* panel, const float* units, const Rows& out) {
  const Index rows = out.rows, cols = out.cols, stride = out.stride;
  float* row = out.data;
  for (Index i = 0; i < rows; i += 2, row += 2 * stride) {
    for (Index j = 0; j < cols; j += kWidth, panel += kWidth) {
      const Vec<Pair> pair = load(panel);
      const auto low = (Vec<Pair>)((Vec<std::uint32_t>)pair << 16) >> 16;
      const Floats unit = load(units + j);
      store(row + j, __builtin_convertvector(low, Floats) * unit);
      store(row + stride + j, __builtin_convertvector(pair >> 16, Floats) * unit);
    }
  }
}

}  // namespace

extern const AutoencoderKernels kAutoencoderKernels;
constexpr AutoencoderKernels kAutoencoderKernels = {{activate<float>, activate<double>},
                                                    chain,
                                                    narrow,
                                                    residual,
                                                    adam,
                                                    round_rows,
                                                    column_squares,
                                                    column_units,
                                                    round_columns,
                                                    restore_columns,
                                                    product<Pair, Pair, float>};

}  // namespace dimfold::DIMFOLD_ISA
