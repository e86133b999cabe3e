#pragma once

// Reading a mapping beyond the end of a file that has shrunk raises SIGBUS, on whichever thread
// reads. Here that becomes a flag, and the reader goes on with zeros.

#include <atomic>
#include <cstddef>
#include <span>

namespace tenfold::io {

/// While any lives, Tenfold handles SIGBUS, and passes on each that is not for a `GuardedRange`.
/// At other times the host's handler is in place, so the host may change it as it likes.
class BusErrorScope {
 public:
  BusErrorScope();
  ~BusErrorScope();
  BusErrorScope(const BusErrorScope&) = delete;
  BusErrorScope& operator=(const BusErrorScope&) = delete;
};

struct RangeSlot;

/// A mapping for reading. A bus error in it sets `is_lost`, and turns all of it into zeros.
class GuardedRange {
 public:
  GuardedRange(std::span<std::byte> bytes, std::atomic<bool>& is_lost);
  ~GuardedRange();
  GuardedRange(const GuardedRange&) = delete;
  GuardedRange& operator=(const GuardedRange&) = delete;

 private:
  RangeSlot* slot_;
};

}  // namespace tenfold::io
