// A fitted encoder or decoder: affine maps with an activation between each and the next.
#pragma once

#include <vector>

#include "kernels/autoencoder.h"
#include "linalg/affine.h"

namespace dimfold {

// Immutable, and safe across threads.
class Network {
 public:
  // The maps must outlive the network. Sizes that do not chain raise std::invalid_argument.
  Network(std::vector<const AffineMap*> maps, Activation activation);

  Index inputs() const { return maps_.front()->inputs(); }
  Index outputs() const { return maps_.back()->outputs(); }
  double operations() const { return operations_; }  // per row

  // With all threads. NaN, infinity or overflow raises std::invalid_argument.
  template <class T>
  void apply(const View& x, Block<T> z) const;
  // One contiguous vector, on this thread. False if it, or a value on the way, may not be finite.
  template <class T>
  bool apply_one(const T* x, T* z) const;
  // |x - decoder(this(x))|^2 for each row, in bounded memory.
  template <class T>
  void reconstruction_errors(const View& x, const Network& decoder, T* out) const;

 private:
  template <class T>
  void apply_block(View x, Block<T> z) const;
  template <class Body>
  void for_each_block(const View& x, Index width, const Body& body) const;

  std::vector<const AffineMap*> maps_;
  Activation activation_;
  Index widest_ = 0;  // of the hidden layers
  double operations_ = 0;
};

}  // namespace dimfold
