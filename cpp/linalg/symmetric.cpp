#include "linalg/symmetric.h"

#include <stdexcept>

#include "kernels/dispatch.h"
#include "linalg/product.h"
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
template <class Add>
void sum_over_runs(Block<double> out, const Add& add) {
  const Index n = out.cols, stride = padded_stride<double>(n);
  const Index runs = n < 240 ? 1 : n < 1536 ? 2 : 8;
  const auto edge = [&](Index run) {
    return run == runs ? n : Index(n * std::sqrt(double(run) / runs) / kBand + 0.5) * kBand;
  };
  Buffer<double> storage;
  const Block<double> all(storage.reserve(runs * out.rows * stride), runs * out.rows, n, stride);
  const auto sums = [&](Index run) {
    return all.block(run * out.rows, 0, out.rows, edge(run + 1));
  };
  parallel_for(runs, team_size(runs, 16.0 * n * n * out.rows), [&](Index run, int) {
    sums(run).eigen().setZero();
    add(edge(run), edge(run + 1), sums(run));
  });
  out.eigen() = sums(runs - 1).eigen();
  for (Index run = 0; run < runs - 1; ++run)
    out.eigen().leftCols(edge(run + 1)) += sums(run).eigen();
}

}  // namespace

void symmetric_times_vector(const Matrix& lower, Index size, const double* x, double* y) {
  sum_over_runs({y, 1, size, size}, [&](Index first, Index last, Block<double> sums) {
    kernels().symmetric_product(lower.data(), lower.cols(), first, last, x, sums.data);
  });
}

void symmetric_times_block(const Matrix& lower, const View& in, Block<double> out) {
  const Index n = lower.rows(), b = in.rows;
  const Matrix vectors = to_dense(in);
  if (b == 1) return symmetric_times_vector(lower, n, vectors.data(), out.data);
  const auto& kernel = kernels().f64;
  const Packed<double> columns(vectors.transpose());
  sum_over_runs(out, [&](Index first, Index last, Block<double> sums) {
    Matrix image(kBand, b);
    for (Index row = first; row < last; row += kBand) {
      const Index rows = std::min(kBand, last - row);
      const Block<double> band = image.topRows(rows);
      double corner[kBand][kBand];
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j <= i; ++j) corner[i][j] = corner[j][i] = lower(row + i, row + j);
      }
      columns.multiply(corner[0], kBand, row, rows, band, Update::assign);
      for (Index col = 0; col < row; col += 40 * kBand) {  // a piece that stays in the cache
        const Index end = std::min(col + 40 * kBand, row);
        columns.multiply(&lower(row, col), n, col, end - col, band, Update::add);
        for (Index j = col; j < end; j += kernel.panel_width) {
          kernel.product({&vectors(0, row), n, 1, &lower(row, j), n, sums.data + j, sums.stride, b,
                          kernel.panel_width, rows, Update::add});
        }
      }
      sums.eigen().middleCols(row, rows) += band.eigen().transpose();
    }
  });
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

template void mirror_lower(Block<float>);
template void mirror_lower(Block<double>);
template void multiply_symmetric(const View&, const View&, Block<float>);
template void multiply_symmetric(const View&, const View&, Block<double>);

}  // namespace dimfold
