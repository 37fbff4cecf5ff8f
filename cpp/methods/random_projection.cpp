#include "methods/random_projection.h"

#include <stdexcept>

#include "kernels/dispatch.h"
#include "linalg/random.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// The number of zeros before the next entry, by inverting the geometric distribution one bit at a
// time. Only multiplications are used, so every machine rounds alike.
class GapSampler {
 public:
  GapSampler(double density, Index columns) {
    for (double run = 1 - density; run > 1e-17 && Index{1} << runs_.size() <= columns; run *= run) {
      runs_.push_back(run);
    }
  }

  Index draw(Random& random) const {
    const double u = random.uniform();
    double chance = 1;
    Index gap = 0;
    for (Index bit = Index(runs_.size()) - 1; bit >= 0; --bit) {
      const double longer = chance * runs_[bit];
      gap = 2 * gap + (longer >= u);
      chance = longer >= u ? longer : chance;
    }
    return gap;
  }

 private:
  std::vector<double> runs_;  // the chance of 2^i zeros in a row
};

}  // namespace

SparseSigns sparse_signs(Index rows, Index columns, double density, std::uint64_t seed) {
  if (!(density > 0 && density <= 1) || rows < 0 || columns < 0 || columns > Index{1} << 60) {
    throw std::invalid_argument("the shape or the density is out of range");
  }
  require_memory(rows * (8 + 32 * density * columns));
  const GapSampler gaps(density, columns);
  SparseSigns matrix{{0}, {}, {}};
  Random seeds(seed);
  for (Index i = 0; i < rows; ++i) {
    Random random(seeds.bits());
    for (Index j = gaps.draw(random); j < columns; j += 1 + gaps.draw(random)) {
      matrix.indices.push_back(j);
      matrix.values.push_back(random.bits() >> 63 ? 1 : -1);
    }
    matrix.starts.push_back(matrix.indices.size());
    Call::report("drawing", double(i) / rows);
  }
  return matrix;
}

// With each column of a block of rows as one line, an output is a sum of a few whole lines.
template <class T>
void project_sparse(const View& x, const View& components, Block<T> z) {
  const auto& kernel = kernels_for<T>();
  const View columns = x.transposed();
  const T* plain = columns.plain<T>();
  // The sums and any staged lines stay in the cache. Lines that are read in place are best long.
  const Index cached = (512 << 10) / Index{sizeof(T)} / (z.cols + (plain ? 0 : 2 * x.cols) + 1);
  const Index least = (x.down_columns() && x.cols < 1 << 14 ? 4 : 1) * kernel.lanes;
  const Index most = std::min({cached, ceil_div(x.rows, Call::threads()), Index{8192}});
  const Index height = even_step(x.rows, std::max(most, least), least);
  const double operations = 4.0 * x.rows * (4 * (x.cols + z.cols) + components.sparse->entries());
  std::atomic<bool> finite{true};
  parallel_ranges(x.rows, height, operations, [&](Index first, Index count) {
    const auto add = [&](const T* lines, Index stride, Index row, Index rows) {
      const Index width = round_up(rows, kernel.lanes);
      Dense<T> sums = allocate<T>(z.cols, width);
      if (!std::isfinite(kernel.magnitude(lines, stride, x.cols, rows))) finite = false;
      kernel.gather(components.sparse->lines, lines, stride, sums.data(), width);
      copy(sums.leftCols(rows).transpose(), z.middle_rows(row, rows));
    };
    const Index whole = plain ? count - count % kernel.lanes : 0, rest = count - whole;
    if (whole) add(plain + first, columns.row_bytes / Index{sizeof(T)}, first, whole);
    if (rest == 0) return;
    const Index stride = rest <= kernel.lanes ? kernel.lanes : padded_stride<T>(rest);
    Buffer<T> staged;
    columns.load(0, first + whole, x.cols, rest, staged.reserve(x.cols * stride), stride);
    add(staged.data(), stride, first + whole, rest);
  });
  if (!finite) require_finite(x);
}

template void project_sparse(const View&, const View&, Block<float>);
template void project_sparse(const View&, const View&, Block<double>);

}  // namespace dimfold
