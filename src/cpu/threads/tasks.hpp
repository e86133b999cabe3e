#pragma once

#include <algorithm>
#include <cstdint>

#include "core/dtype_traits.hpp"
#include "plan/tuning.hpp"
#include "tenfold/executor.hpp"

namespace tenfold::cpu {

using TaskBody = void (*)(const void* body, std::int64_t task);
void run_tasks(Executor& executor, std::int64_t tasks, TaskBody call, const void* body);

/// Calls `body(task)` for each task, in the default floating-point mode and under the caller's
/// interrupt scope. If one throws, those that have not begun are dropped, and the caller gets that
/// exception. The caller also gets the flag for overflow, if a task raises it.
template <class Body>
void run_tasks(Executor& executor, std::int64_t tasks, const Body& body) {
  run_tasks(
      executor, tasks,
      [](const void* erased, std::int64_t task) { (*static_cast<const Body*>(erased))(task); },
      &body);
}

/// Some adjacent tiles, chunks or sets.
struct Range {
  std::int64_t first;
  std::int64_t end;
};

/// Calls `body(range)` on parts of `count` items, on the threads if they are not null and the work
/// is worth it. A part that is costly to set up asks for one task for each thread.
template <class Body>
void share(Executor* threads, std::int64_t count, std::int64_t work_bytes, const Body& body,
           std::int64_t tasks_per_thread = tuning::kTasksPerThread / 2) {
  const std::int64_t wanted = threads == nullptr ? 1 : std::max(threads->concurrency(), 1);
  const std::int64_t most = std::min(count, work_bytes / tuning::kBytesPerThread);
  const std::int64_t tasks =
      std::clamp<std::int64_t>(most, 1, wanted > 1 ? wanted * tasks_per_thread : 1);
  run_tasks(tasks > 1 ? *threads : serial_executor(), tasks, [&](std::int64_t task) {
    const auto start = [&](Int128 part) { return static_cast<std::int64_t>(part * count / tasks); };
    body(tasks == 1 ? Range{0, count} : Range{start(task), start(task + 1)});
  });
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
