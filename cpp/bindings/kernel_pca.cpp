#include "methods/kernel_pca/kernel_pca.h"

#include "bindings/module.h"
#include "methods/kernel_pca/map.h"
#include "methods/unit_rows.h"
#include "runtime/machine.h"

namespace dimfold {
namespace {

Kernel make_kernel(const std::string& name, double gamma, double degree, double coef0,
                   double offset) {
  require(gamma >= 0 && degree >= 0, "the kernel is not valid");
  const auto kind = named<KernelKind>(name, {{"rbf", KernelKind::rbf},
                                             {"laplacian", KernelKind::laplacian},
                                             {"poly", KernelKind::poly},
                                             {"sigmoid", KernelKind::sigmoid}});
  return {kind, gamma, degree, coef0, offset};
}

KernelSolver kernel_solver_named(const std::string& name) {
  return named<KernelSolver>(name, {{"auto", KernelSolver::automatic},
                                    {"dense", KernelSolver::dense},
                                    {"krylov", KernelSolver::krylov},
                                    {"arpack", KernelSolver::krylov},
                                    {"randomized", KernelSolver::randomized}});
}

py::tuple tuple_of(Expansion map) {
  const Index count = map.landmarks.size();
  py::object landmarks = py::none();
  if (count) landmarks = adopt<Index>(std::move(map.landmarks), {count});
  return py::make_tuple(std::move(map.weights), std::move(map.centre), map.offset, landmarks);
}

py::tuple tuple_of(KernelFit fit) {
  return py::make_tuple(tuple_of(std::move(fit.map)), std::move(fit.values), std::move(fit.vectors),
                        fit.single, fit.iterations, fit.converged);
}

py::tuple tuple_of(Preimage fit) {
  return py::make_tuple(tuple_of(std::move(fit.map)), std::move(fit.mean));
}

template <class Body>
py::tuple fitted(const Run& run, const Body& body) {
  return tuple_of(run.execute(kLong, body));
}

template <class T>
void bind_map(py::module_& module, const char* name) {
  py::class_<KernelMap<T>>(module, name)
      .def(py::init([](const Kernel& kernel, const View& points, const View& weights,
                       const Vector& centre, const Vector& bias, const Run& run) {
        return run.execute(cost_of(points), [&] {
          return std::make_unique<KernelMap<T>>(kernel, points, weights, centre, bias);
        });
      }))
      .def("apply", [](const KernelMap<T>& self, const View& data, const Run& run) -> py::object {
        require(data.cols == self.inputs(), "the data has the wrong width");
        Dense<T> z = allocate<T>(data.rows, self.outputs());
        if (run.execute(self.row_cost() * data.rows, [&] { return self.apply(data, z); }))
          return py::cast(std::move(z));
        if (sizeof(T) == 8) throw KernelNotFinite();
        return py::none();
      });
}

}  // namespace

void bind_kernel_pca(py::module_& module) {
  py::class_<Kernel>(module, "Kernel").def(py::init(&make_kernel));
  py::class_<KernelOptions>(module, "KernelOptions")
      .def(py::init([](Index count, const std::string& solver, bool single, double tol,
                       Index max_iter, Index power_steps, Index landmarks, std::uint64_t seed,
                       double cache_bytes) {
             return KernelOptions{count,      kernel_solver_named(solver),
                                  single,     tol,
                                  max_iter,   power_steps,
                                  landmarks,  seed,
                                  cache_bytes};
           }),
           py::arg("count"), py::arg("solver"), py::arg("single"), py::arg("tol"),
           py::arg("max_iter"), py::arg("power_steps"), py::arg("landmarks"), py::arg("seed"),
           py::arg("cache_bytes"));
  bind_map<float>(module, "KernelMap32");
  bind_map<double>(module, "KernelMap64");
  module.def("usable_memory_bytes", &usable_memory_bytes);

  module.def("unit_rows", [](const View& x, const Run& run) -> py::object {
    if (!x.sparse) return py::cast(run.execute(cost_of(x), [&] { return unit_rows(x); }));
    require(x.sparse->by_rows, "the matrix must be compressed by rows");
    return py::cast(run.execute(cost_of(x), [&] { return unit_row_values(*x.sparse); }));
  });

  using Options = const KernelOptions&;
  module.def("fit_kernel_pca", [](const Kernel& kernel, const View& x, Options o, const Run& run) {
    return fitted(run, [&] { return fit_kernel_pca(kernel, x, o); });
  });
  module.def("fit_kernel_pca_to_matrix", [](const View& matrix, Options o, const Run& run) {
    return fitted(run, [&] { return fit_kernel_pca_to_matrix(matrix, o); });
  });
  module.def("fit_kernel_pca_to_features", [](const View& x, Options o, const Run& run) {
    return fitted(run, [&] { return fit_kernel_pca_to_features(x, o); });
  });
  module.def("fit_preimage", [](const Kernel& kernel, const View& scores, const View& x,
                                double alpha, Options o, const Run& run) {
    return fitted(run, [&] { return fit_preimage(kernel, scores, x, alpha, o); });
  });
  module.def("fit_preimage_to_matrix", [](const View& matrix, const View& x, double alpha,
                                          const Run& run) {
    return fitted(run, [&] { return fit_preimage_to_matrix(to_dense(matrix), x, alpha); });
  });
  module.def("fit_preimage_to_features",
             [](const View& features, const View& x, double alpha, const Run& run) {
               return fitted(run, [&] { return fit_preimage_to_features(features, x, alpha); });
             });
}

}  // namespace dimfold
