#include "methods/pca/sketch.h"

#include <numeric>
#include <stdexcept>

#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "linalg/random.h"
#include "methods/pca/standardizer.h"
#include "runtime/call.h"

namespace dimfold {

Sketch::Sketch(Index columns, Index rank, bool center, bool oja, std::uint64_t seed)
    : center(center), oja(oja), moments(columns, true), singular_values(Vector::Zero(rank)) {
  if (rank < 1 || rank > columns)
    throw std::invalid_argument("the rank must be from 1 to the width");
  directions = allocate(rank, columns);
  fill_gaussian<double>(directions, seed);
  orthonormalize(directions);
}

void Sketch::absorb(const View& rows) {
  const Index rank = directions.rows();
  Matrix stack = allocate(oja ? rank : rank + rows.rows, rows.cols);
  const View past = View(directions).scaled_rows(singular_values);
  if (oja) {
    // The stack's scores, made orthonormal, combine its rows into the new sketch.
    Matrix scores = zeros(rank, rank + rows.rows);
    scores.diagonal() = singular_values;
    multiply(directions, rows.transposed(), scores.rightCols(rows.rows));
    scores *= unit_scale(scores.cwiseAbs().maxCoeff());
    orthonormalize(scores);
    multiply(scores.leftCols(rank), past, stack);
    multiply(scores.rightCols(rows.rows), rows, stack, Update::add);
  } else {
    copy<double>(past, stack.topRows(rank));
    copy<double>(rows, stack.bottomRows(rows.rows));
  }
  PcaOptions options;
  options.count = rank, options.center = false;
  PcaFit top = fit_pca(stack, nullptr, options);
  singular_values = std::move(top.singular_values), directions = std::move(top.components);
}

void Sketch::update(const View& x, const double* weights) {
  Sketch next = *this;
  const Index rank = directions.rows();
  const Index most = oja ? std::max<Index>(256, 4 * rank)
                         : std::max(std::clamp<Index>((1 << 23) / x.cols, 32, 1024), 2 * rank);
  const Index step = even_step(x.rows, most);
  if (x.rows > step) require_finite(x);  // so that an error names the right row
  for (Index first = 0; first < x.rows; first += step) {
    Call::report("batches", double(first) / x.rows);
    View rows = x.middle_rows(first, std::min(step, x.rows - first));
    Moments batch = measure(rows, weights ? weights + first : nullptr, Detail::diagonal);
    const Moments& past = next.moments;
    if (center && batch.weight > 0) {  // on the point that adds the cross term of Chan's formula
      const Vector apart = (batch.origin - past.origin) + (batch.offset - past.offset);
      const double pull = std::sqrt(past.weight / (past.weight + batch.weight));
      rows = rows.centred(batch.origin, batch.offset - pull * apart);
    }
    if (weights)
      rows = rows.scaled_rows(Eigen::Map<const Vector>(weights + first, rows.rows).cwiseSqrt());
    if (batch.weight > 0) next.absorb(rows);
    next.moments.merge(std::move(batch));
  }
  *this = std::move(next);
}

PcaFit Sketch::fit(const PcaOptions& options) const {
  const Index count =
      options.count < 0 ? directions.rows() : std::min(options.count, directions.rows());
  PcaOptions plain;
  plain.center = center, plain.single = options.single;
  const Standardizer standard(moments, plain);
  const Vector values = (singular_values.head(count) * standard.unit()).cwiseAbs2();
  return standard.fit({values, directions.topRows(count)}, oja ? Solver::oja : Solver::gram_eigh,
                      2e-13);
}

Eigenpairs oja_eigen(const View& a, const Request& request) {
  const PcaOptions& options = request.options;
  const Selection& selection = request.selection;
  Random random(options.seed);
  for (Index count = selection.fixed() ? selection.count
                     : selection.mle   ? selection.limit
                                       : 16;
       ; count *= 2) {
    count = std::min(count, selection.limit);
    const Index rank = std::clamp<Index>(count + std::min(options.oversamples, a.cols), 1, a.cols);
    const Index batch = options.batch_size ? options.batch_size : std::max<Index>(1024, 8 * rank);
    std::vector<Index> order(ceil_div(a.rows, std::min(batch, a.rows)));
    std::iota(order.begin(), order.end(), 0);
    const Index batches = order.size();
    const Index epochs =
        options.max_iter ? options.max_iter : std::max<Index>(2, ceil_div(8, batches));
    Sketch sketch(a.cols, rank, false, true, random.bits());
    for (Index epoch = 0; epoch < epochs; ++epoch) {
      random.shuffle(order.data(), batches);
      sketch.singular_values /= 2;  // earlier epochs saw poorer directions, so they count for less
      for (Index i = 0; i < batches; ++i) {
        Call::report("epochs", (epoch + double(i) / batches) / epochs);
        sketch.absorb(a.middle_rows(order[i] * batch, std::min(batch, a.rows - order[i] * batch)));
      }
    }
    Eigenpairs pairs = rayleigh_ritz(scatter_operator(a), sketch.directions, count);
    pairs.iterations = epochs;
    const Index chosen = selection.choose(pairs.values);
    if (chosen < 0) continue;
    pairs.vectors.conservativeResize(chosen, a.cols);
    return pairs;
  }
}

}  // namespace dimfold
