#pragma once

// One output's state between chunks. It is held in `long double`, whose range no sum of squares
// leaves, and sums carry their rounding errors, so that the number of chunks does not matter.

#include <array>
#include <cstdint>

#include "core/op_table.hpp"
#include "core/real.hpp"

namespace tenfold::stream {

/// An unevaluated sum of two.
struct Wide {
  void add(const Wide& other);
  [[nodiscard]] Real value() const { return high + low; }

  Real high = 0;
  Real low = 0;
};

/// What a cell's members mean.
enum class Family {
  /// `first` is the total of the mapped elements.
  sum,
  /// `index` is an integer sum or product, modulo 2^64.
  wrapping,
  /// `first` times 2^`index`.
  product,
  /// `first` is a shift, and `second` the sum of e^(x - shift).
  exp_sum,
  /// The mean, and the squared deviations. Those are NaN if the mean is not finite.
  moments,
  /// The minimum and the maximum; for an op with one of them, both are that one.
  extremes,
  /// The element and its `index`.
  arg,
};

struct Cell {
  /// How many elements count. With none, the other members mean nothing.
  std::int64_t count = 0;
  std::int64_t index = 0;
  Wide first = {};
  Wide second = {};
};

/// The arithmetic of one op on cells.
struct Rule {
  Rule(const OpRow& row, DType input, DType result, bool last, double correction);

  /// From the planes that `cpu::Request::partial` describes, or else from the op's results.
  [[nodiscard]] Cell cell_of(const std::array<Real, 6>& planes, std::int64_t set_size) const;
  void merge(Cell& into, const Cell& from) const;

  struct Results {
    std::array<Real, 2> values;
    bool starved = false;
  };
  /// Before rounding. An integer is in the range of the result's type.
  [[nodiscard]] Results finish(const Cell& cell) const;

  const OpRow* row;
  Family family;
  bool skips_nan;
  DType result;
  bool last;
  double correction;
};

}  // namespace tenfold::stream
