#include "cpu/select/quantile_values.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/fail.hpp"

namespace tenfold::cpu {

template <class Key>
QuantileValues<Key>::QuantileValues(const Call& call, const Selection& selection,
                                    const KernelTable& table, std::size_t pitch)
    : call_(call),
      selection_(selection),
      table_(table),
      loops_(selection_loops_of<Key>(table)),
      results_(static_cast<std::size_t>(selection.results)),
      pitch_(pitch),
      neighbours_(results_ * pitch, selection.is_deviation ? 4 : 2),
      work_(results_ * pitch, kRows) {
  // There may be fewer sets than the pitch, and the loops take whole vectors.
  std::fill_n(neighbours_.row(), (selection.is_deviation ? 4 : 2) * neighbours_.pitch(), 0);
  std::fill_n(work_.row(), kValues * work_.pitch(), 0);
}

template <class Key>
void QuantileValues<Key>::set(std::size_t set, const Targets& targets, const Key* found) {
  for (const std::size_t slot : targets.slots)
    neighbours_.row(slot % 2)[place_of(slot / 2, set)] = *found++;
  for (std::size_t q = 0; q < results_; ++q)
    work_.row(kFractions)[place_of(q, set)] = targets.fractions[q];
}

template <class Key>
void QuantileValues<Key>::set_lanes(std::size_t first_set, const Targets& targets,
                                    const Key* strip) {
  const std::size_t lanes = loops_.lanes;
  constexpr std::size_t kLeastLanes = 16 / sizeof(Key);
  for (std::size_t i = 0; i < targets.slots.size(); ++i) {
    const std::size_t slot = targets.slots[i];
    const std::size_t place = place_of(slot / 2, first_set);
    const Key* from = strip + static_cast<std::size_t>(targets.ranks[i]) * lanes;
    for (std::size_t lane = 0; lane < lanes; lane += kLeastLanes) {
      std::memcpy(neighbours_.row(slot % 2) + place + lane, from + lane, kLeastLanes * sizeof(Key));
      if (slot % 2 == 0)
        std::fill_n(work_.row(kFractions) + place + lane, kLeastLanes, targets.fractions[slot / 2]);
    }
  }
}

template <class Key>
void QuantileValues<Key>::set_lane(std::size_t first_set, std::size_t lane, std::int64_t count,
                                   const Key* strip) {
  for (std::size_t q = 0; q < results_; ++q) {
    const Position position = position_of(selection_.method, selection_.quantiles[q], count);
    const Key* lower = strip + static_cast<std::size_t>(position.rank) * loops_.lanes + lane;
    set(first_set + lane, q, *lower, lower[position.fraction > 0 ? loops_.lanes : 0],
        position.fraction);
  }
}

template <class Key>
void QuantileValues<Key>::set_nan(std::size_t set) {
  if (call_.ticks != Ticks::none || (call_.marks_missing && !is_float(call_.outputs[0].dtype))) {
    for (std::size_t q = 0; q < results_; ++q)
      this->set(set, q, kHiddenKey<Key>, kHiddenKey<Key>, 0);
    return;
  }
  if (!is_float(call_.outputs[0].dtype)) {
    fail(ErrorCode::empty_reduction,
         "{} of a set in which nothing counts is NaN, which {} lacks; ask for a float type{}",
         call_.name, name_of(call_.outputs[0].dtype),
         call_.series ? ", or give an integer fill_value" : "");
  }
  const double fraction = is_float(call_.input.dtype) ? 0 : std::nan("");
  for (std::size_t q = 0; q < results_; ++q)
    this->set(set, q, kNaNKey<Key>, kNaNKey<Key>, fraction);
}

template <class Key>
Centres<Key> QuantileValues<Key>::keep_centres(std::size_t first_set, std::size_t count) {
  for (std::size_t side = 0; side < 2; ++side)
    std::copy_n(neighbours_.row(side) + first_set, count, neighbours_.row(2 + side) + first_set);
  return Centres<Key>{neighbours_.row(2), neighbours_.row(3)}.from(first_set);
}

/// An element's distance from the median is its gap, plus half of that between the centres. Nothing
/// is measured from a median that has been rounded.
template <class Key>
void QuantileValues<Key>::find_deviations(std::size_t count) const {
  using Bits = Unsigned<Key>;
  double* values = work_.row(kValues);
  const Key* gaps[] = {neighbours_.row(0), neighbours_.row(1)};
  const double scale = selection_.scale;
  if (!is_float(call_.input.dtype)) {
    const Real half = Real(0.5) / (Bits{1} << 8 * (sizeof(Key) - size_of(call_.input.dtype)));
    const auto distance = [](Key from, Key to) -> Real {
      return static_cast<Bits>(to) - static_cast<Bits>(from);
    };
    constexpr Key kNoGap = std::numeric_limits<Key>::lowest();
    for (std::size_t i = 0; i < count; ++i) {
      const Real twice = distance(neighbours_.row(2)[i], neighbours_.row(3)[i]) +
                         distance(kNoGap, gaps[0][i]) + distance(kNoGap, gaps[1][i]);
      values[i] = std::isnan(work_.row(kFractions)[i]) ? std::nan("")
                                                       : static_cast<double>(twice * half / scale);
    }
    return;
  }
  for (std::size_t side = 0; side < 2; ++side) widen(neighbours_.row(2 + side), side, count);
  const double* lower = work_.row(kHigh);
  const double* upper = work_.row(kHigh + 1);
  const auto deviation = [&](std::size_t i, double part) {
    using Float = std::conditional_t<sizeof(Key) == 4, float, double>;
    return ((upper[i] * part - lower[i] * part) +
            (std::bit_cast<Float>(gaps[0][i]) * part + std::bit_cast<Float>(gaps[1][i]) * part)) *
           (0.5 / part);
  };
  for (std::size_t i = 0; i < count; ++i) values[i] = deviation(i, 1);
  for (std::size_t i = 0; i < count; ++i) {
    if (std::isfinite(values[i])) continue;
    values[i] =
        std::isfinite(lower[i]) && std::isfinite(upper[i]) ? deviation(i, 0.5) : std::nan("");
  }
  for (std::size_t i = 0; i < count && scale != 1; ++i) values[i] /= scale;
}

/// Turns the lower neighbours, or the upper, into doubles.
template <class Key>
void QuantileValues<Key>::widen(const Key* keys, std::size_t side, std::size_t count) const {
  const DType dtype = call_.input.dtype;
  auto* elements = reinterpret_cast<std::byte*>(work_.row(kElements));
  double* high = work_.row(kHigh + side);
  loops_.decode(keys, count, dtype, elements);
  table_.converter(dtype, DType::float64)(elements, count, reinterpret_cast<std::byte*>(high));
  for (std::size_t i = 0; i < count && is_integer(dtype) && sizeof(Key) == 8; ++i) {
    // Modulo 2^64 both kinds of integer agree, and half of any such double fits an int64.
    const auto rounded = std::abs(high[i]) < 0x1p63
                             ? static_cast<std::uint64_t>(static_cast<std::int64_t>(high[i]))
                             : 2 * static_cast<std::uint64_t>(static_cast<std::int64_t>(
                                       high[i] / 2 - (high[i] > 0 ? 0x1p63 : 0)));
    work_.row(kLow + side)[i] = static_cast<double>(
        static_cast<std::int64_t>(read_element<std::uint64_t>(elements + i * 8) - rounded));
  }
}

template <class Key>
void QuantileValues<Key>::interpolate(std::size_t count) const {
  for (std::size_t side = 0; side < 2; ++side) widen(neighbours_.row(side), side, count);
  const bool to_odd = call_.outputs[0].dtype != DType::float64;
  const bool has_low = is_integer(call_.input.dtype) && sizeof(Key) == 8;
  const auto low = [&](std::size_t side) { return has_low ? work_.row(kLow + side) : nullptr; };
  double* values = work_.row(kValues);
  const double* fractions = work_.row(kFractions);
  if (!loops_.interpolate(
          {{work_.row(kHigh), low(0)}, {work_.row(kHigh + 1), low(1)}, fractions, count}, to_odd,
          values))
    return;
  for (std::size_t i = 0; i < count; ++i) {
    if (std::bit_cast<std::uint64_t>(values[i]) != kUncertain) continue;
    const auto exact = [&](std::size_t side) {
      return Real{work_.row(kHigh + side)[i]} + work_.row(kLow + side)[i];
    };
    values[i] = exactly_interpolated(exact(0), exact(1), fractions[i], to_odd);
  }
}

/// A set without a value has a fraction of NaN.
template <class Key>
void QuantileValues<Key>::check_nothing_was_rounded(std::size_t sets) const {
  for (std::size_t q = 0; q < results_; ++q) {
    for (std::size_t place = place_of(q, 0); place < place_of(q, sets); ++place) {
      if (work_.row(kLow)[place] != 0 && work_.row(kFractions)[place] == 0)
        refuse_rounded_integer(call_.name);
    }
  }
}

template <class Key>
std::byte* QuantileValues<Key>::finish(std::size_t sets) {
  const Storage& output = call_.outputs[0];
  const std::size_t count = place_of(results_ - 1, sets);
  auto* results = reinterpret_cast<std::byte*>(work_.row(kElements));
  std::uint64_t any_fraction = 0;
  for (std::size_t i = 0; i < count; ++i)
    any_fraction |= std::bit_cast<std::uint64_t>(work_.row(kFractions)[i]);
  if (call_.ticks != Ticks::none) {
    const auto tick_at = [this](std::size_t side, std::size_t i) {
      return static_cast<std::int64_t>(static_cast<std::uint64_t>(neighbours_.row(side)[i]) + 1);
    };
    for (std::size_t i = 0; i < count; ++i) {
      const double fraction = work_.row(kFractions)[i];
      write_element(selection_.is_median && fraction > 0
                        ? tick_midway(tick_at(0, i), tick_at(1, i), call_.ticks)
                        : tick_between(tick_at(0, i), tick_at(1, i), fraction),
                    results + 8 * i);
    }
  } else if (any_fraction == 0 && !selection_.is_deviation && output.dtype == call_.input.dtype) {
    loops_.decode(neighbours_.row(0), count, output.dtype, results);
  } else {
    selection_.is_deviation ? find_deviations(count) : interpolate(count);
    if (sizeof(Key) == 8 && call_.has_integers_as_floats(0)) check_nothing_was_rounded(sets);
    table_.converter(DType::float64, output.dtype)(reinterpret_cast<std::byte*>(work_.row(kValues)),
                                                   count, results);
  }
  return results;
}

template class QuantileValues<std::int32_t>;
template class QuantileValues<std::int64_t>;

}  // namespace tenfold::cpu
