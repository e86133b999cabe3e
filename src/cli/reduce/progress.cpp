#include "cli/reduce/progress.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <mutex>

namespace tenfold::cli {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kFirstShownAfter = std::chrono::milliseconds(500);
constexpr auto kRedrawnEvery = std::chrono::milliseconds(100);

struct Meter {
  void task_done() {
    const std::scoped_lock lock(mutex);
    counter.advance();
  }

  Counter counter;
  Executor::Task task;
  void* context;
  std::mutex mutex = {};
};

}  // namespace

Counter::Counter(std::string_view label, std::size_t count)
    : label_(label),
      count_(count),
      next_draw_(isatty(STDERR_FILENO) != 0 ? Clock::now() + kFirstShownAfter
                                            : Clock::time_point::max()) {}

Counter::~Counter() {
  if (shown_) std::fputs("\r\x1b[K", stderr);
}

void Counter::advance() {
  ++done_;
  if (Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + kRedrawnEvery;
  shown_ = true;
  std::fprintf(stderr, "\r%s: %3zu%%", label_.c_str(), 100 * done_ / count_);
}

void Progress::run(std::size_t count, Task task, void* context) {
  if (isatty(STDERR_FILENO) == 0) {
    default_executor().run(count, task, context);
    return;
  }
  Meter meter = {{label_, count}, task, context};
  const Task metered = [](void* opaque, std::size_t index) {
    auto& shared = *static_cast<Meter*>(opaque);
    shared.task(shared.context, index);
    shared.task_done();
  };
  default_executor().run(count, metered, &meter);
}

}  // namespace tenfold::cli
