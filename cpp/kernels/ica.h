#pragma once

#include "kernels/kernels.h"

namespace dimfold {

struct IcaKernels {};

}  // namespace dimfold
