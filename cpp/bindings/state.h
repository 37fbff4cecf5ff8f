// Streams as plain float64 arrays. These are part of the model format.
#pragma once

#include "bindings/arrays.h"
#include "methods/pca/sketch.h"

namespace dimfold {

py::dict state_of(const Moments& moments);
py::dict state_of(const Sketch& sketch);

// Both raise ValueError for arrays that do not belong together.
Moments moments_from(const py::dict& state);
Sketch sketch_from(const py::dict& state);

}  // namespace dimfold
