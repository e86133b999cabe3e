#include "io/bus_errors.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <utility>

namespace tenfold::io {

/// Slots are used again but never freed, so the handler can walk them without a lock.
struct RangeSlot {
  /// Null in a free slot. It is set last and cleared first.
  std::atomic<std::byte*> start = nullptr;
  std::atomic<std::size_t> size = 0;
  std::atomic<std::atomic<bool>*> is_lost = nullptr;
  RangeSlot* next = nullptr;
  RangeSlot* next_free = nullptr;
};

namespace {

std::atomic<RangeSlot*> all_slots = nullptr;

/// This is for changes to the slots and to the four variables below.
std::mutex guard_mutex;
RangeSlot* free_slots = nullptr;
int scopes = 0;
/// Also true if the host has since put a handler of its own on top of Tenfold's.
bool is_installed = false;
struct sigaction hosts_action = {};

/// A forked child must not inherit the mutex from a thread that it lacks.
[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { guard_mutex.lock(); }, [] { guard_mutex.unlock(); }, [] { guard_mutex.unlock(); });

bool replace_with_zeros(const void* address) {
  for (const RangeSlot* slot = all_slots; slot != nullptr; slot = slot->next) {
    std::byte* start = slot->start;
    const std::size_t size = slot->size;
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
    // The second look tells whether the size was that of the same range.
    if (start == nullptr || offset >= size || slot->start != start) continue;
    slot->is_lost.load()->store(true);
    // On Linux this is a bare system call, which a handler may make.
    return mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
           MAP_FAILED;
  }
  return false;
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

/// Does what the system would have done without Tenfold.
void pass_to_host(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = hosts_action;
  const bool was_sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (!has_handler(action) || (action.sa_flags & SA_RESETHAND) != 0) std::signal(signal, SIG_DFL);
  if (!has_handler(action)) {
    std::raise(signal);
  } else if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const bool is_mended = info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr);
  errno = saved_errno;
  if (!is_mended) pass_to_host(signal, info, context);
}

struct sigaction current_action() {
  struct sigaction action = {};
  sigaction(SIGBUS, nullptr, &action);
  return action;
}

}  // namespace

BusErrorScope::BusErrorScope() {
  const std::scoped_lock lock(guard_mutex);
  ++scopes;
  struct sigaction action = current_action();
  // A handler on top of Tenfold's may pass signals on to it. To go on top of that one in turn would
  // make a circle.
  if (action.sa_sigaction == &on_bus_error || (is_installed && has_handler(action))) return;
  hosts_action = action;
  // The host's handler keeps its mask and its stack.
  action.sa_sigaction = &on_bus_error;
  action.sa_flags = (action.sa_flags & (SA_NODEFER | SA_ONSTACK | SA_RESTART)) | SA_SIGINFO;
  is_installed = sigaction(SIGBUS, &action, nullptr) == 0;
}

BusErrorScope::~BusErrorScope() {
  const std::scoped_lock lock(guard_mutex);
  if (--scopes > 0 || current_action().sa_sigaction != &on_bus_error) return;
  sigaction(SIGBUS, &hosts_action, nullptr);
  is_installed = false;
}

GuardedRange::GuardedRange(std::span<std::byte> bytes, std::atomic<bool>& is_lost) {
  const std::scoped_lock lock(guard_mutex);
  if (free_slots == nullptr) all_slots = free_slots = new RangeSlot{.next = all_slots};
  slot_ = std::exchange(free_slots, free_slots->next_free);
  slot_->is_lost = &is_lost;
  slot_->size = bytes.size();
  slot_->start = bytes.data();
}

GuardedRange::~GuardedRange() {
  const std::scoped_lock lock(guard_mutex);
  slot_->start = nullptr;
  slot_->next_free = std::exchange(free_slots, slot_);
}

}  // namespace tenfold::io
