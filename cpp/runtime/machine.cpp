#include "runtime/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <thread>

namespace dimfold {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();
constexpr const char* kMembership = "/proc/self/cgroup";
constexpr const char* kMount = "/sys/fs/cgroup";

// "max", -1 and a missing file all mean no limit.
double read_limit(std::istream&& file) {
  double value = 0;
  return file >> value && value > 0 ? value : kUnlimited;
}

// The least of limit(folder) over the process's cgroups for `controller`, and their ancestors.
template <class Limit>
double tightest(const std::string& membership, const std::string& mount,
                const std::string& controller, Limit limit) {
  double least = kUnlimited;
  std::ifstream lines(membership);
  for (std::string id, controllers, path; std::getline(lines, id, ':') &&
                                          std::getline(lines, controllers, ':') &&
                                          std::getline(lines, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    const std::string root = unified ? mount : mount + "/" + controller;
    for (;; path.erase(path.rfind('/'))) {
      least = std::min(least, limit(root + path + "/", unified));
      if (path.find('/') == std::string::npos) break;
    }
  }
  return least;
}

}  // namespace

double cgroup_cpu_quota(const std::string& membership, const std::string& mount) {
  return tightest(membership, mount, "cpu", [](const std::string& folder, bool unified) {
    std::ifstream file(folder + (unified ? "cpu.max" : "cpu.cfs_quota_us"));
    const double quota = read_limit(std::move(file));
    if (!unified) file = std::ifstream(folder + "cpu.cfs_period_us");
    const double period = read_limit(std::move(file));
    return period == kUnlimited ? kUnlimited : quota / period;
  });
}

int usable_cpus() {
  double cpus = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) cpus = CPU_COUNT(&mask);
#endif
  return static_cast<int>(std::max(1.0, std::min(cpus, cgroup_cpu_quota(kMembership, kMount))));
}

double usable_memory_bytes() {
  const double physical = double(sysconf(_SC_PHYS_PAGES)) * double(sysconf(_SC_PAGESIZE));
  const auto limit = [](const std::string& folder, bool unified) {
    return read_limit(std::ifstream(folder + (unified ? "memory.max" : "memory.limit_in_bytes")));
  };
  return std::min(physical, tightest(kMembership, kMount, "memory", limit));
}

}  // namespace dimfold
