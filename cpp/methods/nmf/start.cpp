// Starting factors: random ones, and NNDSVD (Boutsidis and Gallopoulos).
#include "linalg/random.h"
#include "methods/gaps.h"
#include "methods/nmf/problem.h"
#include "methods/svd.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// The SVD of a copy in which each gap holds the mean of its column.
template <class T>
Svd svd_around_gaps(const Problem& p, Index count) {
  Dense<T> filled = to_dense<T>(p.x);
  fill_with_means(filled, nullptr, p.mean());
  return svd(filled, count, p.single);
}

Svd leading_terms(const View& stored, const Problem& p, Index count) {
  if (p.gaps)
    return p.single ? svd_around_gaps<float>(p, count) : svd_around_gaps<double>(p, count);
  Svd terms = svd(stored, count, p.single);
  terms.values *= p.unit;
  return terms;
}

// The part of v that has this sign, as magnitudes. Rounding noise counts as zero.
Vector part_of(const Vector& v, double sign) {
  return v.unaryExpr([sign](double entry) { return sign * entry > 1e-7 ? sign * entry : 0; });
}

}  // namespace

Factors starting_factors(const View& stored, const Problem& p) {
  // Entries of this size give W H the mean of the data.
  const double typical = std::sqrt(p.mean() / double(p.rank));
  Factors f{allocate(p.rank, p.x.rows), allocate(p.rank, p.x.cols)};
  const Index count = p.start == NmfStart::random ? 0 : std::min({p.rank, p.x.rows, p.x.cols});
  if (count < p.rank || p.start == NmfStart::nndsvdar) {
    fill_gaussian<double>(f.w, p.seed, typical);
    fill_gaussian<double>(f.h, p.seed, typical, p.rank);
    f.w = f.w.cwiseAbs(), f.h = f.h.cwiseAbs();
  }
  if (count == 0) return f;

  const auto place = [&](const Vector& part, double scale, double* row) {
    for (Index j = 0; j < part.size(); ++j) {
      const double filler = p.start == NmfStart::nndsvda    ? typical
                            : p.start == NmfStart::nndsvdar ? row[j] / 100
                                                            : 0;
      row[j] = part[j] > 0 && scale > 0 ? part[j] * scale : filler;
    }
  };
  // The positive part of u v' is u+ v+' + u- v-'. Each component takes the larger of the two.
  const Svd terms = leading_terms(stored, p, count);
  for (Index i = 0; i < count; ++i) {
    const Vector u = terms.left.row(i), v = terms.right.row(i);
    const auto size = [&](double sign) {
      return part_of(u, sign).norm() * part_of(v, sign).norm();
    };
    const double sign = size(1) * (1 + 1e-6) >= size(-1) ? 1 : -1;
    const double length = std::sqrt(terms.values[i] * size(sign));
    const Vector left = part_of(u, sign), right = part_of(v, sign);
    place(left, length / left.norm(), &f.w(i, 0));
    place(right, length / right.norm(), &f.h(i, 0));
    Call::checkpoint();
  }
  return f;
}

}  // namespace dimfold
