#include "bindings/module.h"

#include <unistd.h>

#include "kernels/dispatch.h"
#include "linalg/peak.h"
#include "runtime/machine.h"

// threadpoolctl recognises the library by this symbol.
extern "C" __attribute__((visibility("default"))) int dimfold_threads() {
  return dimfold::default_threads();
}

namespace dimfold {
namespace {

thread_local PyThreadState* released_state = nullptr;

void take_gil() {
  try {
    PyEval_RestoreThread(std::exchange(released_state, nullptr));
  } catch (...) {
    // Python ends a daemon thread here at exit, by unwinding it. That would abort the process.
    for (;;) pause();
  }
}

void bind_runtime(py::module_& module) {
  py::class_<Run>(module, "Run")
      .def(py::init([](Index threads, py::object progress) {
             return Run{int(std::min<Index>(threads, kMaxThreads)), std::move(progress)};
           }),
           py::arg("threads") = 0, py::arg("progress") = py::none());
  module.def("default_threads", &default_threads);
  module.def("set_default_threads", [](Index threads) {
    set_default_threads(int(std::min<Index>(threads, kMaxThreads)));
  });
  module.def("cgroup_cpu_quota", &cgroup_cpu_quota);
  module.def("limit_instruction_set", &limit_instruction_set);
  module.def("peak_rates", &peak_rates);
  module.def("build_info", [] {
    py::list available;
    for (const Kernels* set : available_kernels()) available.append(set->name);
    const auto eigen =
        py::str("{}.{}.{}").format(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
    return py::dict(py::arg("isa") = kernels().name, py::arg("available_isas") = available,
                    py::arg("compiler") = DIMFOLD_COMPILER, py::arg("eigen") = eigen);
  });
}

}  // namespace

GilReleased::GilReleased(bool release) : outer_(released_state) {
  if (release && !outer_) released_state = PyEval_SaveThread();
}

GilReleased::~GilReleased() {
  if (released_state && !outer_) take_gil();
}

GilHeld::GilHeld() : taken_(released_state) {
  if (taken_) take_gil();
}

GilHeld::~GilHeld() {
  if (taken_) released_state = PyEval_SaveThread();
}

void Run::poll(const char* stage, double done) const {
  const GilHeld held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  if (!progress.is_none()) progress(stage, done);
}

}  // namespace dimfold

PYBIND11_MODULE(_core, module) {
  using namespace dimfold;
  bind_runtime(module);
  bind_arrays(module);
  bind_linalg(module);
  bind_pca(module);
  bind_maps(module);
  bind_projector(module);
  bind_kernel_pca(module);
  bind_diagnostics(module);
  bind_ica(module);
  bind_cca(module);
  bind_nmf(module);
  bind_tsne(module);
  bind_autoencoder(module);
}
