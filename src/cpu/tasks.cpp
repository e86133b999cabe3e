#include "cpu/tasks.hpp"

#include <chrono>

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

}  // namespace

Executor& serial_executor() {
  // Never destroyed, since a thread may still reduce while the program exits.
  static Executor& executor = *new SerialExecutor;
  return executor;
}

bool is_worth_the_pool(std::int64_t work_bytes) {
  return work_bytes >= tuning::kWakeBytes || Clock::now() < awake_until;
}

void note_end_of_work() {
  awake_until = Clock::now() + std::chrono::microseconds(tuning::kSpinMicroseconds);
}

}  // namespace tenfold::cpu
