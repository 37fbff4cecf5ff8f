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

// Cuts the triangle into runs of rows of equal area. add(first, last, sums) adds the product with
// one run to sums of its own, and `out` gets their total.
template <class T, class Add>
void sum_over_runs(Block<T> out, const Add& add) {
  const Index n = out.cols, stride = padded_stride<T>(n);
  const Index runs = n < 240 ? 1 : n < 1536 ? 2 : 8;
  const auto edge = [&](Index run) {
    return run == runs ? n : Index(n * std::sqrt(double(run) / runs) / kBand + 0.5) * kBand;
  };
  Buffer<T> storage;
  const Block<T> all(storage.reserve(runs * out.rows * stride), runs * out.rows, n, stride);
  const auto sums = [&](Index run) {
    return all.block(run * out.rows, 0, out.rows, edge(run + 1));
  };
  parallel_for(runs, team_size(runs, 2.0 * sizeof(T) * n * n * out.rows), [&](Index run, int) {
    sums(run).eigen().setZero();
    add(edge(run), edge(run + 1), sums(run));
  });
  out.eigen() = sums(runs - 1).eigen();
  for (Index run = 0; run < runs - 1; ++run)
    out.eigen().leftCols(edge(run + 1)) += sums(run).eigen();
}

}  // namespace

template <class T>
void symmetric_times_vector(const T* lower, Index stride, Index size, const T* x, T* y) {
  sum_over_runs<T>({y, 1, size, size}, [&](Index first, Index last, Block<T> sums) {
    kernels_for<T>().symmetric_product(lower, stride, first, last, x, sums.data);
  });
}

void symmetric_times_block(const Matrix& lower, const View& in, Block<double> out) {
  const Index n = lower.rows(), b = round_up(in.rows, kSweepVectors);
  if (in.rows == 1)
    return symmetric_times_vector(lower.data(), n, n, to_dense(in).data(), out.data);
  Matrix vectors = zeros(b, padded_stride<double>(n)), image = allocate(b, n);
  copy<double>(in, vectors.topLeftCorner(in.rows, n));
  const auto& kernel = kernels().f64;
  sum_over_runs<double>(image, [&](Index first, Index last, Block<double> sums) {
    Matrix own(kBand, b), band(kBand, b);
    for (Index row = first; row < last; row += kBand) {
      const Index rows = std::min(kBand, last - row);
      double corner[kBand][kBand];
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j <= i; ++j) corner[i][j] = corner[j][i] = lower(row + i, row + j);
      }
      own.topRows(rows) = vectors.middleCols(row, rows).transpose(), band.setZero();
      kernel.sweep_sums(
          plain_sweep(View(corner[0], rows, rows, kBand), own.data(), sums.block(0, row, b, rows)));
      const View tile = lower.block(row, 0, rows, row);
      kernel.sweep_sums(plain_sweep(tile, own.data(), sums));
      kernel.sweep_dots(plain_sweep(tile, band.data(), vectors));
      sums.eigen().middleCols(row, rows) += band.topRows(rows).transpose();
    }
  });
  out.eigen() = image.topRows(in.rows);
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

template <class T>
void multiply_symmetric(const View& a, const View& b, Block<T> out) {
  const Index n = out.rows;
  if (a.cols < 32 || n < 2 * kStrip) return multiply(a, b, out);  // bound by writing
  const Dense<T> left = to_dense<T>(a);
  parallel_ranges(n, kStrip, double(n) * n * a.cols, [&](Index first, Index width) {
    const Packed<T> strip(b.block(0, first, b.rows, width));
    strip.multiply(left.bottomRows(n - first), out.block(first, first, n - first, width));
    mirror_strip(out, first, width);
  });
}

template void symmetric_times_vector(const float*, Index, Index, const float*, float*);
template void symmetric_times_vector(const double*, Index, Index, const double*, double*);
template void mirror_lower(Block<float>);
template void mirror_lower(Block<double>);
template void multiply_symmetric(const View&, const View&, Block<float>);
template void multiply_symmetric(const View&, const View&, Block<double>);

}  // namespace dimfold
