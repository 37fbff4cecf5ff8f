#include "methods/kernel_pca/kernel_pca.h"

#include "linalg/iterative.h"
#include "linalg/orthonormal.h"
#include "linalg/random.h"
#include "methods/kernel_pca/landmarks.h"
#include "methods/kernel_pca/map.h"
#include "methods/kernel_pca/tiles.h"
#include "methods/pca/pca.h"

namespace dimfold {
namespace {

constexpr double kSingleEpsilon = std::numeric_limits<float>::epsilon();

// The leading pairs of the centred kernel matrix, and the means of its rows before centring.
struct Spectrum {
  Eigenpairs pairs;
  Vector means;
  double negative = 0;  // if positive, the size of the negative values, which may be the greatest
};

Index count_of(const KernelOptions& options, Index size) {
  if (options.count > size) throw std::invalid_argument("there are more components than rows");
  return options.count < 0 ? size : options.count;
}

void centre_rows(Block<double> rows) {
  for (Index i = 0; i < rows.rows; ++i) {
    Eigen::Map<Vector> row(rows.row(i), rows.cols);
    row.array() -= row.mean();
  }
}

bool wants_dense(const KernelOptions& options, Index size) {
  if (options.solver != KernelSolver::automatic) return options.solver == KernelSolver::dense;
  const Index count = count_of(options, size);
  return 1.5 * leading_eigen_cost(size, count, Accuracy::standard(false)) >=
         dense_eigen_cost(size, count);
}

Spectrum solve_dense(Matrix matrix, const KernelOptions& options) {
  const Index count = count_of(options, matrix.rows());
  Vector means = centre_kernel(matrix);
  const double negative = -matrix.trace();
  return {symmetric_eigen(std::move(matrix), count), std::move(means), negative};
}

// The operator is H K H, where H = I - 11'/n. `magnitude` is about that of an entry.
template <class T, class Source>
Spectrum solve_tiled(const Source& source, double magnitude, const KernelOptions& options) {
  const Index n = source.x.rows, count = count_of(options, n);
  const bool held = std::is_same_v<Source, MatrixSource>;
  const TiledMatrix<T, Source> matrix(source, held ? 0 : options.cache_bytes);
  Spectrum result;
  result.means = matrix.times(Matrix(Matrix::Ones(1, n))).transpose() / double(n);
  if (!result.means.allFinite()) throw KernelNotFinite();
  const double unit = unit_scale(std::max(magnitude, result.means.cwiseAbs().maxCoeff()));
  const auto apply = [&](const View& in, Block<double> out) {
    copy(in, out);
    centre_rows(out);
    out.eigen() = unit * matrix.times(out);
    centre_rows(out);
  };
  Operator op{n, apply, matrix.cost(), sizeof(T) == 4 ? kSingleNoise : kDoubleNoise, true};
  if (sizeof(T) == 4 && op.cost > 1e7) op.block = op.block_for_few = 16;  // a whole register
  if (options.solver == KernelSolver::randomized) {
    result.pairs = randomized_eigen(op, count, count + 10, options.power_steps, options.seed);
  } else {
    Iteration iteration{count, options.tol > 0 ? Accuracy::residual_only(options.tol)
                                               : Accuracy::standard(options.single)};
    iteration.max_steps = options.max_iter;
    // Where the dense solver can take over, Lanczos may spend no more than that would.
    if (options.solver == KernelSolver::automatic && 8 * square(n) <= options.cache_bytes)
      iteration.budget = lanczos_budget(lanczos_cost(op, count, iteration.accuracy),
                                        dense_eigen_cost(n, count), {});
    result.pairs = lanczos(op, iteration);
  }
  result.pairs.values /= unit;
  return result;
}

bool is_final(const Spectrum& spectrum, const KernelOptions& options) {
  return spectrum.pairs.converged || options.max_iter > 0 ||
         options.solver != KernelSolver::automatic ||
         8 * square(spectrum.means.size()) > options.cache_bytes;
}

// The norm of the errors in an n x n matrix whose entries each err by about `entry_error`.
double noise_of(Index n, double top, double entry_error, double epsilon) {
  return 2 * std::sqrt(double(n)) * entry_error + epsilon * top;
}

double noise_of(const Spectrum& spectrum, double entry_error, double epsilon) {
  const Vector& values = spectrum.pairs.values;
  const double top = values.size() ? std::max(values.cwiseAbs().maxCoeff(), spectrum.negative) : 0;
  return noise_of(spectrum.means.size(), top, entry_error, epsilon);
}

// A component is the sum of v[i] phi(x[i]) / sqrt(value). As v sums to 0, only the columns of a new
// row of kernel values need centring.
KernelFit fit_from(Spectrum spectrum, double noise, double offset, bool single = false) {
  KernelFit fit;
  fit.single = single;
  fit.vectors = std::move(spectrum.pairs.vectors);
  fix_signs(fit.vectors);
  fit.values = spectrum.pairs.values.head(fit.vectors.rows());
  Matrix weights = to_dense(fit.vectors);
  centre_rows(weights);
  for (Index i = 0; i < weights.rows(); ++i) {
    if (!(fit.values[i] > noise)) fit.values[i] = 0;
    weights.row(i) *= fit.values[i] > 0 ? 1 / std::sqrt(fit.values[i]) : 0;
  }
  fit.map = {to_dense(weights.transpose()), std::move(spectrum.means), offset, {}};
  fit.iterations = spectrum.pairs.iterations, fit.converged = spectrum.pairs.converged;
  return fit;
}

double rms(const Matrix& square) { return square.norm() / double(square.rows()); }

// Float32 stands only if its errors, measured on the probe, are small beside the least value kept.
class SingleTrial {
 public:
  SingleTrial(const Kernel& kernel, const Matrix& probe, const Matrix& exact)
      : centred_(exact),
        error_(rms(kernel_matrix<float>(kernel, probe) - exact) + kSingleEpsilon * rms(exact) +
               1e-25) {
    centre_kernel(centred_);
  }

  double noise(const Spectrum& spectrum) const {
    return noise_of(spectrum, error_, kSingleEpsilon / 2);
  }
  bool suffices(const Spectrum& spectrum) const {
    const Index count = spectrum.pairs.vectors.rows();
    return possible() && noise(spectrum) < kShare * spectrum.pairs.values[count - 1];
  }

  // A fit in float32 that fails is lost work. With more rows than the probe's, the top value grows
  // in proportion, and one in the noise by about the root of that.
  bool promising(Index rows, Index count) const {
    const Index last = std::min(count, centred_.rows() - 1);
    if (last < 1 || !possible()) return false;
    const Vector values = symmetric_eigen(Matrix(centred_), last).values;
    const double growth = double(rows) / centred_.rows();
    return noise_of(rows, values[0] * growth, error_, kSingleEpsilon / 2) <
           kShare * values[last - 1] * std::sqrt(growth);
  }

 private:
  static constexpr double kShare = 1e-4;

  bool possible() const { return error_ < 2e-5 * rms(centred_); }

  Matrix centred_;
  double error_;
};

std::optional<Spectrum> solve_in_single(const Kernel& kernel, const View& x, double magnitude,
                                        const KernelOptions& options) {
  try {
    return solve_tiled<float>(KernelSource<float>{x, {kernel, x}}, magnitude, options);
  } catch (const KernelNotFinite&) {
    return {};
  }
}

// The fit whose map gives these scores, one column for each singular value, or more.
KernelFit fit_from_scores(Expansion map, const Matrix& scores, const Vector& singular_values) {
  KernelFit fit;
  fit.values = Vector::Zero(scores.cols());
  fit.vectors = to_dense(scores.transpose());
  for (Index i = 0; i < scores.cols(); ++i) {
    if (i < singular_values.size()) fit.values[i] = square(singular_values[i]);
    if (!std::isfinite(fit.values[i])) throw KernelNotFinite();
    fit.vectors.row(i) *= fit.values[i] > 0 ? 1 / singular_values[i] : 0;
  }
  const Index rank = (fit.values.array() > 0).count();
  orthonormalize(fit.vectors);  // fills in the null vectors, and cleans those of tiny values
  Vector signs = fix_signs(fit.vectors);
  signs.tail(scores.cols() - rank).setZero();
  fit.map = std::move(map);
  fit.map.weights = to_dense(View(fit.map.weights).scaled_columns(signs));
  return fit;
}

// The components as columns, and then zeros up to `count`.
Matrix axes_of(const PcaFit& pca, Index count) {
  Matrix axes = zeros(pca.components.cols(), count < 0 ? pca.components.rows() : count);
  copy<double>(pca.components.transpose(), axes.leftCols(pca.components.rows()));
  return axes;
}

KernelFit fit_on_landmarks(const Kernel& kernel, const View& x, const KernelOptions& options) {
  const Landmarks landmarks = choose_landmarks(kernel, x, options.landmarks, options.seed);
  const Index features = landmarks.whitener.rows();
  PcaFit pca;
  if (features > 0) {
    PcaOptions wanted;
    wanted.count = std::min(count_of(options, x.rows), features);
    pca = fit_pca(feature_moments(kernel, landmarks, x, {}), wanted);
  }
  const Matrix axes = axes_of(pca, options.count);
  Expansion map = expansion_of(kernel, landmarks, pca.mean, axes);
  const KernelMap<double> precise(kernel, landmarks.points, map.weights, map.centre);
  Matrix scores = allocate(x.rows, axes.cols());
  Call::report("scores", 0);
  if (!precise.apply(x, scores)) throw KernelNotFinite();

  // Close landmarks give large weights of both signs, which float32 may not be able to sum.
  bool single = options.single;
  if (single) {
    const Matrix probe = probe_rows(x);
    Dense<float> rough(probe.rows(), axes.cols());
    const Matrix expected = gather_rows(scores, probe_positions(x));
    single =
        KernelMap<float>(kernel, landmarks.points, map.weights, map.centre).apply(probe, rough);
    for (Index j = 0; j < axes.cols(); ++j)
      single &=
          (rough.col(j).cast<double>() - expected.col(j)).norm() <= 2e-5 * expected.col(j).norm();
  }
  KernelFit fit = fit_from_scores(std::move(map), scores, pca.singular_values);
  fit.single = single;
  return fit;
}

// Two products with one random vector show any asymmetry above rounding.
void require_symmetric(const View& matrix, double tolerance) {
  Matrix vector(1, matrix.rows);
  fill_gaussian<double>(vector, 0);
  const Matrix left = product(vector, matrix), right = product(matrix, vector.transpose());
  if ((left - right.transpose()).cwiseAbs().maxCoeff() > tolerance * vector.norm())
    throw std::invalid_argument("the kernel matrix must be symmetric");
}

}  // namespace

Vector centre_kernel(Matrix& matrix) {
  const Index n = matrix.rows();
  Vector means = Vector::Zero(n), rest(n);
  // The rounding of a mean is shared by a whole row and would add up: a second round removes it.
  for (int round = 0; round < 2; ++round, means += rest) {
    parallel_ranges(n, 64, 8.0 * n * n, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) rest[i] = matrix.row(i).mean();
    });
    if (!rest.allFinite()) throw KernelNotFinite();
    const Eigen::RowVectorXd columns = rest.array() - rest.mean();
    parallel_ranges(n, 64, 8.0 * n * n, [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i)
        matrix.row(i) = (matrix.row(i).array() - rest[i]) - columns.array();
    });
  }
  return means;
}

KernelFit fit_kernel_pca(const Kernel& plain, const View& x, const KernelOptions& options) {
  require_memory(8.0 * x.rows * std::max<Index>(options.count, 1));  // the eigenvectors
  const Matrix probe = probe_rows(x);
  const Kernel kernel = with_offset(plain, probe);
  if (options.landmarks > 0) return fit_on_landmarks(kernel, x, options);
  // A small matrix of long rows costs more to fill than to solve in any way. Then it is the sample.
  const bool long_rows =
      options.solver == KernelSolver::automatic && !options.single && x.cols > 40 * x.rows;
  const bool whole = x.rows <= 256 && (long_rows || wants_dense(options, x.rows));
  const Matrix sample = whole ? kernel_matrix(kernel, x) : kernel_matrix(kernel, probe);
  if (!sample.allFinite()) throw KernelNotFinite();
  const double magnitude = sample.cwiseAbs().maxCoeff();

  std::optional<Spectrum> spectrum;
  std::optional<SingleTrial> trial;
  if (options.single && !whole && options.count > 0) trial.emplace(kernel, probe, sample);
  if (!whole && !wants_dense(options, x.rows)) {
    if (trial && trial->promising(x.rows, count_of(options, x.rows)))
      spectrum = solve_in_single(kernel, x, rms(sample), options);
    if (spectrum && is_final(*spectrum, options) && trial->suffices(*spectrum)) {
      const double noise = trial->noise(*spectrum);
      return fit_from(std::move(*spectrum), noise, kernel.offset, true);
    }
    if (!spectrum || is_final(*spectrum, options))  // else float64 would be as slow to converge
      spectrum = solve_tiled<double>(KernelSource<double>{x, {kernel, x}}, magnitude, options);
  }
  if (!spectrum || !is_final(*spectrum, options))
    spectrum = solve_dense(whole ? sample : kernel_matrix(kernel, x), options);
  // Only the radial kernels take off the offset before they round.
  const double error = 8 * kEpsilon * (magnitude + (kernel.radial() ? 0 : std::abs(kernel.offset)));
  const double noise = noise_of(*spectrum, error, kDoubleNoise);
  const bool maps_in_single = trial && kernel.radial() && trial->suffices(*spectrum);
  return fit_from(std::move(*spectrum), noise, kernel.offset, maps_in_single);
}

KernelFit fit_kernel_pca_to_matrix(const View& matrix, const KernelOptions& options) {
  if (matrix.rows != matrix.cols || matrix.rows == 0)
    throw std::invalid_argument("the kernel matrix must be square");
  const double magnitude = require_finite(matrix);
  const double epsilon = !options.single              ? 8 * kEpsilon
                         : size_of(matrix.dtype) > 2  ? kSingleEpsilon
                         : matrix.dtype == Dtype::f16 ? 0x1p-12
                                                      : 0x1p-9;
  require_symmetric(matrix, std::max(std::sqrt(epsilon) / 8, 8 * epsilon) * magnitude);
  std::optional<Spectrum> spectrum;
  if (!wants_dense(options, matrix.rows))
    spectrum = solve_tiled<double>(MatrixSource{matrix}, magnitude, options);
  if (!spectrum || !is_final(*spectrum, options)) spectrum = solve_dense(to_dense(matrix), options);
  const double noise = noise_of(*spectrum, epsilon * magnitude, std::min(2 * epsilon, 1e-6));
  return fit_from(std::move(*spectrum), noise, 0);
}

KernelFit fit_kernel_pca_to_features(const View& x, const KernelOptions& options) {
  PcaOptions wanted;
  wanted.count = std::min(count_of(options, x.rows), x.cols);
  wanted.single = options.single, wanted.ddof = 0, wanted.whiten = true;
  const PcaFit pca = fit_pca(x, nullptr, wanted);
  Matrix axes = axes_of(pca, options.count);
  const Matrix scores = product(x.centred(pca.mean), axes);
  KernelFit fit = fit_from_scores({std::move(axes), pca.mean, 0, {}}, scores, pca.singular_values);
  fit.iterations = pca.iterations, fit.converged = pca.converged;
  return fit;
}

}  // namespace dimfold
