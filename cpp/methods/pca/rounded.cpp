#include "methods/pca/rounded.h"

#include <numeric>

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

using Array = Eigen::ArrayXd;

// The error E of the Gram matrix, seen from a set of vectors. With a = |A v|^2 and
// s = sum of noise * v^2, the variance of u' E v is a_u s_v + a_v s_u + rows s_u s_v.
class ErrorModel {
 public:
  // `exposed` is the part of each vector on which E acts, and `energy` its a.
  ErrorModel(const Matrix& exposed, Array energy, const Vector& noise, double rows, double trace)
      : energy_(std::move(energy)),
        share_(exposed.rows()),
        total_share_(noise.sum()),
        top_share_(noise.maxCoeff()),
        rows_(rows),
        trace_(trace) {
    for (Index i = 0; i < exposed.rows(); ++i) share_[i] = exposed.row(i).cwiseAbs2().dot(noise);
  }

  // The true trace is known, so its `excess` over that of the matrix is the sum of all errors. Each
  // value takes a part in step with its own variance. The trace less the leading values is then
  // accurate even where it is tiny.
  void share_out(double excess, Index size, Vector& values) const {
    const Index known = share_.size();
    const Array variances = energy_ * share_;
    const double rest_energy =
        std::max(trace_ - values.head(known).sum(), 0.0) + rows_ * total_share_ / 2;
    const double rest = known < size ? rest_energy * total_share_ / size : 0;
    values.head(known).array() += variances * (excess / (variances.sum() + rest + 1e-300));
    for (Index i = 1; i < values.size(); ++i) values[i] = std::min(values[i], values[i - 1]);
  }

  // Which of the first `count` pairs may miss the accuracy, after `share_out`.
  std::vector<Index> doubtful(const Vector& values, Index count, Index size,
                              const Request& request) const {
    const Accuracy& accuracy = request.accuracy;
    const Index known = share_.size();
    const double top = values[0], kept = values.head(count).sum();
    const double beyond = values[std::min(known, values.size() - 1)];
    const double other_energy = std::max(trace_ - values.head(known).sum(), 0.0);
    std::vector<Index> doubtful;
    double missed = 0, sum_variance = 0;
    for (Index i = 0; i < count; ++i) {
      // A coupling e across a gap g moves a value by e^2 / g, and never by more than e.
      const Array couplings = variance(i, energy_, share_) + 1e-300;
      Array shifts =
          couplings / (values.head(known).array() - values[i]).abs().max(couplings.sqrt());
      shifts[i] = 0;
      const double outside = known == size ? 0 : variance(i, other_energy, total_share_);
      const double outside_shift =
          outside / std::max(values[i] - beyond, std::sqrt(outside) + 1e-300);
      const double residual = blur(i, 0);
      const double error =
          3 * std::sqrt(2 * couplings[i]) + std::min(shifts.sum() + outside_shift, residual);
      // A residual that is spread over many directions has nearly its expected length. The solver's
      // own, which is independent, takes up to half of the bound.
      const double longest =
          std::min(2 * residual, (residual + 4 * std::sqrt(variance(i, top, top_share_))) / 0.85);
      if (error > accuracy.allowed(values[i], top) || longest > accuracy.residual * top) {
        doubtful.push_back(i);
      }
      missed += std::min(shifts.tail(known - count).sum() + outside_shift, residual);
      sum_variance += 2 * couplings[i];
    }
    // The variance that is left out is reported too, and a fraction must fall on the right side.
    const Selection& selection = request.selection;
    const double rest_variance = 4 * (std::abs(trace_ - kept) + rows_ * total_share_) * top_share_;
    const double sum_error = 3 * std::sqrt(std::min(sum_variance, rest_variance)) + missed;
    double margin = accuracy.relative * (trace_ - kept + 1e-3 * trace_);
    if (!selection.fixed()) {
      margin =
          std::min({margin, kept - selection.target, selection.target - kept + values[count - 1]});
    }
    if (count < size && (2 * missed > accuracy.missed * kept || sum_error > margin)) {
      doubtful.resize(count);
      std::iota(doubtful.begin(), doubtful.end(), 0);
    }
    return doubtful;
  }

  // The residual of a pair, without its part along larger pairs whose values have this sum.
  double blur(Index i, double above) const {
    return std::sqrt(variance(i, std::max(trace_ - above, 0.0), total_share_));
  }

 private:
  template <class T>
  T variance(Index i, const T& energy, const T& share) const {
    return (energy_[i] + rows_ * share_[i]) * share + share_[i] * energy;
  }

  Array energy_, share_;
  double total_share_, top_share_, rows_, trace_;
};

// With P the projector on `rows`, removes E P + P E - P E P, which leaves an error only between
// vectors outside P.
void correct(Matrix& gram, const Operator& exact, const Matrix& rows) {
  Matrix error = dense_operator(gram)(rows) - exact(rows);
  const Matrix inner = product(error, rows.transpose()) / 2;
  multiply(inner, rows, error, Update::subtract);
  const Index band = 96, bands = ceil_div(gram.rows(), band);
  parallel_for(bands, team_size(bands, 2.0 * gram.size() * rows.rows()), [&](Index task, int) {
    const Index first = (bands - 1 - task) * band, end = std::min(first + band, gram.rows());
    const Block<double> part = gram.block(first, 0, end - first, end);
    for (Index i = first; i < end; ++i) std::fill(&gram(i, i) + 1, &gram(i, 0) + end, 0.0);
    multiply(rows.middleCols(first, end - first).transpose(), error.leftCols(end), part,
             Update::subtract);
    multiply(error.middleCols(first, end - first).transpose(), rows.leftCols(end), part,
             Update::subtract);
  });
}

// After these corrections, E reaches only the part of each vector that lies outside them all.
ErrorModel model_after(const std::vector<Matrix>& corrected, const Eigenpairs& pairs,
                       const Vector& noise, double rows, double trace) {
  const Index known = pairs.vectors.rows();
  const Vector values = pairs.values.head(known).cwiseMax(0.0);
  if (corrected.empty()) return {pairs.vectors, values, noise, rows, trace};
  Matrix exposed = pairs.vectors;
  for (auto set = corrected.rbegin(); set != corrected.rend(); ++set) project_out(*set, exposed);
  Matrix outside = exposed;
  const Matrix inside = project_out(pairs.vectors, outside).cwiseAbs2();
  const Vector energy =
      product(inside, values) + values[known - 1] * outside.rowwise().squaredNorm();
  return {exposed, energy, noise, rows, trace};
}

}  // namespace

std::optional<Eigenpairs> solve_rounded(Matrix& gram, const Vector& noise, const View& a,
                                        const Request& request) {
  const Index size = gram.rows();
  const double trace = request.selection.trace;
  const auto count_of = [&](const Eigenpairs& pairs) {
    return request.selection.choose(pairs.values);
  };
  const auto trimmed = [&](Eigenpairs& pairs) {
    pairs.vectors.conservativeResize(count_of(pairs), size);
    return std::move(pairs);
  };
  // A few pairs beyond the wanted ones open a gap to the unknown rest. Far down the spectrum, where
  // gaps are narrow and pairs are cheap, it takes more of them.
  constexpr Index kExtra = 2;
  const Index wanted = request.selection.count, extra = kExtra + (5 * wanted > size) * wanted / 16;
  // No rounded matrix meets the float64 accuracy, so its own pairs need not.
  const bool rough = !request.options.single && request.exact;
  Request start = request;
  if (rough) start.accuracy = rough_accuracy(request.accuracy);
  Eigenpairs pairs = solve_gram(gram, start, extra);
  const Index count = count_of(pairs), known = pairs.vectors.rows();
  if (count <= 0 || count > known || !pairs.converged) return std::nullopt;
  std::vector<Matrix> corrected;
  for (;;) {
    const ErrorModel model = model_after(corrected, pairs, noise, a.rows, trace);
    model.share_out(trace - gram.trace(), size, pairs.values);
    if (count_of(pairs) != count) return std::nullopt;
    const std::vector<Index> doubtful = rough && corrected.empty()
                                            ? std::vector<Index>{0, count - 1}
                                            : model.doubtful(pairs.values, count, size, request);
    if (doubtful.empty()) break;
    // Neighbours mix with a doubtful pair, so they are corrected with it.
    const Index from = std::max<Index>(doubtful.front() - kExtra, 0);
    const Index to = doubtful.back() + kExtra >= count - 1 ? known : doubtful.back() + kExtra;
    const double gap =
        pairs.values[doubtful.back()] - pairs.values[std::min(to, pairs.values.size() - 1)];
    const bool blurred =
        to < size && gap < model.blur(doubtful.back(), pairs.values.head(doubtful.back()).sum());
    if (blurred || 5 * (to - from) > size || corrected.size() == 2) return std::nullopt;
    // The errors of a float32 pass are a thousand times smaller than those of int16. What is left
    // is the product of the two, which would still show in a null value.
    const double top = pairs.values[0], least = pairs.values[doubtful.back()];
    const bool resolved = request.accuracy.allowed(least, top) > 1e-3 * kSingleNoise * top;
    const Operator exact =
        scatter_operator(a, request.options.single && resolved && suits_single(a));
    correct(gram, exact, corrected.emplace_back(pairs.vectors.middleRows(from, to - from)));
    if (3 * known > size) {  // too many to polish
      pairs = solve_gram(gram, request, extra);
      if (pairs.vectors.rows() != known || !pairs.converged) return std::nullopt;
    } else if (!polish_eigen(gram, pairs, count, request.accuracy)) {
      return std::nullopt;
    }
  }
  // Values too small for float64 squares need vectors as sharp as an exact Gram matrix gives.
  const double top = pairs.values[0], least = pairs.values[count_of(pairs) - 1];
  if (!corrected.empty() && kDoubleNoise * top > request.accuracy.allowed(least, top))
    return std::nullopt;
  return trimmed(pairs);
}

}  // namespace dimfold
