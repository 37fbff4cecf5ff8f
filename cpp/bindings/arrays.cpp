#include "bindings/arrays.h"

#include "bindings/module.h"

namespace dimfold {
namespace {

Dtype dtype_of(const py::dtype& dtype) {
  const char order = dtype.byteorder(), kind = dtype.kind();
  require(order == '=' || order == '|' || order == (PY_LITTLE_ENDIAN ? '<' : '>'),
          "the array is not in native byte order");
  const Index size = dtype.itemsize();
  if (kind == 'f' && size <= 8) return size == 8 ? Dtype::f64 : size == 4 ? Dtype::f32 : Dtype::f16;
  if (kind == 'b' || kind == 'u' || kind == 'i') {
    return Dtype(int(Dtype::u8) + 2 * __builtin_ctzl(size) + (kind == 'i'));
  }
  require(size == 2 && dtype.attr("name").cast<std::string>() == "bfloat16",
          "the dtype is not real");
  return Dtype::bf16;
}

bool is_packed(const py::array& array) {
  return (array.flags() & py::array::c_style) &&
         reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() == 0;
}

SparseArrays make_sparse(py::array starts, py::array indices, py::array values,
                         std::pair<Index, Index> shape, bool by_rows) {
  for (const py::array& part : {starts, indices, values}) {
    require(part.ndim() == 1 && is_packed(part),
            "the arrays of a sparse matrix must be contiguous");
  }
  const Dtype index = dtype_of(starts.dtype()), value = dtype_of(values.dtype());
  require((index == Dtype::i32 || index == Dtype::i64) && dtype_of(indices.dtype()) == index &&
              (value == Dtype::f32 || value == Dtype::f64),
          "the arrays of a sparse matrix have the wrong dtype");
  const auto [lines, length] = by_rows ? shape : std::pair(shape.second, shape.first);
  require(lines >= 0 && length >= 0 && starts.size() == lines + 1,
          "the sparse matrix is malformed: indptr does not match its shape");
  const Sparse matrix{{starts.data(), indices.data(), values.data(), index == Dtype::i64,
                       value == Dtype::f64, 0, lines},
                      0,
                      length,
                      by_rows};
  const Index stored = std::min(indices.size(), values.size());
  const bool canonical = Run{1}.execute(16.0 * stored, [&] { return matrix.validate(stored); });
  return {starts, indices, values, matrix, canonical};
}

}  // namespace

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

View view_of(py::handle data) {
  if (!py::isinstance<py::array>(data)) {
    if (!py::isinstance<SparseArrays>(data)) throw py::type_error("expected an array");
    const auto& arrays = data.cast<const SparseArrays&>();
    require(arrays.canonical, "the sparse matrix has unsorted or repeated indices");
    return View(arrays.matrix);
  }
  const auto array = py::reinterpret_borrow<py::array>(data);
  require(array.ndim() == 2, "expected a 2-D array");
  return {array.data(),   dtype_of(array.dtype()), array.shape(0),
          array.shape(1), array.strides(0),        array.strides(1)};
}

Vector vector_of(py::handle source) {
  if (source.is_none()) return {};
  const py::array_t<double, py::array::c_style | py::array::forcecast> array(
      py::reinterpret_borrow<py::object>(source));
  require(array.ndim() == 1, "expected a 1-D array");
  Vector vector(array.size());
  std::copy_n(reinterpret_cast<const char*>(array.py::array::data()), array.nbytes(),
              reinterpret_cast<char*>(vector.data()));
  return vector;
}

const double* row_weights(const Vector& weights, const View& data) {
  if (weights.size() == 0) return nullptr;
  require(weights.size() == data.rows, "there must be one weight per row");
  return weights.data();
}

void* checked_output(const py::array& out, Index rows, Index cols, const View& data) {
  require(out.ndim() == 2 && out.shape(0) == rows && out.shape(1) == cols,
          "out has the wrong shape");
  const Dtype dtype = dtype_of(out.dtype());
  require(dtype == Dtype::f32 || dtype == Dtype::f64, "out must be float32 or float64");
  require(out.writeable(), "out is read-only");
  require(is_packed(out), "out must be aligned and C-contiguous");
  const auto begin = reinterpret_cast<Index>(out.data());
  const auto apart = [&](const void* start, Index below, Index above) {
    const auto at = reinterpret_cast<Index>(start);
    return out.size() == 0 || at + above <= begin || at + below >= begin + out.nbytes();
  };
  const Index down = (data.rows - 1) * data.row_bytes, across = (data.cols - 1) * data.col_bytes;
  const Index size = size_of(data.dtype), zero = 0;
  require(data.sparse ? apart(data.sparse->lines.values, 0,
                              data.sparse->start(data.sparse->lines.lines) * size)
                      : apart(data.data, std::min(down, zero) + std::min(across, zero),
                              std::max(down, zero) + std::max(across, zero) + size),
          "out overlaps the input");
  return const_cast<void*>(out.data());
}

void bind_arrays(py::module_& module) {
  py::class_<SparseArrays>(module, "Sparse")
      .def(py::init(&make_sparse))
      .def_readonly("canonical", &SparseArrays::canonical)
      .def_property_readonly("shape", [](const SparseArrays& self) {
        const View view(self.matrix);
        return std::pair(view.rows, view.cols);
      });
  module.def("require_finite", [](const View& data, const Run& run) {
    if (data.dtype <= Dtype::bf16) run.execute(cost_of(data), [&] { require_finite(data); });
  });
}

}  // namespace dimfold
