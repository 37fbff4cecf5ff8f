#include "bindings/module.h"

namespace dimfold {

void bind_autoencoder(py::module_&) {}

}  // namespace dimfold
