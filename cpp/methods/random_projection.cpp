#include "methods/random_projection.h"

#include <stdexcept>

#include "linalg/product.h"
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

template <class T>
void project_sparse(const View& x, const View& components, Block<T> z) {
  require_finite(x);
  const double operations = 16.0 * x.rows * (x.cols + components.sparse->entries());
  parallel_ranges(x.rows, x.cols > 4096 ? 8 : 32, operations, [&](Index first, Index count) {
    multiply(x.middle_rows(first, count), components.transposed(), z.middle_rows(first, count));
  });
}

template void project_sparse(const View&, const View&, Block<float>);
template void project_sparse(const View&, const View&, Block<double>);

}  // namespace dimfold
