#include "methods/nmf/nmf.h"

#include <sstream>
#include <stdexcept>

#include "methods/nmf/sums.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

constexpr Survey kNothingSeen{std::numeric_limits<double>::infinity(), 0, 0, 0, 0};

Survey survey_dense(const View& data, double unit) {
  const View x = data.cols < 16 && data.rows > data.cols ? data.transposed() : data;
  Survey total = kNothingSeen;
  if (x.rows == 0 || x.cols == 0) return total;
  const Index width = even_step(x.cols, 1024, 16), stride = padded_stride<double>(width);
  const Index height = round_up(32768 / stride, 16), across = ceil_div(x.cols, width);
  ordered_reduce<Survey>(
      across * ceil_div(x.rows, height), 16.0 * x.rows * x.cols,
      [&](Index task, Survey& part) {
        thread_local Buffer<double> storage;
        const Index row = task / across * height, col = task % across * width;
        const Block<double> tile(storage.reserve(height * stride), std::min(height, x.rows - row),
                                 std::min(width, x.cols - col), stride);
        x.load(row, col, tile.rows, tile.cols, tile.data, stride);
        if (unit != 1) tile.eigen() *= unit;
        part = kNothingSeen;
        for (Index i = 0; i < tile.rows; ++i) kernels().nmf->survey(tile.row(i), tile.cols, part);
      },
      [&](const Survey& part) {
        total = {std::min(total.lowest, part.lowest), std::max(total.highest, part.highest),
                 total.count + part.count, total.sum + part.sum, total.squares + part.squares};
      });
  return total;
}

Survey survey_of(const View& x, double unit) {
  if (!x.sparse) return survey_dense(x, unit);
  const Index size = size_of(x.dtype), entries = x.sparse->entries();
  const char* values = static_cast<const char*>(x.sparse->lines.values) + x.sparse->start(0) * size;
  Survey survey = survey_dense(View(values, x.dtype, 1, entries, entries * size, size), unit);
  const double absent = double(x.rows) * double(x.cols) - double(entries);
  if (absent > 0) survey.lowest = std::min(survey.lowest, 0.0), survey.count += absent;
  return survey;
}

void require_valid(const View& x, const Survey& survey, const NmfOptions& options) {
  const bool complete = survey.count == double(x.rows) * double(x.cols);
  if (!std::isfinite(survey.sum) || !(complete || options.gaps)) require_finite(x, options.gaps);
  std::ostringstream message;
  if (survey.lowest < 0) {  // in the words that scikit-learn's checks expect
    message << "Negative values in data passed to NMF: entries must be at least 0, got "
            << survey.lowest;
  } else if (survey.lowest == 0 && options.beta <= 0) {
    message << "X contains zeros, where the loss with beta_loss=" << options.beta
            << " is infinite; entries must be above 0 when beta_loss <= 0";
  }
  if (message.tellp() > 0) throw std::invalid_argument(message.str());
}

Problem pose(const View& x, const NmfOptions& options) {
  Problem p{options, x, 1, survey_of(x, 1)};
  require_valid(x, p.survey, options);
  p.gaps = p.survey.count < double(x.rows) * double(x.cols);
  const double peak = p.survey.highest;
  // Least squares has no floors, so it reads ordinary data in place.
  if (peak > 0 && (p.multiplicative || peak < 1e-6 || peak > 1e6)) {
    p.unit = square(unit_scale(std::sqrt(std::max(peak, 1e-300))));
    p.x = x.scaled_columns(Vector::Constant(x.cols, p.unit));
    p.survey = survey_of(x, p.unit);
  }
  const bool narrow = p.survey.lowest > 1e-10 * p.survey.highest;
  p.single &= peak > 1e-30 && peak < 1e30 && p.beta <= 3 && p.beta >= (narrow ? 0 : 1);
  p.single &= !x.sparse || p.beta != 1;
  return p;
}

// The loss grows by unit^beta when the data is scaled, and the penalty must keep up.
Penalty rescaled(Penalty penalty, const Problem& p, double factor_unit) {
  const auto weight = [&](double value, double degree) {
    if (value == 0) return value;
    const double power = p.beta * std::log2(p.unit) - degree * std::log2(factor_unit);
    return std::min(value * std::exp2(power), 1e30);
  };
  return {weight(penalty.l1, 1), weight(penalty.l2, 2)};
}

void require_in_range(const Matrix& factor) {
  if (factor.allFinite()) return;
  throw std::invalid_argument("the factors overflowed; rescale X, or bring beta_loss nearer to 1");
}

}  // namespace

NmfFit fit_nmf(const View& x, const NmfOptions& options, Factors factors) {
  require_memory(32.0 * double(options.rank) * (double(options.rank) + x.rows + x.cols));
  Problem p = pose(x, options);
  if (p.survey.count == 0) throw std::invalid_argument("every entry of X is missing");
  if (p.survey.highest == 0) return {zeros(p.rank, x.cols), 0, true};
  const double root = std::sqrt(p.unit);
  p.on_w = rescaled(p.on_w, p, root), p.on_h = rescaled(p.on_h, p, root);
  if (p.start == NmfStart::given) {
    factors.w *= root, factors.h *= root;
    for (const double peak : {factors.w.maxCoeff(), factors.h.maxCoeff()}) {
      p.single &= peak > 1e-6 && peak < 1e6;
    }
  } else {
    factors = starting_factors(x, p);
  }
  NmfFit fit =
      p.multiplicative ? fit_by_multiplying(p, factors) : fit_by_hals(p, std::move(factors));
  fit.components /= root;
  require_in_range(fit.components);
  return fit;
}

NmfScores nmf_scores(const View& x, const View& components, const NmfOptions& options,
                     bool with_error) {
  if (x.rows == 0) return {Matrix(components.rows, 0)};
  Problem p = pose(x, options);
  const double h_unit = unit_scale(require_finite(components)), w_unit = p.unit / h_unit;
  Matrix h = to_dense(components);
  h *= h_unit;
  p.rank = h.rows(), p.on_w = rescaled(p.on_w, p, w_unit);
  NmfScores scores = p.beta == 2 ? least_squares_scores(p, h) : scores_by_multiplying(p, h);
  if (with_error) {
    const double loss = divergence(p, Padded<double>(scores.w).all(), Padded<double>(h).all());
    scores.error = loss > 0 ? std::sqrt(2 * loss) * std::pow(p.unit, -p.beta / 2) : 0;
  }
  scores.w /= w_unit;
  require_in_range(scores.w);
  return scores;
}

}  // namespace dimfold
