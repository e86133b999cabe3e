// The state is the maximum m and the sum of e^(x - c), where the shift c is m rounded toward zero
// to a multiple of 64. Unlike m itself, such a shift subtracts exactly from every element that
// counts, and it changes so seldom that sorted data is not rescaled, and rounded, at every merge.

#include "cpu/kernels/loops.hpp"
#include "cpu/kernels/math.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// Finite even for an infinite maximum. `Lane` is the type of the elements.
template <class Lane, class V>
HWY_INLINE V shift_of(V maximum) {
  using T = hn::TFromV<V>;
  const V largest = splat<T>(std::numeric_limits<Lane>::max());
  const V finite = clamp_keeping_nan(maximum, hn::Neg(largest), largest);
  return hn::Mul(hn::Trunc(hn::Mul(finite, splat<T>(1. / 64))), splat<T>(64));
}

/// e^x, times a constant that keeps float32 terms normal down to e^-43 of the smallest maximum.
/// Below the floor a term is too small to count; the ceiling only meets +inf.
template <class V>
HWY_INLINE V term_of(V x) {
  using T = hn::TFromV<V>;
  constexpr bool kSingle = sizeof(T) == 4;
  return biased_exp<kSingle ? 30 : 0>(
      clamp_keeping_nan(x, splat<T>(kSingle ? -107 : -600), splat<T>(64)));
}

/// Planes: the maximum, the shift, the sum, and for float64 the rounding errors of its merges. A
/// NaN element shows in the sum; the maximum may miss it.
template <bool kCompensated>
struct ExpSum {
  using Lane = double;
  using Vector = Planes<double, kCompensated ? 4 : 3>;

  static HWY_INLINE Vector make(Vec<double> maximum, Vec<double> shift, Vec<double> sum) {
    Vector state = {{maximum, shift, sum}};
    if constexpr (kCompensated) state.plane[3] = splat(0.0);
    return state;
  }
  static HWY_INLINE Vector identity() {
    return make(splat(-kInfinity<double>), splat(std::numeric_limits<double>::lowest()),
                splat(0.0));
  }
  static HWY_INLINE Vector merge(Vector a, Vector b) {
    if (HWY_UNLIKELY(!hn::AllTrue(Tag<double>(), hn::Eq(a.plane[1], b.plane[1])))) {
      const auto shift = hn::Max(a.plane[1], b.plane[1]);
      // e^0 is exactly 1, so a lane's bits do not depend on its neighbours.
      const auto factor = term_of(hn::Neg(hn::Abs(hn::Sub(a.plane[1], b.plane[1]))));
      const auto a_is_lower = hn::Lt(a.plane[1], b.plane[1]);
      TENFOLD_UNROLL
      for (std::size_t p = 2; p < Vector::kPlanes; ++p) {
        a.plane[p] = hn::IfThenElse(a_is_lower, hn::Mul(a.plane[p], factor), a.plane[p]);
        b.plane[p] = hn::IfThenElse(a_is_lower, b.plane[p], hn::Mul(b.plane[p], factor));
      }
      a.plane[1] = shift;
    }
    a.plane[0] = hn::Max(a.plane[0], b.plane[0]);
    if constexpr (kCompensated) {
      const TwoDoubles sum = two_sum(a.plane[2], b.plane[2]);
      a.plane[2] = sum.high;
      a.plane[3] = hn::Add(hn::Add(a.plane[3], b.plane[3]), sum.low);
    } else {
      a.plane[2] = hn::Add(a.plane[2], b.plane[2]);
    }
    return a;
  }
};

/// m + ln(sum / term of m): exactly m when nothing else counts, and never below it.
template <class Lane, class To>
struct TakeLog {
  using State = ExpSum<sizeof(Lane) == 8>;
  using Result = To;
  static constexpr std::size_t kVectors = sizeof(Lane) == 8 ? 1 : 2;

  explicit TakeLog(const Constants& /*constants*/) {}

  HWY_INLINE void operator()(const typename State::Vector* states, std::byte* results) const {
    if constexpr (sizeof(Lane) == 8) {
      const auto& [maximum, shift, high, low] = states[0].plane;
      const auto sum = hn::Add(high, low);
      const TwoDoubles log = split_log(hn::Div(sum, term_of(hn::Sub(maximum, shift))), splat(0.0));
      const TwoDoubles head = two_sum(maximum, log.high);
      store(unless_special(head.high + (head.low + log.low), maximum, sum), results);
    } else {
      Vec<double> terms[2];
      widen_all<double>(term_of(narrow(hn::Sub(states[0].plane[0], states[0].plane[1]),
                                       hn::Sub(states[1].plane[0], states[1].plane[1]))),
                        terms);
      Vec<double> values[2];
      TENFOLD_UNROLL
      for (std::size_t v = 0; v < 2; ++v) {
        const auto& [maximum, shift, sum] = states[v].plane;
        values[v] = unless_special(hn::Add(maximum, rough_log_ratio(sum, terms[v])), maximum, sum);
      }
      if constexpr (sizeof(To) == 4) {
        store(narrow(values[0], values[1]), results);
      } else {
        store(values[0], results);
        store(values[1], results + kVectorBytes);
      }
    }
  }

  static HWY_INLINE Vec<double> unless_special(Vec<double> value, Vec<double> maximum,
                                               Vec<double> sum) {
    const auto finite = hn::Lt(hn::Abs(maximum), splat(kInfinity<double>));
    return hn::IfThenElse(hn::IsNaN(sum), splat(std::numeric_limits<double>::quiet_NaN()),
                          hn::IfThenElse(finite, value, maximum));
  }
};

/// In units of the lane's rounding error, of which float32 is allowed 16 and float64 32: a run
/// costs one for each addition, and the terms and the finisher's own term under 3.5 each. More than
/// 32 float32 terms could overflow.
template <class T>
struct ExpReader : ReaderDefaults {
  using Lane = FloatLane<T>;
  using State = ExpSum<sizeof(Lane) == 8>;
  using Element = T;
  struct Run {
    Vec<Lane> maximum;
    Vec<Lane> shift;
    Vec<Lane> sum;
  };
  static constexpr std::size_t kLanes = kLanesOf<Lane>;
  static constexpr std::size_t kMaxSteps = kIsHalf<T> ? 32 : sizeof(T) == 4 ? 8 : 16;
  static constexpr std::size_t kShortRowSteps = 4;
  static constexpr std::size_t kShortColumnRuns = 2;
  static constexpr bool kSurveys = true;

  /// Some elements, and the lanes that do not count.
  struct Partial {
    Vec<Lane> x;
    Mask<Lane> skipped;
  };

  explicit ExpReader(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Vec<Lane> read(const std::byte* from) const {
    return load_floats<T>(from);
  }
  [[nodiscard]] HWY_INLINE Partial without_first(Vec<Lane> x, std::size_t lanes) const {
    return {x, first_lanes<Lane>(lanes)};
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    return {splat(-kInfinity<Lane>), splat(Lane{0}), splat(Lane{0})};
  }
  HWY_INLINE void survey(Run& run, Vec<Lane> x) const { run.maximum = hn::Max(x, run.maximum); }
  HWY_INLINE void survey(Run& run, const Partial& some) const { survey(run, some.x); }
  HWY_INLINE void prepare(Run& run) const { run.shift = shift_of<Lane>(run.maximum); }
  HWY_INLINE void absorb(Run& run, Vec<Lane> x, std::size_t /*step*/) const {
    run.sum = hn::Add(run.sum, term_of(hn::Sub(x, run.shift)));
  }
  HWY_INLINE void absorb(Run& run, const Partial& some, std::size_t /*step*/) const {
    const auto term = term_of(hn::Sub(some.x, run.shift));
    run.sum = hn::Add(run.sum, hn::IfThenZeroElse(some.skipped, term));
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    constexpr std::size_t kParts = kPartsOf<ExpReader>;
    Vec<double> maximum[kParts];
    Vec<double> shift[kParts];
    Vec<double> sum[kParts];
    widen_all<double>(run.maximum, maximum);
    widen_all<double>(run.shift, shift);
    widen_all<double>(run.sum, sum);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p) parts[p] = State::make(maximum[p], shift[p], sum[p]);
  }
};

}  // namespace

Kernels logsumexp_kernels(const Request& request) {
  const DType input = is_float(request.input) ? request.input : DType::float64;
  Kernels kernels = visit_dtype(input, [&]<class T>() {
    using Reader = ExpReader<std::conditional_t<kIsFloat<T>, T, double>>;
    if (std::is_same_v<T, float> && request.output == DType::float32) {
      return fused_if<true, TakeLog<float, float>, ExpReader<float>>(input, DType::float32);
    }
    Kernels made = kernels_of<Reader>(input, DType::float64);
    made.finish = &finish_states<TakeLog<typename Reader::Lane, double>>;
    return made;
  });
  kernels.cost = 4;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
