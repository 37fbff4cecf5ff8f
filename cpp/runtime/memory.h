#pragma once

#include <cstdlib>
#include <memory>
#include <new>
#include <string>

#include "runtime/index.h"

namespace dimfold {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string message) : message_(std::move(message)) {}
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

// Throws OutOfMemory up front, where overcommit would grant the request and kill the process later.
void require_memory(double bytes);

// Asks for huge pages under a large block that has not been touched yet.
void advise_huge_pages(void* data, std::size_t bytes);

// Uninitialised storage, aligned to a cache line.
template <class T>
class Buffer {
 public:
  // Room for `count` elements. Growing discards the contents.
  T* reserve(Index count) {
    if (count > capacity_) {
      require_memory(double(count) * sizeof(T));
      const std::size_t bytes = round_up(count * Index{sizeof(T)}, kLine);
      block_.reset(std::malloc(bytes + kLine));
      capacity_ = block_ ? count : 0;
      if (!block_) throw std::bad_alloc();
      data_ = reinterpret_cast<T*>(round_up(reinterpret_cast<Index>(block_.get()), kLine));
      advise_huge_pages(data_, bytes);
    }
    return data_;
  }
  T* data() const { return data_; }

 private:
  static constexpr Index kLine = 64;
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::unique_ptr<void, Free> block_;
  T* data_ = nullptr;
  Index capacity_ = 0;
};

}  // namespace dimfold
