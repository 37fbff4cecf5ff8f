// The scores of new rows, from their kernel values.
#pragma once

#include "methods/kernel_pca/kernel.h"

namespace dimfold {

// z = (k(x, points) - centre) weights + bias. Immutable, and safe across threads.
template <class T>
class KernelMap {
 public:
  // `bias` may be empty. With `triangular`, point i has no weight in the outputs before i - 1.
  KernelMap(const Kernel& kernel, const View& points, const View& weights, const Vector& centre,
            const Vector& bias = {}, bool triangular = false);

  Index inputs() const { return basis_.width(); }
  Index outputs() const { return bias_.size(); }
  double row_cost() const { return 2.0 * basis_.size() * (inputs() + outputs() + 32); }

  // False if z is not finite. NaN or infinity in x raises std::invalid_argument.
  bool apply(const View& x, Block<T> z) const;

 private:
  KernelBasis<T> basis_;
  Index depth_;  // the points in each part of the weights; it divides kTile
  std::vector<Packed<T>> weights_;
  Eigen::RowVectorXd bias_;
};

}  // namespace dimfold
