// `argmin` and `argmax`. `Settings::order_flip` turns each into a search for the greatest element.

#include "cpu/kernels/comparisons.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Each lane keeps its best element and the step that brought it, in lanes of the same width.
/// With `kSkipsNaN`, a lane holds NaN until it meets a number, and is empty if it never does.
template <class T, bool kLast, bool kSkipsNaN = false>
struct ArgSearch : ReaderDefaults {
  using Value = FloatLane<T>;
  using Step = Signed<Value>;
  using Wide = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;
  using State = Winner<Wide, kLast, kLast && kIsFloat<T>>;
  using Element = T;
  struct Run {
    Vec<Value> best;
    Vec<Step> step;
  };
  static constexpr std::size_t kLanes = kLanesOf<Value>;
  static constexpr std::size_t kMaxSteps = sizeof(Step) == 1 ? 128 : kLongestRun;
  static constexpr std::size_t kShortRowSteps = 4;

  explicit ArgSearch(const Constants& constants) : elements(constants) {}

  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* from) const {
    return elements.read(from);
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
      keys[0] = key_of(run.best + splat(Value{0}), is_nan(run.best));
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
    if constexpr (kSkipsNaN)
      parts[0] = empty_where<State>(mask_for<Wide>(is_nan(run.best)), parts[0]);
  }

  ComparableElements<T> elements;
};

/// The same among the elements that are not marked, for types of 4 or 8 bytes. No value can stand
/// for a hidden element, since it would tie with real ones. A lane's step is -1 until it meets one.
template <class T, bool kLast>
struct MarkedArgSearch : ArgSearch<T, kLast> {
  using Plain = ArgSearch<T, kLast>;
  using Step = typename Plain::Step;
  using Run = typename Plain::Run;
  struct Filtered {
    Vec<T> x;
    Mask<Step> hidden;
  };
  static constexpr bool kPaired = true;

  explicit MarkedArgSearch(const Constants& constants) : Plain(constants) {}

  [[nodiscard]] HWY_INLINE Filtered read(const std::byte* from, const std::byte* beside) const {
    return {Plain::read(from), load<Step>(beside) < splat(Step{0})};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {Plain::start().best, splat(Step{-1})}; }
  HWY_INLINE void absorb(Run& run, const Filtered& given, std::size_t step) const {
    Run next = run;
    Plain::absorb(next, given.x, step);
    next.step = choose(next.step < splat(Step{0}), splat(static_cast<Step>(step)), next.step);
    run = {choose(mask_for<T>(given.hidden), run.best, next.best),
           choose(given.hidden, run.step, next.step)};
  }
  HWY_INLINE void close(const Run& run, const Positions& at,
                        typename Plain::State::Vector* parts) const {
    Plain::close(run, at, parts);
    parts[0] = empty_where<typename Plain::State>(run.step < splat(Step{0}), parts[0]);
  }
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

/// The key of a narrow unsigned element was widened with a sign, which this takes off again.
template <class Value>
HWY_INLINE Vec<Value> finish_element(const Planes<Signed<Value>, 2>& state,
                                     const Constants& constants) {
  return hn::And(finish_winner<Value>(state, constants), splat_bits<Value>(constants.value_bits));
}

template <class Reader, bool kFused = false>
Kernels arg_kernels_for(DType input, const Request& request) {
  using State = typename Reader::State;
  Kernels kernels = kernels_of<Reader>(input, request);
  set_order(kernels, seeks_least(*request.row));
  follow_filter(kernels, request);
  if (request.masked || request.skips_nan()) kernels.any_too_few = &any_too_few<State>;
  if (request.is_only_for(DType::int64)) {
    finish_with<kFused, TakeIndex<State>, Reader>(kernels, DType::int64);
    return kernels;
  }
  const auto add = [&](bool index) {
    using Value = std::conditional_t<kIsFloat<typename Reader::Element>, typename Reader::Value,
                                     typename State::Lane>;
    if (index) return kernels.add_result(DType::int64, &finish_states<TakeIndex<State>>);
    kernels.add_result(is_float(input) || size_of(input) >= 4 ? compared_as(input) : DType::int32,
                       kFinishWith<State, finish_element<Value>>);
  };
  if (request.yield == Yield::state) {
    for (const bool index : {true, false}) add(index);
  } else {
    for (const Wanted& wanted : request.wanted) add(gives_index(*wanted.row));
  }
  return kernels;
}

template <class T, bool kLast>
Kernels kernels_of_type(DType input, const Request& request) {
  if constexpr (std::is_floating_point_v<T>) {
    if (request.skips_nan()) return arg_kernels_for<ArgSearch<T, kLast, true>>(input, request);
  }
  if constexpr (std::is_floating_point_v<T> || sizeof(T) == 8) {
    if (request.masked) return arg_kernels_for<MarkedArgSearch<T, kLast>>(input, request);
  }
  constexpr bool kFused = sizeof(T) >= 4 && !kLast;
  return arg_kernels_for<ArgSearch<T, kLast>, kFused>(input, request);
}

}  // namespace

Kernels arg_kernels(const Request& request) {
  DType input = request.input;
  if (request.masked || request.skips_nan())
    input = is_float(input) ? compared_as(input) : widest_like(input);
  // An index is as wide as its key, so a set too large for 32 bits is read as 64-bit elements.
  if (request.set_size > std::numeric_limits<std::int32_t>::max()) input = widest_like(input);
  return visit_dtype(input, [&]<class T>() {
    return request.last ? kernels_of_type<Comparable<T>, true>(input, request)
                        : kernels_of_type<Comparable<T>, false>(input, request);
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
