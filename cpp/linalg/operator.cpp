#include "linalg/operator.h"

#include <memory>

#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "linalg/sweep.h"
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

// Each block of rows B is staged once, and meets both products of V B' B while it is in the cache.
template <class T>
void staged_pass(const View& x, const View& in, Block<double> out) {
  const auto& kernel = kernels_for<T>();
  const Index n = x.rows, d = x.cols, b = in.rows;
  const Index stride = padded_stride<T>(d), score_stride = padded_stride<T>(b);
  const Index fitting = (256 << 10) / (stride * Index{sizeof(T)}) & ~Index{7};
  const Index height = std::clamp<Index>(fitting, x.down_columns() ? 64 : 48, 256);
  const double operations = 4.0 * n * d * (b + 4);
  const Index runs = std::max(std::clamp<Index>(n / 1024, 1, 8), Index(operations / 4e9)) * 2;
  const Index step = std::max(round_up(ceil_div(n, runs), height), height);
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

bool passes_in_single(const View& x, bool single) { return single && x.exact_in_float(); }

template <class T>
Operator planned_dense_scatter(const View& x) {
  constexpr bool single = sizeof(T) == 4;
  const double elements = double(x.rows) * x.cols;
  Operator op{x.cols, {}, sizeof(T) * elements, single ? kSingleNoise : kDoubleNoise};
  if (is_sweepable<T>(x)) {
    op.cost *= sizeof(T) * elements > 1e8 ? 1.15 : is_distant(x) ? 0.95 : 0.82;  // by where x lies
    op.block = is_distant(x) ? 8 : 4, op.block_for_few = 4;
  } else {
    op.cost *= x.down_columns() ? 1.4 : 1.1;
    // A whole register repays the larger basis.
    if (single && elements > 3e6) op.block = op.block_for_few = 16;
  }
  return op;
}

template <class T>
Operator::Apply dense_pass(const View& x) {
  std::optional<SweptScatter<T>> sweep;
  if (is_sweepable<T>(x)) sweep.emplace(x);
  return [x, sweep](const View& in, Block<double> out) {
    if (sweep && in.rows <= 3 * kSweepVectors) return (*sweep)(in, out);
    staged_pass<T>(x, in, out);
  };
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

// Past the cache, it is bound by reading the matrix.
Operator planned_dense_operator(Index size, bool single) {
  const double bytes = single ? 4 : 8, rate = bytes * size * size > 24e6 ? 0.62 : 0.4;
  return {size, {}, rate * bytes * size * size, single ? kSingleNoise : kDoubleNoise, true, 4, 4};
}

Operator dense_operator(const Matrix& lower, bool single) {
  const Index n = lower.rows();
  Operator op = planned_dense_operator(n, single);
  op.apply = [&lower](const View& in, Block<double> out) { symmetric_times_block(lower, in, out); };
  if (!single) return op;
  const double unit = unit_scale(lower.diagonal().maxCoeff());
  const auto rounded = std::make_shared<const Dense<float>>(lower_in_single(lower, n, unit));
  op.apply = [rounded, unit](const View& in, Block<double> out) {
    symmetric_times_block(*rounded, in, out);
    out.eigen() *= 1 / unit;
  };
  return op;
}

Operator planned_scatter_operator(const View& x, bool single) {
  if (x.sparse) return {x.cols, {}, 24.0 * x.sparse->entries() + 200.0 * (x.rows + x.cols)};
  return passes_in_single(x, single) ? planned_dense_scatter<float>(x)
                                     : planned_dense_scatter<double>(x);
}

Operator scatter_operator(const View& x, bool single) {
  Operator op = planned_scatter_operator(x, single);
  if (x.sparse) {
    op.apply = [x](const View& in, Block<double> out) { sparse_pass(x, in, out); };
  } else {
    op.apply = passes_in_single(x, single) ? dense_pass<float>(x) : dense_pass<double>(x);
  }
  return op;
}

}  // namespace dimfold
