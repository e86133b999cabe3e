// `min` and `max`. `Settings::order_flip` turns each into the maximum of signed integers or of
// floats.

#include "cpu/kernels/comparisons.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class T>
struct IntegerMaximum : ReaderDefaults {
  using Value = T;
  using State = Greatest<T>;
  using Element = T;
  using Run = Vec<T>;
  static constexpr std::size_t kLanes = kLanesOf<T>;

  explicit IntegerMaximum(const Constants& constants) : flip(splat_bits<T>(constants.order_flip)) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    return hn::Xor(load<T>(from), flip);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return State::identity().plane[0]; }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const { run = hn::Max(run, x); }
  HWY_INLINE void close(Run run, const Positions& /*at*/, typename State::Vector* parts) const {
    parts[0] = {run};
  }

  Run flip;
};

/// NaNs are noted beside the maximum, off its chain of dependencies.
template <class T>
struct FloatMaximum : ReaderDefaults {
  using Value = FloatLane<T>;
  using State = Greatest<Value>;
  using Element = T;
  struct Run {
    RunningExtreme<Value> greatest;
    Mask<Value> saw_nan;
  };
  static constexpr std::size_t kLanes = kLanesOf<Value>;

  explicit FloatMaximum(const Constants& constants)
      : flip(splat_bits<Value>(constants.order_flip)) {}

  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* from) const {
    return hn::Xor(load_floats<T>(from), flip);
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    return {RunningExtreme<Value>::of_nothing(), no_lanes<Value>()};
  }
  HWY_INLINE void absorb(Run& run, Vec<Value> x, std::size_t /*step*/) const {
    run.greatest.take(x);
    run.saw_nan = hn::Or(run.saw_nan, hn::IsNaN(x));
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    parts[0] = {key_of(run.greatest.value(), run.saw_nan)};
  }

  Vec<Value> flip;
};

/// The 16-bit floats are compared as their keys, so that both share this loop and neither is
/// widened.
struct HalfMaximum : IntegerMaximum<std::int16_t> {
  explicit HalfMaximum(const Constants& constants)
      : IntegerMaximum(constants), infinity(splat_bits<Value>(constants.infinity_bits)) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    const Run bits = IntegerMaximum::read(from);
    const Run nan = splat(kHighestKey<Value>);
    return choose((bits & nan) > infinity, nan, toggle_order(bits));
  }

  Run infinity;
};

HWY_INLINE Vec<std::int16_t> finish_half(const HalfMaximum::State::Vector& state,
                                         const Constants& constants) {
  using Key = std::int16_t;
  const std::uint64_t infinity = constants.infinity_bits;
  const Vec<Key> key = greater(state.plane[0], splat_bits<Key>(~infinity));
  // The quiet NaN has the bit below the exponent set.
  return choose(key == splat(kHighestKey<Key>), splat_bits<Key>(infinity | infinity >> 1U),
                bits_of_key<true>(key, constants));
}

Kernels half_kernels(const Request& request) {
  Kernels kernels = kernels_of<HalfMaximum>(request.input, request);
  finish_with<true, Stored<HalfMaximum::State, finish_half>, HalfMaximum>(kernels, request.input);
  kernels.constants.order_flip = order_flip_for(seeks_least(*request.row), request.input);
  kernels.constants.infinity_bits = bits_of_infinity(request.input);
  return kernels;
}

template <class T>
struct NumberMaximum : FloatMaximum<T> {
  using Value = FloatLane<T>;
  using State = Greatest<Value, true>;
  struct Run {
    RunningExtreme<Value> greatest;
    Mask<Value> saw_number;
  };

  explicit NumberMaximum(const Constants& constants) : FloatMaximum<T>(constants) {}

  [[nodiscard]] HWY_INLINE Run start() const {
    return {RunningExtreme<Value>::of_nothing(), no_lanes<Value>()};
  }
  HWY_INLINE void absorb(Run& run, Vec<Value> x, std::size_t /*step*/) const {
    const auto is_number = hn::Eq(x, x);
    run.greatest.take(choose(is_number, x, splat(-kInfinity<Value>)));
    run.saw_number = hn::Or(run.saw_number, is_number);
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    using Key = typename State::Lane;
    parts[0] = {hn::IfThenElse(hn::RebindMask(Tag<Key>(), run.saw_number),
                               toggle_order(as<Key>(run.greatest.value())),
                               State::identity().plane[0])};
  }
};

template <class Reader, bool kFused>
Kernels extreme_kernels_for(const Request& request) {
  using Finish = Stored<typename Reader::State, finish_greatest<typename Reader::Value>>;
  Kernels kernels = kernels_of<Reader>(request.input, request);
  finish_with<kFused, Finish, Reader>(kernels, compared_as(request.input));
  set_order(kernels, seeks_least(*request.row));
  return kernels;
}

}  // namespace

Kernels extreme_kernels(const Request& request) {
  return visit_dtype(request.input, [&]<class T>() {
    if constexpr (kIsFloat<T>) {
      if (!request.skips_nan()) {
        if constexpr (kIsHalf<T>) {
          return half_kernels(request);
        } else {
          return extreme_kernels_for<FloatMaximum<T>, true>(request);
        }
      }
      Kernels kernels = extreme_kernels_for<NumberMaximum<T>, false>(request);
      kernels.any_too_few = &any_too_few<typename NumberMaximum<T>::State>;
      kernels.skips_nan = true;
      return kernels;
    } else {
      return extreme_kernels_for<IntegerMaximum<Signed<T>>, true>(request);
    }
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
