// Sums that weigh each entry of the data on its own. The model is never formed whole.
#pragma once

#include "methods/nmf/problem.h"

namespace dimfold {

// Takes the two sums for the columns of `own` from `first` on. Strips may arrive in parallel.
template <class T>
using StripSums = std::function<void(Index first, Block<T> data_side, Block<T> model_side)>;

// The normal equations of each column of x over its known entries: b, and G as a packed triangle.
template <class T>
void masked_equations(const View& x, Block<T> other, const StripSums<T>& take);

// The gain and the cost of a multiplicative update. `own` is padded, and `take` may change its
// strip.
template <class T>
void gradient_sums(const Problem& p, const View& x, Block<T> own, Block<T> other,
                   const StripSums<T>& take);

// Of W H from the data, without penalties. `h` is padded.
template <class T>
double divergence(const Problem& p, Block<T> w, Block<T> h);

}  // namespace dimfold
