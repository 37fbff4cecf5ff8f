#include "methods/autoencoder/network.h"

#include <stdexcept>

#include "kernels/dispatch.h"
#include "runtime/parallel.h"

namespace dimfold {
namespace {

template <class T>
void activate(Activation activation, T* values, Index count) {
  of_type<T>(kernels().autoencoder->activate)(activation, values, count);
}

// Room for two layers' values, which take turns as input and output.
template <class T>
T* scratch(Index size) {
  thread_local Buffer<T> storage;
  return storage.reserve(2 * size);
}

}  // namespace

Network::Network(std::vector<const AffineMap*> maps, Activation activation)
    : maps_(std::move(maps)), activation_(activation) {
  if (maps_.empty()) throw std::invalid_argument("a network needs a layer");
  for (std::size_t l = 0; l < maps_.size(); ++l) {
    operations_ += 2.0 * double(maps_[l]->inputs() + 8) * double(maps_[l]->outputs() + 8);
    if (l == 0) continue;
    if (maps_[l]->inputs() != maps_[l - 1]->outputs()) {
      throw std::invalid_argument("the layers do not fit each other");
    }
    widest_ = std::max(widest_, maps_[l]->inputs());
  }
}

template <class T>
bool Network::apply_one(const T* x, T* z) const {
  const Index size = padded_stride<T>(widest_);
  T* const values = scratch<T>(size);
  for (std::size_t l = 0; l + 1 < maps_.size(); ++l) {
    T* const out = values + l % 2 * size;
    if (!maps_[l]->apply_one(x, out)) return false;
    activate(activation_, out, maps_[l]->outputs());
    x = out;
  }
  return maps_.back()->apply_one(x, z);
}

template <class T>
void Network::apply_block(View x, Block<T> z) const {
  // Not the thread's scratch: a signal handler may run between two maps, and call the library.
  const Index stride = padded_stride<T>(widest_), size = x.rows * stride;
  Buffer<T> values;
  values.reserve(maps_.size() > 2 ? 2 * size : size);
  for (std::size_t l = 0; l + 1 < maps_.size(); ++l) {
    const Block<T> out(values.data() + l % 2 * size, x.rows, maps_[l]->outputs(), stride);
    maps_[l]->apply(x, out);
    for (Index i = 0; i < out.rows; ++i) activate(activation_, out.row(i), out.cols);
    x = out;
  }
  maps_.back()->apply(x, z);
}

// Calls body(first, count) on runs of rows for which `width` values a row stay in cache.
template <class Body>
void Network::for_each_block(const View& x, Index width, const Body& body) const {
  const Index most = std::clamp<Index>((1 << 18) / (width + 1), x.sparse ? 96 : 24, 768);
  for_each_row_run(x, most / 24 * 24, operations_ * x.rows, [&](Index first, Index count) {
    try {
      body(first, count);
    } catch (const std::invalid_argument&) {
      throw std::invalid_argument("the input is so large that the network overflows");
    }
  });
}

template <class T>
void Network::apply(const View& x, Block<T> z) const {
  for_each_block(x, widest_, [&](Index first, Index count) {
    apply_block(x.middle_rows(first, count), z.middle_rows(first, count));
  });
}

template <class T>
void Network::reconstruction_errors(const View& x, const Network& decoder, T* out) const {
  for_each_block(x, std::max(widest_, x.cols), [&](Index first, Index count) {
    const View rows = x.middle_rows(first, count);
    Dense<T> codes = allocate<T>(count, outputs()), kept = allocate<T>(count, x.cols);
    apply_block<T>(rows, codes);
    decoder.apply_block<T>(codes, kept);
    squared_distances(rows, kept, out + first);
  });
}

template void Network::apply(const View&, Block<float>) const;
template void Network::apply(const View&, Block<double>) const;
template bool Network::apply_one(const float*, float*) const;
template bool Network::apply_one(const double*, double*) const;
template void Network::reconstruction_errors(const View&, const Network&, float*) const;
template void Network::reconstruction_errors(const View&, const Network&, double*) const;

}  // namespace dimfold
