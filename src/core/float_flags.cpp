#include "core/float_flags.hpp"

#include <atomic>

namespace tenfold {

bool FloatFlags::are_kept() {
  static constinit std::atomic<bool> was_seen_up = false;
  if (was_seen_up.load(std::memory_order_relaxed)) return true;
  const FloatFlags before = read();
  FloatFlags(before.bits_ & ~kInexact).restore();
  volatile double third = 1;
  third = third / 3;
  const bool is_up = (read().bits_ & kInexact) != 0;
  before.restore();
  was_seen_up.store(is_up, std::memory_order_relaxed);
  return is_up;
}

}  // namespace tenfold
