#include "linalg/orthonormal.h"

#include <stdexcept>

#include "kernels/dispatch.h"
#include "linalg/product.h"
#include "linalg/random.h"
#include "linalg/sweep.h"

namespace dimfold {
namespace {

constexpr Index kBlockRows = 48;

// A few vectors and a basis that one thread goes through quickly.
bool suits_sweep(const View& basis, Block<double> block) {
  return block.rows > 0 && block.rows % kSweepVectors == 0 && block.rows <= 16 &&
         basis.cols >= 64 && basis.plain<double>() &&
         double(basis.rows) * basis.cols * block.rows < 4e6;
}

// Returns basis block'. To `remove` those parts, each group of rows is read again from the cache.
Matrix sweep_basis(const View& basis, Block<double> block, bool remove) {
  constexpr Index kHeight = 24;
  Matrix along = Matrix::Zero(basis.rows, block.rows);
  for (Index i = 0; i < basis.rows; i += kHeight) {
    const Index rows = std::min(kHeight, basis.rows - i);
    const Sweep<double> sweep = plain_sweep(basis.middle_rows(i, rows), &along(i, 0), block);
    kernels().f64.sweep_dots(sweep);
    if (!remove) continue;
    along.middleRows(i, rows) *= -1;
    kernels().f64.sweep_sums(sweep);
  }
  return remove ? Matrix(-along) : along;
}

// One round of Cholesky QR: with B B' = L L', the rows of inverse(L) B are orthonormal up to
// epsilon times the squared condition. `removed` holds the squares that a projection just took from
// each row. Returns how much of the rows' length was lost, which bounds that condition.
double cholesky_round(Block<double> block, const Vector& removed, bool replace, Random& random) {
  const Index b = block.rows;
  Matrix l = inner_products(block, block), inverse = Matrix::Identity(b, b);
  std::vector<Index> dependent;
  double lost = 0;
  for (Index i = 0; i < b; ++i) {
    const double length = l(i, i);
    double pivot = length;
    for (Index j = 0; j < i; ++j) {
      l(i, j) = (l(i, j) - l.row(i).head(j).dot(l.row(j).head(j))) * l(j, j);
      pivot -= square(l(i, j));
      inverse.row(i).head(j + 1) -= l(i, j) * inverse.row(j).head(j + 1);
    }
    // What is left of an unresolved row is only rescaled: the next round sees it clearly.
    const bool resolved = pivot > 1e-12 * length && length > 1e-280;
    const double kept = resolved ? pivot / (length + removed[i]) : 0;
    if (!(length > 1e-280) || (replace && kept < 1e-6)) dependent.push_back(i);
    lost += 1 - kept;
    const double reciprocal = 1 / std::sqrt(resolved ? pivot : std::max(1e-12 * length, 1e-280));
    inverse.row(i) *= reciprocal;
    l(i, i) = resolved ? reciprocal : 0;
  }
  block.eigen() = product(inverse, block);
  for (const Index i : dependent) fill_gaussian(block.middle_rows(i, 1), random.bits());
  return lost;
}

void repeat_rounds(const View& basis, Block<double> block, bool projected) {
  Random random(basis.rows);
  for (int round = 0; round < 32; ++round) {
    const bool project = basis.rows > 0 && (round > 0 || !projected);
    Vector removed = Vector::Zero(block.rows);
    if (project) removed = project_out(basis, block).rowwise().squaredNorm();
    const double lost = cholesky_round(block, removed, round >= 2, random);
    if (lost < 0.5 && (project || basis.rows == 0)) return;
  }
  throw std::runtime_error("the vectors could not be made orthonormal");
}

}  // namespace

Matrix inner_products(const View& rows, Block<double> block) {
  return suits_sweep(rows, block) ? sweep_basis(rows, block, false)
                                  : product(rows, View(block).transposed());
}

Matrix project_out(const View& basis, Block<double> block) {
  if (suits_sweep(basis, block)) return sweep_basis(basis, block, true).transpose();
  const Matrix along = product(basis, View(block).transposed()).transpose();
  multiply(along, basis, block, Update::subtract);
  return along;
}

void finish_orthonormalizing(const View& basis, Block<double> block) {
  repeat_rounds(basis, block, true);
}

void orthonormalize(Block<double> rows, Index done) {
  for (const Index step = even_step(rows.rows - done, kBlockRows, 8); done < rows.rows;
       done += step) {
    const Block<double> block = rows.middle_rows(done, std::min(step, rows.rows - done));
    repeat_rounds(rows.middle_rows(0, done), block, false);
  }
}

Matrix complement(const Matrix& known, Index locked) {
  const Index size = known.cols();
  Matrix basis = allocate(size, size);
  basis.topRows(known.rows()) = known;
  fill_gaussian<double>(basis.bottomRows(size - known.rows()), 0);
  orthonormalize(basis, known.rows());
  return basis.bottomRows(size - locked);
}

Vector fix_signs(Block<double> rows) {
  Vector signs = Vector::Ones(rows.rows);
  for (Index i = 0; rows.cols > 0 && i < rows.rows; ++i) {
    Eigen::Map<Vector> row(rows.row(i), rows.cols);
    const double tie = (1 - 1e-4) * row.cwiseAbs().maxCoeff();
    Index first = 0;
    while (std::abs(row[first]) < tie) ++first;
    if (row[first] < 0) row *= signs[i] = -1;
  }
  return signs;
}

}  // namespace dimfold
