#include "methods/varimax.h"

#include "kernels/dispatch.h"
#include "linalg/orthonormal.h"
#include "linalg/product.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

void turn(double* __restrict x, double* __restrict y, Index size, double cos, double sin) {
  for (Index i = 0; i < size; ++i) {
    const double old = x[i];
    x[i] = cos * old + sin * y[i];
    y[i] = cos * y[i] - sin * old;
  }
}

// The best angle in the plane of two factors, or 0 if they are at it already. With
// w = (x + iy)^2 = u + iv, it is a quarter of the argument of sum(w^2) - sum(w)^2 / d (Kaiser).
// `scratch` holds three rows of length d, the last all ones.
double best_angle(const double* __restrict x, const double* __restrict y, Index d, double tolerance,
                  double* __restrict scratch) {
  for (Index i = 0; i < d; ++i) {
    scratch[i] = (x[i] - y[i]) * (x[i] + y[i]);
    scratch[d + i] = 2 * x[i] * y[i];
  }
  double with_u[3], with_v[2];
  kernels_for<double>().dots(scratch, d, 3, d, scratch, with_u, 1);
  kernels_for<double>().dots(scratch + d, d, 2, d, scratch + d, with_v, 1);
  const auto [uu, uv, u] = with_u;
  const auto [vv, v] = with_v;
  const double imaginary = 2 * (uv - u * v / d), real = uu - vv - (u * u - v * v) / d;
  const double slack = tolerance * (uu + vv);
  return std::abs(imaginary) <= slack && real >= -slack ? 0 : std::atan2(imaginary, real) / 4;
}

// Turns every pair of rows once, and says whether any moved. The rounds are those of a tournament,
// so the pairs of a round share no row.
bool sweep(Matrix& factors, Matrix& turns, double tolerance, double overshoot, Matrix& scratch) {
  const Index k = factors.rows(), d = factors.cols(), rounds = (k - 1) | 1;
  std::atomic<bool> moved{false};
  for (Index round = 0; round < rounds; ++round) {
    Call::checkpoint();
    parallel_for((rounds + 1) / 2, scratch.rows(), [&](Index pair, int member) {
      const Index a = (round + pair) % rounds, b = pair ? (round + rounds - pair) % rounds : rounds;
      if (b == k) return;
      const double angle =
          overshoot * best_angle(&factors(a, 0), &factors(b, 0), d, tolerance, &scratch(member, 0));
      if (angle == 0) return;
      const double cos = std::cos(angle), sin = std::sin(angle);
      turn(&factors(a, 0), &factors(b, 0), d, cos, sin);
      turn(&turns(a, 0), &turns(b, 0), k, cos, sin);
      moved.store(true, std::memory_order_relaxed);
    });
  }
  return moved;
}

}  // namespace

Varimax varimax(const View& loadings, bool normalize, double tolerance, Index max_sweeps) {
  const Index d = loadings.rows, k = loadings.cols;
  const double unit = unit_scale(require_finite(loadings));
  const View scaled = loadings.scaled_columns(Vector::Constant(k, unit));
  Matrix factors = to_dense(scaled.transposed()), turns = zeros(k, k);
  turns.diagonal().setOnes();
  for (Index j = 0; normalize && j < d; ++j) {
    if (const double length = factors.col(j).norm(); length > 0) factors.col(j) /= length;
  }
  Matrix scratch = allocate(team_size((k + 1) / 2, 50.0 * k * d), 3 * d);
  scratch.setOnes();
  bool converged = k < 2;
  // In each plane the criterion is a sinusoid, so any turn below twice the best still raises it.
  // Overshooting shortens the slow end of the iteration, as in successive over-relaxation.
  for (Index step = 0; step < max_sweeps && !converged; ++step)
    converged = !sweep(factors, turns, tolerance, step < 8 ? 1 : 1.6, scratch);

  factors = product(turns, scaled.transposed());
  const Vector signs = fix_signs(factors), lengths = factors.rowwise().squaredNorm();
  const std::vector<Index> order = descending_order(lengths);
  Matrix rotation = allocate(k, k);
  for (Index j = 0; j < k; ++j) rotation.col(j) = signs[order[j]] * turns.row(order[j]).transpose();
  return {product(loadings, rotation), rotation, converged};
}

}  // namespace dimfold
