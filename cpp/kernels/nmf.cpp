#include "kernels/nmf.h"

#include "kernels/elementary.h"
#include "kernels/nmf_active_set.h"

namespace dimfold::DIMFOLD_ISA {
namespace {

template <class T>
DIMFOLD_INLINE auto first_lanes(Index count) {
  return lane_numbers<T>() < T(count);
}

// Entries `rows` of b - G f, for N vectors of columns.
template <bool Own, int R, int N, class T>
DIMFOLD_INLINE void downhill(const Descent<T>& d, const Index (&rows)[R], Index col,
                             Vec<T> (&slopes)[R][N]) {
  constexpr int lanes = kLanes<T>;
  DIMFOLD_UNROLL for (int r = 0; r < R; ++r) {
    DIMFOLD_UNROLL for (int v = 0; v < N; ++v) slopes[r][v] =
        load(d.cross + rows[r] * d.cross_row + col + v * lanes);
  }
  const T* f = d.factor + col;
  for (Index j = 0; j < d.rank; ++j, f += d.factor_row) {
    DIMFOLD_UNROLL for (int v = 0; v < N; ++v) {
      Vec<T> score = load(f + v * lanes);
      if constexpr (R > 1) keep_in_register(score);
      DIMFOLD_UNROLL for (int r = 0; r < R; ++r) slopes[r][v] -=
          gram_entry<Own, Vec<T>>(d, rows[r], j, col + v * lanes) * score;
    }
  }
}

// Sweeps N vectors of columns at a time, which hides the latency of the sums, then fewer. R
// components share one reading of the scores; each then passes its change on to the later ones.
template <bool Own, int R, int N, class T>
void descend_from(const Descent<T> d, Index col, Index sweeps) {
  constexpr int lanes = kLanes<T>;
  for (; col + (N - 1) * lanes < d.cols; col += N * lanes) {
    for (Index sweep = 0; sweep < sweeps; ++sweep) {
      for (Index step = 0; step < d.rank; step += R) {
        Index rows[R];
        DIMFOLD_UNROLL for (int r = 0; r < R; ++r) rows[r] = d.order[least(step + r, d.rank - 1)];
        Vec<T> slopes[R][N];
        downhill<Own>(d, rows, col, slopes);
        DIMFOLD_UNROLL for (int r = 0; r < R; ++r) {
          if (step + r >= d.rank) break;
          DIMFOLD_UNROLL for (int v = 0; v < N; ++v) {
            const Index i = rows[r], first = col + v * lanes;
            T* at = d.factor + i * d.factor_row + first;
            const Vec<T> f = load(at), curve = gram_entry<Own, Vec<T>>(d, i, i, first) + d.l2;
            const Vec<T> inverse =
                curve > T(sizeof(T) == 4 ? 1e-30 : 1e-290) ? 1 / curve : Vec<T>{};
            const Vec<T> next = larger(f + (slopes[r][v] - d.l1 - d.l2 * f) * inverse, Vec<T>{});
            store(at, next);
            DIMFOLD_UNROLL for (int later = r + 1; later < R; ++later) {
              slopes[later][v] -= gram_entry<Own, Vec<T>>(d, rows[later], i, first) * (next - f);
            }
          }
        }
      }
    }
  }
  if constexpr (N > 1) descend_from<Own, R, N / 2>(d, col, sweeps);
}

template <class T>
void descend(const Descent<T>& d, Index sweeps) {
  if (d.own_grams) return descend_from<true, 1, 4>(d, 0, sweeps);
  if (d.rank < 12) return descend_from<false, 1, 8>(d, 0, sweeps);
  descend_from<false, kTileRows >= 6 ? 4 : 2, 4>(d, 0, sweeps);
}

template <class T>
double objective(const Descent<T>& d) {
  constexpr int R = 4;  // sums at once, which hides their latency
  double total = 0;
  for (Index col = 0; col < d.cols; col += kLanes<T>) {
    for (Index first = 0; first < d.rank; first += R) {
      Index rows[R];
      DIMFOLD_UNROLL for (int r = 0; r < R; ++r) rows[r] = least(first + r, d.rank - 1);
      Vec<T> slopes[R][1], terms{};
      d.own_grams ? downhill<true>(d, rows, col, slopes) : downhill<false>(d, rows, col, slopes);
      DIMFOLD_UNROLL for (int r = 0; r < R; ++r) {
        const Vec<T> f = load(d.factor + rows[r] * d.factor_row + col);
        const Vec<T> b = load(d.cross + rows[r] * d.cross_row + col);
        if (first + r < d.rank) terms += f * (d.l1 + (d.l2 * f - slopes[r][0] - b) / 2);
      }
      total += lane_sum(terms);
    }
  }
  return total;
}

template <class T>
void extrapolate(T* ahead, T* last, Index stride, Index rows, Index cols, T weight) {
  for (Index i = 0; i < rows; ++i, ahead += stride, last += stride) {
    for (Index j = 0; j < cols; j += kLanes<T>) {
      const Vec<T> now = load(ahead + j);
      store(ahead + j, larger(now + weight * (now - load(last + j)), Vec<T>{}));
      store(last + j, now);
    }
  }
}

template <class T>
bool rescale(const Rescaling<T>& r) {
  using V = Vec<T>;
  const V zero{}, one = broadcast(T(1)), tiny = broadcast(r.tiny);
  V moved{};
  for (Index col = 0; col < r.cols; col += kLanes<T>) {
    const auto cost_of = [&](Index i, V f) {
      return load(r.cost + i * r.cost_row + col) + r.l1 + r.l2 * f;
    };
    V change{}, size{}, along{}, rising{};
    for (Index i = 0; r.velocity && i < r.rank; ++i) {
      const V f = load(r.factor + i * r.factor_row + col), cost = cost_of(i, f);
      const V slope = load(r.gain + i * r.gain_row + col) - cost, pull = f * slope;
      rising = larger(rising, slope - 10 * r.tolerance * cost);
      change += larger(pull, -pull), size += f * cost;
      along += pull * load(r.velocity + i * r.factor_row + col);
    }
    // Small entries weigh little in `change`, so those that should grow have a test of their own.
    const auto moves = r.velocity ? (change > r.tolerance * size) | (rising > 0) : one > zero;
    const V momentum = along > 0 ? broadcast(r.momentum) : zero;  // dropped when it leads uphill
    const V lift = T(0.01) * r.tolerance * size;
    moved += moves ? one : zero;
    for (Index i = 0; i < r.rank; ++i) {
      const Index at = i * r.factor_row + col;
      const V f = load(r.factor + at), cost = cost_of(i, f);
      V ratio = cost > 0 ? load(r.gain + i * r.gain_row + col) / cost : zero;
      const auto alive = (ratio > 0) & (f > 0);
      // An entry that sank too far would take thousands of steps to come back, so it is lifted.
      const V from = r.velocity ? larger(f, ratio > 1 + r.tolerance ? lift / cost : zero) : f;
      if (r.velocity || r.exponent != 1) {
        V step = r.exponent * log(larger(ratio, tiny));
        if (r.velocity) {
          const V carried = larger(momentum * load(r.velocity + at), -one);
          step += carried < one ? carried : one;
          store(r.velocity + at, step);
        }
        ratio = exp(step);
      }
      store(r.factor + at, alive ? (moves ? larger(from * ratio, tiny) : f) : zero);
    }
  }
  return lane_sum(moved) > 0;
}

// Calls visit(offset, x, y, known) on each vector of the tile.
template <class T, class Visit>
DIMFOLD_INLINE void compare(const Comparison<T>& c, const Visit& visit) {
  for (Index j = 0; j < c.cols; j += kLanes<T>) {
    const auto inside = first_lanes<T>(c.cols - j);
    for (Index at = j; at < c.rows * c.stride; at += c.stride) {
      const Vec<T> x = load(c.x + at);
      visit(at, x, larger(load(c.y + at), broadcast(c.floor)), (x == x) & inside);
    }
  }
}

template <class T>
void gradient_terms(const Comparison<T>& tile) {
  using V = Vec<T>;
  const Comparison<T> c = tile;
  compare(c, [&](Index at, V x, V y, auto known) {
    const V power = c.beta == 1   ? broadcast(T(1))
                    : c.beta == 2 ? y
                    : c.beta == 0 ? 1 / y
                                  : exp((c.beta - 1) * log(y));
    store(c.x + at, known ? x / y * power : V{});
    store(c.y + at, known ? power : V{});
  });
}

template <class T>
void mask(const Comparison<T>& tile) {
  using V = Vec<T>;
  const Comparison<T> c = tile;
  compare(c, [&](Index at, V x, V, auto known) {
    store(c.x + at, known ? x : V{});
    store(c.y + at, known ? broadcast(T(1)) : V{});
  });
}

template <class T>
double divergence(const Comparison<T>& c) {
  using V = Vec<T>;
  const T beta = c.beta;
  const V smallest = broadcast(T(sizeof(T) == 4 ? 1e-37 : 1e-307));
  V sum{};
  compare(c, [&](Index, V x, V y, auto known) {
    V term;
    if (beta == 2) {
      term = (x - y) * (x - y) / 2;
    } else if (beta == 1 || beta == 0) {
      const V ratio = x / y, logarithm = log(larger(ratio, smallest));
      term = beta == 1 ? x * logarithm + (y - x) : ratio - 1 - logarithm;
    } else {
      const V own = x > 0 ? exp(beta * log(larger(x, smallest))) : V{};
      term = (own + exp((beta - 1) * log(y)) * ((beta - 1) * y - beta * x)) / (beta * (beta - 1));
    }
    sum += known ? term : V{};
  });
  return lane_sum(sum);
}

void survey(const double* values, Index count, Survey& running) {
  using V = Vec<double>;
  V low = broadcast(running.lowest), high = broadcast(running.highest), seen{}, sum{}, squares{};
  // Most data has no gaps, and needs no masks. A sum that is not a number says to start again.
  Index j = 0;
  for (; j + kLanes<double> <= count; j += kLanes<double>) {
    const V x = load(values + j);
    low = x < low ? x : low, high = larger(x, high);
    sum += x, squares += x * x;
  }
  if (__builtin_isnan(lane_sum(sum))) j = 0, sum = squares = V{};
  seen[0] = double(j);
  for (; j < count; j += kLanes<double>) {
    const V x = load_first(values + j, count - j);
    const auto known = (x == x) & first_lanes<double>(count - j);
    const V value = known ? x : V{};
    low = (known & (x < low)) ? x : low;
    high = larger(value, high);
    seen += known ? broadcast(1.0) : V{};
    sum += value, squares += value * value;
  }
  for (int i = 0; i < kLanes<double>; ++i) {
    if (low[i] < running.lowest) running.lowest = low[i];
    if (high[i] > running.highest) running.highest = high[i];
  }
  running.count += lane_sum(seen), running.sum += lane_sum(sum);
  running.squares += lane_sum(squares);
}

void sampled_dots(const double* by_line, const double* by_index, Index width, const void* indices,
                  bool wide_indices, Index first, Index last, double* out) {
  for (Index entry = first; entry < last; ++entry) {
    const Index index = wide_indices ? static_cast<const std::int64_t*>(indices)[entry]
                                     : static_cast<const std::int32_t*>(indices)[entry];
    Vec<double> sum{};
    for (Index j = 0; j < width; j += kLanes<double>) {
      sum += load(by_line + j) * load(by_index + index * width + j);
    }
    out[entry] = lane_sum(sum);
  }
}

template <class T>
constexpr NmfFloatKernels<T> kFloatKernels = {descend<T>,   objective<T>,      extrapolate<T>,
                                              rescale<T>,   gradient_terms<T>, mask<T>,
                                              divergence<T>};

}  // namespace

extern const NmfKernels kNmfKernels;
constexpr NmfKernels kNmfKernels = {
    kFloatKernels<float>, kFloatKernels<double>, finishing_scratch, finish_exactly, survey,
    sampled_dots};

}  // namespace dimfold::DIMFOLD_ISA
