// The count, mean and sum of squared deviations, in one pass. Below, u is 2^-53.
//
// A run sums the differences d from a shift that lies among its k elements. Its squared deviations
// are then sum(d^2) - sum(d)^2 / k, which cancels by a factor of at most k, whatever the offset.
// Runs merge by Chan's formula, with the mean held as two doubles.

#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/moment_finishers.hpp"
#include "cpu/kernels/totals.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Planes: the count, the mean in two parts, the squares, and for float64 their rounding errors.
template <bool kCompensated>
struct Moments {
  using Lane = double;
  using Vector = Planes<double, kCompensated ? 5 : 4>;

  static HWY_INLINE Vector of(Vec<double> count, Vec<double> high, Vec<double> low,
                              Vec<double> squares) {
    Vector state = {{count, high, low, squares}};
    if constexpr (kCompensated) state.plane[4] = splat(-0.0);
    return state;
  }
  static HWY_INLINE Vector identity() { return of(splat(0.0), splat(0.0), splat(0.0), splat(0.0)); }

  /// The mean moves from that of the larger part, so that an error in the step is small beside it.
  static HWY_INLINE Vector merge(const Vector& a, const Vector& b) {
    const auto count = a.plane[0] + b.plane[0];
    const auto share = splat(1.0) / hn::Max(count, splat(1.0));
    const auto gap = (b.plane[1] - a.plane[1]) + (b.plane[2] - a.plane[2]);
    const auto from_b = hn::Gt(b.plane[0], a.plane[0]);
    const auto start = hn::IfThenElse(from_b, b.plane[1], a.plane[1]);
    const auto step =
        hn::MulAdd(gap, hn::IfThenElse(from_b, hn::Neg(a.plane[0]), b.plane[0]) * share,
                   hn::IfThenElse(from_b, b.plane[2], a.plane[2]));
    const auto high = start + step;
    // The weight comes first: beside an empty part it is 0, and the gap may be huge.
    const auto added = hn::MulAdd(gap * (a.plane[0] * b.plane[0] * share), gap, b.plane[3]);
    Vector state = of(count, high, step - (high - start), a.plane[3] + added);
    if constexpr (kCompensated)
      state.plane[4] = a.plane[4] + b.plane[4] + two_sum(a.plane[3], added).low;
    return state;
  }

  static HWY_INLINE Vec<double> count(const Vector& state) { return state.plane[0]; }
  static HWY_INLINE Summary summary(const Vector& state) {
    auto squares = state.plane[3];
    if constexpr (kCompensated)
      squares = squares + hn::IfThenElseZero(is_finite(squares), state.plane[4]);
    return {state.plane[0], {state.plane[1], state.plane[2], splat(-0.0)}, squares};
  }
};

enum class Reading {
  every,
  /// All but those beside which lies a NaN. With no mask, that is the element itself.
  unmarked,
  /// A second pass: scaled, and with elements that are not finite summed aside. It passes over
  /// marked ones unless `Constants::keep` is 0.
  careful,
};

struct Some {
  Vec<double> x;
  Mask<double> skipped;
};

/// Float32 is shifted by a run's first element: 256 steps cost at most 2^17 u. Float64 has 256 u
/// for the squares, but 16 u of the elements' magnitudes for the mean. So it takes 8 steps, and is
/// shifted by the value nearest to 0 in their range, which leaves no difference above its element.
template <class T, Reading kReading>
struct MomentReader : PairedReader {
  using State = Moments<sizeof(T) == 8>;
  using Element = T;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 8 ? 8 : 256;
  static constexpr std::size_t kShortRowSteps = 8;

  static constexpr std::size_t kShortColumnRuns = 2;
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
      : PairedReader(constants),
        one(splat(opaque(1.0))),
        scale(power_of_two(splat<std::int64_t>(-constants.exponent))),
        keep(splat_bits<double>(constants.keep)) {}

  [[nodiscard]] HWY_INLINE auto read(const std::byte* from) const {
    const auto x = load_doubles<T>(from);
    if constexpr (kReading == Reading::every) {
      return x;
    } else if constexpr (kReading == Reading::unmarked) {
      return Some{x, hn::IsNaN(load_doubles<T>(beside(from)))};
    } else {
      return Some{x, hn::IsNaN(hn::And(load_doubles<T>(beside(from)), keep))};
    }
  }
  [[nodiscard]] HWY_INLINE Some without_first(Vec<double> x, std::size_t lanes) const {
    return {x, first_lanes<double>(lanes)};
  }
  [[nodiscard]] HWY_INLINE Some without_first(const Some& some, std::size_t lanes) const {
    return {some.x, hn::Or(some.skipped, first_lanes<double>(lanes))};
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
  [[nodiscard]] HWY_INLINE Vec<double> counted(const Some& some) const {
    const auto x = kReading == Reading::careful
                       ? hn::IfThenElseZero(is_finite(some.x), some.x) * scale
                       : some.x;
    return hn::Or(x, hn::VecFromMask(Tag<double>(), some.skipped));
  }

  HWY_INLINE void survey(Run& run, Vec<double> x) const {
    run.shift = lesser_number(x, run.shift);
    run.greatest = greater_number(x, run.greatest);
  }
  HWY_INLINE void survey(Run& run, const Some& some) const { survey(run, counted(some)); }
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
  HWY_INLINE void absorb(Run& run, const Some& some, std::size_t step) const {
    const auto x = counted(some);
    if constexpr (!kSurveys && !kPeeks)
      run.shift = hn::IfThenElse(hn::IsNaN(run.shift), x, run.shift);
    add(run, hn::IfThenZeroElse(some.skipped, x - run.shift), step);
    run.skipped = run.skipped - as<std::int64_t>(hn::VecFromMask(Tag<double>(), some.skipped));
    if constexpr (kReading == Reading::careful) {
      run.not_finite =
          run.not_finite + hn::IfThenZeroElse(hn::Or(some.skipped, is_finite(some.x)), some.x);
    }
  }

  HWY_INLINE void park(const Run& run, States states, std::size_t index) const {
    store(run.shift, state_address<State>(states, 1, index));
    store(run.sum, state_address<State>(states, 2, index));
    store(run.squares, state_address<State>(states, 3, index));
    if constexpr (kPaired) store(run.skipped, state_address<State>(states, 0, index));
  }
  [[nodiscard]] HWY_INLINE Run unpark(States states, std::size_t index) const {
    Run run = start(load<double>(state_address<State>(states, 1, index)));
    run.sum = load<double>(state_address<State>(states, 2, index));
    run.squares = load<double>(state_address<State>(states, 3, index));
    if constexpr (kPaired) run.skipped = load<std::int64_t>(state_address<State>(states, 0, index));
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
  Vec<double> keep;
};

/// Squares can underflow only among elements so small that their mean is too.
template <class State>
struct JudgeMoments {
  explicit JudgeMoments(const Constants& /*constants*/) {}

  HWY_INLINE Doubts operator()(const typename State::Vector& state) const {
    const Summary summary = State::summary(state);
    const auto tiny = hn::And(hn::Lt(summary.squares, summary.count * splat(0x1p-1000)),
                              hn::Lt(hn::Abs(summary.mean[0]), splat(0x1p-400)));
    return {hn::Not(is_finite(summary.squares)),
            State::Vector::kPlanes > 4 ? tiny : first_lanes<double>(0)};
  }
};

/// A variance or a deviation in float32, for the fused kernels.
template <Moment kMoment>
struct SingleMoment {
  using State = Moments<false>;
  using Result = float;
  static constexpr std::size_t kVectors = 1;

  explicit SingleMoment(const Constants& constants) : value(constants) {}

  HWY_INLINE void operator()(const State::Vector* states, std::byte* results) const {
    store(hn::DemoteTo(hn::Half<Tag<float>>(), value(states[0])), results);
  }

  TakeMoment<State, kMoment> value;
};

template <class State>
struct InverseDeviation : NormScaling {
  explicit InverseDeviation(const Constants& constants)
      : NormScaling(constants), share(splat(1 / static_cast<double>(constants.set_size))) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    const auto squares = State::summary(state).squares;
    return hn::IfThenElse(is_finite(squares), inverse_root(squares * share),
                          hn::NaN(Tag<double>()));
  }

  Vec<double> share;
};

/// The mean's high part, its low part, or their sum.
template <class State, bool kHigh, bool kLow>
struct Centre : NormScaling {
  explicit Centre(const Constants& constants) : NormScaling(constants) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    return (kHigh && kLow ? state.plane[1] + state.plane[2] : state.plane[kHigh ? 1 : 2]) *
           to_elements;
  }
};

using Single = Moments<false>;
using Double = Moments<true>;
constexpr FurtherResult kSingleCentre[] = {
    {DType::float64, kFinishWith<Single, Centre<Single, true, true>>}};
constexpr FurtherResult kDoubleCentre[] = {
    {DType::float64, kFinishWith<Double, ElementScale>},
    {DType::float64, kFinishWith<Double, Centre<Double, true, false>>},
    {DType::float64, kFinishWith<Double, Centre<Double, false, true>>}};

template <class T>
Kernels kernels_for(DType input, const Request& request) {
  using Plain = MomentReader<T, Reading::every>;
  using State = typename Plain::State;
  const OpRow& row = *request.row;
  const bool skips = request.masked || request.skips_nan();
  if constexpr (sizeof(T) == 4) {
    if (!skips && request.output == DType::float32 && row.form == Form::plain) {
      return row.finisher == Finisher::variance
                 ? fused_if<true, SingleMoment<Moment::variance>, Plain>(input, input)
                 : fused_if<true, SingleMoment<Moment::deviation>, Plain>(input, input);
    }
  }
  Kernels kernels = skips ? kernels_of<MomentReader<T, Reading::unmarked>>(input, DType::float64)
                          : kernels_of<Plain>(input, DType::float64);
  if (row.form == Form::normalizes) {
    kernels.finish = kFinishWith<State, InverseDeviation<State>>;
    kernels.further =
        sizeof(T) == 8 ? std::span<const FurtherResult>(kDoubleCentre) : kSingleCentre;
  } else {
    finish_moments<State>(kernels, request);
  }
  // Float32 cannot leave the range, and is read again only for the mean of infinities.
  if (request.input == DType::float64 ||
      (is_float(request.input) && (request.partial || row.form == Form::two_results))) {
    kernels.screen = &screen_states<State, JudgeMoments<State>>;
    kernels.second_loops = kLoops<MomentReader<T, Reading::careful>>;
    kernels.second_exponent = sizeof(T) == 8 ? 600 : 0;
    if (!skips) kernels.constants.keep = 0;
  }
  return kernels;
}

}  // namespace

Kernels moment_kernels(const Request& request) {
  return fits_float32(request.input) ? kernels_for<float>(DType::float32, request)
                                     : kernels_for<double>(DType::float64, request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
