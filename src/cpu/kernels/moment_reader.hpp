#pragma once

// The count, mean and sum of squared deviations, in one pass. Below, u is 2^-53.
//
// A run sums the differences d from a shift that lies among its k elements. Its squared deviations
// are then sum(d^2) - sum(d)^2 / k, which cancels by a factor of at most k, whatever the offset.

#include "algebra/scaled.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

enum class Reading {
  every,
  /// All but those beside which lies a NaN. With no mask, that is the element itself.
  unmarked,
  /// A second pass: scaled, and with elements that are not finite summed aside. It follows marks.
  careful,
};

struct Filtered {
  Vec<double> x;
  Mask<double> skipped;
};

/// Float32 is shifted by a run's first element: 256 steps cost at most 2^17 u. Float64 has 256 u
/// for the squares, but 16 u of the elements' magnitudes for the mean. So it takes 8 steps, and is
/// shifted by the value nearest to 0 in their range, which leaves no difference above its element.
template <class T, Reading kReading>
struct MomentReader : PairedReader {
  using State = MomentsOf<T>;
  using Element = T;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 8 ? 8 : 256;
  static constexpr std::size_t kShortRowSteps = 8;

  static constexpr std::size_t kShortColumnRuns = 2;
  static constexpr bool kRounds = true;
  static constexpr bool kPaired = kReading != Reading::every;
  static constexpr bool kSurveys = sizeof(T) == 8;
  static constexpr bool kPeeks = !kSurveys && kReading == Reading::every;
  static constexpr bool kParks = !kSurveys && kReading != Reading::careful;
  struct Run {
    Vec<double> shift;
    Vec<double> sum;
    Vec<double> squares;
    Vec<std::int64_t> skipped;
    std::size_t steps;
    Vec<double> greatest;
    Vec<double> not_finite;
  };

  explicit MomentReader(const Constants& constants)
      : one(splat(opaque(1.0))),
        scale(scale_of(constants)),
        mark_bits(splat_bits<double>(constants.mark_bits)) {}

  [[nodiscard]] HWY_INLINE Vec<double> read(const std::byte* from) const {
    return load_doubles<T>(from);
  }
  [[nodiscard]] HWY_INLINE Filtered read(const std::byte* from, const std::byte* beside) const {
    const auto mark = load_doubles<T>(beside);
    return {read(from), is_nan(kReading == Reading::careful ? hn::And(mark, mark_bits) : mark)};
  }
  [[nodiscard]] HWY_INLINE Filtered without_first(Vec<double> x, std::size_t lanes) const {
    return {x, first_lanes<double>(lanes)};
  }
  [[nodiscard]] HWY_INLINE Filtered without_first(const Filtered& given, std::size_t lanes) const {
    return {given.x, hn::Or(given.skipped, first_lanes<double>(lanes))};
  }

  [[nodiscard]] HWY_INLINE Run start(Vec<double> shift) const {
    const auto zero = splat(0.0);
    return {shift, zero, zero, as<std::int64_t>(zero), 0, splat(-kInfinity<double>), zero};
  }
  /// Until `prepare`, a survey keeps the least element as the shift. NaN stands for none yet.
  [[nodiscard]] HWY_INLINE Run start() const {
    return start(splat(kSurveys ? kInfinity<double> : std::numeric_limits<double>::quiet_NaN()));
  }

  /// What counts in place of x, with NaN where nothing does.
  [[nodiscard]] HWY_INLINE Vec<double> counted(const Filtered& given) const {
    const auto x = kReading == Reading::careful
                       ? hn::IfThenElseZero(is_finite(given.x), given.x) * scale
                       : given.x;
    return hn::Or(x, hn::VecFromMask(Tag<double>(), given.skipped));
  }

  HWY_INLINE void survey(Run& run, Vec<double> x) const {
    run.shift = lesser_number(x, run.shift);
    run.greatest = greater_number(x, run.greatest);
  }
  HWY_INLINE void survey(Run& run, const Filtered& given) const { survey(run, counted(given)); }
  HWY_INLINE void prepare(Run& run) const {
    run.shift = hn::Min(hn::Max(splat(0.0), run.shift), run.greatest);
  }

  HWY_INLINE void add(Run& run, Vec<double> difference, std::size_t step) const {
    run.sum = add_mapped<Map::identity>(run.sum, difference, one);
    run.squares = hn::MulAdd(difference, difference, run.squares);
    run.steps = step + 1;
  }
  HWY_INLINE void absorb(Run& run, Vec<double> x, std::size_t step) const {
    add(run, x - run.shift, step);
  }
  HWY_INLINE void absorb(Run& run, const Filtered& given, std::size_t step) const {
    const auto x = counted(given);
    if constexpr (!kSurveys && !kPeeks)
      run.shift = hn::IfThenElse(hn::IsNaN(run.shift), x, run.shift);
    add(run, hn::IfThenZeroElse(given.skipped, x - run.shift), step);
    run.skipped = run.skipped - as<std::int64_t>(hn::VecFromMask(Tag<double>(), given.skipped));
    if constexpr (kReading == Reading::careful) {
      run.not_finite =
          run.not_finite + hn::IfThenZeroElse(hn::Or(given.skipped, is_finite(given.x)), given.x);
    }
  }

  HWY_INLINE void park(const Run& run, States states, std::size_t index) const {
    store(run.shift, state_address<State>(states, State::kMean, index));
    store(run.sum, state_address<State>(states, State::kMeanLow, index));
    store(run.squares, state_address<State>(states, State::kSquares, index));
    if constexpr (kPaired) store(run.skipped, state_address<State>(states, State::kCount, index));
  }
  [[nodiscard]] HWY_INLINE Run unpark(States states, std::size_t index) const {
    Run run = start(load<double>(state_address<State>(states, State::kMean, index)));
    run.sum = load<double>(state_address<State>(states, State::kMeanLow, index));
    run.squares = load<double>(state_address<State>(states, State::kSquares, index));
    if constexpr (kPaired)
      run.skipped = load<std::int64_t>(state_address<State>(states, State::kCount, index));
    return run;
  }
  HWY_INLINE void set_steps(Run& run, std::size_t steps) const { run.steps = steps; }

  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    const auto count =
        small_to_float<double>(splat(static_cast<std::int64_t>(run.steps)) - run.skipped);
    const auto mean = run.sum / hn::Max(count, splat(1.0));
    auto squares = hn::NegMulAdd(run.sum, mean, run.squares);
    if constexpr (kReading == Reading::careful) squares = squares + run.not_finite;
    parts[0] =
        State::of(count, hn::IfThenElseZero(hn::Gt(count, splat(0.0)), run.shift), mean, squares);
  }

  Vec<double> one;
  Vec<double> scale;
  Vec<double> mark_bits;
};

/// Squares can underflow only among elements so small that their mean is too.
template <class T>
HWY_INLINE Doubts doubts_of_moments(const typename MomentsOf<T>::Vector& state,
                                    const Constants& /*constants*/) {
  const Summary summary = MomentsOf<T>::summary(state);
  const auto tiny = both(summary.squares < summary.count * splat(0x1p-900),
                         magnitude(summary.mean[0]) < splat(0x1p-400));
  return {hn::Not(is_finite(summary.squares)), sizeof(T) == 8 ? tiny : no_lanes<double>()};
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
