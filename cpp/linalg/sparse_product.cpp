#include "linalg/sparse_product.h"

#include "kernels/dispatch.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// B is taken this many columns at a time, so that the rows that the indices pick stay cached.
constexpr Index kSlab = 32;
// An entry costs about as much as this many dense operations per column of B.
constexpr double kEntryCost = 16;

SparseLines some_lines(const Sparse& matrix, Index first, Index count) {
  SparseLines lines = matrix.lines;
  lines.first += first;
  lines.lines = count;
  return lines;
}

// Calls emit(first row, sums) with the rows of (stored A) * table.
template <class Emit>
void stored_product(const View& a, const Matrix& table, const Emit& emit) {
  const Sparse& matrix = *a.sparse;
  const Index width = table.cols();
  const double operations = kEntryCost * double(matrix.entries() + a.rows) * width;
  if (matrix.by_rows) {
    return parallel_ranges(a.rows, 256, operations, [&](Index first, Index count) {
      thread_local Buffer<double> storage;
      double* sums = storage.reserve(count * width);
      kernels().f64.gather(some_lines(matrix, first, count), table.data(), width, sums, width);
      emit(first, Block<double>(sums, count, width, width));
    });
  }
  // Each task scatters into sums of its own, so it needs many entries per row to be worth it.
  const Index tasks = 2 * std::clamp<Index>(matrix.entries() / (128 * a.rows), 1, 8);
  const Index step = ceil_div(a.cols, tasks);
  Matrix total = zeros(a.rows, width);
  ordered_reduce<Matrix>(
      ceil_div(a.cols, std::max<Index>(step, 1)), operations,
      [&](Index task, Matrix& sums) {
        const Index first = task * step;
        sums.setZero(a.rows, width);
        kernels().scatter(some_lines(matrix, first, std::min(step, a.cols - first)), sums.data(),
                          width, &table(first, 0), width);
      },
      [&](const Matrix& sums) { total += sums; });
  parallel_ranges(a.rows, 256, operations, [&](Index first, Index count) {
    emit(first, Block<double>(total.middleRows(first, count)));
  });
}

}  // namespace

template <class T>
void multiply_sparse(const View& a, const View& b, Block<T> c, bool transpose, Update update) {
  const Index row_step = transpose ? 1 : c.stride, col_step = transpose ? c.stride : 1;
  for (Index col = 0; col < b.cols; col += kSlab) {
    const Index cols = std::min(kSlab, b.cols - col), width = round_up(cols, kernels().f64.lanes);
    Matrix table = allocate(b.rows, width);
    // (X - 1 s')B = XB - 1 (s'B), and (X - s 1')B = XB - s (1'B).
    Eigen::RowVectorXd shifted = Eigen::RowVectorXd::Zero(width);
    ordered_reduce<Eigen::RowVectorXd>(
        ceil_div(b.rows, 2048), 64.0 * b.rows * width,
        [&](Index task, Eigen::RowVectorXd& sum) {
          const Index first = task * 2048, count = std::min<Index>(2048, b.rows - first);
          b.load(first, col, count, cols, &table(first, 0), width);
          sum.setZero(width);
          for (Index p = first; a.adjusted() && p < first + count; ++p) {
            if (a.col_scale) table.row(p) *= a.col_scale[p];
            if (a.shift) sum += (a.shift_by_row ? 1 : a.shift[p]) * table.row(p);
          }
        },
        [&](const Eigen::RowVectorXd& sum) { shifted += sum; });
    stored_product(a, table, [&](Index first, Block<double> sums) {
      for (Index i = first; i < first + sums.rows; ++i) {
        const double shift = a.shift_by_row ? a.shift[i] : 1;
        const double scale =
            (a.row_scale ? a.row_scale[i] : 1) * (update == Update::subtract ? -1 : 1);
        T* out = c.data + i * row_step + col * col_step;
        for (Index j = 0; j < cols; ++j, out += col_step) {
          const double value = (sums.row(i - first)[j] - shift * shifted[j]) * scale;
          *out = T(update == Update::assign ? value : *out + value);
        }
      }
    });
  }
}

template void multiply_sparse(const View&, const View&, Block<float>, bool, Update);
template void multiply_sparse(const View&, const View&, Block<double>, bool, Update);

}  // namespace dimfold
