#include "kernels/ica.h"

#include "kernels/elementary.h"

namespace dimfold::DIMFOLD_ISA {
namespace {

// g(y, sum) returns its value, and adds to the sum what `factor` turns into g'(y) - g'(0).
template <class T, class Function>
DIMFOLD_INLINE void map_tile(T* tile, Index rows, Index cols, T* slopes, T factor, Function g) {
  for (Index j = 0; j < cols; j += kLanes<T>) {
    Vec<T> sum{};
    for (T *y = tile + j, *end = y + rows * cols; y != end; y += cols) store(y, g(load(y), sum));
    store(slopes + j, load(slopes + j) + factor * sum);
  }
}

template <class T>
void apply_contrast(Contrast contrast, T alpha, T* tile, Index rows, Index cols, T* slopes) {
  using V = Vec<T>;
  switch (contrast) {
    case Contrast::logcosh:
      return map_tile(tile, rows, cols, slopes, -alpha, [alpha](V y, V& sum) {
        const V g = tanh(alpha * y);
        sum += g * g;
        return g;
      });
    case Contrast::exp:
      return map_tile(tile, rows, cols, slopes, T(1), [](V y, V& sum) {
        const V bell = exp(T(-0.5) * y * y), g = y * bell;
        sum += (bell - 1) - y * g;
        return g;
      });
    case Contrast::cube:
      return map_tile(tile, rows, cols, slopes, T(3), [](V y, V& sum) {
        sum += y * y;
        return y * y * y;
      });
  }
}

}  // namespace

extern const IcaKernels kIcaKernels;
constexpr IcaKernels kIcaKernels = {apply_contrast<float>, apply_contrast<double>};

}  // namespace dimfold::DIMFOLD_ISA
