// `argmin` and `argmax`. `Constants::flip` turns each into a search for the greatest element.

#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// The key of NaN, among whose ties the first always wins; this value stands for "no such key".
constexpr int kNoNaN = 0;

/// An index, and a key with the order of its element. Ties compare indices, so states may merge in
/// any order.
template <class Index, bool kLast, Index kNaNKey>
struct Winner {
  using Lane = Index;
  using Vector = Planes<Lane, 2>;
  static HWY_INLINE Vector identity() {
    return {splat(kLast ? Lane{-1} : std::numeric_limits<Lane>::max()),
            splat(std::numeric_limits<Lane>::lowest())};
  }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    auto wins_tie = kLast ? hn::Gt(b.plane[0], a.plane[0]) : hn::Lt(b.plane[0], a.plane[0]);
    if constexpr (kNaNKey != kNoNaN)
      wins_tie = hn::Xor(wins_tie, hn::Eq(a.plane[1], splat(kNaNKey)));
    const auto wins =
        hn::Or(hn::Gt(b.plane[1], a.plane[1]), hn::And(hn::Eq(b.plane[1], a.plane[1]), wins_tie));
    return {hn::IfThenElse(wins, b.plane[0], a.plane[0]),
            hn::IfThenElse(wins, b.plane[1], a.plane[1])};
  }
};

/// Each lane keeps its best element and the step that brought it, in lanes of the same width.
/// With `kSkipsNaN`, a lane holds NaN until it meets a number, and has the lowest key if it never
/// does.
template <class T, bool kLast, bool kSkipsNaN = false>
struct ArgSearch : ReaderDefaults {
  using Value = FloatLane<T>;
  using Step = Signed<Value>;
  using Wide = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  using State =
      Winner<Wide, kLast,
             kLast && kIsFloat<T> && !kSkipsNaN ? std::numeric_limits<Step>::max() : kNoNaN>;
  using Element = T;
  struct Run {
    Vec<Value> best;
    Vec<Step> step;
  };
  static constexpr std::size_t kLanes = kLanesOf<Value>;
  static constexpr std::size_t kMaxSteps = sizeof(Step) == 1 ? 128 : 1U << 14U;
  static constexpr std::size_t kShortRowSteps = 4;

  explicit ArgSearch(const Constants& constants)
      : flip(splat_bits<Value>(constants.flip)), keep(splat_bits<Value>(constants.keep)) {}

  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* from) const {
    if constexpr (kIsFloat<T>) {
      return hn::Xor(load_floats<T>(from), flip);
    } else if constexpr (sizeof(T) == 1) {
      // `keep` is 1 for bool, all of whose true bytes tie.
      using Byte = std::uint8_t;
      return hn::Xor(as<Value>(hn::Min(load<Byte>(from), as<Byte>(keep))), flip);
    } else {
      return hn::Xor(load<T>(from), flip);
    }
  }
  /// If nothing beats this, step 0 holds the same value.
  [[nodiscard]] HWY_INLINE Run start() const {
    using Limits = std::numeric_limits<Value>;
    if constexpr (kSkipsNaN) return {splat(Limits::quiet_NaN()), splat(Step{0})};
    return {splat<Value>(kIsFloat<T> ? -Limits::infinity() : Limits::lowest()), splat(Step{0})};
  }
  HWY_INLINE void absorb(Run& run, Vec<Value> x, std::size_t step) const {
    const auto now = splat(static_cast<Step>(step));
    if constexpr (kIsFloat<T>) {
      const auto beaten = kLast ? hn::Lt(x, run.best) : hn::Le(x, run.best);
      const auto stays = hn::Or(beaten, hn::IsNaN(kSkipsNaN ? x : run.best));
      run.step = hn::IfThenElse(hn::RebindMask(Tag<Step>(), stays), run.step, now);
      run.best = hn::IfThenElse(stays, run.best, x);
    } else {
      run.step = kLast ? hn::IfThenElse(hn::Lt(x, run.best), run.step, now)
                       : hn::IfThenElse(hn::Gt(x, run.best), now, run.step);
      run.best = hn::Max(run.best, x);
    }
  }
  HWY_INLINE void close(const Run& run, const Positions& at, typename State::Vector* parts) const {
    constexpr std::size_t kParts = kPartsOf<ArgSearch>;
    Vec<Wide> keys[kParts];
    Vec<Wide> steps[kParts];
    if constexpr (kIsFloat<T>) {
      // Adding 0 turns -0 into +0, so that they tie.
      const auto key = order_key(hn::Add(run.best, splat(Value{0})), hn::IsNaN(run.best));
      // One past the greatest key is the lowest.
      const auto wrap = as<Step>(hn::VecFromMask(Tag<Value>(), hn::IsNaN(run.best)));
      widen_all<Wide>(kSkipsNaN ? hn::Sub(key, wrap) : key, keys);
    } else {
      widen_all<Wide>(run.best, keys);
    }
    widen_all<Wide>(run.step, steps);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) {
      // A position in one call is under 2^31, so multiplying the low words is enough.
      const auto words =
          hn::Mul(as<std::int32_t>(steps[p]), splat(static_cast<std::int32_t>(at.per_step)));
      auto index = as<Wide>(words);
      if (at.in_row) {
        index = hn::Add(hn::Min(index, splat(static_cast<Wide>(at.last_step))),
                        hn::Iota(Tag<Wide>(), static_cast<Wide>(p * kLanesOf<Wide>)));
      }
      parts[p] = {hn::Add(index, splat(static_cast<Wide>(at.first))), keys[p]};
    }
  }

  Vec<Value> flip;
  Vec<Value> keep;
};

template <class Kind>
struct TakeIndex {
  using State = Kind;
  using Result = std::int64_t;
  static constexpr std::size_t kParts = kStateLanes<State> / kLanesOf<Result>;
  static constexpr std::size_t kVectors = 1;

  explicit TakeIndex(const Constants& /*constants*/) {}

  HWY_INLINE void operator()(const typename State::Vector* states, std::byte* results) const {
    Vec<Result> indices[kParts];
    widen_all<Result>(states[0].plane[0], indices);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) store(indices[p], results + p * kVectorBytes);
  }
};

/// The winning element, as a float or an integer of the key's width.
template <class State, bool kFloat>
struct TakeElement {
  using Key = typename State::Lane;
  using Value = std::conditional_t<kFloat, hwy::FloatFromSize<sizeof(Key)>, Key>;

  explicit TakeElement(const Constants& constants) : flip(splat_bits<Value>(constants.flip)) {}

  HWY_INLINE Vec<Value> operator()(const typename State::Vector& state) const {
    if constexpr (kFloat) {
      return canonical(
          hn::Add(hn::Xor(as<Value>(toggle_order(state.plane[1])), flip), splat(Value{0})));
    } else {
      return hn::Xor(state.plane[1], flip);
    }
  }

  Vec<Value> flip;
};

template <class State>
constexpr FurtherResult kIndex[] = {{DType::int64, &finish_states<TakeIndex<State>>}};

template <class State>
bool any_only_nan(States states, std::size_t count, const Constants& /*constants*/) {
  return any_state<State>(states, count, [](const auto& state) HWY_ATTR {
    return hn::Eq(state.plane[1], State::identity().plane[1]);
  });
}

template <class T, bool kLast, bool kSkipsNaN = false>
Kernels kernels_for(DType input, const Request& request) {
  using Reader = ArgSearch<T, kLast, kSkipsNaN>;
  using State = typename Reader::State;
  if (request.partial || request.row->form == Form::two_results) {
    constexpr bool kWide = sizeof(T) == 8;
    Kernels kernels =
        kernels_of<Reader>(input, kIsFloat<T> ? (kWide ? DType::float64 : DType::float32)
                                              : (kWide ? DType::int64 : DType::int32));
    kernels.finish = kFinishWith<State, TakeElement<State, kIsFloat<T>>>;
    kernels.further = kIndex<State>;
    return kernels;
  }
  constexpr bool kFused = sizeof(T) >= 4 && !kLast && !kSkipsNaN;
  Kernels kernels = fused_if<kFused, TakeIndex<State>, Reader>(input, DType::int64);
  if constexpr (kSkipsNaN) kernels.starved = &any_only_nan<State>;
  return kernels;
}

}  // namespace

Kernels arg_kernels(const Request& request) {
  // An index is as wide as its key, so a set too large for 32 bits is read as 64-bit elements.
  DType input = request.input;
  if (request.set_size > std::numeric_limits<std::int32_t>::max() && size_of(input) < 8) {
    input = is_float(input) ? DType::float64 : DType::int64;
  }
  if (request.skips_nan() && size_of(input) == 2) input = DType::float32;
  Kernels kernels = visit_dtype(input, [&]<class T>() {
    if constexpr (std::is_floating_point_v<T>) {
      if (request.skips_nan()) {
        return request.last ? kernels_for<T, true, true>(input, request)
                            : kernels_for<T, false, true>(input, request);
      }
    }
    return request.last ? kernels_for<Comparable<T>, true>(input, request)
                        : kernels_for<Comparable<T>, false>(input, request);
  });
  kernels.constants.flip =
      flip_toward(request.row->accumulator == AccumulatorKind::arg_minimum, input);
  if (input == DType::boolean) kernels.constants.keep = 1;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
