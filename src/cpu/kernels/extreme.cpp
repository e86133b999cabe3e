// `min` and `max`. `Constants::flip` turns each into the maximum of signed integers or of floats.

#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// The greatest flipped element. A float is held as its `order_key`.
template <class Value>
struct Greatest {
  using Lane = Signed<Value>;
  using Vector = Planes<Lane, 1>;
  static HWY_INLINE Vector identity() {
    if constexpr (kIsFloat<Value>) {
      return {toggle_order(as<Lane>(splat(-kInfinity<Value>)))};
    } else {
      return {splat(std::numeric_limits<Lane>::lowest())};
    }
  }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {hn::Max(a.plane[0], b.plane[0])};
  }
};

template <class Value>
struct FlipBack {
  explicit FlipBack(const Constants& constants) : flip(splat_bits<Value>(constants.flip)) {}

  HWY_INLINE Vec<Value> operator()(const typename Greatest<Value>::Vector& state) const {
    if constexpr (kIsFloat<Value>) {
      return canonical(hn::Xor(as<Value>(toggle_order(state.plane[0])), flip));
    } else {
      return hn::Xor(state.plane[0], flip);
    }
  }

  Vec<Value> flip;
};

template <class T>
struct IntegerMaximum : ReaderDefaults {
  using Value = T;
  using State = Greatest<T>;
  using Element = T;
  using Run = Vec<T>;
  static constexpr std::size_t kLanes = kLanesOf<T>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit IntegerMaximum(const Constants& constants) : flip(splat_bits<T>(constants.flip)) {}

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
    Vec<Value> greatest;
    Mask<Value> saw_nan;
  };
  static constexpr std::size_t kLanes = kLanesOf<Value>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit FloatMaximum(const Constants& constants) : flip(splat_bits<Value>(constants.flip)) {}

  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* from) const {
    return hn::Xor(load_floats<T>(from), flip);
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    return {splat(-kInfinity<Value>), hn::MaskFromVec(splat(Value{0}))};
  }
  HWY_INLINE void absorb(Run& run, Vec<Value> x, std::size_t /*step*/) const {
    run.greatest = hn::Max(run.greatest, x);
    run.saw_nan = hn::Or(run.saw_nan, hn::IsNaN(x));
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    parts[0] = {order_key(run.greatest, run.saw_nan)};
  }

  Vec<Value> flip;
};

/// Below the key of -inf lies that of a NaN, which stands for a set without a number.
template <class Value>
struct GreatestNumber : Greatest<Value> {
  using Lane = Signed<Value>;
  static HWY_INLINE Planes<Lane, 1> identity() {
    return {splat(std::numeric_limits<Lane>::lowest())};
  }
};

template <class T>
struct NumberMaximum : FloatMaximum<T> {
  using Value = FloatLane<T>;
  using State = GreatestNumber<Value>;
  struct Run {
    Vec<Value> greatest;
    Mask<Value> saw_number;
  };

  explicit NumberMaximum(const Constants& constants) : FloatMaximum<T>(constants) {}

  [[nodiscard]] HWY_INLINE Run start() const {
    return {splat(-kInfinity<Value>), hn::MaskFromVec(splat(Value{0}))};
  }
  HWY_INLINE void absorb(Run& run, Vec<Value> x, std::size_t /*step*/) const {
    run.greatest = greater_number(x, run.greatest);
    run.saw_number = hn::Or(run.saw_number, hn::Eq(x, x));
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    using Key = typename State::Lane;
    parts[0] = {hn::IfThenElse(hn::RebindMask(Tag<Key>(), run.saw_number),
                               toggle_order(as<Key>(run.greatest)), State::identity().plane[0])};
  }
};

template <class State>
bool any_only_nan(States states, std::size_t count, const Constants& /*constants*/) {
  return any_state<State>(states, count, [](const auto& state) HWY_ATTR {
    return hn::Eq(state.plane[0], State::identity().plane[0]);
  });
}

template <class T>
Kernels skipping_nan(DType input) {
  using Reader = NumberMaximum<T>;
  using State = typename Reader::State;
  Kernels kernels = kernels_of<Reader>(input, kIsHalf<T> ? DType::float32 : input);
  kernels.finish = kFinishWith<State, FlipBack<typename Reader::Value>>;
  kernels.starved = &any_only_nan<State>;
  return kernels;
}

}  // namespace

Kernels extreme_kernels(const Request& request) {
  Kernels kernels = visit_dtype(request.input, [&]<class T>() {
    if constexpr (kIsFloat<T>) {
      if (request.skips_nan()) return skipping_nan<T>(request.input);
    }
    using Reader = std::conditional_t<kIsFloat<T>, FloatMaximum<T>, IntegerMaximum<Signed<T>>>;
    using Finish = Stored<typename Reader::State, FlipBack<typename Reader::Value>>;
    return fused_if<true, Finish, Reader>(request.input,
                                          kIsHalf<T> ? DType::float32 : request.input);
  });
  kernels.constants.flip =
      flip_toward(request.row->accumulator == AccumulatorKind::minimum, request.input);
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
