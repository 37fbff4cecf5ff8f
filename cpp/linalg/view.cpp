#include "linalg/view.h"

#include <stdexcept>
#include <string>

#include "kernels/dispatch.h"
#include "runtime/parallel.h"

namespace dimfold {

Index size_of(Dtype dtype) {
  constexpr Index kSizes[] = {8, 4, 2, 2, 1, 1, 2, 2, 4, 4, 8, 8};
  return kSizes[int(dtype)];
}

bool Sparse::validate(Index stored) const {
  const auto refuse = [](const std::string& why) {
    throw std::invalid_argument("the sparse matrix is malformed: " + why);
  };
  for (Index line = 0, previous = 0; line <= lines.lines; previous = start(line++)) {
    if (start(line) < previous || start(line) > stored) {
      refuse("indptr must rise within [0, " + std::to_string(stored) + "], got " +
             std::to_string(start(line)));
    }
  }
  std::atomic<bool> rising{true};
  parallel_ranges(lines.lines, 1024, 16.0 * entries(), [&](Index first, Index count) {
    bool sorted = true;
    for (Index line = first; line < first + count; ++line) {
      for (Index entry = start(line), end = start(line + 1), previous = -1; entry < end; ++entry) {
        const Index position = index(entry);
        if (position < 0 || position >= length) {
          refuse("the index " + std::to_string(position) + " is out of the range [0, " +
                 std::to_string(length) + ")");
        }
        sorted &= position > previous;
        previous = position;
      }
    }
    if (!sorted) rising = false;
  });
  return rising;
}

struct Coefficients::Parts {
  Vector high, low;
  Eigen::VectorXf high32, low32;
};

Coefficients::Coefficients(Vector high, Vector low) {
  Eigen::VectorXf high32 = high.cast<float>(), low32(high.size());
  for (Index i = 0; i < high.size(); ++i) {
    if (low.size()) high32[i] = float(high[i] + low[i]);
    low32[i] = float((high[i] - high32[i]) + (low.size() ? low[i] : 0));
  }
  if (!low32.any()) low32.resize(0);
  parts_ = std::make_shared<Parts>(
      Parts{std::move(high), std::move(low), std::move(high32), std::move(low32)});
}

double Coefficients::operator[](Index i) const {
  return parts_->high[first_ + i] + (parts_->low.size() ? parts_->low[first_ + i] : 0);
}

Coefficients Coefficients::from(Index first) const {
  Coefficients rest = *this;
  rest.first_ += first;
  return rest;
}

template <class T>
const T* Coefficients::high(Index first) const {
  if (!parts_) return nullptr;
  if constexpr (sizeof(T) == 4)
    return parts_->high32.data() + first_ + first;
  else
    return parts_->high.data() + first_ + first;
}

template <class T>
const T* Coefficients::low(Index first) const {
  if (!parts_) return nullptr;
  if constexpr (sizeof(T) == 4)
    return parts_->low32.size() ? parts_->low32.data() + first_ + first : nullptr;
  else
    return parts_->low.size() ? parts_->low.data() + first_ + first : nullptr;
}

View::View(const void* data, Dtype dtype, Index rows, Index cols, Index row_bytes, Index col_bytes)
    : data(static_cast<const char*>(data)),
      dtype(dtype),
      rows(rows),
      cols(cols),
      row_bytes(row_bytes),
      col_bytes(col_bytes) {}

View::View(const Sparse& matrix)
    : dtype(matrix.lines.double_values ? Dtype::f64 : Dtype::f32),
      rows(matrix.by_rows ? matrix.lines.lines : matrix.length),
      cols(matrix.by_rows ? matrix.length : matrix.lines.lines),
      sparse(matrix) {}

View View::transposed() const {
  View t = *this;
  std::swap(t.rows, t.cols);
  std::swap(t.row_bytes, t.col_bytes);
  std::swap(t.row_scale, t.col_scale);
  t.shift_by_row = shift && !shift_by_row;
  if (sparse) t.sparse->by_rows = !sparse->by_rows;
  return t;
}

View View::block(Index row, Index col, Index height, Index width) const {
  View part(data + row * row_bytes + col * col_bytes, dtype, height, width, row_bytes, col_bytes);
  part.shift = shift.from(shift_by_row ? row : col);
  part.shift_by_row = shift_by_row;
  part.row_scale = row_scale.from(row);
  part.col_scale = col_scale.from(col);
  if ((part.sparse = sparse)) {
    part.sparse->lines.first += sparse->by_rows ? row : col;
    part.sparse->lines.lines = sparse->by_rows ? height : width;
    part.sparse->first_index += sparse->by_rows ? col : row;
  }
  return part;
}

View View::centred(Vector high, Vector low) const {
  View result = *this;
  result.shift = Coefficients(std::move(high), std::move(low));
  result.shift_by_row = false;
  return result;
}

View View::scaled_columns(Vector factors) const {
  for (Index j = 0; col_scale && j < cols; ++j) factors[j] *= col_scale[j];
  View result = *this;
  result.col_scale = Coefficients(std::move(factors));
  return result;
}

View View::scaled_rows(Vector factors) const {
  return transposed().scaled_columns(std::move(factors)).transposed();
}

Prefetch View::prefetch_rows(Index first, Index count, Index steps) const {
  count = std::min(count, rows - first);
  const Prefetch still{reinterpret_cast<std::uintptr_t>(this), 0};
  const Index span = cols * col_bytes, pitch = std::abs(row_bytes);
  if (count <= 0 || steps <= 0 || col_bytes <= 0 || col_bytes > 64 || pitch < span) return still;
  // Gaps between the rows are fetched too: small ones always, and others if there is time to spare.
  const Index step = ceil_div(count * pitch, steps);
  if (4 * pitch > 5 * span && (step > 64 || pitch > 4 * span)) return still;
  const Index lowest = row_bytes > 0 ? first : first + count - 1;
  return {reinterpret_cast<std::uintptr_t>(data + lowest * row_bytes),
          std::uintptr_t(std::min<Index>(step, 64))};
}

void View::touch_rows(Index first, Index count) const {
  constexpr Index kMappedAtOnce = 1 << 16;  // by one fault, on Linux
  const Index end = std::min(first + count, rows) * row_bytes;
  for (Index at = first * row_bytes; contiguous() && at < end; at += kMappedAtOnce) {
    [[maybe_unused]] const char byte = *static_cast<const volatile char*>(data + at);
  }
}

namespace {

// The stored values of a tile of a sparse matrix, in storage that the next call reuses.
View densify(const Sparse& matrix, Index row, Index col, Index height, Index width) {
  if (!matrix.by_rows) std::swap(row, col), std::swap(height, width);
  thread_local Buffer<double> storage;
  double* tile = storage.reserve(height * width);
  std::fill_n(tile, height * width, 0.0);
  col += matrix.first_index;
  for (Index i = 0; i < height; ++i) {
    Index entry = matrix.start(row + i);
    const Index end = matrix.start(row + i + 1);
    for (Index above = col ? end : entry; entry < above;) {  // the first index that is >= col
      const Index middle = (entry + above) / 2;
      matrix.index(middle) < col ? entry = middle + 1 : above = middle;
    }
    for (; entry < end && matrix.index(entry) < col + width; ++entry) {
      tile[i * width + matrix.index(entry) - col] = matrix.value(entry);
    }
  }
  const View lines(tile, height, width, width);
  return matrix.by_rows ? lines : lines.transposed();
}

}  // namespace

template <class T>
void View::load(Index row, Index col, Index height, Index width, T* out, Index out_row,
                Index panel_width) const {
  const Index along = shift_by_row ? row : col;
  Load<T> tile{data + row * row_bytes + col * col_bytes,
               dtype,
               row_bytes,
               col_bytes,
               height,
               width,
               shift.high<T>(along),
               shift.low<T>(along),
               shift_by_row,
               row_scale.high<T>(row),
               col_scale.high<T>(col),
               out,
               out_row,
               panel_width,
               height * out_row};
  if (sparse) {
    const View dense = densify(*sparse, row, col, height, width);
    tile.source = dense.data, tile.dtype = dense.dtype;
    tile.row_bytes = dense.row_bytes, tile.col_bytes = dense.col_bytes;
  }
  kernels_for<T>().load(tile);
}

template void View::load(Index, Index, Index, Index, float*, Index, Index) const;
template void View::load(Index, Index, Index, Index, double*, Index, Index) const;
template const float* Coefficients::high(Index) const;
template const double* Coefficients::high(Index) const;
template const float* Coefficients::low(Index) const;
template const double* Coefficients::low(Index) const;

}  // namespace dimfold
