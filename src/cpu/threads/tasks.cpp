#include "cpu/threads/tasks.hpp"

#include <atomic>
#include <chrono>
#include <exception>

#include "core/float_mode.hpp"
#include "core/interrupt.hpp"

namespace tenfold::cpu {
namespace {

using Clock = std::chrono::steady_clock;
constinit thread_local Clock::time_point awake_until;

class SerialExecutor final : public Executor {
 public:
  [[nodiscard]] int concurrency() const override { return 1; }
  void run(std::size_t count, Task task, void* context) override {
    for (std::size_t i = 0; i < count; ++i) task(context, i);
  }
};

/// What the tasks of one call share.
struct Batch {
  void run(std::size_t task) noexcept {
    if (failed.load(std::memory_order_relaxed)) return;
    Watch& watch = Watch::current();
    const Watch own = watch;
    if (own.scope != scope) watch = {scope, false};
    try {
      const DefaultFloatMode mode;
      check_interrupt();
      if (FloatFlags::may_raise(FloatFlags::kOverflow,
                                [&] { call(body, static_cast<std::int64_t>(task)); }))
        overflowed = true;
    } catch (const std::exception&) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    watch = own;
  }

  TaskBody call;
  const void* body;
  InterruptScope* scope = Watch::current().scope;
  std::atomic<bool> failed = false;
  std::atomic<bool> overflowed = false;
  std::exception_ptr failure = {};
};

}  // namespace

void run_tasks(Executor& executor, std::int64_t tasks, TaskBody call, const void* body) {
  if (tasks == 1) {
    const DefaultFloatMode mode;
    return call(body, 0);
  }
  Batch batch = {call, body};
  executor.run(
      static_cast<std::size_t>(tasks),
      [](void* context, std::size_t task) { static_cast<Batch*>(context)->run(task); }, &batch);
  if (batch.failed) std::rethrow_exception(batch.failure);
  if (batch.overflowed) FloatFlags::raise_overflow();
}

bool is_worth_the_pool(std::int64_t work_bytes) {
  return work_bytes >= tuning::kWakeBytes || Clock::now() < awake_until;
}

void note_end_of_work() {
  awake_until = Clock::now() + std::chrono::microseconds(tuning::kSpinMicroseconds);
}

}  // namespace tenfold::cpu

namespace tenfold {

Executor& serial_executor() {
  // Never destroyed, since a thread may still reduce while the program exits.
  static Executor& executor = *new cpu::SerialExecutor;
  return executor;
}

}  // namespace tenfold
