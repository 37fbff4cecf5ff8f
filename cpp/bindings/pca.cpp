#include "methods/pca/pca.h"

#include "bindings/module.h"
#include "bindings/state.h"
#include "methods/pca/impute.h"

namespace dimfold {
namespace {

struct Options : PcaOptions {
  bool impute = false;
};

struct Fit : PcaFit {
  bool single;
};

void bind_options(py::module_& module) {
  py::class_<Options>(module, "PcaOptions")
      .def(py::init<>())
      .def_readwrite("count", &Options::count)
      .def_readwrite("fraction", &Options::fraction)
      .def_readwrite("mle", &Options::mle)
      .def_readwrite("center", &Options::center)
      .def_readwrite("scale", &Options::scale)
      .def_readwrite("ddof", &Options::ddof)
      .def_readwrite("single", &Options::single)
      .def_readwrite("whiten", &Options::whiten)
      .def_readwrite("leftover", &Options::leftover)
      .def_readwrite("impute", &Options::impute)
      .def_readwrite("tol", &Options::tol)
      .def_readwrite("max_iter", &Options::max_iter)
      .def_readwrite("seed", &Options::seed)
      .def_readwrite("oversamples", &Options::oversamples)
      .def_readwrite("power_steps", &Options::power_steps)
      .def_readwrite("batch_size", &Options::batch_size)
      .def_property(
          "solver", [](const Options& self) { return name_of(self.solver); },
          [](Options& self, const std::string& name) { self.solver = solver_named(name); });

  py::class_<Fit>(module, "PcaFit")
      .def_property_readonly("components",
                             [](const Fit& self) { return to_array(self.components, self.single); })
      .def_property_readonly(
          "scale",
          [](const Fit& self) { return self.scale.size() ? py::cast(self.scale) : py::none(); })
      .def_property_readonly("solver", [](const Fit& self) { return name_of(self.solver); })
      .def_readonly("singular_values", &Fit::singular_values)
      .def("variances", &Fit::variances)
      .def("shares", &Fit::shares)
      .def_readonly("mean", &Fit::mean)
      .def_readonly("leftover", &Fit::leftover)
      .def_readonly("norm", &Fit::norm)
      .def_readonly("weight", &Fit::weight)
      .def_readonly("iterations", &Fit::iterations)
      .def_readonly("converged", &Fit::converged);
}

void bind_sketch(py::module_& module) {
  py::class_<Sketch>(module, "Sketch")
      .def(py::init<Index, Index, bool, bool, std::uint64_t>())
      .def("update",
           [](Sketch& self, const View& data, const Vector& weights, const Run& run) {
             require(data.cols == self.moments.columns(), "the batch has the wrong width");
             run.execute(cost_of(data, 1000),
                         [&] { self.update(data, row_weights(weights, data)); });
           })
      .def_property_readonly("moments", [](const Sketch& self) { return self.moments; })
      .def("fit",
           [](const Sketch& self, const Options& options, const Run& run) {
             return run.execute(kLong, [&] { return Fit{self.fit(options), options.single}; });
           })
      .def("state", [](const Sketch& self) { return state_of(self); })
      .def_static("from_state", &sketch_from);
}

}  // namespace

void bind_pca(py::module_& module) {
  bind_options(module);
  bind_sketch(module);
  module.def("fit_pca",
             [](const View& data, const Vector& weights, const Options& options, const Run& run) {
               return run.execute(cost_of(data, options.impute ? 1e4 : 8.0 * data.cols), [&] {
                 const double* by_row = row_weights(weights, data);
                 return Fit{options.impute ? fit_pca_around_gaps(data, by_row, options)
                                           : fit_pca(data, by_row, options),
                            options.single};
               });
             });
  py::reinterpret_borrow<py::class_<Moments>>(module.attr("Moments"))
      .def("fit", [](const Moments& self, const Options& options, const Run& run) {
        return run.execute(1000.0 * self.scatter.size(),
                           [&] { return Fit{fit_pca(self, options), options.single}; });
      });
  module.def("fit_pca_to_operator", [](const Moments& diagonal, const py::function& product,
                                       const Options& options, const Run& run) {
    const auto apply = [&](const View& in, Block<double> out) {
      const GilHeld held;
      const py::object result = product(to_array(in.transposed(), false));
      const View image = view_of(result).transposed();
      require(image.rows == out.rows && image.cols == out.cols, "the product has the wrong shape");
      copy(image, out);
    };
    const Operator scatter{diagonal.columns(), apply, 1e12};
    return run.execute(kLong,
                       [&] { return Fit{fit_pca(diagonal, scatter, options), options.single}; });
  });
  module.def("fill_gaps", [](const View& data, const Matrix& components, const Vector& shares,
                             const Vector& mean, const Vector& scale, const Run& run) {
    return run.execute(cost_of(data, components.rows()),
                       [&] { return fill_gaps(data, components, shares, mean, scale); });
  });
}

}  // namespace dimfold
