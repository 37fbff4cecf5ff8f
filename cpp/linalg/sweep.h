// Products of a few vectors with a matrix that is read in place: a copy would cost as much again.
#pragma once

#include "linalg/view.h"

namespace dimfold {

// For a tile of T that needs no shift.
template <class T>
Sweep<T> plain_sweep(const View& tile, T* by_row, Block<T> by_column);

// Whether x is stored as T or float, in rows that are long enough, and is at most shifted.
template <class T>
bool is_sweepable(const View& x);

// Whether a pass has to fetch x from beyond the last cache, or from a share of it that others use.
inline bool is_distant(const View& x) { return double(x.rows) * x.cols * size_of(x.dtype) > 12e6; }

// out = in X'X, with one vector in each row.
template <class T>
class SweptScatter {
 public:
  explicit SweptScatter(const View& x);
  void operator()(const View& in, Block<double> out) const;

 private:
  using Values = Eigen::Matrix<T, Eigen::Dynamic, 1>;
  struct Part;

  void add_rows(Index first, Index last, Block<T> vectors, const Values& along_q, Part& part) const;

  View x_;
  // The shift is high + p q', where `high` is exact in T and the rest is below its rounding.
  Values high_, p_;
  Vector q_;
};

}  // namespace dimfold
