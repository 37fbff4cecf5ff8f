#include "linalg/gram.h"

#include "kernels/dispatch.h"
#include "linalg/random.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

constexpr Index kWidestStrip = 24;
// Each column of a block is scaled to this length. Rounding adds at most sqrt(256), so every entry
// fits int16, and by Cauchy-Schwarz every sum fits int32.
constexpr double kColumnLength = 32767 - 17;

// Uniform dither makes the rounding errors independent of the data, even if that repeats itself.
const double* dither(std::uint64_t key) {
  static const Vector table = Vector::NullaryExpr(
      2 * kDitherSpan, [](Index i) { return Random(Random(i).bits()).uniform() - 0.5; });
  return table.data() + Random(key).below(kDitherSpan);
}

const double kNoDither[kDitherSpan] = {};

}  // namespace

// With m the block's mean and p that of the rows before it, centring the block on
// m - sqrt(Wp / (Wp + W)) (m - p) adds exactly the cross term of Chan's formula.
void GramBuilder::plan_batch(Index first, Index count) {
  blocks_ = ceil_div(count, kBlockRows);
  for (Index b = 0; b < blocks_; ++b) {
    RowBlock& block = batch_[b];
    block = {first + b * kBlockRows, std::min(kBlockRows, count - b * kBlockRows), 0, 0};
    double weight = weights_ ? 0 : block.rows;
    for (Index i = 0; weights_ && i < block.rows; ++i) {
      weight += weights_[block.first + i];
      root_weights_[b * kBlockRows + i] = std::sqrt(weights_[block.first + i]);
    }
    const double past = result_.weight, total = result_.weight += weight;
    if (!center_ || mode_ == Mode::bytes || weight == 0) continue;
    const double pull = std::sqrt(past / total);
    block.block_share = 1 / (total * (1 + pull));  // (1 - pull) / weight
    block.past_share = past > 0 ? pull / past : 0;
  }
}

void GramBuilder::stage(Index b, Index col, Index cols, double* tile, Index stride,
                        double* squares) {
  const RowBlock& block = batch_[b];
  x_->load(block.first, col, block.rows, cols, tile, stride);
  kernels().centre({tile, stride, block.rows, cols, weights_ ? weights_ + block.first : nullptr,
                    root_weights_ + b * kBlockRows, block.block_share, block.past_share,
                    &sums_[col], squares});
  for (Index j = 0; j < cols; ++j) result_.squares[col + j] += squares[j];
}

void GramBuilder::round_strip(Index b, Index col, Pair* out) {
  const Index strip = kernels().f32.lanes, cols = std::min(strip, x_->cols - col);
  alignas(64) double tile[kBlockRows * 16], squares[kWidestStrip], scale[16] = {}, errors[16];
  if (cols < strip) std::fill_n(tile, kBlockRows * strip, 0.0);
  stage(b, col, cols, tile, strip, squares);
  const bool exact = mode_ == Mode::bytes;
  double* steps = steps_.data() + b * panels_ * width_ + col;
  std::fill_n(steps, strip, 0.0);
  for (Index j = 0; j < cols; ++j) {
    steps[j] = exact ? 1 : std::sqrt(squares[j]) * (1 / kColumnLength);
    scale[j] = steps[j] > 0 ? 1 / steps[j] : 0;
  }
  const std::uint64_t key = std::uint64_t(first_row_ + batch_[b].first) * x_->cols + col;
  kernels().round(
      {tile, batch_[b].rows, scale, exact ? kNoDither : dither(key), out, width_, errors});
  for (Index j = 0; !exact && j < cols; ++j) {
    rounding_squares_[col + j] += errors[j] * square(steps[j]);
    result_.noise[col + j] = std::max(result_.noise[col + j], square(steps[j]) / 4);
  }
}

void GramBuilder::pack_panel(Index panel) {
  const Index col = panel * width_, cols = std::min(width_, x_->cols - col);
  alignas(64) double squares[kWidestStrip];
  for (Index b = 0; b < blocks_; ++b) {
    if (mode_ == Mode::diagonal) {
      alignas(64) double tile[kBlockRows * kWidestStrip];
      stage(b, col, cols, tile, round_up(cols, kernels().f64.lanes), squares);
    } else if (mode_ == Mode::float64) {
      stage(b, col, cols, doubles_.data() + slot(b, panel) * kBlockRows * width_, width_, squares);
    } else {
      Pair* out = pairs_.data() + slot(b, panel) * (kBlockRows / 2) * width_;
      for (Index j = 0; j < cols; j += kernels().f32.lanes) round_strip(b, col + j, out + j);
    }
  }
}

// Adds the batch to the columns of the lower triangle that belong to this panel.
void GramBuilder::multiply_panel(Index panel) {
  const Kernels& kernel = kernels();
  const bool doubles = mode_ == Mode::float64;
  const Index d = x_->cols, col = panel * width_, depth = doubles ? kBlockRows : kBlockRows / 2;
  // Meanwhile the next batch comes in from memory, each panel fetching a share to match its work.
  const RowBlock& last = batch_[blocks_ - 1];
  const auto share = [&](Index from) {
    return Index(double(blocks_ * kBlockRows) * square(double(d - std::min(from, d)) / d));
  };
  Prefetch next = x_->prefetch_rows(last.first + last.rows + share(col + width_),
                                    share(col) - share(col + width_) + 1,
                                    ceil_div(d - col, kernel.tile_rows) * depth * blocks_);
  const auto add = [&](Index row, Index rows, Index cols) {
    double* c = &result_.scatter(row, col);
    for (Index b = 0; b < blocks_; ++b) {
      const Index left = slot(b, row / width_) * depth * width_ + row % width_;
      const Index right = slot(b, panel) * depth * width_;
      if (doubles) {
        kernel.f64.product({doubles_.data() + left,
                            1,
                            width_,
                            doubles_.data() + right,
                            width_,
                            c,
                            d,
                            rows,
                            cols,
                            batch_[b].rows,
                            Update::add,
                            nullptr,
                            &next,
                            {},
                            {}});
      } else {
        const double* steps = steps_.data() + b * panels_ * width_;
        kernel.pair_product({pairs_.data() + left, 1, width_, pairs_.data() + right, width_, c, d,
                             rows, cols, ceil_div(batch_[b].rows, 2), Update::add, nullptr, &next,
                             steps + row, steps + col});
      }
    }
  };
  const Index end = std::min(col + width_, d), stair = round_up(width_ / 3, kernel.tile_rows);
  for (Index row = col; row < end; row += stair) {
    const Index rows = std::min(stair, end - row);
    add(row, rows, row + rows - col);
  }
  for (Index row = end; row < d; row += width_) add(row, std::min(width_, d - row), width_);
}

// Sums of bytes are exact integers, and stay so when they are moved to the rounded mean m. Only
// the last, small step to the true mean rounds.
void GramBuilder::recentre_bytes() {
  const double n = result_.weight;
  const Index d = x_->cols;
  const Vector m = (sums_.head(d) / n).array().round(), rest = sums_.head(d) - n * m;
  for (Index i = 0; i < d; ++i) {
    double* row = &result_.scatter(i, 0);
    const double m_i = m[i], rest_i = rest[i], mean_i = rest[i] / n;
    for (Index j = 0; j <= i; ++j)
      row[j] = (row[j] - m_i * sums_[j] - rest_i * m[j]) - mean_i * rest[j];
    result_.squares[i] = row[i];
  }
  result_.origin = m;
  sums_ = rest;
}

Moments& GramBuilder::run(const View& x, const double* weights, Mode mode, bool center,
                          Index first_row) {
  const Index d = x.cols;
  const bool diagonal = mode == Mode::diagonal, pairs = !diagonal && mode != Mode::float64;
  x_ = &x, weights_ = weights, mode_ = mode, center_ = center, first_row_ = first_row;
  width_ = pairs ? kernels().f32.panel_width : kernels().f64.panel_width;
  panels_ = ceil_div(d, width_);
  // A scatter that outgrows the cache is swept once for several blocks.
  batch_blocks_ = std::min(ceil_div(x.rows, kBlockRows), diagonal ? 1 : d <= 1024 ? 1 : Index{4});
  const Index packed = batch_blocks_ * kBlockRows * panels_ * width_;
  if (mode == Mode::float64) doubles_.reserve(packed);
  if (pairs) pairs_.reserve(packed / 2), steps_.reserve(batch_blocks_ * panels_ * width_);

  Matrix scatter = std::move(result_.scatter);
  result_ = Moments(d, diagonal);
  result_.rows = x.rows;
  result_.scatter = diagonal || scatter.rows() == d ? std::move(scatter) : allocate(d, d);
  parallel_ranges(result_.scatter.rows(), 64, 8.0 * d * d, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      std::fill_n(&result_.scatter(i, 0), std::min(round_up(i + 1, width_), d), 0.0);
    }
  });
  sums_.setZero(panels_ * width_);
  if (mode == Mode::rounded) result_.noise = rounding_squares_ = Vector::Zero(d);

  for (Index first = 0; first < x.rows; first += batch_blocks_ * kBlockRows) {
    const Index count = std::min(batch_blocks_ * kBlockRows, x.rows - first);
    plan_batch(first, count);
    parallel_ranges(panels_, 1 + panels_ / 64, 32.0 * count * d, [&](Index panel, Index run) {
      for (; run > 0; --run) pack_panel(panel++);
    });
    if (!diagonal) {
      parallel_for(panels_, team_size(panels_, double(count + 8) * d * d),
                   [&](Index panel, int) { multiply_panel(panel); });
    }
    Call::checkpoint();
  }
  if (mode == Mode::rounded) result_.scatter.diagonal() -= rounding_squares_;
  if (mode == Mode::bytes && center) recentre_bytes();
  if (center && result_.weight > 0) result_.offset = sums_.head(d) / result_.weight;
  return result_;
}

}  // namespace dimfold
