// The count, mean and scatter (the sum of centred outer products) of a set of rows. Threads,
// batches and machines all combine their parts through `merge`.
#pragma once

#include "linalg/view.h"

namespace dimfold {

// So many rows are rounded as one block, unless fewer are asked for. The noise is in proportion.
constexpr Index kRoundedRows = 512;

struct Detail {
  enum Kind {
    diagonal,  // only each column's own scatter
    rounded,   // products in int16, four times as fast as float64; see `noise`
    exact,     // products in float64, or in exact integers for small whole numbers
  };
  Detail(Kind kind, Index rounded_rows = kRoundedRows) : kind(kind), rounded_rows(rounded_rows) {}

  Kind kind;
  Index rounded_rows;
};

struct Moments {
  Moments() = default;
  Moments(Index columns, bool diagonal);
  // With a mean of zero and a weight of 1.
  static Moments from_covariance(const View& matrix);

  bool diagonal = false;
  std::int64_t rows = 0;
  double weight = 0;
  // The mean is origin + offset. The origin is a row of the data, so the offset is small and exact.
  Vector origin, offset;
  // What follows describes the data times `unit`, a power of two that keeps squares in range.
  double unit = 1;
  Vector squares;  // the diagonal of the scatter, never rounded
  Matrix scatter;  // the lower triangle; empty while the weight is 0, or if `diagonal`
  // Empty if exact. Else the scatter is that of the data plus independent errors of zero mean,
  // whose variance in each column is at most this.
  Vector noise;

  Index columns() const { return origin.size(); }
  Vector mean() const { return origin + offset; }
  Vector deviations() const;  // with ddof 0; in range even where their squares are not
  template <class T>
  void covariance(double ddof, Block<T> out) const;  // `out` may be the scatter itself
  Moments of_columns(Index first, Index count) const;

  // Chan's formula. If it throws, nothing has changed.
  void merge(const Moments& other);
  void merge(Moments&& other);
};

// One pass over x, with no copy of it. `weights` is null, or one per row. NaN or infinity raises
// std::invalid_argument. To `center`, x must not be adjusted; without it the mean counts as zero.
Moments measure(const View& x, const double* weights, Detail detail, bool center = true);

// The moments of the columns of dense x and y side by side. Empty where the squares of either are
// out of range or not finite.
std::optional<Moments> measure_jointly(const View& x, const View& y, Detail detail);

// Whether a sample of x holds only small whole numbers, such as pixels or counts. `measure` then
// tries to sum it in exact integers, at the speed of Detail::rounded.
bool sums_as_whole(const View& x, bool weighted);

// The lower triangle of X X' from exact integer sums, where X is x less its mean row if `center`.
// Empty unless x holds only small whole numbers.
Matrix whole_row_products(const View& x, bool center);

// The `unit` for data whose deviations have about this magnitude.
inline double unit_for(double magnitude) {
  return magnitude > 1e-100 && magnitude < 1e100 ? 1 : unit_scale(magnitude);
}

// The covariance of a few long float32 rows. It is summed in float64 too, but a strip at a time.
void short_covariance(const View& x, double ddof, Block<float> out);

}  // namespace dimfold
