#include "bindings/module.h"

namespace dimfold {

void bind_tsne(py::module_&) {}

}  // namespace dimfold
