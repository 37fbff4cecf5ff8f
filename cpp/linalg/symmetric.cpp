#include "linalg/symmetric.h"

#include <stdexcept>

#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "linalg/sweep.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

constexpr Index kBand = 24;  // a multiple of every panel width

constexpr Index kStrip = 4 * kBand;

// Copies the part of these columns that lies below the diagonal to its rows.
template <class T>
void mirror_strip(Block<T> matrix, Index first, Index width) {
  const Index end = first + width, below = matrix.rows - end;
  for (Index i = first; i < end; ++i) {
    for (Index j = first; j < i; ++j) matrix.row(j)[i] = matrix.row(i)[j];
  }
  copy(View(matrix.block(end, first, below, width)).transposed(),
       matrix.block(first, end, width, below));
}

// add(first, last, sums) adds the product with one run to sums of its own, and `out` gets their
// total.
template <class T, class Add>
void sum_over_runs(Block<T> out, const Add& add) {
  const Index n = out.cols, stride = padded_stride<T>(n);
  const TriangleRuns runs(n);
  Buffer<T> storage;
  const Block<T> all(storage.reserve(runs.count * out.rows * stride), runs.count * out.rows, n,
                     stride);
  const auto sums = [&](Index run) {
    return all.block(run * out.rows, 0, out.rows, runs.edge(run + 1));
  };
  runs.for_each(2.0 * sizeof(T) * n * n * out.rows, [&](Index run) {
    sums(run).eigen().setZero();
    add(runs.edge(run), runs.edge(run + 1), sums(run));
  });
  out.eigen() = sums(runs.count - 1).eigen();
  for (Index run = 0; run < runs.count - 1; ++run)
    out.eigen().leftCols(runs.edge(run + 1)) += sums(run).eigen();
}

}  // namespace

template <class T>
void symmetric_times_vector(const T* lower, Index stride, Index size, const T* x, T* y) {
  sum_over_runs<T>({y, 1, size, size}, [&](Index first, Index last, Block<T> sums) {
    kernels_for<T>().symmetric_product(lower, stride, first, last, x, sums.data);
  });
}

template <class T>
void symmetric_times_block(const Dense<T>& lower, const View& in, Block<double> out) {
  constexpr Index kRows = kBand * sizeof(double) / sizeof(T);
  const Index n = lower.rows(), b = in.rows == 1 ? 1 : round_up(in.rows, kSweepVectors);
  Dense<T> vectors = zeros<T>(b, padded_stride<T>(n)), image = allocate<T>(b, n);
  copy<T>(in, vectors.topLeftCorner(in.rows, n));
  const auto& kernel = kernels_for<T>();
  const auto add_run = [&](Index first, Index last, Block<T> sums) {
    Dense<T> own(kRows, b), band(kRows, b), corner = Dense<T>::Zero(kRows, kRows);
    for (Index row = first; row < last; row += kRows) {
      const Index rows = std::min(kRows, last - row);
      const auto add_tile = [&](const View& tile, Index col) {  // and its mirror image
        kernel.sweep_sums(plain_sweep(tile, own.data(), sums.block(0, col, b, tile.cols)));
        kernel.sweep_dots(plain_sweep<T>(tile, band.data(), vectors.middleCols(col, tile.cols)));
      };
      own.topRows(rows) = vectors.middleCols(row, rows).transpose(), band.setZero();
      add_tile(lower.block(row, 0, rows, row), 0);
      for (Index i = 0; i < rows; ++i) {
        std::copy_n(&lower(row + i, row), i, &corner(i, 0));
        corner(i, i) = lower(row + i, row + i) / 2;
      }
      add_tile(corner.topLeftCorner(rows, rows), row);
      sums.eigen().middleCols(row, rows) += band.topRows(rows).transpose();
    }
  };
  if (b == 1) {
    symmetric_times_vector(lower.data(), lower.cols(), n, vectors.data(), image.data());
  } else {
    sum_over_runs<T>(image, add_run);
  }
  out.eigen() = image.topRows(in.rows).template cast<double>();
}

Dense<float> lower_in_single(const Matrix& lower, Index size, double unit) {
  Dense<float> rounded = allocate<float>(size, padded_stride<float>(size));
  parallel_ranges(size, kStrip, 8.0 * size * size, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      rounded.row(i).head(i + 1) = (unit * lower.row(i).head(i + 1)).cast<float>();
      rounded.row(i).segment(i + 1, std::min(size - i - 1, kOverlap)).setZero();
    }
  });
  return rounded;
}

LowerTriangle symmetric_part(const View& x) {
  const Index n = x.rows, stride = padded_stride<double>(kStrip);
  if (n != x.cols || n == 0) throw std::invalid_argument("the matrix must be square");
  const double rounding = x.dtype == Dtype::f64 ? 1e-9 : size_of(x.dtype) == 2 ? 1e-2 : 1e-5;
  LowerTriangle lower{allocate(n, n), require_finite(x)};
  const auto& kernel = kernels().f64;
  parallel_ranges(n, kStrip, 16.0 * n * n, [&](Index row, Index rows) {
    Buffer<double> storage;
    double *own = storage.reserve(2 * rows * stride), *mirrored = own + rows * stride;
    for (Index col = 0; col <= row; col += kStrip) {
      const Index cols = std::min(kStrip, n - col);
      x.load(row, col, rows, cols, own, stride);
      x.transposed().load(row, col, rows, cols, mirrored, stride);
      for (Index i = 0; i < rows; ++i) {
        double *first = own + i * stride, *difference = mirrored + i * stride;
        kernel.subtract(difference, first, cols, difference);
        double* mean = &lower.entries(row + i, col);
        for (Index j = 0; j < cols; ++j) mean[j] = first[j] + difference[j] / 2;
      }
      if (kernel.magnitude(mirrored, stride, rows, cols) > rounding * lower.magnitude)
        throw std::invalid_argument("the matrix must be symmetric");
    }
  });
  return lower;
}

template <class T>
void mirror_lower(Block<T> matrix) {
  parallel_ranges(matrix.rows, kStrip / 2, 8.0 * matrix.rows * matrix.rows,
                  [&](Index first, Index width) { mirror_strip(matrix, first, width); });
}

template <class T, class Sum>
void multiply_symmetric(const View& a, const View& b, Block<T> out) {
  constexpr bool direct = std::is_same_v<T, Sum>;
  const Index n = out.rows;
  if (direct && (a.cols < 32 || n < 2 * kStrip)) return multiply(a, b, out);  // bound by writing
  const Dense<Sum> left = to_dense<Sum>(a);
  const auto multiply_strip = [&](Index first, Index width) {
    const Packed<Sum> strip(b.block(0, first, b.rows, width));
    if constexpr (direct) {
      strip.multiply(left.bottomRows(n - first), out.block(first, first, n - first, width));
    } else {
      Dense<Sum> sums = allocate<Sum>(n - first, width);
      strip.multiply(left.bottomRows(n - first), sums);
      out.block(first, first, n - first, width).eigen() = sums.template cast<T>();
    }
    mirror_strip(out, first, width);
  };
  parallel_ranges(n, kStrip, double(n) * n * a.cols, multiply_strip, Schedule::in_order);
}

template void symmetric_times_vector(const float*, Index, Index, const float*, float*);
template void symmetric_times_vector(const double*, Index, Index, const double*, double*);
template void symmetric_times_block(const Dense<float>&, const View&, Block<double>);
template void symmetric_times_block(const Matrix&, const View&, Block<double>);
template void mirror_lower(Block<float>);
template void mirror_lower(Block<double>);
template void multiply_symmetric(const View&, const View&, Block<float>);
template void multiply_symmetric(const View&, const View&, Block<double>);
template void multiply_symmetric<float, double>(const View&, const View&, Block<float>);

}  // namespace dimfold
