#pragma once

#include "linalg/moments.h"

namespace dimfold {

// The moments of the columns of x and y side by side, from integer products: exact if both hold
// bytes, else rounded, and then float32 must hold both. Nothing is returned for NaN or infinity.
std::optional<Moments> measure_jointly(const View& x, const View& y);

// The moments of these columns alone.
Moments columns_of(const Moments& joint, Index first, Index count);

}  // namespace dimfold
