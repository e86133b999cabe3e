#include "graph/idioms.hpp"

#include <bit>
#include <cmath>

#include "core/dtype_traits.hpp"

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
  if (is_float(b.dtype(x))) return b.add("Floor", {b.add("Div", {x, y})});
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

}  // namespace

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
