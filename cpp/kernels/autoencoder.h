#pragma once

#include "kernels/kernels.h"

namespace dimfold {

struct AutoencoderKernels {};

}  // namespace dimfold
