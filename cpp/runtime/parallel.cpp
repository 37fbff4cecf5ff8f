#include "runtime/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>

#include "runtime/call.h"

namespace dimfold {
namespace {

// Less work than this per thread is not worth waking one.
constexpr double kOperationsPerThread = 5e5;
// A worker waits this long for the next loop of the same solver before it sleeps.
constexpr std::chrono::microseconds kSpinTime{200};

thread_local bool inside_team = false;

// The tasks first..end-1, which are taken from both ends.
struct alignas(64) Share {
  std::atomic<Index> first, end, unclaimed;

  // Negative once there is none.
  Index take(bool from_front) {
    if (unclaimed <= 0 || unclaimed-- <= 0) return -1;
    return from_front ? first++ : --end;
  }
};

struct Job {
  int team;
  TaskFunction function;
  const void* body;
  std::vector<Share> shares;  // one for each member, or one for all
  std::atomic<bool> failed{false};
  std::exception_ptr error = nullptr;

  void deal(Index first, Index end) {
    const Index count = Index(shares.size()), tasks = end - first;
    for (Index i = 0; i < count; ++i) {
      const Index from = first + tasks * i / count, to = first + tasks * (i + 1) / count;
      shares[i].first = from, shares[i].end = to, shares[i].unclaimed = to - from;
    }
  }

  void work(int member) {
    try {
      for (std::size_t i = 0; i < shares.size(); ++i) {
        Share& share = shares[(member + i) % shares.size()];
        for (Index task; !failed && (task = share.take(i == 0)) >= 0;) {
          function(body, task, member);
          Call::checkpoint();
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

// Spins until `ready` or the spin time is over, and says which.
template <class Ready>
bool spin_until(Ready ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int round = 1; !ready(); ++round) {
    if (round % 64 == 0) std::this_thread::yield();  // the awaited thread may share this CPU
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

class Pool {
 public:
  // False, with nothing done, if another caller holds the pool.
  bool try_run(Job& job) {
    if (busy_.exchange(true)) return false;
    hire(job.team - 1);
    job_ = &job;
    ++epoch_;
    if (sleepers_ > 0) {
      std::lock_guard lock(mutex_);
      wake_.notify_all();
    }
    inside_team = true;
    job.work(0);
    inside_team = false;
    job_ = nullptr;
    while (visitors_ > 0) std::this_thread::yield();
    busy_ = false;
    return true;
  }

 private:
  void hire(int wanted) {
    try {
      for (; workers_ < wanted; ++workers_) std::thread(&Pool::serve, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      // The system allows no more threads; the smaller team gives the same result.
    }
  }

  void serve(int member) {
    inside_team = true;
    for (;;) {
      const unsigned seen = epoch_;
      ++visitors_;  // announced before job_ is read, so the job outlives the visit
      Job* job = job_;
      const bool surplus = job && member >= job->team;
      if (job && !surplus) job->work(member);
      --visitors_;
      const auto posted = [&] { return epoch_ != seen; };
      if (!surplus && spin_until(posted)) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, posted);
      --sleepers_;
    }
  }

  std::atomic<bool> busy_{false};
  std::atomic<Job*> job_{nullptr};
  std::atomic<unsigned> epoch_{0};
  std::atomic<int> visitors_{0};
  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
  int workers_ = 0;
};

// Never destroyed, so that exit joins no thread. A forked child has no workers and starts afresh.
Pool* pool = new Pool;
[[maybe_unused]] const int renew_after_fork =
    pthread_atfork(nullptr, nullptr, [] { new (pool) Pool; });

}  // namespace

int team_size(Index tasks, double operations) {
  const double useful = std::min(double(tasks), operations / kOperationsPerThread);
  if (useful < 2 || inside_team) return 1;
  return static_cast<int>(std::min(useful, double(Call::threads())));
}

void run_tasks(Index tasks, int team, Schedule schedule, TaskFunction function, const void* body) {
  for (Index task = 0; task < tasks; ++task) {
    if (team > 1 && tasks - task > 1) {
      Job job{team, function, body, std::vector<Share>(schedule == Schedule::by_share ? team : 1)};
      job.deal(task, tasks);
      if (pool->try_run(job)) {
        if (job.error) std::rethrow_exception(job.error);
        return;
      }
    }
    function(body, task, 0);
    if (tasks > 1) Call::checkpoint();
  }
}

}  // namespace dimfold
