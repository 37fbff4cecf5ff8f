#include "runtime/call.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>

#include "runtime/machine.h"

namespace dimfold {
namespace {

std::atomic<int> chosen_threads{0};
std::atomic<int> detected_threads{0};
thread_local Call* current = nullptr;

// A forked worker is often given another affinity mask.
[[maybe_unused]] const int redetect_after_fork =
    pthread_atfork(nullptr, nullptr, [] { detected_threads = 0; });

}  // namespace

int default_threads() {
  if (const int chosen = chosen_threads) return chosen;
  if (detected_threads == 0) detected_threads = std::min(usable_cpus(), kMaxThreads);
  return detected_threads;
}

void set_default_threads(int threads) {
  chosen_threads = std::clamp(threads, 0, kMaxThreads);
  if (threads <= 0) detected_threads = 0;
}

Call::Call(int threads, Poll poll)
    : threads_(threads > 0 ? std::min(threads, kMaxThreads) : default_threads()),
      poll_(std::move(poll)),
      outer_(current) {
  current = this;
}

Call::~Call() { current = outer_; }

int Call::threads() { return current ? current->threads_ : default_threads(); }

void Call::checkpoint() {
  Call* call = current;
  if (!call || !call->poll_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now - call->last_poll_ < std::chrono::milliseconds(100)) return;
  call->last_poll_ = now;
  call->poll_(call->stage_, call->done_);
}

void Call::report(const char* stage, double done) {
  if (!current) return;
  current->stage_ = stage;
  current->done_ = done;
  checkpoint();
}

}  // namespace dimfold
