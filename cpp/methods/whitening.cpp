#include "methods/whitening.h"

namespace dimfold {

PcaFit whitening_components(const View& x, Index count, bool single, bool scale) {
  PcaOptions options;
  options.count = count, options.single = single, options.scale = scale, options.whiten = true;
  PcaFit fit = fit_pca(x, nullptr, options);

  // Rounding gives a null direction some variance, in step with the mean square of each column.
  // PCA must report that where it is above its floor; whitening must not magnify it.
  const double epsilon = input_error(single), unit = unit_scale(fit.norm);
  const double mean_factor = epsilon * std::sqrt(fit.weight) * unit;
  Vector noise = (scale ? fit.mean.cwiseQuotient(fit.scale) : fit.mean) * mean_factor;
  noise = noise.cwiseAbs2().cwiseMin(1e300);
  const Index found = fit.components.rows();
  for (Index i = 0; i < found; ++i) {
    noise += square(epsilon * fit.singular_values[i] * unit) *
             fit.components.row(i).cwiseAbs2().transpose();
  }
  Index kept = 0;
  for (Index i = 0; i < found; ++i) {
    const double value = fit.singular_values[i];
    if (square(value * unit) <= fit.components.row(i).cwiseAbs2().dot(noise)) continue;
    fit.components.row(kept) = fit.components.row(i);
    fit.singular_values[kept++] = value;
  }
  fit.components.conservativeResize(kept, x.cols);
  fit.singular_values.conservativeResize(kept);
  return fit;
}

}  // namespace dimfold
