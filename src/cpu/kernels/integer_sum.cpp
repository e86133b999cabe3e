// Sums of integers modulo 2^64.

#include "algebra/exact_folds.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class T, Map kMap>
struct IntegerSum : ReaderDefaults {
  using State = WrappingTotal;
  using Element = T;
  static constexpr std::size_t kTermBytes = sizeof(T) * (kMap == Map::square ? 2 : 1);
  /// Terms of 8 and 16 bits are added in lanes of twice their size.
  using Lane = std::conditional_t<
      kTermBytes == 1,
      std::conditional_t<std::is_signed_v<T> && kMap == Map::identity, std::int16_t, std::uint16_t>,
      std::conditional_t<kTermBytes == 2, std::int32_t, std::int64_t>>;
  using Run = Vec<Lane>;
  static constexpr std::size_t kLanes = kLanesOf<Lane>;
  static constexpr std::size_t kMaxSteps = kTermBytes == 1 ? 256 : kLongestRun;
  static constexpr std::size_t kShortRowSteps = 4;
  static constexpr bool kParks = sizeof(Lane) < 8;

  explicit IntegerSum(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    if constexpr (std::is_same_v<T, Bool>) {
      const auto bytes = load<std::uint8_t, kLanes>(from);
      return widen<Lane>(hn::Min(bytes, hn::Set(hn::DFromV<decltype(bytes)>(), 1)));
    } else {
      return mapped(widen<Lane>(load<T, kLanes>(from)));
    }
  }
  [[nodiscard]] HWY_INLINE Run without_first(Run x, std::size_t lanes) const {
    return with_zeros_first(x, lanes);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(Lane{0}); }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const { run = hn::Add(run, x); }
  HWY_INLINE void park(Run run, States states, std::size_t index) const {
    store(run, states.data + parking_place(index));
  }
  [[nodiscard]] HWY_INLINE Run unpark(States states, std::size_t index) const {
    return load<Lane>(states.data + parking_place(index));
  }
  /// A run waits at the start of the states that it will fill.
  static std::size_t parking_place(std::size_t index) { return index * sizeof(State::Lane); }
  HWY_INLINE void set_steps(Run& /*run*/, std::size_t /*steps*/) const {}
  HWY_INLINE void close(Run run, const Positions& /*at*/, State::Vector* parts) const {
    Vec<std::int64_t> wide[kPartsOf<IntegerSum>];
    widen_all<std::int64_t>(run, wide);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPartsOf<IntegerSum>; ++p) parts[p] = {as<Word>(wide[p])};
  }

  static HWY_INLINE Run mapped(Run x) {
    if constexpr (kMap == Map::identity) {
      return x;
    } else if constexpr (kMap == Map::absolute) {
      return as<Lane>(hn::Abs(as<Signed<Lane>>(x)));
    } else if constexpr (sizeof(Lane) == 4) {
      return hn::Mul(x, x);
    } else if constexpr (sizeof(T) == 8) {
      return as<Lane>(multiply_wrapping(as<std::uint64_t>(x), as<std::uint64_t>(x)));
    } else {
      const auto words = as<std::int32_t>(x);
      const auto unsigned_words = as<std::uint64_t>(std::is_signed_v<T> ? hn::Abs(words) : words);
      return as<Lane>(multiply_low_words(unsigned_words, unsigned_words));
    }
  }
};

/// The same, but it raises the flag for overflow if an element is past `Settings::limit`.
template <class T, Map kMap>
struct WatchfulSum : ReaderDefaults {
  using State = WrappingTotal;
  using Element = T;
  using X = Vec<std::int64_t>;
  struct Run {
    X sum;
    Vec<Word> seen;
  };
  static constexpr std::size_t kLanes = kLanesOf<Word>;
  static constexpr std::size_t kShortRowSteps = 4;

  explicit WatchfulSum(const Constants& constants) : limit(constants.limit) {}

  [[nodiscard]] HWY_INLINE X read(const std::byte* from) const {
    return widen<std::int64_t>(load<T, kLanes>(from));
  }
  [[nodiscard]] HWY_INLINE X without_first(X x, std::size_t lanes) const {
    return with_zeros_first(x, lanes);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {splat(std::int64_t{0}), splat(Word{0})}; }
  HWY_INLINE void absorb(Run& run, X x, std::size_t /*step*/) const {
    run = {run.sum + IntegerSum<T, kMap>::mapped(x), with_element(run.seen, as<Word>(x), limit)};
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    check_limit(run.seen, limit);
    parts[0] = {as<Word>(run.sum)};
  }

  ElementLimit limit;
};

/// The planes of a `CheckedTotal`, for a total that is known to fit in int64.
HWY_INLINE Vec<Word> finish_sign(const WrappingTotal::Vector& state, const Settings& /*settings*/) {
  return sign_of(state.plane[0], Word{1} << 63U);
}

HWY_INLINE Vec<double> finish_rounded_once(const WrappingTotal::Vector& state,
                                           const Settings& settings) {
  return round_once(certified_integer(state.plane[0], Word{1} << 63U),
                    count_of<WrappingTotal>(state, settings), settings);
}

template <std::size_t kCount>
struct TakeTotal {
  using State = WrappingTotal;
  using Result = std::int64_t;
  static constexpr std::size_t kVectors = kCount;

  explicit TakeTotal(const Constants& /*constants*/) {}

  HWY_INLINE void operator()(const State::Vector* states, std::byte* results) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v)
      store(states[v].plane[0], results + v * kVectorBytes);
  }
};

/// Pairs with the same bits share a loop.
template <class T, Map kMap>
Kernels integer_sum_kernels_for(const Request& request) {
  if constexpr (kIsFloat<T>) {
    return {};
  } else if constexpr ((kMap == Map::absolute && !std::is_signed_v<T>) ||
                       (kMap == Map::square && std::is_same_v<T, Bool>)) {
    return integer_sum_kernels_for<T, Map::identity>(request);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return integer_sum_kernels_for<std::int64_t, kMap>(request);
  } else {
    using Reader = std::conditional_t<has_wide_terms(sizeof(T), kMap), WatchfulSum<T, kMap>,
                                      IntegerSum<T, kMap>>;
    Kernels kernels = kernels_of<Reader>(request.input, request);
    const Finisher finisher = request.row->finisher;
    // A shorter set's total fits a float64, and its mean is rounded rightly even if it is narrowed.
    const bool is_long = request.set_size >= std::int64_t{1} << (sizeof(T) < 4 ? 28 : 21);
    if (is_float(request.output()) && rounds_once(*request.row) && is_long) {
      kernels.add_result(DType::float64, kFinishWith<WrappingTotal, finish_rounded_once>);
    } else if (is_float(request.output()) || finisher == Finisher::logarithm) {
      kernels.add_result(DType::float64, kFinishWith<WrappingTotal, finish_total<WrappingTotal>>);
    } else if (finisher != Finisher::identity) {
      add_truncated_result(kernels, request, kFinishWith<WrappingTotal, finish_as_integer>);
    } else if (request.yield == Yield::state) {
      kernels.add_result(DType::int64, &copy_plane);
      kernels.add_result(DType::int64, kFinishWith<WrappingTotal, finish_sign>);
    } else {
      // A total that may be negative must not be taken for an unsigned one unchecked.
      const bool is_signed =
          request.overflow != Overflow::wraps && is_signed_integer(request.input);
      const DType total = is_signed ? DType::int64 : widest_like(request.output());
      finish_with<kMap == Map::identity, TakeTotal<kPartsOf<Reader>>, Reader>(kernels, total);
      if (request.overflow != Overflow::wraps)
        kernels.constants.limit =
            limit_for_sums(request.row->map, request.input, request.set_size, total);
    }
    return kernels;
  }
}

}  // namespace

Kernels integer_sum_kernels(const Request& request) {
  return visit_map(request.row->map, [&]<Map kMap>() {
    return visit_dtype(request.input,
                       [&]<class T>() { return integer_sum_kernels_for<T, kMap>(request); });
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
