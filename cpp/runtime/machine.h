// What the process may use: CPUs and memory, after affinity and cgroup limits.
#pragma once

#include <string>

namespace dimfold {

int usable_cpus();
double usable_memory_bytes();

// The tightest CPU quota, in CPUs, of the cgroups listed in `membership` (a /proc/*/cgroup file)
// and their ancestors under `mount`. Infinite when there is none.
double cgroup_cpu_quota(const std::string& membership, const std::string& mount);

}  // namespace dimfold
