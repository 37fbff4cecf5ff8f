// Kernel functions, evaluated a tile at a time.
#pragma once

#include <stdexcept>
#include <vector>

#include "linalg/product.h"
#include "methods/kernel_pca/sparse_points.h"
#include "runtime/parallel.h"

namespace dimfold {

enum class KernelKind { rbf, laplacian, poly, sigmoid };

// k(x, y) - offset. Centring in feature space removes any constant, so the offset is free: near a
// typical value, it leaves all the digits to the part that varies.
struct Kernel {
  KernelKind kind;
  double gamma, degree, coef0, offset = 0;

  bool radial() const { return kind == KernelKind::rbf || kind == KernelKind::laplacian; }
};

struct KernelNotFinite : std::invalid_argument {
  KernelNotFinite()
      : std::invalid_argument(
            "the kernel is not finite on this data: it overflows, or takes a fractional power of "
            "a negative number; scale the data or change gamma, degree or coef0") {}
};

// |x|^2 + |y|^2 - 2 x.y errs by epsilon |x|^2, and so the RBF kernel by gamma times that. Past this
// gamma |x|^2, even after centring, distances are summed from differences.
template <class T>
constexpr double kMostCancellation = sizeof(T) == 4 ? 16 : 256;

// The side of a tile: a whole number of panels in every instruction set.
constexpr Index kTile = 240;

// The threads that take a tile each. A few tiles are taken in turn, and shared by their panels.
inline int tile_team(Index tasks, double operations) {
  return tasks <= 3 ? 1 : team_size(tasks, operations);
}

// The points y of k(x, y), laid out for the vector kernels. Many threads may share one.
template <class T>
class KernelBasis {
 public:
  // Points x, ready to meet the basis.
  struct Rows {
    Buffer<T> values, terms, lengths;
    Entries<T> entries;  // in place of the values, for a sparse basis
    Index count = 0;
    Index own = -1;      // the first of the basis's own points, which are read from its panels
    bool finite = true;  // false if they hold NaN or infinity, or are only very large
    bool whole = false;  // whether they and the basis have exact products
  };

  // NaN or infinity raises std::invalid_argument.
  KernelBasis(const Kernel& kernel, const View& points);

  Index size() const { return size_; }
  Index width() const { return width_; }

  void stage(const View& x, Rows& rows) const;
  // The same for up to kTile of the points themselves, from a multiple of kTile.
  void stage_own(const View& points, Index first, Index count, Rows& rows) const;
  // The rows against up to kTile points from `first`, a multiple of kTile, with a stride of kTile.
  void fill(const Rows& rows, Index first, T* tile) const;

 private:
  View adjusted(View x) const;
  double pack(const View& points);
  bool index(const View& points);
  void join(const Rows& rows, Index first, T* tile) const;
  void sum_panel(const Rows& rows, Index top, Index first, Index p, Index depth, T* out) const;
  // Whether whole numbers with this squared length have sums of products that cannot round.
  bool sums_exactly(double length) const {
    return std::isnormal(T(square(unit_[0]))) &&
           length * std::numeric_limits<T>::epsilon() < square(unit_[0]) / 4;
  }
  T term_of(T length) const {
    return kernel_.radial() && !by_differences_ ? T(-factor_) * length : 0;
  }

  Kernel kernel_;
  Index size_, width_;
  bool by_differences_ = false;  // else by products
  bool whole_ = false;  // the points are small whole numbers, so products give exact differences
  double factor_;
  Coefficients centre_, unit_;
  Buffer<T> panels_, terms_, lengths_;
  std::vector<Entries<T>> columns_;  // of each tile of very sparse points, in place of the panels
};

// k(a, b) in full. It may hold NaN or infinity.
Matrix kernel_matrix(const Kernel& kernel, const View& a, const View& b);

// The same for k(x, x), in the arithmetic of T.
template <class T = double>
Matrix kernel_matrix(const Kernel& kernel, const View& x);

// k(x, x) for each row.
Vector kernel_diagonal(const Kernel& kernel, const View& x);

Matrix gather_rows(const View& x, const std::vector<Index>& rows);

// Up to a few dozen rows from all over x. They steer the arithmetic, and never stand in for the
// data.
std::vector<Index> probe_positions(const View& x);
Matrix probe_rows(const View& x);

// The mean of some rows, and the greatest squared distance from it.
std::pair<Vector, double> extent_of(const Matrix& rows);

// An offset that suits a square of kernel values.
double typical_value(const Matrix& values);

// The kernel with an offset that suits points like these.
Kernel with_offset(Kernel kernel, const View& probe);

}  // namespace dimfold
