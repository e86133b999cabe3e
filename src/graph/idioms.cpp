#include "graph/idioms.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/dtype_traits.hpp"
#include "graph/operator.hpp"

namespace tenfold::graph {

ValueId clipped(Builder& b, ValueId x, double low, double high) {
  if (!std::isinf(low)) x = b.with("Max", x, low);
  return std::isinf(high) ? x : b.with("Min", x, high);
}

ValueId squared_difference(Builder& b, ValueId x, ValueId y) {
  const ValueId difference = b.add("Sub", {x, y});
  return b.add("Mul", {difference, difference});
}

ValueId floor_quotient(Builder& b, ValueId x, ValueId y) {
  if (is_float(b.dtype(x))) {
    // In float32, 1 / 0.1 rounds up to 10, although the float nearest 0.1 goes into 1 nine times.
    const ValueId quotient = b.add("Div", {b.cast(x, DType::float64), b.cast(y, DType::float64)});
    return b.cast(b.add("Floor", {quotient}), b.dtype(x));
  }
  // One less than the truncated quotient, where the two remainders differ.
  const ValueId truncated = b.add("Div", {x, y});
  const ValueId agree =
      b.add("Equal", {b.add("Mod", {x, y}), b.add("Sub", {x, b.add("Mul", {truncated, y})})});
  return b.add("Sub", {truncated, b.cast(b.add("Not", {agree}), b.dtype(x))});
}

ValueId floor_remainder(Builder& b, ValueId x, ValueId y) {
  if (!is_float(b.dtype(x))) return b.add("Mod", {x, y});
  // ONNX has only the truncated remainder of floats.
  const ValueId remainder = b.add("Mod", {x, y}, {{"fmod", std::int64_t{1}}});
  const ValueId opposed = b.with("Less", b.add("Mul", {b.add("Sign", {remainder}), y}), 0);
  return b.add("Where", {opposed, b.add("Add", {remainder, y}), remainder});
}

namespace {

constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();

/// Each bound of a slice as factor * (the listed one) + offset, since the list may come at run
/// time.
struct Bounds {
  void add(std::int64_t factor, std::int64_t offset) {
    factors.push_back(factor);
    offsets.push_back(offset);
  }
  ValueId of(Builder& b, ValueId listed, const Builder::Integers& entries) const {
    return b.add(
        "Add", {b.add("Mul", {b.add("Gather", {listed, b.integers(entries)}), b.integers(factors)}),
                b.integers(offsets)});
  }

  Builder::Integers factors;
  Builder::Integers offsets;
};

ValueId entry_of(Builder& b, ValueId list, std::size_t index) {
  return b.add("Gather", {list, b.integers({static_cast<std::int64_t>(index)})});
}

/// A Reduce node would be reported as one of the model's reductions.
ValueId product_of(Builder& b, ValueId list, std::size_t count) {
  ValueId product = b.integers({1});
  for (std::size_t i = 0; i < count; ++i) product = b.add("Mul", {product, entry_of(b, list, i)});
  return product;
}

/// The extent that -1 stands for, worked out in each run. It stays -1 where ONNX finds it itself.
ValueId free_extent(Builder& b, ValueId x, ValueId extents, std::size_t count, Zero zero) {
  const std::size_t rank = b.shape(x).size();
  const ValueId shape = b.add("Shape", {x});
  const ValueId one = b.integers({1});
  ValueId total = one;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    ValueId extent = entry_of(b, shape, axis);
    if (zero == Zero::itself || axis < count) {
      const ValueId mark = zero == Zero::itself ? extent : entry_of(b, extents, axis);
      extent = b.add("Where", {b.with("Equal", mark, 0), one, extent});
    }
    total = b.add("Mul", {total, extent});
  }
  const ValueId free = b.add("Div", {total, product_of(b, b.with("Max", extents, 1), count)});
  const ValueId needed =
      b.add("And", {b.with("Equal", product_of(b, extents, count), 0), b.with("Greater", free, 0)});
  return b.add("Where", {needed, free, b.integers({-1})});
}

/// If an axis that is not copied is always empty, -1 stands for 0. A list can say that only if its
/// zeros copy nothing, so this gives the list with the copies made; in other cases, `kOmitted`.
ValueId extents_of_nothing(Builder& b, ValueId x, ValueId extents) {
  const std::optional<Shape> from = b.fact(x).shape;
  const auto asked = known_list(b.fact(extents));
  if (!from || !asked || std::ranges::count(*asked, -1) != 1) return kOmitted;
  const auto is_copied = [&](std::size_t axis) {
    return axis < std::min(from->size(), asked->size()) && (*asked)[axis] == 0;
  };
  bool copies = false;
  bool empty = false;
  for (std::size_t axis = 0; axis < from->size(); ++axis) {
    copies = copies || is_copied(axis);
    empty = empty || (!is_copied(axis) && (*from)[axis].is(0));
  }
  if (!copies || !empty) return kOmitted;
  const ValueId shape = b.add("Shape", {x});
  Builder::Values parts;
  for (std::size_t axis = 0; axis < asked->size(); ++axis) {
    const std::int64_t extent = (*asked)[axis] == -1 ? 0 : (*asked)[axis];
    parts.push_back(is_copied(axis) ? entry_of(b, shape, axis) : b.integers({extent}));
  }
  return b.add("Concat", parts, {{"axis", std::int64_t{0}}});
}

/// The same list, with a number for its -1 if another extent may be 0.
ValueId without_free_extent(Builder& b, ValueId x, ValueId extents, Zero zero) {
  const std::optional<Shape> from = b.fact(x).shape;
  const std::optional<Shape> asked = terms_of(b.fact(extents), max_rank);
  if (!from || !asked || std::ranges::all_of(*asked, &Dim::never_negative)) return extents;
  Symbols& symbols = b.module().symbols;
  Dim named = 1;
  for (std::size_t axis = 0; axis < asked->size(); ++axis) {
    const Dim dim = (*asked)[axis];
    const bool copied = dim.is(0) && zero == Zero::copied_extent && axis < from->size();
    if (!dim.is(-1)) named = symbols.product(named, copied ? (*from)[axis] : dim);
  }
  const Dim total = symbols.product(*from);
  if (differ(named, 0) || differ(total, 0)) return extents;
  const Dim free = symbols.quotient(total, named);
  const ValueId number = differ(free, 0) ? b.integers({free.number()})
                                         : free_extent(b, x, extents, asked->size(), zero);
  return b.add("Where", {b.with("Equal", extents, -1), number, extents});
}

}  // namespace

ValueId reshape(Builder& b, ValueId x, ValueId extents, Zero zero) {
  if (zero == Zero::copied_extent) {
    if (const ValueId whole = extents_of_nothing(b, x, extents); whole != kOmitted)
      return b.add("Reshape", {x, whole}, {{"allowzero", std::int64_t{1}}});
  }
  return b.add("Reshape", {x, without_free_extent(b, x, extents, zero)},
               {{"allowzero", std::int64_t{zero == Zero::itself ? 1 : 0}}});
}

ValueId strided_slice(Builder& b, ValueId x, const StridedSlice& slice) {
  const std::size_t count = slice.steps.size();
  if (count > max_rank) fail(ErrorCode::limit_exceeded, "it has over {} strides", max_rank);
  const std::uint64_t listed = (std::uint64_t{1} << count) - 1;
  const std::int64_t unnamed =
      b.rank(x) - std::popcount(listed & ~(slice.ellipses | slice.new_axes));
  if (unnamed < 0 || std::popcount(slice.ellipses & listed) > 1)
    fail(ErrorCode::bad_file, "its indices do not fit rank {}", b.rank(x));

  Builder::Integers entries, axes, steps, singles, reversed, dropped, added;
  Bounds begins, ends;
  std::int64_t axis = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto has = [i](std::uint64_t mask) { return (mask >> i & 1U) != 0; };
    if (has(slice.ellipses)) {
      axis += unnamed;
      continue;
    }
    if (has(slice.new_axes)) {
      added.push_back(axis - std::ssize(dropped) + std::ssize(added));
      continue;
    }
    const bool single = has(slice.dropped_axes);
    // ONNX clamps a backward slice otherwise than NumPy, so it goes forward on the reversed axis.
    const bool backward = !single && slice.steps[i] < 0;
    const auto add_bound = [backward](Bounds& bounds, bool fixed, std::int64_t value) {
      fixed ? bounds.add(0, value) : bounds.add(backward ? -1 : 1, backward ? -1 : 0);
    };
    add_bound(begins, has(slice.open_begins), 0);
    add_bound(ends, single || has(slice.open_ends), single ? 1 : kEnd);
    if (single) dropped.push_back(axis);
    if (backward) reversed.push_back(axis);
    entries.push_back(static_cast<std::int64_t>(i));
    singles.push_back(single ? 1 : 0);
    steps.push_back(single ? 1 : std::abs(std::max(slice.steps[i], -kEnd)));
    axes.push_back(axis++);
  }
  if (!reversed.empty()) {
    const auto each = [&](std::int64_t value) {
      return b.integers(Builder::Integers(reversed.size(), value));
    };
    x = b.add("Slice", {x, each(-1), each(-kEnd), b.integers(reversed), each(-1)});
  }
  if (!axes.empty()) {
    const ValueId first = begins.of(b, slice.begins, entries);
    // A single index ends one further on; and that of the last element, at the end.
    const ValueId own = b.add("Where", {b.with("Equal", first, -1), b.integers({kEnd - 1}), first});
    const ValueId end =
        b.add("Add", {ends.of(b, slice.ends, entries), b.add("Mul", {own, b.integers(singles)})});
    x = b.add("Slice", {x, first, end, b.integers(axes), b.integers(steps)});
  }
  if (!dropped.empty()) x = b.add("Squeeze", {x, b.integers(dropped)});
  return added.empty() ? x : b.add("Unsqueeze", {x, b.integers(added)});
}

}  // namespace tenfold::graph
