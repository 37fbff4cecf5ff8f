#include "methods/gaps.h"

#include <stdexcept>

#include "runtime/call.h"

namespace dimfold {

template <class T>
bool fill_with_means(Dense<T>& x, const double* weights, std::optional<double> fallback) {
  Vector means = Vector::Zero(x.cols()), present = means;
  for (Index i = 0; i < x.rows(); ++i) {
    const double weight = weights ? weights[i] : 1;
    for (Index j = 0; j < x.cols(); ++j) {
      if (!std::isnan(x(i, j))) means[j] += weight * x(i, j), present[j] += weight;
    }
    if (i % 64 == 0) Call::checkpoint();
  }
  for (Index j = 0; j < x.cols(); ++j) {
    if (present[j] == 0 && !fallback)
      throw std::invalid_argument("column " + std::to_string(j) + " holds only NaN; drop it");
    means[j] = present[j] > 0 ? means[j] / present[j] : *fallback;
  }
  bool any = false;
  for (Index i = 0; i < x.rows(); ++i) {
    for (Index j = 0; j < x.cols(); ++j) {
      if (std::isnan(x(i, j))) x(i, j) = T(means[j]), any = true;
    }
    if (i % 64 == 0) Call::checkpoint();
  }
  return any;
}

template bool fill_with_means(Dense<float>&, const double*, std::optional<double>);
template bool fill_with_means(Dense<double>&, const double*, std::optional<double>);

}  // namespace dimfold
