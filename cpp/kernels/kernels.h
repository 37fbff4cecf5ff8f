// The boundary of the per-ISA code. Only pointers and plain structs cross it: an inline function
// shared with the rest of the library could be linked in its AVX-512 form and run anywhere.
#pragma once

#include <cstdint>

#include "runtime/index.h"

namespace dimfold {

struct Half {
  std::uint16_t bits;
};

enum class Dtype { f64, f32, f16, bf16, u8, i8, u16, i16, u32, i32, u64, i64 };

// Copies a strided tile of any dtype to T as ((x - high) - low) * row_scale * col_scale. Each of
// the four may be null. Element (i, j) lands in panel j / panel_width, at i * out_row plus its
// column in that panel. Whole vectors are written, so out_row is a multiple of the vector length.
template <class T>
struct Load {
  const char* source;
  Dtype dtype;
  Index row_bytes, col_bytes, rows, cols;
  const T *high, *low;
  bool shift_by_row;
  const T *row_scale, *col_scale;
  T* out;
  Index out_row, panel_width, panel_stride;
};

// A stream of memory to pull into the cache, `step` bytes for each step of a product's inner loop.
struct Prefetch {
  std::uintptr_t address, step;
};

enum class Update { assign, add, subtract };

// C (rows x cols) = A (rows x depth) B, for one panel of B. B is read in whole vectors.
template <class A, class B, class C>
struct Product {
  const A* a;
  Index a_row, a_depth;
  const B* b;
  Index b_depth;
  C* c;
  Index c_row, rows, cols, depth;
  Update update;
  const C* bias = nullptr;       // added to every row under Update::assign
  Prefetch* prefetch = nullptr;  // advanced by the call
  const C *a_unit = nullptr,
          *b_unit = nullptr;  // integer operands: the value of one step, by row and column of C
};

// Two int16 values from consecutive rows of one column.
using Pair = std::int32_t;
// Four int8 values from consecutive rows. In a product, those of B count as 128 more than they are.
using Quad = std::uint32_t;

// Centres a staged strip of columns in place, on block_share * (its weighted sum) + past_share *
// sums, then scales each row by the root of its weight.
struct Centring {
  double* tile;
  Index stride, rows, cols;
  const double *weights, *root_weights;  // null for equal weights
  double block_share, past_share;
  double* sums;     // running weighted sums, updated
  double* squares;  // out: each column's sum of squares after centring
};

// Measures each column of a tile about its first entry, in float64. The results are added to.
template <class T>
struct ColumnSurvey {
  const T* tile;
  Index stride, rows, cols;
  double *sums, *squares;  // written in whole vectors of T, as is `peaks`
  T* peaks;                // the greatest distance
};

// A few vectors on each side of A = tile - high, which is read in place.
constexpr Index kSweepVectors = 4;
constexpr Index kSweepBytes = 2688;  // so much of each of eight vectors fills half the first cache
template <class T>
struct Sweep {
  const void* tile;
  bool single;  // whether it holds float32, whatever T is
  Index stride, rows, cols;
  const T* high;  // by column, or by row; it may be null for a tile of T
  bool shift_by_row;
  Index vectors;  // a multiple of kSweepVectors
  T* by_row;      // rows x vectors
  T* by_column;   // vectors x cols
  Index vector_stride;
  Prefetch* prefetch;  // each product takes at least one step for every 128 bytes of the tile
};

// A table of dither has this many starting points, and 256 entries after the last.
constexpr Index kDitherSpan = 4096;

// out = round((tile / 2 - half_centre) * scale + bias + dither), in panels of pairs of rows.
// Halving keeps the difference from overflowing.
template <class T>
struct Rounding {
  const T* tile;
  Index stride, rows, cols;
  const T *half_centre, *scale, *bias;  // by column, and read in whole vectors of Pair
  const T* dither;
  std::uint64_t key;  // picks the dither
  Pair* out;
  Index panel_stride;
  T* error_squares;  // each column's sum of squared rounding errors, added to
  bool quads;        // writes Quads in place of Pairs
};

// Lines (rows of CSR, columns of CSC) first to first + lines of a compressed sparse matrix.
struct SparseLines {
  const void *starts, *indices, *values;
  bool wide_indices, double_values;
  Index first, lines;
};

// Sums of w / (p - origin - offset), and of its derivative in offset.
struct PoleSums {
  double value, slope;
};

// `below` has size + 1 entries: entry i couples rows i - 1 and i, and both ends are 0.
struct Tridiagonal {
  const double *diagonal, *below;
  Index size;
};

// A positive definite tridiagonal matrix as L D L'. Entry i of `lower` is L(i + 1, i); the last is
// 0.
struct Factored {
  const double *pivots, *lower;
  Index size;
};

// A square matrix whose rows are padded to whole vectors, as are all vectors that meet it.
struct PaddedSquare {
  double* data;
  Index stride, size;
};

template <class T>
struct FloatKernels {
  Index lanes, panel_width;
  void (*load)(const Load<T>&);
  // From rows that are padded to whole vectors, to rows that need not be.
  void (*copy_rows)(const T* from, Index from_row, Index rows, Index cols, T* to, Index to_row);
  void (*subtract)(const T* a, const T* b, Index count, T* out);  // writes whole vectors
  // The greatest absolute value in a tile; NaN if it holds one.
  T (*magnitude)(const T* tile, Index stride, Index rows, Index cols);
  void (*survey)(const ColumnSurvey<T>&);
  void (*round)(const Rounding<T>&);
  void (*product)(const Product<T, T, T>&);
  void (*sweep_dots)(const Sweep<T>&);  // by_row += A by_column'
  void (*sweep_sums)(const Sweep<T>&);  // by_column += by_row' A
  void (*half_product)(const Product<T, Half, T>&);
  // For fewer columns than fill a vector. They are stored as rows, `b_depth` apart.
  void (*narrow_product)(const Product<T, T, T>&);
  // y[i * y_step] = the dot product of x with row i of A.
  void (*dots)(const T* a, Index a_row, Index rows, Index depth, const T* x, T* y, Index y_step);
  // y += the rows of A, combined by x. All are read, and y is written, in whole vectors.
  void (*add_rows)(const T* a, Index a_row, Index rows, Index cols, const T* x, Index x_step, T* y);
  // y += the part of A x that comes from rows [first, last) of A's lower triangle and their mirror.
  void (*symmetric_product)(const T* a, Index a_row, Index first, Index last, const T* x, T* y);
  // by_line[l] = sum of value * table[index], for rows of `width` entries, a multiple of the lanes.
  void (*gather)(const SparseLines&, const T* table, Index table_row, T* by_line, Index width);
  // out[i] = |a_i - b_i|^2 over the rows of two tiles. A `b_row` of 0 repeats one row.
  void (*row_distances)(const T* a, Index a_row, const T* b, Index b_row, Index rows, Index cols,
                        T* out);
  // Standard normals times `scale`: entries [0, count) of row `row` of the matrix named by `seed`.
  void (*gaussians)(std::uint64_t seed, std::uint32_t row, Index count, double scale, T* out);
  // Runs 24 * lanes * rounds operations from registers, to measure the machine's peak.
  T (*spin)(Index rounds);
};

// The loops that only one method uses are declared in a header of its name.
struct KernelPcaKernels;
struct IcaKernels;
struct NmfKernels;
struct TsneKernels;
struct AutoencoderKernels;

struct Kernels {
  const char* name;
  Index tile_rows;
  FloatKernels<float> f32;
  FloatKernels<double> f64;
  float (*half_spin)(Index rounds);  // f32.spin, with one factor read as float16
  void (*pair_product)(const Product<Pair, Pair, double>&);
  Pair (*pair_spin)(Index rounds);
  // Null where the instruction set has no exact product of bytes.
  void (*quad_product)(const Product<Quad, Quad, double>&);
  Quad (*quad_spin)(Index rounds);
  void (*centre)(const Centring&);
  void (*centre_lines)(const Centring&);  // each column is a line, `stride` apart

  // A -= v w' + w v', and then y = A x, for a symmetric A that is stored whole.
  void (*update_and_multiply)(const PaddedSquare& a, const double* v, const double* w,
                              const double* x, double* y);
  // Multiplies each row of z by I - v v' for every row v of `reflectors`, in turn. z has the same
  // stride, and its rows are padded to a multiple of the lanes.
  void (*reflect)(const PaddedSquare& reflectors, double* z, Index rows);
  // Entries [first, last) of the falling eigenvalues, written in whole vectors.
  void (*bisect)(const Tridiagonal&, Index first, Index last, double* values);
  // The unit eigenvectors of one vector of values, as columns, after at most `steps` Rayleigh
  // steps. `columns` has room for 4 * size vectors, and the first quarter takes the result.
  void (*twisted_vectors)(const Factored&, const double* values, int steps, double* columns,
                          double* residuals);
  PoleSums (*pole_sums)(const double* poles, const double* weights, Index count, double origin,
                        double offset);
  // The reverse of f64.gather: table[index] += value * by_line[l].
  void (*scatter)(const SparseLines&, double* table, Index table_row, const double* by_line,
                  Index width);
  const KernelPcaKernels* kernel_pca;
  const IcaKernels* ica;
  const NmfKernels* nmf;
  const TsneKernels* tsne;
  const AutoencoderKernels* autoencoder;
};

}  // namespace dimfold
