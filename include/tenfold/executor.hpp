#pragma once

#include <cstddef>

#include "tenfold/export.h"

namespace tenfold {

/// Runs a reduction's tasks on the host's threads. The result's bits do not depend on it.
class TENFOLD_API Executor {
 public:
  /// Never throws, and never waits for another task.
  using Task = void (*)(void* context, std::size_t index);

  virtual ~Executor() = default;

  /// How many tasks can run at once. It only guides how finely the work is cut.
  [[nodiscard]] virtual int concurrency() const = 0;

  /// Calls `task(context, i)` once for each i below `count`, in any order and on any threads, and
  /// returns when all have returned.
  virtual void run(std::size_t count, Task task, void* context) = 0;
};

/// Tenfold's own pool. It starts its threads when they are first needed, and survives `fork`.
TENFOLD_API Executor& default_executor();

/// Runs every task on the calling thread.
TENFOLD_API Executor& serial_executor();

inline constexpr int max_threads = 1024;

/// Sets the size of the default pool, the calling thread included. 0 restores the default: the
/// variable TENFOLD_NUM_THREADS, or else the CPUs that this process may use.
TENFOLD_API void set_num_threads(int count);
TENFOLD_API int get_num_threads();

}  // namespace tenfold
