#include "kernels/nmf.h"

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

extern const NmfKernels kNmfKernels;
constexpr NmfKernels kNmfKernels = {};

}  // namespace dimfold::DIMFOLD_ISA
