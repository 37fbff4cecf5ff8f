#include "methods/kernel_pca/kernel.h"

#include "kernels/dispatch.h"
#include "kernels/kernel_pca.h"
#include "linalg/symmetric.h"

namespace dimfold {
namespace {

template <class T>
const PairKernels<T>& pair_kernels() {
  return of_type<T>(*kernels().kernel_pca);
}

// Up to this many columns, differences cost no more than products.
constexpr Index kFewColumns = 8;

constexpr Index kLongPart = 1536;  // the bytes of a long row that are worked on at once

// Whether all are whole multiples of `unit`, a power of two. Adding the rounder drops any fraction.
template <class T>
bool all_whole(const T* values, Index count, T unit) {
  const T rounder = T(1.5) * unit / std::numeric_limits<T>::epsilon();
  const Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>> array(values, count);
  return (((array + rounder) - rounder) - array).abs().sum() == 0;
}

}  // namespace

template <class T>
KernelBasis<T>::KernelBasis(const Kernel& kernel, const View& points)
    : kernel_(kernel), size_(points.rows), width_(points.cols) {
  if (size_ == 0 || width_ == 0) throw std::invalid_argument("a kernel needs some points");
  // The points are scaled by a power of two that takes up nearly all of gamma.
  const bool absolute = kernel.kind == KernelKind::laplacian;
  const double unit = 1 / unit_scale(absolute ? kernel.gamma : std::sqrt(kernel.gamma));
  unit_ = Coefficients(Vector::Constant(width_, unit));
  factor_ = kernel.gamma / unit / (absolute ? 1 : unit);
  if (suits_joins(points) && index(points)) return;
  by_differences_ = absolute || (kernel.radial() && width_ <= kFewColumns);
  if (kernel.radial() && !by_differences_) {
    const Matrix probe = probe_rows(points);
    auto [centre, farthest] = extent_of(probe);
    farthest *= kernel.gamma;
    whole_ = sizeof(T) == 8 && farthest > kMostCancellation<T> / 4 &&
             all_whole(probe.data(), probe.size(), 1.0);
    by_differences_ = whole_ || !(farthest <= kMostCancellation<T>);
    if (!by_differences_) centre_ = Coefficients(std::move(centre));
  }
  const double reach = factor_ * pack(points);
  if (!std::isfinite(reach)) require_finite(points);
  if (!centre_ || reach <= kMostCancellation<T>) return;
  by_differences_ = true;
  // The rounding of centred points reaches their differences only by the root of the reach.
  if (4 * reach <= square(kMostCancellation<T>)) {
    std::fill_n(terms_.data(), round_up(size_, kernels_for<T>().panel_width), T{});
  } else {
    centre_ = {};
    pack(points);
  }
}

template <class T>
View KernelBasis<T>::adjusted(View x) const {
  x.shift = centre_, x.col_scale = unit_;
  return x;
}

// Returns the greatest squared length.
template <class T>
double KernelBasis<T>::pack(const View& points) {
  const Index panel = kernels_for<T>().panel_width, padded = round_up(size_, panel);
  T *panels = panels_.reserve(padded * width_), *terms = terms_.reserve(padded);
  const View columns = adjusted(points).transposed();
  std::atomic<bool> whole{whole_};
  const std::vector<T> origin(std::min<Index>(width_, 1024));
  parallel_ranges(size_, panel, 32.0 * size_ * width_, [&](Index first, Index count) {
    for (Index p = 0; p < width_; p += 1024) {
      Product<T, T, T> lengths{};
      T* to = panels + first * width_ + p * panel;
      lengths.depth = std::min<Index>(1024, width_ - p);
      if (count < panel) std::fill_n(to, panel * lengths.depth, T{});
      columns.load(p, first, lengths.depth, count, to, panel);
      if (whole && !all_whole(to, panel * lengths.depth, T(unit_[0]))) whole = false;
      lengths.a = origin.data(), lengths.b = to, lengths.b_depth = panel;
      lengths.c = terms + first, lengths.rows = 1;
      lengths.update = p ? Update::add : Update::assign;
      pair_kernels<T>().squared_distances(lengths);
    }
  });
  if (whole) std::copy_n(terms, padded, lengths_.reserve(padded));
  double greatest = 0;
  for (Index j = 0; j < padded; ++j) {
    if (std::isnan(terms[j]) || terms[j] > greatest) greatest = terms[j];
    terms[j] = term_of(terms[j]);
  }
  whole_ = whole && sums_exactly(greatest);
  return greatest;
}

// Sparse points cannot be centred. False if their distances would cancel for that.
template <class T>
bool KernelBasis<T>::index(const View& points) {
  require_finite(points);
  const Index tiles = ceil_div(size_, kTile);
  require_memory(8.0 * tiles * width_ + 16.0 * points.sparse->entries());
  T* terms = terms_.reserve(tiles * kTile);
  std::fill_n(terms, tiles * kTile, T{});
  columns_.resize(tiles);
  parallel_ranges(size_, kTile, 256.0 * points.sparse->entries(), [&](Index first, Index count) {
    Entries<T> rows;
    rows.assign(points.middle_rows(first, count), unit_[0]);
    for (Index i = 0; i < count; ++i)
      terms[first + i] = term_of(rows.length(i, kernel_.kind == KernelKind::laplacian));
    columns_[first / kTile] = rows.transposed(width_);
  });
  if (!(-*std::min_element(terms, terms + size_) <= kMostCancellation<T>)) columns_.clear();
  return !columns_.empty();
}

template <class T>
void KernelBasis<T>::stage(const View& x, Rows& rows) const {
  const Index stride = padded_stride<T>(width_);
  const bool dense = columns_.empty();
  if (dense)
    adjusted(x).load(0, 0, x.rows, width_, rows.values.reserve(x.rows * stride), stride);
  else
    rows.entries.assign(x, unit_[0]);
  T *terms = rows.terms.reserve(x.rows), *lengths = rows.lengths.reserve(x.rows);
  rows.count = x.rows, rows.own = -1, rows.finite = true, rows.whole = whole_;
  for (Index i = 0; i < x.rows; ++i) {
    T& length = lengths[i];
    if (dense) {
      const T* row = rows.values.data() + i * stride;
      kernels_for<T>().dots(row, 0, 1, width_, row, &length, 1);
      rows.whole = rows.whole && sums_exactly(length) && all_whole(row, width_, T(unit_[0]));
    } else {
      length = rows.entries.length(i, kernel_.kind == KernelKind::laplacian);
    }
    rows.finite &= std::isfinite(length);
    terms[i] = kernel_.radial() ? term_of(length) : T(kernel_.coef0);
  }
}

template <class T>
void KernelBasis<T>::stage_own(const View& points, Index first, Index count, Rows& rows) const {
  if (columns_.empty()) {
    T* terms = rows.terms.reserve(rows.count = count);
    for (Index i = 0; i < count; ++i)
      terms[i] = kernel_.radial() ? terms_.data()[first + i] : T(kernel_.coef0);
    rows.whole = whole_;
    if (whole_) std::copy_n(lengths_.data() + first, count, rows.lengths.reserve(count));
  } else {
    stage(points.middle_rows(first, count), rows);
  }
  rows.own = first;
}

// As |a - b|^2 = a^2 + b^2 - 2 a b, so |a - b| = |a| + |b| - 2 (the part that they share).
template <class T>
void KernelBasis<T>::join(const Rows& rows, Index first, T* tile) const {
  const auto shared = [](T a, T b) { return (std::abs(a) + std::abs(b) - std::abs(a - b)) / 2; };
  for (Index i = 0; i < rows.count; ++i, tile += kTile) {
    std::fill_n(tile, kTile, T{});
    if (kernel_.kind == KernelKind::laplacian)
      rows.entries.join(i, columns_[first / kTile], tile, shared);
    else
      rows.entries.join(i, columns_[first / kTile], tile, std::multiplies<T>());
  }
}

// Adds the part [p, p + depth) of the columns.
template <class T>
void KernelBasis<T>::sum_panel(const Rows& rows, Index top, Index first, Index p, Index depth,
                               T* out) const {
  const auto sum = !by_differences_ || rows.whole    ? kernels_for<T>().product
                   : kernel_.kind == KernelKind::rbf ? pair_kernels<T>().squared_distances
                                                     : pair_kernels<T>().absolute_distances;
  const Index panel = kernels_for<T>().panel_width, stride = padded_stride<T>(width_);
  const bool own = rows.own >= 0;
  const Index height = own ? panel : rows.count;
  Product<T, T, T> part{};
  part.a_row = own ? 1 : stride, part.a_depth = own ? panel : 1;
  part.b = panels_.data() + first * width_ + p * panel;
  part.b_depth = part.cols = panel, part.c_row = kTile, part.depth = depth;
  part.update = p ? Update::add : Update::assign;
  // The same part of the next panel arrives meanwhile.
  const Index tiles = std::max<Index>((rows.count - top) / kernels().tile_rows, 1);
  Prefetch next{reinterpret_cast<std::uintptr_t>(part.b) + panel * width_ * sizeof(T),
                ceil_div(panel, tiles) * sizeof(T)};
  if (next.step <= 64) part.prefetch = &next;
  for (Index i = top; i < rows.count; i += height) {
    part.a = own ? panels_.data() + (rows.own + i) * width_ + p * panel
                 : rows.values.data() + i * stride + p;
    part.c = out + (i - top) * kTile, part.rows = std::min(height, rows.count - i);
    sum(part);
  }
}

template <class T>
void KernelBasis<T>::fill(const Rows& rows, Index first, T* tile) const {
  const bool mirror = rows.own == first;
  const Curve curve = kernel_.radial()                   ? Curve::decay
                      : kernel_.kind == KernelKind::poly ? Curve::power
                                                         : Curve::tanh;
  const T factor = T(factor_ * (by_differences_ ? -1 : kernel_.radial() ? 2 : 1));
  const Index panel = kernels_for<T>().panel_width, cols = std::min(kTile, size_ - first);
  if (!columns_.empty()) join(rows, first, tile);
  const auto finish_panel = [&](Index j, Index top) {
    for (Index i = top; rows.whole && i < rows.count; ++i) {
      T* sums = tile + i * kTile + j;
      const T *lengths = lengths_.data() + first + j, own = rows.lengths.data()[i];
      for (Index c = 0; c < panel; ++c) sums[c] = (own + lengths[c]) - 2 * sums[c];
    }
    pair_kernels<T>().curve({tile + top * kTile + j, kTile, rows.count - top, panel,
                             rows.terms.data() + top, terms_.data() + first + j, curve, factor,
                             T(kernel_.offset), kernel_.degree});
  };
  const bool dense = columns_.empty();
  // A part of long rows stays in the cache while it meets all of a thread's panels.
  const Index step = dense && width_ > 1024 ? even_step(width_, kLongPart / sizeof(T), 16) : width_;
  const int team =
      team_size(ceil_div(cols, panel), dense ? 2.0 * rows.count * cols * (width_ + 32) : 0);
  parallel_for(team, team, [&](Index way, int) {
    for (Index p = 0; p < width_; p += step) {
      const Index depth = std::min(step, width_ - p);
      for (Index j = way * panel; j < cols; j += team * panel) {
        const Index top = mirror ? j : 0;
        if (dense) sum_panel(rows, top, first + j, p, depth, tile + top * kTile + j);
        if (p + depth == width_) finish_panel(j, top);
      }
    }
  });
  for (Index i = 0; mirror && i < cols; ++i) {
    for (Index j = i + 1; j < cols; ++j) tile[i * kTile + j] = tile[j * kTile + i];
  }
}

Matrix kernel_matrix(const Kernel& kernel, const View& a, const View& b) {
  Matrix matrix = allocate(a.rows, b.rows);
  const KernelBasis<double> basis(kernel, b);
  const double operations = 2.0 * a.rows * b.rows * (a.cols + 32);
  parallel_ranges(a.rows, 48, operations, [&](Index first, Index count) {
    KernelBasis<double>::Rows rows;
    Matrix tile(count, kTile);
    basis.stage(a.middle_rows(first, count), rows);
    for (Index j = 0; j < b.rows; j += kTile) {
      basis.fill(rows, j, tile.data());
      for (Index i = 0; i < count; ++i)
        std::copy_n(&tile(i, 0), std::min(kTile, b.rows - j), &matrix(first + i, j));
    }
  });
  return matrix;
}

template <class T>
Matrix kernel_matrix(const Kernel& kernel, const View& x) {
  const Index n = x.rows, bands = ceil_div(n, kTile), tiles = bands * (bands + 1) / 2;
  Matrix matrix = allocate(n, n);
  const KernelBasis<T> basis(kernel, x);
  parallel_for(tiles, tile_team(tiles, double(n) * n * (x.cols + 32)), [&](Index task, int) {
    Index row = 0;  // the tasks run along each band of the lower triangle in turn
    for (; task > row / kTile; row += kTile) task -= row / kTile + 1;
    const Index col = task * kTile, height = std::min(kTile, n - row),
                width = std::min(kTile, n - col);
    typename KernelBasis<T>::Rows rows;
    Dense<T> tile(height, kTile);
    basis.stage_own(x, row, height, rows);
    basis.fill(rows, col, tile.data());
    matrix.block(row, col, height, width) = tile.leftCols(width).template cast<double>();
  });
  if (bands > 1) mirror_lower<double>(matrix);
  return matrix;
}

Vector kernel_diagonal(const Kernel& kernel, const View& x) {
  if (kernel.radial()) return Vector::Constant(x.rows, 1 - kernel.offset);
  Vector diagonal(x.rows);
  parallel_ranges(x.rows, kTile, 32.0 * x.rows * x.cols, [&](Index first, Index count) {
    const Matrix rows = to_dense(x.middle_rows(first, count));
    for (Index i = 0; i < count; ++i) {
      const double u = kernel.gamma * rows.row(i).squaredNorm() + kernel.coef0;
      const bool poly = kernel.kind == KernelKind::poly;
      diagonal[first + i] = (poly ? std::pow(u, kernel.degree) : std::tanh(u)) - kernel.offset;
    }
  });
  return diagonal;
}

Matrix gather_rows(const View& x, const std::vector<Index>& rows) {
  Matrix gathered = allocate(rows.size(), x.cols);
  // The rows of column-major data share their pages, so they are read a few columns at a time.
  const Index step = x.down_columns() ? 64 : std::max<Index>(x.cols, 1);
  std::vector<double> row(padded_stride<double>(step));
  for (Index j = 0; j < x.cols; j += step) {
    const Index count = std::min(step, x.cols - j);
    for (Index i = 0; i < gathered.rows(); ++i) {
      x.load(rows[i], j, 1, count, row.data(), row.size());
      std::copy_n(row.data(), count, &gathered(i, j));
    }
  }
  return gathered;
}

std::vector<Index> probe_positions(const View& x) {
  const Index affordable = std::min(x.rows / 6, (1 << 17) / (x.cols + 1));
  std::vector<Index> rows(std::min(x.rows, std::clamp<Index>(affordable, 8, 48)));
  for (Index i = 0, count = rows.size(); i < count; ++i) rows[i] = i * x.rows / count;
  return rows;
}

Matrix probe_rows(const View& x) {
  Matrix probe = gather_rows(x, probe_positions(x));
  if (!std::isfinite(kernels().f64.magnitude(probe.data(), x.cols, probe.rows(), x.cols)))
    require_finite(x);
  return probe;
}

std::pair<Vector, double> extent_of(const Matrix& rows) {
  Vector centre = Vector::Zero(rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) centre += rows.row(i) * (1.0 / rows.rows());
  double farthest = 0;
  for (Index i = 0; i < rows.rows(); ++i)
    farthest = std::max(farthest, (rows.row(i) - centre.transpose()).squaredNorm());
  return {std::move(centre), farthest};
}

double typical_value(const Matrix& values) {
  const double pairs = std::max(double(values.rows()) * (values.rows() - 1), 1.0);
  const double mean = (values.sum() - values.trace()) / pairs;
  // The same number in both precisions.
  return std::abs(mean) > 1e-10 && std::abs(mean) < 1e30 ? float(mean) : 0;
}

Kernel with_offset(Kernel kernel, const View& probe) {
  kernel.offset = 0;
  kernel.offset = typical_value(kernel_matrix(kernel, probe));
  return kernel;
}

template class KernelBasis<float>;
template class KernelBasis<double>;
template Matrix kernel_matrix<float>(const Kernel&, const View&);
template Matrix kernel_matrix<double>(const Kernel&, const View&);

}  // namespace dimfold
