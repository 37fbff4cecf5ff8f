// The cost model that picks a route for a shape.
#pragma once

#include "methods/pca/pca.h"

namespace dimfold {

struct Route {
  bool transposed;     // decompose X X' in place of X'X
  Index rounded_rows;  // the blocks in which to sum the Gram matrix in int16; 0 for float64
  // Passes over the data may spend this many operations before the Gram matrix takes over: 0 to
  // start with that, and infinite never to form it.
  double pass_budget = 0;
  bool transposed_passes = transposed;  // they are faster along the rows as they are stored
  bool single_passes = false;           // float32 may be tried
};

Route choose_route(const View& x, bool weighted, const PcaOptions& options);

}  // namespace dimfold
