// Matrix products on the tuned kernels. Eigen's own are several times slower: use these.
#pragma once

#include "linalg/view.h"

namespace dimfold {

// C = A B (or += or -=) with all threads, in the precision of C. Either factor may be the user's
// data; a sparse one stays sparse. C must not overlap them.
void multiply(const View& a, const View& b, Block<double> c, Update update = Update::assign);
void multiply(const View& a, const View& b, Block<float> c, Update update = Update::assign);

template <class T = double>
Dense<T> product(const View& a, const View& b) {
  Dense<T> c = allocate<T>(a.rows, b.cols);
  multiply(a, b, Block<T>(c));
  return c;
}

// The right factor of many products, laid out once for the kernel. Its methods use one thread, and
// many threads may call the const ones at once.
template <class T>
class Packed {
 public:
  Packed() = default;
  explicit Packed(const View& b) { assign(b); }

  // With `borrow`, plain storage is read in place, which pays when A has only a few rows.
  void assign(const View& b, bool borrow = false);
  // Stores the entries as float16, which halves the bytes. They must lie within its range.
  void assign_half(const View& b);

  Index depth() const { return depth_; }
  Index cols() const { return cols_; }

  // C = A B + bias, or C += A B, or C -= A B. `bias` has one entry per column, or is null.
  void multiply(const View& a, Block<T> c, Update update = Update::assign,
                const T* bias = nullptr) const;
  // The same for a plain A that holds the part [first, first + depth) of the inner dimension.
  void multiply(const T* a, Index a_row, Index first, Index depth, Block<T> c, Update update,
                const T* bias = nullptr, Prefetch* prefetch = nullptr) const;
  // How many steps of a Prefetch a product with this many rows takes.
  Index steps(Index rows) const;

 private:
  void pack(const View& b, Index first, Index last);
  void multiply_lines(const View& a, Block<T> c, const T* bias) const;
  void multiply_joined(const View& a, Block<T> c, Update update, const T* bias) const;
  bool outgrows_cache() const;

  Index depth_ = 0, cols_ = 0;
  Index panel_cols_ = 0;  // the rest are too few to fill a vector, and are kept as rows
  Index borrowed_cols_ = 0, borrowed_stride_ = 0;
  const T* borrowed_ = nullptr;
  Buffer<T> panels_, rest_;
  Buffer<Half> halves_;
};

}  // namespace dimfold
