#pragma once

#include <cstddef>

namespace tenfold::cpu {

/// Borrows uninitialised memory, aligned to a cache line, for one scope. A thread keeps what it
/// returns, so the steady state allocates nothing, and a reduction that starts while another waits
/// on the same thread gets memory of its own.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes) {
    if (bytes > sizeof small_) borrow(bytes);
  }
  ~Scratch() {
    if (data_ != small_) give_back();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  void borrow(std::size_t bytes);
  void give_back();

  alignas(64) std::byte small_[4096];
  std::byte* data_ = small_;
  std::size_t capacity_ = 0;
};

}  // namespace tenfold::cpu
