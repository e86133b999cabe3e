#include "algebra/ranks.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "algebra/long_total.hpp"
#include "core/fail.hpp"

namespace tenfold {
namespace {

/// `std::floor` is a call into libm on x86's baseline.
double rounded_down(double x) {
  const auto whole = static_cast<double>(static_cast<std::int64_t>(x));
  return whole > x ? whole - 1 : whole;
}

double rounded_up(double x) { return -rounded_down(-x); }

bool is_odd(double whole) { return static_cast<std::int64_t>(whole) % 2 != 0; }

/// A rank that need not be whole, or in range.
double place_of(QuantileMethod method, double q, double n) {
  const auto plotted = [=](double alpha, double beta) {
    return n * q + (alpha + q * (1 - alpha - beta)) - 1;
  };
  const double linear = (n - 1) * q;
  switch (method) {
    case QuantileMethod::linear:
      break;
    case QuantileMethod::lower:
      return rounded_down(linear);
    case QuantileMethod::higher:
      return rounded_up(linear);
    case QuantileMethod::nearest: {
      const double below = rounded_down(linear);
      return linear - below > 0.5 || (linear - below == 0.5 && is_odd(below)) ? below + 1 : below;
    }
    case QuantileMethod::midpoint:
      return 0.5 * (rounded_down(linear) + rounded_up(linear));
    case QuantileMethod::inverted_cdf:
      return rounded_up(n * q - 1);
    case QuantileMethod::averaged_inverted_cdf: {
      const double above = rounded_up(n * q - 1);
      return above == n * q - 1 ? above + 0.5 : above;
    }
    case QuantileMethod::closest_observation: {
      const double below = rounded_down(n * q - 1 - 0.5);
      return below == n * q - 1 - 0.5 && is_odd(below) ? below : below + 1;
    }
    case QuantileMethod::interpolated_inverted_cdf:
      return plotted(0, 1);
    case QuantileMethod::hazen:
      return plotted(0.5, 0.5);
    case QuantileMethod::weibull:
      return plotted(0, 0);
    case QuantileMethod::median_unbiased:
      return plotted(1 / 3.0, 1 / 3.0);
    case QuantileMethod::normal_unbiased:
      return plotted(3 / 8.0, 3 / 8.0);
  }
  return linear;
}

/// The first rank at which the share of the total, rounded to a double, reaches q. That is where
/// the share passes the midpoint between q and the double below it.
Mass rank_in_mass(double q, Mass total) {
  if (q < 0x1p-130) return 0;
  int exponent = 0;
  const auto significand = static_cast<std::uint64_t>(std::ldexp(std::frexp(q, &exponent), 53));
  const std::uint64_t midpoint = 4 * significand - (std::has_single_bit(significand) ? 1 : 2);
  // The total times `midpoint` has up to 182 bits, and the 55 lowest lie below the point.
  const Mass low = static_cast<std::uint64_t>(total) * Mass{midpoint};
  const Mass product = (((total >> 64U) * midpoint) << 9U) + (low >> 55U);
  // Only for q = 1 is the exponent positive, and the product then lacks its last bit.
  if (exponent > 0) return total - 1 - ((total - 1) >> 54U);
  return -exponent < 128 ? product >> static_cast<unsigned>(-exponent) : 0;
}

void add_product(LongTotal& total, Real x, double factor) {
  const auto high = static_cast<double>(x);
  total.add_product(high, factor);
  total.add_product(static_cast<double>(x - high), factor);
}

}  // namespace

Position position_of(QuantileMethod method, double q, std::int64_t count) {
  const auto n = static_cast<double>(count);
  const double place = place_of(method, q, n);
  if (place <= 0) return {0, 0};
  if (place >= n - 1) return {count - 1, 0};
  const auto rank = static_cast<std::int64_t>(place);
  return {rank, place - static_cast<double>(rank)};
}

MassScale::MassScale(double largest_weight) {
  // Subnormal weights all count as having the least exponent.
  const int shift = 62 - std::ilogb(std::max(largest_weight, 0x1p-1022));
  factors_[0] = std::ldexp(1, shift / 2);
  factors_[1] = std::ldexp(1, shift - shift / 2);
}

void Targets::aim_by_count(const Selection& selection, std::int64_t count) {
  by_slot_.clear();
  fractions.clear();
  for (const double q : selection.quantiles) {
    const Position position = position_of(selection.method, q, count);
    by_slot_.push_back(static_cast<Mass>(position.rank));
    by_slot_.push_back(by_slot_.back() + (position.fraction > 0 ? 1 : 0));
    fractions.push_back(position.fraction);
  }
  sort();
}

bool Targets::aim_by_mass(const Selection& selection, Mass total) {
  if (total == 0 && !selection.needs_weight) return false;
  if (total == 0)
    fail(ErrorCode::invalid_argument,
         "Weights included NaN, inf or were all zero: those of some set add to 0");
  by_slot_.clear();
  for (const double q : selection.quantiles)
    by_slot_.insert(by_slot_.end(), 2, rank_in_mass(q, total));
  fractions.assign(selection.quantiles.size(), 0);
  sort();
  return true;
}

void Targets::sort() {
  slots.resize(by_slot_.size());
  std::iota(slots.begin(), slots.end(), 0);
  std::ranges::sort(slots, {}, [this](std::size_t slot) { return by_slot_[slot]; });
  ranks.clear();
  for (const std::size_t slot : slots) ranks.push_back(by_slot_[slot]);
}

std::int64_t tick_between(std::int64_t a, std::int64_t b, double fraction) {
  if (fraction == 0) return a;
  const std::uint64_t distance = static_cast<std::uint64_t>(b) - static_cast<std::uint64_t>(a);
  const double share = std::min(fraction, 1 - fraction);
  // The rounding of this product makes 30% of 10 days a whole 3, although 0.3 is a little less.
  auto step = static_cast<std::uint64_t>(static_cast<double>(distance) * share);
  if (distance >> 53U != 0) {
    int exponent = 0;
    const auto digits = static_cast<std::uint64_t>(std::ldexp(std::frexp(share, &exponent), 53));
    step = static_cast<std::uint64_t>(UInt128{distance} * digits >> std::min(53 - exponent, 127));
  }
  return static_cast<std::int64_t>(fraction < 0.5 ? Int128{a} + step : Int128{b} - step);
}

std::int64_t tick_midway(std::int64_t a, std::int64_t b, Ticks ticks) {
  const Int128 total = Int128{a} + b;
  return static_cast<std::int64_t>(ticks == Ticks::durations ? total / 2 : total >> 1);
}

double exactly_interpolated(Real a, Real b, double fraction, bool to_odd) {
  LongTotal total;
  add_product(total, a, 1);
  add_product(total, a, -fraction);
  add_product(total, b, fraction);
  // The estimate is one of the two doubles around the value, and the rest tells which is the other.
  const auto estimate = static_cast<double>(total.value());
  total.add_product(estimate, -1);
  const Real rest = total.value();
  if (rest == 0) return estimate;
  const double other = std::nextafter(estimate, rest > 0 ? HUGE_VAL : -HUGE_VAL);
  const bool is_even = std::bit_cast<std::uint64_t>(estimate) % 2 == 0;
  if (to_odd) return is_even ? other : estimate;
  total.add_product(estimate - other, 0.5);
  const Real excess = rest > 0 ? total.value() : -total.value();
  return excess > 0 || (excess == 0 && !is_even) ? other : estimate;
}

}  // namespace tenfold
