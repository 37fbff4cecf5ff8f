#include "linalg/outlook.h"

#include "linalg/eigen.h"

namespace dimfold {

Index tail_sample(Index count, Index size, double concentration) {
  const Index lines = std::min({count * 3 / 2 + 16, size / 4, Index{160}});
  return count > 1 && lines >= 18 && concentration * count > 0.5 ? lines : 0;
}

// Each line has a part of its own along the tail, so the small values of the sample lie near its
// squared length. If the tail is level, they stay within the bounds of Marchenko and Pastur.
Tail tail_of(Matrix inner, Index count, Index length) {
  const Index lines = inner.rows(), seen = std::min(count, lines - 8);
  if (!std::isnormal(inner.trace())) return {};
  inner.triangularView<Eigen::Lower>() *= unit_scale(inner.trace());
  const double mean = inner.trace() / lines;
  // Centring may have used up one direction.
  const Vector values =
      symmetric_eigen(std::move(inner), 0).values.head(lines - 1).cwiseMax(1e-14 * mean);
  const double ratio = std::sqrt(double(lines) / length);
  const double edge = 1.3 * square((1 + ratio) / (1 - ratio)) * values[lines - 2];
  const Index above = (values.array() > edge).count();
  const bool floor = above > 0 && above < seen &&
                     (2 * above < seen || (above > 2 && values[above - 3] > 10 * edge));
  const double share = values.tail(lines - 1 - (floor ? above : seen)).mean() / mean;
  return {share, floor && share < 0.1 ? count - above : 0, floor};
}

}  // namespace dimfold
