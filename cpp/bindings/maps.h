#pragma once

#include "bindings/module.h"
#include "linalg/affine.h"

namespace dimfold {

// An affine map, with the array that keeps its matrix alive.
struct BoundMap : AffineMap {
  BoundMap(py::array matrix, Vector centre, Vector bias, Vector spread, bool half, bool normalize)
      : AffineMap(view_of(matrix), std::move(centre), std::move(bias), std::move(spread), half,
                  normalize),
        owner(std::move(matrix)) {}

  // `out` is C-contiguous.
  void apply_to(const View& data, void* out, bool single, const Run& run) const;

  py::array owner;
};

}  // namespace dimfold
