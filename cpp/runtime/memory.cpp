#include "runtime/memory.h"

#include <sys/mman.h>

#include <cstdio>

#include "runtime/machine.h"

namespace dimfold {

void require_memory(double bytes) {
  if (bytes < 256e6) return;  // not worth reading the limits
  const double usable = usable_memory_bytes();
  if (bytes <= usable) return;
  char message[128];
  std::snprintf(message, sizeof message,
                "this needs %.3g GB of memory, but the process can have %.3g GB", bytes / 1e9,
                usable / 1e9);
  throw OutOfMemory(message);
}

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr Index kPage = 4096;
  if (bytes < (4 << 20)) return;
  madvise(reinterpret_cast<void*>(round_up(reinterpret_cast<Index>(data), kPage)), bytes - kPage,
          MADV_HUGEPAGE);
#endif
}

}  // namespace dimfold
