#include "methods/autoencoder/autoencoder.h"

#include <numeric>

#include "bindings/maps.h"
#include "methods/autoencoder/network.h"

namespace dimfold {
namespace {

Activation activation_named(const std::string& name) {
  return named<Activation>(name, {{"identity", Activation::identity},
                                  {"relu", Activation::relu},
                                  {"elu", Activation::elu},
                                  {"tanh", Activation::tanh}});
}

std::vector<const AffineMap*> maps_of(const py::tuple& maps) {
  std::vector<const AffineMap*> result;
  for (const py::handle map : maps) result.push_back(&map.cast<const BoundMap&>());
  return result;
}

struct BoundNetwork : Network {
  BoundNetwork(py::tuple maps, const std::string& activation)
      : Network(maps_of(maps), activation_named(activation)), owner(std::move(maps)) {}
  py::tuple owner;
};

// The image of a plain vector of T, or None.
template <class T>
py::object apply_one(const Network& network, const py::array& x) {
  py::array_t<T> z(network.outputs());
  if (!network.apply_one(static_cast<const T*>(x.data()), z.mutable_data())) return py::none();
  return z;
}

py::object apply_if_plain(const BoundNetwork& self, py::handle input) {
  using Api = py::detail::npy_api;
  constexpr int kPacked = Api::NPY_ARRAY_C_CONTIGUOUS_ | Api::NPY_ARRAY_ALIGNED_;
  if (Py_TYPE(input.ptr()) != Api::get().PyArray_Type_) return py::none();
  const auto x = py::reinterpret_borrow<py::array>(input);
  if (x.ndim() != 1 || x.shape(0) != self.inputs() || (x.flags() & kPacked) != kPacked ||
      self.operations() > 4e6) {  // a longer call should let go of the GIL
    return py::none();
  }
  if (x.dtype().is(py::dtype::of<float>())) return apply_one<float>(self, x);
  return x.dtype().is(py::dtype::of<double>()) ? apply_one<double>(self, x) : py::none();
}

void bind_network(py::module_& module) {
  py::class_<BoundNetwork>(module, "Network")
      .def(py::init<py::tuple, const std::string&>())
      .def("apply_if_plain", &apply_if_plain)
      .def("apply",
           [](const BoundNetwork& self, const View& data, bool single, const Run& run) {
             require(data.cols == self.inputs(), "the data has the wrong width");
             return filled_array(data.rows, self.outputs(), single, [&](auto out) {
               run.execute(self.operations() * data.rows, [&] { self.apply(data, out); });
             });
           })
      .def("reconstruction_errors", [](const BoundNetwork& self, const View& data,
                                       const BoundNetwork& decoder, bool single, const Run& run) {
        require(data.cols == self.inputs() && data.cols == decoder.outputs() &&
                    self.outputs() == decoder.inputs(),
                "the networks do not fit the data");
        const auto fill = [&](auto out) {
          run.execute(2 * self.operations() * data.rows,
                      [&] { self.reconstruction_errors(data, decoder, out.data); });
        };
        return filled_array(1, data.rows, single, fill).reshape({data.rows});
      });
}

py::list arrays_of(const NetworkWeights& weights, bool single) {
  py::list arrays;
  for (const LayerWeights& layer : weights) arrays.append(to_array(layer, single));
  return arrays;
}

void bind_training(py::module_& module) {
  using Options = AutoencoderOptions;
  py::class_<Options>(module, "AutoencoderOptions")
      .def(py::init([](std::vector<Index> widths, const std::string& activation) {
        require(!widths.empty() && *std::min_element(widths.begin(), widths.end()) > 0,
                "every layer needs a unit");
        return Options{std::move(widths), activation_named(activation)};
      }))
      .def_readwrite("scale", &Options::scale)
      .def_readwrite("may_round", &Options::may_round)
      .def_readwrite("max_epochs", &Options::max_epochs)
      .def_readwrite("batch_size", &Options::batch_size)
      .def_readwrite("learning_rate", &Options::learning_rate)
      .def_readwrite("noise", &Options::noise)
      .def_readwrite("held_out", &Options::held_out)
      .def_readwrite("patience", &Options::patience)
      .def_readwrite("tol", &Options::tol)
      .def_readwrite("seed", &Options::seed);

  using Fit = AutoencoderFit;
  py::class_<Fit>(module, "AutoencoderFit")
      .def("weights", [](const Fit& self, bool single) { return arrays_of(self.weights, single); })
      .def_readonly("mean", &Fit::mean)
      .def_readonly("scale", &Fit::scale)
      .def_readonly("losses", &Fit::losses)
      .def_readonly("held_out_losses", &Fit::held_out_losses)
      .def_readonly("best_epoch", &Fit::best_epoch)
      .def_readonly("converged", &Fit::converged);

  module.def("fit_autoencoder", [](const View& data, const Options& options, const Run& run) {
    require(data.cols > 0 && options.batch_size > 0 && options.held_out >= 0 &&
                options.held_out < data.rows,
            "there is nothing to train on");
    return run.execute(kLong, [&] { return fit_autoencoder(data, options); });
  });
  module.def("autoencoder_gradient", [](const View& data, const py::list& layers,
                                        const std::string& activation, bool may_round) {
    NetworkWeights weights;
    Index width = data.cols;
    for (const py::handle layer : layers) {
      const LayerWeights& added = weights.emplace_back(to_dense<float>(view_of(layer)));
      require(width > 0 && added.rows() == width + 1, "the layers do not fit each other");
      width = added.cols();
    }
    require(data.rows > 0 && width == data.cols && !weights.empty() && weights.size() % 2 == 0,
            "the layers do not fit the data");
    std::vector<Index> rows(data.rows);
    std::iota(rows.begin(), rows.end(), Index{0});
    Trainer trainer(data, Vector::Ones(data.cols), weights, activation_named(activation), data.rows,
                    may_round);
    return arrays_of(trainer.gradient(rows.data(), data.rows), false);
  });
}

}  // namespace

void bind_autoencoder(py::module_& module) {
  bind_network(module);
  bind_training(module);
}

}  // namespace dimfold
