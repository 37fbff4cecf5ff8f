// Sums over pairs of very sparse rows, which visit only the columns that both rows fill.
#pragma once

#include <numeric>
#include <vector>

#include "linalg/view.h"

namespace dimfold {

// Lists of (position, value), one after another.
template <class T>
struct Entries {
  struct Entry {
    Index position;
    T value;
  };
  std::vector<Index> starts;
  std::vector<Entry> entries;

  // The non-zeros in each row of an unadjusted x, times `unit`.
  void assign(const View& x, double unit) {
    starts.assign(1, 0), entries.clear();
    const bool compressed = x.sparse && x.sparse->by_rows;
    std::vector<double> row(compressed ? 0 : padded_stride<double>(x.cols));
    for (Index i = 0; i < x.rows; ++i, starts.push_back(entries.size())) {
      if (compressed) {
        for (Index e = x.sparse->start(i), end = x.sparse->start(i + 1); e < end; ++e)
          entries.push_back({x.sparse->index(e), T(x.sparse->value(e) * unit)});
        continue;
      }
      x.load(i, 0, 1, x.cols, row.data(), row.size());
      for (Index j = 0; j < x.cols; ++j) {
        if (row[j] != 0) entries.push_back({j, T(row[j] * unit)});
      }
    }
  }

  Entries transposed(Index length) const {
    Entries result{std::vector<Index>(length + 1), std::vector<Entry>(entries.size())};
    for (const Entry& entry : entries) ++result.starts[entry.position];
    std::partial_sum(result.starts.begin(), result.starts.end(), result.starts.begin());
    for (Index i = Index(starts.size()) - 2; i >= 0; --i) {
      for (const Entry* e = begin(i); e < begin(i + 1); ++e)
        result.entries[--result.starts[e->position]] = {i, e->value};
    }
    return result;
  }

  const Entry* begin(Index list) const { return entries.data() + starts[list]; }

  // The sum of magnitudes, or of squares.
  T length(Index list, bool absolute) const {
    double sum = 0;
    for (const Entry* e = begin(list); e < begin(list + 1); ++e)
      sum += absolute ? std::abs(e->value) : square(e->value);
    return T(sum);
  }

  // out[j] += term(a, b) wherever this list has a, and list j of the transposed `other` has b.
  template <class Term>
  void join(Index list, const Entries& other, T* out, const Term& term) const {
    for (const Entry *a = begin(list), *end = begin(list + 1); a < end; ++a) {
      const T value = a->value;
      for (const Entry *b = other.begin(a->position), *last = other.begin(a->position + 1);
           b < last; ++b)
        out[b->position] += term(value, b->value);
    }
  }
};

// Whether joining the rows of x costs less than dense products, whose terms are 64 times cheaper.
inline bool suits_joins(const View& x) {
  if (!x.sparse || !x.sparse->by_rows) return false;
  std::vector<double> counts(x.cols);
  for (Index e = x.sparse->start(0); e < x.sparse->start(x.rows); ++e) ++counts[x.sparse->index(e)];
  const double matches = std::inner_product(counts.begin(), counts.end(), counts.begin(), 0.0);
  const double lookups = double(x.sparse->entries()) * x.rows / 16;
  return 64 * (matches + lookups) < square(x.rows) * x.cols;
}

}  // namespace dimfold
