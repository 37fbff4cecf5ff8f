#include "methods/kernel_pca/long_rows.h"

#include "kernels/dispatch.h"
#include "kernels/kernel_pca.h"
#include "linalg/moments.h"
#include "linalg/symmetric.h"

namespace dimfold {
namespace {

// The lower triangle of the products of the rows about some centre, or empty.
Matrix row_products(double gamma, const View& x, const Matrix& probe) {
  if (Matrix exact = whole_row_products(x, false); exact.size()) return exact;
  try {
    if (x.dtype >= Dtype::u8) {  // any integers have exact products, up to a length
      Moments sums = measure(x.transposed(), nullptr, Detail::exact, false);
      if (sums.squares.maxCoeff() < 0x1p51) return std::move(sums.scatter);
    }
    const auto [centre, farthest] = extent_of(probe);
    if (!(gamma * farthest <= kMostCancellation<double>)) return {};
    Moments sums = measure(x.centred(centre).transposed(), nullptr, Detail::exact, false);
    const double longest = sums.squares.maxCoeff();
    if (sums.unit == 1 && longest > 1e-200 && gamma * longest <= kMostCancellation<double>)
      return std::move(sums.scatter);
  } catch (const std::invalid_argument&) {  // it would name the position in the transpose
  }
  return {};
}

}  // namespace

std::optional<KernelValues> rbf_of_long_rows(double gamma, const View& x, const Matrix& probe) {
  Matrix matrix = row_products(gamma, x, probe);
  if (matrix.size() == 0) return {};
  const Index n = x.rows, padded = padded_stride<double>(n);
  const Vector lengths = matrix.diagonal(), zeros = Vector::Zero(padded);

  const std::vector<Index> sampled = probe_positions(x);
  const Matrix sample = Matrix::NullaryExpr(probe.rows(), probe.rows(), [&](Index i, Index j) {
    const auto [low, high] = std::minmax(sampled[i], sampled[j]);
    return std::exp(gamma * std::min(2 * matrix(high, low) - lengths[high] - lengths[low], 0.0));
  });
  const double offset = typical_value(sample);

  parallel_ranges(n, 64, 32.0 * n * n, [&](Index first, Index count) {
    Vector row = zeros;
    for (Index i = first; i < first + count; ++i) {
      auto values = matrix.row(i).head(i + 1).transpose();
      row.head(i + 1) = (lengths.head(i + 1).array() + lengths[i]) - 2 * values.array();
      kernels().kernel_pca->f64.curve(
          {row.data(), 0, 1, i + 1, zeros.data(), zeros.data(), Curve::decay, -gamma, offset, 0});
      values = row.head(i + 1);
    }
  });
  mirror_lower<double>(matrix);
  return KernelValues{std::move(matrix), offset};
}

}  // namespace dimfold
