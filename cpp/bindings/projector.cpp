// A type with CPython's vectorcall protocol. On one small vector, pybind11's dispatch alone would
// take longer than the whole call does here.
#include "bindings/maps.h"

// After Python.h, which it needs.
#include <structmember.h>

namespace dimfold {
namespace {

using Api = py::detail::npy_api;
using ArrayFields = py::detail::PyArray_Proxy;

struct Projector {
  PyObject base;
  vectorcallfunc vectorcall;
  const BoundMap* map;
  PyObject *map_owner, *delegate;
  int threads;
};

// Set at import, and never released.
Api* numpy;
PyObject *float32, *float64, *out_name;

const ArrayFields* as_array(PyObject* object) {
  return Py_TYPE(object) == numpy->PyArray_Type_ ? py::detail::array_proxy(object) : nullptr;
}

bool is_packed(const ArrayFields* array, int more_flags = 0) {
  const int flags = Api::NPY_ARRAY_C_CONTIGUOUS_ | Api::NPY_ARRAY_ALIGNED_ | more_flags;
  return (array->flags & flags) == flags;
}

// The result, or nothing if the call is not a plain one.
py::object apply_directly(const Projector& self, PyObject* input, PyObject* output) {
  const ArrayFields* x = as_array(input);
  if (!x || (x->descr != float32 && x->descr != float64) || x->nd < 1 || x->nd > 2) return {};
  const BoundMap& map = *self.map;
  const int last = x->nd - 1;
  const bool single = x->descr == float32, packed = is_packed(x);
  const Index rows = last ? x->dimensions[0] : 1, d = map.inputs(), k = map.outputs(),
              size = single ? 4 : 8;
  if (x->dimensions[last] != d) return {};

  py::object result;
  if (output == Py_None) {
    Py_intptr_t shape[] = {rows, k};
    Py_INCREF(x->descr);
    result = py::reinterpret_steal<py::object>(numpy->PyArray_NewFromDescr_(
        numpy->PyArray_Type_, x->descr, x->nd, shape + 1 - last, nullptr, nullptr, 0, nullptr));
    if (!result) throw py::error_already_set();
  } else {
    const ArrayFields* out = as_array(output);
    if (!out || !packed || out->descr != x->descr || out->nd != x->nd ||
        out->dimensions[last] != k || (last && out->dimensions[0] != rows) ||
        !is_packed(out, Api::NPY_ARRAY_WRITEABLE_) ||
        (out->data < x->data + rows * d * size && x->data < out->data + rows * k * size)) {
      return {};
    }
    result = py::reinterpret_borrow<py::object>(output);
  }
  char* z = py::detail::array_proxy(result.ptr())->data;
  if (rows == 1 && packed && d * k <= 1 << 20) {
    if (single ? map.apply_one(reinterpret_cast<const float*>(x->data), reinterpret_cast<float*>(z))
               : map.apply_one(reinterpret_cast<const double*>(x->data),
                               reinterpret_cast<double*>(z))) {
      return result;
    }
  }
  const View data(x->data, single ? Dtype::f32 : Dtype::f64, rows, d, last ? x->strides[0] : 0,
                  x->strides[last]);
  map.apply_to(data, z, single, Run{self.threads});
  return result;
}

PyObject* call(PyObject* object, PyObject* const* args, std::size_t flags, PyObject* keywords) {
  const auto& self = *reinterpret_cast<Projector*>(object);
  const Py_ssize_t positional = PyVectorcall_NARGS(flags);
  const Py_ssize_t count = positional + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
  const bool usual = positional >= 1 && count <= 2 &&
                     (count == positional || PyTuple_GET_ITEM(keywords, 0) == out_name);
  try {
    if (usual) {
      py::object result = apply_directly(self, args[0], count == 2 ? args[1] : Py_None);
      if (result) return result.release().ptr();
    }
    if (self.delegate == Py_None) Py_RETURN_NONE;
    const py::object method = py::handle(self.delegate).attr("call");
    return PyObject_Vectorcall(method.ptr(), args, positional, keywords);
  } catch (const std::exception&) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

PyObject* create(PyTypeObject* type, PyObject* args, PyObject*) {
  PyObject *map, *delegate;
  Py_ssize_t threads;
  if (!PyArg_ParseTuple(args, "O!nO", py::type::handle_of<BoundMap>().ptr(), &map, &threads,
                        &delegate))
    return nullptr;
  auto* self = reinterpret_cast<Projector*>(type->tp_alloc(type, 0));
  if (!self) return nullptr;
  self->vectorcall = call;
  self->map = py::handle(map).cast<const BoundMap*>();
  self->map_owner = Py_NewRef(map), self->delegate = Py_NewRef(delegate);
  self->threads = int(std::min<Py_ssize_t>(threads, kMaxThreads));
  return &self->base;
}

void destroy(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  Py_DECREF(reinterpret_cast<Projector*>(object)->map_owner);
  Py_DECREF(reinterpret_cast<Projector*>(object)->delegate);
  type->tp_free(object);
  Py_DECREF(type);
}

PyObject* delegated(PyObject* object, void* name) {
  return PyObject_GetAttrString(reinterpret_cast<Projector*>(object)->delegate,
                                static_cast<char*>(name));
}

PyObject* reduce(PyObject* object, PyObject*) {
  return PyObject_CallMethod(reinterpret_cast<Projector*>(object)->delegate, "__reduce__", nullptr);
}

}  // namespace

void bind_projector(py::module_& module) {
  numpy = &Api::get();
  float32 = py::dtype::of<float>().release().ptr(),
  float64 = py::dtype::of<double>().release().ptr();
  out_name = PyUnicode_InternFromString("out");
  const auto property = [](const char* name) {
    return PyGetSetDef{name, delegated, nullptr, nullptr, const_cast<char*>(name)};
  };
  static PyGetSetDef properties[] = {
      property("matrix"), property("offset"), property("inverse"), {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Projector, vectorcall), READONLY, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                         {Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_getset, properties},
                         {Py_tp_methods, methods},
                         {Py_tp_members, members},
                         {}};
  PyType_Spec spec{"dimfold._core.Projector", sizeof(Projector), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_IMMUTABLETYPE,
                   slots};
  const auto type = py::reinterpret_steal<py::object>(PyType_FromSpec(&spec));
  if (!type) throw py::error_already_set();
  module.attr("Projector") = type;
}

}  // namespace dimfold
