#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>

#include "tenfold/executor.hpp"

namespace tenfold::cpu {

/// The caller works too, and waits for tasks rather than for workers, so a worker that wakes late
/// costs nothing. A pool is never destroyed: its threads are detached, and sleep when idle.
class ThreadPool {
 public:
  /// Uses up to `threads` threads. A call that finds the pool busy runs on its own thread alone.
  void run(std::size_t count, Executor::Task task, void* context, int threads);

 private:
  /// Seat 0 is the caller's. Each seat starts on its own range of tasks, so that repeated calls
  /// find their data in the same core's cache, and then takes from the others.
  struct alignas(64) Seat {
    /// The next task in the high half, and the end of the range in the low.
    std::atomic<std::uint64_t> range = 0;
    std::atomic<std::uint64_t> calls = 0;
    std::atomic<bool> asleep = false;
    std::mutex mutex;
    std::condition_variable wake;
  };

  std::size_t start_seats(std::size_t wanted) noexcept;
  void serve(std::size_t seat);
  void work(std::size_t seat);

  std::atomic<bool> busy_ = false;
  std::array<std::unique_ptr<Seat>, max_threads> seats_;
  std::size_t started_ = 0;
  std::atomic<std::size_t> in_use_ = 0;
  /// Read only after claiming a task, which keeps its call from returning.
  Executor::Task task_ = nullptr;
  void* context_ = nullptr;
  alignas(64) std::atomic<std::size_t> unfinished_ = 0;
};

}  // namespace tenfold::cpu
