// The blocked product behind `measure`.
#pragma once

#include "kernels/dispatch.h"
#include "linalg/columns.h"
#include "linalg/moments.h"

namespace dimfold {

// Sums the outer products of a run of rows. It keeps its storage from one run to the next.
class GramBuilder {
 public:
  // Mode::whole takes whole numbers up to kLargestWhole, and Mode::bytes those that fit uint8, or
  // int8 if that is the dtype. Both throw NotWhole at any other.
  static constexpr double kLargestWhole = 2047;
  struct NotWhole {};
  enum class Mode { diagonal, float64, rounded, whole, bytes };

  // The moments of x as it is adjusted, with unit 1. `first_row` varies the dither between runs.
  Moments& run(const Columns& x, const double* weights, Mode mode, bool center, Index first_row,
               Index rounded_rows);
  Moments& result() { return result_; }

 private:
  // A block is centred and scaled as one. A batch of blocks shares one sweep over the scatter.
  static constexpr Index kMostRows = 512, kMostBlocks = 4, kMostColumns = 480, kNarrow = 15;
  struct RowBlock {
    Index first, rows;
    double block_share, past_share;
  };

  bool whole() const { return mode_ == Mode::whole || mode_ == Mode::bytes; }
  bool quads() const { return mode_ == Mode::bytes && kernels().quad_product; }
  bool narrow() const { return mode_ == Mode::float64 && x_->cols() <= kNarrow; }

  void plan_batch(Index first, Index count);
  void centre(Index block, Index col, Index cols, double* tile, Index stride);
  void stage(Index block, Index col, const View& part);
  template <class T>
  void survey(Index block, Index col, const View& part);
  template <class T>
  void round(Index block, Index col, const ColumnSurvey<T>& tile, const double* centres);
  void add_narrow_block();
  void pack(Index first_panel, Index panels);
  void multiply_panels(Index first_panel, Index panels);
  double quad_offset() const { return x_->left.dtype == Dtype::i8 ? 0 : 128; }
  void unbias_quads();
  void recentre_whole();
  // The panels of a block follow each other. Each has this many rows, or groups of rows.
  Index depth_of(Index block) const {
    return ceil_div(batch_[block].rows, mode_ == Mode::float64 ? 1 : quads() ? 4 : 2);
  }
  Index start_of(Index block, Index col) const {
    return (block * panels_ * depth_of(0) + col / width_ * depth_of(block)) * width_ + col % width_;
  }

  const Columns* x_;
  const double* weights_;
  Mode mode_;
  bool center_;
  Index first_row_, block_rows_, width_, panels_, batch_blocks_, blocks_;
  RowBlock batch_[kMostBlocks];
  double root_weights_[kMostBlocks * kMostRows];
  Buffer<double> doubles_, steps_;
  Buffer<Pair> pairs_;
  Vector sums_, rounding_squares_;
  Moments result_;
};

}  // namespace dimfold
