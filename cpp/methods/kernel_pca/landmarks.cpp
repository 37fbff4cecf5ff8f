#include "methods/kernel_pca/landmarks.h"

#include "linalg/random.h"
#include "methods/kernel_pca/map.h"
#include "runtime/call.h"

namespace dimfold {
namespace {

// Rows for a block of about 32 MB.
Index block_rows(Index cols) { return std::clamp<Index>((1 << 22) / (cols + 1), 1024, 1 << 16); }

KernelMap<double> coordinate_map(const Kernel& kernel, const Landmarks& landmarks) {
  return {kernel, landmarks.points, landmarks.whitener.transpose(), landmarks.anchor, {}, true};
}

// Distances only shrink, so old ones are bounds. A row is proposed in proportion to its bound, and
// accepted with probability distance / bound. That is the law of the plain algorithm, but only the
// proposed rows are looked at, and the n x m factor is never stored.
class Pivoting {
 public:
  Pivoting(const Kernel& kernel, const View& x, Index most, std::uint64_t seed)
      : kernel_(kernel), x_(x), most_(std::min(most, x.rows)), random_(seed) {
    chosen_.rows = {random_.below(x.rows)};
    chosen_.points = gather_rows(x, chosen_.rows);
    chosen_.whitener = Matrix(0, 1), chosen_.factor = Matrix(1, 0);
    to_origin_ = kernel_matrix(kernel, x, chosen_.points);
    own_ = to_origin_[chosen_.rows[0]];
    chosen_.anchor = Vector::Constant(1, own_);
    const Vector diagonal = kernel_diagonal(kernel, x);
    bounds_ = lengths_ = (diagonal - to_origin_).array() + (own_ - to_origin_.array());
    if (!lengths_.allFinite()) throw KernelNotFinite();
    const double rounded = kernel.radial() ? 0 : std::abs(kernel.offset);
    floors_ =
        1e-11 * lengths_.array() + 1e-13 * (diagonal.array().abs() + std::abs(own_) + rounded);
  }

  Landmarks run() {
    // Each round starts from true distances, so it accepts its first proposal but for rounding.
    for (Index before = 0; size() < most_ && size() > before && accumulate();) {
      before = size();
      // Once rejections have cost half a pass over the data, the bounds are worth renewing.
      for (Index tried = 0, batch = kMostCandidates; size() < most_ && 2 * tried < x_.rows;) {
        Call::report("landmarks", double(size()) / most_);
        tried += batch;
        if (propose(batch) < kMostCandidates / 2) batch = std::min<Index>(2 * batch, 4096);
      }
      if (size() < most_) renew_bounds();
    }
    return std::move(chosen_);
  }

 private:
  static constexpr Index kMostCandidates = 96;

  Index size() const { return chosen_.rows.size(); }

  // False if nothing is left to draw.
  bool accumulate() {
    totals_.resize(x_.rows);
    double total = 0;
    for (Index i = 0; i < x_.rows; ++i)
      totals_[i] = total += bounds_[i] > floors_[i] ? bounds_[i] : 0;
    return total > 0;
  }

  Matrix coordinates(const KernelMap<double>& map, const View& rows) const {
    Matrix result = allocate(rows.rows, size() - 1);
    if (!map.apply(rows, result)) throw KernelNotFinite();
    return result;
  }

  void renew_bounds() {
    const KernelMap<double> map = coordinate_map(kernel_, chosen_);
    for (Index first = 0, step = block_rows(size()); first < x_.rows; first += step) {
      const Matrix f = coordinates(map, x_.middle_rows(first, std::min(step, x_.rows - first)));
      for (Index i = 0; i < f.rows(); ++i)
        bounds_[first + i] = lengths_[first + i] - f.row(i).squaredNorm();
      Call::checkpoint();
    }
    for (const Index row : chosen_.rows) bounds_[row] = 0;
  }

  // Returns how many proposals pass against the hull as it was before any of them.
  Index propose(Index batch) {
    std::vector<Index> rows(batch), passed;
    for (Index& row : rows) {
      const double draw = random_.uniform() * totals_.back();
      row = std::lower_bound(totals_.begin(), totals_.end(), draw) - totals_.begin();
    }
    Matrix f = coordinates(coordinate_map(kernel_, chosen_), gather_rows(x_, rows));
    std::vector<double> needed;
    for (Index i = 0; i < batch && Index(passed.size()) < kMostCandidates; ++i) {
      const double least = std::max(random_.uniform() * bounds_[rows[i]], floors_[rows[i]]);
      if (!(lengths_[rows[i]] - f.row(i).squaredNorm() > least)) continue;
      f.row(passed.size()) = f.row(i);
      passed.push_back(rows[i]), needed.push_back(least);
    }
    if (!passed.empty()) eliminate(passed, needed, f.topRows(passed.size()));
    return passed.size();
  }

  // Cholesky steps on what the hull leaves of the candidates' kernel matrix. A candidate is
  // accepted if its pivot, after those accepted before it, is still above `needed`.
  void eliminate(const std::vector<Index>& rows, const std::vector<double>& needed, const View& f) {
    const Index count = rows.size(), old = size();
    const Matrix points = gather_rows(x_, rows);
    Matrix rest = kernel_matrix(kernel_, points);
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < count; ++j)
        rest(i, j) = (rest(i, j) - to_origin_[rows[i]]) + (own_ - to_origin_[rows[j]]);
    }
    multiply(f, f.transposed(), Block<double>(rest), Update::subtract);
    const Matrix known = product(f, chosen_.whitener);

    Matrix whitener = zeros(old + count - 1, old + count), factor = zeros(old + count, old + count);
    whitener.topLeftCorner(old - 1, old) = chosen_.whitener;
    factor.topLeftCorner(old, old - 1) = chosen_.factor;
    Matrix steps(count, count);  // row a: the candidates' coordinates along new axis a
    for (Index i = 0; i < count && size() < most_; ++i) {
      if (!(rest(i, i) > needed[i])) continue;
      const Index at = size(), fresh = at - old;
      const double pivot = std::sqrt(rest(i, i));
      steps.row(fresh) = rest.row(i) / pivot;
      for (Index j = i + 1; j < count; ++j) rest.row(j) -= steps(fresh, j) * steps.row(fresh);
      // The new axis is phi(x) - phi(origin), less its parts along the others, over the pivot.
      auto axis = whitener.row(at - 1);
      axis.head(old) = -known.row(i);
      axis[0] -= 1, axis[at] = 1;
      for (Index a = 0; a < fresh; ++a) axis -= steps(a, i) * whitener.row(old - 1 + a);
      axis /= pivot;
      copy<double>(f.middle_rows(i, 1), factor.block(at, 0, 1, old - 1));
      for (Index a = 0; a <= fresh; ++a) factor(at, old - 1 + a) = steps(a, i);
      chosen_.rows.push_back(rows[i]);
    }
    chosen_.whitener = whitener.topLeftCorner(size() - 1, size());
    chosen_.factor = factor.topLeftCorner(size(), size() - 1);
    chosen_.points = gather_rows(x_, chosen_.rows);
    chosen_.anchor = to_origin_(chosen_.rows);
  }

  const Kernel& kernel_;
  const View& x_;
  const Index most_;
  Random random_;
  Landmarks chosen_;
  double own_;              // k(origin, origin)
  Vector to_origin_;        // k(x, origin)
  Vector lengths_;          // squared distances from the origin
  Vector bounds_, floors_;  // on squared distances from the hull; below a floor is rounding
  std::vector<double> totals_;
};

}  // namespace

Landmarks choose_landmarks(const Kernel& kernel, const View& x, Index most, std::uint64_t seed) {
  require_finite(x);
  return Pivoting(kernel, x, most, seed).run();
}

Moments feature_moments(const Kernel& kernel, const Landmarks& landmarks, const View& x,
                        const View& beside) {
  const KernelMap<double> map = coordinate_map(kernel, landmarks);
  const Index width = map.outputs() + beside.cols, step = block_rows(width);
  Matrix storage = allocate(std::min(step, x.rows), width);
  Moments moments(width, false);
  for (Index first = 0; first < x.rows; first += step) {
    Call::report("features", double(first) / x.rows);
    const Block<double> block = storage.topRows(std::min(step, x.rows - first));
    if (!map.apply(x.middle_rows(first, block.rows), block.block(0, 0, block.rows, map.outputs())))
      throw KernelNotFinite();
    if (beside.cols > 0) {
      copy(beside.middle_rows(first, block.rows),
           block.block(0, map.outputs(), block.rows, beside.cols));
    }
    moments.merge(measure(block, nullptr, Detail::exact));
  }
  return moments;
}

// The point of the hull with coordinates `mean` has the kernel values anchor + factor mean, up to a
// constant, which the whitener ignores.
Expansion expansion_of(const Kernel& kernel, const Landmarks& landmarks, const Vector& mean,
                       const View& axes) {
  return {product(landmarks.whitener.transpose(), axes),
          landmarks.anchor + Vector(product(landmarks.factor, mean)), kernel.offset,
          landmarks.rows};
}

}  // namespace dimfold
