#pragma once

#include <sched.h>

#include <array>
#include <thread>

namespace tenfold::cpu {

/// Some of the machine's CPUs. Linux gives such a set to each thread, and none to a process.
class Affinity {
 public:
  static Affinity of_this_thread();

  /// The CPUs of the main thread, which is the one that `taskset` sets, and of the calling thread.
  /// If OpenMP has pinned the main thread, also those that it had before.
  static Affinity of_process();

  void add(int cpu);
  void add(const Affinity& other);
  [[nodiscard]] int count() const;
  [[nodiscard]] bool operator==(const Affinity& other) const;

  /// If the system refuses, the thread keeps the CPUs that it inherited.
  void apply_to(std::thread& thread) const;

 private:
  static Affinity of_thread(pid_t id);

  /// Room for the 8192 CPUs that Linux supports.
  std::array<cpu_set_t, 8> mask_{};
};

}  // namespace tenfold::cpu
