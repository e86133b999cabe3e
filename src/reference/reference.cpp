#include "reference/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <tuple>

#include "core/call.hpp"
#include "core/dtype_traits.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"
#include "core/real.hpp"

namespace tenfold::reference {
namespace {

/// x87 gives the same bits as `tenfold::Real`, several times as fast.
using Real =
    std::conditional_t<std::numeric_limits<long double>::digits == 64, long double, tenfold::Real>;
using std::abs, std::frexp, std::isfinite, std::isnan, std::ldexp, std::sqrt, std::trunc;

const Real kInfinity = std::numeric_limits<long double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// The elements of one set, in row-major order.
using Set = std::vector<Real>;

/// Where the `number`th place of the reduced (or the kept) axes lies, counting in row-major order.
std::int64_t offset_of(const Call& call, bool reduced, const Dims& strides, std::int64_t number) {
  std::int64_t offset = 0;
  for (std::size_t axis = call.space.shape.size(); axis-- > 0;) {
    if (call.space.reduces(axis) != reduced) continue;
    offset += number % call.space.shape[axis] * strides[axis];
    number /= call.space.shape[axis];
  }
  return offset;
}

/// The elements that count, as far as the mask decides that, and their indices.
std::pair<Set, Set> set_of(const Call& call, const void* input, const std::optional<View>& mask,
                           std::int64_t output) {
  const auto element = [&](const void* data, const Dims& strides, std::int64_t i) {
    return static_cast<const std::byte*>(data) + offset_of(call, false, strides, output) +
           offset_of(call, true, strides, i);
  };
  Set set;
  Set indices;
  for (std::int64_t i = 0; i < call.space.set_size; ++i) {
    if (mask && call.mask && *element(mask->data, call.mask->strides, i) == std::byte{0}) continue;
    set.push_back(load_real<Real>(element(input, call.input.strides, i), call.input.dtype,
                                  call.input.swapped));
    if (gives_index(*call.statistics.end()[-1])) indices.push_back(static_cast<Real>(i));
  }
  if (call.initial)
    set.push_back(load_real<Real>(call.initial->data(), call.input.element(), false));
  if (call.initial_term) {
    const DType wide = widest_like(call.outputs[0].dtype);
    set.push_back(load_real<Real>(to_element(*call.initial_term, wide).data(), wide, false));
  }
  return {std::move(set), std::move(indices)};
}

struct Total {
  void add(Real term) {
    const Real next = sum + term;
    lost = lost + (abs(sum) >= abs(term) ? sum - next + term : term - next + sum);
    sum = next;
  }
  [[nodiscard]] Real value() const { return isfinite(sum) ? sum + lost : sum; }

  Real sum = 0;
  Real lost = 0;
};

template <class Term>
Real sum_of(const Set& set, const Term& term_of) {
  Total total;
  for (const Real x : set) total.add(term_of(x));
  return total.value();
}

Real product_of(const Set& set) {
  Real fraction = 1;
  std::int64_t exponent = 0;
  for (const Real x : set) {
    int gained = 0;
    fraction = frexp(fraction * x, &gained);
    exponent += gained;
  }
  return ldexp(fraction, static_cast<int>(std::clamp<std::int64_t>(exponent, -9999, 9999)));
}

/// The first NaN, or else the first (or last) of the greatest of `sign` times the elements.
std::size_t winner_of(const Set& set, Real sign, bool last) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < set.size(); ++i) {
    if (isnan(set[i])) return i;
    if (sign * set[i] > sign * set[best] || (last && set[i] == set[best])) best = i;
  }
  return best;
}

Real extreme_of(const Set& set, Real sign) {
  return set.empty() ? -sign * kInfinity : set[winner_of(set, sign, false)];
}

/// The C library's functions are more precise than a double only where a `long double` is.
long double for_libm(Real x) { return static_cast<long double>(x); }

Real logarithm_of(Real x) {
  int power = 0;
  const Real fraction = frexp(x, &power);
  const bool is_in_range = std::abs(power) < 1000;
  return is_in_range ? std::log(for_libm(x))
                     : std::log(for_libm(fraction)) + power * std::numbers::ln2_v<long double>;
}

Real logsumexp_of(const Set& set) {
  const Real top = extreme_of(set, 1);
  if (!isfinite(top)) return top;
  Set others = set;
  others.erase(std::ranges::find(others, top));
  const Real rest = sum_of(others, [top](Real x) -> Real { return std::exp(for_libm(x - top)); });
  return top + std::log1p(for_libm(rest));
}

/// From the first element, whose differences from the others are exact when they are small.
Real variance_of(Set set, Real correction) {
  if (set.empty()) return kNaN;
  const Real origin = set[0];
  const auto count = static_cast<Real>(set.size());
  const Real mean = sum_of(set, [origin](Real x) { return x - origin; }) / count;
  for (Real& x : set) x = x - origin - mean;
  const Real drift = sum_of(set, [](Real x) { return x; });
  return (sum_of(set, [](Real x) { return x * x; }) - drift * drift / count) /
         std::max<Real>(count - correction, 0);
}

/// The sum of the deviations' third or fourth `power`s, over n times that power of the standard
/// deviation.
Real standard_moment_of(Set set, int power) {
  if (set.empty()) return kNaN;
  const auto count = static_cast<Real>(set.size());
  // Each subtraction leaves a smaller error in the mean for the next.
  for (int pass = 0; pass < 3; ++pass) {
    const Real centre = pass == 0 ? set[0] : sum_of(set, [](Real x) { return x; }) / count;
    for (Real& x : set) x = x - centre;
  }
  const Real deviation = sqrt(sum_of(set, [](Real x) { return x * x; }) / count);
  const auto raised = [=](Real x) {
    const Real z = x / deviation;
    return z * z * (power == 3 ? z : z * z);
  };
  return sum_of(set, raised) / count;
}

Real skew_of(const Set& set, const Call& call) {
  const auto n = static_cast<Real>(set.size());
  const Real factor = call.unbiased && n > 2 ? sqrt(n * (n - 1)) / (n - 2) : 1;
  return standard_moment_of(set, 3) * factor;
}

Real kurtosis_of(const Set& set, const Call& call) {
  const auto n = static_cast<Real>(set.size());
  Real excess = standard_moment_of(set, 4) - 3;
  if (call.unbiased && n > 3) excess = ((n + 1) * excess + 6) * (n - 1) / ((n - 2) * (n - 3));
  return call.pearson ? excess + 3 : excess;
}

Set magnitudes_of(Set set) {
  for (Real& x : set) x = abs(x);
  return set;
}

Set numbers_in(Set set) {
  std::erase_if(set, [](Real x) { return isnan(x); });
  return set;
}

/// The first, or the last, place of the greatest number of `sign` times the elements.
Real number_winner_of(const Set& set, Real sign, bool last) {
  const Set numbers = numbers_in(set);
  if (numbers.empty()) fail(ErrorCode::empty_reduction, "All-NaN slice encountered");
  const Real best = extreme_of(numbers, sign);
  return static_cast<Real>(last ? set.rend() - std::ranges::find(set.rbegin(), set.rend(), best) - 1
                                : std::ranges::find(set, best) - set.begin());
}

Real real_result(Op op, const Set& set, const Call& call) {
  const bool last = call.last;
  const Real correction = call.correction;
  // NumPy's NaN family gives NaN for want of numbers, but only floats can hold it.
  const auto of_numbers = [&](Op plain, Real too_few) {
    const Set numbers = numbers_in(set);
    return is_float(call.input.dtype) && static_cast<Real>(numbers.size()) <= too_few
               ? kNaN
               : real_result(plain, numbers, call);
  };
  const auto itself = [](Real x) { return x; };
  const auto square = [](Real x) { return x * x; };
  const auto is_true = [](Real x) { return x != 0; };
  // clang-format off
  switch (op) {
    case Op::sum:        return sum_of(set, itself);
    case Op::mean:       return sum_of(set, itself) / static_cast<Real>(set.size());
    case Op::prod:       return product_of(set);
    case Op::min:        return extreme_of(set, -1);
    case Op::max:        return extreme_of(set, 1);
    case Op::l1:         return sum_of(set, [](Real x) { return abs(x); });
    case Op::l2:         return sqrt(sum_of(set, square));
    case Op::sum_square: return sum_of(set, square);
    case Op::log_sum:    return logarithm_of(sum_of(set, itself));
    case Op::logsumexp:  return logsumexp_of(set);
    case Op::all:        return std::ranges::all_of(set, is_true) ? 1 : 0;
    case Op::any:        return std::ranges::any_of(set, is_true) ? 1 : 0;
    case Op::argmin:     return static_cast<Real>(winner_of(set, -1, last));
    case Op::argmax:     return static_cast<Real>(winner_of(set, 1, last));
    case Op::var:        return variance_of(set, correction);
    case Op::std:        return sqrt(variance_of(set, correction));
    case Op::nansum:     return of_numbers(Op::sum, -1);
    case Op::nanmean:    return of_numbers(Op::mean, 0);
    case Op::nanvar:     return of_numbers(Op::var, correction);
    case Op::nanstd:     return of_numbers(Op::std, correction);
    case Op::nanmin:     return of_numbers(Op::min, 0);
    case Op::nanmax:     return of_numbers(Op::max, 0);
    case Op::nanargmin:  return number_winner_of(set, -1, last);
    case Op::nanargmax:  return number_winner_of(set, 1, last);
    case Op::count_nonzero: return static_cast<Real>(std::ranges::count_if(set, is_true));
    case Op::count:      return static_cast<Real>(numbers_in(set).size());
    case Op::linf:       return std::max(extreme_of(magnitudes_of(set), 1), Real{0});
    case Op::nanprod:    return of_numbers(Op::prod, -1);
    case Op::first:      return set.empty() ? kNaN : set.front();
    case Op::last:       return set.empty() ? kNaN : set.back();
    case Op::skew:       return skew_of(set, call);
    case Op::kurtosis:   return kurtosis_of(set, call);
    case Op::nanfirst: case Op::nanlast: case Op::nanskew: case Op::nankurtosis:
      return of_numbers(row_of(op).plain, 0);
    // The tests compose these from the others.
    case Op::mean_var: case Op::min_max: case Op::min_argmin: case Op::max_argmax:
    case Op::vecdot: case Op::squared_distance: case Op::average: case Op::nanaverage:
    case Op::softmax: case Op::log_softmax: case Op::layer_norm: case Op::rms_norm:
    case Op::l2_normalize: case Op::top_k:
    // The tests find these in exact arithmetic.
    case Op::covariance: case Op::correlation: case Op::slope: case Op::intercept:
    case Op::linear_fit: case Op::nancovariance: case Op::nancorrelation: case Op::nanslope:
    case Op::nanintercept: case Op::nanlinear_fit: case Op::histogram: case Op::bincount:
    // The tests find these by sorting.
    case Op::median_abs_deviation: case Op::nanmedian_abs_deviation:
    case Op::median: case Op::nanmedian: case Op::quantile: case Op::nanquantile:
    case Op::percentile: case Op::nanpercentile: break;
  }
  // clang-format on
  fail(ErrorCode::internal, "the reference lacks {}", name_of(op));
}

Real wrapped_result(Op op, const Set& set, IntegerRange range) {
  const bool multiplies = op == Op::prod || op == Op::nanprod;
  UInt128 total = multiplies ? 1 : 0;
  for (const Real element : set) {
    const auto x = static_cast<UInt128>(static_cast<Int128>(op == Op::l1 ? abs(element) : element));
    total = multiplies ? total * x : total + (op == Op::sum_square ? x * x : x);
  }
  const auto lowest = static_cast<UInt128>(range.lowest);
  const UInt128 values = range.highest - lowest + 1;
  return static_cast<Real>(static_cast<Int128>((total - lowest) % values + lowest));
}

Int128 exact_sum(const Set& set) {
  Int128 total = 0;
  for (const Real x : set) total += static_cast<Int128>(x);
  return total;
}

/// Found one bit at a time; infinite where the squares pass 2^128.
Real truncated_norm(const Set& set) {
  UInt128 total = 0;
  for (const Real x : set) {
    const auto magnitude = static_cast<UInt128>(abs(x));
    if (__builtin_add_overflow(total, magnitude * magnitude, &total)) return kInfinity;
  }
  UInt128 root = 0;
  for (UInt128 bit = UInt128{1} << 63U; bit != 0; bit >>= 1U) {
    if ((root | bit) * (root | bit) <= total) root |= bit;
  }
  return static_cast<Real>(root);
}

Real integer_result(const Call& call, const Set& set) {
  const Op op = call.statistics[0]->op;
  const IntegerRange range = integer_range(call.outputs[0].dtype);
  if (call.statistics[0]->result == ResultRule::wide_integer) return wrapped_result(op, set, range);
  Real value = 0;
  if (call.statistics[0]->finisher == Finisher::divide_by_count) {
    const Int128 mean = set.empty() ? 0 : exact_sum(set) / call.space.set_size;
    value = static_cast<Real>(mean);
  } else if (op == Op::l2) {
    value = truncated_norm(set);
  } else {
    value = real_result(op, set, call);
    if (call.statistics[0]->finisher == Finisher::logarithm) value = static_cast<double>(value);
  }
  return isnan(value) ? 0 : std::clamp<Real>(trunc(value), range.lowest, range.highest);
}

}  // namespace

void reduce(Op op, const View& input, const Axes& axes, const MutableView& output,
            const Options& options) {
  const Call call(op, input, axes, output, options);
  const DefaultFloatMode mode;
  const bool is_index = gives_index(row_of(op));
  // All results are found before any is stored, since the output may overlap the input.
  std::vector<Real> results;
  results.reserve(static_cast<std::size_t>(call.space.set_count));
  for (std::int64_t i = 0; i < call.space.set_count; ++i) {
    const auto [set, indices] = set_of(call, input.data, options.mask, i);
    if (is_index && set.empty())
      fail(ErrorCode::empty_reduction, "attempt to get {} of an empty sequence", call.name);
    const Real result =
        is_float(output.dtype) ? real_result(op, set, call) : integer_result(call, set);
    results.push_back(is_index ? indices[static_cast<std::size_t>(result)] : result);
  }
  for (std::int64_t i = 0; i < call.space.set_count; ++i) {
    store_real(
        results[static_cast<std::size_t>(i)], output.dtype, call.outputs[0].swapped,
        static_cast<std::byte*>(output.data) + offset_of(call, false, call.output_strides, i));
  }
}

void top_k(const View& input, std::int64_t k, std::int64_t axis, const MutableView& values,
           const MutableView& indices, const Options& given) {
  Options options = given;
  options.k = k;
  const Call call(Op::top_k, input, {axis}, {values, indices}, options);
  const DefaultFloatMode mode;
  const std::int64_t step = call.selection ? call.selection->result_stride : 0;
  for (std::int64_t i = 0; i < call.space.set_count; ++i) {
    const auto [set, places] = set_of(call, input.data, options.mask, i);
    if (std::ssize(set) < k) fail(ErrorCode::empty_reduction, "fewer than k elements count");
    std::vector<std::size_t> order(set.size());
    std::iota(order.begin(), order.end(), 0);
    const bool nan_leads = options.nan_is_greatest && !options.smallest;
    std::ranges::sort(order, {}, [&, &set = set](std::size_t i) {
      const bool is_nan = isnan(set[i]);
      return std::tuple(is_nan != nan_leads, is_nan ? 0 : options.smallest ? set[i] : -set[i], i);
    });
    order.resize(static_cast<std::size_t>(k));
    if (!options.sorted) std::ranges::sort(order);
    std::int64_t offset = offset_of(call, false, call.output_strides, i);
    for (const std::size_t chosen : order) {
      store_real(set[chosen], values.dtype, call.outputs[0].swapped,
                 static_cast<std::byte*>(values.data) + offset);
      store_real(places[chosen], indices.dtype, call.outputs[1].swapped,
                 static_cast<std::byte*>(indices.data) + call.offset_in_output(1, offset));
      offset += step;
    }
  }
}

void cumsum(const View& input, std::int64_t axis, const MutableView& output,
            const Options& options) {
  const Call call(Op::sum, input, {axis}, output, options);
  if (!call.series) fail(ErrorCode::internal, "the options have no prefixes");
  const Series& series = *call.series;
  const DefaultFloatMode mode;
  for (std::int64_t i = 0; i < call.space.set_count; ++i) {
    Set set = set_of(call, input.data, {}, i).first;
    if (series.prefixes.reverse) std::ranges::reverse(set);
    if (series.prefixes.include_initial) set.insert(set.begin(), 0);
    Total total;
    for (std::int64_t done = 0; const Real x : set) {
      if (is_float(output.dtype)) {
        total.add(x);
      } else {
        total.sum = wrapped_result(Op::sum, {total.sum, x}, integer_range(output.dtype));
      }
      const std::int64_t place = series.prefixes.reverse ? series.sets - 1 - done : done;
      store_real(total.value(), output.dtype, call.outputs[0].swapped,
                 static_cast<std::byte*>(output.data) +
                     offset_of(call, false, call.output_strides, i) + place * series.set_stride);
      ++done;
    }
  }
}

std::vector<long double> unrounded(Op op, const View& input, const Axes& axes,
                                   const Options& options) {
  const MutableView output = {nullptr, result_dtype(op, input.dtype),
                              result_shape(input.shape, axes)};
  const Call call(op, input, axes, output, options);
  const DefaultFloatMode mode;
  std::vector<long double> results;
  results.reserve(static_cast<std::size_t>(call.space.set_count));
  for (std::int64_t i = 0; i < call.space.set_count; ++i) {
    const Set set = set_of(call, input.data, options.mask, i).first;
    results.push_back(static_cast<long double>(real_result(op, set, call)));
  }
  return results;
}

}  // namespace tenfold::reference
