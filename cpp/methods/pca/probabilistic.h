// The covariance of probabilistic PCA, and its inverse.
#pragma once

#include "linalg/view.h"

namespace dimfold {

// The standard deviations along the components, and `noise` in all other directions. `scale` holds
// the units of the columns, or is empty. The inverse gives 0 to a direction without variance.
template <class T>
void model_covariance(const View& components, const Vector& deviations, double noise,
                      const Vector& scale, bool inverse, Block<T> out);

}  // namespace dimfold
