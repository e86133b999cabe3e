#pragma once

// What `tenfold describe` tells of a tensor.

#include <array>

#include "core/scalars.hpp"
#include "data/difference.hpp"
#include "data/tensor_file.hpp"
#include "tenfold/executor.hpp"
#include "tenfold/options.hpp"

namespace tenfold::data {

struct Description {
  struct Counts {
    std::int64_t nan = 0;
    std::int64_t inf = 0;
    std::int64_t zeros = 0;
  };
  /// Of the finite elements.
  struct Statistics {
    Scalar min;
    Scalar max;
    double mean = 0;
    double std = 0;
    double median = 0;
  };

  /// Nothing for an array in memory, and no name for a .npy file.
  std::optional<std::string> file;
  std::optional<std::string> name;
  std::string dtype;
  std::vector<std::int64_t> shape;
  /// Nothing if Tenfold cannot compute with the tensor, and then `refusal` says why.
  std::optional<Counts> counts = {};
  std::string refusal = {};
  /// Nothing too if no element is finite.
  std::optional<Statistics> statistics = {};
  /// From the tensor of the same name in another checkpoint.
  std::optional<Difference> difference = {};
  bool is_note = false;
};

Description describe(const Tensor& tensor, Executor* executor = nullptr);
Description describe(const Listed& listed, const Tensor& tensor, Executor* executor = nullptr);

/// How many of the elements lie in each of equal parts from the least to the greatest.
using Histogram = std::array<std::int64_t, 12>;
Histogram histogram_of(const View& view, const Description::Statistics& statistics);

}  // namespace tenfold::data
