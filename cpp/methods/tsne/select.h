#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/index.h"

namespace dimfold::tsne {

// std::nth_element for distinct keys, with a partition that has no branch to mispredict.
inline void select(std::uint64_t* first, std::uint64_t* nth, std::uint64_t* last) {
  for (int rounds = 64; last - first > 3 && rounds > 0; --rounds) {
    std::uint64_t &a = *first, &b = first[(last - first) / 2], &c = last[-1];
    const std::uint64_t low = std::min(a, b), high = std::max(a, b);
    const std::uint64_t pivot = std::max(low, std::min(high, c));
    a = std::min(low, c), b = std::max(high, c), c = pivot;
    std::uint64_t* split = first;
    for (std::uint64_t* at = first; at < last - 1; ++at) {
      const std::uint64_t key = *at;
      *at = *split, *split = key;
      split += key < pivot;
    }
    std::swap(*split, c);
    if (split == nth) return;
    if (split < nth)
      first = split + 1;
    else
      last = split;
  }
  std::nth_element(first, nth, last);
}

}  // namespace dimfold::tsne
