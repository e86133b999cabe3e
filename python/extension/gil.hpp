#pragma once

// The one place where the extension lets go of the GIL. Work that runs without it can be ended by
// Ctrl-C, and may still be under way in a daemon thread when Python exits.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>

#include "tenfold/interrupt.hpp"

namespace tenfold::python {

/// Below this many elements the work is shorter than taking the GIL back may be.
inline constexpr std::int64_t kReleaseGilFrom = 4096;

/// Registers what the rest of this file needs at exit and after a fork. Call it once, at import.
void watch_process();

[[noreturn]] void sleep_until_process_ends();

/// Makes a call to Python's C API that may wait for the GIL, as any that runs Python code may.
///
/// While it exits, Python up to 3.13 ends a daemon thread that asks for the GIL by unwinding its
/// stack. That would run destructors without the GIL, and nanobind's handlers would abort the
/// process. So the thread sleeps here instead, as Python itself has it do from 3.14 on.
template <class Call>
auto enter_python(const Call& call) {
  try {
    return call();
  } catch (...) {
    sleep_until_process_ends();
  }
}

/// While it lives the thread does not hold the GIL, and the engine lets signal handlers run.
class ReleasedGil {
 public:
  ReleasedGil();
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  static bool should_stop(void* self) noexcept;

  PyThreadState* thread_;
  InterruptScope scope_;
};

/// Runs `work`, which must not touch Python objects. If a signal handler raises meanwhile, the work
/// ends early and the handler's exception is thrown.
template <class Work>
auto without_gil(const Work& work) {
  std::optional<decltype(work())> result;
  try {
    const ReleasedGil released;
    result = work();
  } catch (const std::exception&) {
    if (PyErr_Occurred() == nullptr) throw;
  }
  if (!result || PyErr_Occurred() != nullptr) throw nanobind::python_error();
  return *std::move(result);
}

template <class Work>
  requires std::is_void_v<std::invoke_result_t<Work>>
void without_gil(const Work& work) {
  without_gil([&] {
    work();
    return true;
  });
}

template <class Work>
auto without_gil_if_long(std::int64_t elements, const Work& work) {
  return elements < kReleaseGilFrom ? work() : without_gil(work);
}

/// A copy as Python's bytes, which may be long to make.
nanobind::bytes bytes_of(std::string_view bytes);

}  // namespace tenfold::python
