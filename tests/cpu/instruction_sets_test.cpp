#include "cpu/instruction_sets.hpp"

#include <gtest/gtest.h>
#include <hwy/highway.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <string>

namespace tenfold::test {
namespace {

#if defined(__x86_64__)
std::vector<cpu::CpuFeature> every_feature_but(std::string_view missing) {
  std::vector<cpu::CpuFeature> features = cpu::cpu_features();
  for (cpu::CpuFeature& feature : features) feature.present = feature.name != missing;
  return features;
}

TEST(InstructionSets, EachNeedsEveryFeatureThatHighwayTurnsOnForIt) {
  const std::map<std::string, std::string> turned_on = {{"baseline", HWY_TARGET_STR_SSSE3},
                                                        {"avx2", HWY_TARGET_STR_AVX2},
                                                        {"avx512", HWY_TARGET_STR_AVX3}};
  const auto built = cpu::runnable_tables(every_feature_but(""));
  ASSERT_FALSE(built.empty());
  std::istringstream names(HWY_TARGET_STR_AVX3);
  for (std::string missing; std::getline(names, missing, ',');) {
    const auto left = cpu::runnable_tables(every_feature_but(missing));
    for (const cpu::KernelTable* table : built) {
      const bool needed =
          ("," + turned_on.at(table->name) + ",").find("," + missing + ",") != std::string::npos;
      EXPECT_EQ(std::ranges::count(left, table), needed ? 0 : 1)
          << table->name << " without " << missing;
    }
  }
}
#endif

}  // namespace
}  // namespace tenfold::test
