#include "methods/ica/ica.h"

#include <stdexcept>
#include <utility>

#include "linalg/eigen.h"
#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "linalg/random.h"
#include "methods/whitening.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// An orthogonal matrix that turns white samples into sources.
struct Rotation {
  Matrix rows;
  Vector strengths;  // |E y g(y) - E g'(y)| of each source, which is 0 for a Gaussian
  Index iterations = 0;
  bool converged = true;
};

// The nearest orthogonal matrix, (W W')^(-1/2) W.
void decorrelate(Matrix& w) {
  const Eigenpairs pairs = symmetric_eigen(product(w, w.transpose()), w.rows());
  const double top = pairs.values[0];
  if (top > 0) {
    const Vector factors = pairs.values.cwiseMax(kEpsilon * top).cwiseSqrt().cwiseInverse();
    const Matrix turned = factors.asDiagonal() * product(pairs.vectors, w);
    multiply(pairs.vectors.transpose(), turned, w);
  }
  if (pairs.values.minCoeff() <= 1e-6 * top) orthonormalize(w);  // squaring has lost too much
}

void rescale(Matrix& w) { w *= unit_scale(w.cwiseAbs().maxCoeff()); }

// Repeats w <- E[g(w z) z] - E[g'(w z)] w on rows [first, first + count), with constrain(w) after
// each step, until no row turns by more than 1 - |cos| = tol.
template <class Constrain>
void iterate(const Pass& pass, const IcaOptions& options, Index first, Index count,
             const Constrain& constrain, Rotation& rotation) {
  Matrix w = rotation.rows.middleRows(first, count);
  rescale(w), constrain(w);
  Index steps = 0;
  double change = 0;
  for (bool settled = false; !settled && steps < options.max_iter; ++steps) {
    Call::report("unmixing",
                 (first + count * double(steps) / options.max_iter) / rotation.rows.rows());
    const Expectations means = pass(w);
    Matrix next = means.products - means.slopes.asDiagonal() * w;
    if (!next.allFinite()) {
      throw std::invalid_argument("the contrast is not finite on this data; rescale the data");
    }
    for (Index i = 0; i < count; ++i) {
      rotation.strengths[first + i] = std::abs(next.row(i).dot(w.row(i)));
    }
    rescale(next), constrain(next);
    const double before = std::exchange(change, 0.0);
    for (Index i = 0; i < count; ++i) {
      change = std::max(change, std::abs(1 - std::abs(next.row(i).dot(w.row(i)))));
    }
    // Steps are small near a saddle too, but there they grow.
    settled = change < options.tol && change <= std::max(before, 1e-12);
    w = std::move(next);
  }
  rotation.rows.middleRows(first, count) = w;
  rotation.iterations = std::max(rotation.iterations, steps);
  rotation.converged &= change < options.tol;
}

Rotation find_rotation(const Pass& pass, Index size, const IcaOptions& options) {
  Rotation rotation{allocate(size, size), Vector::Zero(size)};
  if (options.start.size())
    rotation.rows = options.start.topLeftCorner(size, size);
  else
    fill_gaussian<double>(rotation.rows, options.seed);
  if (!options.deflation) {
    iterate(pass, options, 0, size, decorrelate, rotation);
    orthonormalize(rotation.rows);
  }
  for (Index i = 0; options.deflation && i < size; ++i) {
    const auto deflate = [&](Matrix& w) {
      rotation.rows.row(i) = w;
      orthonormalize(rotation.rows.topRows(i + 1), i);
      w = rotation.rows.row(i);
    };
    iterate(pass, options, i, 1, deflate, rotation);
  }
  return rotation;
}

// Largest share of the variance first. In data that was white already all shares are equal, and
// the least Gaussian source goes first.
Matrix sorted_rows(const Rotation& rotation, const Vector& deviations) {
  const Index size = deviations.size();
  const bool white = deviations[size - 1] > (1 - 1e-4) * deviations[0];
  const Vector variances = (deviations / deviations[0]).cwiseAbs2();
  Vector keys = rotation.strengths;
  for (Index i = 0; !white && i < size; ++i) {
    keys[i] = rotation.rows.row(i).cwiseAbs2().dot(variances);
  }
  const std::vector<Index> order = descending_order(keys);
  return rotation.rows(order, Eigen::seqN(0, size));
}

}  // namespace

IcaFit fit_ica(const View& x, const IcaOptions& options) {
  require_memory(4.0 * x.rows *
                 (options.count > 0 ? std::min(options.count, x.cols) : 1));  // the whitened rows
  IcaFit fit;
  PcaFit pca;
  Vector deviations = Vector::Ones(x.cols);
  if (options.whiten) {
    pca = whitening_components(x, options.count, options.single, false);
    deviations = pca.singular_values / std::sqrt(pca.weight);
    fit.whitening = deviations.cwiseInverse().asDiagonal() * pca.components;
    fit.mean = pca.mean;
  } else {
    require_finite(x);
  }
  const Index size = deviations.size();
  if (size == 0) throw std::invalid_argument("the data is constant, so it has no sources");
  if (options.start.size() && std::min(options.start.rows(), options.start.cols()) < size) {
    throw std::invalid_argument("the start has too few rows or columns");
  }
  const View rows = options.whiten ? x.centred(fit.mean) : x;
  const Pass pass = options.custom ? custom_pass(rows, fit.whitening, options.custom)
                                   : contrast_pass(rows, fit.whitening, options.single,
                                                   options.contrast, options.alpha);
  const Rotation rotation = find_rotation(pass, size, options);

  Matrix w = sorted_rows(rotation, deviations);
  fit.patterns = options.whiten ? product(View(w).scaled_columns(deviations), pca.components) : w;
  w = fix_signs(fit.patterns).asDiagonal() * w;
  fit.unmixing = options.whiten ? product(w, fit.whitening) : w;
  fit.iterations = rotation.iterations, fit.converged = rotation.converged;
  return fit;
}

}  // namespace dimfold
