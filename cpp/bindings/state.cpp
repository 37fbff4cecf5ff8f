#include "bindings/state.h"

namespace dimfold {
namespace {

template <class T>
T finite_entry(const py::dict& state, const char* name) {
  if (!state.contains(name)) throw py::value_error(std::string("the stream lacks its ") + name);
  T value = state[name].cast<T>();
  if (!value.allFinite())
    throw py::value_error(std::string("the stream's ") + name + " is not finite");
  return value;
}

}  // namespace

py::dict state_of(const Moments& m) {
  Vector totals(4);
  totals << double(m.rows), m.weight, m.unit, double(m.diagonal);
  py::dict state(py::arg("totals") = totals, py::arg("origin") = m.origin,
                 py::arg("offset") = m.offset, py::arg("squares") = m.squares);
  if (m.scatter.size() == 0) return state;
  const Index d = m.columns();
  Vector triangle(d * (d + 1) / 2);
  for (Index i = 0; i < d; ++i) std::copy_n(&m.scatter(i, 0), i + 1, &triangle[i * (i + 1) / 2]);
  state["scatter"] = std::move(triangle);
  return state;
}

Moments moments_from(const py::dict& state) {
  const auto totals = finite_entry<Vector>(state, "totals");
  require(totals.size() == 4 && totals[0] >= (totals[1] > 0) && totals[0] < 0x1p62 &&
              totals[1] >= 0 && totals[2] > 0,
          "the stream's totals are out of range");
  Moments m;
  m.rows = std::int64_t(totals[0]), m.weight = totals[1], m.unit = totals[2],
  m.diagonal = totals[3] != 0;
  m.origin = finite_entry<Vector>(state, "origin");
  m.offset = finite_entry<Vector>(state, "offset");
  m.squares = finite_entry<Vector>(state, "squares");
  const Index d = m.columns();
  require(d > 0 && m.offset.size() == d && m.squares.size() == d && m.squares.minCoeff() >= 0,
          "the stream's arrays do not agree");
  if (m.diagonal || m.weight == 0) return m;
  const auto triangle = finite_entry<Vector>(state, "scatter");
  require(triangle.size() == d * (d + 1) / 2, "the stream's scatter has the wrong size");
  m.scatter = allocate(d, d);
  for (Index i = 0; i < d; ++i) std::copy_n(&triangle[i * (i + 1) / 2], i + 1, &m.scatter(i, 0));
  return m;
}

py::dict state_of(const Sketch& sketch) {
  py::dict state = state_of(sketch.moments);
  Vector flags(2);
  flags << double(sketch.center), double(sketch.oja);
  state["flags"] = flags;
  state["singular_values"] = sketch.singular_values;
  state["directions"] = sketch.directions;
  return state;
}

Sketch sketch_from(const py::dict& state) {
  Sketch sketch;
  sketch.moments = moments_from(state);
  sketch.singular_values = finite_entry<Vector>(state, "singular_values");
  sketch.directions = finite_entry<Matrix>(state, "directions");
  const auto flags = finite_entry<Vector>(state, "flags");
  const Index rank = sketch.directions.rows(), d = sketch.directions.cols();
  require(flags.size() == 2 && sketch.moments.diagonal && d == sketch.moments.columns() &&
              rank > 0 && rank <= d && sketch.singular_values.size() == rank &&
              sketch.singular_values.minCoeff() >= 0,
          "the stream's arrays do not agree");
  sketch.center = flags[0] != 0, sketch.oja = flags[1] != 0;
  return sketch;
}

}  // namespace dimfold
