// Skewness and kurtosis over axes. Below, u is 2^-53.

#include "algebra/higher_moments.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

using ScaledShape = ShapeFold<double, true>;

/// A run sums the powers of the differences from the middle of its range, and moves them to its
/// mean when it closes. With k elements that cancels by a factor of at most 16 k, so 32 steps cost
/// under 2^16 u. Each run has its own exponent, and so no set needs a second pass.
///
/// With `kFilters` it passes over each element beside which lies a NaN. With no mask, that is the
/// element itself.
template <bool kFilters>
struct ShapeReader : ReaderDefaults {
  using State = ScaledShape::State;
  using Element = double;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = 32;
  static constexpr std::size_t kShortRowSteps = 16;
  static constexpr std::size_t kColumnStreams = kMaxSteps;
  static constexpr std::size_t kRunsAtOnce = 2;
  static constexpr bool kPaired = kFilters;
  static constexpr bool kRounds = true;
  static constexpr bool kSurveys = true;
  struct Filtered {
    Vec<double> x;
    Mask<double> skipped;
  };
  struct Run {
    Vec<double> least;
    Vec<double> greatest;
    Vec<double> exponent;
    Vec<double> scale;
    Vec<double> shift;
    /// Of the powers from 0 to 4.
    Vec<double> sums[5];
  };

  explicit ShapeReader(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Vec<double> read(const std::byte* from) const {
    return load<double>(from);
  }
  [[nodiscard]] HWY_INLINE Filtered read(const std::byte* from, const std::byte* beside) const {
    return {read(from), is_nan(read(beside))};
  }
  [[nodiscard]] HWY_INLINE Filtered without_first(Vec<double> x, std::size_t lanes) const {
    return {x, first_lanes<double>(lanes)};
  }
  [[nodiscard]] HWY_INLINE Filtered without_first(const Filtered& given, std::size_t lanes) const {
    return {given.x, either(given.skipped, first_lanes<double>(lanes))};
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    const auto zero = splat(0.0);
    const auto most = splat(kInfinity<double>);
    return {most, negated(most), zero, zero, zero, {zero, zero, zero, zero, zero}};
  }
  HWY_INLINE void survey(Run& run, Vec<double> x) const {
    run.least = lesser_number(x, run.least);
    run.greatest = greater_number(x, run.greatest);
  }
  HWY_INLINE void survey(Run& run, const Filtered& given) const {
    survey(run, hn::Or(given.x, hn::VecFromMask(Tag<double>(), given.skipped)));
  }
  HWY_INLINE void prepare(Run& run) const {
    const auto has_any = run.least <= run.greatest;
    const auto least = zero_unless(has_any, run.least);
    const auto greatest = zero_unless(has_any, run.greatest);
    run.exponent = coarse_exponent_of(greater(greatest, negated(least)));
    run.scale = power_of_two(negated(run.exponent));
    run.shift = mul_add(least, run.scale, greatest * run.scale) * splat(0.5);
  }
  HWY_INLINE void absorb(Run& run, Vec<double> x, std::size_t /*step*/) const {
    add(run, hn::MulSub(x, run.scale, run.shift), splat(1.0));
  }
  HWY_INLINE void absorb(Run& run, const Filtered& given, std::size_t /*step*/) const {
    add(run, hn::IfThenZeroElse(given.skipped, hn::MulSub(given.x, run.scale, run.shift)),
        hn::IfThenZeroElse(given.skipped, splat(1.0)));
  }
  HWY_INLINE void add(Run& run, Vec<double> d, Vec<double> count) const {
    const auto square = d * d;
    run.sums[0] = run.sums[0] + count;
    run.sums[1] = run.sums[1] + d;
    run.sums[2] = run.sums[2] + square;
    run.sums[3] = mul_add(square, d, run.sums[3]);
    run.sums[4] = mul_add(square, square, run.sums[4]);
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    const auto& [count, sum, squares, cubes, fourths] = run.sums;
    const auto mean = sum / greater(count, splat(1.0));
    const auto central_squares = neg_mul_add(sum, mean, squares);
    const auto lower = HigherMoments::Lower::of(count, run.shift, mean, central_squares);
    // What moving the central sums to the shift would add is taken away, a power at a time.
    const auto zero = splat(0.0);
    const auto central_cubes =
        cubes - HigherMoments::moved(HigherMoments::of(lower, zero, zero), mean).high;
    const auto central_fourths =
        fourths - HigherMoments::moved(HigherMoments::of(lower, central_cubes, zero), mean).low;
    parts[0] = State::at(HigherMoments::of(lower, central_cubes, central_fourths), run.exponent);
  }
};

template <Finisher kFinisher>
HWY_INLINE Vec<double> finish_shape(const ScaledShape::State::Vector& state, Settings settings) {
  settings.finisher = kFinisher;
  return ScaledShape::finish(state, HigherMoments::count(state), settings);
}

}  // namespace

Kernels shape_kernels(const Request& request) {
  using State = ScaledShape::State;
  Kernels kernels = request.masked || request.skips_nan()
                        ? kernels_of<ShapeReader<true>>(DType::float64, request)
                        : kernels_of<ShapeReader<false>>(DType::float64, request);
  for (const Wanted& wanted : request.wanted) {
    kernels.add_result(DType::float64, wanted.row->finisher == Finisher::skewness
                                           ? kFinishWith<State, finish_shape<Finisher::skewness>>
                                           : kFinishWith<State, finish_shape<Finisher::kurtosis>>);
  }
  follow_filter(kernels, request);
  kernels.any_too_few = &any_too_few<State>;
  kernels.cost = 3;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
