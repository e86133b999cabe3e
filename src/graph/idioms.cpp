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
  return b.add("Div", {b.add("Sub", {x, b.add("Mod", {x, y})}), y});
}

ValueId floor_remainder(Builder& b, ValueId x, ValueId y) {
  if (!is_float(b.dtype(x))) return b.add("Mod", {x, y});
  // ONNX has only the truncated remainder of floats.
  const ValueId remainder = b.add("Mod", {x, y}, {{"fmod", std::int64_t{1}}});
  const ValueId opposed = b.with("Less", b.add("Mul", {b.add("Sign", {remainder}), y}), 0);
  return b.add("Where", {opposed, b.add("Add", {remainder, y}), remainder});
}

ValueId strided_slice(Builder& b, ValueId x, const StridedSlice& slice) {
  constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();
  const std::size_t count = slice.begins.size();
  if (count > max_rank || slice.ends.size() != count || slice.steps.size() != count)
    fail(ErrorCode::bad_file, "its begins, ends and strides differ in number, or are over {}",
         max_rank);
  const std::uint64_t listed = (std::uint64_t{1} << count) - 1;
  const Shape shape = b.shape(x);
  const std::int64_t unnamed =
      std::ssize(shape) - std::popcount(listed & ~(slice.ellipses | slice.new_axes));
  if (unnamed < 0 || std::popcount(slice.ellipses & listed) > 1)
    fail(ErrorCode::bad_file, "its indices do not fit rank {}", shape.size());

  Builder::Integers begins, ends, axes, steps, dropped, added;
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
    const std::int64_t step = single ? 1 : slice.steps[i];
    std::int64_t begin = has(slice.open_begins) ? (step > 0 ? 0 : -1) : slice.begins[i];
    std::int64_t end = has(slice.open_ends) ? (step > 0 ? kEnd : -kEnd) : slice.ends[i];
    if (single) end = begin == -1 || begin == kEnd ? kEnd : begin + 1;
    // Going backward from before the first element gives none, where ONNX gives that one.
    const Dim extent = shape[static_cast<std::size_t>(axis)];
    if (step < 0 && extent.known() && begin < -extent.number()) begin = end = 0;
    if (single) dropped.push_back(axis);
    begins.push_back(begin);
    ends.push_back(end);
    steps.push_back(step);
    axes.push_back(axis++);
  }
  if (!axes.empty())
    x = b.add("Slice",
              {x, b.integers(begins), b.integers(ends), b.integers(axes), b.integers(steps)});
  if (!dropped.empty()) x = b.add("Squeeze", {x, b.integers(dropped)});
  return added.empty() ? x : b.add("Unsqueeze", {x, b.integers(added)});
}

}  // namespace tenfold::graph
