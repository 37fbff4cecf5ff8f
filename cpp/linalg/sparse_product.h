// Products with a sparse left factor, which is centred implicitly. Callers use `multiply`.
#pragma once

#include "linalg/view.h"

namespace dimfold {

// Whether the view is sparse and no line is cut short.
inline bool has_whole_lines(const View& x) {
  return x.sparse && x.sparse->length == (x.sparse->by_rows ? x.cols : x.rows);
}

// A B goes to C, or to its transpose. The sums are in float64.
template <class T>
void multiply_sparse(const View& a, const View& b, Block<T> c, bool transpose, Update update);

}  // namespace dimfold
