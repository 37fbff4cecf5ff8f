// The features of the cosine kernel: each row over its length. Rows of zeros stay.
#pragma once

#include "linalg/view.h"

namespace dimfold {

Matrix unit_rows(const View& x);

// The stored values of that matrix, for one that is compressed by rows.
Vector unit_row_values(const Sparse& x);

}  // namespace dimfold
