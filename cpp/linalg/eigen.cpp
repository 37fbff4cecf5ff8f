// Householder reduction to tridiagonal form, and the way back for the wanted vectors only.
#include "linalg/eigen.h"

#include <stdexcept>
#include <utility>

#include "kernels/dispatch.h"
#include "linalg/accuracy.h"
#include "linalg/product.h"
#include "linalg/symmetric.h"
#include "linalg/tridiagonal.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

template <class T>
using Span = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, 1>>;

// Turns x into the v that maps it onto the last axis, and returns its coordinate there.
template <class T>
double reflect(Span<T> x) {
  const Index last = x.size() - 1;
  const double end = x[last], rest = x.head(last).squaredNorm();
  if (rest < (sizeof(T) == 4 ? 1e-30 : 1e-100)) return x.setZero(), end;
  const double image = -std::copysign(std::sqrt(rest + end * end), end);
  x[last] = T(end - image);
  x *= T(1 / std::sqrt(image * (image - end)));
  return image;
}

// Works from the last row up. Row r is left holding v, with |v|^2 = 2, of the reflector I - v v'
// that cleared it. Reflectors reach the rest of the matrix in batches, as A -= v w' + w v'.
template <class T>
class Tridiagonalizer {
 public:
  explicit Tridiagonalizer(Block<T> a)
      : a_(a),
        stride_(padded_stride<T>(a.rows)),
        pending_(zeros<T>(2 * kBatch, stride_)),
        swapped_(zeros<T>(2 * kBatch, stride_)) {}

  // Reduces a batch of the first `rows` rows, and returns how many are left.
  Index reduce(Index rows, Vector& diagonal, Vector& off_diagonal) {
    for (Index r = rows - 1;; --r) {
      T* row = a_.row(r);
      subtract_pending(&swapped_(0, r), stride_, row, r + 1);
      diagonal[r] = row[r];
      if (r == 0) return 0;
      off_diagonal[r - 1] = reflect(Span<T>(row, r));
      append(row, r);
      if (count_ < 2 * kBatch) continue;
      flush(r);
      Call::report("eigenvectors", 1 - std::pow(double(r) / diagonal.size(), 3));
      return r;
    }
  }

 private:
  static constexpr Index kBatch = 24;

  // y -= the pending rows, combined by `factors`.
  void subtract_pending(const T* factors, Index step, T* y, Index length) const {
    const auto& kernel = kernels_for<T>();
    for (Index j = 0; count_ > 0 && j < length; j += kernel.panel_width) {
      kernel.product({factors, 0, step, &pending_(0, j), stride_, y + j, 0, 1,
                      std::min(kernel.panel_width, length - j), count_, Update::subtract});
    }
  }

  // With p = A v, the two-sided reflection is A - v w' - w v' for w = p - (v'p / 2) v.
  void append(T* reflector, Index r) {
    const Span<T> v(reflector, r);
    Span<T> w(&pending_(count_ + 1, 0), r);
    symmetric_times_vector(a_.data, a_.stride, r, reflector, w.data());
    T along[2 * kBatch];
    kernels_for<T>().dots(pending_.data(), stride_, count_, r, reflector, along, 1);
    for (Index i = 0; i < count_; i += 2) std::swap(along[i], along[i + 1]);
    subtract_pending(along, 1, w.data(), r);
    w -= v.dot(w) / 2 * v;
    std::copy_n(reflector, r, &pending_(count_, 0));
    std::copy_n(reflector, r, &swapped_(count_ + 1, 0));
    std::copy_n(w.data(), r, &swapped_(count_, 0));
    count_ += 2;
  }

  void flush(Index r) {
    const auto& kernel = kernels_for<T>();
    const Index width = kernel.panel_width;
    const TriangleRuns runs(r);
    runs.for_each(2.0 * sizeof(T) * r * r, [&](Index run) {
      for (Index first = runs.edge(run); first < runs.edge(run + 1); first += kOverlap) {
        const Index end = std::min(first + kOverlap, r);
        for (Index j = 0; j < end; j += width) {
          kernel.product({&swapped_(0, first), 1, stride_, &pending_(0, j), stride_,
                          a_.row(first) + j, a_.stride, end - first, std::min(width, end - j),
                          count_, Update::subtract});
        }
      }
    });
    count_ = 0;
  }

  Block<T> a_;
  Index stride_, count_ = 0;
  Dense<T> pending_, swapped_;  // v, w, v, w, ... and w, v, w, v, ...
};

// Of the leading rows and columns of a lower triangle.
double squared_norm(const Matrix& a, Index rows) {
  double sum = 0;
  for (Index i = 0; i < rows; ++i) sum += 2 * a.row(i).head(i).squaredNorm() + square(a(i, i));
  return sum;
}

// The rest of the reduction, from `rows` rows that have this norm.
void reduce_in_single(Matrix& a, Index rows, double norm, Vector& diagonal, Vector& off_diagonal) {
  const double unit = unit_scale(norm);
  Dense<float> rest = lower_in_single(a, rows, unit);
  Tridiagonalizer<float> reduction(rest.leftCols(rows));
  for (Index left = rows; left > 0;) left = reduction.reduce(left, diagonal, off_diagonal);
  diagonal.head(rows) /= unit, off_diagonal.head(rows - 1) /= unit;
  for (Index i = 1; i < rows; ++i) {  // reflectors of exact length keep the vectors orthonormal
    auto v = a.row(i).head(i);
    v = rest.row(i).head(i).cast<double>();
    if (const double squares = v.squaredNorm()) v *= std::sqrt(2 / squares);
  }
}

// The first steps take out the large values. What is left, with trace t and norm f, goes on in
// float32 once the rounding of f is within `tolerance` of the last wanted value. By interlacing,
// that value is at least (t - f sqrt(count)) / rows. Returns whether it came to that.
bool tridiagonalize(Matrix& a, Index count, double tolerance, Vector& diagonal,
                    Vector& off_diagonal) {
  Tridiagonalizer<double> reduction(a);
  double squares = 0, measured = 1;
  for (Index rows = a.rows(); rows > 0;) {
    if (tolerance > kSingleNoise && rows > std::max<Index>(count, 160)) {
      if (squares < 1e-8 * measured) measured = squares = squared_norm(a, rows);
      const double norm = std::sqrt(squares), trace = a.diagonal().head(rows).sum();
      if (norm > 1e-100 &&
          kSingleNoise * norm * rows < tolerance * (trace - norm * std::sqrt(count)))
        return reduce_in_single(a, rows, norm, diagonal, off_diagonal), true;
    }
    const Index before = std::exchange(rows, reduction.reduce(rows, diagonal, off_diagonal));
    if (rows == 0) break;
    squares -= diagonal.segment(rows, before - rows).squaredNorm() +
               2 * off_diagonal.segment(rows - 1, before - rows).squaredNorm();
  }
  return false;
}

// Z times every reflector in turn. A run of them, with rows Y, is I - Y' T Y, where the inverse of
// T is the upper triangle of Y Y' with half its diagonal.
template <class T>
void transform_back(const Matrix& reflectors, Dense<T>& z) {
  const Index n = reflectors.rows(), step = z.rows() < 64 || n < 256 ? 24 : 48;
  Dense<T> run = allocate<T>(step, padded_stride<T>(n));
  for (Index first = 2; first < n && z.rows() > 0; first += step) {
    const Index count = std::min(step, n - first), length = first + count - 1;
    const Block<T> y = run.topLeftCorner(count, length), part = z.leftCols(length);
    for (Index i = 0; i < count; ++i) {
      run.row(i).head(first + i) = reflectors.row(first + i).head(first + i).template cast<T>();
      std::fill(y.row(i) + first + i, y.row(i) + length, T{});
    }
    const View columns = View(y).transposed();
    const Matrix overlaps = product(y, columns);
    Matrix t = Matrix::Identity(count, count);
    for (Index i = count - 1; i >= 0; --i) {
      for (Index j = i + 1; j < count; ++j) {
        t.row(i).tail(count - j) -= overlaps(i, j) * t.row(j).tail(count - j);
      }
      if (overlaps(i, i) > 0) t.row(i) *= 2 / overlaps(i, i);
    }
    const Dense<T> factors = t.cast<T>();
    multiply(product<T>(product<T>(part, columns), factors), y, part, Update::subtract);
  }
}

void transform_back_in_single(const Matrix& reflectors, Matrix& z) {
  // Subnormal entries would be slow.
  Dense<float> rounded = z.unaryExpr([](double x) { return std::abs(x) < 1e-12 ? 0 : float(x); });
  transform_back(reflectors, rounded);
  for (Index i = 0; i < z.rows(); ++i) {
    z.row(i) = rounded.row(i).cast<double>();
    z.row(i) *= 1 / z.row(i).norm();
  }
}

// The same reduction and way back for a matrix that fits the cache. It is stored whole, and each
// reflector is applied in the sweep that multiplies the next.
class SmallReduction {
 public:
  static constexpr Index kMostRows = 144;

  SmallReduction(const Matrix& lower, Vector& diagonal, Vector& off_diagonal)
      : n_(lower.rows()), stride_(padded_stride<double>(n_)), a_(zeros(n_ + 2, stride_)) {
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j <= i; ++j) a_(i, j) = a_(j, i) = lower(i, j);
    }
    double *w = &a_(n_, 0), *next_w = w + stride_, *v = w;
    for (Index r = n_ - 1;; --r) {
      Span<double> row(&a_(r, 0), r + 1);
      row -= v[r] * Span<double>(w, r + 1) + w[r] * Span<double>(v, r + 1);
      diagonal[r] = row[r];
      std::fill(&row[r], row.data() + stride_, 0.0);
      if (r == 0) break;
      off_diagonal[r - 1] = reflect(Span<double>(row.data(), r));
      kernels().update_and_multiply({a_.data(), stride_, r}, v, w, row.data(), next_w);
      v = row.data(), std::swap(w, next_w);
      Span<double>(w, r) -= Span<double>(v, r).dot(Span<double>(w, r)) / 2 * Span<double>(v, r);
    }
  }

  void transform_back(Matrix& z) {
    Matrix padded = zeros(round_up(z.rows(), kernels().f64.lanes), stride_);
    padded.topLeftCorner(z.rows(), n_) = z;
    kernels().reflect({a_.data(), stride_, n_}, padded.data(), z.rows());
    z = padded.topLeftCorner(z.rows(), n_);
  }

 private:
  Index n_, stride_;
  Matrix a_;
};

Eigenpairs solve_tridiagonal(const Vector& diagonal, const Vector& off_diagonal, Index count,
                             const CountChooser& choose) {
  if (count > 0 && diagonal.size() > 6) {
    if (auto pairs = bisect_eigen(diagonal, off_diagonal, count, choose)) return std::move(*pairs);
  }
  return divide_and_conquer(diagonal, off_diagonal,
                            [&](const Vector& values) { return choose ? choose(values) : count; });
}

Eigenpairs through_tridiagonal(Matrix& a, Index count, const CountChooser& choose, Slack slack) {
  const Index n = a.rows();
  if (n == 0) return {};
  double greatest = 0;
  for (Index i = 0; i < n; ++i) {
    const double magnitude = a.row(i).head(i + 1).cwiseAbs().sum();
    if (!std::isfinite(magnitude)) throw std::invalid_argument("the matrix is not finite");
    greatest = std::max(greatest, magnitude);
  }
  const double unit = unit_scale(greatest);
  for (Index i = 0; i < n; ++i) {
    a.row(i).head(i + 1) *= unit;
    std::fill_n(&a(i, i) + 1, std::min(n - i - 1, kOverlap), 0.0);
  }
  Vector diagonal(n), off_diagonal(n - 1);
  std::optional<SmallReduction> small;
  if (n <= SmallReduction::kMostRows) small.emplace(a, diagonal, off_diagonal);
  const bool rounded = !small && tridiagonalize(a, count, slack.values, diagonal, off_diagonal);
  const auto scaled = [&](const Vector& values) { return choose(values / unit); };
  Eigenpairs pairs = solve_tridiagonal(diagonal, off_diagonal, count, choose ? scaled : choose);
  pairs.values /= unit, pairs.rounded = rounded;
  count = pairs.vectors.rows();
  // Coarse vectors would hide how well a rounded reduction found the small values.
  const double least =
      std::max(slack.vectors_above, rounded ? 8 * kSingleNoise / slack.values : -1);
  pairs.coarse =
      !small && count >= 64 && pairs.values[std::min(count, n - 1)] > least * pairs.values[0];
  if (small) {
    small->transform_back(pairs.vectors);
  } else {
    pairs.coarse ? transform_back_in_single(a, pairs.vectors) : transform_back(a, pairs.vectors);
  }
  return pairs;
}

}  // namespace

Eigenpairs symmetric_eigen(Matrix lower, const CountChooser& count) {
  return through_tridiagonal(lower, lower.rows(), count, {});
}

Eigenpairs symmetric_eigen(Matrix lower, Index count, Slack slack) {
  return through_tridiagonal(lower, std::min(count, lower.rows()), {}, slack);
}

}  // namespace dimfold
