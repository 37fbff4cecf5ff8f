// Dense storage. Matrices are row-major, and a set of vectors is held one vector per row.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "runtime/index.h"
#include "runtime/memory.h"

namespace dimfold {

template <class T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Matrix = Dense<double>;
using Vector = Eigen::VectorXd;

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

constexpr double square(double x) { return x * x; }

// Uninitialised. Use it for any size that the user controls: it fails early with OutOfMemory.
template <class T = double>
Dense<T> allocate(Index rows, Index cols) {
  require_memory(double(rows) * double(cols) * sizeof(T));
  Dense<T> matrix(rows, cols);
  advise_huge_pages(matrix.data(), matrix.size() * sizeof(T));
  return matrix;
}

template <class T = double>
Dense<T> zeros(Index rows, Index cols) {
  Dense<T> matrix = allocate<T>(rows, cols);
  std::fill_n(matrix.data(), matrix.size(), T{});
  return matrix;
}

// A writable window on row-major storage.
template <class T>
struct Block {
  T* data;
  Index rows, cols, stride;

  Block(T* data, Index rows, Index cols, Index stride)
      : data(data), rows(rows), cols(cols), stride(stride) {}
  // From a Dense<T>, or from a block or a map of one.
  template <class M,
            class = std::enable_if_t<std::decay_t<M>::IsRowMajor &&
                                     std::is_same_v<decltype(std::declval<M&>().data()), T*>>>
  Block(M&& matrix) : Block(matrix.data(), matrix.rows(), matrix.cols(), matrix.rowStride()) {}

  T* row(Index i) const { return data + i * stride; }
  Block block(Index row, Index col, Index height, Index width) const {
    return {data + row * stride + col, height, width, stride};
  }
  Block middle_rows(Index first, Index count) const { return block(first, 0, count, cols); }
  Eigen::Map<Dense<T>, 0, Eigen::OuterStride<>> eigen() const {
    return {data, rows, cols, Eigen::OuterStride<>(stride)};
  }
};

// A row length of whole cache lines that does not map successive rows onto one cache set.
template <class T>
constexpr Index padded_stride(Index cols) {
  constexpr Index line = 64 / sizeof(T);
  return (ceil_div(cols, line) | 1) * line;
}

// The step, a multiple of `multiple`, that cuts `total` into the fewest equal parts near `most`.
constexpr Index even_step(Index total, Index most, Index multiple = 1) {
  return total <= 0 ? multiple : round_up(ceil_div(total, ceil_div(total, most)), multiple);
}

// The power of two that brings `magnitude` near 1. Scaling by it is exact.
inline double unit_scale(double magnitude) {
  return magnitude > 0 ? std::ldexp(1.0, -std::clamp(std::ilogb(magnitude), -1020, 1020)) : 1.0;
}

// 1 / |row|, with no overflow on the way, or 0 for a row of zeros.
template <class Row>
double inverse_length(const Row& row) {
  const double unit = unit_scale(row.cwiseAbs().maxCoeff()), length = (row * unit).norm();
  return length > 0 ? std::min(unit / length, 1e308) : 0;
}

// The positions of the keys from the greatest down. Ties keep their order.
std::vector<Index> descending_order(const Vector& keys);

}  // namespace dimfold
