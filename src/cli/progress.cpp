#include "cli/progress.hpp"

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
    ++done;
    if (Clock::now() < next_draw) return;
    next_draw = Clock::now() + kRedrawnEvery;
    shown = true;
    std::fprintf(stderr, "\r%s: %3zu%%", label, 100 * done / count);
  }

  const char* label;
  std::size_t count;
  Executor::Task task;
  void* context;
  std::size_t done = 0;
  bool shown = false;
  Clock::time_point next_draw = Clock::now() + kFirstShownAfter;
  std::mutex mutex = {};
};

}  // namespace

void Progress::run(std::size_t count, Task task, void* context) {
  if (isatty(STDERR_FILENO) == 0) {
    default_executor().run(count, task, context);
    return;
  }
  Meter meter = {label_.c_str(), count, task, context};
  const Task metered = [](void* opaque, std::size_t index) {
    auto& shared = *static_cast<Meter*>(opaque);
    shared.task(shared.context, index);
    shared.task_done();
  };
  default_executor().run(count, metered, &meter);
  if (meter.shown) std::fputs("\r\x1b[K", stderr);
}

}  // namespace tenfold::cli
