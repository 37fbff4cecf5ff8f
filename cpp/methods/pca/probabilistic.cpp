#include "methods/pca/probabilistic.h"

#include "linalg/symmetric.h"

namespace dimfold {
namespace {

// V' diag(values) V + diag(diagonal).
template <class T>
void low_rank_plus_diagonal(const View& rows, const Vector& values, const Vector& diagonal,
                            Block<T> out) {
  multiply_symmetric(rows.scaled_rows(values).transposed(), rows, out);
  out.eigen().diagonal() += diagonal.cast<T>();
}

}  // namespace

template <class T>
void model_covariance(const View& components, const Vector& deviations, double noise,
                      const Vector& scale, bool inverse, Block<T> out) {
  const auto variance = [&](double deviation) {
    return square(inverse && deviation > 0 ? 1 / deviation : deviation);
  };
  const double rest = variance(noise);
  const Vector values = deviations.unaryExpr(variance).array() - rest;
  const Vector units = !scale.size() ? Vector::Ones(out.cols)
                       : inverse     ? Vector(scale.cwiseInverse())
                                     : scale;
  const View rows = scale.size() ? components.scaled_columns(units) : components;
  const Vector diagonal = rest * units.cwiseAbs2();
  // Terms that overflow in float32 would sum to NaN, even where the total is in range.
  const double largest = std::max(rest, values.size() ? values.cwiseAbs().maxCoeff() : 0);
  const auto moderate = [](double x) { return x > 1e-12 && x < 1e12; };
  if (sizeof(T) == 8 ||
      (moderate(largest) && moderate(units.minCoeff()) && moderate(units.maxCoeff()))) {
    return low_rank_plus_diagonal(rows, values, diagonal, out);
  }
  Matrix wide = allocate(out.rows, out.cols);
  low_rank_plus_diagonal<double>(rows, values, diagonal, wide);
  copy(wide, out);
}

template void model_covariance(const View&, const Vector&, double, const Vector&, bool,
                               Block<float>);
template void model_covariance(const View&, const Vector&, double, const Vector&, bool,
                               Block<double>);

}  // namespace dimfold
