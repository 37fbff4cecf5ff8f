#pragma once

#include <cstddef>

namespace dimfold {

using Index = std::ptrdiff_t;

// Internal linkage: the per-ISA kernels include this header and must share no symbol.
static constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
static constexpr Index round_up(Index a, Index step) { return ceil_div(a, step) * step; }

}  // namespace dimfold
