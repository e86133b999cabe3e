#include "cpu/threads/affinity.hpp"

#include <dlfcn.h>
#if defined(__linux__)
#include <link.h>
#endif
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <vector>

namespace tenfold::cpu {

Affinity Affinity::of_machine() {
  Affinity all;
  const auto online = static_cast<int>(std::thread::hardware_concurrency());
  for (int cpu = 0; cpu < online; ++cpu) all.add(cpu);
  return all;
}

#if defined(__linux__)

namespace {

bool openmp_is_told_to_pin() {
  constexpr std::array kVariables = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                     "KMP_AFFINITY"};
  return std::ranges::any_of(kVariables,
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Python packages bring private copies under names such as libgomp-a34b3233.so.1, whose symbols a
/// global lookup would miss.
std::vector<std::string> loaded_openmp_libraries() {
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
    const std::string name = std::filesystem::path(library->dlpi_name).filename();
    if (name.starts_with("libgomp") || name.starts_with("libomp") || name.starts_with("libiomp")) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
    }
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

/// OpenMP divides the CPUs that the process started with into places, and pins a thread to each.
std::vector<Affinity> openmp_places(const std::string& path) {
  const std::unique_ptr<void, int (*)(void*)> library(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD),
                                                      &dlclose);
  if (!library) return {};
  const auto symbol = [&](const char* name) { return dlsym(library.get(), name); };
  const auto count_places = reinterpret_cast<int (*)()>(symbol("omp_get_num_places"));
  const auto count_cpus = reinterpret_cast<int (*)(int)>(symbol("omp_get_place_num_procs"));
  const auto list_cpus = reinterpret_cast<void (*)(int, int*)>(symbol("omp_get_place_proc_ids"));
  if (count_places == nullptr || count_cpus == nullptr || list_cpus == nullptr) return {};

  const auto ask = [&] {
    std::vector<Affinity> places(static_cast<std::size_t>(count_places()));
    for (int index = 0; Affinity & place : places) {
      std::vector<int> cpus(static_cast<std::size_t>(count_cpus(index)));
      list_cpus(index++, cpus.data());
      for (const int cpu : cpus) place.add(cpu);
    }
    return places;
  };
  // LLVM's and Intel's libraries pin the thread that asks, so it should not be one of the host's.
  return std::async(ask).get();
}

}  // namespace

Affinity Affinity::of_thread(int id) {
  Affinity found;
  // A sandbox may forbid the question.
  return sched_getaffinity(id, sizeof cpus_, reinterpret_cast<cpu_set_t*>(&found.cpus_)) == 0
             ? found
             : of_machine();
}

Affinity Affinity::of_this_thread() { return of_thread(0); }

Affinity Affinity::of_process() {
  const Affinity main_thread = of_thread(getpid());
  Affinity cpus = main_thread;
  cpus.add(of_this_thread());
  if (!openmp_is_told_to_pin()) return cpus;
  for (const std::string& library : loaded_openmp_libraries()) {
    const std::vector<Affinity> places = openmp_places(library);
    // OpenMP puts the main thread on the first place. Any other set is the user's own choice.
    if (places.empty() || places.front() != main_thread) continue;
    for (const Affinity& place : places) cpus.add(place);
  }
  return cpus;
}

void Affinity::apply_to(std::thread& thread) const {
  pthread_setaffinity_np(thread.native_handle(), sizeof cpus_,
                         reinterpret_cast<const cpu_set_t*>(&cpus_));
}

#else

Affinity Affinity::of_this_thread() { return of_machine(); }
Affinity Affinity::of_process() { return of_machine(); }
void Affinity::apply_to(std::thread& /*thread*/) const {}

#endif

}  // namespace tenfold::cpu
