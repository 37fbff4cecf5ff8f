// What the parts of NMF share. A half step improves one factor, `own`, with the `other` fixed, on
// data that is oriented as other' own: x itself for H, and its transpose for W.
#pragma once

#include <functional>

#include "kernels/dispatch.h"
#include "kernels/nmf.h"
#include "methods/nmf/nmf.h"

namespace dimfold {

// The data times `unit`, a power of four that keeps all products in range. The survey and the
// penalties are in the same units.
struct Problem : NmfOptions {
  View x;
  double unit = 1;
  Survey survey;

  double mean() const { return survey.sum / std::max(survey.count, 1.0); }
};

// The loss is looked at over this many iterations.
constexpr Index kWindow = 10;

template <class T>
const NmfFloatKernels<T>& nmf_kernels() {
  return of_type<T>(*kernels().nmf);
}

// A matrix whose rows are padded with zeros to whole vectors.
template <class T>
class Padded {
 public:
  Padded() = default;
  Padded(Index rows, Index cols) : storage_(zeros<T>(rows, padded_stride<T>(cols))), cols_(cols) {}
  explicit Padded(const View& from) : Padded(from.rows, from.cols) { copy(from, all()); }

  Block<T> all() { return {storage_.data(), storage_.rows(), cols_, storage_.cols()}; }
  Block<T> columns(Index first, Index count) { return all().block(0, first, all().rows, count); }

 private:
  Dense<T> storage_;
  Index cols_ = 0;
};

template <class T>
double penalty_of(Block<T> factor, Penalty penalty) {
  double total = 0;
  for (Index i = 0; (penalty.l1 > 0 || penalty.l2 > 0) && i < factor.rows; ++i) {
    const Vector row = factor.eigen().row(i).template cast<double>();
    total += penalty.l1 * row.sum() + penalty.l2 * row.squaredNorm() / 2;
  }
  return total;
}

// start.cpp. `stored` is the data before scaling.
Factors starting_factors(const View& stored, const Problem& problem);

// hals.cpp and multiplicative.cpp
NmfFit fit_by_hals(const Problem& problem, Factors factors);
NmfFit fit_by_multiplying(const Problem& problem, const Factors& factors);
NmfScores scores_by_multiplying(const Problem& problem, const Matrix& h);

// least_squares.cpp. `finish_exactly` says whether every column reached its optimum.
bool finish_exactly(const Descent<double>& problem, double tolerance);
NmfScores least_squares_scores(const Problem& problem, const Matrix& h);

}  // namespace dimfold
