#pragma once

#include <random>
#include <string>

#include "support/tensor.hpp"

namespace tenfold::test {

/// Draws from the engine's raw output, so that a seed means the same with any standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(limit));
  }
  bool one_in(std::int64_t odds) { return below(odds) == 0; }
  /// In [0, 1).
  Real unit() { return static_cast<Real>(engine_()) * 0x1p-64L; }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[static_cast<std::size_t>(below(std::ssize(items)))];
  }

  /// A tensor whose axes are at times permuted, spaced, reversed, unaligned or byte-swapped; and,
  /// unless it is an output, broadcast.
  Tensor laid_out(DType dtype, const Dims& shape, bool is_output);
  /// A shape that broadcasts to `shape`.
  Dims narrowed(const Dims& shape);
  /// In one of several styles, from tame values to the ends of the range.
  void fill(const Tensor& tensor);
  /// With values that round differently in each order of arithmetic.
  void fill_tamely(const Tensor& tensor);

 private:
  Real draw_float(std::int64_t style, DType dtype, Real scale, Real progress);
  Real draw_integer(std::int64_t style, DType dtype);

  std::mt19937_64 engine_;
};

/// A reduction of up to about `budget` elements.
struct RandomCase {
  RandomCase(std::uint64_t seed, std::int64_t budget);

  /// With an op that the caller chooses.
  RandomCase(std::uint64_t seed, std::int64_t budget, const std::vector<Op>& ops);

  /// For an arg op, a set in which no element counts is an error.
  void leave_each_set_an_element();

  /// A fresh output, the same for each call.
  [[nodiscard]] Tensor output() const;
  [[nodiscard]] std::string describe() const;

  std::uint64_t seed;
  Random random;
  Op op;
  Tensor input;
  Axes axes;
  DType result;
  std::optional<Tensor> mask;
  Options options;
};

}  // namespace tenfold::test
