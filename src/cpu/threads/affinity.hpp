#pragma once

#include <bitset>
#include <thread>

namespace tenfold::cpu {

/// Some of the machine's CPUs. Linux gives such a set to each thread, and none to a process. On
/// macOS, every thread may run on them all.
class Affinity {
 public:
  static Affinity of_this_thread();

  /// The CPUs of the main thread, which is the one that `taskset` sets, and of the calling thread.
  /// If OpenMP has pinned the main thread, also those that it had before.
  static Affinity of_process();

  void add(int cpu) { cpus_.set(static_cast<std::size_t>(cpu)); }
  void add(const Affinity& other) { cpus_ |= other.cpus_; }
  [[nodiscard]] int count() const { return static_cast<int>(cpus_.count()); }
  [[nodiscard]] bool operator==(const Affinity& other) const = default;

  /// If the system refuses, the thread keeps the CPUs that it inherited.
  void apply_to(std::thread& thread) const;

 private:
  static Affinity of_machine();
  static Affinity of_thread(int id);

  /// Room for the 8192 CPUs that Linux supports. The bits lie as they do in its `cpu_set_t`.
  std::bitset<8192> cpus_;
};

}  // namespace tenfold::cpu
