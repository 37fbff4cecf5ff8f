// A read-only matrix in the user's own memory: any dtype, strides or sparsity, and centred and
// scaled as it is read. Nothing is ever copied whole.
#pragma once

#include <memory>
#include <optional>

#include "kernels/kernels.h"
#include "linalg/matrix.h"

namespace dimfold {

template <class T>
constexpr Dtype kDtypeOf = sizeof(T) == 4 ? Dtype::f32 : Dtype::f64;

Index size_of(Dtype dtype);

// A compressed matrix whose lines have rising indices.
struct Sparse {
  SparseLines lines;  // those in view
  Index first_index;  // the first position in view along a line
  Index length;       // of a whole line
  bool by_rows;

  Index start(Index line) const { return read(lines.starts, lines.first + line); }
  Index index(Index entry) const { return read(lines.indices, entry); }
  double value(Index entry) const {
    return lines.double_values ? static_cast<const double*>(lines.values)[entry]
                               : static_cast<const float*>(lines.values)[entry];
  }
  Index entries() const { return start(lines.lines) - start(0); }
  // Calls visit(row, col, value) for each stored entry.
  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    for (Index line = 0; line < lines.lines; ++line) {
      for (Index entry = start(line), end = start(line + 1); entry < end; ++entry) {
        visit(by_rows ? line : index(entry), by_rows ? index(entry) : line, value(entry));
      }
    }
  }
  // Throws unless all offsets lie within `stored` entries and all indices within a line. Returns
  // whether the indices of every line rise strictly.
  bool validate(Index stored) const;

 private:
  Index read(const void* array, Index i) const {
    return lines.wide_indices ? static_cast<const std::int64_t*>(array)[i]
                              : static_cast<const std::int32_t*>(array)[i];
  }
};

// One number per row or column, as high + low, ready for arithmetic in either precision.
class Coefficients {
 public:
  Coefficients() = default;
  explicit Coefficients(Vector high, Vector low = {});

  explicit operator bool() const { return bool(parts_); }
  double operator[](Index i) const;
  Coefficients from(Index first) const;
  template <class T>
  const T* high(Index first) const;  // null if empty
  template <class T>
  const T* low(Index first) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
  Index first_ = 0;
};

// Element (i, j) is (stored - shift) * row_scale[i] * col_scale[j].
struct View {
  const char* data = nullptr;
  Dtype dtype = Dtype::f64;
  Index rows = 0, cols = 0, row_bytes = 0, col_bytes = 0;
  std::optional<Sparse> sparse;
  Coefficients shift, row_scale, col_scale;
  bool shift_by_row = false;

  View() = default;
  View(const void* data, Dtype dtype, Index rows, Index cols, Index row_bytes, Index col_bytes);
  explicit View(const Sparse& matrix);
  template <class T>
  View(const T* data, Index rows, Index cols, Index stride)
      : View(data, kDtypeOf<T>, rows, cols, stride * Index{sizeof(T)}, sizeof(T)) {}
  template <class T>
  View(const Block<T>& block) : View(block.data, block.rows, block.cols, block.stride) {}
  // From any Eigen matrix, vector, block or transpose, which must outlive the view.
  template <class M, class T = typename M::Scalar>
  View(const Eigen::DenseBase<M>& m)
      : View(m.derived().data(), kDtypeOf<T>, m.rows(), m.cols(),
             m.derived().rowStride() * Index{sizeof(T)},
             m.derived().colStride() * Index{sizeof(T)}) {}

  View transposed() const;
  View block(Index row, Index col, Index height, Index width) const;
  View middle_rows(Index first, Index count) const { return block(first, 0, count, cols); }
  // Subtracts high + low from each stored row, in place of any earlier shift. The two parts keep a
  // mean exact when it is far larger than the spread.
  View centred(Vector high, Vector low = {}) const;
  View scaled_columns(Vector factors) const;
  View scaled_rows(Vector factors) const;

  bool adjusted() const { return shift || row_scale || col_scale; }
  bool exact_in_float() const { return dtype == Dtype::f32 || size_of(dtype) <= 2; }
  bool contiguous() const { return col_bytes == size_of(dtype) && row_bytes == cols * col_bytes; }
  bool down_columns() const { return !sparse && std::abs(row_bytes) < std::abs(col_bytes); }
  // The elements themselves, if they are aligned, unadjusted, of type T and contiguous in each row.
  template <class T>
  const T* plain() const {
    const bool aligned = (reinterpret_cast<Index>(data) | row_bytes) % Index{sizeof(T)} == 0;
    const bool fits = !sparse && dtype == kDtypeOf<T> && col_bytes == sizeof(T) && !adjusted();
    return fits && aligned ? reinterpret_cast<const T*>(data) : nullptr;
  }
  // Covers these rows, where they exist and lie close, in `steps` steps. Else it stands still.
  Prefetch prefetch_rows(Index first, Index count, Index steps) const;
  // A prefetch skips the pages of a file that are not mapped yet. This maps those of such rows.
  void touch_rows(Index first, Index count) const;

  // Copies a tile to `out`, in whole vectors: `out_row` must leave room for that, as padded_stride
  // does. With a `panel_width`, each so many columns go to a panel of height * out_row elements.
  // Use float only for data that float holds exactly: it converts before it centres.
  template <class T>
  void load(Index row, Index col, Index height, Index width, T* out, Index out_row,
            Index panel_width = std::numeric_limits<Index>::max()) const;
};

// Copies with all threads. `to` needs no padding.
template <class T>
void copy(const View& from, Block<T> to);

template <class T = double>
Dense<T> to_dense(const View& from) {
  Dense<T> result = allocate<T>(from.rows, from.cols);
  copy<T>(from, result);
  return result;
}

// The greatest magnitude among the stored values. NaN or infinity raises std::invalid_argument with
// its position; `allow_nan` lets NaN pass, and return.
double require_finite(const View& x, bool allow_nan = false);

}  // namespace dimfold
