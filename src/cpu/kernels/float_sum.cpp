// Sums in floating point. Below, u is 2^-53.

#include "cpu/kernels/sums.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Widens each float of up to 32 bits to float64, where it cannot leave the range.
template <class T, Map kMap, std::size_t kVectors>
struct WideningSum : ReaderDefaults {
  using State = Total;
  using Element = T;
  using Run = Planes<double, kVectors>;
  static constexpr std::size_t kLanes = kVectors * kLanesOf<double>;
  static constexpr std::size_t kShortRowSteps = 4 / kVectors;
  static constexpr std::size_t kRunsAtOnce = 8 / kVectors;
  static constexpr bool kRounds = true;

  explicit WideningSum(const Constants& /*constants*/) : one(splat(opaque(1.0))) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    Run x;
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v)
      x.plane[v] = load_doubles<T>(from + v * kLanesOf<double> * sizeof(T));
    return x;
  }
  [[nodiscard]] HWY_INLINE Run without_first(Run x, std::size_t lanes) const {
    return with_first_lanes(x, lanes, 0.0);
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    Run run;
    for (auto& sum : run.plane) sum = splat(0.0);
    return run;
  }
  HWY_INLINE void absorb(Run& run, const Run& x, std::size_t /*step*/) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      run.plane[v] = add_mapped<kMap>(run.plane[v], x.plane[v], one);
    }
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, Total::Vector* parts) const {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) parts[v] = {run.plane[v]};
  }

  Vec<double> one;
};

/// Adds a few elements at their own precision before it widens or compensates. Float64: a run of 8
/// costs 8 u of the 16 u allowed. Squares of the 16-bit floats, in float32: 128 cost 2^-17 of the
/// 2^-16.
template <class T, Map kMap, bool kScaled = false>
struct ShortRunSum : ReaderDefaults {
  using State = std::conditional_t<kIsHalf<T>, Total, CompensatedTotal>;
  using Element = T;
  using Lane = FloatLane<T>;
  using Run = Vec<Lane>;
  static constexpr std::size_t kLanes = kLanesOf<Lane>;
  static constexpr std::size_t kMaxSteps = kIsHalf<T> ? 128 : 8;
  static constexpr std::size_t kShortRowSteps = 4;
  static constexpr std::size_t kRunsAtOnce = 8;
  static constexpr bool kRounds = true;

  explicit ShortRunSum(const Constants& constants) : scale(scale_of(constants)) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    if constexpr (kScaled) return hn::Mul(load_floats<T>(from), scale);
    return load_floats<T>(from);
  }
  [[nodiscard]] HWY_INLINE Run without_first(Run x, std::size_t lanes) const {
    return with_zeros_first(x, lanes);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(Lane{0}); }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const {
    // Intel's CPUs add subnormals at full speed, but not in a fused multiply-add.
    run = kMap == Map::square ? mul_add(x, x, run) : run + x;
  }
  HWY_INLINE void close(Run run, const Positions& /*at*/, typename State::Vector* parts) const {
    if constexpr (kIsHalf<T>) {
      Vec<double> wide[2];
      widen_all<double>(run, wide);
      parts[0] = {wide[0]};
      parts[1] = {wide[1]};
    } else {
      parts[0] = State::of(run);
    }
  }

  Vec<double> scale;
};

/// `finish_total` for float32 results, where a cheaper division and root are good enough. Results
/// of 16 bits are rounded from these, or from doubles if they must be rounded only once.
template <Finisher kFinisher, bool kQuiet = false, class Written = float>
class Float32Finish {
 public:
  using State = Total;
  using Result = Written;
  static constexpr std::size_t kVectors = 2;

  explicit Float32Finish(const Constants& constants)
      : count_(splat(static_cast<double>(constants.set_size))),
        reciprocal_(Steps::over(splat(1.0), count_)) {}

  HWY_INLINE void operator()(const State::Vector* states, std::byte* results) const {
    if constexpr (std::is_same_v<Written, float>) {
      store(canonical(value(State::total(states[0]), State::total(states[1]))), results);
    } else {
      TENFOLD_UNROLL
      for (std::size_t v = 0; v < kVectors; ++v) {
        const auto total = State::total(states[v]);
        store(canonical(kFinisher == Finisher::identity ? total : mean_of(total)),
              results + v * kVectorBytes);
      }
    }
  }

 private:
  using Steps = Arithmetic<kQuiet>;

  /// It rounds to the same float32 as the true quotient, for a count under 2^28. One step of
  /// Newton's method lands on a quotient that is a tie, and leaves any other on its side of it.
  [[nodiscard]] HWY_INLINE Vec<double> mean_of(Vec<double> total) const {
    if constexpr (!HWY_NATIVE_FMA) return total / count_;
    const auto estimate = Steps::times(total, reciprocal_);
    // Beside an infinite total the remainder is NaN, and is replaced.
    const auto remainder =
        greater_number(Steps::times_plus(estimate, negated(count_), total), splat(-0x1p1000));
    return Steps::times_plus(remainder, reciprocal_, estimate);
  }

  [[nodiscard]] HWY_INLINE Vec<float> value(Vec<double> a, Vec<double> b) const {
    if constexpr (kFinisher == Finisher::divide_by_count) {
      return Steps::narrowed(mean_of(a), mean_of(b));
    } else if constexpr (kFinisher == Finisher::logarithm) {
      return narrow(scaled_log(a, splat(0.0)), scaled_log(b, splat(0.0)));
    } else if constexpr (kFinisher == Finisher::square_root) {
      // The root halves the error of rounding first, which leaves 0.86 ulp, if the total fits.
      // A total is kept from becoming subnormal, which is slow.
      const auto least = splat(0x1p-126);
      const auto total = narrow(greater_number(least, a), greater_number(least, b));
      const auto fits = both(total > splat(0x1p-126F), total < splat(kInfinity<float>));
      const auto root = square_root(total);
      if (HWY_LIKELY(in_all_lanes<float>(fits))) return root;
      return choose(fits, root, narrow(square_root(a), square_root(b)));
    } else {
      return Steps::narrowed(a, b);
    }
  }

  Vec<double> count_;
  Vec<double> reciprocal_;
};

/// The finish of a sum that the CPU's inexact flag certifies, which it must not raise itself.
template <Finisher kFinisher, class Written = float>
using QuietFinish = std::conditional_t<kHasQuietArithmetic, Float32Finish<kFinisher, true, Written>,
                                       HeldBack<Float32Finish<kFinisher, false, Written>>>;

/// `finish_total` for float64 elements that were not scaled, with no choice left to make.
template <Finisher kFinisher>
HWY_INLINE Vec<double> finish_unscaled(const CompensatedTotal::Vector& state,
                                       const Settings& settings) {
  return finish_total<CompensatedTotal>(state,
                                        {.set_size = settings.set_size, .finisher = kFinisher});
}

/// The kernels for one result in the elements' own type T.
template <class T, Map kMap, Finisher kFinisher>
void fuse(Kernels& kernels) {
  if constexpr (std::is_same_v<T, double>) {
    using Finish = Stored<CompensatedTotal, finish_unscaled<kFinisher>>;
    kernels.add_result(DType::float64,
                       kFinishWith<CompensatedTotal, finish_total<CompensatedTotal>>);
    add_fused_loops<Finish, ShortRunSum<double, kMap>>(kernels);
  } else if constexpr (kIsHalf<T> && kMap != Map::square) {
    finish_with<true, QuietFinish<kFinisher, double>, WideningSum<T, kMap, 2>>(kernels,
                                                                               DType::float64);
  } else if constexpr (kIsHalf<T>) {
    finish_with<true, Float32Finish<kFinisher>, ShortRunSum<T, kMap>>(kernels, DType::float32);
  } else {
    constexpr bool kRoundsOnce = kMap != Map::square && kFinisher != Finisher::logarithm;
    using Finish =
        std::conditional_t<kRoundsOnce, QuietFinish<kFinisher>, Float32Finish<kFinisher>>;
    finish_with<true, Finish, WideningSum<float, kMap, 2>>(kernels, DType::float32);
  }
}

/// Float32 has fused kernels for every op, and the other floats for the commonest. The squares of
/// bfloat16 have none: the CPU's flags do not tell all the sets that get a second pass.
template <class T, Map kMap>
bool try_to_fuse(Kernels& kernels, Finisher finisher) {
  using enum Finisher;
  constexpr bool kEvery = std::is_same_v<T, float>;
  if constexpr (kEvery || kMap == Map::identity) {
    if (finisher == identity) fuse<T, kMap, identity>(kernels);
  }
  // A mean of float64 is an exact one. Its sum comes here for a softmax.
  if constexpr (kMap == Map::identity && !std::is_same_v<T, double>) {
    if (finisher == divide_by_count) fuse<T, kMap, divide_by_count>(kernels);
  }
  if constexpr (kEvery && kMap == Map::identity) {
    if (finisher == logarithm) fuse<T, kMap, logarithm>(kernels);
  }
  if constexpr (kMap == Map::square && !std::is_same_v<T, BFloat16>) {
    if (finisher == square_root) fuse<T, kMap, square_root>(kernels);
  }
  return kernels.result_count > 0;
}

template <class T, Map kMap>
Kernels float_sum_kernels_for(DType input, const Request& request) {
  constexpr bool kWidens = std::is_same_v<T, float> || (kIsHalf<T> && kMap != Map::square);
  using Reader =
      std::conditional_t<kWidens, WideningSum<T, kMap, kIsHalf<T> ? 2 : 1>, ShortRunSum<T, kMap>>;
  Kernels kernels = kernels_of<Reader>(input, request);
  if (request.input != input || !request.is_only_for(input) ||
      !try_to_fuse<T, kMap>(kernels, request.row->finisher))
    add_results_of_total<typename Reader::State>(kernels, request);
  if constexpr (std::is_same_v<T, BFloat16> && !kWidens) {
    kernels.find_excursions = &find_excursions<Total, doubts_of_total<Total, float>>;
    kernels.second_loops = kLoops<WideningSum<BFloat16, kMap, 2>>;
  } else if constexpr (std::is_same_v<T, double>) {
    if (request.input == input)
      rescale_when_out_of_range<ShortRunSum<double, kMap, true>>(kernels, request);
  }
  return kernels;
}

}  // namespace

Kernels float_sum_kernels(const Request& request) {
  const DType input = is_float(request.input) ? request.input : DType::float64;
  return visit_map(request.row->map, [&]<Map kMap>() {
    return visit_dtype(input, [&]<class T>() {
      using Read = std::conditional_t<kIsFloat<T>, T, double>;
      // The magnitudes of float64 never come here, since their sums are exact ones.
      constexpr bool kIsUnused = sizeof(Read) == 8 && kMap == Map::absolute;
      return float_sum_kernels_for<Read, kIsUnused ? Map::identity : kMap>(input, request);
    });
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
