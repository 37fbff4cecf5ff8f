#include "linalg/operator.h"

#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "linalg/symmetric.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

template <class T>
struct PassState {
  Buffer<T> rows, scores;
  Dense<T> sum;
};

// The rows of a pass are cut into runs of this length, whose sums are added in order.
Index run_length(Index rows, double operations, Index multiple) {
  const Index runs = std::max(std::clamp<Index>(rows / 1024, 1, 8), Index(operations / 4e9)) * 2;
  return std::max(round_up(ceil_div(rows, runs), multiple), multiple);
}

// Each block of rows B is staged once, and meets both products of V B' B while it is in the cache.
template <class T>
void staged_pass(const View& x, const View& in, Block<double> out) {
  const auto& kernel = kernels_for<T>();
  const Index n = x.rows, d = x.cols, b = in.rows;
  const Index stride = padded_stride<T>(d), score_stride = padded_stride<T>(b);
  const Index fitting = (256 << 10) / (stride * Index{sizeof(T)}) & ~Index{7};
  const Index height = std::clamp<Index>(fitting, x.down_columns() ? 64 : 48, 256);
  const double operations = 4.0 * n * d * (b + 4);
  const Index step = run_length(n, operations, height);
  const Packed<T> vectors(in.transposed());
  out.eigen().setZero();
  ordered_reduce<PassState<T>>(
      ceil_div(n, step), operations,
      [&](Index task, PassState<T>& state) {
        T* rows = state.rows.reserve(height * stride);
        T* scores = state.scores.reserve(height * score_stride);
        state.sum.setZero(b, stride);
        for (Index i = task * step, end = std::min(i + step, n); i < end; i += height) {
          const Index count = std::min(height, end - i);
          const Index back_steps = b / kernels().tile_rows * (d / kernel.panel_width) * count;
          Prefetch next = x.prefetch_rows(i + count, count, vectors.steps(count) + back_steps);
          x.load(i, 0, count, d, rows, stride);
          vectors.multiply(rows, stride, 0, d, {scores, count, b, score_stride}, Update::assign,
                           nullptr, &next);
          for (Index j = 0; j < d; j += kernel.panel_width) {
            kernel.product({scores, 1, score_stride, rows + j, stride, &state.sum(0, j), stride, b,
                            std::min(kernel.panel_width, d - j), count, Update::add, nullptr,
                            &next});
          }
          Call::checkpoint();
        }
      },
      [&](const PassState<T>& state) {
        out.eigen() += state.sum.leftCols(d).template cast<double>();
      });
}

// The stored rows of x, if they are long enough to be swept in place.
template <class T>
const T* sweepable(const View& x) {
  View stored = x;
  stored.shift = {};
  return x.cols >= 32 ? stored.plain<T>() : nullptr;
}

// The shift of a view as high + p q', where `high` is exact in T and the rest is below its
// rounding.
template <class T>
struct SplitShift {
  Buffer<T> high;
  Eigen::Matrix<T, Eigen::Dynamic, 1> p;
  Vector q;

  explicit SplitShift(const View& x) {
    const Index size = x.shift_by_row ? x.rows : x.cols;
    const double *first = x.shift.high<double>(0), *second = x.shift.low<double>(0);
    Vector low = Vector::Zero(size);
    T* rounded = high.reserve(size);
    std::fill_n(rounded, size, T{});
    for (Index i = 0; first && i < size; ++i) {
      rounded[i] = T(x.shift[i]);
      low[i] = (first[i] - rounded[i]) + (second ? second[i] : 0);
    }
    if (x.shift_by_row) {
      p = low.cast<T>(), q.setOnes(x.cols);
    } else {
      p.setOnes(x.rows), q = low;
    }
  }
};

// For a few vectors, copying the rows would cost as much as multiplying them.
template <class T>
void swept_pass(const View& x, const View& in, Block<double> out) {
  const SplitShift<T> shift(x);
  const Index n = x.rows, d = x.cols, b = round_up(in.rows, kSweepVectors);
  const Index stride = padded_stride<T>(d), group = kernels().sweep_rows;
  const Index data_stride = x.row_bytes / Index{sizeof(T)};
  const Index steps = 2 * ceil_div(d * Index{sizeof(T)}, 128) * group * (b / kSweepVectors);
  Buffer<T> storage;
  const Block<T> vectors(storage.reserve(b * stride), b, stride, stride);
  vectors.eigen().setZero();
  copy(in, vectors.block(0, 0, in.rows, d));
  const Dense<T> along_q = product<T>(vectors.block(0, 0, b, d), shift.q);

  struct State {
    Buffer<T> recent;  // float32 sums join the rest every few rows, to keep their error small
    Matrix sums;       // the last column holds the totals
  };
  const double operations = 4.0 * n * d * (b + 4);
  const Index step = run_length(n, operations, group), height = 32 * group;
  const T* data = sweepable<T>(x);
  out.eigen().setZero();
  ordered_reduce<State>(
      ceil_div(n, step), operations,
      [&](Index task, State& state) {
        const Block<T> recent(state.recent.reserve(b * (stride + 1)), b, d, stride);
        T* totals = recent.row(b);
        state.sums.setZero(b, d + 1);
        for (Index first = task * step, end = std::min(first + step, n); first < end;
             first += height) {
          std::fill_n(recent.data, b * (stride + 1), T{});
          for (Index i = first; i < std::min(first + height, end); i += group) {
            Prefetch next = x.prefetch_rows(i + group, group, steps);
            for (Index v = 0; v < b; v += kSweepVectors) {
              kernels_for<T>().sweep({data + i * data_stride, data_stride, std::min(group, end - i),
                                      d, shift.high.data() + (x.shift_by_row ? i : 0),
                                      x.shift_by_row, &shift.p[i], &along_q(v, 0), vectors.row(v),
                                      recent.row(v), stride, totals + v, &next});
            }
          }
          state.sums.leftCols(d) += recent.eigen().template cast<double>();
          for (Index v = 0; v < b; ++v) state.sums(v, d) += totals[v];
          Call::checkpoint();
        }
      },
      [&](const State& state) {
        for (Index v = 0; v < in.rows; ++v) {
          out.eigen().row(v) += state.sums.row(v).head(d) - state.sums(v, d) * shift.q.transpose();
        }
      });
}

template <class T>
Operator dense_scatter(const View& x) {
  constexpr bool single = sizeof(T) == 4;
  const bool swept = sweepable<T>(x);
  const auto apply = [x, swept](const View& in, Block<double> out) {
    if (swept && in.rows <= 2 * kSweepVectors) return swept_pass<T>(x, in, out);
    staged_pass<T>(x, in, out);
  };
  const double elements = double(x.rows) * x.cols;
  const double cost = sizeof(T) * elements * (swept ? 0.85 : x.down_columns() ? 1.15 : 1);
  Operator op{x.cols, apply, cost, single ? kSingleNoise : kDoubleNoise};
  // Sixteen floats fill a vector register, which repays the larger basis if the data is large.
  if (single && elements > (swept ? 2e7 : 3e6)) op.blocks.fill(16);
  if (swept) op.blocks = {4, 8, op.blocks[2]};
  if (swept && sizeof(T) * elements < 16e6) op.blocks.fill(4);
  return op;
}

void sparse_pass(const View& x, const View& in, Block<double> out) {
  constexpr Index kSlab = 32;  // bounds the scores that are held at once
  for (Index i = 0; i < in.rows; i += kSlab) {
    const Index count = std::min(kSlab, in.rows - i);
    const Matrix scores = product(x, in.middle_rows(i, count).transposed());
    multiply(scores.transpose(), x, out.middle_rows(i, count));
  }
}

}  // namespace

// Past the cache, a block of eight vectors is bound by reading the matrix.
double dense_operator_cost(Index size) { return (size > 1500 ? 4.0 : 2.5) * size * size; }

Operator dense_operator(const Matrix& lower) {
  const auto apply = [&lower](const View& in, Block<double> out) {
    symmetric_times_block(lower, in, out);
  };
  return {lower.rows(), apply, dense_operator_cost(lower.rows()), kDoubleNoise, true};
}

Operator scatter_operator(const View& x, bool single) {
  if (!x.sparse)
    return single && x.exact_in_float() ? dense_scatter<float>(x) : dense_scatter<double>(x);
  return {x.cols, [x](const View& in, Block<double> out) { sparse_pass(x, in, out); },
          24.0 * x.sparse->entries() + 200.0 * (x.rows + x.cols)};
}

}  // namespace dimfold
