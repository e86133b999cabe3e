// Sums of integers modulo 2^64.

#include "cpu/kernels/finishers.hpp"
#include "cpu/kernels/loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

struct WrappingTotal {
  using Lane = std::int64_t;
  using Vector = Planes<Lane, 1>;
  static HWY_INLINE Vector identity() { return {splat(Lane{0})}; }
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    return {hn::Add(a.plane[0], b.plane[0])};
  }
  static HWY_INLINE Vec<double> total(const Vector& state) {
    return hn::ConvertTo(Tag<double>(), state.plane[0]);
  }
};

template <class T, Map kMap>
struct IntegerSum : ReaderDefaults {
  using State = WrappingTotal;
  using Element = T;
  /// Terms of up to 16 bits are added in 32.
  using Lane =
      std::conditional_t<sizeof(T) <= (kMap == Map::square ? 1 : 2), std::int32_t, std::int64_t>;
  using Run = Vec<Lane>;
  static constexpr std::size_t kLanes = kLanesOf<Lane>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit IntegerSum(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    if constexpr (std::is_same_v<T, Bool>) {
      return hn::Min(widen<Lane>(load<std::uint8_t, kLanes>(from)), splat(Lane{1}));
    } else {
      return mapped(widen<Lane>(load<T, kLanes>(from)));
    }
  }
  [[nodiscard]] HWY_INLINE Run without_first(Run x, std::size_t lanes) const {
    return hn::IfThenZeroElse(first_lanes<Lane>(lanes), x);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(Lane{0}); }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const { run = hn::Add(run, x); }
  HWY_INLINE void close(Run run, const Positions& /*at*/, State::Vector* parts) const {
    Vec<std::int64_t> wide[kPartsOf<IntegerSum>];
    widen_all<std::int64_t>(run, wide);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPartsOf<IntegerSum>; ++p) parts[p] = {wide[p]};
  }

  static HWY_INLINE Run mapped(Run x) {
    if constexpr (kMap == Map::identity) {
      return x;
    } else if constexpr (kMap == Map::absolute) {
      return hn::Abs(x);
    } else if constexpr (sizeof(Lane) == 4) {
      return hn::Mul(x, x);
    } else if constexpr (sizeof(T) == 8) {
      return as<Lane>(multiply_wrapping(as<std::uint64_t>(x), as<std::uint64_t>(x)));
    } else {
      const auto words = as<std::int32_t>(x);
      const auto magnitude = as<std::uint64_t>(std::is_signed_v<T> ? hn::Abs(words) : words);
      return as<Lane>(multiply_low_words(magnitude, magnitude));
    }
  }
};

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

template <Finisher kFinisher>
void finish_exactly(States states, std::size_t count, const Constants& constants,
                    std::byte* results) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto total = read_element<std::int64_t>(state_address<WrappingTotal>(states, 0, i));
    write_element(kFinisher == Finisher::divide_by_count
                      ? integer_mean(total, constants)
                      : integer_root(static_cast<UInt128>(total), constants),
                  results + i * sizeof total);
  }
}

/// Pairs with the same bits share a loop.
template <class T, Map kMap>
Kernels kernels_for(DType input) {
  if constexpr (kIsFloat<T>) {
    return {};
  } else if constexpr ((kMap == Map::absolute && !std::is_signed_v<T>) ||
                       (kMap == Map::square && std::is_same_v<T, Bool>)) {
    return kernels_for<T, Map::identity>(input);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return kernels_for<std::int64_t, kMap>(input);
  } else {
    using Reader = IntegerSum<T, kMap>;
    return fused_if < kMap == Map::identity, TakeTotal<kPartsOf<Reader>>,
           Reader > (input, DType::int64);
  }
}

}  // namespace

Kernels integer_sum_kernels(const Request& request) {
  Kernels kernels = visit_map(request.row->map, [&]<Map kMap>() {
    return visit_dtype(request.input,
                       [&]<class T>() { return kernels_for<T, kMap>(request.input); });
  });
  const Finisher finisher = request.row->finisher;
  if (finisher == Finisher::identity && !is_float(request.output)) {
    if (request.output == DType::uint64) kernels.result = DType::uint64;
    return kernels;
  }
  kernels.short_columns = nullptr;
  kernels.short_rows = nullptr;
  if (is_float(request.output) || finisher == Finisher::logarithm) {
    kernels.result = DType::float64;
    kernels.finish = real_finisher<WrappingTotal>(*request.row);
  } else if (finisher == Finisher::divide_by_count) {
    kernels.finish = &finish_exactly<Finisher::divide_by_count>;
  } else {
    kernels.finish = &finish_exactly<Finisher::square_root>;
  }
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
