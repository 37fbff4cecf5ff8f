#include "bindings/module.h"

namespace dimfold {

void bind_ica(py::module_&) {}

}  // namespace dimfold
