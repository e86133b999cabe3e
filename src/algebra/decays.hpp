#pragma once

// Sums, means and co-moments whose weights fade. A merge takes the earlier part first.

#include "algebra/co_moments.hpp"

TENFOLD_BEFORE_LANES();
// NOLINTNEXTLINE(modernize-concat-nested-namespaces): the macro may name two.
namespace tenfold::TENFOLD_LANES {

/// A weight times a factor, or 0 where that is under 2^-980. So no weight underflows, which would
/// be slow, and would look like a result that is out of range.
TENFOLD_INLINE Vec<double> faded(Vec<double> weight, Vec<double> factor) {
  return zero_unless(weight * (factor * splat(0x1p980)) >= splat(1.0), weight) * factor;
}

/// The planes that every decay has. A state is as of its last element, so no gap after that can
/// wear its digits away.
enum DecayPlane : std::uint8_t {
  kDecayCount,
  /// How far the weights have faded since the last element, or since the start.
  kDecayAge,
  /// How far the weights of earlier parts had faded by the last element.
  kDecayKept,
  /// 1 after an element. Before one, it is how far the weights of earlier parts had faded at the
  /// start, or 0 if there are none. Only weights that are renormalised depend on it.
  kDecayPrior,
  kDecayPlanes
};

/// `Payload` has the planes that follow those. It has `merge<kIsElement>(into, factor, b)`, which
/// fades the first state by the factor and then takes in the second.
template <class Payload>
struct Decayed {
  using Lane = double;
  using Vector = Planes<double, kDecayPlanes + Payload::Vector::kPlanes>;

  static TENFOLD_INLINE Vector identity() {
    Vector state;
    TENFOLD_UNROLL
    for (auto& plane : state.plane) plane = splat(0.0);
    state.plane[kDecayAge] = state.plane[kDecayKept] = splat(1.0);
    return state;
  }
  static TENFOLD_INLINE Vec<double> count(const Vector& state) { return state.plane[kDecayCount]; }
  static TENFOLD_INLINE typename Payload::Vector held(const Vector& state) {
    return part_of<Payload, kDecayPlanes>(state);
  }

  /// `factor` is how far the state's weights have faded by the last element of `next`.
  template <bool kIsElement>
  static TENFOLD_INLINE Vector followed(const Vector& state, Vec<double> factor,
                                        const typename Payload::Vector& next) {
    return joined(Planes<double, kDecayPlanes>{count(state) + splat(1.0), splat(1.0),
                                               faded(state.plane[kDecayKept], factor), splat(1.0)},
                  Payload::template merge<kIsElement>(held(state), factor, next));
  }

  static TENFOLD_INLINE Vector merge(const Vector& a, const Vector& b) {
    Vector state = followed<false>(a, faded(a.plane[kDecayAge], b.plane[kDecayKept]), held(b));
    const auto is_empty = count(b) == splat(0.0);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < Vector::kPlanes; ++p)
      state.plane[p] = choose(is_empty, a.plane[p], state.plane[p]);
    state.plane[kDecayCount] = count(a) + count(b);
    state.plane[kDecayAge] =
        faded(choose(is_empty, a.plane[kDecayAge], splat(1.0)), b.plane[kDecayAge]);
    return state;
  }

  /// The state of no elements that follows this one.
  static TENFOLD_INLINE Vector after(const Vector& earlier) {
    Vector state = identity();
    state.plane[kDecayPrior] = earlier.plane[kDecayPrior] * earlier.plane[kDecayAge];
    return state;
  }
};

template <class Payload>
struct DecayFold {
  using State = Decayed<Payload>;
  using Element = double;
  // The parts do not commute, but the one driver that has these folds keeps their order.
  static constexpr bool kCommutes = true;
  static constexpr Sliding kSlides = Sliding::only;
  /// With keys, the weights of a call are the factors by which it fades.
  static constexpr bool kReadsWeight = true;

  static TENFOLD_INLINE typename State::Vector aged(typename State::Vector state,
                                                    Vec<double> factor) {
    state.plane[kDecayAge] = faded(state.plane[kDecayAge], factor);
    return state;
  }
};

struct DecayedSum {
  using Vector = Planes<double, 1>;

  /// An infinity does not fade, even beside a factor that has become 0.
  static TENFOLD_INLINE Vec<double> factor_for(Vec<double> sum, Vec<double> factor) {
    return choose(is_finite(sum), factor, splat(1.0));
  }
  template <bool kIsElement>
  static TENFOLD_INLINE Vector merge(const Vector& a, Vec<double> factor, const Vector& b) {
    return {mul_add(a.plane[0], factor_for(a.plane[0], factor), b.plane[0])};
  }
};

struct DecayedSumFold : DecayFold<DecayedSum> {
  static TENFOLD_INLINE State::Vector with(const State::Vector& state, const Item<double>& item,
                                           const FoldSettings& settings) {
    return State::followed<true>(state, state.plane[kDecayAge],
                                 {item.x * splat(settings.split_scale)});
  }
  static TENFOLD_INLINE Vec<double> finish(const State::Vector& state, Vec<double> /*count*/,
                                           const FoldSettings& settings) {
    const auto sum = State::held(state).plane[0];
    return canonical(sum * DecayedSum::factor_for(sum, state.plane[kDecayAge]) *
                     splat(settings.split_unit));
  }
};

/// The sum of the weights, and the mean. With `kSpreads` operands it has each one's mean as two
/// doubles, the chance that two draws by weight are different elements, and the weighted means of
/// the products of the deviations, in the order of `CoMoments`.
///
/// With `kRooted` those last are the two standard deviations and the correlation instead. That is
/// slower, but nothing then leaves the range.
template <std::size_t kSpreads, bool kRooted>
struct DecayedMoments {
  static constexpr std::size_t kOperands = std::max<std::size_t>(kSpreads, 1);
  static constexpr std::size_t kWeight = 0;
  static constexpr std::size_t kMeans = 1;
  static constexpr std::size_t kLows = kMeans + kOperands;
  static constexpr std::size_t kDistinct = kLows + kOperands;
  static constexpr std::size_t kProducts = kDistinct + 1;
  using Vector = Planes<double, kSpreads == 0 ? kLows : kProducts + 2 * kSpreads - 1>;

  /// A mean moves from that of the heavier part, so that an error in the step is small beside it.
  template <bool kIsElement>
  static TENFOLD_INLINE Vector merge(const Vector& a, Vec<double> factor, const Vector& b) {
    Vector state;
    const auto earlier = faded(a.plane[kWeight], factor);
    state.plane[kWeight] = earlier + b.plane[kWeight];
    const auto unit = splat(1.0) / greater(state.plane[kWeight], splat(0x1p-1000));
    const auto of_a = earlier * unit;
    const auto of_b = b.plane[kWeight] * unit;
    const auto from_b = b.plane[kWeight] > earlier;
    const auto share = choose(from_b, negated(of_a), of_b);
    Vec<double> gaps[kOperands];
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < kOperands; ++k) {
      const auto start = choose(from_b, b.plane[kMeans + k], a.plane[kMeans + k]);
      gaps[k] = b.plane[kMeans + k] - a.plane[kMeans + k];
      const auto are_finite = is_finite(gaps[k]);
      if constexpr (kSpreads == 0) {
        state.plane[kMeans] = mul_add(gaps[k], share, start);
      } else {
        gaps[k] = gaps[k] + (b.plane[kLows + k] - a.plane[kLows + k]);
        const auto step =
            mul_add(gaps[k], share, choose(from_b, b.plane[kLows + k], a.plane[kLows + k]));
        state.plane[kMeans + k] = start + step;
        state.plane[kLows + k] = step - (state.plane[kMeans + k] - start);
      }
      if constexpr (kSpreads == 0 || kRooted) {
        // An infinity stays one, as it does in a sum.
        state.plane[kMeans + k] =
            choose(are_finite, state.plane[kMeans + k],
                   zero_unless(is_not_finite(gaps[k]), a.plane[kMeans + k]) + b.plane[kMeans + k]);
      }
    }
    if constexpr (kSpreads > 0) {
      const auto mixed = [&](std::size_t plane, Vec<double> of_earlier,
                             Vec<double> share_of_b) TENFOLD_LAMBDA {
        return kIsElement ? of_a * of_earlier
                          : mul_add(of_a, of_earlier, share_of_b * b.plane[plane]);
      };
      state.plane[kDistinct] =
          mixed(kDistinct, mul_add(of_a, a.plane[kDistinct], of_b + of_b), of_b * of_b);
      if constexpr (kRooted) {
        merge_roots(a, b, square_root(of_a), square_root(of_b), gaps, state);
      } else {
        TENFOLD_UNROLL
        for (std::size_t p = 0; p < 2 * kSpreads - 1; ++p) {
          // Beside an empty part the gap means nothing, and its square might overflow.
          const auto left = gaps[AllCoMoments::left_of(p)] * zero_unless(of_a > splat(0.0), of_b);
          state.plane[kProducts + p] =
              mixed(kProducts + p,
                    mul_add(left, gaps[AllCoMoments::right_of(p)], a.plane[kProducts + p]), of_b);
        }
      }
    }
    return state;
  }

 private:
  /// A standard deviation is the length of a vector of three parts, and the correlation follows
  /// from the directions of the two.
  static TENFOLD_INLINE void merge_roots(const Vector& a, const Vector& b, Vec<double> root_of_a,
                                         Vec<double> root_of_b,
                                         const Vec<double> (&gaps)[kOperands], Vector& state) {
    Vec<double> terms[3] = {a.plane[kProducts + 2], b.plane[kProducts + 2], splat(1.0)};
    for (std::size_t k = 0; k < kOperands; ++k) {
      Vec<double> parts[3] = {root_of_a * a.plane[kProducts + k],
                              root_of_b * b.plane[kProducts + k], root_of_a * root_of_b * gaps[k]};
      const auto largest =
          AllCoMoments::one_if_zero(greater(greater(parts[0], parts[1]), magnitude(parts[2])));
      auto squares = splat(0.0);
      for (auto& part : parts) {
        part = part / largest;
        squares = mul_add(part, part, squares);
      }
      const auto length = square_root(squares);
      state.plane[kProducts + k] = largest * length;
      const auto unit = splat(1.0) / AllCoMoments::one_if_zero(length);
      for (std::size_t i = 0; i < 3; ++i) terms[i] = terms[i] * (parts[i] * unit);
    }
    state.plane[kProducts + 2] = terms[0] + terms[1] + terms[2];
  }
};

/// The rooted fold is right for any elements, 64-bit integers included. It halves them, so that no
/// gap between two overflows.
template <std::size_t kSpreads, bool kRooted = false>
struct DecayedMomentFold : DecayFold<DecayedMoments<kSpreads, kRooted>> {
  using Moments = DecayedMoments<kSpreads, kRooted>;
  using State = Decayed<Moments>;
  static constexpr bool kReadsSecond = kSpreads == 2;

  static TENFOLD_INLINE Mask<double> has_values(const Item<double>& item,
                                                const FoldSettings& settings) {
    if constexpr (kRooted) return ScaledCoMomentFold::has_values(item, settings);
    if constexpr (kReadsSecond) return CoMomentFold<2, false>::has_values(item, settings);
    return item.x == item.x;  // NOLINT(misc-redundant-expression)
  }

  static TENFOLD_INLINE typename State::Vector with(const typename State::Vector& state,
                                                    const Item<double>& item,
                                                    const FoldSettings& settings) {
    typename Moments::Vector own = State::held(State::identity());
    own.plane[Moments::kWeight] = splat(1.0);
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < Moments::kOperands; ++k) {
      own.plane[Moments::kMeans + k] = k == 0 ? item.x : item.second;
      if constexpr (kRooted) {
        const TwoDoubles value = value_held(own.plane[Moments::kMeans + k], settings.held[k]);
        own.plane[Moments::kMeans + k] = value.high * splat(0.5);
        own.plane[Moments::kLows + k] = value.low * splat(0.5);
      }
    }
    auto factor = state.plane[kDecayAge];
    if (settings.renormalizes) {
      const auto earlier = state.plane[kDecayPrior] * factor;
      const auto fresh = settings.alpha == 0 ? splat(1.0) - earlier : splat(settings.alpha);
      const auto unit = splat(1.0) / (earlier + fresh);
      own.plane[Moments::kWeight] = fresh * unit;
      factor = zero_unless(earlier > splat(0.0), factor * unit);
    }
    return State::template followed<true>(state, factor, own);
  }

  static TENFOLD_INLINE Vec<double> finish(const typename State::Vector& whole, Vec<double> count,
                                           const FoldSettings& settings) {
    const auto state = State::held(whole);
    const auto zero = splat(0.0);
    auto value = state.plane[Moments::kMeans] * splat(kRooted ? 2.0 : 1.0);
    if constexpr (kSpreads > 0) {
      if (settings.finisher != Finisher::divide_by_count) value = spread_of(state, settings);
    }
    return canonical(choose(count > zero, value, splat(kNaN<double>)));
  }

 private:
  static TENFOLD_INLINE Vec<double> spread_of(const typename Moments::Vector& state,
                                              const FoldSettings& settings) {
    const auto* products = state.plane + Moments::kProducts;
    const auto nan = splat(kNaN<double>);
    const auto xx = products[0];
    const auto yy = products[kSpreads - 1];
    const auto xy = products[2 * kSpreads - 2];
    if (kSpreads == 2 && settings.finisher == Finisher::correlation) {
      const auto value = kRooted ? choose(both(xx > splat(0.0), yy > splat(0.0)), xy, nan)
                                 : xy / square_root(xx * yy);
      return clamp_keeping_nan(value, splat(-1.0), splat(1.0));
    }
    auto freedom = mul_add(splat(settings.correction), state.plane[Moments::kDistinct],
                           splat(1 - settings.correction));
    freedom = choose(freedom > splat(0.0), freedom, nan);
    const bool is_root = settings.finisher == Finisher::deviation;
    if constexpr (kRooted) {
      const auto unit = splat(2.0) / square_root(freedom);
      if (is_root) return xx * unit;
      return settings.finisher == Finisher::covariance ? xx * unit * xy * (yy * unit)
                                                       : xx * unit * (xx * unit);
    }
    const auto value = choose(is_finite(xy), xy, nan) / freedom;
    return is_root ? square_root(value) : value;
  }
};

}  // namespace tenfold::TENFOLD_LANES
TENFOLD_AFTER_LANES();
