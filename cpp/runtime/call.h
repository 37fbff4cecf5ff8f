// The settings of the running call: thread count, cancellation and progress.
#pragma once

#include <chrono>
#include <functional>

namespace dimfold {

constexpr int kMaxThreads = 1024;

int default_threads();
void set_default_threads(int threads);  // 0 restores the number of usable CPUs

// Applies to the library calls that this thread makes while the object lives.
class Call {
 public:
  // Receives the current stage and the share of it that is done. It throws to cancel the call.
  using Poll = std::function<void(const char* stage, double done)>;

  explicit Call(int threads, Poll poll = {});  // 0 threads means the default
  ~Call();
  Call(const Call&) = delete;

  static int threads();
  // Polls, at most ten times a second. It does nothing on a worker thread.
  static void checkpoint();
  static void report(const char* stage, double done);

 private:
  int threads_;
  Poll poll_;
  Call* outer_;
  const char* stage_ = "fitting";
  double done_ = 0;
  std::chrono::steady_clock::time_point last_poll_ = std::chrono::steady_clock::now();
};

}  // namespace dimfold
