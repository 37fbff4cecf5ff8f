#include "linalg/moments.h"

#include <stdexcept>

#include "linalg/symmetric.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {

Moments::Moments(Index columns, bool diagonal) : diagonal(diagonal) {
  require_memory(8.0 * columns * (diagonal ? 4 : columns));
  origin = offset = squares = Vector::Zero(columns);
}

Moments Moments::from_covariance(const View& matrix) {
  Moments m(matrix.cols, false);
  LowerTriangle lower = symmetric_part(matrix);
  m.rows = matrix.cols, m.weight = 1, m.scatter = std::move(lower.entries);
  if (m.scatter.diagonal().minCoeff() < 0) {
    throw std::invalid_argument("a covariance cannot have a negative variance");
  }
  m.unit = unit_for(std::sqrt(lower.magnitude));
  for (Index i = 0; m.unit != 1 && i < m.columns(); ++i)
    (m.scatter.row(i).head(i + 1) *= m.unit) *= m.unit;
  m.squares = m.scatter.diagonal();
  return m;
}

Vector Moments::deviations() const { return (squares / weight).cwiseSqrt() / unit; }

template <class T>
void Moments::covariance(double ddof, Block<T> out) const {
  if (scatter.size() == 0) throw std::invalid_argument("these moments hold no covariance");
  const double factor = 1 / (weight - ddof) / unit, inverse_unit = 1 / unit;
  parallel_ranges(columns(), 64, 8.0 * scatter.size(), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      out.eigen().row(i).head(i + 1) =
          (scatter.row(i).head(i + 1) * factor * inverse_unit).template cast<T>();
    }
  });
  mirror_lower(out);
}

template void Moments::covariance(double, Block<float>) const;
template void Moments::covariance(double, Block<double>) const;

void short_covariance(const View& x, double ddof, Block<float> out) {
  const Moments sums = measure(x, nullptr, Detail::diagonal);
  const View centred = x.centred(sums.origin, sums.offset);
  const Vector shares = Vector::Constant(x.rows, 1 / (x.rows - ddof));
  multiply_symmetric<float, double>(centred.scaled_rows(shares).transposed(), centred, out);
}

Moments Moments::of_columns(Index first, Index count) const {
  Moments part(count, false);
  part.rows = rows, part.weight = weight, part.unit = unit;
  part.origin = origin.segment(first, count);
  part.offset = offset.segment(first, count);
  part.squares = squares.segment(first, count);
  if (noise.size()) part.noise = noise.segment(first, count);
  part.scatter = allocate(count, count);
  for (Index i = 0; i < count; ++i) {
    std::copy_n(&scatter(first + i, first), i + 1, &part.scatter(i, 0));
  }
  return part;
}

void Moments::merge(Moments&& other) {
  if (weight > 0 || other.columns() != columns() || other.diagonal != diagonal) return merge(other);
  other.rows += rows;
  *this = std::move(other);
}

void Moments::merge(const Moments& other) {
  const Index d = columns();
  if (other.columns() != d || other.diagonal != diagonal) {
    throw std::invalid_argument("only moments of the same width and kind can be merged");
  }
  if (weight == 0) return merge(Moments(other));
  if (other.weight == 0) return void(rows += other.rows);

  const Vector apart = (other.origin - origin) + (other.offset - offset);
  const double total = weight + other.weight, pull = std::sqrt(weight / total * other.weight);
  const double magnitude = std::max({std::sqrt(squares.maxCoeff()) / unit,
                                     std::sqrt(other.squares.maxCoeff()) / other.unit,
                                     apart.cwiseAbs().maxCoeff() * pull});
  if (!std::isfinite(magnitude + total)) {
    throw std::invalid_argument("the spread or weight of the data is too large for float64");
  }
  const double common = unit_for(magnitude);
  const double mine = squares.any() ? square(common / unit) : 1;
  const double theirs = other.squares.any() ? square(common / other.unit) : 1;
  const Vector between = apart * pull * common;
  if (noise.size()) noise = (mine * noise).cwiseMax(theirs * other.noise);

  // Nothing below may throw, so this loop cannot be cancelled.
  const Call uninterrupted(Call::threads());
  parallel_ranges(scatter.rows(), 64, 8.0 * scatter.size(), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      auto row = scatter.row(i).head(i + 1);
      row = mine * row + theirs * other.scatter.row(i).head(i + 1) +
            between[i] * between.head(i + 1).transpose();
    }
  });
  squares = mine * squares + theirs * other.squares + between.cwiseAbs2();
  offset += apart * (other.weight / total);
  rows += other.rows, weight = total, unit = common;
}

}  // namespace dimfold
