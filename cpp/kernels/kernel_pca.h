#pragma once

#include "kernels/kernels.h"

namespace dimfold {

struct KernelPcaKernels {};

}  // namespace dimfold
