#include "bindings/module.h"

namespace dimfold {

void bind_diagnostics(py::module_&) {}

}  // namespace dimfold
