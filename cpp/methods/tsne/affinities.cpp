#include "methods/tsne/affinities.h"

#include <utility>

#include "kernels/dispatch.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold::tsne {
namespace {

constexpr Index kGrain = 256;
constexpr double kNegligible = 1e-15;  // a smaller probability would breed slow subnormal numbers

// Room for rows of these lengths, with the padding filled in.
Affinities with_lengths(const std::vector<Index>& lengths) {
  Affinities out;
  out.starts.push_back(0);
  for (const Index length : lengths)
    out.starts.push_back(out.entries() + round_up(length, kMapGroup));
  require_memory(8.0 * out.entries());
  out.columns.reserve(out.entries()), out.weights.reserve(out.entries());
  for (Index i = 0; i < out.rows(); ++i) {
    for (Index e = out.starts[i] + lengths[i]; e < out.starts[i + 1]; ++e) {
      out.columns.data()[e] = 0, out.weights.data()[e] = 0;
    }
  }
  return out;
}

template <class Visit>
void for_each_entry(const Affinities& matrix, Index row, const Visit& visit) {
  const std::int32_t* columns = matrix.columns.data();
  const float* weights = matrix.weights.data();
  for (Index e = matrix.starts[row], end = matrix.starts[row + 1]; e < end; ++e) {
    if (weights[e] > 0) visit(columns[e], weights[e]);
  }
}

Affinities transposed(const Affinities& matrix) {
  const Index n = matrix.rows();
  std::vector<Index> lengths(n);
  for (Index i = 0; i < n; ++i) for_each_entry(matrix, i, [&](Index j, float) { ++lengths[j]; });
  Affinities out = with_lengths(lengths);
  std::vector<Index> next = out.starts;
  for (Index i = 0; i < n; ++i) {
    if (i % kGrain == 0) Call::checkpoint();
    for_each_entry(matrix, i, [&](Index j, float weight) {
      out.columns.data()[next[j]] = std::int32_t(i), out.weights.data()[next[j]++] = weight;
    });
  }
  return out;
}

}  // namespace

Affinities conditional_affinities(const Neighbours& neighbours, double perplexity) {
  const Index n = neighbours.indices.rows(), k = neighbours.indices.cols();
  Affinities out = with_lengths(std::vector<Index>(n, k));
  parallel_ranges(n, kGrain, 200.0 * n * k, [&](Index first, Index count) {
    std::vector<double> gaps(round_up(k, kMapGroup)), p(gaps.size());
    for (Index i = first; i < first + count; ++i) {
      // Only differences of squares matter, and beta absorbs their scale: so none can underflow.
      const double* distances = neighbours.distances.row(i).data();
      const double unit = unit_scale(distances[k - 1]), nearest = distances[0] * unit;
      const auto gap = [&](Index j) {
        return (distances[j] * unit - nearest) * (distances[j] * unit + nearest);
      };
      const double scale = gap(k - 1) > 0 ? 1 / gap(k - 1) : 0;
      for (Index j = 0; j < k; ++j) gaps[j] = gap(j) * scale;
      kernels().tsne->calibrate(gaps.data(), k, std::log(perplexity), p.data());
      for (Index j = 0; j < k; ++j) {
        out.columns.data()[out.starts[i] + j] = neighbours.indices(i, j);
        out.weights.data()[out.starts[i] + j] = p[j] > kNegligible ? float(p[j]) : 0;
      }
    }
  });
  return out;
}

Affinities joint_affinities(const Affinities& conditional) {
  const Index n = conditional.rows(), tasks = ceil_div(n, kGrain);
  const Affinities mirror = transposed(conditional);
  const int team = team_size(tasks, 40.0 * conditional.entries());
  std::vector<std::vector<float>> dense_rows(team, std::vector<float>(n));
  // Calls emit(i, position in the row, j, sum) once for each entry of either matrix.
  const auto add_rows = [&](const auto& emit) {
    parallel_for(tasks, team, [&](Index task, int member) {
      float* sums = dense_rows[member].data();
      for (Index i = task * kGrain; i < std::min(n, (task + 1) * kGrain); ++i) {
        for_each_entry(mirror, i, [&](Index j, float weight) { sums[j] = weight; });
        Index position = 0;
        for_each_entry(conditional, i, [&](Index j, float weight) {
          emit(i, position++, j, weight + std::exchange(sums[j], 0.0f));
        });
        for_each_entry(mirror, i, [&](Index j, float) {
          if (sums[j] > 0) emit(i, position++, j, std::exchange(sums[j], 0.0f));
        });
      }
    });
  };
  std::vector<Index> lengths(n);
  add_rows([&](Index i, Index position, Index, float) { lengths[i] = position + 1; });
  Affinities out = with_lengths(lengths);
  add_rows([&, share = float(0.5 / double(n))](Index i, Index position, Index j, float sum) {
    out.columns.data()[out.starts[i] + position] = std::int32_t(j);
    out.weights.data()[out.starts[i] + position] = sum * share;
  });
  return out;
}

Affinities reordered(const Affinities& matrix, const Order& order) {
  const Index n = matrix.rows();
  std::vector<Index> lengths(n);
  Order position(n);
  for (Index i = 0; i < n; ++i) {
    lengths[i] = matrix.starts[order[i] + 1] - matrix.starts[order[i]];
    position[order[i]] = std::int32_t(i);
  }
  Affinities out = with_lengths(lengths);
  parallel_ranges(n, kGrain, 8.0 * out.entries(), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      const Index from = matrix.starts[order[i]], to = out.starts[i];
      std::copy_n(matrix.weights.data() + from, lengths[i], out.weights.data() + to);
      for (Index e = 0; e < lengths[i]; ++e) {
        out.columns.data()[to + e] = position[matrix.columns.data()[from + e]];
      }
    }
  });
  return out;
}

}  // namespace dimfold::tsne
