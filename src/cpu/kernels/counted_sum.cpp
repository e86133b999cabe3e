// Sums that pass over some elements, and count the rest.

#include "cpu/kernels/finishers.hpp"
#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/totals.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

enum class Terms {
  /// The elements, except where the one beside them is NaN. With no mask, that is the element
  /// itself.
  unmarked,
  /// The same, scaled for a second pass.
  unmarked_scaled,
  /// e^(x - maximum), except for the maximum itself. Its term of 1 would hide the digits of the
  /// others, which are all that a log_softmax near 0 has.
  below_maximum,
};

/// Float32 terms are widened, and float64 ones added 8 at a time, as in a plain sum.
template <class T, Terms kTerms>
struct CountedSum : PairedReader {
  using State = WeightedTotal<TotalFor<T>>;
  using Element = T;
  static constexpr std::size_t kLanes = kLanesOf<T>;
  static constexpr std::size_t kParts = kLanes / kLanesOf<double>;
  static constexpr std::size_t kMaxSteps = sizeof(T) == 8 ? 8 : 1U << 14U;
  static constexpr std::size_t kShortRowSteps = 4;
  struct Some {
    Vec<T> terms;
    Mask<T> skipped;
  };
  struct Run {
    Vec<double> sums[kParts];
    Vec<Signed<T>> skipped;
    std::size_t steps;
  };

  explicit CountedSum(const Constants& constants)
      : PairedReader(constants), scale(power_of_two(splat<std::int64_t>(-constants.exponent))) {}

  [[nodiscard]] HWY_INLINE Some read(const std::byte* from) const {
    const Vec<T> x = load<T>(from);
    const Vec<T> y = load<T>(beside(from));
    if constexpr (kTerms == Terms::below_maximum) {
      const Vec<T> difference = hn::Sub(x, y);
      return {exp_of_negative(difference), hn::Eq(difference, splat(T{0}))};
    } else if constexpr (kTerms == Terms::unmarked_scaled) {
      return {hn::Mul(x, scale), hn::IsNaN(y)};
    } else {
      return {x, hn::IsNaN(y)};
    }
  }
  [[nodiscard]] HWY_INLINE Some without_first(const Some& x, std::size_t lanes) const {
    return {x.terms, hn::Or(x.skipped, first_lanes<T>(lanes))};
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    Run run = {{}, splat(Signed<T>{0}), 0};
    for (auto& sum : run.sums) sum = splat(0.0);
    return run;
  }
  HWY_INLINE void absorb(Run& run, const Some& x, std::size_t step) const {
    Vec<double> terms[kParts];
    widen_all<double>(hn::IfThenZeroElse(x.skipped, x.terms), terms);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) run.sums[p] = hn::Add(run.sums[p], terms[p]);
    run.skipped = hn::Sub(run.skipped, as<Signed<T>>(hn::VecFromMask(Tag<T>(), x.skipped)));
    run.steps = step + 1;
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    Vec<double> counts[kParts];
    widen_all<double>(
        small_to_float<T>(hn::Sub(splat(static_cast<Signed<T>>(run.steps)), run.skipped)), counts);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) parts[p] = State::of(run.sums[p], counts[p]);
  }

  Vec<double> scale;
};

template <class State>
struct TakeCount {
  explicit TakeCount(const Constants& /*constants*/) {}
  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    return State::weight(state);
  }
};

template <class State>
struct CountedMean {
  explicit CountedMean(const Constants& constants) : rescale(constants) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    return rescale({State::total(state) / State::weight(state)});
  }

  RealFinish<Total, Finisher::identity> rescale;
};

/// The sum of all the exponentials, or its logarithm.
template <class State, bool kLogarithm>
struct Denominator {
  explicit Denominator(const Constants& constants)
      : others(splat(static_cast<double>(constants.set_size - 1))) {}

  HWY_INLINE Vec<double> operator()(const typename State::Vector& state) const {
    const auto one = splat(1.0);
    const auto rest = State::total(state) + (others - State::weight(state));
    const auto sum = one + rest;
    if constexpr (!kLogarithm) return sum;
    // What the addition lost comes back through the logarithm's slope.
    return scaled_log(sum, splat(0.0)) + (rest - (sum - one)) / sum;
  }

  Vec<double> others;
};

template <class State>
struct JudgeSum {
  explicit JudgeSum(const Constants& /*constants*/) {}

  HWY_INLINE Doubts operator()(const typename State::Vector& state) const {
    return {hn::Not(is_finite(State::total(state))), first_lanes<double>(0)};
  }
};

template <class State>
constexpr FurtherResult kRestOfPartial[] = {{DType::float64, kFinishWith<State, PassExponent>},
                                            {DType::float64, kFinishWith<State, TakeCount<State>>}};

template <class T>
Kernels kernels_for(DType input, const Request& request) {
  using State = WeightedTotal<TotalFor<T>>;
  const OpRow& row = *request.row;
  if (row.map == Map::shifted_exp) {
    Kernels kernels = kernels_of<CountedSum<T, Terms::below_maximum>>(input, DType::float64);
    kernels.finish = row.finisher == Finisher::logarithm
                         ? kFinishWith<State, Denominator<State, true>>
                         : kFinishWith<State, Denominator<State, false>>;
    kernels.pairing = Pairing::operand;
    return kernels;
  }
  Kernels kernels = kernels_of<CountedSum<T, Terms::unmarked>>(input, DType::float64);
  if (request.partial) {
    kernels.finish = kFinishWith<State, RawTotal<State>>;
    kernels.further = kRestOfPartial<State>;
  } else if (row.finisher == Finisher::divide_by_count) {
    kernels.finish = kFinishWith<State, CountedMean<State>>;
    kernels.starved = &any_weightless<State>;
  } else {
    kernels.finish = kFinishWith<State, RealFinish<State, Finisher::identity>>;
  }
  if (!request.skips_nan()) kernels.pairing = Pairing::marks;
  if constexpr (sizeof(T) == 8) {
    kernels.screen = &screen_states<State, JudgeSum<State>>;
    kernels.second_loops = kLoops<CountedSum<T, Terms::unmarked_scaled>>;
    kernels.second_exponent = 66;
  }
  return kernels;
}

}  // namespace

Kernels counted_sum_kernels(const Request& request) {
  return fits_float32(request.input) ? kernels_for<float>(DType::float32, request)
                                     : kernels_for<double>(DType::float64, request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
