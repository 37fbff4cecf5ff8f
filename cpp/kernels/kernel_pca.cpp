#include "kernels/kernel_pca.h"

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

extern const KernelPcaKernels kKernelPcaKernels;
constexpr KernelPcaKernels kKernelPcaKernels = {};

}  // namespace dimfold::DIMFOLD_ISA
