// The cost model that picks a route for a shape.
#pragma once

#include "methods/pca/pca.h"

namespace dimfold {

struct Route {
  bool transposed;  // decompose X X' in place of X'X
  bool rounded;     // try the Gram matrix in int16 first
  // Passes over the data may spend this many operations before the Gram matrix takes over: 0 to
  // start with that, and infinite never to form it.
  double pass_budget;
};

Route choose_route(const View& x, bool weighted, const PcaOptions& options);

}  // namespace dimfold
