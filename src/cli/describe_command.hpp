#pragma once

#include <string>
#include <vector>

namespace tenfold::cli {

struct DescribeArguments {
  std::vector<std::string> files;
  std::string match = "*";
  /// Empty if there is none.
  std::string against;
  bool check = false;
  bool json = false;
  int threads = 0;
};

void run_describe(const DescribeArguments& arguments);

}  // namespace tenfold::cli
