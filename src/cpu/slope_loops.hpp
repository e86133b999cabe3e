#pragma once

// What one instruction set offers for the backward passes. Each loop takes one line of one set, in
// bfloat16, float32 or float64, and reads nothing past it.

#include <cstddef>
#include <cstdint>

namespace tenfold::cpu {

struct SlopeLine {
  std::size_t count;
  /// The elements, or the results of a softmax.
  const std::byte* elements;
  /// Null for a reduction, whose one gradient is among the factors.
  const std::byte* gradients;
  /// In float32 beside bfloat16. Null if they all are `weight`.
  const std::byte* weights;
  double weight = 1;
};

/// Over a set, in which d is an element less a centre, and g a gradient times its weight.
struct SlopeSums {
  double d = 0;
  double dd = 0;
  double g = 0;
  double gd = 0;
};

/// With z = (x - centre - rest) * scale, the gradient of x is `outer` times:
enum class Slope : std::uint8_t {
  /// g + z * inner + offset
  of_norm,
  /// x * (g + offset)
  of_softmax,
  /// g + e^x * inner
  of_log_softmax,
  /// z, its sign, and e^z
  linear,
  sign,
  exponential,
};

struct SlopeFactors {
  double centre = 0;
  double scale = 1;
  double inner = 0;
  double offset = 0;
  double outer = 1;
  /// What a float64 cannot hold of a mean.
  double rest = 0;
};

/// Where a norm adds up each gradient times z, and each gradient. Either may be null.
struct ParameterCells {
  double* of_weights = nullptr;
  double* of_biases = nullptr;
  /// In cells, from one element's to the next's. It is 0 or 1.
  std::ptrdiff_t stride = 0;
};

struct SlopeLoops {
  void (*add_sums)(const SlopeLine&, double centre, SlopeSums&);
  /// It passes over NaN.
  double (*greatest)(const SlopeLine&);
  double (*sum_exponentials)(const SlopeLine&, double centre);
  void (*apply)(Slope, const SlopeLine&, const SlopeFactors&, const ParameterCells&, std::byte* to);
};

}  // namespace tenfold::cpu
