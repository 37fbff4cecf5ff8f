#include "linalg/affine.h"

#include <stdexcept>

#include "kernels/dispatch.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

template <class T>
bool is_finite(const T* tile, Index stride, Index rows, Index cols) {
  return std::isfinite(kernels_for<T>().magnitude(tile, stride, rows, cols));
}

}  // namespace

template <class T>
struct AffineMap::Form {
  using Row = Eigen::Matrix<T, 1, Eigen::Dynamic>;
  Packed<T> weights;
  Coefficients centre;  // rounded to T, or left out; the bias makes up for the rest
  Coefficients input_scale;
  Row bias;
  Row scale;  // of each output, for half weights, whose rows are stretched to fill their range

  explicit Form(const AffineMap& map) {
    Vector offset = map.bias_.size() ? map.bias_ : Vector::Zero(map.outputs());
    if (map.centre_.size()) {
      const bool subtracted = map.centre_could_cancel();
      Vector rounded = map.centre_.cast<T>().template cast<double>() * subtracted;
      const Vector rest = map.centre_ - rounded;
      if (rest.any())
        multiply(map.matrix_, rest, Block<double>(offset.data(), offset.size(), 1, 1),
                 Update::subtract);
      if (subtracted) centre = Coefficients(std::move(rounded));
    }
    bias = offset.cast<T>();
    if (!map.half_) {
      weights.assign(map.matrix_.transposed());
      return;
    }
    Matrix stretched = to_dense(map.matrix_);
    // Inputs in very different units would leave some columns below the range of float16.
    const Vector peaks = map.outputs() ? Vector(stretched.cwiseAbs().colwise().maxCoeff())
                                       : Vector::Ones(map.inputs());
    if (((peaks.array() > 0) && (peaks.array() < 0x1p-10 * peaks.maxCoeff())).any()) {
      const Vector factors = peaks.unaryExpr(
          [](double peak) { return std::clamp(unit_scale(peak), 0x1p-100, 0x1p100); });
      stretched.array().rowwise() *= factors.transpose().array();
      input_scale = Coefficients(factors.cwiseInverse());
    }
    scale.resize(map.outputs());
    for (Index i = 0; i < map.outputs(); ++i) {
      const double factor = 0x1p14 * unit_scale(stretched.row(i).cwiseAbs().maxCoeff());
      stretched.row(i) *= factor;
      scale[i] = T(1 / factor);
    }
    weights.assign_half(stretched.transpose());
  }

  const T* early_bias() const { return scale.size() ? nullptr : bias.data(); }
};

AffineMap::AffineMap(View matrix, Vector centre, Vector bias, Vector spread, bool half,
                     bool normalize)
    : matrix_(std::move(matrix)),
      centre_(std::move(centre)),
      bias_(std::move(bias)),
      spread_(std::move(spread)),
      half_(half),
      normalize_(normalize) {
  if ((centre_.size() && centre_.size() != inputs()) ||
      (bias_.size() && bias_.size() != outputs())) {
    throw std::invalid_argument("the centre or the bias does not fit the matrix");
  }
}

AffineMap::~AffineMap() {
  delete single_;
  delete double_;
}

// Subtracting first costs a pass over x. It is needless if no sum of the centre's terms can grow
// far beyond the output itself.
bool AffineMap::centre_could_cancel() const {
  if (half_ || spread_.size() != outputs()) return true;
  Vector row(padded_stride<double>(inputs()));
  for (Index i = outputs() - 1; i >= 0; --i) {
    matrix_.load(i, 0, 1, inputs(), row.data(), row.size());
    if (!(row.head(inputs()).cwiseProduct(centre_).lpNorm<1>() <= 32 * spread_[i])) return true;
  }
  return false;
}

// Without a lock, which a fork could leave held: a thread that loses the race drops its copy.
template <class T>
const AffineMap::Form<T>& AffineMap::form() const {
  auto& slot = std::get<sizeof(T) == 8>(std::tie(single_, double_));
  const Form<T>* found = slot.load(std::memory_order_acquire);
  if (found) return *found;
  auto made = std::make_unique<const Form<T>>(*this);
  return slot.compare_exchange_strong(found, made.get()) ? *made.release() : *found;
}

// NaN or infinity anywhere in a row reaches all of its outputs, so the first one tells.
template <class T>
bool AffineMap::finish(const Form<T>& form, Block<T> z) const {
  if (z.cols == 0) return false;
  if (z.rows > 1 && z.cols <= 32 && !half_ && !normalize_) {
    return is_finite(z.data, z.stride, z.rows, z.cols);
  }
  bool finite = true;
  for (Index i = 0; i < z.rows; ++i) {
    Eigen::Map<typename Form<T>::Row> row(z.row(i), z.cols);
    finite &= std::isfinite(row[0]);
    if (half_) row = row.cwiseProduct(form.scale) + form.bias;
    if (!normalize_) continue;
    const T squares = row.squaredNorm();
    if (squares > T(1e-30) && squares < T(1e30)) {
      row *= 1 / std::sqrt(squares);
    } else if (const T greatest = row.cwiseAbs().maxCoeff(); greatest > 0) {
      row /= greatest;
      row /= row.norm();
    }
  }
  return finite;
}

template <class T>
bool AffineMap::apply_one(const T* x, T* z) const {
  const Form<T>& f = form<T>();
  const Index d = inputs();
  const Block<T> out(z, 1, outputs(), outputs());
  constexpr Index kRun = 4096;
  alignas(64) T centred[kRun];
  for (Index p = 0; p < d || p == 0; p += kRun) {
    const Index run = std::min(kRun, d - p);
    const T* from = x + p;
    if (f.centre) {
      kernels_for<T>().subtract(from, f.centre.template high<T>(p), run, centred);
      from = centred;
    }
    if (const T* factors = f.input_scale.template high<T>(p)) {
      for (Index j = 0; j < run; ++j) centred[j] = from[j] * factors[j];
      from = centred;
    }
    f.weights.multiply(from, 0, p, run, out, p ? Update::add : Update::assign, f.early_bias());
  }
  return finish(f, out);
}

template <class T>
void AffineMap::apply(const View& x, Block<T> z) const {
  if (x.sparse) {
    require_finite(x);
    multiply(centre_.size() ? x.centred(centre_) : x, matrix_.transposed(), z);
    const Eigen::RowVectorXd bias = bias_;
    for (Index i = 0; i < z.rows; ++i) {
      if (bias.size()) z.eigen().row(i) += bias.cast<T>();
      if (normalize_) z.eigen().row(i).stableNormalize();
    }
    return;
  }
  if (!apply_to_groups(x, z) && !apply_to_rows(x, z)) require_finite(x);
}

// A few outputs leave most of a register empty. So several short rows go through a block-diagonal
// map as one.
template <class T>
bool AffineMap::apply_to_groups(const View& x, Block<T> z) const {
  const Index d = inputs(), k = outputs(), group = k ? kernels_for<T>().lanes / k : 0;
  if (group < 2 || d > 12 || x.rows < 8192 || half_ || normalize_ || z.stride != k ||
      x.row_bytes != d * x.col_bytes)
    return false;
  Matrix blocks = Matrix::Zero(group * k, group * d);
  for (Index i = 0; i < group; ++i) copy<double>(matrix_, blocks.block(i * k, i * d, k, d));
  const auto repeated = [&](const Vector& part) -> Vector { return part.replicate(group, 1); };
  const AffineMap wide(blocks, repeated(centre_), repeated(bias_), repeated(spread_));
  const Index count = x.rows / group, done = count * group;
  const View joined(x.data, x.dtype, count, group * d, group * x.row_bytes, x.col_bytes);
  return wide.apply_to_rows<T>(joined, {z.data, count, group * k, group * k}) &&
         apply_to_rows(x.middle_rows(done, x.rows - done), z.middle_rows(done, x.rows - done));
}

template <class T>
bool AffineMap::apply_to_rows(const View& x, Block<T> z) const {
  const Form<T>& f = form<T>();
  View rows = x;
  rows.shift = f.centre, rows.col_scale = f.input_scale;
  // NaN is looked for in the outputs, unless the inputs are fewer and as easy to read.
  const bool by_inputs = inputs() <= outputs() && (inputs() <= 32 || 4 * inputs() <= outputs()) &&
                         x.plain<T>() && x.contiguous() && !half_ && !normalize_;
  std::atomic<bool> finite{true};
  const double row_operations = 2.0 * (inputs() + 8) * (outputs() + 8);
  // Long runs keep the prefetcher busy, and keep two threads from faulting in the same page.
  const Index most = std::clamp<Index>(Index(1.5e8 / row_operations), 96, 1 << 13);
  const Index grain =
      even_step(x.rows, std::min(most, std::max<Index>(ceil_div(x.rows, x.rows < 768 ? 4 : 8), 8)),
                x.rows < 768 ? 8 : 16);
  parallel_ranges(x.rows, grain, row_operations * x.rows / 2, [&](Index first, Index count) {
    const Block<T> out = z.middle_rows(first, count);
    f.weights.multiply(rows.middle_rows(first, count), out, Update::assign, f.early_bias());
    const bool passed = by_inputs ? is_finite(x.plain<T>() + first * x.cols, x.cols, count, x.cols)
                                  : finish(f, out);
    if (!passed) finite = false;
  });
  return finite;
}

template <class T>
void squared_distances(const View& x, const Dense<T>& kept, T* out) {
  const auto& kernel = kernels_for<T>();
  if (const T* rows = x.plain<T>()) {
    return kernel.row_distances(rows, x.row_bytes / Index{sizeof(T)}, kept.data(), x.cols, x.rows,
                                x.cols, out);
  }
  const Index width = even_step(x.cols, 2048), stride = padded_stride<T>(width);
  const Index height = round_up(4096 / stride + 1, x.down_columns() ? 32 : 8);
  thread_local Buffer<T> staging;
  T *const rows = staging.reserve(height * (stride + 1)), *const parts = rows + height * stride;
  std::fill_n(out, x.rows, T{});
  for (Index first = 0; first < x.rows; first += height) {
    for (Index col = 0; col < x.cols; col += width) {
      const Index count = std::min(height, x.rows - first), cols = std::min(width, x.cols - col);
      x.load(first, col, count, cols, rows, stride);
      kernel.row_distances(rows, stride, &kept(first, col), x.cols, count, cols, parts);
      for (Index i = 0; i < count; ++i) out[first + i] += parts[i];
    }
  }
}

template <class T>
void reconstruction_errors(const View& x, const AffineMap& forward, const AffineMap& backward,
                           T* out) {
  const Index grain = cached_rows(x, forward.outputs());
  const double operations = 4.0 * x.rows * (x.cols + 8) * (forward.outputs() + 8);
  for_each_row_run(x, grain, operations, [&](Index first, Index count) {
    const View rows = x.middle_rows(first, count);
    Dense<T> scores(count, forward.outputs()), kept = allocate<T>(count, x.cols);
    forward.apply<T>(rows, scores);
    backward.apply<T>(scores, kept);
    squared_distances(rows, kept, out + first);
  });
}

template void AffineMap::apply(const View&, Block<float>) const;
template void AffineMap::apply(const View&, Block<double>) const;
template bool AffineMap::apply_one(const float*, float*) const;
template bool AffineMap::apply_one(const double*, double*) const;
template void squared_distances(const View&, const Dense<float>&, float*);
template void squared_distances(const View&, const Dense<double>&, double*);
template void reconstruction_errors(const View&, const AffineMap&, const AffineMap&, float*);
template void reconstruction_errors(const View&, const AffineMap&, const AffineMap&, double*);

}  // namespace dimfold
