// Chooses how the moments of a matrix are summed, and keeps their squares in range.
#include <stdexcept>

#include "linalg/gram.h"
#include "linalg/sparse_product.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

using Mode = GramBuilder::Mode;

// Whether a sample of the rows suits Mode::whole or Mode::bytes.
bool seems_to_fit(const View& x, Mode mode) {
  if (x.adjusted() || x.sparse || x.cols < 32) return false;
  if (size_of(x.dtype) == 1 || x.rows < 256) return size_of(x.dtype) == 1;
  const double high = mode == Mode::bytes ? 255 : GramBuilder::kLargestWhole / 2,
               low = mode == Mode::bytes ? 0 : -high;
  constexpr Index kRows = 16, kRun = 256;
  alignas(64) double values[kRun];
  for (Index i = 0; i < kRows; ++i) {
    for (Index col = 0; col < x.cols; col += kRun) {
      const Index count = std::min(kRun, x.cols - col);
      x.load(i * x.rows / kRows, col, 1, count, values, kRun);
      const auto whole = [&](double value) {
        return value >= low && value <= high && value == int(value);
      };
      if (!std::all_of(values, values + count, whole)) return false;
    }
  }
  return true;
}

// Tall data is cut into runs of rows that need no coordination until they merge. Otherwise all
// threads share one run, and so one scatter.
Moments sum_runs(const Columns& x, const double* weights, Mode mode, bool center,
                 Index rounded_rows = kRoundedRows) {
  const Index n = x.rows(), d = x.cols();
  const double row_operations = double(d + 32) * (mode == Mode::diagonal ? 32 : d + 32);
  const Index shortest = mode == Mode::diagonal || d <= 128 ? 256
                         : mode == Mode::float64            ? 1024
                                                            : 2048;
  const Index longest = std::clamp<Index>(Index(8e9 / row_operations), 4096, 1 << 16);
  Index runs = std::max(std::min<Index>(n / shortest, d > 256 ? 8 : 16), n / longest) & ~Index{1};
  if (runs < 2 || (mode != Mode::diagonal && d > 1536)) {
    return std::move(
        std::make_unique<GramBuilder>()->run(x, weights, mode, center, 0, rounded_rows));
  }
  const Index step = round_up(ceil_div(n, runs), 64);
  Moments total(d, mode == Mode::diagonal);
  ordered_reduce<GramBuilder>(
      ceil_div(n, step), row_operations * n,
      [&](Index task, GramBuilder& builder) {
        const Index first = task * step;
        Call::report("covariance", double(first) / n);
        const Moments& part =
            builder.run(x.middle_rows(first, std::min(step, n - first)),
                        weights ? weights + first : nullptr, mode, center, first, rounded_rows);
        if (!part.squares.allFinite()) throw std::overflow_error("");
      },
      [&](GramBuilder& builder) { total.merge(std::move(builder.result())); });
  return total;
}

// Empty unless every entry is a small whole number.
std::optional<Moments> sum_whole(const Columns& x, bool center) {
  for (const Mode mode : {Mode::bytes, Mode::whole}) {
    if (!seems_to_fit(x.left, mode) || (x.right.cols && !seems_to_fit(x.right, mode))) continue;
    try {
      return sum_runs(x, nullptr, mode, center);
    } catch (const GramBuilder::NotWhole&) {  // the sample misled
    }
  }
  return {};
}

// The sums are taken about a row of the data. Empty if the squares overflow or are not finite.
std::optional<Moments> sum_rows(const Columns& x, const double* weights, Detail detail, bool center,
                                double unit = 1) {
  Columns rows = x;
  if (unit != 1) rows.left = x.left.scaled_columns(Vector::Constant(x.cols(), unit));
  try {
    if (detail.kind != Detail::diagonal && !weights && unit == 1) {
      if (auto whole = sum_whole(x, center)) return whole;
    }
    Vector origin = Vector::Zero(x.cols());
    if (center) {
      const Index heaviest = weights ? std::max_element(weights, weights + x.rows()) - weights : 0;
      copy(x.tile(heaviest, 0, 1, x.cols()), Block<double>(origin.data(), 1, x.cols(), x.cols()));
      rows = rows.centred(origin);
    }
    const Mode mode = detail.kind == Detail::diagonal  ? Mode::diagonal
                      : detail.kind == Detail::rounded ? Mode::rounded
                                                       : Mode::float64;
    Moments m = sum_runs(rows, weights, mode, center, detail.rounded_rows);
    m.origin += origin, m.offset /= unit, m.unit *= unit;
    return m;
  } catch (const std::overflow_error&) {
    return {};
  }
}

// Two passes over the stored entries. The zeros of a column all lie at the same distance.
Moments sparse_diagonal(const View& x, const double* weights, double unit) {
  Moments m(x.cols, true);
  m.rows = x.rows, m.unit = unit;
  for (Index i = 0; i < x.rows; ++i) m.weight += weights ? weights[i] : 1;
  Vector absent = Vector::Zero(x.cols);  // first the weight that is present
  x.sparse->for_each_entry([&](Index i, Index j, double value) {
    const double weight = weights ? weights[i] : 1;
    m.origin[j] += weight * value * unit;
    absent[j] += weight;
  });
  if (m.weight > 0) m.origin /= m.weight;
  absent = m.weight - absent.array();
  m.offset = -absent.cwiseProduct(m.origin);
  m.squares = absent.cwiseProduct(m.origin.cwiseAbs2());
  x.sparse->for_each_entry([&](Index i, Index j, double value) {
    const double deviation = value * unit - m.origin[j], weight = weights ? weights[i] : 1;
    m.offset[j] += weight * deviation;
    m.squares[j] += weight * deviation * deviation;
  });
  if (m.weight > 0) m.offset /= m.weight;
  m.squares = (m.squares - m.weight * m.offset.cwiseAbs2()).cwiseMax(0.0) + 0 * m.squares;
  m.origin /= unit, m.offset /= unit;
  return m;
}

// X'X - W mean mean', from pairs of stored entries. It cancels unless the means are small.
void add_sparse_scatter(const Sparse& matrix, const double* weights, Moments& m) {
  const Index d = m.columns(), bands = std::clamp<Index>(d / 256, 1, 8);
  const Vector mean = m.mean() * m.unit;
  m.scatter = allocate(d, d), m.diagonal = false;
  const double operations = 16 * square(double(matrix.entries())) / m.rows;
  parallel_for(bands, team_size(bands, operations), [&](Index band, int) {
    const auto edge = [&](Index b) { return Index(std::round(d * std::sqrt(double(b) / bands))); };
    const Index first = edge(band), last = edge(band + 1);
    for (Index i = first; i < last; ++i) {
      m.scatter.row(i).head(i + 1) = -m.weight * mean[i] * mean.head(i + 1);
    }
    for (Index row = 0; row < m.rows; ++row) {
      const Index start = matrix.start(row), end = matrix.start(row + 1);
      for (Index a = start; a < end && matrix.index(a) < last; ++a) {
        if (matrix.index(a) < first) continue;
        const double left = matrix.value(a) * m.unit * (weights ? weights[row] : 1);
        double* sums = &m.scatter(matrix.index(a), 0);
        for (Index b = start; b <= a; ++b)
          sums[matrix.index(b)] += left * (matrix.value(b) * m.unit);
      }
      if (row % 4096 == 0) Call::checkpoint();
    }
  });
  m.scatter.diagonal() = m.squares;
}

std::optional<Moments> measure_in_unit(const View& x, const double* weights, Detail detail,
                                       bool center, double unit) {
  if (center && has_whole_lines(x)) {
    const bool few = x.sparse->by_rows && x.sparse->entries() < 0.1 * x.rows * x.cols;
    if (few || detail.kind == Detail::diagonal) {
      Moments m = sparse_diagonal(x, weights, unit);
      if (detail.kind == Detail::diagonal || m.weight == 0)
        return m.diagonal = detail.kind == Detail::diagonal, m;
      if ((m.weight * (m.mean() * unit).array().square() <= 4 * m.squares.array()).all()) {
        return add_sparse_scatter(*x.sparse, weights, m), m;
      }
    }
  }
  return sum_rows({x}, weights, detail, center, unit);
}

}  // namespace

bool sums_as_whole(const View& x, bool weighted) {
  return !weighted && seems_to_fit(x, Mode::whole);
}

// Centring takes a_i + a_j from entry (i, j), where a is the mean of each row less half the mean of
// all. The first round takes whole numbers, which is exact, and leaves only fractions to round.
Matrix whole_row_products(const View& x, bool center) {
  std::optional<Moments> sums = sum_whole({x.transposed()}, false);
  if (!sums) return {};
  Matrix& gram = sums->scatter;
  const Index n = x.rows;
  for (int round = 0; center && round < 2; ++round) {
    Vector means = Vector::Zero(n);
    for (Index i = 0; i < n; ++i) {
      means.head(i) += gram.row(i).head(i);
      means[i] += gram.row(i).head(i + 1).sum();
    }
    means = (means.array() - means.mean() / 2) / n;
    if (round == 0) means = means.array().round();
    for (Index i = 0; i < n; ++i)
      gram.row(i).head(i + 1).array() -= means[i] + means.head(i + 1).transpose().array();
  }
  return std::move(gram);
}

std::optional<Moments> measure_jointly(const View& x, const View& y, Detail detail) {
  std::optional<Moments> m = sum_rows({x, y}, nullptr, detail, true);
  const bool in_range = m && m->unit == 1 && (m->squares.array() < 1e190).all() &&
                        m->squares.head(x.cols).maxCoeff() > 1e-190 &&
                        m->squares.tail(y.cols).maxCoeff() > 1e-190;
  return in_range ? std::move(m) : std::nullopt;
}

Moments measure(const View& x, const double* weights, Detail detail, bool center) {
  if (x.rows == 0) return Moments(x.cols, detail.kind == Detail::diagonal);
  // Nearly all data is in range as it is, so the scan for its magnitude comes only after a failure.
  for (double unit = 1;;) {
    std::optional<Moments> m = measure_in_unit(x, weights, detail, center, unit);
    const bool finite = m && m->squares.allFinite() && m->squares.maxCoeff() < 1e280;
    if (finite && m->weight == 0) m->scatter = Matrix();
    if (finite && (unit != 1 || x.adjusted() || (m->unit == 1 && m->squares.maxCoeff() > 1e-200))) {
      return std::move(*m);
    }
    const double needed = unit_for(require_finite(x) * (finite ? 1e-20 : 1));
    if (finite && needed <= 1) return std::move(*m);
    if (needed == unit) {
      throw std::invalid_argument("the spread or weight of the data is too large for float64");
    }
    unit = needed;
  }
}

}  // namespace dimfold
