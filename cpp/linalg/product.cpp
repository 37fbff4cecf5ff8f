#include "linalg/product.h"

#include "kernels/dispatch.h"
#include "linalg/sparse_product.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// The most bytes of a row of A, and of a slab of B, that one step works on. Both stay in L2.
constexpr Index kRowBytes = 4096, kSlabBytes = 480 << 10;
constexpr Index kSlabPanels = 10;

// Later parts of the inner dimension go on top of the first.
Update continued(Update update, Index first) {
  return first > 0 && update == Update::assign ? Update::add : update;
}

}  // namespace

template <class T>
void Packed<T>::pack(const View& b, Index first, Index last) {
  const auto& kernel = kernels_for<T>();
  const Index width = kernel.panel_width, whole = last - last % width;
  T* panels = panels_.reserve(round_up(last - first, kernel.lanes) * depth_);
  if (whole > first) b.load(0, first, depth_, whole - first, panels, width, width);
  if (last == whole) return;
  b.load(0, whole, depth_, last - whole, panels + (whole - first) * depth_,
         round_up(last - whole, kernel.lanes));
}

template <class T>
void Packed<T>::assign(const View& b, bool borrow) {
  const auto& kernel = kernels_for<T>();
  depth_ = b.rows, cols_ = b.cols;
  const Index odd = cols_ % kernel.lanes;
  // Dot products waste no lanes, but must be long enough to pay for their final sums.
  const Index most = depth_ < 64 ? 0 : std::max<Index>(kernel.lanes / (depth_ < 256 ? 4 : 2), 1);
  const Index rest = odd <= most || (cols_ <= 2 && depth_ >= 7 * cols_) ? odd : 0;
  panel_cols_ = cols_ - rest;
  borrowed_ = borrow ? b.plain<T>() : nullptr;
  borrowed_cols_ = borrowed_ ? panel_cols_ - panel_cols_ % kernel.panel_width : 0;
  borrowed_stride_ = b.row_bytes / Index{sizeof(T)};
  pack(b, borrowed_cols_, panel_cols_);
  if (rest == 0) return;
  const Index stride = padded_stride<T>(depth_);
  b.transposed().load(panel_cols_, 0, rest, depth_, rest_.reserve(rest * stride), stride);
}

template <class T>
void Packed<T>::assign_half(const View& b) {
  *this = {};
  depth_ = b.rows, panel_cols_ = cols_ = b.cols;
  pack(b, 0, cols_);
  const Index size = round_up(cols_, kernels_for<T>().lanes) * depth_;
  std::transform(panels_.data(), panels_.data() + size, halves_.reserve(size), [](T value) {
    return Half{Eigen::numext::bit_cast<std::uint16_t>(Eigen::half(float(value)))};
  });
  panels_ = {};
}

template <class T>
bool Packed<T>::outgrows_cache() const {
  return depth_ * cols_ * Index{sizeof(T)} > 4 * kSlabBytes;
}

template <class T>
Index Packed<T>::steps(Index rows) const {
  const auto& kernel = kernels_for<T>();
  const Index narrow = ceil_div(cols_ - panel_cols_, 2) * (depth_ / kernel.lanes);
  return rows / kernels().tile_rows * (ceil_div(panel_cols_, kernel.panel_width) * depth_ + narrow);
}

template <class T>
void Packed<T>::multiply(const T* a, Index a_row, Index first, Index depth, Block<T> c,
                         Update update, const T* bias, Prefetch* prefetch) const {
  const auto& kernel = kernels_for<T>();
  const Index tiles = c.rows / kernels().tile_rows;
  const bool distant = tiles >= 3 && !borrowed_ && !halves_.data() && outgrows_cache();
  Prefetch next_panel;
  if (distant) prefetch = &next_panel;
  // Lone rows sweep to and fro, so that each starts on the panels that are still in the cache.
  thread_local bool backward = false;
  const bool reverse = c.rows == 1 && depth_ * cols_ > 1 << 14 && (backward = !backward);
  const Index last = reverse ? round_up(panel_cols_, kernel.panel_width) - kernel.panel_width : 0;
  for (Index done = 0; done < panel_cols_; done += kernel.panel_width) {
    const Index j = reverse ? last - done : done;
    const Index cols = std::min(kernel.panel_width, panel_cols_ - j);
    if (distant) {
      const Index next = j + cols < panel_cols_ ? (j + cols) * depth_ + first * kernel.panel_width
                                                : (first + depth) % depth_ * kernel.panel_width;
      next_panel = {reinterpret_cast<std::uintptr_t>(panels_.data()) + next * sizeof(T),
                    kernel.panel_width * sizeof(T) / tiles};
    }
    const Index width = (cols + kernel.lanes - 1) & -kernel.lanes;
    const auto with = [&](auto* b, Index b_depth) {
      using B = std::decay_t<decltype(*b)>;
      return Product<T, B, T>{
          a,    a_row, 1,      b + first * b_depth,    b_depth, c.data + j, c.stride, c.rows,
          cols, depth, update, bias ? bias + j : bias, prefetch};
    };
    if (halves_.data()) {
      kernel.half_product(with(halves_.data() + j * depth_, width));
    } else if (j < borrowed_cols_) {
      kernel.product(with(borrowed_ + j, borrowed_stride_));
    } else {
      kernel.product(with(panels_.data() + (j - borrowed_cols_) * depth_, width));
    }
  }
  if (panel_cols_ == cols_) return;
  kernel.narrow_product({a, a_row, 1, rest_.data() + first, padded_stride<T>(depth_),
                         c.data + panel_cols_, c.stride, c.rows, cols_ - panel_cols_, depth, update,
                         bias ? bias + panel_cols_ : bias, distant ? nullptr : prefetch});
}

// For a narrow C and a column-major A. As C' = B' A', only C is transposed.
template <class T>
void Packed<T>::multiply_lines(const View& a, Block<T> c, const T* bias) const {
  const auto& kernel = kernels_for<T>();
  const View columns = a.transposed();
  // A few outputs do not repay a copy. They read the columns in place, as a few long streams.
  const bool few = cols_ <= (depth_ <= 8 ? 4 : 2);
  const T* plain = few && c.rows >= 1024 ? columns.plain<T>() : nullptr;
  const Index height = (plain ? 15360 : 1920) / sizeof(T), stride = padded_stride<T>(height);
  const Index step = even_step(depth_, plain ? 8 : 48), width = round_up(panel_cols_, kernel.lanes);
  const Index rest = cols_ - panel_cols_, rest_stride = padded_stride<T>(depth_);
  thread_local Buffer<T> staging;
  T *lines = staging.reserve((step + cols_) * stride), *turned = lines + step * stride;
  for (Index i = 0; i < c.rows; i += height) {
    const Index rows = std::min(height, c.rows - i);
    const bool in_place = plain && rows % kernel.lanes == 0;
    const Index from_row = in_place ? columns.row_bytes / Index{sizeof(T)} : stride;
    for (Index j = 0; j < cols_; ++j) std::fill_n(turned + j * stride, rows, bias ? bias[j] : 0);
    for (Index p = 0; p < depth_; p += step) {
      const Index depth = std::min(step, depth_ - p);
      if (!in_place) columns.load(p, i, depth, rows, lines, stride);
      const T* from = in_place ? plain + p * from_row + i : lines;
      const auto add_to_line = [&](Index j, const T* b, Index b_depth) {
        kernel.add_rows(from, from_row, depth, rows, b + p * b_depth, b_depth, turned + j * stride);
      };
      if (few) {
        for (Index j = 0; j < panel_cols_; ++j) add_to_line(j, panels_.data() + j, width);
        for (Index j = 0; j < rest; ++j)
          add_to_line(panel_cols_ + j, rest_.data() + j * rest_stride, 1);
        continue;
      }
      for (Index j = 0; j < rows; j += kernel.panel_width) {
        const auto add = [&](const T* b, Index b_row, Index b_depth, Index first, Index count) {
          kernel.product({b, b_row, b_depth, from + j, from_row, turned + first * stride + j,
                          stride, count, std::min(kernel.panel_width, rows - j), depth,
                          Update::add});
        };
        if (panel_cols_) add(panels_.data() + p * width, 1, width, 0, panel_cols_);
        if (rest) add(rest_.data() + p, rest_stride, 1, panel_cols_, rest);
      }
    }
    copy(View(turned, cols_, rows, stride).transposed(), c.middle_rows(i, rows));
  }
}

// Short rows that follow each other are converted and centred as one long row.
template <class T>
void Packed<T>::multiply_joined(const View& a, Block<T> c, Update update, const T* bias) const {
  const Index height = round_up(8192 / (Index{sizeof(T)} * (depth_ + 1)) + 1, 24);
  const Index length = padded_stride<T>(height * depth_);
  thread_local Buffer<T> staging;
  T *rows = staging.reserve(2 * length), *shifts = rows + length;
  const T* shift = a.shift.high<T>(0);
  for (Index i = 0; shift && i < height; ++i) std::copy_n(shift, depth_, shifts + i * depth_);
  for (Index i = 0; i < c.rows; i += height) {
    const Block<T> out = c.middle_rows(i, std::min(height, c.rows - i));
    const View run(a.data + i * a.row_bytes, a.dtype, 1, out.rows * depth_, 0, a.col_bytes);
    const T* source = run.plain<T>();
    if (!source) run.load(0, 0, 1, run.cols, rows, length), source = rows;
    if (shift) kernels_for<T>().subtract(source, shifts, run.cols, rows), source = rows;
    Prefetch next = a.prefetch_rows(i + height, height, steps(height));
    multiply(source, depth_, 0, depth_, out, update, bias, &next);
  }
}

template <class T>
void Packed<T>::multiply(const View& a, Block<T> c, Update update, const T* bias) const {
  const bool narrow = cols_ <= 3 || (cols_ <= kernels_for<T>().lanes && 5 * cols_ <= depth_);
  const bool fresh = update == Update::assign && !borrowed_ && !halves_.data();
  if (a.down_columns() && narrow && fresh && c.rows >= 64) return multiply_lines(a, c, bias);
  const bool joined = !a.sparse && a.row_bytes == a.cols * a.col_bytes && !a.row_scale &&
                      !a.col_scale && !a.shift_by_row && !a.shift.low<T>(0);
  if (joined && !a.plain<T>() && depth_ < 256 && c.rows >= 256)
    return multiply_joined(a, c, update, bias);
  thread_local Buffer<T> staging;
  const T* plain = a.plain<T>();
  const Index plain_row = a.row_bytes / Index{sizeof(T)};
  // A large B comes from far away, and a column-major A in short runs: both want taller blocks.
  const bool tall = a.down_columns() || outgrows_cache();
  const Index short_rows = std::min<Index>(512 / (depth_ + cols_ + 16), 16);
  const Index height = 24 * std::max<Index>(tall ? 4 : 1, short_rows);
  const Index step = even_step(depth_, kRowBytes / sizeof(T), 16), stride = padded_stride<T>(step);
  for (Index i = 0; i < c.rows; i += height) {
    const Block<T> out = c.middle_rows(i, std::min(height, c.rows - i));
    // The stream brings in A, or C where that is much the larger.
    Prefetch next =
        (cols_ > 2 * depth_ ? View(c) : a).prefetch_rows(i + height, height, steps(height));
    for (Index p = 0; p == 0 || p < depth_; p += step) {
      const Index depth = std::min(step, depth_ - p);
      if (!plain) a.load(i, p, out.rows, depth, staging.reserve(height * stride), stride);
      multiply(plain ? plain + i * plain_row + p : staging.data(), plain ? plain_row : stride, p,
               depth, out, continued(update, p), bias, &next);
    }
  }
}

template class Packed<float>;
template class Packed<double>;

namespace {

// On one thread, packing B one slab at a time.
template <class T>
void multiply_slabs(const View& a, const View& b, Block<T> c, Update update) {
  thread_local Packed<T> slab;
  const Index panel = kernels_for<T>().panel_width;
  const bool borrow = c.rows <= 16 && b.plain<T>();
  const Index width = even_step(c.cols, (borrow ? 8 : 1) * kSlabPanels * panel, panel);
  // Borrowed rows are read as parallel streams, of which the CPU follows only a few dozen.
  const Index most = borrow && c.cols > 8 * panel ? 32 : kSlabBytes / (width * Index{sizeof(T)});
  const Index step = even_step(a.cols, most, 16);
  for (Index j = 0; j < c.cols; j += width) {
    const Block<T> out = c.block(0, j, c.rows, std::min(width, c.cols - j));
    for (Index p = 0; p == 0 || p < a.cols; p += step) {
      const Index depth = std::min(step, a.cols - p);
      slab.assign(b.block(p, j, depth, out.cols), borrow);
      slab.multiply(a.block(0, p, a.rows, depth), out, continued(update, p));
    }
  }
}

// A small C with a long inner dimension: each task sums over one part of it.
template <class T>
void multiply_by_depth(const View& a, const View& b, Block<T> c, Update update, Index tasks,
                       double operations) {
  const Index step = round_up(ceil_div(a.cols, tasks), 16);
  if (update == Update::assign) c.eigen().setZero();
  ordered_reduce<Dense<T>>(
      ceil_div(a.cols, step), operations,
      [&](Index task, Dense<T>& part) {
        const Index p = task * step, depth = std::min(step, a.cols - p);
        part.resize(c.rows, c.cols);
        multiply_slabs<T>(a.block(0, p, a.rows, depth), b.block(p, 0, depth, b.cols), part,
                          Update::assign);
      },
      [&](const Dense<T>& part) { c.eigen() += T(update == Update::subtract ? -1 : 1) * part; });
}

template <class T>
void multiply_any(const View& a, const View& b, Block<T> c, Update update) {
  if (c.rows == 0 || c.cols == 0) return;
  if (has_whole_lines(a)) return multiply_sparse<T>(a, b, c, false, update);
  if (has_whole_lines(b))
    return multiply_sparse<T>(b.transposed(), a.transposed(), c, true, update);

  // A thin product is bound by reading its factors, not by arithmetic.
  const double operations = 2.0 * double(c.rows + 4) * double(c.cols + 4) * double(a.cols + 4);
  if (operations < 2e6) return multiply_slabs(a, b, c, update);
  const Index wanted = 2 * Index(std::max(std::min(operations / 1.6e7, 8.0) + 1, operations / 4e9));
  if (c.rows * c.cols <= 1 << 16 && a.cols >= 2 * std::max({c.rows, c.cols, Index{256}})) {
    return multiply_by_depth(a, b, c, update, std::min(wanted, a.cols / 256), operations);
  }
  const Index panel = kernels_for<T>().panel_width;
  Index down = ceil_div(c.rows, 1536), across = ceil_div(c.cols, 8 * kSlabPanels * panel);
  while (down * across < wanted && std::max(c.rows / down, c.cols / across) > panel) {
    (c.rows / down >= c.cols / across ? down : across) *= 2;
  }
  const Index height = round_up(ceil_div(c.rows, down), 24);
  const Index width = round_up(ceil_div(c.cols, across), panel);
  across = ceil_div(c.cols, width);
  const Index tasks = across * ceil_div(c.rows, height);
  parallel_for(tasks, team_size(tasks, operations), [&](Index task, int) {
    const Index i = task / across * height, j = task % across * width;
    const auto out = c.block(i, j, std::min(height, c.rows - i), std::min(width, c.cols - j));
    multiply_slabs(a.middle_rows(i, out.rows), b.block(0, j, b.rows, out.cols), out, update);
  });
}

}  // namespace

void multiply(const View& a, const View& b, Block<double> c, Update update) {
  multiply_any(a, b, c, update);
}

void multiply(const View& a, const View& b, Block<float> c, Update update) {
  multiply_any(a, b, c, update);
}

}  // namespace dimfold
