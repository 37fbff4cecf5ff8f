#include "methods/ica/expectations.h"

#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// Holds the samples in blocks, each with one coordinate per row. A block meets both products and
// the contrast between them while it is in the cache, so the sources are never stored.
template <class T>
class BlockedSamples {
 public:
  BlockedSamples(const View& x, const Matrix& whitening, Contrast contrast, double alpha)
      : samples_(x.rows),
        size_(whitening.size() ? whitening.rows() : x.cols),
        height_(size_ < 16 ? size_ : round_up(size_, 4)),
        blocks_(ceil_div(samples_, kBlock)),
        contrast_(contrast),
        alpha_(T(alpha)) {
    storage_.reserve(blocks_ * height_ * kBlock);
    Packed<T> whiten;
    if (whitening.size()) whiten.assign(whitening.transpose());
    const double per_block = 2.0 * kBlock * (x.cols + 8) * (size_ + 8);
    const Index grain = std::clamp<Index>(Index(2e7 / per_block), 1, 32);
    parallel_ranges(blocks_, grain, per_block * blocks_, [&](Index first, Index count) {
      Call::report("whitening", double(first) / blocks_);
      View rows = x.middle_rows(first * kBlock, std::min(count * kBlock, x.rows - first * kBlock));
      Dense<T> white(whitening.size() ? rows.rows : 0, size_);
      if (whitening.size()) whiten.multiply(rows, white), rows = white;
      std::fill_n(block(first), count * height_ * kBlock, T{});
      for (Index b = 0; b < count; ++b) {
        rows.transposed().load(0, b * kBlock, size_, std::min(kBlock, rows.rows - b * kBlock),
                               block(first + b), kBlock);
      }
      // A load fills its last vector, and not always with zeros.
      const Index used = rows.rows - (count - 1) * kBlock;
      for (Index i = 0; i < size_; ++i) {
        std::fill_n(block(first + count - 1) + i * kBlock + used, kBlock - used, T{});
      }
    });
  }

  Expectations expect(const Matrix& w) const {
    const Index count = w.rows(), lanes = kernels_for<T>().lanes, padded = round_up(count, lanes);
    const bool few = 4 * count <= 3 * padded;  // too few sources to fill the vectors
    const Index stride = padded_stride<T>(count);
    Buffer<T> columns;  // w transposed
    const Block<T> weights(columns.reserve(size_ * stride), size_, count, stride);
    std::fill_n(weights.data, size_ * stride, T{});
    copy(w.transpose(), weights);

    Matrix sums = few ? zeros(count, size_) : zeros(size_, count);
    Vector slopes = Vector::Zero(count);
    const double per_block = double(kBlock) * count * (4 * size_ + 64);
    const Index grain = even_step(blocks_, std::clamp<Index>(Index(4e6 / per_block), 4, 32));
    ordered_reduce<Part>(
        ceil_div(blocks_, grain), per_block * blocks_ * (count == 1 ? 4 : 1),
        [&](Index task, Part& part) {
          part.sums.setZero(few ? count : height_, few ? size_ : stride);
          part.slopes.setZero(count + lanes, few ? lanes : 1);
          for (Index b = task * grain; b < std::min(blocks_, (task + 1) * grain); ++b) {
            few ? add_along_samples(weights, block(b), part)
                : add_along_sources(weights, block(b), part);
          }
        },
        [&](const Part& part) {
          sums += part.sums.topLeftCorner(sums.rows(), sums.cols()).template cast<double>();
          for (Index i = 0; i < count; ++i) slopes[i] += part.slopes.row(i).sum();
        });
    if (!few) sums.transposeInPlace();
    const double at_zero = contrast_ == Contrast::logcosh ? alpha_ : contrast_ == Contrast::exp;
    return {sums / samples_, slopes.array() / samples_ + at_zero};
  }

 private:
  // Nine cache lines: whole panels on every instruction set, and rows that share no cache set.
  static constexpr Index kBlock = 576 / sizeof(T);

  struct Part {
    Dense<T> sums, slopes;
    Buffer<T> sources;
  };

  T* block(Index b) const { return storage_.data() + b * height_ * kBlock; }

  void apply_contrast(T* tile, Index rows, Index cols, T* slopes) const {
    of_type<T> (*kernels().ica)(contrast_, alpha_, tile, rows, cols, slopes);
  }

  static void panel_product(const T* a, Index a_row, Index a_depth, const T* b, Index b_depth,
                            Index depth, Block<T> c, Update update) {
    kernels_for<T>().product(
        {a, a_row, a_depth, b, b_depth, c.data, c.stride, c.rows, c.cols, depth, update});
  }

  // sums += Z g(Z' W'): a vector holds several sources of one sample.
  void add_along_sources(Block<T> weights, const T* z, Part& part) const {
    const auto& kernel = kernels_for<T>();
    const Index padded = round_up(weights.cols, kernel.lanes);
    const Index step = even_step(padded, kernel.panel_width, kernel.lanes);
    T* y = part.sources.reserve(kBlock * step);
    for (Index j = 0; j < padded; j += step) {
      const Index width = std::min(step, padded - j);
      panel_product(z, 1, kBlock, weights.data + j, weights.stride, size_,
                    {y, kBlock, width, width}, Update::assign);
      apply_contrast(y, kBlock, width, part.slopes.data() + j);
      panel_product(z, kBlock, 1, y, width, kBlock, part.sums.middleCols(j, width), Update::add);
    }
  }

  // sums += g(W Z) Z': a vector holds several samples of one source.
  void add_along_samples(Block<T> weights, const T* z, Part& part) const {
    const auto& kernel = kernels_for<T>();
    const Index count = weights.cols;
    T *y = part.sources.reserve(count * kBlock + size_), *dots = y + count * kBlock;
    for (Index j = 0; j < kBlock; j += kernel.panel_width) {
      panel_product(weights.data, 1, weights.stride, z + j, kBlock, size_,
                    {y + j, count, kernel.panel_width, kBlock}, Update::assign);
    }
    for (Index i = 0; i < count; ++i, y += kBlock) {
      apply_contrast(y, kBlock / kernel.lanes, kernel.lanes, &part.slopes(i, 0));
      kernel.dots(z, kBlock, size_, kBlock, y, dots, 1);
      part.sums.row(i) += Eigen::Map<Eigen::RowVectorX<T>>(dots, size_);
    }
  }

  Index samples_, size_, height_, blocks_;  // rows of zeros bring size_ up to whole tiles
  Contrast contrast_;
  T alpha_;
  Buffer<T> storage_;
};

template <class T>
Pass blocked_pass(const View& x, const Matrix& whitening, Contrast contrast, double alpha) {
  return [samples = std::make_shared<BlockedSamples<T>>(x, whitening, contrast, alpha)](
             const Matrix& w) { return samples->expect(w); };
}

}  // namespace

Pass contrast_pass(const View& x, const Matrix& whitening, bool single, Contrast contrast,
                   double alpha) {
  return (single ? blocked_pass<float> : blocked_pass<double>)(x, whitening, contrast, alpha);
}

Pass custom_pass(const View& x, const Matrix& whitening, CustomContrast contrast) {
  return [z = whitening.size() ? product(x, whitening.transpose()) : to_dense(x),
          contrast = std::move(contrast)](const Matrix& w) {
    Matrix sources = product(w, z.transpose());
    Vector slopes = contrast(sources);
    return Expectations{product(sources, z) / z.rows(), std::move(slopes)};
  };
}

}  // namespace dimfold
