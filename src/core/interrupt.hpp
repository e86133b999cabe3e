#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "tenfold/interrupt.hpp"

namespace tenfold {

/// The interrupt scope that a thread works under. Only the thread that made a scope asks the host;
/// threads that run its tasks just see the answer.
struct Watch {
  /// The calling thread's watch.
  static Watch& current();

  /// Whether the work should end. It asks the host if that is due.
  bool is_stopped() noexcept;

  InterruptScope* scope = nullptr;
  bool is_owner = false;
};

/// Throws if this thread's work should end. Long loops call it between their steps.
void check_interrupt();

/// Calls `step(first, count)` on parts of `count` items, and checks for an interrupt between them.
template <class Step>
void in_steps(std::size_t count, const Step& step) {
  constexpr std::size_t kItemsInAStep = std::size_t{1} << 18U;
  for (std::size_t first = 0; first < count; first += kItemsInAStep) {
    if (first != 0) check_interrupt();
    step(first, std::min(count - first, kItemsInAStep));
  }
}

/// `memcpy` and `+=` for bytes that may take long to copy.
void copy_in_steps(void* to, const void* from, std::size_t bytes);
void append_in_steps(std::string& text, std::string_view more);

}  // namespace tenfold
