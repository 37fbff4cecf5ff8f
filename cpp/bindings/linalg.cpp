#include <utility>

#include "bindings/module.h"
#include "bindings/state.h"
#include "linalg/operator.h"
#include "methods/power.h"
#include "methods/svd.h"

namespace dimfold {
namespace {

py::tuple bound_power_iteration(const View& data, Index count, double tolerance, Index max_steps,
                                const Run& run) {
  require(count >= 0 && count <= data.rows, "the count is out of range");
  const Eigenpairs pairs = run.execute(cost_of(data, 100.0 * count), [&] {
    return dominant_pairs(data, count, tolerance, max_steps);
  });
  return py::make_tuple(pairs.values, to_array(pairs.vectors.transpose(), false, run),
                        pairs.converged);
}

py::object bound_covariance(Moments& self, double ddof, bool single, bool consume, const Run& run) {
  const Index d = self.columns();
  const auto fill = [&](auto out) {
    run.execute(16.0 * d * d, [&] { self.covariance(ddof, out); });
  };
  if (single || !consume) return filled_array(d, d, single, fill);
  fill(Block<double>(self.scatter));
  return py::cast(std::exchange(self, Moments(1, false)).scatter);
}

void bind_moments(py::module_& module) {
  py::class_<Moments>(module, "Moments")
      .def(py::init<Index, bool>(), py::arg("columns"), py::arg("diagonal") = false)
      .def("update",
           [](Moments& self, const View& data, const Vector& weights, const Run& run) {
             require(data.cols == self.columns(), "the batch has the wrong width");
             run.execute(cost_of(data, data.cols), [&] {
               self.merge(measure(data, row_weights(weights, data),
                                  self.diagonal ? Detail::diagonal : Detail::exact));
             });
           })
      .def("merge", [](Moments& self, const Moments& other) { self.merge(other); })
      .def("copy", [](const Moments& self) { return self; })
      .def_property_readonly("columns", &Moments::columns)
      .def_readonly("rows", &Moments::rows)
      .def_readonly("weight", &Moments::weight)
      .def_property_readonly("mean", &Moments::mean)
      .def("deviations", &Moments::deviations)
      .def("covariance", &bound_covariance)
      .def("state", [](const Moments& self) { return state_of(self); })
      .def_static("from_state", &moments_from)
      .def_static("from_covariance", [](const View& matrix, const Run& run) {
        return run.execute(cost_of(matrix), [&] { return Moments::from_covariance(matrix); });
      });
}

}  // namespace

void bind_linalg(py::module_& module) {
  bind_moments(module);
  module.def("short_covariance", [](const View& data, double ddof, const Run& run) {
    require(data.rows > std::max(ddof, 0.0), "there are too few rows");
    require_memory(4.0 * data.cols * (data.cols + 2.0 * data.rows));
    py::array_t<float> out({data.cols, data.cols});
    const Block<float> matrix(out.mutable_data(), data.cols, data.cols, data.cols);
    run.execute(cost_of(data, data.cols), [&] { short_covariance(data, ddof, matrix); });
    return out;
  });
  module.def("power_iteration", &bound_power_iteration);
  module.def("svd", [](const View& data, Index count, bool single, const Run& run) {
    require(count >= 0, "the count is out of range");
    const Svd parts =
        run.execute(cost_of(data, data.cols), [&] { return svd(data, count, single); });
    return py::make_tuple(to_array(parts.left.transpose(), single, run), parts.values,
                          to_array(parts.right, single, run));
  });
  module.def("pseudo_inverse", [](const View& data, const Run& run) {
    return run.execute(cost_of(data, data.rows), [&] { return pseudo_inverse(data); });
  });
  module.def("scatter_product", [](const View& data, const Vector& weights, const Vector& mean,
                                   const View& block, const Run& run) {
    require(mean.size() == data.cols && block.rows == data.cols, "the shapes do not agree");
    View rows = data.centred(mean);
    if (row_weights(weights, data)) rows = rows.scaled_rows(weights.cwiseSqrt());
    return run.execute(cost_of(data, block.cols), [&] {
      return Matrix(scatter_operator(rows)(block.transposed()).transpose());
    });
  });
}

}  // namespace dimfold
