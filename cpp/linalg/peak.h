#pragma once

#include <map>
#include <string>

namespace dimfold {

// The machine's limits with all threads, for the benchmarks: operations per second for float32,
// float64, int16 and maybe int8, and bytes per second for read and for the supply of fresh pages.
// `cache` is the bytes per second that one thread reads from its second-level cache, and `float16`
// its float32 operations per second when it must convert one factor of each.
std::map<std::string, double> peak_rates();

}  // namespace dimfold
