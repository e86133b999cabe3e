#pragma once

// The CPU keeps flags that an operation raises if it has to round, or leaves the range, and that
// only software lowers. A sum that does not raise the flag for rounding is exact.
//
// The flag for overflow is also how a call tells its caller that some result may not fit its dtype,
// be that a float or an integer. Whatever loses a value without raising it must raise it itself. A
// sum that is in doubt raises it too: see algebra/certified_total.hpp.

#include <cstdint>

namespace tenfold {

/// This thread's status flags at one moment. No access to memory is moved across these functions,
/// so they bracket any arithmetic that goes from memory to memory.
class FloatFlags {
 public:
#if defined(__x86_64__)
  using Bits = std::uint32_t;
  static constexpr Bits kInexact = 0x20;
  static constexpr Bits kOverflow = 0x08;
  static constexpr Bits kOutOfRange = 0x18;

  static FloatFlags read() {
    FloatFlags flags;
    asm volatile("stmxcsr %0" : "=m"(flags.bits_) : : "memory");
    return flags;
  }
  void restore() const { asm volatile("ldmxcsr %0" : : "m"(bits_) : "memory"); }
#else
  using Bits = std::uint64_t;
  static constexpr Bits kInexact = 0x10;
  static constexpr Bits kOverflow = 0x04;
  static constexpr Bits kOutOfRange = 0x0C;

  static FloatFlags read() {
    FloatFlags flags;
    asm volatile("mrs %0, fpsr" : "=r"(flags.bits_) : : "memory");
    return flags;
  }
  void restore() const { asm volatile("msr fpsr, %0" : : "r"(bits_) : "memory"); }
#endif

  /// It makes no call, around which a loop would have to keep its vectors in memory.
  [[gnu::always_inline]] static void raise_overflow() {
    FloatFlags(read().bits_ | kOverflow).restore();
  }
  /// Restores the flags, but leaves that for overflow up if it is now.
  void restore_all_but_overflow() const {
    const Bits now = read().bits_;
    if (now != bits_) FloatFlags(bits_ | (now & kOverflow)).restore();
  }

  /// Whether `work` may have raised any of these flags. One that was up before is up afterwards,
  /// since it is the host's.
  template <class Work>
  static bool may_raise(Bits flags, const Work& work) {
    const Bits before = read().bits_;
    if ((before & flags) != 0) FloatFlags(before & ~flags).restore();
    work();
    const Bits after = read().bits_;
    if ((before & ~after) != 0) FloatFlags(before | after).restore();
    return (after & flags) != 0 || !are_kept();
  }

 private:
  explicit FloatFlags(Bits bits = 0) : bits_(bits) {}

  /// Some emulators, such as Valgrind, never raise a flag.
  static bool are_kept();

  Bits bits_;
};

}  // namespace tenfold
