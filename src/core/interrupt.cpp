#include "core/interrupt.hpp"

#include <cstring>
#include <ctime>
#include <utility>

#include "core/fail.hpp"
#include "core/float_flags.hpp"

namespace tenfold {
namespace {

constexpr std::int64_t kMillisecondsBetweenQuestions = 50;

constinit thread_local Watch watch;

/// The coarse clock is read in a few nanoseconds, so even a short step can afford it.
std::int64_t now_ms() {
  timespec now = {};
#if defined(__APPLE__)
  clock_gettime(CLOCK_MONOTONIC_RAW_APPROX, &now);
#else
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#endif
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

}  // namespace

InterruptScope::InterruptScope(ShouldStop should_stop, void* context)
    : should_stop_(should_stop),
      context_(context),
      outer_(watch.scope),
      owned_outer_(watch.is_owner) {
  watch = {this, true};
}

InterruptScope::~InterruptScope() { watch = {outer_, owned_outer_}; }

Watch& Watch::current() { return watch; }

bool Watch::is_stopped() noexcept {
  if (scope == nullptr) return false;
  if (scope->stopped_.load(std::memory_order_relaxed)) return true;
  if (!is_owner) return false;
  const std::int64_t now = now_ms();
  if (now < scope->next_question_ms_) return false;
  // The first step only starts the clock, so a short call never asks.
  if (std::exchange(scope->next_question_ms_, now + kMillisecondsBetweenQuestions) == 0)
    return false;
  const Watch own = std::exchange(*this, {});
  // The host may lower flags on which a result's proof depends.
  const FloatFlags flags = FloatFlags::read();
  own.scope->stopped_ = own.scope->should_stop_(own.scope->context_);
  flags.restore();
  *this = own;
  return scope->stopped_;
}

void check_interrupt() {
  if (watch.is_stopped()) fail(ErrorCode::interrupted, "the call was interrupted");
}

void copy_in_steps(void* to, const void* from, std::size_t bytes) {
  in_steps(bytes, [=](std::size_t first, std::size_t count) {
    std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, count);
  });
}

void append_in_steps(std::string& text, std::string_view more) {
  text.reserve(text.size() + more.size());
  in_steps(more.size(),
           [&](std::size_t first, std::size_t count) { text += more.substr(first, count); });
}

}  // namespace tenfold
