#include "linalg/random.h"

#include "kernels/dispatch.h"
#include "runtime/parallel.h"

namespace dimfold {

template <class T>
void fill_gaussian(Block<T> out, std::uint64_t seed, double scale, Index first_row) {
  const Index grain = 1 + (1 << 18) / (out.cols + 128);
  parallel_ranges(out.rows, grain, 64.0 * out.rows * out.cols, [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      kernels_for<T>().gaussians(seed, std::uint32_t(first_row + i), out.cols, scale, out.row(i));
    }
  });
}

template void fill_gaussian(Block<float>, std::uint64_t, double, Index);
template void fill_gaussian(Block<double>, std::uint64_t, double, Index);

}  // namespace dimfold
