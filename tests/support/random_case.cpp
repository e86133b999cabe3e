#include "support/random_case.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/text.hpp"
#include "reference/reference.hpp"

namespace tenfold::test {
namespace {

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

Dims random_shape(Random& random, std::int64_t budget) {
  const auto rank = random.pick<std::int64_t>({0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 6, 12});
  Dims shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    const bool takes_the_rest = axis + 1 == rank && !random.one_in(4);
    const auto limit = rank > 6 ? 3 : random.pick<std::int64_t>({3, 4, 8, 20, 40, 140, 1100, 9000});
    const std::int64_t extent = takes_the_rest ? budget - random.below(budget / 2 + 1)
                                               : 1 + random.below(std::min(limit, budget));
    shape.push_back(random.one_in(150) ? 0 : extent);
    budget = std::max<std::int64_t>(budget / extent, 1);
  }
  for (std::size_t i = 1; i < shape.size(); ++i) {
    std::swap(shape[i],
              shape[static_cast<std::size_t>(random.below(static_cast<std::int64_t>(i) + 1))]);
  }
  return shape;
}

Axes random_axes(Random& random, const Dims& shape) {
  if (random.one_in(8)) return Axes::all();
  const auto rank = static_cast<std::int64_t>(shape.size());
  Dims axes;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (random.one_in(2)) axes.push_back(random.one_in(2) ? axis : axis - rank);
  }
  if (axes.empty() && rank > 0 && !random.one_in(4)) axes.push_back(random.below(rank));
  if (random.one_in(2)) std::ranges::reverse(axes);
  return axes;
}

Tensor random_input(Random& random, Op op, std::int64_t budget) {
  const DType dtype = random.pick(random.one_in(2) ? float_dtypes() : every_dtype());
  Dims shape = random_shape(random, budget);
  if (row_of(op).order_matters) std::ranges::replace(shape, 0, 1);
  Tensor input = random.laid_out(dtype, shape, false);
  random.fill(input);
  if (row_of(op).elements == Elements::not_nan && is_float(dtype)) {
    const auto odds = random.pick<std::int64_t>({1, 2, 10, 1000});
    for (std::int64_t i = 0, size = input.size(); i < size; ++i) {
      if (random.one_in(odds) && !random.one_in(50)) input.set(i, NAN);
    }
  }
  return input;
}

}  // namespace

Tensor Random::laid_out(DType dtype, const Dims& shape, bool is_output) {
  const bool plain = one_in(2);
  PerAxis<std::size_t> order;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    order.push_back(axis);
    if (plain || one_in(2)) continue;
    std::swap(order[order.size() - 1], order[static_cast<std::size_t>(below(std::ssize(order)))]);
  }
  Dims strides = shape;
  auto stride = static_cast<std::int64_t>(size_of(dtype));
  for (std::int64_t gaps = 0; const std::size_t axis : order) {
    if (!plain && gaps < 2 && one_in(4)) {
      stride = one_in(3) ? stride + 1 + below(9) : stride * (2 + below(2));
      ++gaps;
    }
    const bool broadcast = !plain && !is_output && one_in(12);
    strides[axis] = broadcast ? 0 : !plain && one_in(5) ? -stride : stride;
    if (!broadcast) stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  const Guard guard = one_in(4) ? Guard::before : Guard::after;
  Tensor tensor(dtype, shape, strides, guard, static_cast<std::size_t>(one_in(5) ? below(64) : 0));
  tensor.mutable_view.byte_swapped = one_in(12);
  return tensor;
}

Dims Random::narrowed(const Dims& shape) {
  if (one_in(2)) return shape;
  Dims narrow;
  for (const std::int64_t extent : shape) {
    const bool kept = one_in(2);
    if (kept || !narrow.empty() || one_in(2)) narrow.push_back(kept ? extent : 1);
  }
  return narrow;
}

Real Random::draw_float(std::int64_t style, DType dtype, Real scale, Real progress) {
  const Real sign = one_in(2) ? 1 : -1;
  const Real mantissa = 0.5L + unit();
  const std::int64_t range = dtype == DType::float64 ? 1023 : dtype == DType::float16 ? 15 : 127;
  const auto power = [](std::int64_t exponent) {
    return std::ldexp(1.0L, static_cast<int>(exponent));
  };
  switch (style) {
    case 0:
      return mantissa;
    case 1:
      return sign * unit() * scale;
    case 2:  // Ties, and both zeros.
      return sign * static_cast<Real>(below(3));
    case 3:
      return sign * mantissa * power(below(2 * range) - range);
    case 4:
      return sign * mantissa * power(range);
    case 5:  // Subnormal.
      return mantissa * power(-range - 2);
    case 6:  // Sorted, so that the running maximum changes at each element.
      return (progress - 0.7L) * scale;
    case 7:  // A product that stays in range.
      return sign * std::exp2(unit() / 8 - 0.0625L);
    case 8:  // A mask.
      return one_in(20) ? mantissa - scale : -kInfinity;
    case 10:  // A large offset, with an outlier now and then.
      return one_in(3000) ? 0
                          : power(dtype == DType::float64   ? 44
                                  : dtype == DType::float32 ? 18
                                                            : 5) *
                                    (1 + scale / 8192) +
                                sign * unit() + progress;
    default:
      if (!one_in(1 + static_cast<std::int64_t>(scale))) return sign * mantissa;
      return pick<Real>({kInfinity, -kInfinity, std::numeric_limits<Real>::quiet_NaN(), 0});
  }
}

Real Random::draw_integer(std::int64_t style, DType dtype) {
  const IntegerRange range = integer_range(dtype);
  const auto lowest = static_cast<Real>(range.lowest);
  const auto highest = static_cast<Real>(range.highest);
  Real value = std::floor(lowest + unit() * (highest - lowest + 1));
  if (style < 2) value = static_cast<Real>(below(7) - 2);
  if (style == 2) value = one_in(500) ? value : 0;
  if (style == 3) value = one_in(500) ? 0 : static_cast<Real>(1 + 2 * below(4));
  if (style == 4) value = highest - static_cast<Real>(below(3));
  if (style == 5) value = lowest + static_cast<Real>(one_in(50) ? 1 : 0);
  if (style == 6) value = std::trunc(value / 4096);
  return std::clamp(value, lowest, highest);
}

void Random::fill(const Tensor& tensor) {
  const DType dtype = tensor.mutable_view.dtype;
  const std::int64_t style = below(11);
  const Real scale = pick<Real>({1, 10, 100, 300, 5000});
  for (std::int64_t i = 0, size = tensor.size(); i < size; ++i) {
    const Real progress = static_cast<Real>(i) / static_cast<Real>(size);
    tensor.set(i, is_float(dtype) ? draw_float(style, dtype, scale, progress)
                                  : draw_integer(style, dtype));
  }
}

void Random::fill_tamely(const Tensor& tensor) {
  const DType dtype = tensor.mutable_view.dtype;
  for (std::int64_t i = 0, size = tensor.size(); i < size; ++i) {
    // Magnitudes differ enough that even float32's sums round in float64.
    const Real magnitude = std::exp2(i % 16 == 3 ? -22 : i % 16 < 8 ? unit() * 7 : unit() * -0.75L);
    tensor.set(i, is_float(dtype) ? (one_in(3) ? -magnitude : magnitude) * (1 + unit() / 64)
                                  : draw_integer(9, dtype));
  }
}

RandomCase::RandomCase(std::uint64_t seed, std::int64_t budget)
    : RandomCase(seed, budget, every_op()) {}

RandomCase::RandomCase(std::uint64_t seed, std::int64_t budget, const std::vector<Op>& ops)
    : seed(seed),
      random(seed),
      op(random.pick(ops)),
      input(random_input(random, op, budget)),
      axes(random_axes(random, input.mutable_view.shape)),
      result(result_dtype(op, input.mutable_view.dtype)) {
  const OpRow& row = row_of(op);
  const DType dtype = input.mutable_view.dtype;
  if (random.one_in(4)) {
    const Tensor& bools =
        mask.emplace(random.laid_out(DType::boolean, random.narrowed(input.view().shape), false));
    const auto odds = random.pick<std::int64_t>({2, 2, 30});
    const bool mostly = random.one_in(2);
    for (std::int64_t i = 0, size = bools.size(); i < size; ++i)
      bools.set(i, random.one_in(odds) != mostly ? 1 : 0);
    options.mask = bools.view();
  }
  if (row.options.has(Option::correction)) options.correction = random.pick<double>({0, 0, 1, 2.5});
  options.unbiased = row.options.has(Option::unbiased) && random.one_in(2);
  options.pearson = row.options.has(Option::pearson) && random.one_in(2);
  if (gives_index(row) || (row.order_matters && !is_float(dtype))) leave_each_set_an_element();
  if (lets_caller_choose_dtype(row) && random.one_in(2)) {
    const bool gives_integers =
        op <= Op::logsumexp || op == Op::nansum || op == Op::nanmean || op == Op::nanprod;
    const bool only_floats = is_float(dtype) || mask || !gives_integers;
    const DType asked = random.pick(only_floats ? float_dtypes() : every_dtype());
    if (asked != DType::boolean) result = asked;
  }
  // The reference wraps. Which results are refused otherwise has its own tests.
  options.wrap = true;
  options.last = row.result == ResultRule::index && random.one_in(2);
  if (row.options.has(Option::initial) && random.one_in(4)) options.initial = std::int64_t{1};
}

void RandomCase::leave_each_set_an_element() {
  const auto has_empty_set = [&] {
    const auto counts = reference::unrounded(Op::count, input.view(), axes, {.mask = options.mask});
    return std::ranges::count(counts, 0) > 0;
  };
  for (std::int64_t i = has_empty_set() ? input.size() : 0; i-- > 0;) {
    if (std::isnan(input.get(i)) && !random.one_in(50)) input.set(i, -kInfinity);
  }
  if (has_empty_set() && mask) {
    for (std::int64_t i = 0; i < mask->size(); ++i) mask->set(i, 1);
  }
  for (std::int64_t i = has_empty_set() ? input.size() : 0; i-- > 0;) {
    if (std::isnan(input.get(i))) input.set(i, -kInfinity);
  }
}

Tensor RandomCase::output() const {
  Random layout(~seed);
  const bool keepdims = layout.one_in(2);
  return layout.laid_out(result, result_shape(input.mutable_view.shape, axes, keepdims), true);
}

std::string RandomCase::describe() const {
  const View view = input.view();
  const std::string plan =
      reduces_to_one_result(row_of(op))
          ? Plan(op, view, axes, output().mutable_view, options).explain()
          : formatted("{} of {}{}", name_of(op), name_of(view.dtype), to_string(view.shape));
  return formatted("seed {}{}{}: {}", seed, options.last ? ", last" : "", mask ? ", masked" : "",
                   plan);
}

}  // namespace tenfold::test
