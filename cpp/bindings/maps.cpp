#include "bindings/maps.h"

#include "linalg/random.h"
#include "methods/random_projection.h"

namespace dimfold {

void BoundMap::apply_to(const View& data, void* out, bool single, const Run& run) const {
  const Index k = outputs();
  run.execute(cost_of(data, 2.0 * k), [&] {
    if (single)
      apply<float>(data, {static_cast<float*>(out), data.rows, k, k});
    else
      apply<double>(data, {static_cast<double*>(out), data.rows, k, k});
  });
}

void bind_maps(py::module_& module) {
  py::class_<BoundMap>(module, "AffineMap")
      .def(py::init<py::array, Vector, Vector, Vector, bool, bool>(), py::arg("matrix"),
           py::arg("centre") = py::none(), py::arg("bias") = py::none(),
           py::arg("spread") = py::none(), py::arg("half") = false, py::arg("normalize") = false)
      .def("apply",
           [](const BoundMap& self, const View& data, const py::array& out, const Run& run) {
             require(data.cols == self.inputs(), "the data has the wrong width");
             self.apply_to(data, checked_output(out, data.rows, self.outputs(), data),
                           out.itemsize() == 4, run);
           });
  module.def("reconstruction_errors", [](const View& data, const BoundMap& forward,
                                         const BoundMap& backward, bool single, const Run& run) {
    require(data.cols == forward.inputs() && data.cols == backward.outputs() &&
                forward.outputs() == backward.inputs(),
            "the maps do not fit the data");
    return by_row(data, single, cost_of(data, 4.0 * forward.outputs()), run,
                  [&](auto* out) { reconstruction_errors(data, forward, backward, out); });
  });

  module.def("gaussian_matrix", [](Index rows, Index columns, std::uint64_t seed, double scale,
                                   bool single, const Run& run) {
    return filled_array(rows, columns, single, [&](auto out) {
      run.execute(64.0 * rows * columns, [&] { fill_gaussian(out, seed, scale); });
    });
  });
  module.def("sparse_signs",
             [](Index rows, Index columns, double density, std::uint64_t seed, const Run& run) {
               auto m = run.execute(1e3 * rows * columns * density,
                                    [&] { return sparse_signs(rows, columns, density, seed); });
               const Index entries = m.values.size();
               return py::make_tuple(adopt<std::int64_t>(std::move(m.starts), {rows + 1}),
                                     adopt<std::int64_t>(std::move(m.indices), {entries}),
                                     adopt<double>(std::move(m.values), {entries}));
             });
  module.def("project_sparse", [](const View& data, const View& components, bool single,
                                  const Run& run) {
    require(components.sparse && components.sparse->by_rows && components.cols == data.cols &&
                !data.sparse,
            "the components do not fit the data");
    return filled_array(data.rows, components.rows, single, [&](auto out) {
      run.execute(cost_of(data, components.rows), [&] { project_sparse(data, components, out); });
    });
  });
}

}  // namespace dimfold
