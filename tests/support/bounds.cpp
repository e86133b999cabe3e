#include "support/bounds.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "core/dtype_traits.hpp"
#include "core/text.hpp"
#include "cpu/instruction_sets.hpp"
#include "reference/reference.hpp"

namespace tenfold::test {
namespace {

struct Format {
  int digits;
  int min_exponent;
  int max_exponent;
};

Format format_of(DType dtype) {
  if (dtype == DType::float16) return {11, -14, 15};
  if (dtype == DType::bfloat16) return {8, -126, 127};
  return dtype == DType::float32 ? Format{24, -126, 127} : Format{53, -1022, 1023};
}

Real ulp(Real value, Format format) {
  const int exponent = value == 0 ? format.min_exponent : std::ilogb(value);
  return std::ldexp(1.0L, std::max(exponent, format.min_exponent) - format.digits + 1);
}

Real by_input(DType input, Real halves, Real single, Real others) {
  if (input == DType::float16 || input == DType::bfloat16) return halves;
  return input == DType::float32 ? single : others;
}

/// The sum of the magnitudes of each set's elements that count, and their number.
std::pair<std::vector<Real>, std::vector<Real>> magnitudes_of(Op op, const View& input,
                                                              const Axes& axes,
                                                              const Options& options) {
  const Tensor magnitudes(DType::float64, input.shape);
  const Tensor counted(DType::uint8, input.shape);
  const Tensor elements(input);
  for (std::int64_t i = 0, size = elements.size(); i < size; ++i) {
    const Real x = elements.get(i);
    const bool skipped = row_of(op).elements == Elements::not_nan && std::isnan(x);
    magnitudes.set(i, skipped ? 0 : std::abs(x));
    counted.set(i, skipped ? 0 : 1);
  }
  const Options masked = {.mask = options.mask};
  return {reference::unrounded(Op::sum, magnitudes.view(), axes, masked),
          reference::unrounded(Op::sum, counted.view(), axes, masked)};
}

std::vector<Real> allowances(Op op, const View& input, const Axes& axes, const Options& options,
                             const std::vector<Real>& values) {
  const OpRow& row = row_of(op);
  const Real c = by_input(input.dtype, 0x1p-16L, 0x1p-36L, 0x1p-49L);
  const Real n = static_cast<Real>(element_count(input.shape)) / static_cast<Real>(values.size());
  // Where no term is negative, the bound is c times the result.
  const bool signed_terms = row.accumulator == AccumulatorKind::sum && row.map == Map::identity;
  const auto [magnitudes, counts] =
      signed_terms ? magnitudes_of(op, input, axes, options) : std::pair(values, values);
  const auto maxima =
      op == Op::logsumexp ? reference::unrounded(Op::max, input, axes, options) : values;
  std::vector<Real> result;
  if (row.accumulator == AccumulatorKind::higher_moments) {
    const Op kurtosis = row.elements == Elements::all ? Op::kurtosis : Op::nankurtosis;
    result = reference::unrounded(kurtosis, input, axes, {.mask = options.mask, .pearson = true});
    for (Real& allowed : result) allowed *= std::max(0x1p-36L, n * 0x1p-52L);
    return result;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    Real allowed = c * magnitudes[i];
    if (signed_terms && options.initial)
      allowed +=
          c * std::visit([](auto x) { return std::abs(static_cast<Real>(x)); }, *options.initial);
    if (signed_terms && row.finisher == Finisher::divide_by_count) allowed /= counts[i];
    if (row.accumulator == AccumulatorKind::moments) allowed *= 16;
    if (op == Op::log_sum) allowed /= std::exp(values[i]);
    if (op == Op::linf) allowed = 0;
    if (row.accumulator == AccumulatorKind::product) allowed = n * 0x1p-52L * std::abs(values[i]);
    if (op == Op::logsumexp) {
      allowed = by_input(input.dtype, 0x1p-14L, 0x1p-20L, 0x1p-48L) *
                    std::min<Real>(1, std::abs(maxima[i]) + (values[i] - maxima[i])) +
                n * by_input(input.dtype, 0x1p-154L, 0x1p-154L, 0x1p-1074L);
    }
    result.push_back(allowed);
  }
  if (op != Op::log_sum) return result;

  // Where the sum's own bound reaches across zero, the logarithm's says nothing.
  const auto sums = reference::unrounded(Op::sum, input, axes, options);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(sums[i]) && std::abs(sums[i]) < c * magnitudes[i]) result[i] = -1;
  }
  return result;
}

bool close_enough(Real got, Real exact, Real allowed, Format format) {
  if (allowed < 0) return true;
  if (!std::isfinite(exact)) return std::isnan(exact) ? std::isnan(got) : got == exact;
  // Infinity stands for everything from the first power of two that does not fit.
  const Real top = std::ldexp(1.0L, format.max_exponent + 1);
  exact = std::clamp(exact, -top, top);
  return std::abs(std::clamp(got, -top, top) - exact) <= ulp(exact, format) + allowed;
}

}  // namespace

bool is_close(Real got, Real exact, Real allowed, DType dtype) {
  return close_enough(got, exact, allowed, format_of(dtype));
}

Expected::Expected(Op op, const View& input, const Axes& axes, DType result, const Options& options)
    : result_(result) {
  if (is_float(result) && lets_caller_choose_dtype(row_of(op))) {
    values_ = reference::unrounded(op, input, axes, options);
    allowances_ = allowances(op, input, axes, options, values_);
  } else {
    const Tensor output(result, result_shape(input.shape, axes));
    reference::reduce(op, input, axes, output.mutable_view, options);
    values_ = output.values();
  }
}

testing::AssertionResult Expected::met_by(const Tensor& output) const {
  const std::vector<Real> got = output.values();
  if (got.size() != values_.size()) return testing::AssertionFailure() << "wrong number of outputs";
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool right = allowances_.empty()
                           ? got[i] == values_[i] || (std::isnan(got[i]) && std::isnan(values_[i]))
                           : close_enough(got[i], values_[i], allowances_[i], format_of(result_));
    if (!right) {
      return testing::AssertionFailure() << std::setprecision(21) << "output " << i << " is "
                                         << got[i] << ", not " << values_[i];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult pair_is_right(Op op, const View& input, const Axes& axes,
                                       const Options& options, const Tensor& first,
                                       const Tensor& second) {
  auto outcome = Expected(row_of(op).parts[0], input, axes, first.view().dtype,
                          {.initial = options.initial, .mask = options.mask})
                     .met_by(first);
  return outcome ? Expected(row_of(op).parts[1], input, axes, second.view().dtype, options)
                           .met_by(second)
                       << " (second)"
                 : outcome;
}

std::vector<std::size_t> sets_of(const Dims& shape, const Axes& axes) {
  const std::uint32_t mask = axes.mask(shape.size());
  std::vector<std::size_t> sets(1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto extent = static_cast<std::size_t>(shape[axis]);
    std::vector<std::size_t> longer;
    for (const std::size_t set : sets) {
      for (std::size_t i = 0; i < extent; ++i)
        longer.push_back((mask >> axis & 1U) != 0 ? set : set * extent + i);
    }
    sets = std::move(longer);
  }
  return sets;
}

testing::AssertionResult within_bounds(Op op, const View& input, const Axes& axes,
                                       const Options& options) {
  const Expected expected(op, input, axes, result_dtype(op, input.dtype), options);
  for (const cpu::KernelTable* table : cpu::runnable_tables()) {
    auto outcome = expected.met_by(reduced_on(*table, op, input, axes, options));
    if (!outcome) {
      return outcome << " in " << name_of(op) << " of " << name_of(input.dtype)
                     << to_string(input.shape) << " on " << table->name;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace tenfold::test
