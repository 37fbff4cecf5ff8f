#include "methods/unit_rows.h"

#include "runtime/parallel.h"

namespace dimfold {
namespace {

// Row i of `values` runs from start(i) to start(i + 1).
template <class Start>
void normalize_rows(double* values, Index rows, const Start& start) {
  parallel_ranges(rows, 256, 16.0 * start(rows), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      Eigen::Map<Vector> row(values + start(i), start(i + 1) - start(i));
      if (row.size() == 0) continue;
      row *= unit_scale(row.cwiseAbs().maxCoeff());  // 1 / length overflows for a subnormal row
      row *= inverse_length(row);
    }
  });
}

}  // namespace

Matrix unit_rows(const View& x) {
  Matrix rows = to_dense(x);
  normalize_rows(rows.data(), x.rows, [&](Index i) { return i * x.cols; });
  return rows;
}

Vector unit_row_values(const Sparse& x) {
  Vector values = Vector::Zero(x.start(x.lines.lines));
  for (Index entry = x.start(0); entry < values.size(); ++entry) values[entry] = x.value(entry);
  normalize_rows(values.data(), x.lines.lines, [&](Index i) { return x.start(i); });
  return values;
}

}  // namespace dimfold
