// Kernel PCA from the whole kernel matrix.
#pragma once

#include "methods/kernel_pca/kernel_pca.h"

namespace dimfold {

inline Index count_of(const KernelOptions& options, Index size) {
  if (options.count > size) throw std::invalid_argument("there are more components than rows");
  return options.count < 0 ? size : options.count;
}

KernelFit fit_exactly(const Kernel& kernel, const View& x, const Matrix& probe,
                      const KernelOptions& options);

}  // namespace dimfold
