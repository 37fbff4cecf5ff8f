#include "methods/tsne/neighbours.h"

#include <stdexcept>

#include "kernels/dispatch.h"
#include "kernels/tsne.h"
#include "linalg/product.h"
#include "methods/tsne/select.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold::tsne {
namespace {

using Eigen::numext::bit_cast;
using std::to_string;

constexpr Index kSlab = 384, kTile = 24;  // a tile of scores stays in L1

// The nearest candidates so far. A key is a distance whose last bits give way to the index, so that
// one integer comparison orders by both.
class Shortlist {
 public:
  Shortlist(Index count, Index candidates) : count_(count), keys_(2 * count + 1) {
    while (index_mask_ < std::uint64_t(candidates)) index_mask_ = 2 * index_mask_ + 1;
  }

  // Only a candidate below this can still enter.
  double limit() const { return distance_of(limit_); }

  void offer(double distance, Index index) {
    const std::uint64_t key = (bit_cast<std::uint64_t>(std::abs(distance)) & ~index_mask_) | index;
    keys_[size_] = key;
    size_ += key < limit_;
    if (size_ == 2 * count_) trim();
  }

  void write(Neighbours& out, Index row) {
    trim();
    std::sort(keys_.begin(), keys_.begin() + count_);
    for (Index j = 0; j < count_; ++j) {
      out.indices(row, j) = std::int32_t(keys_[j] & index_mask_);
      out.distances(row, j) = distance_of(keys_[j]);
    }
  }

 private:
  double distance_of(std::uint64_t key) const { return bit_cast<double>(key & ~index_mask_); }

  void trim() {
    select(keys_.data(), keys_.data() + count_ - 1, keys_.data() + size_);
    size_ = count_, limit_ = keys_[count_ - 1];
  }

  Index count_, size_ = 0;
  std::vector<std::uint64_t> keys_;
  std::uint64_t index_mask_ = 0, limit_ = bit_cast<std::uint64_t>(HUGE_VAL);
};

Neighbours allocate_neighbours(Index queries, Index count, Index available) {
  if (count < 1 || count > available || available > 2'000'000'000) {
    throw std::invalid_argument("cannot take " + to_string(count) + " neighbours from " +
                                to_string(available) + " samples");
  }
  return {allocate<std::int32_t>(queries, count), allocate(queries, count)};
}

Neighbours from_distances(const View& given, Index count, bool within) {
  Neighbours out = allocate_neighbours(given.rows, count, given.cols - within);
  if (given.sparse && !given.sparse->by_rows) throw std::invalid_argument("expected a CSR matrix");
  require_finite(given);
  parallel_ranges(given.rows, 32, 8.0 * given.rows * given.cols, [&](Index first, Index rows) {
    Buffer<double> buffer;
    for (Index i = first; i < first + rows; ++i) {
      Shortlist list(count, given.cols);
      Index offered = 0;
      const auto offer = [&](double distance, Index j) {
        if (distance < 0) {
          throw std::invalid_argument("Negative values in data: the distance in row " +
                                      to_string(i) + ", column " + to_string(j) +
                                      " must be at least 0, got " + to_string(distance));
        }
        if (!within || j != i) list.offer(distance, j), ++offered;
      };
      if (const auto& matrix = given.sparse) {
        for (Index e = matrix->start(i); e < matrix->start(i + 1); ++e) {
          offer(matrix->value(e), matrix->index(e));
        }
      } else {
        const Index stride = padded_stride<double>(given.cols);
        given.load(i, 0, 1, given.cols, buffer.reserve(stride), stride);
        for (Index j = 0; j < given.cols; ++j) offer(buffer.data()[j], j);
      }
      if (offered < count) {
        throw std::invalid_argument("row " + to_string(i) + " stores the distances of " +
                                    to_string(offered) + " neighbours, and this perplexity needs " +
                                    to_string(count));
      }
      list.write(out, i);
    }
  });
  return out;
}

// A float32 product of centred rows bounds each |a - b|^2 from below. Only the few rows that the
// bound cannot rule out are measured, by differences in float64, so nothing cancels.
class Search {
 public:
  Search(const View& data, Metric metric)
      : data_(data), cosine_(metric == Metric::cosine), unit_(unit_scale(require_finite(data))) {
    const Index n = data.rows, d = data.cols;
    const bool plain = data.plain<float>() || data.plain<double>();
    if (!plain || d < 1 || data.row_bytes != d * data.col_bytes) {
      throw std::invalid_argument("the training data must be a C-ordered array of floats");
    }
    require_memory(4.0 * n * d);
    scales_.resize(n), floors_.resize(n), slabs_.resize(ceil_div(n, kSlab));
    centre_.setZero(d);
    ordered_reduce<Vector>(
        slabs_.size(), 8.0 * n * d,
        [&](Index slab, Vector& sum) {
          const Matrix rows = scaled(data, slab * kSlab, kSlab, &scales_[slab * kSlab]);
          sum.setZero(d);
          for (Index i = 0; i < rows.rows(); ++i) sum += rows.row(i).head(d);
        },
        [&](const Vector& sum) { centre_ += sum / double(n); });
    parallel_ranges(n, kSlab, 8.0 * n * d, [&](Index first, Index count) {
      const Matrix rows = scaled(data, first, count, &scales_[first]);
      Dense<float> narrow = centred(rows, &floors_[first]);
      narrow *= -2;
      slabs_[first / kSlab].assign(View(narrow).transposed());
    });
  }

  Neighbours run(const View& queries, Index count, bool within) const {
    Neighbours out = allocate_neighbours(queries.rows, count, data_.rows - within);
    const double per_query = double(data_.rows) * double(2 * data_.cols + 16);
    const Index grain = kTile * Index(std::clamp(4e9 / per_query / kTile, 1.0, 8.0));
    parallel_ranges(queries.rows, grain, per_query * queries.rows, [&](Index first, Index rows) {
      Call::report("neighbours", double(first) / double(queries.rows));
      search(queries, first, rows, within, out);
    });
    return out;
  }

 private:
  // Padded rows times their `scales`: one power of two, or for the cosine 1 / length.
  Matrix scaled(const View& x, Index first, Index most, double* scales) const {
    Matrix rows = allocate(std::min(most, x.rows - first), padded_stride<double>(x.cols));
    x.load(first, 0, rows.rows(), x.cols, rows.data(), rows.cols());
    for (Index i = 0; i < rows.rows(); ++i) {
      auto row = rows.row(i).head(x.cols);
      row *= scales[i] = cosine_ ? inverse_length(row) : unit_;
    }
    return rows;
  }

  // `floors` gets each squared length, less the most that float32 can lose in a product with it.
  Dense<float> centred(const Matrix& rows, float* floors) const {
    const Index d = data_.cols;
    Dense<float> narrow = allocate<float>(rows.rows(), d);
    for (Index i = 0; i < rows.rows(); ++i) {
      const auto row = rows.row(i).head(d) - centre_.transpose();
      narrow.row(i) = row.cast<float>();
      floors[i] = float(row.squaredNorm() * (1 - double(d + 16) * 0x1p-23));
    }
    return narrow;
  }

  void search(const View& queries, Index first, Index count, bool within, Neighbours& out) const {
    const TsneKernels& kernel = *kernels().tsne;
    std::vector<double> scales(count);
    std::vector<float> floors(count);
    const Matrix rows = scaled(queries, first, count, scales.data());
    const Dense<float> narrow = centred(rows, floors.data());
    for (Index i = 0; i < count; ++i) {
      if (std::abs(floors[i]) < 1e36f) continue;
      throw std::invalid_argument("row " + to_string(first + i) +
                                  " is over 1e18 times the size of the training data");
    }
    std::vector<Shortlist> lists(count, Shortlist(out.indices.cols(), data_.rows));
    Dense<float> scores = zeros<float>(kTile, kSlab);
    std::int32_t picks[kSlab];
    double squares[kSlab];
    const Index slabs = slabs_.size();
    for (Index turn = 0; turn < slabs; ++turn) {
      // In sorted data the nearest rows are the adjacent ones, and they tighten the limit at once.
      const Index slab = (turn + (within ? first / kSlab : 0)) % slabs;
      const Index base = slab * kSlab, width = slabs_[slab].cols();
      for (Index top = 0; top < count; top += kTile) {
        // The rows to measure are scattered, so the product pulls in the whole slab meanwhile.
        Prefetch ahead =
            data_.prefetch_rows(base, width, std::max<Index>(slabs_[slab].steps(kTile), 1));
        const Block<float> tile(scores.data(), std::min(kTile, count - top), width, kSlab);
        slabs_[slab].multiply(narrow.row(top).data(), data_.cols, 0, data_.cols, tile,
                              Update::assign, &floors_[base], top == 0 ? &ahead : nullptr);
        for (Index i = top; i < top + tile.rows; ++i) {
          if (lists[i].limit() == 0) continue;
          const float limit = float(lists[i].limit() * (1 + 0x1p-19) + 1e-30 - floors[i]);
          const Index found = kernel.list_below(tile.row(i - top), width, limit, picks);
          kernel.squared_distances(rows.row(i).data(), data_.data + base * data_.row_bytes,
                                   data_.dtype == Dtype::f32, data_.cols, &scales_[base], picks,
                                   found, squares);
          for (Index f = 0; f < found; ++f) {
            const Index j = base + picks[f];
            if (within && j == first + i) continue;
            lists[i].offer(cosine_ ? chord(squares[f], scales[i], scales_[j]) : squares[f], j);
          }
        }
      }
      Call::checkpoint();
    }
    for (Index i = 0; i < count; ++i) {
      lists[i].write(out, first + i);
      if (!cosine_) out.distances.row(first + i) = out.distances.row(first + i).cwiseSqrt();
    }
  }

  // 2 - 2 cos is the squared distance of unit rows. A zero row is at right angles to every row, and
  // an angle that is only rounding is 0.
  static double chord(double square, double scale_a, double scale_b) {
    return scale_a == 0 || scale_b == 0 ? 2 : square < 1e-29 ? 0 : square;
  }

  View data_;
  bool cosine_;
  double unit_;
  Vector centre_;
  std::vector<double> scales_;
  std::vector<float> floors_;
  std::vector<Packed<float>> slabs_;  // -2 times the centred rows
};

}  // namespace

Neighbours neighbours_within(const View& data, Metric metric, Index count) {
  if (metric != Metric::precomputed) return Search(data, metric).run(data, count, true);
  if (data.rows != data.cols) {
    throw std::invalid_argument("precomputed distances must be a square matrix, got shape (" +
                                to_string(data.rows) + ", " + to_string(data.cols) + ")");
  }
  return from_distances(data, count, true);
}

Neighbours neighbours_among(const View& data, const View& queries, Metric metric, Index count) {
  if (metric == Metric::precomputed) return from_distances(queries, count, false);
  if (queries.cols != data.cols) throw std::invalid_argument("the rows have the wrong width");
  require_finite(queries);
  return Search(data, metric).run(queries, count, false);
}

}  // namespace dimfold::tsne
