// Principal components in the feature space of a kernel, and the regression that leads back.
#pragma once

#include "methods/kernel_pca/kernel.h"

namespace dimfold {

enum class KernelSolver { automatic, dense, krylov, randomized };

struct KernelOptions {
  Index count = -1;  // -1 for all
  KernelSolver solver = KernelSolver::automatic;
  bool single = false;  // the data is exact in float32, and float32 accuracy will do
  double tol = 0;       // a relative residual that replaces the standard accuracy
  Index max_iter = 0, power_steps = 7;
  Index landmarks = 0;  // 0 for the exact method
  std::uint64_t seed = 0;
  double cache_bytes = 0;  // the most of the kernel matrix to keep
};

// x -> (f(x) - centre) weights, where f(x) is x itself, or its kernel values less `offset`.
struct Expansion {
  Matrix weights;
  Vector centre;
  double offset = 0;
  std::vector<Index> landmarks;  // the rows that f compares with; empty for all
};

struct KernelFit {
  Expansion map;
  Vector values;        // of the centred kernel matrix; exactly 0 unless clearly positive
  Matrix vectors;       // orthonormal rows, with signs fixed
  bool single = false;  // whether float32 arithmetic is enough for the map
  Index iterations = 0;
  bool converged = true;
};

KernelFit fit_kernel_pca(const Kernel& kernel, const View& x, const KernelOptions& options);
// From the kernel matrix itself, which is not copied for an iterative solver.
KernelFit fit_kernel_pca_to_matrix(const View& matrix, const KernelOptions& options);
// With the linear kernel: PCA, with no n x n matrix.
KernelFit fit_kernel_pca_to_features(const View& x, const KernelOptions& options);

// Ridge regression of x on the scores, with a free intercept: the map gives x less `mean`.
struct Preimage {
  Expansion map;
  Vector mean;
};

Preimage fit_preimage(const Kernel& kernel, const View& scores, const View& x, double alpha,
                      const KernelOptions& options);
Preimage fit_preimage_to_matrix(Matrix kernel, const View& x, double alpha);
Preimage fit_preimage_to_features(const View& features, const View& x, double alpha);

// Centres a symmetric kernel matrix in feature space, and returns the means that its rows had.
Vector centre_kernel(Matrix& matrix);

}  // namespace dimfold
