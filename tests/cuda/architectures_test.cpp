#include "cuda/architectures.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace tenfold::test {
namespace {

std::vector<int> covered_by(std::string_view built_for) {
  std::vector<int> gpus = {75, 80, 86, 89, 90, 100, 103, 120};
  std::erase_if(gpus, [&](int gpu) { return !cuda::has_code_for(built_for, gpu); });
  return gpus;
}

TEST(CudaArchitectures, MachineCodeStaysInItsMajorVersionAndPtxGoesOn) {
  EXPECT_EQ(covered_by("80-real 90"), (std::vector{80, 86, 89, 90, 100, 103, 120}));
  EXPECT_EQ(covered_by("86-real"), (std::vector{86, 89}));
  EXPECT_EQ(covered_by("100-virtual"), (std::vector{100, 103, 120}));
  EXPECT_EQ(covered_by("90a 100f"), (std::vector{90, 100, 103}));
  EXPECT_EQ(covered_by("native").size(), 8);
}

}  // namespace
}  // namespace tenfold::test
