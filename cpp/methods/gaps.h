// The first guess for missing entries.
#pragma once

#include <optional>

#include "linalg/matrix.h"

namespace dimfold {

// Sets each NaN to the mean of its column, and says whether there was any. `weights` is null, or
// one per row. A column of only NaN takes `fallback`, or without one raises std::invalid_argument.
template <class T>
bool fill_with_means(Dense<T>& x, const double* weights, std::optional<double> fallback = {});

}  // namespace dimfold
