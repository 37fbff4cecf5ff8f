#include "linalg/peak.h"

#include <sys/mman.h>

#include <chrono>

#include "kernels/dispatch.h"
#include "linalg/matrix.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {

std::map<std::string, double> peak_rates() {
  constexpr Index kTasks = 64, kRounds = 1 << 17, kRun = 1 << 17, kFresh = 64 << 20;
  const auto best_rate = [](double per_task, const auto& task) {
    double best = 0;
    for (int attempt = 0; attempt < 5; ++attempt) {
      const auto start = std::chrono::steady_clock::now();
      parallel_for(kTasks, Call::threads(), [&](Index i, int) { task(i); });
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      best = std::max(best, kTasks * per_task / time.count());
    }
    return best;
  };
  const Kernels& kernel = kernels();
  const double singles = 24.0 * kernel.f32.lanes * kRounds;
  const Matrix memory = zeros(4 * kTasks, kRun);
  const auto read = [&](Index i) {
    double sums[4];
    kernel.f64.dots(&memory(4 * i, 0), kRun, 4, kRun, &memory(4 * i, 0), sums, 1);
  };
  const auto reread = [&](Index) {  // 384 KiB, which stays in the second-level cache
    double sums[8];
    for (int pass = 0; pass < 64; ++pass)
      kernel.f64.dots(memory.data(), 6144, 8, 6144, memory.data(), sums, 1);
  };
  const auto touch = [](Index) {  // not through malloc, which may keep its pages
    void* block = mmap(nullptr, kFresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    advise_huge_pages(block, kFresh);
    for (Index at = 0; at < kFresh; at += 4096) static_cast<volatile char*>(block)[at] = 1;
    munmap(block, kFresh);
  };
  const auto on_one_core = [&](double per_task, const auto& task) {
    const Call alone(1);
    return best_rate(per_task, task);
  };
  std::map<std::string, double> rates{
      {"cache", on_one_core(64.0 * 8 * 6144 * 8, reread)},
      {"float16", on_one_core(singles, [&](Index) { kernel.half_spin(kRounds); })},
      {"float32", best_rate(singles, [&](Index) { kernel.f32.spin(kRounds); })},
      {"float64", best_rate(singles / 2, [&](Index) { kernel.f64.spin(kRounds); })},
      {"int16", best_rate(singles * 2, [&](Index) { kernel.pair_spin(kRounds); })},
      {"fresh", best_rate(kFresh, touch)},
      {"read", best_rate(32.0 * kRun, read)}};
  if (kernel.quad_spin)
    rates["int8"] = best_rate(singles * 4, [&](Index) { kernel.quad_spin(kRounds); });
  return rates;
}

}  // namespace dimfold
