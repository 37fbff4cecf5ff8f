// The passes over a whole View: copies, and checks of its values.
#include <array>
#include <cstring>
#include <stdexcept>
#include <string>

#include "kernels/dispatch.h"
#include "linalg/view.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// Calls visit(row, col, tile) in parallel on tiles that cover x.
template <class T, class Visit>
void for_each_tile(const View& x, const Visit& visit) {
  if (x.rows == 0 || x.cols == 0) return;
  const Index width = even_step(x.cols, x.down_columns() && x.rows > 1 ? 128 : 2048, 16);
  const Index stride = padded_stride<T>(width), height = round_up(32768 / stride, 16);
  const Index across = ceil_div(x.cols, width), tasks = across * ceil_div(x.rows, height);
  parallel_for(tasks, team_size(tasks, 16.0 * x.rows * x.cols), [&](Index task, int) {
    thread_local Buffer<T> storage;
    const Index row = task / across * height, col = task % across * width;
    const Block<T> tile(storage.reserve(height * stride), std::min(height, x.rows - row),
                        std::min(width, x.cols - col), stride);
    x.load(row, col, tile.rows, tile.cols, tile.data, stride);
    visit(row, col, tile);
  });
}

// Of `count` float64 values from number `first` on, row by row. Spaced values come from memory
// faster if nothing is stored meanwhile. Without the sign, their bits are ordered as their
// magnitudes are, with NaN last.
double spaced_magnitude(const View& x, Index first, Index count) {
  std::uint64_t most = 0, other = 0;
  for (Index row = first / x.cols, col = first % x.cols; count > 0; ++row, col = 0) {
    const auto bits_of = [&](Index j) {
      std::uint64_t bits;
      std::memcpy(&bits, x.data + row * x.row_bytes + j * x.col_bytes, sizeof bits);
      return bits << 1;
    };
    const Index end = std::min(col + count, x.cols);
    for (Index j = col; j + 1 < end; j += 2) {
      most = std::max(most, bits_of(j)), other = std::max(other, bits_of(j + 1));
    }
    other = std::max(other, bits_of(end - 1)), count -= end - col;
  }
  most = std::max(most, other) >> 1;
  double magnitude;
  std::memcpy(&magnitude, &most, sizeof most);
  return magnitude;
}

// NaN if the matrix holds one.
template <class T>
double greatest_magnitude(const View& x) {
  std::atomic<double> greatest{0};
  const auto meet = [&](double magnitude) {
    double seen = greatest;
    while (!std::isnan(seen) && !(magnitude <= seen) &&
           !greatest.compare_exchange_weak(seen, magnitude)) {
    }
  };
  const auto record = [&](const T* tile, Index stride, Index rows, Index cols) {
    meet(kernels_for<T>().magnitude(tile, stride, rows, cols));
  };
  if (const T* plain = x.plain<T>()) {
    const Index stride = x.row_bytes / Index{sizeof(T)};
    parallel_ranges(
        x.rows, 1 + (1 << 18) / (x.cols + 1), 4.0 * x.rows * x.cols,
        [&](Index first, Index count) { record(plain + first * stride, stride, count, x.cols); });
  } else if (x.dtype == Dtype::f64) {
    parallel_ranges(x.rows * x.cols, 1 << 16, 8.0 * x.rows * x.cols,
                    [&](Index first, Index count) { meet(spaced_magnitude(x, first, count)); });
  } else {
    for_each_tile<T>(x, [&](Index, Index, Block<T> tile) {
      record(tile.data, tile.stride, tile.rows, tile.cols);
    });
  }
  return greatest;
}

// The stored values, in the order of their memory.
View stored_values(const View& x) {
  const Index size = size_of(x.dtype);
  if (x.sparse) {
    const char* values =
        static_cast<const char*>(x.sparse->lines.values) + x.sparse->start(0) * size;
    return {values, x.dtype, x.sparse->entries(), 1, size, size};
  }
  const View stored(x.data, x.dtype, x.rows, x.cols, x.row_bytes, x.col_bytes);
  const View lines = stored.down_columns() ? stored.transposed() : stored;
  // Spaced values that run on from one line to the next are converted as one line.
  const bool joined = lines.col_bytes != size && lines.row_bytes == lines.cols * lines.col_bytes;
  return joined ? View(x.data, x.dtype, 1, x.rows * x.cols, 0, lines.col_bytes) : lines;
}

template <int Cols, class T>
void interleave(const T* __restrict lines, Index stride, Index rows, T* __restrict to) {
  for (Index i = 0; i < rows; ++i) {
    for (int j = 0; j < Cols; ++j) to[i * Cols + j] = lines[j * stride + i];
  }
}

}  // namespace

template <class T>
void copy(const View& from, Block<T> to) {
  // A few plain columns would leave most of a transposed square empty.
  if (from.cols > 0 && from.cols <= 4 && from.rows >= 64 && to.stride == from.cols) {
    if (const T* lines = from.transposed().plain<T>()) {
      constexpr std::array moves{interleave<1, T>, interleave<2, T>, interleave<3, T>,
                                 interleave<4, T>};
      return parallel_ranges(
          from.rows, 1 << 14, 16.0 * from.rows * from.cols, [&](Index first, Index count) {
            moves[from.cols - 1](lines + first, from.col_bytes / Index{sizeof(T)}, count,
                                 to.row(first));
          });
    }
  }
  for_each_tile<T>(from, [&](Index row, Index col, Block<T> tile) {
    kernels_for<T>().copy_rows(tile.data, tile.stride, tile.rows, tile.cols, to.row(row) + col,
                               to.stride);
  });
}

double require_finite(const View& x, bool allow_nan) {
  const View values = stored_values(x);
  const double greatest = size_of(x.dtype) == 8 ? greatest_magnitude<double>(values)
                                                : greatest_magnitude<float>(values);
  if (std::isfinite(greatest)) return greatest;

  const auto check = [&](Index row, Index col, double value) {
    if (std::isfinite(value) || (std::isnan(value) && allow_nan)) return;
    const std::string name = std::isnan(value) ? "NaN" : value > 0 ? "inf" : "-inf";
    throw std::invalid_argument("the input contains " + name + " in row " + std::to_string(row) +
                                ", column " + std::to_string(col) + "; values must be finite");
  };
  if (x.sparse) {
    x.sparse->for_each_entry(check);
    return greatest;
  }
  const Call in_order(1);  // so that one input always gives one message
  const View stored(x.data, x.dtype, x.rows, x.cols, x.row_bytes, x.col_bytes);
  for_each_tile<double>(stored, [&](Index row, Index col, Block<double> tile) {
    for (Index i = 0; i < tile.rows; ++i) {
      for (Index j = 0; j < tile.cols; ++j) check(row + i, col + j, tile.row(i)[j]);
    }
  });
  return greatest;
}

template void copy(const View&, Block<float>);
template void copy(const View&, Block<double>);

}  // namespace dimfold
