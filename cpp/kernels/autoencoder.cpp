#include "kernels/autoencoder.h"

#include "kernels/simd.h"

namespace dimfold::DIMFOLD_ISA {

extern const AutoencoderKernels kAutoencoderKernels;
constexpr AutoencoderKernels kAutoencoderKernels = {};

}  // namespace dimfold::DIMFOLD_ISA
