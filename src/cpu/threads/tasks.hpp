#pragma once

#include <cstdint>

#include "plan/tuning.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

using TaskBody = void (*)(const void* body, std::int64_t task);
void run_tasks(Executor& executor, std::int64_t tasks, TaskBody call, const void* body);

/// Calls `body(task)` for each task, in the default floating-point mode and under the caller's
/// interrupt scope. If one throws, those that have not begun are dropped, and the caller gets that
/// exception.
template <class Body>
void run_tasks(Executor& executor, std::int64_t tasks, const Body& body) {
  run_tasks(
      executor, tasks,
      [](const void* erased, std::int64_t task) { (*static_cast<const Body*>(erased))(task); },
      &body);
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
