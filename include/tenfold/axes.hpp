#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "tenfold/dims.hpp"
#include "tenfold/export.h"

namespace tenfold {

/// The axes to reduce, in any order; a negative one counts from the end. An empty list reduces
/// nothing, and "all" is a value of its own.
class TENFOLD_API Axes {
 public:
  Axes(std::initializer_list<std::int64_t> axes) : list_(axes) {}

  /// From `Dims`, a vector, an array or a span.
  template <std::ranges::input_range Range>
    requires std::integral<std::ranges::range_value_t<Range>>
  Axes(const Range& axes) : list_(axes) {}

  /// Formats disagree on what `{}` means, so write `none()` or `all()`.
  Axes() = delete;

  static Axes none() { return Dims(); }
  static Axes all() {
    Axes axes = none();
    axes.all_ = true;
    return axes;
  }

  [[nodiscard]] bool is_all() const { return all_; }
  /// As given; empty for `all()`.
  [[nodiscard]] const Dims& list() const { return list_; }

  /// Bit i is set when axis i is reduced. Throws for an axis out of range or named twice.
  [[nodiscard]] std::uint32_t mask(std::size_t rank) const;

 private:
  Dims list_;
  bool all_ = false;
};

/// The shape of the result. With `keepdims`, the reduced axes stay, with extent 1.
TENFOLD_API Dims result_shape(const Dims& input, const Axes& axes, bool keepdims = false);

}  // namespace tenfold
