#include "bindings/maps.h"
#include "methods/distances.h"
#include "methods/pca/probabilistic.h"
#include "methods/varimax.h"

namespace dimfold {
namespace {

py::array bound_squared_scores(const View& data, const BoundMap& whiten, bool single,
                               const Run& run) {
  require(data.cols == whiten.inputs(), "the map does not fit the data");
  return by_row(data, single, cost_of(data, 2.0 * whiten.outputs()), run,
                [&](auto* out) { squared_scores(data, whiten, out); });
}

py::array bound_log_densities(const View& data, const BoundMap& whiten, const BoundMap* colour,
                              const Vector& mean, const Vector& factors, double at_mean,
                              double residual_weight, double most_residual, bool single,
                              const Run& run) {
  const Index d = data.cols;
  require(d == whiten.inputs() &&
              (!colour || (d == colour->outputs() && whiten.outputs() == colour->inputs())) &&
              d == mean.size() && d == factors.size(),
          "the maps do not fit the data");
  const View standard = !colour ? data : data.centred(mean).scaled_columns(factors);
  const Density density{whiten, colour, standard, at_mean, residual_weight, most_residual};
  return by_row(data, single, cost_of(data, 4.0 * whiten.outputs()), run,
                [&](auto* out) { log_densities(data, density, out); });
}

py::array bound_model_covariance(const View& components, const Vector& deviations, double noise,
                                 const Vector& scale, bool inverse, const Run& run) {
  const Index d = components.cols;
  require(d > 0 && deviations.size() == components.rows && (scale.size() == 0 || scale.size() == d),
          "the arrays of the model do not agree");
  return filled_array(d, d, components.dtype == Dtype::f32, [&](auto out) {
    run.execute(cost_of(components, 2.0 * d) + 4.0 * d * d,
                [&] { model_covariance(components, deviations, noise, scale, inverse, out); });
  });
}

py::tuple bound_varimax(const View& loadings, bool normalize, double tolerance, Index max_sweeps,
                        const Run& run) {
  require(loadings.rows > 0 && loadings.cols > 0, "there are no loadings");
  Varimax found = run.execute(cost_of(loadings, 1000.0 * loadings.cols),
                              [&] { return varimax(loadings, normalize, tolerance, max_sweeps); });
  return py::make_tuple(std::move(found.rotated), std::move(found.rotation), found.converged);
}

}  // namespace

void bind_diagnostics(py::module_& module) {
  module.def("squared_scores", &bound_squared_scores);
  module.def("log_densities", &bound_log_densities);
  module.def("pair_distances", [](const View& data, const Run& run) {
    return run.execute(cost_of(data, data.rows), [&] { return pair_distances(data); });
  });
  module.def("model_covariance", &bound_model_covariance);
  module.def("varimax", &bound_varimax);
}

}  // namespace dimfold
