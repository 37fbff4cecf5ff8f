#pragma once

#include "methods/pca/pca.h"

namespace dimfold {

// At most `count` principal components (-1 for all) that may be divided by their singular values:
// each is accurate beside itself, and none is mere rounding of the input. `single` and `scale` are
// as in PcaOptions.
PcaFit whitening_components(const View& x, Index count, bool single, bool scale);

}  // namespace dimfold
