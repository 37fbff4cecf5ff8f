// The forces on a t-SNE map of D = 2 or 3 dimensions.
#pragma once

#include "kernels/elementary.h"
#include "kernels/tsne.h"

namespace dimfold::DIMFOLD_ISA::tsne {

using Floats = Vec<float>;
using Mask = Vec<std::int32_t>;
constexpr int kWidth = kLanes<float>;

template <int D>
constexpr int kStride = D == 2 ? 2 : 4;
template <int D>
constexpr float kFreedom = D - 1;
template <int D>
constexpr float kPower = D / 2.0f;

#define DIMFOLD_EACH_AXIS(axis) DIMFOLD_UNROLL for (int axis = 0; axis < D; ++axis)

constexpr int moment_of(int a, int b) { return a < b ? moment_of(b, a) : a * (a + 1) / 2 + b; }

// Bit i says whether a[i] < b[i].
DIMFOLD_INLINE unsigned less_bits(Floats a, Floats b) {
#if defined(__AVX512F__)
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps((__m256)(a < b));
#elif defined(__x86_64__)
  return _mm_movemask_ps((__m128)(a < b));
#else
  const Mask bits = (a < b) & Mask{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

template <int D>
void fill_leaf(const float* points, const std::int32_t* members, Index count, float* leaf,
               MapCell& cell) {
  using Group = Vec<float, 4>;
  constexpr int parts = kMapGroup / 4;
  const auto total = [](Group v) { return (v[0] + v[1]) + (v[2] + v[3]); };
  const auto lesser = [](auto a, auto b) { return a < b ? a : b; };
  const auto greater = [](auto a, auto b) { return a > b ? a : b; };
  const auto fold = [](Group v, auto pick) { return pick(pick(v[0], v[1]), pick(v[2], v[3])); };
  const float* from[kMapGroup];
  for (Index i = 0; i < kMapGroup; ++i) {
    from[i] = points + Index{members[least(i, count - 1)]} * kStride<D>;
  }
  cell.mass = float(count);
  Group d[D][parts], reach{};
  DIMFOLD_EACH_AXIS(a) {
    Group y[parts], real[parts], sum{}, low = from[0][a] - Group{}, high = low;
    DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) {
      y[p] = Group{from[4 * p][a], from[4 * p + 1][a], from[4 * p + 2][a], from[4 * p + 3][a]};
      __builtin_memcpy(leaf + a * kMapGroup + 4 * p, y + p, sizeof(Group));
      real[p] = Group{0, 1, 2, 3} + float(4 * p) < cell.mass ? Group{} + 1 : Group{};
      sum += (y[p] - from[0][a]) * real[p];
      low = lesser(low, y[p]), high = greater(high, y[p]);
    }
    cell.centre[a] = from[0][a] + total(sum) / cell.mass;
    cell.low[a] = fold(low, lesser), cell.high[a] = fold(high, greater);
    DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) d[a][p] = (y[p] - cell.centre[a]) * real[p];
  }
  DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) {
    Group squared{};
    DIMFOLD_EACH_AXIS(a) squared += d[a][p] * d[a][p];
    reach = greater(reach, squared);
  }
  cell.reach = fold(reach, greater), cell.trace = 0;
  DIMFOLD_EACH_AXIS(a) {
    DIMFOLD_UNROLL for (int b = 0; b <= a; ++b) {
      Group sum{};
      DIMFOLD_UNROLL for (int p = 0; p < parts; ++p) sum += d[a][p] * d[b][p];
      cell.moments[moment_of(a, b)] = total(sum);
    }
    cell.trace += cell.moments[moment_of(a, a)];
  }
}

template <int D>
void join_cells(MapCell* cells, Index count) {
  for (Index i = count - 1; i >= 0; --i) {
    MapCell& cell = cells[i];
    if (cell.child < 0) continue;
    const MapCell &left = cells[cell.child], &right = cells[cell.child + 1];
    const float mass = left.mass + right.mass, share = right.mass / mass;
    float d[D], reach = 0, trace = 0;
    DIMFOLD_EACH_AXIS(a) {
      d[a] = right.centre[a] - left.centre[a];
      const float centre = left.centre[a] + share * d[a];
      const float low = left.low[a] < right.low[a] ? left.low[a] : right.low[a];
      const float high = left.high[a] > right.high[a] ? left.high[a] : right.high[a];
      const float side = centre - low > high - centre ? centre - low : high - centre;
      cell.centre[a] = centre, cell.low[a] = low, cell.high[a] = high;
      reach += side * side;
      DIMFOLD_UNROLL for (int b = 0; b <= a; ++b) {
        const int m = moment_of(a, b);
        cell.moments[m] = left.moments[m] + right.moments[m] + left.mass * share * d[a] * d[b];
      }
      trace += cell.moments[moment_of(a, a)];
    }
    cell.mass = mass, cell.reach = reach, cell.trace = trace;
  }
}

// A vector of targets, with their sums of w q d and of w. `keep` zeroes q in lanes to leave out.
template <int D>
struct Targets {
  Floats y[D], force[D], total{};

  DIMFOLD_INLINE explicit Targets(const float* from) {
    DIMFOLD_EACH_AXIS(a) y[a] = load(from + a * kMapGroup), force[a] = Floats{};
  }

  DIMFOLD_INLINE void write(float* to) const {
    DIMFOLD_EACH_AXIS(a) store(to + a * kMapGroup, force[a]);
    store(to + D * kMapGroup, total);
  }

  // Returns 1 / q.
  DIMFOLD_INLINE Floats offsets(const float* source, Index step, Floats (&d)[D]) const {
    Floats base = broadcast(kFreedom<D>);
    DIMFOLD_EACH_AXIS(a) d[a] = y[a] - source[a * step], base += d[a] * d[a];
    return base;
  }

  static DIMFOLD_INLINE Floats weight(Floats q) { return D == 2 ? q : q * square_root(q); }

  template <class Keep>
  DIMFOLD_INLINE void add_leaf(const float* leaf, int count, Keep keep) {
    for (int j = 0; j < count; ++j) {
      Floats d[D];
      const Floats q = keep(1 / offsets(leaf + j, kMapGroup, d), j), w = weight(q), wq = w * q;
      total += w;
      DIMFOLD_EACH_AXIS(a) force[a] += wq * d[a];
    }
  }

  // To second order, with mass m and moments M, the sum of w over a cell is
  // w (m - a q tr M + 2 a (a + 1) q^2 d'Md), and that of w q d is its gradient over -2 a.
  template <class Keep>
  DIMFOLD_INLINE void add_cell(const MapCell& cell, Keep keep) {
    constexpr float p = kPower<D>;
    Floats d[D], turned[D];
    const Floats q = keep(1 / offsets(cell.centre, 1, d), 0), w = weight(q), wq = w * q;
    DIMFOLD_EACH_AXIS(a) {
      turned[a] = cell.moments[moment_of(a, 0)] * d[0];
      DIMFOLD_UNROLL for (int b = 1; b < D; ++b) turned[a] += cell.moments[moment_of(a, b)] * d[b];
    }
    Floats form = turned[0] * d[0];
    DIMFOLD_UNROLL for (int a = 1; a < D; ++a) form += turned[a] * d[a];
    form *= q;
    total += w * (cell.mass + p * q * (2 * (p + 1) * form - cell.trace));
    const Floats steeper = (p + 1) * q, across = -2 * steeper * wq;
    const Floats along = wq * (cell.mass + steeper * (2 * (p + 2) * form - cell.trace));
    DIMFOLD_EACH_AXIS(a) force[a] += along * d[a] + across * turned[a];
  }

  // The lanes for which a cell's radius is below angle * sqrt(v / 4 + |d|^2). As w is smooth within
  // sqrt(v), even a cell that holds the target can qualify.
  DIMFOLD_INLINE unsigned far_from(const MapCell& cell, float squared_angle) const {
    Floats d[D];
    const Floats base = offsets(cell.centre, 1, d) - 0.75f * kFreedom<D>;
    return less_bits(broadcast(cell.reach), squared_angle * base);
  }
};

constexpr unsigned kAllLanes = (1u << kWidth) - 1;

// A cell is opened unless it is far from a whole vector of targets. The walk is breadth first and
// only sorts cells into lists, so that it has no branch to mispredict.
template <int D>
void repel(const Repulsion& job) {
  const MapCell* const cells = job.cells;
  const float squared_angle = job.angle * job.angle;
  std::int32_t* const queue = job.lists;
  std::int32_t *const far = queue + job.cell_count + 2, *const near = far + job.cell_count + 2;
  const auto all = [](Floats q, int) { return q; };
  for (Index lane = 0; lane < kMapGroup; lane += kWidth) {
    Targets<D> targets(job.targets + lane);
    Index queued = 1, far_count = 0, near_count = 0;
    queue[0] = 0;
    for (Index next = 0; next < queued; ++next) {
      const std::int32_t at = queue[next], child = cells[at].child;
      const Index open = targets.far_from(cells[at], squared_angle) != kAllLanes;
      const Index leaf = std::uint32_t(child) >> 31;
      far[far_count] = near[near_count] = at;
      queue[queued] = child, queue[queued + 1] = child + 1;
      far_count += 1 - open, near_count += open & leaf, queued += 2 * (open & ~leaf);
    }
    for (Index i = 0; i < far_count; ++i) targets.add_cell(cells[far[i]], all);
    float own_weight = D == 2 ? 1 : 0.35355339f;  // w at d = 0, if a far cell counted it
    for (Index i = 0; i < near_count; ++i) {
      const MapCell& cell = cells[near[i]];
      const float* leaf = job.leaves + Index{~cell.child} * D * kMapGroup;
      if (~cell.child == job.own_leaf) {
        const Mask own = lane_numbers<std::int32_t>() + int(lane);
        targets.add_leaf(leaf, int(cell.mass), [&](Floats q, int j) { return own == j ? 0 : q; });
        own_weight = 0;
      } else {
        targets.add_leaf(leaf, int(cell.mass), all);
      }
    }
    targets.total -= own_weight;
    targets.write(job.sums + lane);
  }
}

// Each lane opens just the cells that it would open alone, and adds zeros for the others.
template <int D>
void repel_apart(const Repulsion& job) {
  std::int32_t *const queue = job.lists, *const lanes = queue + job.cell_count + 2;
  const Mask bits = broadcast(1) << lane_numbers<std::int32_t>();
  const auto only = [&](int chosen) {
    return [kept = (bits & chosen) != 0](Floats q, int) { return (Floats)((Mask)q & kept); };
  };
  for (Index lane = 0; lane < kMapGroup; lane += kWidth) {
    Targets<D> targets(job.targets + lane);
    queue[0] = 0, lanes[0] = kAllLanes;
    for (Index next = 0, queued = 1; next < queued; ++next) {
      const MapCell& cell = job.cells[queue[next]];
      const int far = lanes[next] & targets.far_from(cell, job.angle * job.angle);
      const int open = lanes[next] & ~far;
      if (far) targets.add_cell(cell, only(far));
      if (!open) continue;
      if (cell.child < 0) {
        const float* leaf = job.leaves + Index{~cell.child} * D * kMapGroup;
        targets.add_leaf(leaf, int(cell.mass), only(open));
      } else {
        for (int i = 0; i < 2; ++i) queue[queued] = cell.child + i, lanes[queued++] = open;
      }
    }
    targets.write(job.sums + lane);
  }
}

// Two floats from each of half a vector of points. Plain loads beat the gather instructions.
template <int Stride, int... I>
DIMFOLD_INLINE Floats pairs_at(const float* points, const std::int32_t* columns,
                               std::integer_sequence<int, I...>) {
  return (Floats)Vec<double>{read<double>(points + Index{columns[I]} * Stride)...};
}

DIMFOLD_INLINE void prefetch_after(const void* address) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + 2048));
}

// Calls visit(p, 1 / q, d) for each vector of entries in a row.
template <int D, class Visit>
DIMFOLD_INLINE void visit_row(const Attraction& job, Index row, Visit visit) {
  constexpr auto half = std::make_integer_sequence<int, kWidth / 2>{};
  const float* const target = job.targets + row * kStride<D>;
  for (Index e = job.starts[row], end = job.starts[row + 1]; e < end; e += kWidth) {
    prefetch_after(job.columns + e), prefetch_after(job.weights + e);
    Floats d[D], base = broadcast(kFreedom<D>);
    DIMFOLD_UNROLL for (int a = 0; a < D; a += 2) {
      const Floats front = pairs_at<kStride<D>>(job.sources + a, job.columns + e, half);
      const Floats back = pairs_at<kStride<D>>(job.sources + a, job.columns + e + kWidth / 2, half);
      d[a] = target[a] - every_other<0>(front, back);
      if (a == 0) d[1] = target[1] - every_other<1>(front, back);
    }
    DIMFOLD_EACH_AXIS(a) base += d[a] * d[a];
    visit(load(job.weights + e), base, d);
  }
}

template <int D>
void attract(const Attraction& job) {
  for (Index row = 0; row < job.rows; ++row) {
    Floats sums[kStride<D>] = {};
    visit_row<D>(job, row, [&](Floats p, Floats base, const Floats(&d)[D]) {
      const Floats pq = p / base;
      DIMFOLD_EACH_AXIS(a) sums[a] += pq * d[a];
    });
    const Floats force = lane_sums(sums);
    __builtin_memcpy(job.forces + row * kStride<D>, &force, kStride<D> * sizeof(float));
  }
}

template <int D>
double divergence(const Attraction& job) {
  double total = 0;
  for (Index row = 0; row < job.rows; ++row) {
    Floats sum{};
    visit_row<D>(job, row, [&](Floats p, Floats base, const Floats(&)[D]) {
      sum += p * log(p > 0 ? p * Targets<D>::weight(base) : 1);
    });
    total += lane_sum(sum);
  }
  return total;
}

#undef DIMFOLD_EACH_AXIS

template <int D>
constexpr MapKernels kMapKernels = {fill_leaf<D>,   join_cells<D>, repel<D>,
                                    repel_apart<D>, attract<D>,    divergence<D>};

}  // namespace dimfold::DIMFOLD_ISA::tsne
