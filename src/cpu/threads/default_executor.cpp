// The process's own pool, its size, and what happens to them at a fork.

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "core/fail.hpp"
#include "cpu/threads/cpu_count.hpp"
#include "cpu/threads/thread_pool.hpp"
#include "tenfold/executor.hpp"

namespace tenfold {
namespace {

// Only atomics: a lock or a guarded static could be caught mid-way by a fork.
constinit std::atomic<cpu::ThreadPool*> pool = nullptr;
constinit std::atomic<int> chosen_threads = 0;
constinit std::atomic<int> default_threads = 0;
/// Whether the process was pinned to one CPU when the default was found.
constinit std::atomic<bool> found_while_pinned = false;

/// The child has none of the workers, and their locks may be held, so it abandons the pool.
void forget_pool() {
  pool = nullptr;
  default_threads = 0;
}

[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, &forget_pool);

cpu::ThreadPool& current_pool() {
  cpu::ThreadPool* current = pool.load();
  if (current != nullptr) return *current;
  auto fresh = std::make_unique<cpu::ThreadPool>();
  return pool.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

int find_default_threads(const cpu::Affinity& cpus) {
  const char* variable = std::getenv("TENFOLD_NUM_THREADS");
  if (variable == nullptr || *variable == 0) return std::min(cpu::usable_cpus(cpus), max_threads);
  const std::string_view text = variable;
  int count = 0;
  const char* end = variable + text.size();
  if (std::from_chars(variable, end, count).ptr != end || count < 1 || count > max_threads) {
    fail(ErrorCode::invalid_argument, "TENFOLD_NUM_THREADS is '{}', but must be from 1 to {}", text,
         max_threads);
  }
  return count;
}

class DefaultExecutor final : public Executor {
 public:
  [[nodiscard]] int concurrency() const override { return get_num_threads(); }
  void run(std::size_t count, Task task, void* context) override {
    current_pool().run(count, task, context, get_num_threads());
  }
};

/// Never destroyed, since other threads may still be reducing while the process exits.
union Immortal {
  constexpr Immortal() : executor() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default)
  DefaultExecutor executor;
};
constinit Immortal immortal;

}  // namespace

Executor& default_executor() { return immortal.executor; }

void set_num_threads(int count) {
  if (count < 0 || count > max_threads) {
    fail(ErrorCode::invalid_argument,
         "the number of threads must be from 1 to {}, or 0 for the default, not {}", max_threads,
         count);
  }
  chosen_threads = count;
  default_threads = 0;
}

int get_num_threads() {
  if (const int chosen = chosen_threads.load(); chosen != 0) return chosen;
  int count = default_threads.load();
  // A pin that has since been lifted must not leave the process on one thread for good.
  if (count == 0 || (found_while_pinned && cpu::Affinity::of_this_thread().count() > 1)) {
    const cpu::Affinity cpus = cpu::Affinity::of_process();
    default_threads = count = find_default_threads(cpus);
    found_while_pinned = cpus.count() == 1;
  }
  return count;
}

}  // namespace tenfold
