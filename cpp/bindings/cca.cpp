#include "bindings/module.h"

namespace dimfold {

void bind_cca(py::module_&) {}

}  // namespace dimfold
