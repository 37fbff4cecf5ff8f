// Reads tiles of the user's array, in any dtype and order, into packed and centred form.
#pragma once

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

struct Bfloat16 {
  std::uint16_t bits;
};

DIMFOLD_INLINE float as_number(Half value) { return to_float(value); }
DIMFOLD_INLINE float as_number(Bfloat16 value) {
  const std::uint32_t bits = std::uint32_t(value.bits) << 16;
  return read<float>(&bits);
}
template <class S>
DIMFOLD_INLINE S as_number(S value) {
  return value;
}

// A vector of float from one- or two-byte elements. Left to itself, GCC widens them piecemeal.
template <class S>
DIMFOLD_INLINE Vec<float> load_narrow(const char* from) {
  if constexpr (std::is_same_v<S, Half>) {
    return load_as<float>(reinterpret_cast<const Half*>(from));
  } else if constexpr (std::is_same_v<S, Bfloat16>) {
    return (Vec<float>)((Vec<std::uint32_t>)load_integers<std::uint16_t>(from) << 16);
  } else {
    return __builtin_convertvector(load_integers<S>(from), Vec<float>);
  }
}

template <class T, class S>
void convert_run(const char* __restrict from, Index step, Index count, T* __restrict to) {
  if (step == sizeof(S)) {
    Index i = 0;
    if constexpr (sizeof(S) <= 2) {
      for (; i + kLanes<float> <= count; i += kLanes<float>) {
        const Vec<float> values = load_narrow<S>(from + i * Index{sizeof(S)});
        DIMFOLD_UNROLL for (int j = 0; j < kLanes<float>; j += kLanes<T>) {
          store(to + i + j, load_as<T>(reinterpret_cast<const float*>(&values) + j));
        }
      }
    }
    for (; i < count; ++i) to[i] = T(as_number(read<S>(from + i * Index{sizeof(S)})));
  } else {
    Index i = 0;
    if constexpr (std::is_floating_point_v<S> && sizeof(S) <= sizeof(T)) {
      // Every other element, as in a complex array. The gaps that are read lie between elements.
      for (; step == 2 * sizeof(S) && i + kLanes<S> < count; i += kLanes<S>) {
        const Vec<S> values = every_other<0>(read<Vec<S>>(from + i * step),
                                             read<Vec<S>>(from + i * step + kVectorBytes));
        DIMFOLD_UNROLL for (int j = 0; j < kLanes<S>; j += kLanes<T>) {
          store(to + i + j, load_as<T>(reinterpret_cast<const S*>(&values) + j));
        }
      }
    }
#pragma GCC unroll 4
    for (; i < count; ++i) to[i] = T(as_number(read<S>(from + i * step)));
  }
}

// In the order of Dtype.
template <class T>
constexpr void (*kConverters[])(const char*, Index, Index, T*) = {
    convert_run<T, double>,        convert_run<T, float>,         convert_run<T, Half>,
    convert_run<T, Bfloat16>,      convert_run<T, std::uint8_t>,  convert_run<T, std::int8_t>,
    convert_run<T, std::uint16_t>, convert_run<T, std::int16_t>,  convert_run<T, std::uint32_t>,
    convert_run<T, std::int32_t>,  convert_run<T, std::uint64_t>, convert_run<T, std::int64_t>};

template <class T, class S>
DIMFOLD_INLINE Vec<T> load_first_as(const S* from, Index count) {
  if constexpr (sizeof(S) == sizeof(T)) {
    return load_first(from, count);
  } else {
    if (count >= kLanes<T>) return load_as<T>(from);
    const Vec<S> part = load_first(from, count);
    return load_as<T>(reinterpret_cast<const S*>(&part));
  }
}

// Moves one square of up to lanes x lanes elements, whose corner is element (row, col).
template <bool Transposed, class T, class S>
DIMFOLD_INLINE void load_square(const Load<T>& l, const S* from, Index stride, Index ahead,
                                Index row, Index col, Index rows, Index cols, T* to) {
  constexpr int lanes = kLanes<T>;
  Vec<T> square[lanes];
  const Index lines = Transposed ? cols : rows, length = Transposed ? rows : cols;
  DIMFOLD_UNROLL for (int i = 0; i < lanes; ++i) {
    if (i < lines) prefetch(from, i * stride + ahead);
    square[i] = i < lines ? load_first_as<T>(from + i * stride, length) : Vec<T>{};
  }
  if constexpr (Transposed) transpose(square);
  const auto subtract = [&](const T* shift) __attribute__((always_inline)) {
    if (!shift) return;
    if (l.shift_by_row) {
      DIMFOLD_UNROLL for (int i = 0; i < lanes; ++i) square[i] -= shift[row + least(i, rows - 1)];
    } else {
      const Vec<T> by_col = load_first(shift + col, cols);
      DIMFOLD_UNROLL for (int i = 0; i < lanes; ++i) square[i] -= by_col;
    }
  };
  subtract(l.high);
  subtract(l.low);
  if (l.col_scale) {
    const Vec<T> by_col = load_first(l.col_scale + col, cols);
    DIMFOLD_UNROLL for (int i = 0; i < lanes; ++i) square[i] *= by_col;
  }
  if (l.row_scale) {
    DIMFOLD_UNROLL for (int i = 0; i < lanes; ++i) square[i] *=
        l.row_scale[row + least(i, rows - 1)];
  }
  const Index out_row = l.out_row;
  DIMFOLD_UNROLL for (int i = 0; i < lanes; ++i) {
    if (i < rows) store(to + i * out_row, square[i]);
  }
}

// Moves a band of up to `lanes` source lines, contiguous along their length and `stride` apart.
// The band covers `rows` x `cols` elements from (row, col).
template <bool Transposed, class T, class S>
void load_band(const Load<T>& l, const S* from, Index stride, Index row, Index col, Index rows,
               Index cols) {
  constexpr int lanes = kLanes<T>;
  // Prefetches along a long line, and into the next band from a short one.
  const Index ahead =
      (Transposed ? rows : cols) * sizeof(S) >= 1024 ? 256 / Index{sizeof(S)} : lanes * stride;
  const Index panel = col < l.panel_width ? 0 : col / l.panel_width;
  Index in_panel = col - panel * l.panel_width;
  T* to = l.out + panel * l.panel_stride + row * l.out_row + in_panel;
  for (; rows > 0 && cols > 0; from += lanes) {
    if (rows >= lanes && cols >= lanes) {
      load_square<Transposed>(l, from, stride, ahead, row, col, lanes, lanes, to);
    } else {
      load_square<Transposed>(l, from, stride, ahead, row, col, least(rows, lanes),
                              least(cols, lanes), to);
    }
    if constexpr (Transposed) {
      row += lanes, rows -= lanes, to += lanes * l.out_row;
    } else {
      col += lanes, cols -= lanes, to += lanes, in_panel += lanes;
      if (in_panel == l.panel_width) to += l.panel_stride - in_panel, in_panel = 0;
    }
  }
}

// Transposed: the source is closer to contiguous down its columns than along its rows.
template <bool Transposed, class T>
void load_lines(const Load<T>& l) {
  constexpr int lanes = kLanes<T>;
  const Index lines = Transposed ? l.cols : l.rows, length = Transposed ? l.rows : l.cols;
  const Index line_bytes = Transposed ? l.col_bytes : l.row_bytes;
  const Index step = Transposed ? l.row_bytes : l.col_bytes;
  const auto is_plain = [&](Dtype dtype, Index size) {
    const Index offsets = reinterpret_cast<Index>(l.source) | line_bytes;
    return l.dtype == dtype && step == size && offsets % size == 0;
  };
  const bool doubles = sizeof(T) == 8 && is_plain(Dtype::f64, 8), floats = is_plain(Dtype::f32, 4);
  constexpr Index kRun = 256;
  alignas(kVectorBytes) T converted[lanes * kRun];
  // Short lines that follow each other are converted as one run.
  const bool joined = !floats && !doubles && length <= kRun && line_bytes == length * step;
  const Index bands = joined ? kRun / length : 1;
  for (Index line = 0, band = 0; line < lines;
       line += lanes, band = band + 1 < bands ? band + 1 : 0) {
    const Index count = least(lanes, lines - line);
    const char* from = l.source + line * line_bytes;
    const auto move = [&](const auto* source, Index stride, Index start, Index run) {
      if constexpr (Transposed)
        return load_band<true>(l, source, stride, start, line, run, count);
      else
        return load_band<false>(l, source, stride, line, start, count, run);
    };
    if (floats) {
      move(reinterpret_cast<const float*>(from), line_bytes / 4, 0, length);
    } else if (doubles) {
      move(reinterpret_cast<const T*>(from), line_bytes / 8, 0, length);
    } else if (joined) {
      const Index size = least(bands * lanes, lines - line) * length;
      if (band == 0) kConverters<T>[int(l.dtype)](from, step, size, converted);
      move(converted + band * lanes * length, length, 0, length);
    } else {
      for (Index start = 0; start < length; start += kRun) {
        const Index run = least(kRun, length - start);
        for (Index i = 0; i < count; ++i) {
          // Short lines that lie apart end before the hardware would follow them.
          for (Index at = 0; length * step <= 1024 && at < length * step + 63; at += 64)
            prefetch(from, (i + 2 * lanes) * line_bytes + at);
          kConverters<T>[int(l.dtype)](from + i* line_bytes + start* step, step, run,
                                       converted + i* kRun);
        }
        move(converted, kRun, start, run);
      }
    }
  }
}

template <class T>
void copy_rows(const T* from, Index from_row, Index rows, Index cols, T* to, Index to_row) {
  // Where rows follow each other, one may spill into those that are written after it.
  const Index spilling = to_row == cols ? rows - (kLanes<T> + cols - 1) / cols : 0;
  for (Index i = 0; i < rows; ++i, from += from_row, to += to_row) {
    Index j = 0;
    for (const Index end = i < spilling ? cols : cols - kLanes<T> + 1; j < end; j += kLanes<T>)
      store(to + j, load(from + j));
    if (j < cols) store_first(to + j, load(from + j), cols - j);
  }
}

template <class T>
void subtract(const T* a, const T* b, Index count, T* out) {
  for (Index j = 0; j < count; j += kLanes<T>) {
    store(out + j, load_first(a + j, count - j) - load_first(b + j, count - j));
  }
}

// Without their signs, floats are ordered like their bits, with NaN above infinity.
template <class T>
T magnitude(const T* tile, Index stride, Index rows, Index cols) {
  using Bits = decltype(Vec<T>{} < Vec<T>{});
  const Bits unsigned_part = ~(Bits)broadcast(T(-0.0));
  constexpr int lanes = kLanes<T>, ways = 4;
  Bits partial[ways] = {};
  const auto meet = [&](Bits& most, Vec<T> values) {
    const Bits bits = (Bits)values & unsigned_part;
    most = bits > most ? bits : most;
  };
  if (stride == cols) cols *= rows, rows = 1;
  for (Index i = 0; i < rows; ++i, tile += stride) {
    Index j = 0;
    for (; j + ways * lanes <= cols; j += ways * lanes) {
      DIMFOLD_UNROLL for (int w = 0; w < ways; ++w) meet(partial[w], load(tile + j + w * lanes));
    }
    for (; j < cols; j += lanes) meet(partial[0], load_first(tile + j, cols - j));
  }
  Bits most = partial[0];
  DIMFOLD_UNROLL for (int w = 1; w < ways; ++w) meet(most, (Vec<T>)partial[w]);
  for (int i = 1; i < kLanes<T>; ++i) most[0] = most[i] > most[0] ? most[i] : most[0];
  return ((Vec<T>)most)[0];
}

// Rows that are lone, or converted one by one anyway, have no use for squares.
template <class T>
void load_rows(const Load<T>& l) {
  for (Index i = 0; i < l.rows; ++i) {
    T* const out = l.out + i * l.out_row;
    store(out + (l.cols - 1) / kLanes<T> * kLanes<T>, Vec<T>{});
    kConverters<T>[int(l.dtype)](l.source + i* l.row_bytes, l.col_bytes, l.cols, out);
    if (l.high) subtract(out, l.high, l.cols, out);
    if (l.low) subtract(out, l.low, l.cols, out);
  }
}

template <class T>
void load_tile(const Load<T>& l) {
  if (l.rows == 0 || l.cols == 0) return;
  bool down =
      l.cols == 1 || (__builtin_labs(l.row_bytes) < __builtin_labs(l.col_bytes) && l.rows > 1);
  // Short, separate lines that need converting are read across instead, in far fewer runs.
  const Index step = down ? l.row_bytes : l.col_bytes, length = down ? l.rows : l.cols;
  const bool direct = step == (l.dtype == Dtype::f32 ? 4 : l.dtype == Dtype::f64 ? 8 : -1);
  const bool simple = l.cols <= l.panel_width && !l.shift_by_row && !l.row_scale && !l.col_scale;
  if (simple && (l.rows == 1 || (!down && !direct && l.cols >= 64))) return load_rows(l);
  const bool joined = (down ? l.col_bytes : l.row_bytes) == length * step;
  down ^= !direct && !joined && length < 16 && (down ? l.cols : l.rows) > length;
  down ? load_lines<true>(l) : load_lines<false>(l);
}

}  // namespace dimfold::DIMFOLD_ISA
