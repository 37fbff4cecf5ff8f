// The eigenpairs of a nearly diagonal matrix.
#include "linalg/eigen.h"
#include "linalg/product.h"

namespace dimfold {

// With t_ij = a_ij / (a_ii - a_jj), which is antisymmetric, the vectors are the rows of
// exp(t) ~ I + t + t^2 / 2. That leaves residuals of |a_ij| |t|, and overlaps of |t|^4 / 4.
std::optional<Eigenpairs> nearly_diagonal_eigen(const Matrix& lower) {
  const Index n = lower.rows();
  Matrix turn = allocate(n, n);
  Vector values = lower.diagonal();
  double couplings = 0;
  for (Index i = 0; i < n; ++i) {
    if (i > 0 && !(lower(i, i) < lower(i - 1, i - 1))) return {};
    turn(i, i) = 0, couplings += (lower.row(i).head(i) / lower(0, 0)).squaredNorm();
    for (Index j = 0; j < i; ++j) {
      const double t = turn(i, j) = lower(i, j) / (lower(i, i) - lower(j, j));
      turn(j, i) = -t, values[i] += t * lower(i, j), values[j] -= t * lower(i, j);
    }
  }
  const double size = turn.norm();
  if (!(size < 2e-4 && std::sqrt(couplings) * size < kEpsilon)) return {};
  for (Index i = 1; i < n; ++i) values[i] = std::min(values[i], values[i - 1]);
  if (size > 1e-8) turn += product(turn, turn) / 2;
  turn.diagonal().array() += 1;
  return Eigenpairs{std::move(values), std::move(turn)};
}

}  // namespace dimfold
