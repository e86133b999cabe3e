// Sums in floating point. Below, u is 2^-53.

#include "cpu/kernels/sums.hpp"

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
      : one(splat(opaque(Lane{1}))), scale(scale_of(constants)) {}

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
      parts[0] = State::of(run);
    }
  }

  Run one;
  Vec<double> scale;
};

/// Two vectors of 16-bit floats a step, for rows: one chain of additions for each stream would
/// leave the units half idle. A row's lanes need not stay in order, so bfloat16 is widened by a
/// shift and a mask, into its even and its odd elements.
template <class T, Map kMap>
struct TwoVectorSum : ReaderDefaults {
  using Plain = ShortRunSum<T, kMap>;
  using State = Total;
  using Element = T;
  using Run = Planes<float, 2>;
  static constexpr bool kAlternates = std::is_same_v<T, BFloat16>;
  static constexpr std::size_t kLanes = 2 * Plain::kLanes;
  static constexpr std::size_t kMaxSteps = Plain::kMaxSteps;
  static constexpr std::size_t kShortRowSteps = 1;

  explicit TwoVectorSum(const Constants& constants) : plain(constants) {}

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

/// `finish_total` for float32 results, where a cheaper division and root are good enough.
template <Finisher kFinisher>
class Float32Finish {
 public:
  using State = Total;
  using Result = float;
  static constexpr std::size_t kVectors = 2;

  explicit Float32Finish(const Constants& constants)
      : reciprocal_(splat(1 / static_cast<double>(constants.set_size))) {}

  HWY_INLINE void operator()(const State::Vector* states, std::byte* results) const {
    store(canonical(value(State::total(states[0]), State::total(states[1]))), results);
  }

 private:
  HWY_INLINE Vec<float> value(Vec<double> a, Vec<double> b) const {
    if constexpr (kFinisher == Finisher::divide_by_count) {
      return narrow(a * reciprocal_, b * reciprocal_);
    } else if constexpr (kFinisher == Finisher::logarithm) {
      return narrow(scaled_log(a, splat(0.0)), scaled_log(b, splat(0.0)));
    } else if constexpr (kFinisher == Finisher::square_root) {
      // The root halves the error of rounding first, which leaves 0.86 ulp, if the total fits.
      const auto total = narrow(a, b);
      const auto fits = both(total >= splat(0x1p-126F), total < splat(kInfinity<float>));
      const auto root = square_root(total);
      if (HWY_LIKELY(in_all_lanes<float>(fits))) return root;
      return choose(fits, root, narrow(square_root(a), square_root(b)));
    } else {
      return narrow(a, b);
    }
  }

  Vec<double> reciprocal_;
};

template <class RowReader, class ColumnReader = RowReader>
Kernels summed_by(DType input, const Request& request) {
  Kernels kernels = kernels_of<RowReader, ColumnReader>(input, request);
  add_results_of_total<typename RowReader::State>(kernels, request);
  return kernels;
}

template <Map kMap, Finisher kFinisher>
Kernels fused_float32_kernels(const Request& request) {
  using Reader = WideningSum<float, kMap, 2>;
  Kernels kernels = kernels_of<Reader, WideningSum<float, kMap, 1>>(DType::float32, request);
  finish_with<true, Float32Finish<kFinisher>, Reader>(kernels, DType::float32);
  return kernels;
}

template <Map kMap>
Kernels kernels_for(const Request& request) {
  const DType input = request.input;
  if (input == DType::float32 && request.is_only_for(DType::float32)) {
    using enum Finisher;
    const Finisher finisher = request.row->finisher;
    if (finisher == identity) return fused_float32_kernels<kMap, identity>(request);
    if constexpr (kMap == Map::identity) {
      if (finisher == divide_by_count) return fused_float32_kernels<kMap, divide_by_count>(request);
      if (finisher == logarithm) return fused_float32_kernels<kMap, logarithm>(request);
    } else if constexpr (kMap == Map::square) {
      if (finisher == square_root) return fused_float32_kernels<kMap, square_root>(request);
    }
  }
  if (input == DType::float32)
    return summed_by<WideningSum<float, kMap, 2>, WideningSum<float, kMap, 1>>(input, request);
  if (input == DType::float16)
    return summed_by<TwoVectorSum<Float16, kMap>, ShortRunSum<Float16, kMap>>(input, request);
  if (input == DType::bfloat16) {
    Kernels kernels =
        summed_by<TwoVectorSum<BFloat16, kMap>, ShortRunSum<BFloat16, kMap>>(input, request);
    kernels.find_excursions = &find_excursions<Total, doubts_of_total<Total, float>>;
    kernels.second_loops = kLoops<WideningSum<BFloat16, kMap, 2>>;
    return kernels;
  }
  Kernels kernels = summed_by<ShortRunSum<double, kMap>>(DType::float64, request);
  if (input == DType::float64)
    rescale_when_out_of_range<ShortRunSum<double, kMap, true>>(kernels, request);
  return kernels;
}

}  // namespace

Kernels float_sum_kernels(const Request& request) {
  return visit_map(request.row->map, [&]<Map kMap>() { return kernels_for<kMap>(request); });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
