#pragma once

// The op table's finishers, for a total of mapped elements.

#include <algorithm>
#include <cmath>

#include "cpu/kernels/math.hpp"
#include "cpu/kernels/state.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

using FinishStates = void (*)(States, std::size_t, const Constants&);

/// Finishes `State::total(states)` in float64, and undoes the scaling of a second pass.
template <class State, Finisher kFinisher, bool kSquared = false>
class RealFinish {
 public:
  explicit RealFinish(const Constants& constants)
      : count_(splat(static_cast<double>(constants.set_size))),
        exponent_(splat(static_cast<double>(constants.exponent))),
        scale_(power_of_two(splat<std::int64_t>(constants.exponent))) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& states) const {
    Vec<double> value = State::total(states);
    if constexpr (kFinisher == Finisher::logarithm) return canonical(scaled_log(value, exponent_));
    if constexpr (kFinisher == Finisher::divide_by_count) value = hn::Div(value, count_);
    if constexpr (kFinisher == Finisher::square_root) value = hn::Sqrt(value);
    if constexpr (kSquared) value = hn::Mul(value, scale_);
    return canonical(hn::Mul(value, scale_));
  }

 private:
  Vec<double> count_;
  Vec<double> exponent_;
  Vec<double> scale_;
};

template <class State>
FinishStates real_finisher(const OpRow& row) {
  switch (row.finisher) {
    case Finisher::divide_by_count:
      return &finish_states<State, RealFinish<State, Finisher::divide_by_count>>;
    case Finisher::square_root:
      return &finish_states<State, RealFinish<State, Finisher::square_root>>;
    case Finisher::logarithm:
      return &finish_states<State, RealFinish<State, Finisher::logarithm>>;
    case Finisher::identity:
      break;
  }
  return row.map == Map::square ? &finish_states<State, RealFinish<State, Finisher::identity, true>>
                                : &finish_states<State, RealFinish<State, Finisher::identity>>;
}

/// The low 64 bits of `value` limited to the result's range.
inline std::uint64_t saturate(Int128 value, IntegerRange range) {
  return static_cast<std::uint64_t>(std::clamp<Int128>(value, range.lowest, range.highest));
}

/// The exact mean, truncated toward zero.
inline std::uint64_t integer_mean(Int128 total, const Constants& constants) {
  return constants.set_size == 0 ? 0 : saturate(total / constants.set_size, constants.range);
}

/// The exact square root, truncated.
inline std::uint64_t integer_root(UInt128 total, const Constants& constants) {
  constexpr UInt128 kLargest = ~std::uint64_t{0};
  auto root = static_cast<UInt128>(std::sqrt(static_cast<double>(total)));
  // The estimate has 52 good bits; one step of Newton's method leaves it within 1.
  if (root >> 50U != 0) root = (root + total / root) / 2;
  root = std::min(root, kLargest);
  while (root * root > total) --root;
  while (root < kLargest && (root + 1) * (root + 1) <= total) ++root;
  return saturate(static_cast<Int128>(root), constants.range);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
