#pragma once

#include "methods/pca/pca.h"

namespace dimfold {

// The relative error of an entry that was computed from others: a few roundings.
inline double input_error(bool single) { return 4 * (single ? 0x1p-23 : kEpsilon); }

// At most `count` principal components (-1 for all) that may be divided by their singular values:
// each is accurate beside itself, and none is mere rounding of the input. `single` and `scale` are
// as in PcaOptions.
PcaFit whitening_components(const View& x, Index count, bool single, bool scale);

}  // namespace dimfold
