#include "methods/cca/cca.h"

#include "bindings/module.h"

namespace dimfold {

void bind_cca(py::module_& module) {
  module.def("fit_cca", [](const View& x, bool x_single, double x_ridge, const View& y,
                           bool y_single, double y_ridge, Index count, bool scale, const Run& run) {
    CcaFit fit = run.execute(cost_of(x, x.cols + 2.0 * y.cols) + cost_of(y, y.cols), [&] {
      return fit_cca({x, x_single, x_ridge}, {y, y_single, y_ridge}, count, scale);
    });
    const auto parts = [](CcaDirections& side) {
      return py::make_tuple(std::move(side.mean), std::move(side.scale), std::move(side.weights),
                            std::move(side.rotations), std::move(side.loadings), side.rank);
    };
    return py::make_tuple(parts(fit.x), parts(fit.y), std::move(fit.correlations));
  });
}

}  // namespace dimfold
