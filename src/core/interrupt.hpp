#pragma once

#include "tenfold/interrupt.hpp"

namespace tenfold {

/// The interrupt scope that a thread works under. Only the thread that made a scope asks the host;
/// threads that run its tasks just see the answer.
struct Watch {
  /// This thread's.
  static Watch& current();

  /// Whether the work should end. It asks the host if that is due.
  bool is_stopped() noexcept;

  InterruptScope* scope = nullptr;
  bool is_owner = false;
};

/// Throws if this thread's work should end. Long loops call it between their steps.
void check_interrupt();

}  // namespace tenfold
