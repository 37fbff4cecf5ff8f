#include "kernels/ica.h"

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

extern const IcaKernels kIcaKernels;
constexpr IcaKernels kIcaKernels = {};

}  // namespace dimfold::DIMFOLD_ISA
