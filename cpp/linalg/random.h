// Random numbers that are the same on every machine and in every release.
#pragma once

#include <cstdint>

#include "linalg/matrix.h"

namespace dimfold {

// Rows [first_row, first_row + out.rows) of the endless N(0, scale^2) matrix that `seed` names.
template <class T>
void fill_gaussian(Block<T> out, std::uint64_t seed, double scale = 1, Index first_row = 0);

// SplitMix64, for scalar draws.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  double uniform() { return (double(bits() >> 12) + 0.5) * 0x1p-52; }  // in (0, 1)
  Index below(Index bound) { return Index(bits() % std::uint64_t(bound)); }
  template <class T>
  void shuffle(T* items, Index count) {
    for (; count > 1; --count) std::swap(items[count - 1], items[below(count)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace dimfold
