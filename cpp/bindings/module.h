// What every binding shares. A binding makes views, and then one core call under Run::execute.
#pragma once

#include "bindings/arrays.h"
#include "runtime/call.h"

namespace dimfold {

// Lets go of the GIL, or takes it back, for a scope.
class GilReleased {
 public:
  explicit GilReleased(bool release = true);
  ~GilReleased();
  GilReleased(const GilReleased&) = delete;

 private:
  PyThreadState* outer_;
};

class GilHeld {
 public:
  GilHeld();
  ~GilHeld();
  GilHeld(const GilHeld&) = delete;

 private:
  bool taken_;
};

struct Run {
  int threads = 0;
  py::object progress = py::none();

  // Calls body() with these threads. Unless it has only a few `operations`, it runs without the
  // GIL, so it must not touch Python objects. Ctrl-C ends it by an exception.
  template <class Body>
  auto execute(double operations, const Body& body) const {
    const Call call(threads, [this](const char* stage, double done) { poll(stage, done); });
    const GilReleased released(operations > 1e6);
    return body();
  }

 private:
  void poll(const char* stage, double done) const;
};

// The operations of a job that is always long enough to let go of the GIL.
constexpr double kLong = 1e12;

// The value that Python calls by this name.
template <class Enum>
Enum named(const std::string& name, std::initializer_list<std::pair<const char*, Enum>> values) {
  for (const auto& [known, value] : values) {
    if (name == known) return value;
  }
  throw std::invalid_argument("'" + name + "' is not among the choices");
}

// About the operations of a job that spends `per_element` on each element.
inline double cost_of(const View& data, double per_element = 0) {
  return double(data.rows) * double(data.cols) * (per_element + 16);
}

// A copy in float32 or float64, made with the threads of the run.
inline py::array to_array(const View& from, bool single, const Run& run = {1}) {
  return filled_array(from.rows, from.cols, single,
                      [&](auto out) { run.execute(cost_of(from), [&] { copy(from, out); }); });
}

// A new array with one number for each row of the data, which fill(float* or double*) fills.
template <class Fill>
py::array by_row(const View& data, bool single, double operations, const Run& run,
                 const Fill& fill) {
  const auto compute = [&](auto out) { run.execute(operations, [&] { fill(out.data); }); };
  return filled_array(1, data.rows, single, compute).reshape({data.rows});
}

void bind_arrays(py::module_& module);
void bind_linalg(py::module_& module);
void bind_pca(py::module_& module);
void bind_maps(py::module_& module);
void bind_projector(py::module_& module);
void bind_kernel_pca(py::module_& module);
void bind_diagnostics(py::module_& module);
void bind_ica(py::module_& module);
void bind_cca(py::module_& module);
void bind_nmf(py::module_& module);
void bind_tsne(py::module_& module);
void bind_autoencoder(py::module_& module);

}  // namespace dimfold
