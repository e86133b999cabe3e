#pragma once

#include <optional>

#include "cli/dense.hpp"
#include "cli/operands.hpp"
#include "core/dtype_traits.hpp"
#include "core/op_table.hpp"

namespace tenfold::cli {

/// The mask of the elements that an op counts, so that another op can pass over the same ones.
class Counted {
 public:
  Counted(const OpRow& row, const Part& part) : mask_(part.mask) {
    if (row.elements == Elements::all || is_integer(part.input.dtype)) return;
    constexpr std::int64_t kAtOnce = std::int64_t{1} << 16U;
    const Dims& shape = part.input.shape;
    // A mask's layout can change the last bit of a sum, so it is the input's, as in Python.
    const bool fortran_order = layout_of(part.input).fortran_order;
    const MutableView& kept =
        room_.emplace(npy::Layout{DType::boolean, shape, fortran_order}).view();
    std::vector<std::int64_t> counts(kAtOnce);
    plan::for_each_slab(shape, 0, kAtOnce, [&](const plan::Slab& slab) {
      // Over no axis, the count is 1 for an element that counts and 0 for any other.
      const MutableView count = {counts.data(), DType::int64, slab.shape};
      Options options;
      if (part.mask) options.mask = slab.of(*part.mask, shape);
      reduce(Op::count, slab.of(part.input, shape), Axes::none(), count, options);
      reduce(Op::any, count, Axes::none(), slab.of(kept, shape));
    });
    mask_ = kept;
  }

  /// Nothing if all of them count.
  [[nodiscard]] const std::optional<View>& mask() const { return mask_; }

 private:
  std::optional<Dense> room_;
  std::optional<View> mask_;
};

/// An array of that shape in which every element is true. It takes no memory.
inline View all_true(const Dims& shape) {
  static constexpr bool kTrue = true;
  const View one = {&kTrue, DType::boolean};
  return {one.data, one.dtype, shape, broadcast_strides(one, shape, "constant")};
}

}  // namespace tenfold::cli
