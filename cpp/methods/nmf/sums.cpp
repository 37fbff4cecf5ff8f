#include "methods/nmf/sums.h"

#include "linalg/product.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

// A strip is whole panels wide on every instruction set. A task sums over kPart of its rows.
constexpr Index kStrip = 96, kTile = 128, kPart = 8 * kTile;

// The least value of the model, for data near 1, whose powers stay in range.
template <class T>
T model_floor(double beta) {
  if (beta == 2) return std::numeric_limits<T>::min();
  return T(sizeof(T) == 4 ? 1e-15 : std::pow(1e-120, 1 / std::max(2.0, 2 - beta)));
}

// C = A B or C += A B, with B padded and so read in place.
template <class T>
void multiply_padded(const T* a, Index a_row, Index a_depth, Block<T> b, Block<T> c,
                     Update update) {
  const auto& kernel = kernels_for<T>();
  for (Index j = 0; j < c.cols; j += kernel.panel_width) {
    const Index cols = round_up(std::min(kernel.panel_width, c.cols - j), kernel.lanes);
    kernel.product({a, a_row, a_depth, b.data + j, b.stride, c.data + j, c.stride, c.rows, cols,
                    b.rows, update});
  }
}

template <class T>
struct Tile {
  Block<T> x, y;

  // The entries of the data from (row, col) on, in storage that the thread's next tile reuses.
  static Tile of(const View& data, Index row, Index col) {
    constexpr Index stride = padded_stride<T>(kStrip);
    thread_local Dense<T> storage = zeros<T>(2 * kTile, stride);
    const Index rows = std::min(kTile, data.rows - row), cols = std::min(kStrip, data.cols - col);
    data.load(row, col, rows, cols, storage.data(), stride);
    return {{storage.data(), rows, cols, stride}, {&storage(kTile, 0), rows, cols, stride}};
  }
  void predict(Block<T> own, Block<T> other, Index row, Index col) const {
    multiply_padded(other.data + row, 1, other.stride, own.block(0, col, own.rows, y.cols), y,
                    Update::assign);
  }
  Comparison<T> comparison(double beta) const {
    return {x.data, y.data, x.stride, x.rows, x.cols, T(beta), model_floor<T>(beta)};
  }
};

// Lets weigh(tile, row, col) rewrite each tile, and hands on_x X and on_y Y to `take`.
template <class T, class Weigh>
void sum_strips(const View& x, Block<T> on_x, Block<T> on_y, const Weigh& weigh,
                const StripSums<T>& take) {
  const Index strips = ceil_div(x.cols, kStrip), parts = ceil_div(x.rows, kPart);
  const Index sums = on_x.rows + on_y.rows, stride = padded_stride<T>(kStrip);
  const double operations = 4.0 * x.rows * std::min(kStrip, x.cols) * double(sums + 8);
  // The threads share whichever loop is longer. The order of the sums is the same either way.
  const int team = strips >= parts ? team_size(strips, operations * strips) : 1;
  parallel_for(strips, team, [&](Index strip, int) {
    const Index col = strip * kStrip, cols = std::min(kStrip, x.cols - col);
    const auto data_side = [&](Dense<T>& m) { return Block<T>(m).block(0, 0, on_x.rows, cols); };
    const auto model_side = [&](Dense<T>& m) {
      return Block<T>(m).block(on_x.rows, 0, on_y.rows, cols);
    };
    Dense<T> total = zeros<T>(sums, stride);
    ordered_reduce<Dense<T>>(
        parts, operations,
        [&](Index task, Dense<T>& part) {
          part.setZero(sums, stride);
          for (Index row = task * kPart; row < std::min(x.rows, (task + 1) * kPart); row += kTile) {
            const Tile<T> tile = Tile<T>::of(x, row, col);
            weigh(tile, row, col);
            multiply_padded(on_x.data + row, on_x.stride, 1, tile.x, data_side(part), Update::add);
            multiply_padded(on_y.data + row, on_y.stride, 1, tile.y, model_side(part), Update::add);
          }
        },
        [&](const Dense<T>& part) { total += part; });
    take(col, data_side(total), model_side(total));
  });
}

template <class T>
Vector row_sums(Block<T> factor) {
  return factor.eigen().template cast<double>().rowwise().sum();
}

// x / (other' own) at the stored entries of a sparse x, indexed as its values are.
Matrix stored_ratios(const Problem& p, const View& x, const View& own, const View& other) {
  const Sparse& matrix = *x.sparse;
  const Index width = round_up(own.rows, kernels().f64.lanes);
  const auto table_of = [&](const View& factor) {
    Matrix table = zeros(factor.cols, width);
    copy<double>(factor.transposed(), table.leftCols(factor.rows));
    return table;
  };
  const Matrix by_line = table_of(matrix.by_rows ? other : own);
  const Matrix by_index = table_of(matrix.by_rows ? own : other);
  Matrix ratios = allocate(1, matrix.start(matrix.lines.lines));
  double* const out = ratios.data();
  const double floor = model_floor<double>(1), operations = 16.0 * matrix.entries() * width;
  parallel_ranges(matrix.lines.lines, 256, operations, [&](Index first, Index count) {
    for (Index line = first; line < first + count; ++line) {
      const Index begin = matrix.start(line), end = matrix.start(line + 1);
      kernels().nmf->sampled_dots(by_line.data() + line * width, by_index.data(), width,
                                  matrix.lines.indices, matrix.lines.wide_indices, begin, end, out);
      for (Index e = begin; e < end; ++e)
        out[e] = matrix.value(e) * p.unit / std::max(out[e], floor);
    }
  });
  return ratios;
}

// The zeros of x enter both of these losses only through sums of the factors.
template <class T>
double sparse_divergence(const Problem& p, Block<T> w, Block<T> h) {
  if (p.beta == 2) {
    Matrix twice = product(w, p.x);  // becomes 2 W'X - W'W H
    twice *= 2;
    multiply(product(w, View(w).transposed()), h, Block<double>(twice), Update::subtract);
    return (p.survey.squares - twice.cwiseProduct(to_dense(h)).sum()) / 2;
  }
  const Sparse& matrix = *p.x.sparse;
  const Matrix ratios = stored_ratios(p, p.x, h, w);
  double total = row_sums(w).dot(row_sums(h)) - p.survey.sum;
  constexpr Index kRun = 1 << 16;
  ordered_reduce<double>(
      ceil_div(matrix.entries(), kRun), 100.0 * matrix.entries(),
      [&](Index task, double& sum) {
        const Index first = matrix.start(0) + task * kRun;
        sum = 0;
        for (Index e = first; e < std::min(first + kRun, ratios.size()); ++e) {
          if (ratios(e) > 0) sum += matrix.value(e) * p.unit * std::log(ratios(e));
        }
      },
      [&](double sum) { total += sum; });
  return total;
}

}  // namespace

template <class T>
void masked_equations(const View& x, Block<T> other, const StripSums<T>& take) {
  Dense<T> pairs = allocate<T>(other.rows * (other.rows + 1) / 2, other.cols);
  parallel_for(other.rows, team_size(other.rows, 16.0 * pairs.size()), [&](Index i, int) {
    for (Index j = 0; j <= i; ++j) {
      pairs.row(i * (i + 1) / 2 + j) = other.eigen().row(i).cwiseProduct(other.eigen().row(j));
    }
  });
  const auto weigh = [](const Tile<T>& tile, Index, Index) {
    nmf_kernels<T>().mask(tile.comparison(2));
  };
  sum_strips<T>(x, other, pairs, weigh, take);
}

template <class T>
void gradient_sums(const Problem& p, const View& x, Block<T> own, Block<T> other,
                   const StripSums<T>& take) {
  const auto weigh = [&](const Tile<T>& tile, Index row, Index col) {
    tile.predict(own, other, row, col);
    nmf_kernels<T>().gradient_terms(tile.comparison(p.beta));
  };
  if (p.gaps || (p.beta != 1 && p.beta != 2)) return sum_strips<T>(x, other, other, weigh, take);

  Padded<T> cost(own.rows, p.beta == 2 ? own.cols : kStrip);
  if (p.beta == 1) {
    const Vector sums = row_sums(other);
    for (Index i = 0; i < own.rows; ++i) std::fill_n(cost.all().row(i), kStrip, T(sums[i]));
    if (!x.sparse) {
      return sum_strips<T>(x, other, other.middle_rows(0, 0), weigh,
                           [&](Index first, Block<T> gain, Block<T>) {
                             take(first, gain, cost.columns(0, gain.cols));
                           });
    }
  }
  Padded<T> gain(own.rows, own.cols);
  if (p.beta == 2) {
    multiply(other, x, gain.all());
    multiply(product<T>(other, View(other).transposed()), own, cost.all());
  } else {
    const Matrix ratios = stored_ratios(p, x, own, other);
    Sparse matrix = *x.sparse;
    matrix.lines.values = ratios.data(), matrix.lines.double_values = true;
    multiply(other, View(matrix), gain.all());
  }
  parallel_ranges(own.cols, kStrip, 32.0 * own.rows * own.cols, [&](Index first, Index count) {
    take(first, gain.columns(first, count), cost.columns(p.beta == 2 ? first : 0, count));
  });
}

template <class T>
double divergence(const Problem& p, Block<T> w, Block<T> h) {
  if (p.x.sparse && !p.gaps && (p.beta == 1 || p.beta == 2)) return sparse_divergence(p, w, h);
  double total = 0;
  const Index across = ceil_div(p.x.cols, kStrip);
  ordered_reduce<double>(
      across * ceil_div(p.x.rows, kTile), 2.0 * p.x.rows * p.x.cols * double(w.rows + 16),
      [&](Index task, double& sum) {
        const Index row = task / across * kTile, col = task % across * kStrip;
        const Tile<T> tile = Tile<T>::of(p.x, row, col);
        tile.predict(h, w, row, col);
        sum = nmf_kernels<T>().divergence(tile.comparison(p.beta));
      },
      [&](double sum) { total += sum; });
  return total;
}

template void masked_equations(const View&, Block<float>, const StripSums<float>&);
template void masked_equations(const View&, Block<double>, const StripSums<double>&);
template void gradient_sums(const Problem&, const View&, Block<float>, Block<float>,
                            const StripSums<float>&);
template void gradient_sums(const Problem&, const View&, Block<double>, Block<double>,
                            const StripSums<double>&);
template double divergence(const Problem&, Block<float>, Block<float>);
template double divergence(const Problem&, Block<double>, Block<double>);

}  // namespace dimfold
