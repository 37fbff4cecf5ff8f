#include "bindings/module.h"

namespace dimfold {

void bind_kernel_pca(py::module_&) {}

}  // namespace dimfold
