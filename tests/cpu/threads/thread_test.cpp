#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cpu/threads/affinity.hpp"
#include "cpu/threads/cpu_count.hpp"
#include "cpu/threads/tasks.hpp"
#include "support/tensor.hpp"

namespace tenfold::test {
namespace {

class Threads : public testing::Test {
 protected:
  void SetUp() override { set_num_threads(4); }
  void TearDown() override { set_num_threads(0); }

  [[nodiscard]] bool sums_correctly() const {
    return reduced(Op::sum, ones.view(), Axes::all()).get(0) == 1'000'000;
  }

  /// A child that hangs is ended by its alarm.
  template <class Check>
  static bool holds_in_a_child(const Check& check) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);
      _exit(check() ? 0 : 1);
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
  }

  /// Each task waits for all the others, which only separate threads can satisfy.
  static bool runs_four_at_once() {
    std::atomic<int> arrived = 0;
    const Executor::Task meet = [](void* context, std::size_t /*index*/) {
      auto& count = *static_cast<std::atomic<int>*>(context);
      for (++count; count < 4;) std::this_thread::yield();
    };
    default_executor().run(4, meet, &arrived);
    return arrived == 4;
  }

  static bool pin_this_thread() {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
  }

  static void restore_the_default() {
    unsetenv("TENFOLD_NUM_THREADS");
    set_num_threads(0);
  }

  Tensor ones = Tensor::of(DType::float32, {1000, 1000}, {1});
};

TEST_F(Threads, EachTaskRunsExactlyOnce) {
  for (std::size_t round = 0; round < 5000; ++round) {
    set_num_threads(static_cast<int>(1 + round % 7));
    std::vector<std::atomic<int>> runs(round % 41);
    const Executor::Task count = [](void* context, std::size_t index) {
      ++static_cast<std::atomic<int>*>(context)[index];
    };
    default_executor().run(runs.size(), count, runs.data());
    for (const auto& times : runs) ASSERT_EQ(times, 1);
  }
}

TEST_F(Threads, ATasksExceptionReachesTheCallerAsItIs) {
  const auto fail_in_one = [](std::int64_t task) {
    if (task == 5) throw std::domain_error("not a lack of memory");
  };
  EXPECT_THROW(cpu::run_tasks(default_executor(), 9, fail_in_one), std::domain_error);
}

TEST_F(Threads, AForkedChildGetsWorkersOfItsOwn) {
  ASSERT_TRUE(sums_correctly());
  EXPECT_TRUE(holds_in_a_child([this] { return sums_correctly() && runs_four_at_once(); }));
  EXPECT_TRUE(sums_correctly());
}

TEST_F(Threads, ForkingWhileAnotherThreadReduces) {
  std::atomic<bool> stop = false;
  std::thread busy([&] {
    while (!stop) EXPECT_TRUE(sums_correctly());
  });
  for (int i = 0; i < 30; ++i) {
    EXPECT_TRUE(holds_in_a_child([this] { return sums_correctly() && runs_four_at_once(); }));
  }
  stop = true;
  busy.join();
}

TEST_F(Threads, ConcurrentCallersShareOnePlan) {
  const Plan plan(Op::sum, ones.view(), {0}, {nullptr, DType::float32, {1000}});
  std::vector<std::thread> callers;
  callers.reserve(6);
  for (int id = 1; id <= 6; ++id) {
    callers.emplace_back([&plan, id] {
      const std::vector<float> input(1'000'000, static_cast<float>(id));
      for (int round = 0; round < 100; ++round) {
        std::vector<float> output(1000);
        plan.execute(input.data(), output.data());
        ASSERT_EQ(output, std::vector<float>(1000, static_cast<float>(1000 * id)));
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
}

/// A work-stealing host may start another reduction on a thread that is waiting in `run`.
TEST_F(Threads, AnExecutorMayReduceWhileItWaits) {
  struct Meddler final : Executor {
    [[nodiscard]] int concurrency() const override { return 4; }
    void run(std::size_t count, Task task, void* context) override {
      for (std::size_t i = 0; i < count; ++i) {
        task(context, i);
        EXPECT_EQ(reduced(Op::sum, twos.view(), {0}).get(7), 2000);
      }
    }
    Tensor twos = Tensor::of(DType::float32, {1000, 1000}, {2});
  } meddler;
  EXPECT_EQ(reduced(Op::sum, ones.view(), {0}, {.executor = &meddler}).values(),
            std::vector<Real>(1000, 1000));
}

TEST_F(Threads, ADestructorMayReduceAfterTheThreadsScratchIsGone) {
  struct Late {
    ~Late() {  // NOLINT(bugprone-exception-escape): ending the test fails it too.
      const Tensor column = Tensor::of(DType::float32, {10, 1000}, {1});
      // Where freed scratch would be handed out again.
      const std::vector<std::vector<char>> bystanders(16, std::vector<char>(4096, 'x'));
      EXPECT_EQ(reduced(Op::sum, column.view(), {0}).get(999), 10);
      for (const auto& bytes : bystanders) EXPECT_EQ(bytes, std::vector<char>(4096, 'x'));
    }
  };
  std::thread([this] {
    const thread_local Late late;
    EXPECT_EQ(reduced(Op::sum, ones.view(), {0}).get(0), 1000);
  }).join();
}

TEST_F(Threads, TheDefaultFollowsAffinity) {
  EXPECT_TRUE(holds_in_a_child([] {
    restore_the_default();
    return pin_this_thread() && get_num_threads() == 1;
  }));
}

TEST_F(Threads, APinnedFirstCallerDoesNotDecideTheDefault) {
  const int unpinned = cpu::usable_cpus(cpu::Affinity::of_this_thread());
  restore_the_default();
  std::thread([&] {
    ASSERT_TRUE(pin_this_thread());
    EXPECT_EQ(get_num_threads(), unpinned);
  }).join();
}

TEST_F(Threads, TheDefaultRecoversWhenAPinIsLifted) {
  const int unpinned = cpu::usable_cpus(cpu::Affinity::of_this_thread());
  EXPECT_TRUE(holds_in_a_child([&] {
    cpu_set_t all;
    restore_the_default();
    return sched_getaffinity(0, sizeof all, &all) == 0 && pin_this_thread() &&
           get_num_threads() == 1 && sched_setaffinity(0, sizeof all, &all) == 0 &&
           get_num_threads() == unpinned;
  }));
}

TEST_F(Threads, WorkersDoNotInheritTheCallersPin) {
  struct Meeting {
    cpu::Affinity process = cpu::Affinity::of_this_thread();
    std::atomic<int> arrived = 0;
    std::atomic<int> unpinned = 0;
  };
  const Executor::Task meet = [](void* context, std::size_t /*index*/) {
    Meeting& meeting = *static_cast<Meeting*>(context);
    for (++meeting.arrived; meeting.arrived < 4;) std::this_thread::yield();
    if (cpu::Affinity::of_this_thread() == meeting.process) ++meeting.unpinned;
  };
  // The child has no workers yet, so the pinned thread starts them.
  EXPECT_TRUE(holds_in_a_child([&] {
    Meeting meeting;
    std::thread([&] {
      if (pin_this_thread()) default_executor().run(4, meet, &meeting);
    }).join();
    return meeting.unpinned >= 3;
  }));
}

TEST(CgroupLimit, IsTheTightestOnTheWayToTheRoot) {
  namespace fs = std::filesystem;
  const fs::path root = fs::path(testing::TempDir()) / ("quota-" + std::to_string(getpid()));
  const auto write = [&root](const fs::path& file, const char* text) {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  };
  write("proc/self/cgroup", "0::/pods/one\n");
  write("sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu::cgroup_cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu::cgroup_cpu_quota(root), 3);
  write("sys/fs/cgroup/pods/one/memory.max", "max\n");
  EXPECT_EQ(cpu::cgroup_memory_limit(root), std::nullopt);
  write("sys/fs/cgroup/pods/memory.max", "8589934592\n");
  EXPECT_EQ(cpu::cgroup_memory_limit(root), 8589934592);

  write("proc/self/cgroup", "6:memory:/job\n5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu::cgroup_cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cpu::cgroup_cpu_quota(root), 1);
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(cpu::cgroup_memory_limit(root), 4096);
  fs::remove_all(root);
}

}  // namespace
}  // namespace tenfold::test
