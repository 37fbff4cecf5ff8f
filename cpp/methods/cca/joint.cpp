#include "methods/cca/joint.h"

#include <stdexcept>

#include "linalg/gram.h"
#include "runtime/call.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

using Mode = GramBuilder::Mode;

// Each run of rows is stacked in T, and summed as one matrix.
template <class T>
std::optional<Moments> sum_stacked(const View& x, const View& y, Mode mode) {
  const Index n = x.rows, d = x.cols + y.cols, stride = padded_stride<T>(d + 16);
  const bool bytes = mode == Mode::bytes;
  Vector origin = Vector::Zero(d);
  if (!bytes) {
    copy(x.middle_rows(0, 1), Block<double>(origin.data(), 1, x.cols, d));
    copy(y.middle_rows(0, 1), Block<double>(origin.data() + x.cols, 1, y.cols, d));
  }
  struct Worker {
    Buffer<T> stacked;
    GramBuilder builder;
  };
  const Index longest = std::clamp<Index>((1 << 17) / d, 1280, 16384);
  const Index wanted = n < 1024 ? 1 : round_up(ceil_div(n, longest), 2);
  const Index step = round_up(ceil_div(n, wanted), 64), runs = ceil_div(n, step);
  Moments total(d, false);
  try {
    // Where a scatter for each thread would be large, the threads share each run instead.
    ordered_reduce<Worker>(
        runs, d > 1536 ? 0 : double(n) * d * d,
        [&](Index run, Worker& worker) {
          Call::report("covariance", double(run) / runs);
          const Index first = run * step, rows = std::min(step, n - first);
          T* stacked = worker.stacked.reserve(step * stride);
          x.load(first, 0, rows, x.cols, stacked, stride);
          y.load(first, 0, rows, y.cols, stacked + x.cols, stride);
          const View both(stacked, rows, d, stride);
          const Moments& part =
              worker.builder.run(bytes ? both : both.centred(origin), nullptr, mode, true, first);
          if (!(part.squares.array() < 1e190).all()) throw std::overflow_error("");
        },
        [&](Worker& worker) { total.merge(std::move(worker.builder.result())); });
  } catch (const std::overflow_error&) {
    return {};
  }
  total.origin += origin;
  return total;
}

}  // namespace

std::optional<Moments> measure_jointly(const View& x, const View& y, bool rounded) {
  if (size_of(x.dtype) == 1 && size_of(y.dtype) == 1) return sum_stacked<float>(x, y, Mode::bytes);
  if (rounded) return sum_stacked<float>(x, y, Mode::rounded);
  std::optional<Moments> sums = sum_stacked<double>(x, y, Mode::float64);
  const bool tiny = sums && (sums->unit != 1 || sums->squares.head(x.cols).maxCoeff() < 1e-190 ||
                             sums->squares.tail(y.cols).maxCoeff() < 1e-190);
  return tiny ? std::nullopt : std::move(sums);
}

Moments columns_of(const Moments& joint, Index first, Index count) {
  Moments part(count, false);
  part.rows = joint.rows, part.weight = joint.weight, part.unit = joint.unit;
  part.origin = joint.origin.segment(first, count);
  part.offset = joint.offset.segment(first, count);
  part.squares = joint.squares.segment(first, count);
  if (joint.noise.size()) part.noise = joint.noise.segment(first, count);
  part.scatter = allocate(count, count);
  for (Index i = 0; i < count; ++i) {
    std::copy_n(&joint.scatter(first + i, first), i + 1, &part.scatter(i, 0));
  }
  return part;
}

}  // namespace dimfold
