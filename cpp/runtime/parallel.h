// Parallel loops. Callers split work by shape alone, so results do not depend on the thread count.
#pragma once

#include <atomic>
#include <thread>
#include <vector>

#include "runtime/index.h"

namespace dimfold {

// How many threads should share `tasks` tasks of about `operations` arithmetic operations in all.
int team_size(Index tasks, double operations);

// Which task a thread takes next.
enum class Schedule {
  // The lowest that nobody has started.
  in_order,
  // The next of its own run of consecutive tasks, and after those the last of another's. A repeated
  // loop then finds its data in the same core's cache, and two threads seldom fault in one page.
  by_share
};

using TaskFunction = void (*)(const void* body, Index task, int member);
void run_tasks(Index tasks, int team, Schedule schedule, TaskFunction function, const void* body);

// Calls body(task, member) for every task, with member < team. The caller works too; a nested call,
// or one that finds the pool busy, runs on the caller alone.
template <class Body>
void parallel_for(Index tasks, int team, const Body& body, Schedule schedule = Schedule::in_order) {
  const auto call = [](const void* erased, Index task, int member) {
    (*static_cast<const Body*>(erased))(task, member);
  };
  run_tasks(tasks, team, schedule, call, &body);
}

// Calls body(first, count) on consecutive ranges of at most `grain` items. Ranges whose work
// shrinks, as along a triangle, end together only if they start in order.
template <class Body>
void parallel_ranges(Index items, Index grain, double operations, const Body& body,
                     Schedule schedule = Schedule::by_share) {
  const Index tasks = ceil_div(items, grain);
  parallel_for(
      tasks, team_size(tasks, operations),
      [&](Index task, int) { body(task * grain, std::min(grain, items - task * grain)); },
      schedule);
}

// Runs compute(task, state) in parallel and merge(state) in task order. Each thread reuses one
// State, so memory does not grow with the number of tasks.
template <class State, class Compute, class Merge>
void ordered_reduce(Index tasks, double operations, const Compute& compute, const Merge& merge) {
  const int team = team_size(tasks, operations);
  std::vector<State> states(team);
  std::atomic<Index> turn{0};
  std::atomic<bool> failed{false};
  parallel_for(tasks, team, [&](Index task, int member) {
    try {
      compute(task, states[member]);
      while (turn != task) {
        if (failed) return;
        std::this_thread::yield();
      }
      merge(states[member]);
      ++turn;
    } catch (...) {
      failed = true;
      throw;
    }
  });
}

}  // namespace dimfold
