#include "methods/ica/ica.h"

#include "bindings/module.h"

namespace dimfold {
namespace {

Contrast contrast_named(const std::string& name) {
  return named<Contrast>(
      name, {{"logcosh", Contrast::logcosh}, {"exp", Contrast::exp}, {"cube", Contrast::cube}});
}

// `function` must outlive the result.
CustomContrast contrast_calling(py::handle function) {
  return [function](Matrix& sources) {
    const GilHeld held;
    const py::tuple result = function(to_array(sources, false));
    const View values = view_of(result[0]);
    Vector slopes = vector_of(result[1]);
    require(values.rows == sources.rows() && values.cols == sources.cols() &&
                slopes.size() == sources.rows(),
            "the contrast has the wrong shape");
    copy<double>(values, sources);
    return slopes;
  };
}

}  // namespace

void bind_ica(py::module_& module) {
  module.def("fit_ica", [](const View& data, bool single, Index count, bool whiten, bool deflation,
                           const py::object& contrast, double alpha, Index max_iter, double tol,
                           const Matrix& start, std::uint64_t seed, const Run& run) {
    require(data.rows > 0, "there is no data to fit");
    IcaOptions options{count, whiten, deflation, single, {}, alpha, {}, max_iter, tol, start, seed};
    if (py::isinstance<py::str>(contrast))
      options.contrast = contrast_named(contrast.cast<std::string>());
    else
      options.custom = contrast_calling(contrast);
    IcaFit fit =
        run.execute(cost_of(data, 100.0 * max_iter), [&] { return fit_ica(data, options); });
    return py::make_tuple(std::move(fit.unmixing), std::move(fit.patterns),
                          std::move(fit.whitening), std::move(fit.mean), fit.iterations,
                          fit.converged);
  });
}

}  // namespace dimfold
