#include "gil.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "core/interrupt.hpp"

namespace tenfold::python {
namespace {

/// Python runs signal handlers only on this thread. It is 0 until Python has told us which it is.
std::atomic<unsigned long> main_thread = 0;
std::atomic<int> calls_without_gil = 0;
std::atomic<bool> python_has_exited = false;

int note_main_thread(void* /*unused*/) {
  main_thread = PyThread_get_thread_ident();
  return 0;
}

/// The thread that forked is the child's only one, and Python makes it the main thread.
void start_child() {
  note_main_thread(nullptr);
  calls_without_gil = 0;
}

/// The process is about to destroy static objects that the calls of daemon threads may be using,
/// so those calls are ended first. One that is blocked on a file must not hold up the exit.
void end_remaining_calls() {
  using std::chrono::steady_clock;
  python_has_exited = true;
  const auto deadline = steady_clock::now() + std::chrono::seconds(2);
  while (calls_without_gil > 0 && steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void take_gil(PyThreadState* thread) {
  enter_python([thread] { PyEval_RestoreThread(thread); });
}

PyThreadState* begin_call() {
  ++calls_without_gil;
  return PyEval_SaveThread();
}

}  // namespace

void watch_process() {
  // Pending calls run on the main thread, whichever thread imports the module.
  Py_AddPendingCall(&note_main_thread, nullptr);
  Py_AtExit(&end_remaining_calls);
  pthread_atfork(nullptr, nullptr, &start_child);
}

void sleep_until_process_ends() {
  for (;;) pause();
}

ReleasedGil::ReleasedGil() : thread_(begin_call()), scope_(&should_stop, this) {}

ReleasedGil::~ReleasedGil() {
  --calls_without_gil;
  take_gil(thread_);
}

bool ReleasedGil::should_stop(void* self) noexcept {
  if (python_has_exited) return true;
  // Another thread would wait for the GIL only to learn that it has no handlers to run.
  if (const unsigned long main = main_thread; main != 0 && main != PyThread_get_thread_ident())
    return false;
  take_gil(static_cast<ReleasedGil*>(self)->thread_);
  // A handler's exception stays set in the thread's state, where `without_gil` finds it.
  const bool raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  PyEval_SaveThread();
  return raised;
}

nanobind::bytes bytes_of(std::string_view bytes) {
  auto copy =
      nanobind::steal<nanobind::bytes>(PyBytes_FromStringAndSize(nullptr, std::ssize(bytes)));
  if (!copy.is_valid()) throw nanobind::python_error();
  char* const to = PyBytes_AsString(copy.ptr());
  without_gil_if_long(std::ssize(bytes) / 8,
                      [&] { copy_in_steps(to, bytes.data(), bytes.size()); });
  return copy;
}

}  // namespace tenfold::python
