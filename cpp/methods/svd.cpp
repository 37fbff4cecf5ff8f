#include "methods/svd.h"

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "methods/pca/pca.h"

namespace dimfold {

Svd svd(const View& x, Index count, bool single) {
  require_memory((single ? 12.0 : 16.0) * count * (x.rows + x.cols));
  PcaOptions options;
  options.count = count, options.center = false, options.single = single;
  if (count == std::min(x.rows, x.cols)) options.solver = Solver::full;
  const bool wide = x.rows < x.cols;
  const View tall = wide ? x.transposed() : x;
  PcaFit fit = fit_pca(tall, nullptr, options);
  Matrix other = product(Matrix(fit.components * unit_scale(fit.norm)), tall.transposed());
  orthonormalize(other);
  if (!wide) return {std::move(other), std::move(fit.singular_values), std::move(fit.components)};
  fit.components.array().colwise() *= fix_signs(other).array();
  return {std::move(fit.components), std::move(fit.singular_values), std::move(other)};
}

Matrix pseudo_inverse(const View& x) {
  const Svd parts = svd(x, std::min(x.rows, x.cols), false);
  const Vector inverses = (parts.values.array() > 0).select(parts.values.cwiseInverse(), 0.0);
  return product(parts.right.transpose(), View(parts.left).scaled_rows(inverses));
}

}  // namespace dimfold
