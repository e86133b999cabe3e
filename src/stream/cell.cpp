#include "stream/cell.hpp"

#include <bit>
#include <cmath>

namespace tenfold::stream {
namespace {

using Kind = AccumulatorKind;
constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
constexpr Real kNaN = std::numeric_limits<Real>::quiet_NaN();

Family family_of(const OpRow& row, DType result) {
  if (row.accumulator == Kind::sum) return is_float(result) ? Family::sum : Family::wrapping;
  if (row.accumulator == Kind::product)
    return is_float(result) ? Family::product : Family::wrapping;
  if (row.accumulator == Kind::exp_sum) return Family::exp_sum;
  if (row.accumulator == Kind::moments) return Family::moments;
  return row.result == ResultRule::index ? Family::arg : Family::extremes;
}

bool seeks_least(const OpRow& row) {
  return row.accumulator == Kind::minimum || row.accumulator == Kind::arg_minimum ||
         row.accumulator == Kind::all;
}

/// Most states come from a first pass, and ldexp is slow.
Real scaled(Real value, Real exponent) {
  return exponent == 0 ? value : std::ldexp(value, static_cast<int>(exponent));
}

void merge_exp_sums(Cell& into, Cell from) {
  if (std::isnan(from.first.high) || from.first.high > into.first.high) {
    std::swap(into.first, from.first);
    std::swap(into.second, from.second);
  }
  if (!std::isfinite(into.first.high)) return;
  // A shift that followed every new maximum would round the sum again each time.
  const Real gap = into.first.high - from.first.high;
  if (gap < 64 && from.count < into.count) {
    std::swap(into.first, from.first);
    std::swap(into.second, from.second);
  }
  into.second.add({from.second.value() * std::exp(from.first.high - into.first.high)});
}

void merge_moments(Cell& into, const Cell& from) {
  if (std::isnan(into.second.high) || std::isnan(from.second.high)) {
    into.first = {into.first.high + from.first.high};
    into.second = {kNaN};
    return;
  }
  const auto own = static_cast<Real>(into.count);
  const auto other = static_cast<Real>(from.count);
  const Real gap = (from.first.high - into.first.high) + (from.first.low - into.first.low);
  // The mean moves from that of the larger part, so that an error in the step is small beside it.
  if (other > own) into.first = from.first;
  into.first.add({gap * (other > own ? -own : other) / (own + other)});
  into.second.add(from.second);
  into.second.add({gap * gap * own * other / (own + other)});
}

/// The first NaN wins, and otherwise the best element, with ties by index.
bool beats(const Cell& a, const Cell& b, bool least, bool last) {
  const Real x = a.first.high;
  const Real y = b.first.high;
  if (std::isnan(x) || std::isnan(y)) return !std::isnan(y) || (std::isnan(x) && a.index < b.index);
  return x == y ? (a.index > b.index) == last : (x < y) == least;
}

Real wrapped(std::int64_t bits, DType dtype) {
  std::array<std::byte, sizeof bits> element = {};
  write_element(bits, element.data());
  static_assert(std::endian::native == std::endian::little);
  return load_real(element.data(), dtype, false);
}

}  // namespace

void Wide::add(const Wide& other) {
  const Real sum = high + other.high;
  const Real share = sum - high;
  const Real lost =
      std::isfinite(sum) ? low + other.low + ((high - (sum - share)) + (other.high - share)) : 0;
  high = sum + lost;
  low = std::isfinite(sum) ? lost - (high - sum) : 0;
}

Rule::Rule(const OpRow& row, DType input, DType result, bool last, double correction)
    : row(&row),
      family(family_of(row, result)),
      skips_nan(row.form == Form::skips_nan && is_float(input)),
      result(result),
      last(last),
      correction(correction) {}

Cell Rule::cell_of(const std::array<Real, 6>& planes, std::int64_t set_size) const {
  const Real value = planes[0];
  const std::int64_t count = skips_nan && std::isnan(value) ? 0 : set_size;
  switch (family) {
    case Family::sum:
      return {static_cast<std::int64_t>(planes[2]),
              0,
              {scaled(value, planes[1] * (row->map == Map::square ? 2 : 1))}};
    case Family::wrapping:
      return {set_size, static_cast<std::int64_t>(static_cast<Int128>(value))};
    case Family::product:
      return {set_size, static_cast<std::int64_t>(planes[1]), {value}};
    case Family::exp_sum:
      return {set_size, 0, {value}, {1}};
    case Family::extremes:
      return {count, 0, {value}, {row->form == Form::two_results ? planes[1] : value}};
    case Family::arg:
      return {count, static_cast<std::int64_t>(planes[1]), {value}};
    case Family::moments:
      break;
  }
  const Real exponent = planes[4];
  Cell cell = {static_cast<std::int64_t>(planes[5]), 0, {planes[3]}, {kNaN}};
  if (!std::isfinite(planes[3])) return cell;
  cell.first = {};
  for (std::size_t part = 0; part < 3; ++part) cell.first.add({scaled(planes[part], exponent)});
  cell.second = {scaled(planes[3], 2 * exponent)};
  return cell;
}

void Rule::merge(Cell& into, const Cell& from) const {
  if (from.count == 0) return;
  if (into.count == 0) {
    into = from;
    return;
  }
  const std::int64_t count = into.count + from.count;
  switch (family) {
    case Family::sum:
      into.first.add(from.first);
      break;
    case Family::wrapping: {
      const auto a = static_cast<std::uint64_t>(into.index);
      const auto b = static_cast<std::uint64_t>(from.index);
      into.index = static_cast<std::int64_t>(row->accumulator == Kind::product ? a * b : a + b);
      break;
    }
    case Family::product: {
      int gained = 0;
      into.first.high = std::frexp(into.first.high * from.first.high, &gained);
      into.index += from.index + (std::isfinite(into.first.high) ? gained : 0);
      break;
    }
    case Family::exp_sum:
      merge_exp_sums(into, from);
      break;
    case Family::moments:
      merge_moments(into, from);
      break;
    case Family::extremes:
      if (std::isnan(from.first.high) || from.first.high < into.first.high) into.first = from.first;
      if (std::isnan(from.second.high) || from.second.high > into.second.high)
        into.second = from.second;
      break;
    case Family::arg:
      if (beats(from, into, seeks_least(*row), last)) into = from;
      break;
  }
  into.count = count;
}

Rule::Results Rule::finish(const Cell& cell) const {
  const bool empty = cell.count == 0;
  const auto count = static_cast<Real>(cell.count);
  const Real first = empty ? 0 : cell.first.value();
  switch (family) {
    case Family::sum:
      if (row->finisher == Finisher::divide_by_count)
        return {{empty ? kNaN : first / count}, empty};
      if (row->finisher == Finisher::square_root) return {{std::sqrt(first)}};
      return {{row->finisher == Finisher::logarithm ? std::log(first) : first}};
    case Family::wrapping:
      return {
          {wrapped(empty ? std::int64_t{row->accumulator == Kind::product} : cell.index, result)}};
    case Family::product:
      return {{empty ? 1
                     : std::ldexp(first, static_cast<int>(
                                             std::clamp<std::int64_t>(cell.index, -9999, 9999)))}};
    case Family::exp_sum:
      return {{empty ? -kInfinity : first + std::log(cell.second.value())}};
    case Family::arg:
      if (row->form == Form::two_results) return {{first, static_cast<Real>(cell.index)}, empty};
      return {{static_cast<Real>(cell.index)}, empty};
    case Family::extremes: {
      if (!empty)
        return {{seeks_least(*row) || row->form == Form::two_results ? first : cell.second.high,
                 cell.second.high}};
      const IntegerRange range = integer_range(result);
      const bool floats = is_float(result);
      const Real highest = floats ? kInfinity : static_cast<Real>(range.highest);
      const Real lowest = floats ? -kInfinity : static_cast<Real>(range.lowest);
      if (skips_nan) return {{kNaN}, true};
      return {{seeks_least(*row) || row->form == Form::two_results ? highest : lowest, lowest},
              row->result == ResultRule::input};
    }
    case Family::moments:
      break;
  }
  const Real freedom = count - correction;
  const bool starved = empty || freedom <= 0;
  const bool undefined = empty || (starved && skips_nan);
  const Real variance = undefined ? kNaN : cell.second.value() / std::max<Real>(freedom, 0);
  if (row->form == Form::two_results) return {{empty ? kNaN : first, variance}, starved};
  return {{row->finisher == Finisher::deviation ? std::sqrt(variance) : variance}, starved};
}

}  // namespace tenfold::stream
