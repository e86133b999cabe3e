#pragma once

#include <gtest/gtest.h>

#include "support/tensor.hpp"

namespace tenfold::test {

/// What the manual promises for one reduction, found with the reference implementation.
class Expected {
 public:
  Expected(Op op, const View& input, const Axes& axes, DType result, const Options& options = {});

  [[nodiscard]] testing::AssertionResult met_by(const Tensor& output) const;

 private:
  DType result_;
  std::vector<Real> values_;
  /// Beyond 1 ulp. Empty when the values are exact.
  std::vector<Real> allowances_;
};

/// Checks both results of an op that has two.
testing::AssertionResult pair_is_right(Op op, const View& input, const Axes& axes,
                                       const Options& options, const Tensor& first,
                                       const Tensor& second);

/// For each element of a tensor in row-major order, the number of its set.
std::vector<std::size_t> sets_of(const Dims& shape, const Axes& axes);

/// Whether `got` is within 1 ulp of `dtype`, plus `allowed`, of `exact`.
bool is_close(Real got, Real exact, Real allowed, DType dtype);

/// Reduces on every instruction set that the machine has, and checks each result.
testing::AssertionResult within_bounds(Op op, const View& input, const Axes& axes,
                                       const Options& options = {});

}  // namespace tenfold::test
