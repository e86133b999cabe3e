// Sums in floating point. Below, u is 2^-53.

#include "cpu/kernels/finishers.hpp"
#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/totals.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Widens each float32 (or, in a second pass, bfloat16) to float64, where it cannot leave the
/// range.
template <class T, Map kMap, std::size_t kVectors>
struct WideningSum : ReaderDefaults {
  using State = Total;
  using Element = T;
  using Run = Planes<double, kVectors>;
  static constexpr std::size_t kLanes = kVectors * kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = 1U << 14U;

  explicit WideningSum(const Constants& /*constants*/) : one(splat(opaque(1.0))) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    Run x;
    if constexpr (kIsHalf<T>) {
      widen_all<double>(load_floats<T>(from), x.plane);
    } else {
      TENFOLD_UNROLL
      for (std::size_t v = 0; v < kVectors; ++v) {
        x.plane[v] = load_doubles<T>(from + v * kLanesOf<double> * sizeof(T));
      }
    }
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
/// costs 8 u of the 16 u allowed. The 16-bit floats, in float32: 128 cost 2^-17 of the 2^-16.
template <class T, Map kMap, bool kScaled = false>
struct ShortRunSum : ReaderDefaults {
  using State = std::conditional_t<kIsHalf<T>, Total, CompensatedTotal>;
  using Element = T;
  using Lane = FloatLane<T>;
  using Run = Vec<Lane>;
  static constexpr std::size_t kLanes = kLanesOf<Lane>;
  static constexpr std::size_t kMaxSteps = kIsHalf<T> ? 128 : 8;

  explicit ShortRunSum(const Constants& constants)
      : one(splat(opaque(Lane{1}))),
        scale(power_of_two(splat<std::int64_t>(-constants.exponent))) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    if constexpr (kScaled) return hn::Mul(load_floats<T>(from), scale);
    return load_floats<T>(from);
  }
  [[nodiscard]] HWY_INLINE Run without_first(Run x, std::size_t lanes) const {
    return hn::IfThenZeroElse(first_lanes<Lane>(lanes), x);
  }
  [[nodiscard]] HWY_INLINE Run start() const { return splat(Lane{0}); }
  HWY_INLINE void absorb(Run& run, Run x, std::size_t /*step*/) const {
    run = add_mapped<kMap>(run, x, one);
  }
  HWY_INLINE void close(Run run, const Positions& /*at*/, typename State::Vector* parts) const {
    if constexpr (kIsHalf<T>) {
      Vec<double> wide[2];
      widen_all<double>(run, wide);
      parts[0] = {wide[0]};
      parts[1] = {wide[1]};
    } else {
      // Adding -0 changes nothing, so the compiler drops the addition.
      parts[0] = {run, splat(-0.0)};
    }
  }

  Run one;
  Vec<double> scale;
};

/// Two vectors of 16-bit floats a step, for rows: one chain of additions for each stream would
/// leave the units half idle. A row's lanes need not stay in order, so bfloat16 is widened by a
/// shift and a mask, into its even and its odd elements.
template <class T, Map kMap>
struct PairedSum : ReaderDefaults {
  using Plain = ShortRunSum<T, kMap>;
  using State = Total;
  using Element = T;
  using Run = Planes<float, 2>;
  static constexpr bool kAlternates = std::is_same_v<T, BFloat16>;
  static constexpr std::size_t kLanes = 2 * Plain::kLanes;
  static constexpr std::size_t kMaxSteps = Plain::kMaxSteps;
  static constexpr std::size_t kShortRowSteps = 1;

  explicit PairedSum(const Constants& constants) : plain(constants) {}

  [[nodiscard]] HWY_INLINE Run read(const std::byte* from) const {
    if constexpr (kAlternates) {
      const auto pairs = load<std::uint32_t>(from);
      return {as<float>(hn::ShiftLeft<16>(pairs)), as<float>(hn::And(pairs, splat(0xFFFF0000U)))};
    } else {
      return {plain.read(from), plain.read(from + kStepBytes<Plain>)};
    }
  }
  [[nodiscard]] HWY_INLINE Run without_first(const Run& x, std::size_t lanes) const {
    const std::size_t first = kAlternates ? (lanes + 1) / 2 : std::min(lanes, Plain::kLanes);
    return {plain.without_first(x.plane[0], first), plain.without_first(x.plane[1], lanes - first)};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return {plain.start(), plain.start()}; }
  HWY_INLINE void absorb(Run& run, const Run& x, std::size_t step) const {
    plain.absorb(run.plane[0], x.plane[0], step);
    plain.absorb(run.plane[1], x.plane[1], step);
  }
  HWY_INLINE void close(const Run& run, const Positions& at, Total::Vector* parts) const {
    plain.close(run.plane[0], at, parts);
    plain.close(run.plane[1], at, parts + 2);
  }

  Plain plain;
};

/// A total that is not finite may have overflowed on the way. A sum of n squares in `Lane` may have
/// lost n half-steps of the subnormals, which only counts below n times the least normal number.
template <class State, class Lane, Map kMap>
struct JudgeTotal {
  explicit JudgeTotal(const Constants& constants)
      : least(splat(kMap == Map::square ? static_cast<double>(constants.set_size) *
                                              double{std::numeric_limits<Lane>::min()}
                                        : 0)) {}

  HWY_INLINE Doubts operator()(const typename State::Vector& state) const {
    const auto total = State::total(state);
    return {hn::Not(is_finite(total)), hn::Lt(hn::Abs(total), least)};
  }

  Vec<double> least;
};

template <class RowReader, class ColumnReader = RowReader>
Kernels summed_by(DType input, const OpRow& row) {
  Kernels kernels = kernels_of<RowReader, ColumnReader>(input, DType::float64);
  kernels.finish = real_finisher<typename RowReader::State>(row);
  return kernels;
}

template <Map kMap, Finisher kFinisher>
Kernels float32_kernels() {
  return fused_if<true, SingleFinish<Total, kFinisher>, WideningSum<float, kMap, 2>,
                  WideningSum<float, kMap, 1>>(DType::float32, DType::float32);
}

template <Map kMap>
Kernels kernels_for(const Request& request) {
  const DType input = request.input;
  const OpRow& row = *request.row;
  if (input == DType::float32 && request.output == DType::float32) {
    using enum Finisher;
    if (row.finisher == identity) return float32_kernels<kMap, identity>();
    if constexpr (kMap == Map::identity) {
      if (row.finisher == divide_by_count) return float32_kernels<kMap, divide_by_count>();
      if (row.finisher == logarithm) return float32_kernels<kMap, logarithm>();
    } else if constexpr (kMap == Map::square) {
      if (row.finisher == square_root) return float32_kernels<kMap, square_root>();
    }
  }
  if (input == DType::float32) {
    return summed_by<WideningSum<float, kMap, 2>, WideningSum<float, kMap, 1>>(input, row);
  }
  if (input == DType::float16) {
    return summed_by<PairedSum<Float16, kMap>, ShortRunSum<Float16, kMap>>(input, row);
  }
  if (input == DType::bfloat16) {
    Kernels kernels = summed_by<PairedSum<BFloat16, kMap>, ShortRunSum<BFloat16, kMap>>(input, row);
    kernels.screen = &screen_states<Total, JudgeTotal<Total, float, kMap>>;
    kernels.second_loops = kLoops<WideningSum<BFloat16, kMap, 2>>;
    return kernels;
  }
  Kernels kernels = summed_by<ShortRunSum<double, kMap>>(DType::float64, row);
  if (input == DType::float64) {
    kernels.screen = &screen_states<CompensatedTotal, JudgeTotal<CompensatedTotal, double, kMap>>;
    kernels.second_loops = kLoops<ShortRunSum<double, kMap, true>>;
    // Enough for 2^63 of the largest elements, and for the square of the smallest.
    kernels.second_exponent = kMap == Map::square ? 600 : 66;
  }
  return kernels;
}

}  // namespace

Kernels float_sum_kernels(const Request& request) {
  return visit_map(request.row->map, [&]<Map kMap>() { return kernels_for<kMap>(request); });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
