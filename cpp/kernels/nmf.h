#pragma once

#include "kernels/kernels.h"

namespace dimfold {

struct NmfKernels {};

}  // namespace dimfold
