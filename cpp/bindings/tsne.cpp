#include "methods/tsne/tsne.h"

#include "bindings/module.h"

namespace dimfold {
namespace {

using namespace tsne;

Metric metric_named(const std::string& name) {
  return named<Metric>(name, {{"euclidean", Metric::euclidean},
                              {"cosine", Metric::cosine},
                              {"precomputed", Metric::precomputed}});
}

}  // namespace

void bind_tsne(py::module_& module) {
  py::class_<Neighbourhood>(module, "TsneNeighbourhood")
      .def(py::init([](const std::string& metric, Index count, double perplexity) {
        return Neighbourhood{metric_named(metric), count, perplexity};
      }));
  py::class_<tsne::Options>(module, "TsneOptions")
      .def(py::init<double, double, double, double, Index, Index, double>(),
           py::arg("exaggeration"), py::arg("early_rate"), py::arg("late_rate"), py::arg("angle"),
           py::arg("max_iter"), py::arg("patience"), py::arg("min_gradient"));

  module.def("tsne_random_start", &random_start);
  module.def("tsne_principal_start", [](const View& data, Index axes, const Run& run) {
    require(axes > 0, "a map needs an axis");
    return run.execute(kLong, [&] { return principal_start(data, axes); });
  });
  module.def("fit_tsne", [](const View& data, const Neighbourhood& near, const View& start,
                            const tsne::Options& options, const Run& run) {
    auto fit = run.execute(kLong, [&] { return optimise(near.joint(data), start, options); });
    return std::tuple(std::move(fit.map), fit.divergence, fit.iterations);
  });
  module.def("tsne_place", [](const View& data, const View& queries, const Neighbourhood& near,
                              const View& map, double angle, const Run& run) {
    const Index known = near.metric == Metric::precomputed ? queries.cols : data.rows;
    require(known == map.rows, "the map must have a point per training sample");
    return run.execute(kLong, [&] {
      return place(neighbours_among(data, queries, near.metric, near.count), map, near.perplexity,
                   angle);
    });
  });

  // Single stages, for tests and benchmarks.
  module.def("tsne_neighbours", [](const View& data, const Neighbourhood& near, const Run& run) {
    auto found =
        run.execute(kLong, [&] { return neighbours_within(data, near.metric, near.count); });
    return adopt<std::int32_t>(std::move(found.indices), {data.rows, near.count});
  });
  module.def("tsne_gradient", [](const View& data, const Neighbourhood& near, const View& map,
                                 double angle, const Run& run) {
    return run.execute(kLong, [&] { return gradient_at(near.joint(data), map, angle); });
  });
}

}  // namespace dimfold
