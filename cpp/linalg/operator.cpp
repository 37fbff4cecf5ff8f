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

// Each block of rows B is staged once, and meets both products of V B' B while it is in the cache.
template <class T>
void fused_pass(const View& x, const View& in, Block<double> out) {
  const auto& kernel = kernels_for<T>();
  const Index n = x.rows, d = x.cols, b = in.rows;
  const Index stride = padded_stride<T>(d), score_stride = padded_stride<T>(b);
  const Index fitting = (256 << 10) / (stride * Index{sizeof(T)}) & ~Index{7};
  const Index height = std::clamp<Index>(fitting, x.down_columns() ? 64 : 48, 256);
  const double operations = 4.0 * n * d * (b + 4);
  const Index runs = std::max(std::clamp<Index>(n / 1024, 1, 8), Index(operations / 4e9)) * 2;
  const Index step = round_up(ceil_div(n, runs), height);
  const Packed<T> vectors(in.transposed());
  out.eigen().setZero();
  ordered_reduce<PassState<T>>(
      ceil_div(n, std::max(step, height)), operations,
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
  single &= x.exact_in_float();
  const auto pass = x.sparse ? sparse_pass : single ? fused_pass<float> : fused_pass<double>;
  const double cost = x.sparse ? 24.0 * x.sparse->entries() + 200.0 * (x.rows + x.cols)
                               : (single ? 3.0 : 7.0) * x.rows * x.cols;
  return {x.cols, [x, pass](const View& in, Block<double> out) { pass(x, in, out); }, cost,
          single && !x.sparse ? kSingleNoise : kDoubleNoise};
}

}  // namespace dimfold
