// The normal equations of a half step under the Frobenius loss, one strip of columns at a time.
#pragma once

#include "linalg/product.h"
#include "methods/nmf/sums.h"
#include "runtime/parallel.h"

namespace dimfold {

constexpr Index kDescentStrip = 128;

template <class T>
Descent<T> descent_of(Block<T> own, Block<T> cross, Block<T> gram, bool own_grams, Penalty penalty,
                      const std::vector<Index>& order) {
  return {own.data, cross.data, gram.data, own.stride,    cross.stride,  gram.stride,
          own.rows, own.cols,   own_grams, T(penalty.l1), T(penalty.l2), order.data()};
}

// Hands over strips of `cross` with the G that they share, for about this many sweeps each.
template <class T>
void share_equations(Block<T> cross, Block<T> gram, Index sweeps, const StripSums<T>& take) {
  const double operations = 4.0 * sweeps * square(double(cross.rows)) * cross.cols;
  parallel_ranges(cross.cols, kDescentStrip, operations, [&](Index first, Index count) {
    take(first, cross.block(0, first, cross.rows, count), gram);
  });
}

// b = other x, and G = other other', or with `gaps` one G per column.
template <class T>
void normal_equations(const View& x, bool gaps, Block<T> other, Index sweeps,
                      const StripSums<T>& take) {
  if (gaps) return masked_equations(x, other, take);
  Padded<T> cross(other.rows, x.cols);
  multiply(other, x, cross.all());
  Dense<T> gram = product<T>(other, View(other).transposed());
  share_equations<T>(cross.all(), gram, sweeps, take);
}

}  // namespace dimfold
