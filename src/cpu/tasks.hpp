#pragma once

#include <atomic>
#include <cstdint>
#include <new>

#include "core/float_mode.hpp"
#include "plan/tuning.hpp"
#include "tenfold/error.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

/// Runs every task on the calling thread.
Executor& serial_executor();

/// Calls `body(task)` for each task, in the default floating-point mode. It may fail only for lack
/// of memory.
template <class Body>
void run_tasks(Executor& executor, std::int64_t tasks, const Body& body) {
  std::atomic<bool> out_of_memory = false;
  auto guarded = [&](std::size_t task) {
    try {
      const DefaultFloatMode mode;
      body(static_cast<std::int64_t>(task));
    } catch (const std::exception&) {
      out_of_memory = true;
    }
  };
  const Executor::Task call = [](void* context, std::size_t task) {
    (*static_cast<decltype(guarded)*>(context))(task);
  };
  if (tasks == 1) {
    guarded(0);
  } else {
    executor.run(static_cast<std::size_t>(tasks), call, &guarded);
  }
  if (out_of_memory) throw std::bad_alloc();
}

/// Modest work does not repay waking the default pool, unless calls come so close that it then
/// stays awake.
bool is_worth_the_pool(std::int64_t work_bytes);
void note_end_of_work();

/// Calls `work(threads)` with the executor that suits this much work, or with null for none. A null
/// `executor` is the default pool.
template <class Work>
void with_threads(std::int64_t work_bytes, Executor* executor, const Work& work) {
  if (work_bytes < 2 * tuning::kBytesPerThread) return work(nullptr);
  if (executor != nullptr) return work(executor);
  work(is_worth_the_pool(work_bytes) ? &default_executor() : nullptr);
  note_end_of_work();
}

}  // namespace tenfold::cpu
