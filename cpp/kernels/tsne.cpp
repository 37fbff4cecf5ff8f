#include "kernels/tsne.h"

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

extern const TsneKernels kTsneKernels;
constexpr TsneKernels kTsneKernels = {};

}  // namespace dimfold::DIMFOLD_ISA
