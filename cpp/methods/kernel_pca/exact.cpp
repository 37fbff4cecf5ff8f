#include "methods/kernel_pca/exact.h"

#include "linalg/iterative.h"
#include "linalg/moments.h"
#include "linalg/orthonormal.h"
#include "linalg/random.h"
#include "methods/kernel_pca/long_rows.h"
#include "methods/kernel_pca/tiles.h"

namespace dimfold {
namespace {

constexpr double kSingleEpsilon = std::numeric_limits<float>::epsilon();

// The leading pairs of the centred kernel matrix, and the means of its rows before centring.
struct Spectrum {
  Eigenpairs pairs;
  Vector means;
  double negative = 0;  // if positive, the size of the negative values, which may be the greatest
};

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

// For a positive semidefinite kernel, by whichever solver looks faster.
Spectrum solve_held(Matrix matrix, const KernelOptions& options) {
  if (wants_dense(options, matrix.rows())) return solve_dense(std::move(matrix), options);
  Vector means = centre_kernel(matrix);
  const double trace = matrix.trace(), unit = unit_scale(std::abs(trace));
  if (!(trace > 0)) return {symmetric_eigen(std::move(matrix), options.count), std::move(means)};
  matrix *= unit;
  Eigenpairs pairs = leading_eigen(matrix, {options.count, Accuracy::standard(options.single)});
  pairs.values /= unit;
  return {std::move(pairs), std::move(means)};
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
    // Where the dense solver can take over, Lanczos has a budget.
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
  SingleTrial(const Kernel& plain, const Matrix& probe)
      : kernel_(with_offset(plain, probe)),
        centred_(kernel_matrix(kernel_, probe)),
        magnitude_(rms(centred_)) {
    error_ =
        rms(kernel_matrix<float>(kernel_, probe) - centred_) + kSingleEpsilon * magnitude_ + 1e-25;
    centre_kernel(centred_);
  }

  // Empty if float32 overflows.
  std::optional<Spectrum> solve(const View& x, const KernelOptions& options) const {
    try {
      return solve_tiled<float>(KernelSource<float>{x, {kernel_, x}}, magnitude_, options);
    } catch (const KernelNotFinite&) {
      return {};
    }
  }

  double offset() const { return kernel_.offset; }
  double noise(const Spectrum& spectrum) const {
    return noise_of(spectrum, error_, kSingleEpsilon / 2);
  }
  // Values up to `null` are dropped, and so ask for nothing.
  bool suffices(const Spectrum& spectrum, double null) const {
    Index last = spectrum.pairs.vectors.rows() - 1;
    while (last > 0 && spectrum.pairs.values[last] <= null) --last;
    return possible() && noise(spectrum) < kShare * spectrum.pairs.values[last];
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

  Kernel kernel_;
  Matrix centred_;
  double magnitude_, error_;
};

// A spectrum from float64, the offset of its kernel, and about the error of an entry.
struct Solved {
  Spectrum spectrum;
  double offset, entry_error;
};

std::optional<Solved> solve_long_rows(const Kernel& kernel, const View& x, const Matrix& probe,
                                      const KernelOptions& options) {
  std::optional<KernelValues> values = rbf_of_long_rows(kernel.gamma, x, probe);
  if (!values) return {};
  const double error = 8 * kEpsilon * values->matrix.row(0).cwiseAbs().maxCoeff();
  return Solved{solve_held(std::move(values->matrix), options), values->offset, error};
}

Solved solve_in_double(const Kernel& plain, const View& x, const Matrix& probe, bool dense,
                       const KernelOptions& options) {
  const Kernel kernel = with_offset(plain, probe);
  // A small matrix of long rows costs more to fill than to solve in any way. Then it is the sample.
  const bool whole = x.rows <= 256 &&
                     (dense || (options.solver == KernelSolver::automatic && x.cols > 40 * x.rows));
  const Matrix sample = whole ? kernel_matrix(kernel, x) : kernel_matrix(kernel, probe);
  if (!sample.allFinite()) throw KernelNotFinite();
  const double magnitude = sample.cwiseAbs().maxCoeff();

  std::optional<Spectrum> spectrum;
  if (!whole && !dense)
    spectrum = solve_tiled<double>(KernelSource<double>{x, {kernel, x}}, magnitude, options);
  if (!spectrum || !is_final(*spectrum, options))
    spectrum = solve_dense(whole ? sample : kernel_matrix(kernel, x), options);
  // Only the radial kernels take off the offset before they round.
  const double error = 8 * kEpsilon * (magnitude + (kernel.radial() ? 0 : std::abs(kernel.offset)));
  return {std::move(*spectrum), kernel.offset, error};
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

KernelFit fit_exactly(const Kernel& kernel, const View& x, const Matrix& probe,
                      const KernelOptions& options) {
  bool dense = wants_dense(options, x.rows);
  const bool free_to_choose =
      options.solver == KernelSolver::automatic && options.tol == 0 && options.max_iter == 0;
  const bool long_rows = has_long_rbf_rows(kernel, x) && (dense || free_to_choose);

  std::optional<SingleTrial> trial;
  if (options.single && options.count != 0 && (x.rows > 256 || !dense))
    trial.emplace(kernel, probe);
  const bool in_integers = trial && long_rows && sums_as_whole(x.transposed(), false);
  if (trial && !dense && !in_integers && trial->promising(x.rows, count_of(options, x.rows))) {
    if (std::optional<Spectrum> spectrum = trial->solve(x, options)) {
      dense = !is_final(*spectrum, options);  // float64 would be as slow to converge
      const double noise = trial->noise(*spectrum);
      if (!dense && trial->suffices(*spectrum, -std::numeric_limits<double>::infinity()))
        return fit_from(std::move(*spectrum), noise, trial->offset(), true);
    }
  }

  std::optional<Solved> solved;
  if (long_rows) solved = solve_long_rows(kernel, x, probe, options);
  if (!solved) solved = solve_in_double(kernel, x, probe, dense, options);
  const double noise = noise_of(solved->spectrum, solved->entry_error, kDoubleNoise);
  const bool maps_in_single = trial && kernel.radial() && trial->suffices(solved->spectrum, noise);
  return fit_from(std::move(solved->spectrum), noise, solved->offset, maps_in_single);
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

}  // namespace dimfold
