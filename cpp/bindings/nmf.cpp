#include "bindings/module.h"

namespace dimfold {

void bind_nmf(py::module_&) {}

}  // namespace dimfold
