// z = W (x - centre) + bias: the transform and the inverse of every linear model.
#pragma once

#include <atomic>
#include <stdexcept>

#include "linalg/product.h"
#include "runtime/parallel.h"

namespace dimfold {

// Immutable, and safe across threads. Each precision is packed on its first use.
class AffineMap {
 public:
  // `matrix` is outputs x inputs, and must outlive the map. `centre`, `bias` and `spread`, which is
  // the standard deviation of each output, may be empty. With `half` the matrix is stored as
  // float16; with `normalize` each z is scaled to length 1.
  AffineMap(View matrix, Vector centre, Vector bias, Vector spread = {}, bool half = false,
            bool normalize = false);
  ~AffineMap();

  Index inputs() const { return matrix_.cols; }
  Index outputs() const { return matrix_.rows; }

  // With all threads. NaN or infinity in x raises std::invalid_argument.
  template <class T>
  void apply(const View& x, Block<T> z) const;
  // One contiguous vector, on this thread and with no allocation. False if x may not be finite.
  template <class T>
  bool apply_one(const T* x, T* z) const;

 private:
  template <class T>
  struct Form;
  template <class T>
  const Form<T>& form() const;
  // Both are false if x may not be finite, and the first also where it does not pay.
  template <class T>
  bool apply_to_groups(const View& x, Block<T> z) const;
  template <class T>
  bool apply_to_rows(const View& x, Block<T> z) const;
  template <class T>
  bool finish(const Form<T>& form, Block<T> z) const;

  bool centre_could_cancel() const;

  View matrix_;
  Vector centre_, bias_, spread_;
  bool half_, normalize_;
  mutable std::atomic<const Form<float>*> single_{nullptr};
  mutable std::atomic<const Form<double>*> double_{nullptr};
};

// Calls body(first, count) in parallel on runs of rows that it maps. An error for NaN or infinity
// names the row in x, not in the run.
template <class Body>
void for_each_row_run(const View& x, Index grain, double operations, const Body& body) {
  try {
    parallel_ranges(x.rows, grain, operations, body);
  } catch (const std::invalid_argument&) {
    require_finite(x);
    throw;
  }
}

// A run of rows whose images stay in the cache, unless it takes more to repay reading the weights.
// Very wide runs hold no more numbers than the weights do.
inline Index cached_rows(const View& x, Index outputs) {
  const Index affordable = std::max<Index>({(1 << 21) / (x.cols + 1), outputs, 1});
  const Index least = std::min<Index>(x.cols * outputs > 1 << 16 ? 96 : 24, affordable);
  return even_step(x.rows, std::clamp<Index>((1 << 16) / (x.cols + 1), least, 960),
                   least < 8 ? 1 : 8);
}

// |x - kept|^2 for each row.
template <class T>
void squared_distances(const View& x, const Dense<T>& kept, T* out);

// |x - backward(forward(x))|^2 for each row, in bounded memory.
template <class T>
void reconstruction_errors(const View& x, const AffineMap& forward, const AffineMap& backward,
                           T* out);

}  // namespace dimfold
