#pragma once

// The op table's finishers, for a total of mapped elements.

#include <algorithm>
#include <cmath>

#include "cpu/kernels/finish.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Finishes `State::total(states)` in float64, and undoes the scaling of a second pass.
template <class State, Finisher kFinisher, bool kSquared = false>
class RealFinish {
 public:
  explicit RealFinish(const Constants& constants)
      : count_(splat(static_cast<double>(constants.set_size))),
        exponent_(splat(static_cast<double>(constants.exponent))),
        scale_(power_of_two(splat<std::int64_t>(constants.exponent))),
        rescales_(constants.exponent > 0) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& states) const {
    Vec<double> value = State::total(states);
    if constexpr (kFinisher == Finisher::logarithm) return canonical(scaled_log(value, exponent_));
    if constexpr (kFinisher == Finisher::divide_by_count) value = hn::Div(value, count_);
    if constexpr (kFinisher == Finisher::square_root) value = hn::Sqrt(value);
    if constexpr (kSquared) value = hn::Mul(value, scale_);
    const auto result = hn::Mul(value, scale_);
    if (HWY_LIKELY(!rescales_)) return canonical(result);
    // A result within its error bound of the largest double may be one that fits.
    const auto may_fit =
        hn::Lt(hn::Abs(hn::Mul(value * splat(1 - 0x1p-50), scale_)), splat(kInfinity<double>));
    const auto largest = splat(std::numeric_limits<double>::max());
    return canonical(
        hn::IfThenElse(may_fit, hn::Min(hn::Max(result, hn::Neg(largest)), largest), result));
  }

 private:
  Vec<double> count_;
  Vec<double> exponent_;
  Vec<double> scale_;
  bool rescales_;
};

template <class State>
decltype(Kernels::finish) real_finisher(const OpRow& row) {
  using enum Finisher;
  if (row.finisher == square_root) return kFinishWith<State, RealFinish<State, square_root>>;
  if (row.finisher == logarithm) return kFinishWith<State, RealFinish<State, logarithm>>;
  const bool squared = row.map == Map::square;
  if (row.finisher == divide_by_count) {
    return squared ? kFinishWith<State, RealFinish<State, divide_by_count, true>>
                   : kFinishWith<State, RealFinish<State, divide_by_count>>;
  }
  return squared ? kFinishWith<State, RealFinish<State, identity, true>>
                 : kFinishWith<State, RealFinish<State, identity>>;
}

/// The same into float32, where a cheaper division and root are good enough. Not for a second pass.
template <class Kind, Finisher kFinisher>
class SingleFinish {
 public:
  using State = Kind;
  using Result = float;
  static constexpr std::size_t kVectors = 2;

  explicit SingleFinish(const Constants& constants)
      : reciprocal_(splat(1 / static_cast<double>(constants.set_size))) {}

  HWY_INLINE void operator()(const typename State::Vector* states, std::byte* results) const {
    store(canonical(value(State::total(states[0]), State::total(states[1]))), results);
  }

 private:
  HWY_INLINE Vec<float> value(Vec<double> a, Vec<double> b) const {
    if constexpr (kFinisher == Finisher::divide_by_count) {
      return narrow(hn::Mul(a, reciprocal_), hn::Mul(b, reciprocal_));
    } else if constexpr (kFinisher == Finisher::logarithm) {
      return narrow(scaled_log(a, splat(0.0)), scaled_log(b, splat(0.0)));
    } else if constexpr (kFinisher == Finisher::square_root) {
      // The root halves the error of rounding first, which leaves 0.86 ulp, if the total fits.
      const auto total = narrow(a, b);
      const auto fits = hn::And(hn::Ge(total, splat(std::numeric_limits<float>::min())),
                                hn::Lt(total, splat(kInfinity<float>)));
      const auto root = hn::Sqrt(total);
      if (HWY_LIKELY(hn::AllTrue(Tag<float>(), fits))) return root;
      return hn::IfThenElse(fits, root, narrow(hn::Sqrt(a), hn::Sqrt(b)));
    } else {
      return narrow(a, b);
    }
  }

  Vec<double> reciprocal_;
};

/// How a normalisation allows for the scaling of a second pass. Elements that were scaled up are
/// scaled back if epsilon, which might then overflow, outweighs their squares anyway. Those that
/// were scaled down are now scaled only so far that their differences fit, or small ones would
/// vanish.
struct NormScaling {
  explicit NormScaling(const Constants& constants) {
    const auto power = [](int exponent)
                           HWY_ATTR { return power_of_two(splat<std::int64_t>(exponent)); };
    const int kept =
        constants.exponent < 0 && constants.epsilon >= 0x1p-900 ? 0 : constants.exponent;
    const int applied = std::min(kept, 64);
    elements = power(-applied);
    to_elements = power(constants.exponent - applied);
    to_roots = power(constants.exponent - kept);
    epsilon = splat(constants.epsilon) * power(-kept);
    squared_epsilon = epsilon * power(-kept);
    numerator = power(applied - kept);
  }

  /// 1 / sqrt(mean_square + epsilon), for elements that are scaled by `elements`.
  [[nodiscard]] HWY_INLINE Vec<double> inverse_root(Vec<double> mean_square) const {
    return numerator / hn::Sqrt(mean_square * to_roots * to_roots + squared_epsilon);
  }
  /// 1 / max(sqrt(squares), epsilon), likewise.
  [[nodiscard]] HWY_INLINE Vec<double> inverse_norm(Vec<double> squares) const {
    return numerator / greater_number(epsilon, hn::Sqrt(squares) * to_roots);
  }

  Vec<double> elements;
  /// From the second pass's scale to that of the elements, and to that in which roots are taken.
  Vec<double> to_elements;
  Vec<double> to_roots;
  /// Scaled as a root is, and as a square is.
  Vec<double> epsilon;
  Vec<double> squared_epsilon;
  Vec<double> numerator;
};

/// The factor that the formula of a float64 normalisation applies to each element first.
struct ElementScale : NormScaling {
  explicit ElementScale(const Constants& constants) : NormScaling(constants) {}

  template <class Vector>
  HWY_INLINE Vec<double> operator()(const Vector& /*state*/) const {
    return elements;
  }
};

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
