#include "cpu/threads/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <exception>
#include <thread>

#include "core/interrupt.hpp"
#include "cpu/threads/affinity.hpp"
#include "plan/tuning.hpp"

namespace tenfold::cpu {
namespace {

constexpr std::uint64_t kOneTask = std::uint64_t{1} << 32U;

/// False if `done` did not come true within the spinning time.
template <class Condition>
bool spin_until(const Condition& done) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(tuning::kSpinMicroseconds);
  do {
    for (int i = 0; i < 16; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("yield");
#endif
    }
  } while (Clock::now() < deadline);
  return false;
}

/// While it lives, new threads leave the host's signals to the host's threads. Faults stay open,
/// since a blocked one would bypass the host's handler.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t saved_{};
};

}  // namespace

/// Returns how many seats there are to use: fewer than wanted if the system refuses a thread.
std::size_t ThreadPool::start_seats(std::size_t wanted) noexcept {
  if (started_ >= wanted) return wanted;
  try {
    // A new thread inherits its creator's CPUs, and the caller may be pinned to one.
    const Affinity cpus = Affinity::of_process();
    for (; started_ < wanted; ++started_) {
      seats_[started_] = std::make_unique<Seat>();
      if (started_ == 0) continue;
      const SignalsBlocked blocked;
      std::thread thread([this, seat = started_] { serve(seat); });
      cpus.apply_to(thread);
#if defined(__linux__)
      // Shows in debuggers and in top.
      pthread_setname_np(thread.native_handle(), "tenfold");
#endif
      thread.detach();
    }
  } catch (const std::exception&) {
    return started_;
  }
  return wanted;
}

void ThreadPool::serve(std::size_t seat) {
  Seat& own = *seats_[seat];
  for (std::uint64_t seen = 0;;) {
    const auto called = [&] { return own.calls.load() != seen; };
    if (!spin_until(called)) {
      std::unique_lock lock(own.mutex);
      own.asleep = true;
      own.wake.wait(lock, called);
      own.asleep = false;
    }
    seen = own.calls.load();
    work(seat);
  }
}

void ThreadPool::work(std::size_t seat) {
  const std::size_t seats = in_use_.load();
  std::size_t finished = 0;
  for (std::size_t turn = 0; turn < seats && seat < seats; ++turn) {
    std::atomic<std::uint64_t>& range = seats_[(seat + turn) % seats]->range;
    for (std::uint64_t left = range.load(); left / kOneTask < left % kOneTask;) {
      // The owner takes from the front, and the others from the back.
      if (!range.compare_exchange_weak(left, turn == 0 ? left + kOneTask : left - 1)) continue;
      task_(context_, turn == 0 ? left / kOneTask : left % kOneTask - 1);
      ++finished;
      left = range.load();
    }
  }
  if (finished != 0) unfinished_ -= finished;
}

void ThreadPool::run(std::size_t count, Executor::Task task, void* context, int threads) {
  const std::size_t wanted = std::min(count, static_cast<std::size_t>(threads));
  const bool acquired = wanted > 1 && count < kOneTask && !busy_.exchange(true);
  const std::size_t seats = acquired ? start_seats(wanted) : 1;
  if (seats <= 1) {
    if (acquired) busy_ = false;
    for (std::size_t i = 0; i < count; ++i) task(context, i);
    return;
  }

  task_ = task;
  context_ = context;
  unfinished_ = count;
  in_use_ = seats;
  for (std::size_t i = 0; i < seats; ++i) {
    seats_[i]->range = count * i / seats * kOneTask + count * (i + 1) / seats;
  }
  for (std::size_t i = 1; i < seats; ++i) {
    Seat& seat = *seats_[i];
    ++seat.calls;
    if (!seat.asleep) continue;
    // Taking the lock waits out a worker that is between its last check and its sleep.
    seat.mutex.lock();
    seat.mutex.unlock();
    seat.wake.notify_one();
  }

  work(0);
  const auto done = [this] { return unfinished_.load() == 0; };
  while (!spin_until(done)) {
    // The workers learn of an interruption only if this thread keeps asking the host.
    Watch::current().is_stopped();
    std::this_thread::yield();
  }
  busy_ = false;
}

}  // namespace tenfold::cpu
