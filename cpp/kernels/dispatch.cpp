#include "kernels/dispatch.h"

#include <algorithm>
#include <stdexcept>

namespace dimfold {

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> found{&baseline::kKernels};
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every CPU with AVX2 and FMA has F16C.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
  found.push_back(&avx2::kKernels);
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vnni")) {
    found.push_back(&avx512::kKernels);
  }
#endif
  return found;
}

const Kernels* active_kernels = available_kernels().back();

void limit_instruction_set(const std::string& name) {
  const std::vector<std::string> names{"baseline", "avx2", "avx512"};
  const std::size_t level = std::find(names.begin(), names.end(), name) - names.begin();
  if (level == names.size()) {
    throw std::invalid_argument("DIMFOLD_ISA is '" + name + "'; use baseline, avx2 or avx512");
  }
  const auto available = available_kernels();
  active_kernels = available[std::min(level, available.size() - 1)];
}

}  // namespace dimfold
