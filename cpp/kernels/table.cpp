// Compiled once per instruction set. The table is a constant: no code runs to initialise it.
#include "kernels/eigen_kernel.h"
#include "kernels/load_kernel.h"
#include "kernels/moments_kernel.h"
#include "kernels/product_kernel.h"
#include "kernels/sparse_kernel.h"
#include "kernels/sweep_kernel.h"
#include "kernels/tridiagonal_kernel.h"

namespace dimfold::DIMFOLD_ISA {

template <class T>
void gaussians(std::uint64_t seed, std::uint32_t row, Index count, double scale, T* out);

template <class T>
constexpr FloatKernels<T> kFloatKernels = {kLanes<T>,
                                           kTileVectors * kLanes<T>,
                                           load_tile<T>,
                                           copy_rows<T>,
                                           subtract<T>,
                                           magnitude<T>,
                                           survey<T>,
                                           round_tile<T>,
                                           product<T, T, T>,
                                           sweep_dots<T>,
                                           sweep_sums<T>,
                                           product<T, Half, T>,
                                           narrow_product<T>,
                                           dots<T>,
                                           add_rows<T>,
                                           symmetric_product<T>,
                                           sparse_product<const T, T>,
                                           row_distances<T>,
                                           gaussians<T>,
                                           spin<T>};

extern const KernelPcaKernels kKernelPcaKernels;
extern const IcaKernels kIcaKernels;
extern const NmfKernels kNmfKernels;
extern const TsneKernels kTsneKernels;
extern const AutoencoderKernels kAutoencoderKernels;

extern const Kernels kKernels;
constexpr Kernels kKernels = {DIMFOLD_ISA_NAME,
                              kTileRows,

                              kFloatKernels<float>,
                              kFloatKernels<double>,
                              half_spin,
                              product<Pair, Pair, double>,
                              spin<Pair>,
#if defined(__AVX512F__)
                              product<Quad, Quad, double>,
                              spin<Quad>,
#else
                              nullptr,
                              nullptr,
#endif

                              centre,
                              centre_lines,

                              update_and_multiply,
                              reflect,
                              bisect,
                              twisted_vectors,
                              pole_sums,
                              sparse_product<double, const double>,
                              &kKernelPcaKernels,
                              &kIcaKernels,
                              &kNmfKernels,
                              &kTsneKernels,
                              &kAutoencoderKernels};

}  // namespace dimfold::DIMFOLD_ISA
