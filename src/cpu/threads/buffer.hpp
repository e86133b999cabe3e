#pragma once

#include "cpu/kernel_table.hpp"
#include "cpu/threads/scratch.hpp"

namespace tenfold::cpu {

/// Room for this many items and a vector more, which is a whole number of cache lines.
template <class T>
constexpr std::size_t padded(std::size_t count) {
  constexpr std::size_t kEach = kMaxVectorBytes / sizeof(T);
  return (count + kEach - 1) / kEach * kEach + kEach;
}

/// Scratch memory for `rows` padded rows of items, which are not initialised.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t length, std::size_t rows = 1)
      : pitch_(padded<T>(length)), scratch_(rows * pitch_ * sizeof(T)) {}

  [[nodiscard]] T* row(std::size_t index = 0) const {
    return reinterpret_cast<T*>(scratch_.data()) + index * pitch_;
  }
  [[nodiscard]] std::size_t pitch() const { return pitch_; }

 private:
  std::size_t pitch_;
  Scratch scratch_;
};

}  // namespace tenfold::cpu
