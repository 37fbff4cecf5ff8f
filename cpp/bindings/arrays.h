// NumPy arrays in and out. A bound function takes a View or a Vector, and returns any Eigen matrix.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "linalg/view.h"

namespace dimfold {

namespace py = pybind11;

// A compressed matrix, with the arrays that keep it alive.
struct SparseArrays {
  py::array starts, indices, values;
  Sparse matrix;
  bool canonical;
};

// Of a 2-D ndarray or a SparseArrays, without a copy.
View view_of(py::handle data);

// A float64 copy of a 1-D array, or an empty vector for None.
Vector vector_of(py::handle array);

// Null for the empty vector that None gives; else there must be one weight per row.
const double* row_weights(const Vector& weights, const View& data);

// The storage of a result that the caller provided. It must be writeable, aligned, C-contiguous, of
// this shape and apart from `data`.
void* checked_output(const py::array& out, Index rows, Index cols, const View& data);

void require(bool condition, const char* message);

// An array that owns what it shows.
template <class T, class Owner>
py::array adopt(Owner&& owner, std::vector<py::ssize_t> shape) {
  auto held = std::make_unique<Owner>(std::move(owner));
  const T* data = held->data();
  const py::capsule keeper(held.get(), [](void* p) { delete static_cast<Owner*>(p); });
  held.release();
  return py::array(py::dtype::of<T>(), std::move(shape), data, keeper);
}

// A new array of float32 or float64, which fill(Block<float> or Block<double>) fills.
template <class Fill>
py::array filled_array(Index rows, Index cols, bool single, const Fill& fill) {
  require(rows >= 0 && cols >= 0, "a size is negative");
  require_memory(double(rows) * double(cols) * (single ? 4 : 8));
  py::array out(single ? py::dtype::of<float>() : py::dtype::of<double>(), {rows, cols});
  if (single)
    fill(Block<float>(static_cast<float*>(out.mutable_data()), rows, cols, cols));
  else
    fill(Block<double>(static_cast<double*>(out.mutable_data()), rows, cols, cols));
  return out;
}

}  // namespace dimfold

namespace pybind11::detail {

template <>
struct type_caster<dimfold::View> {
  PYBIND11_TYPE_CASTER(dimfold::View, const_name("Data"));
  bool load(handle source, bool) { return value = dimfold::view_of(source), true; }
};

template <>
struct type_caster<dimfold::Vector> {
  PYBIND11_TYPE_CASTER(dimfold::Vector, const_name("Array"));
  bool load(handle source, bool) { return value = dimfold::vector_of(source), true; }
  static handle cast(dimfold::Vector vector, return_value_policy, handle) {
    const auto size = vector.size();
    return dimfold::adopt<double>(std::move(vector), {size}).release();
  }
};

template <class T>
struct type_caster<dimfold::Dense<T>> {
  PYBIND11_TYPE_CASTER(dimfold::Dense<T>, const_name("Array"));
  bool load(handle source, bool) {
    return value = dimfold::to_dense<T>(dimfold::view_of(source)), true;
  }
  static handle cast(dimfold::Dense<T> matrix, return_value_policy, handle) {
    const auto rows = matrix.rows(), cols = matrix.cols();
    return dimfold::adopt<T>(std::move(matrix), {rows, cols}).release();
  }
};

}  // namespace pybind11::detail
