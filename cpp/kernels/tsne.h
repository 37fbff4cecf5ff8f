#pragma once

#include "kernels/kernels.h"

namespace dimfold {

struct TsneKernels {};

}  // namespace dimfold
