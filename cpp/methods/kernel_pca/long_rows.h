// The RBF kernel matrix of rows that are longer than they are many, from their Gram matrix. That is
// summed as the rows stream by, with no copy of them, and in integers if they are whole numbers.
#pragma once

#include <optional>

#include "methods/kernel_pca/kernel.h"

namespace dimfold {

struct KernelValues {
  Matrix matrix;  // less the offset
  double offset;
};

inline bool has_long_rbf_rows(const Kernel& kernel, const View& x) {
  return kernel.kind == KernelKind::rbf && !x.sparse && x.cols >= std::max<Index>(x.rows, 256);
}

// Empty where the products would cancel, leave the range of float64, or are not finite.
std::optional<KernelValues> rbf_of_long_rows(double gamma, const View& x, const Matrix& probe);

}  // namespace dimfold
