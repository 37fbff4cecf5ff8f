#include "methods/nmf/nmf.h"

#include "bindings/module.h"

namespace dimfold {
namespace {

NmfStart start_named(const std::string& name) {
  return named<NmfStart>(name, {{"nndsvd", NmfStart::nndsvd},
                                {"nndsvda", NmfStart::nndsvda},
                                {"nndsvdar", NmfStart::nndsvdar},
                                {"random", NmfStart::random},
                                {"custom", NmfStart::given}});
}

NmfOptions make_options(double beta, bool multiplicative, std::pair<double, double> on_w,
                        std::pair<double, double> on_h, bool gaps, bool single, bool shuffle,
                        double tol, Index max_iter) {
  require(multiplicative || beta == 2, "HALS needs the Frobenius loss");
  require(max_iter > 0, "max_iter must be positive");
  NmfOptions o;
  o.beta = beta, o.multiplicative = multiplicative, o.gaps = gaps, o.single = single;
  o.on_w = {on_w.first, on_w.second}, o.on_h = {on_h.first, on_h.second};
  o.shuffle = shuffle, o.tol = tol, o.max_iter = max_iter;
  return o;
}

py::tuple bound_fit(const View& data, NmfOptions options, Index rank, const std::string& start,
                    std::uint64_t seed, const std::optional<std::pair<View, View>>& given,
                    const Run& run) {
  options.rank = rank, options.start = start_named(start), options.seed = seed;
  require(rank > 0 && data.rows > 0 && data.cols > 0, "a size is not positive");
  require(bool(given) == (options.start == NmfStart::given), "only a custom start takes factors");
  require(!given || (given->first.rows == data.rows && given->first.cols == rank &&
                     given->second.rows == rank && given->second.cols == data.cols),
          "the factors have the wrong shape");
  const NmfFit fit = run.execute(cost_of(data, 4.0 * rank * options.max_iter), [&] {
    if (!given) return fit_nmf(data, options, {});
    return fit_nmf(data, options, {to_dense(given->first.transposed()), to_dense(given->second)});
  });
  return py::make_tuple(to_array(fit.components, options.single, run), fit.iterations,
                        fit.converged);
}

py::tuple bound_scores(const View& data, const View& components, const NmfOptions& options,
                       bool with_error, const Run& run) {
  require(components.rows > 0 && components.cols > 0 && components.cols == data.cols,
          "the components have the wrong shape");
  const NmfScores scores = run.execute(cost_of(data, 100.0 * components.rows), [&] {
    Call::report("solving for W", 0);
    return nmf_scores(data, components, options, with_error);
  });
  return py::make_tuple(to_array(scores.w.transpose(), options.single, run), scores.error,
                        scores.converged);
}

}  // namespace

void bind_nmf(py::module_& module) {
  py::class_<NmfOptions>(module, "NmfOptions")
      .def(py::init(&make_options), py::arg("beta"), py::arg("multiplicative"), py::arg("on_w"),
           py::arg("on_h"), py::arg("gaps"), py::arg("single"), py::arg("shuffle"), py::arg("tol"),
           py::arg("max_iter"));
  module.def("fit_nmf", &bound_fit);
  module.def("nmf_scores", &bound_scores);
}

}  // namespace dimfold
