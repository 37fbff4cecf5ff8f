#include "linalg/gram.h"

#include "kernels/dispatch.h"
#include "linalg/random.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// A column of a block is scaled to at most this length, and its entries to at most this size.
// With the rounding, each entry fits int16, and by Cauchy-Schwarz each sum of products fits int32.
constexpr double kColumnLength = 46300, kEntrySize = 32760;

// Uniform dither makes the rounding errors independent of the data, even if that repeats itself.
template <class T>
struct Dither {
  T uniform[kDitherSpan + 256], none[kDitherSpan + 256] = {};
  Dither() {
    Random random(0);
    for (T& value : uniform) value = T(random.uniform() - 0.5);
  }
};

template <class T>
const Dither<T> kDither;

}  // namespace

// With m the block's mean and p that of the rows before it, centring the block on
// m - sqrt(Wp / (Wp + W)) (m - p) adds exactly the cross term of Chan's formula.
void GramBuilder::plan_batch(Index first, Index count) {
  blocks_ = ceil_div(count, block_rows_);
  for (Index b = 0; b < blocks_; ++b) {
    RowBlock& block = batch_[b];
    block = {first + b * block_rows_, std::min(block_rows_, count - b * block_rows_), 0, 0};
    double weight = weights_ ? 0 : block.rows;
    for (Index i = 0; weights_ && i < block.rows; ++i) {
      weight += weights_[block.first + i];
      root_weights_[b * block_rows_ + i] = std::sqrt(weights_[block.first + i]);
    }
    const double past = result_.weight, total = result_.weight += weight;
    if (!center_ || whole() || weight == 0) continue;
    const double pull = std::sqrt(past / total);
    block.block_share = 1 / (total * (1 + pull));  // (1 - pull) / weight
    block.past_share = past > 0 ? pull / past : 0;
  }
}

// Centres and weights a float64 panel, or all the lines of a narrow block, in place.
void GramBuilder::centre(Index b, Index col, Index cols, double* tile, Index stride) {
  const RowBlock& block = batch_[b];
  alignas(64) double squares[24];
  (narrow() ? kernels().centre_lines : kernels().centre)(
      {tile, stride, block.rows, cols, weights_ ? weights_ + block.first : nullptr,
       root_weights_ + b * block_rows_, block.block_share, block.past_share, &sums_[col], squares});
  for (Index j = 0; j < cols; ++j) result_.squares[col + j] += squares[j];
}

// Loads some columns of a block into float64 panels.
void GramBuilder::stage(Index b, Index col, const View& part) {
  double* panels = doubles_.data() + start_of(b, col);
  part.load(0, 0, part.rows, part.cols, panels, width_, width_);
  for (Index j = 0; j < part.cols; j += width_) {
    centre(b, col + j, std::min(width_, part.cols - j), panels + j * part.rows, width_);
  }
}

// A few columns would leave most lanes of a panel idle. As lines, they meet in dot products.
void GramBuilder::add_narrow_block() {
  const RowBlock& block = batch_[0];
  const Index d = x_->cols(), stride = padded_stride<double>(block.rows);
  double* lines = doubles_.data();
  x_->tile(block.first, 0, block.rows, d).transposed().load(0, 0, d, block.rows, lines, stride);
  centre(0, 0, d, lines, stride);
  for (Index j = 0; j < d; j += 2) {
    const double* from = lines + j * stride;
    kernels().f64.narrow_product({from, stride, 1, from, stride, &result_.scatter(j, j), d, d - j,
                                  std::min<Index>(2, d - j), block.rows, Update::add});
  }
}

// Adds some columns of a block to the sums and squares, and rounds them. Plain data is read in
// place.
template <class T>
void GramBuilder::survey(Index b, Index col, const View& part) {
  const RowBlock& block = batch_[b];
  const Index cols = part.cols;
  View stored = part;  // a mere shift is cheaper to apply to the sums
  if (!part.row_scale && !part.col_scale && !part.shift_by_row) stored.shift = {};
  alignas(64) double sums[kMostColumns], squares[kMostColumns], centres[kMostColumns];
  alignas(64) T peaks[kMostColumns];
  for (double* line : {sums, squares, centres}) std::fill_n(line, round_up(cols, 16), 0.0);
  std::fill_n(peaks, round_up(cols, 16), T{});
  ColumnSurvey<T> tile{stored.plain<T>(),
                       stored.row_bytes / Index{sizeof(T)},
                       block.rows,
                       cols,
                       sums,
                       squares,
                       peaks};
  if (!tile.tile || weights_) {
    thread_local Buffer<T> storage;
    tile.stride = padded_stride<T>(cols);
    T* staged = storage.reserve(block.rows * tile.stride);
    tile.tile = staged;
    (weights_ ? part : stored).load(0, 0, block.rows, cols, staged, tile.stride);
    if constexpr (sizeof(T) == 8) {
      for (Index j = 0, step = kernels().f64.panel_width; weights_ && j < cols; j += step) {
        centre(b, col + j, std::min(step, cols - j), staged + j, tile.stride);
      }
    }
  }
  kernels_for<T>().survey(tile);

  // The survey measured from the first row. `centres` are measured from there too.
  const bool shifted = !weights_ && part.shift && !stored.shift;
  for (Index j = 0; j < cols; ++j) {
    const double first = tile.tile[j] - (shifted ? part.shift[j] : 0),
                 sum = sums[j] + block.rows * first;
    centres[j] =
        (weights_ ? 0 : block.block_share * sum + block.past_share * sums_[col + j]) - first;
    squares[j] = std::abs(squares[j] + centres[j] * (block.rows * centres[j] - 2 * sums[j]));
    if (!weights_) sums_[col + j] += sum, result_.squares[col + j] += squares[j];
  }
  if (mode_ != Mode::diagonal) round(b, col, tile, centres);
}

template <class T>
void GramBuilder::round(Index b, Index col, const ColumnSurvey<T>& tile, const double* centres) {
  static constexpr double kLeastStep = 4 / double(std::numeric_limits<T>::max());
  alignas(64) T half_centre[kMostColumns], scale[kMostColumns], bias[kMostColumns],
      errors[kMostColumns];
  double* steps = steps_.data() + b * panels_ * width_ + col;
  for (T* line : {half_centre, scale, bias, errors})
    std::fill_n(line, round_up(tile.cols, 16), T{});
  std::fill_n(steps, round_up(tile.cols, width_), 0.0);
  for (Index j = 0; j < tile.cols; ++j) {
    if (whole()) {
      const double first = tile.tile[j], peak = tile.peaks[j];
      // The rounding errors tell the rest, unless they are so small that their squares vanish.
      if (!(std::abs(first) + peak <= kLargestWhole) || first != int(first) ||
          (peak > 0 && peak < 1))
        throw NotWhole();
      scale[j] = 2, steps[j] = 1, bias[j] = quads() ? -quad_offset() : 0;
      continue;
    }
    const double length = std::sqrt(tile.squares[j]),
                 peak = std::min(tile.peaks[j] + std::abs(centres[j]), length);
    if (length == 0) continue;
    const double step =
        std::max({length * (1 / kColumnLength), peak * (1 / kEntrySize), kLeastStep});
    half_centre[j] = tile.tile[j] / 2, scale[j] = T(2 / step);
    bias[j] = T(-centres[j] * scale[j] / 2), steps[j] = 2 / double(scale[j]);
  }

  kernels_for<T>().round({tile.tile, tile.stride, tile.rows, tile.cols, half_centre, scale, bias,
                          whole() ? kDither<T>.none : kDither<T>.uniform,
                          Random(first_row_ + batch_[b].first).bits() + col,
                          pairs_.data() + start_of(b, col), depth_of(b) * width_, errors, quads()});
  if (whole() && std::any_of(errors, errors + tile.cols, [](T error) { return error != 0; }))
    throw NotWhole();
  for (Index j = 0; !whole() && j < tile.cols; ++j) {
    rounding_squares_[col + j] += errors[j] * square(steps[j]);
    result_.noise[col + j] = std::max(result_.noise[col + j], square(steps[j]) / 4);
  }
}

void GramBuilder::pack(Index panel, Index panels) {
  const Index first = panel * width_, end = std::min(first + panels * width_, x_->cols());
  const auto single = [&](const View& x) {
    return x.exact_in_float() && !weights_ && !x.row_scale && !x.col_scale &&
           (mode_ == Mode::rounded || !x.shift_by_row);
  };
  // A staged tile, and one that is read twice, must stay in the cache.
  const bool streamed = mode_ == Mode::diagonal && !x_->left.down_columns();
  const Index most = streamed                                     ? kMostColumns
                     : mode_ == Mode::float64 || single(x_->left) ? 240
                                                                  : 96;
  const Index step = even_step(end - first, most, width_);
  for (Index b = 0; b < blocks_; ++b) {
    for (Index col = first; col < end; col += step) {
      const View part = x_->tile(batch_[b].first, col, batch_[b].rows, std::min(step, end - col));
      if (mode_ == Mode::float64) {
        stage(b, col, part);
      } else {
        single(part) ? survey<float>(b, col, part) : survey<double>(b, col, part);
      }
    }
  }
}

// Adds the batch to the columns of the lower triangle that belong to these panels. They stay in
// the cache while the panels of the rows come from further away.
void GramBuilder::multiply_panels(Index first_panel, Index panels) {
  const Kernels& kernel = kernels();
  const bool doubles = mode_ == Mode::float64;
  const Index d = x_->cols();
  const Index first = first_panel * width_, end = std::min(first + panels * width_, d);
  // Meanwhile the next batch comes in from memory, each call fetching a share to match its work.
  const RowBlock& last = batch_[blocks_ - 1];
  const auto share = [&](Index from) {
    return Index(double(blocks_ * block_rows_) * square(double(d - from) / d));
  };
  const Index sides = x_->right.cols ? 2 : 1;
  // With several panels, the calls for the first fetch the next panel of rows instead.
  const bool looks_ahead = panels > 1;
  const Index tiles =
      (panels - looks_ahead) * ceil_div(d - (first + end - width_) / 2, kernel.tile_rows);
  const auto share_of = [&](const View& side) {
    return side.prefetch_rows(last.first + last.rows + share(end), share(first) - share(end) + 1,
                              tiles * depth_of(0) * blocks_ / sides);
  };
  Prefetch streams[2] = {share_of(x_->left), share_of(x_->right)};
  const std::uintptr_t word = doubles ? sizeof(double) : sizeof(Pair);
  const auto packed = doubles ? reinterpret_cast<std::uintptr_t>(doubles_.data())
                              : reinterpret_cast<std::uintptr_t>(pairs_.data());
  Index calls = 0;
  const auto add = [&](Index row, Index col, Index rows, Index cols) {
    Prefetch next_rows;
    Prefetch* next = looks_ahead && col == first ? &next_rows : &streams[calls++ % sides];
    double* c = &result_.scatter(row, col);
    for (Index b = 0; b < blocks_; ++b) {
      const Index left = start_of(b, row), right = start_of(b, col);
      next_rows = {packed + word * start_of(b, row + width_), word * kernel.tile_rows};
      if (doubles) {
        kernel.f64.product({doubles_.data() + left, 1, width_, doubles_.data() + right, width_, c,
                            d, rows, cols, depth_of(b), Update::add, nullptr, next});
      } else {
        const double* steps = steps_.data() + b * panels_ * width_;
        const auto with = [&](const auto* words) {
          using Word = std::decay_t<decltype(*words)>;
          return Product<Word, Word, double>{words + left, 1,           width_,      words + right,
                                             width_,       c,           d,           rows,
                                             cols,         depth_of(b), Update::add, nullptr,
                                             next,         steps + row, steps + col};
        };
        quads() ? kernel.quad_product(with(reinterpret_cast<const Quad*>(pairs_.data())))
                : kernel.pair_product(with(pairs_.data()));
      }
    }
  };
  const Index stair = round_up(width_ / 3, kernel.tile_rows);
  for (Index row = first; row < d; row += width_) {
    const Index rows = std::min(width_, d - row);
    for (Index col = first; col < std::min(end, row); col += width_) add(row, col, rows, width_);
    for (Index i = 0; row < end && i < rows; i += stair) {
      add(row + i, row, std::min(stair, rows - i), std::min(i + stair, rows));
    }
  }
}

// With the offset o that makes a byte signed, quads give the sums of (x_i - o) (x_j - o + 128).
void GramBuilder::unbias_quads() {
  const double offset = quad_offset();
  for (Index i = 0; i < x_->cols(); ++i) {
    Eigen::Map<Vector> row(&result_.scatter(i, 0), i + 1);
    row.array() += offset * sums_.head(i + 1).array() - (128 - offset) * sums_[i];
  }
}

// Sums of whole numbers are exact, and stay so when they are moved to the rounded mean m. Only
// the last, small step to the true mean rounds.
void GramBuilder::recentre_whole() {
  const double n = result_.weight;
  const Index d = x_->cols();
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

Moments& GramBuilder::run(const Columns& x, const double* weights, Mode mode, bool center,
                          Index first_row, Index rounded_rows) {
  const Index d = x.cols();
  const bool diagonal = mode == Mode::diagonal, pairs = !diagonal && mode != Mode::float64;
  x_ = &x, weights_ = weights, mode_ = mode, center_ = center, first_row_ = first_row;
  width_ = pairs ? kernels().f32.panel_width : kernels().f64.panel_width;
  panels_ = ceil_div(d, width_);
  const bool short_blocks = d > (diagonal ? 240 : 1024);
  block_rows_ = pairs || narrow() ? kMostRows : short_blocks ? 128 : diagonal ? kMostRows : 256;
  if (mode == Mode::rounded) block_rows_ = std::min(rounded_rows, kMostRows);
  // A scatter that outgrows the cache is swept once for several blocks.
  batch_blocks_ =
      std::min(ceil_div(x.rows(), block_rows_), diagonal || d <= 1024 ? 1 : kMostBlocks);

  const Index packed = batch_blocks_ * block_rows_ * panels_ * width_;
  if (mode == Mode::float64)
    doubles_.reserve(narrow() ? d * padded_stride<double>(kMostRows) : packed);
  if (pairs) pairs_.reserve(packed / 2), steps_.reserve(batch_blocks_ * panels_ * width_);

  Matrix scatter = std::move(result_.scatter);
  result_ = Moments(d, diagonal);
  result_.rows = x.rows();
  result_.scatter = diagonal || scatter.rows() == d ? std::move(scatter) : allocate(d, d);
  parallel_ranges(result_.scatter.rows(), 64, 8.0 * d * d, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      std::fill_n(&result_.scatter(i, 0), std::min(round_up(i + 1, width_), d), 0.0);
    }
  });
  sums_.setZero(panels_ * width_);
  if (mode == Mode::rounded) result_.noise = rounding_squares_ = Vector::Zero(d);

  for (Index first = 0; first < x.rows(); first += batch_blocks_ * block_rows_) {
    const Index count = std::min(batch_blocks_ * block_rows_, x.rows() - first);
    plan_batch(first, count);
    if (narrow()) {
      add_narrow_block();
      if (first % (1 << 16) < block_rows_) Call::checkpoint();
      continue;
    }
    x.left.touch_rows(first + count, count), x.right.touch_rows(first + count, count);
    const Index grain = even_step(panels_, std::clamp<Index>(panels_ / 4, 5, 20));
    parallel_ranges(panels_, grain, 32.0 * count * d,
                    [&](Index panel, Index panels) { pack(panel, panels); });
    if (!diagonal) {
      parallel_ranges(
          panels_, std::clamp<Index>(panels_ / 8, 1, 4), double(count + 8) * d * d,
          [&](Index panel, Index panels) { multiply_panels(panel, panels); }, Schedule::in_order);
    }
    Call::checkpoint();
  }
  if (mode == Mode::rounded) result_.scatter.diagonal() -= rounding_squares_;
  if (quads()) unbias_quads();
  if (whole() && center) recentre_whole();
  if (center && result_.weight > 0) result_.offset = sums_.head(d) / result_.weight;
  return result_;
}

}  // namespace dimfold
