#pragma once

// The folds over two operands: products or squared differences, and the sum of the second.

#include "algebra/folds.hpp"

TENFOLD_BEFORE_LANES();
namespace tenfold::TENFOLD_LANES {

template <bool kScales>
struct PairFold {
  using Sum = std::conditional_t<kScales, Scaled<RunningTotal, kExponentOfSums>, RunningTotal>;
  using State = WeightedTotal<Sum>;
  using Element = double;
  static constexpr bool kCommutes = true;
  static constexpr bool kReadsSecond = true;
  /// Added to a term's exponent, which could otherwise lie below that of the identity.
  static constexpr double kBias = 400;

  static TENFOLD_INLINE typename State::Vector lift(const Item<double>& item,
                                                    const FoldSettings& settings) {
    const bool subtracts = settings.map == Map::squared_difference;
    const auto difference = subtracts ? item.x - item.second : splat(0.0);
    // Only a weight is added up, since the sum of any other operand might overflow for nothing.
    const auto weight = settings.adds_second ? item.second : splat(0.0);
    if constexpr (kScales) {
      const auto is_halved =
          zero_unless(magnitude(difference) == splat(kInfinity<double>), splat(1.0));
      const auto half = power_of_two(negated(is_halved));
      const ScaledElement x(subtracts ? item.x * half - item.second * half : item.x);
      const ScaledElement y = subtracts ? x : ScaledElement(item.second);
      const auto term = x.value * y.value;
      const auto exponent = x.exponent + y.exponent + (is_halved + is_halved) + splat(kBias);
      return joined(ScaledElement::with<Sum>(Sum::of(term), term, exponent),
                    scaled(RunningTotal::of(weight), 0));
    } else {
      return State::of(subtracts ? difference * difference : item.x * item.second, weight);
    }
  }

  template <class Plain>
  static TENFOLD_INLINE typename State::Vector from_plain(const Plain& state) {
    return joined(scaled(part_of<RunningTotal>(state), kBias),
                  scaled(part_of<RunningTotal, RunningTotal::Vector::kPlanes>(state), 0));
  }

  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& state, Vec<double> count,
                                           const FoldSettings& settings) {
    const auto terms = part_of<Sum>(state);
    const auto weights = part_of<Sum, State::kWeights>(state);
    auto value = Sum::total(terms);
    auto exponent = exponent_in(terms, kBias);
    switch (settings.finisher) {
      case Finisher::divide_by_weight:
        if constexpr (kScales) {
          const auto top = split(value, exponent);
          const auto bottom = split(Sum::total(weights), exponent_in(weights, 0));
          const auto ratio = ScaledProduct::fraction(top) / ScaledProduct::fraction(bottom);
          return finish_product(ScaledProduct::split(ratio, top.plane[1] - bottom.plane[1]),
                                settings);
        }
        return canonical(value / Sum::total(weights));
      case Finisher::weight:
        value = Sum::total(weights);
        exponent = exponent_in(weights, 0);
        break;
      case Finisher::has_weight:
        // A result of bools is written as the bits of an integer.
        return choose(State::is_empty(state), splat(0.0), splat_bits<double>(1));
      case Finisher::variance:
      case Finisher::deviation:
        value =
            choose(count > splat(0.0), over_freedom(value, count, settings), splat(kNaN<double>));
        if (settings.finisher == Finisher::variance) break;
        value = square_root(value);
        exponent = exponent * splat(0.5);
        break;
      default:
        break;
    }
    return kScales ? finish_product(split(value, exponent), settings) : canonical(value);
  }

 private:
  static TENFOLD_INLINE auto scaled(RunningTotal::Vector sum, double bias) {
    const ScaledElement size(RunningTotal::total(sum));
    RunningTotal::multiply(sum, power_of_two(negated(size.exponent)));
    return ScaledElement::with<Sum>(sum, size.value, size.exponent + splat(bias));
  }
  static TENFOLD_INLINE Vec<double> exponent_in(const typename Sum::Vector& sum, double bias) {
    if constexpr (kScales) return Sum::exponent(sum) - splat(bias);
    return splat(0.0);
  }
  static TENFOLD_INLINE ScaledProduct::Vector split(Vec<double> value, Vec<double> exponent) {
    const auto rounder = splat(kRounder<double>);
    return ScaledProduct::split(value,
                                as<std::int64_t>(exponent + rounder) - as<std::int64_t>(rounder));
  }
};

struct CheckedPairFold : CheckedFold<CheckedPairTotal> {
  static constexpr bool kReadsSecond = true;
  static constexpr bool kTakesInitial = false;

  static TENFOLD_INLINE State::Vector lift(const Item<Element>& item,
                                           const FoldSettings& settings) {
    return State::of(as<Word>(item.x), as<Word>(item.second),
                     settings.map == Map::squared_difference, settings.sign_bit);
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
