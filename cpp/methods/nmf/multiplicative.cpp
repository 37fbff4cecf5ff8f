// Multiplicative updates for the beta divergences (Fevotte and Idier).
#include "methods/nmf/sums.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// The power of the ratio at which an update never raises the loss.
double safe_exponent(double beta) {
  return beta < 1 ? 1 / (2 - beta) : beta > 2 ? 1 / (beta - 1) : 1;
}

// Updates `own`, and says whether it moved. `velocity` is null, or is laid out as `own`.
template <class T>
bool half_step(const Problem& p, const View& x, Block<T> own, Block<T> other, Penalty penalty,
               T* velocity = nullptr, double momentum = 0) {
  std::atomic<bool> moved{false};
  gradient_sums<T>(p, x, own, other, [&](Index first, Block<T> gain, Block<T> cost) {
    const Rescaling<T> update{own.data + first,
                              gain.data,
                              cost.data,
                              own.stride,
                              gain.stride,
                              cost.stride,
                              own.rows,
                              gain.cols,
                              T(penalty.l1),
                              T(penalty.l2),
                              T(safe_exponent(p.beta)),
                              T(sizeof(T) == 4 ? 1e-15 : 1e-60),
                              velocity ? velocity + first : nullptr,
                              T(momentum),
                              T(std::max(p.tol / 10, 16.0 * std::numeric_limits<T>::epsilon()))};
    if (nmf_kernels<T>().rescale(update)) moved = true;
  });
  return moved;
}

template <class T>
NmfFit fit_in(const Problem& p, const Factors& start) {
  Padded<T> w(start.w), h(start.h);
  const auto error = [&] {
    const double penalties = penalty_of(w.all(), p.on_w) + penalty_of(h.all(), p.on_h);
    return std::sqrt(std::max(divergence(p, w.all(), h.all()) + penalties, 0.0));
  };
  const double first = error(), rounding = std::sqrt(kEpsilon * p.survey.sum);
  NmfFit fit;
  for (double last = first; fit.iterations < p.max_iter && !fit.converged;) {
    Call::report("factorising", double(fit.iterations++) / double(p.max_iter));
    half_step(p, p.x.transposed(), w.all(), h.all(), p.on_w);
    half_step(p, p.x, h.all(), w.all(), p.on_h);
    if (p.tol == 0 || fit.iterations % kWindow) continue;
    const double now = error();
    fit.converged = last - now <= p.tol * (first + rounding);
    last = now;
  }
  fit.components = to_dense(h.all());
  return fit;
}

// Updates from a flat start. The first few, without momentum, find the scale of each row.
template <class T>
NmfScores scores_in(const Problem& p, const Matrix& components) {
  constexpr Index kPlainSteps = 5, kRows = 48;
  const Index steps = std::max<Index>(p.max_iter, 1000);
  Padded<T> w(p.rank, p.x.rows), velocity(p.rank, p.x.rows), h(components);
  w.all().eigen().setConstant(T(1 / double(p.rank)));
  std::atomic<bool> converged{true};
  // Each band of dense rows runs to its own end while it is in the cache.
  const bool whole = p.x.sparse && p.beta == 1 && !p.gaps;
  const Index band = whole ? p.x.rows : kRows;
  parallel_ranges(
      p.x.rows, band, 400.0 * p.x.rows * p.x.cols * p.rank, [&](Index first, Index count) {
        View x = p.x.middle_rows(first, count).transposed();
        Dense<T> staged;
        if (!whole) x = staged = to_dense<T>(x);
        const Block<T> own = w.columns(first, count);
        for (Index step = 0; step < steps; ++step) {
          Call::checkpoint();
          const double momentum = step < kPlainSteps ? 0 : 0.9;
          if (!half_step(p, x, own, h.all(), p.on_w, velocity.all().data + first, momentum)) return;
        }
        converged = false;
      });
  return {to_dense(w.all()), 0, converged};
}

}  // namespace

NmfFit fit_by_multiplying(const Problem& p, const Factors& start) {
  return p.single ? fit_in<float>(p, start) : fit_in<double>(p, start);
}

NmfScores scores_by_multiplying(const Problem& p, const Matrix& h) {
  return p.single ? scores_in<float>(p, h) : scores_in<double>(p, h);
}

}  // namespace dimfold
