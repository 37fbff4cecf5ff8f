#pragma once

#include "linalg/moments.h"

namespace dimfold {

// The moments of the columns of x and y side by side, with no whole copy. To be `rounded`, both
// must be exact in float32. Nothing is returned where the squares are out of range or not finite.
std::optional<Moments> measure_jointly(const View& x, const View& y, bool rounded);

// The moments of these columns alone.
Moments columns_of(const Moments& joint, Index first, Index count);

}  // namespace dimfold
