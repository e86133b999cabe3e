#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "plan/caches.hpp"
#include "support/tensor.hpp"

namespace tenfold::test {
namespace {

std::string explained(const Dims& shape, const Axes& axes, const Dims& strides = {},
                      int threads = 4) {
  BackwardExecutor executor(threads);
  return Plan(Op::sum, {nullptr, DType::float32, shape, strides}, axes,
              {nullptr, DType::float32, result_shape(shape, axes)}, {.executor = &executor})
      .explain();
}

TEST(Caches, TheSizeOfL2IsFoundInLinuxsList) {
  const std::string folder = testing::TempDir() + "tenfold-caches-" + std::to_string(getpid());
  EXPECT_EQ(plan::l2_bytes_listed_in(folder), 0);
  int index = 0;
  for (const auto& [level, size] : {std::pair(1, "64K"), {1, "48K"}, {2, "2048K"}, {3, "36864K"}}) {
    const std::string cache = folder + "/index" + std::to_string(index++);
    std::filesystem::create_directories(cache);
    std::ofstream(cache + "/level") << level << '\n';
    std::ofstream(cache + "/size") << size << '\n';
  }
  EXPECT_EQ(plan::l2_bytes_listed_in(folder), 2 << 20);
  std::filesystem::remove_all(folder);
}

testing::AssertionResult says(const std::string& text, const char* part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << text;
}

TEST(Schedule, ChoosesAKernelByLayout) {
  EXPECT_TRUE(says(explained({4096, 4096}, {1}), "kernel:  rows\n"));
  EXPECT_TRUE(says(explained({4096, 4096}, {0}), "kernel:  columns\n"));
  EXPECT_TRUE(says(explained({100000, 3}, {0}), "kernel:  narrow columns"));
  EXPECT_TRUE(says(explained({100000, 3}, {1}), "kernel:  short rows, finished in registers\n"));
  EXPECT_TRUE(says(explained({4096, 4096}, {1}, {4, 16384}), "kernel:  columns\n"));
  EXPECT_TRUE(says(explained({4096, 2048}, {1}, {16384, 8}), "kernel:  rows, through a buffer"));
  EXPECT_TRUE(says(explained({100000, 2, 50}, {0, 2}), "kernel:  merged columns\n"));
  EXPECT_TRUE(
      says(explained({2, 2, 2, 2, 2, 2, 2, 2, 2, 2}, {0, 2, 4, 6, 8}), "kernel:  gathered"));
  EXPECT_TRUE(says(explained({5, 0}, {1}), "kernel:  identity\n"));
}

TEST(Schedule, DropsOnesOrdersByStrideAndMerges) {
  const std::string text = explained({32, 1, 64, 56, 56}, {0, 3, 4});
  EXPECT_TRUE(says(text, "kept:    64 (stride 12544)\n"));
  EXPECT_TRUE(says(text, "reduced: 32 (stride 802816) x 3136 (stride 4)\n"));
  EXPECT_TRUE(says(explained({10, 20}, Axes::all(), {-4, 40}), "reduced: 200 (stride 4)\n"));
}

TEST(Schedule, MakesPiecesTallForAMaskThatLiesAcrossTheInput) {
  const View mask = {nullptr, DType::boolean, {4096, 4096}, {1, 4096}};
  const Plan plan(Op::sum, {nullptr, DType::float32, {4096, 4096}}, {1},
                  {nullptr, DType::float32, {4096}}, {.mask = mask});
  EXPECT_TRUE(says(plan.explain(), "of up to 64 outputs"));
}

TEST(Parcels, BuffersWhatTheFormulasCannotReadInPlace) {
  const auto explained = [](const Dims& shape, const Dims& strides = {}) {
    return Plan(Op::softmax, {nullptr, DType::float32, shape, strides}, {1},
                {nullptr, DType::float32, shape})
        .explain();
  };
  EXPECT_TRUE(says(explained({4096, 512}), "sets of 512 elements\n"));
  EXPECT_TRUE(says(explained({4096, 2, 2}), "transposed into a buffer"));
  EXPECT_TRUE(says(explained({4096, 512}, {4, 0}), "through a buffer"));
}

TEST(Schedule, SplitsTheReducedAxesOnlyWhenOutputsAreFew) {
  EXPECT_TRUE(says(explained({4096, 4096}, {1}), "splitting the kept axes"));
  EXPECT_TRUE(says(explained({4096, 4096}, Axes::all()), "splitting the reduced axes"));
  EXPECT_TRUE(says(explained({4000000, 3}, {0}), "splitting the reduced axes"));
  EXPECT_TRUE(says(explained({16, 768}, {1}), "tasks:   1\n"));
  EXPECT_TRUE(says(explained({1024, 1024}, {1}, {}, 1), "tasks:   1\n"));
}

}  // namespace
}  // namespace tenfold::test
