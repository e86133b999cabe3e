#pragma once

#include <cstdint>

#include "core/float_flags.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#error "Tenfold runs on x86-64 and AArch64"
#endif

namespace tenfold {

/// For its lifetime this thread rounds to nearest, keeps subnormals and traps on nothing, whatever
/// the host has set. Writing the control register is slow, so it is written only if it differs.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : saved_(read()) {
    if (differs()) write(kDefault);
  }
  ~DefaultFloatMode() {
    if (differs()) write(saved_ | (read() & kOverflowFlag));
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kDefault = 0x1F80;
  static constexpr std::uint64_t kStatusFlags = 0x3F;
  static constexpr std::uint64_t kOverflowFlag = FloatFlags::kOverflow;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#else
  static constexpr std::uint64_t kDefault = 0;
  static constexpr std::uint64_t kStatusFlags = 0;
  static constexpr std::uint64_t kOverflowFlag = 0;
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

  [[nodiscard]] bool differs() const { return (saved_ & ~kStatusFlags) != kDefault; }

  std::uint64_t saved_;
};

}  // namespace tenfold
