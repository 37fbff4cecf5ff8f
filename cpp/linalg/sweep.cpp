#include "linalg/sweep.h"

#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {

template <class T>
Sweep<T> plain_sweep(const View& tile, T* by_row, Block<T> by_column) {
  thread_local Prefetch still{};
  return {tile.data,      sizeof(T) == 4,   tile.row_bytes / Index{sizeof(T)},
          tile.rows,      tile.cols,        nullptr,
          false,          by_column.rows,   by_row,
          by_column.data, by_column.stride, &still};
}

template <class T>
bool is_sweepable(const View& x) {
  View stored = x;
  stored.shift = {};
  return stored.cols >= 32 && (stored.plain<T>() || stored.plain<float>());
}

// What one run of rows adds, with S = x - high and the scores Z = V (S - p q')'.
template <class T>
struct SweptScatter<T>::Part {
  Buffer<T> scores, sums;  // Z for one group of rows, and Z S
  Values totals;           // Z p
};

template <class T>
SweptScatter<T>::SweptScatter(const View& x) : x_(x) {
  const Index size = x.shift_by_row ? x.rows : x.cols;
  const double *first = x.shift.high<double>(0), *second = x.shift.low<double>(0);
  Vector low = Vector::Zero(size);
  high_.setZero(size);
  for (Index i = 0; first && i < size; ++i) {
    high_[i] = T(x.shift[i]);
    low[i] = (first[i] - high_[i]) + (second ? second[i] : 0);
  }
  if (x.shift_by_row) {
    p_ = low.cast<T>(), q_.setOnes(x.cols);
  } else {
    p_.setOnes(x.rows), q_ = low;
  }
}

// Each group of rows meets both products while it is in the second cache.
template <class T>
void SweptScatter<T>::add_rows(Index first, Index last, Block<T> vectors, const Values& along_q,
                               Part& part) const {
  const auto& kernel = kernels_for<T>();
  const Index b = vectors.rows, d = x_.cols;
  const bool distant = is_distant(x_);
  const Index height = d * x_.col_bytes > (distant ? 4096 : 8192) ? 24 : 48;
  const Index steps = height * d * sizeof(T) / 64 * (b == 4 ? 1 : ceil_div(b, 8) * 4 / 3.0);
  T* const scores = part.scores.reserve(height * b);
  for (Index i = first; i < last; i += height) {
    const Index rows = std::min(height, last - i);
    Prefetch next = x_.prefetch_rows(i + rows, distant ? height : 0, steps);
    Sweep<T> sweep{x_.data + i * x_.row_bytes,
                   x_.dtype == Dtype::f32,
                   x_.row_bytes / x_.col_bytes,
                   rows,
                   d,
                   &high_[x_.shift_by_row ? i : 0],
                   x_.shift_by_row,
                   b,
                   scores,
                   vectors.data,
                   vectors.stride,
                   &next};
    const auto p = p_.segment(i, rows);
    Eigen::Map<Dense<T>> z(scores, rows, b);
    z.noalias() = -p * along_q.transpose();
    kernel.sweep_dots(sweep);
    for (Index r = 0; r < rows; ++r) part.totals += p[r] * z.row(r).transpose();
    sweep.by_column = part.sums.data();
    kernel.sweep_sums(sweep);
    Call::checkpoint();
  }
}

template <class T>
void SweptScatter<T>::operator()(const View& in, Block<double> out) const {
  const Index n = x_.rows, d = x_.cols, b = round_up(in.rows, kSweepVectors);
  const Index stride = padded_stride<T>(d);
  Dense<T> vectors = zeros<T>(b, stride);
  copy<T>(in, vectors.topLeftCorner(in.rows, d));
  Values along_q = Values::Zero(b);
  multiply(in, q_, Block<T>(along_q.data(), in.rows, 1, 1));

  // Runs are short enough to be summed in float32.
  const Index runs = 2 * std::max(std::clamp<Index>(n / 1024, 1, 8), n / 4096);
  const Index step = round_up(ceil_div(n, runs), 48);
  out.eigen().setZero();
  ordered_reduce<Part>(
      ceil_div(n, step), 4.0 * n * d * (b + 4),
      [&](Index task, Part& part) {
        std::fill_n(part.sums.reserve(b * stride), b * stride, T{});
        part.totals.setZero(b);
        add_rows(task * step, std::min((task + 1) * step, n), vectors, along_q, part);
      },
      [&](const Part& part) {
        for (Index v = 0; v < in.rows; ++v) {
          const Eigen::Map<Values> sums(part.sums.data() + v * stride, d);
          Eigen::Map<Vector>(out.row(v), d) +=
              sums.template cast<double>() - double(part.totals[v]) * q_;
        }
      });
}

template Sweep<float> plain_sweep(const View&, float*, Block<float>);
template Sweep<double> plain_sweep(const View&, double*, Block<double>);
template bool is_sweepable<float>(const View&);
template bool is_sweepable<double>(const View&);
template class SweptScatter<float>;
template class SweptScatter<double>;

}  // namespace dimfold
