#include "algebra/factors.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// In units of the lane's rounding error, of which float32 is allowed 16 and float64 32: a term
/// costs under 3.5, as does the largest, and each addition one. Terms are added 6 at a time, and 5
/// such sums, so a term meets 9 additions. More than 32 float32 terms could overflow.
template <class T>
struct ExpReader : ReaderDefaults {
  using Lane = FloatLane<T>;
  using State = ExpSum<sizeof(Lane) == 8>;
  using Element = T;
  struct Run {
    Vec<Lane> maximum;
    Vec<Lane> shift;
    Vec<Lane> largest;
    /// The other terms, since the last consolidation and before it.
    Vec<Lane> recent;
    Vec<Lane> earlier;
  };
  static constexpr std::size_t kLanes = kLanesOf<Lane>;
  static constexpr std::size_t kMaxSteps = 30;
  static constexpr std::size_t kConsolidatesEvery = 6;
  static constexpr std::size_t kShortRowSteps = 8;
  static constexpr std::size_t kShortColumnRuns = 2;
  static constexpr bool kSurveys = true;
  static constexpr bool kRounds = true;

  /// Some elements, and the lanes that do not count.
  struct Filtered {
    Vec<Lane> x;
    Mask<Lane> skipped;
  };

  explicit ExpReader(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Vec<Lane> read(const std::byte* from) const {
    return load_floats<T>(from);
  }
  [[nodiscard]] HWY_INLINE Filtered without_first(Vec<Lane> x, std::size_t lanes) const {
    return {x, first_lanes<Lane>(lanes)};
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    const auto zero = splat(Lane{0});
    return {splat(-kInfinity<Lane>), zero, zero, zero, zero};
  }
  HWY_INLINE void survey(Run& run, Vec<Lane> x) const {
    run.maximum = greater_number(x, run.maximum);
  }
  HWY_INLINE void survey(Run& run, const Filtered& given) const { survey(run, given.x); }
  HWY_INLINE void prepare(Run& run) const { run.shift = shift_of(run.maximum); }
  /// A NaN goes to the other terms.
  static HWY_INLINE void add(Run& run, Vec<Lane> term) {
    run.recent = run.recent + lesser_number(run.largest, term);
    run.largest = greater_number(term, run.largest);
  }
  HWY_INLINE void absorb(Run& run, Vec<Lane> x, std::size_t /*step*/) const {
    add(run, term_of(x - run.shift));
  }
  HWY_INLINE void absorb(Run& run, const Filtered& given, std::size_t /*step*/) const {
    add(run, hn::IfThenZeroElse(given.skipped, term_of(given.x - run.shift)));
  }
  HWY_INLINE void consolidate(Run& run) const {
    run.earlier = run.earlier + run.recent;
    run.recent = splat(Lane{0});
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    constexpr std::size_t kParts = kPartsOf<ExpReader>;
    Vec<double> maximum[kParts];
    Vec<double> shift[kParts];
    Vec<double> largest[kParts];
    Vec<double> rest[kParts];
    widen_all<double>(run.maximum, maximum);
    widen_all<double>(run.shift, shift);
    widen_all<double>(run.largest, largest);
    widen_all<double>(run.earlier + run.recent, rest);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kParts; ++p)
      parts[p] = State::of(maximum[p], shift[p], largest[p], rest[p]);
  }
};

template <class T>
Kernels logsumexp_kernels_for(DType input, const Request& request) {
  using State = typename ExpReader<T>::State;
  Kernels kernels = kernels_of<ExpReader<T>>(input, request);
  kernels.cost = 4;
  if (request.yield != Yield::results) {
    constexpr bool kPrecise = sizeof(T) == 8;
    kernels.add_result(DType::float64, &copy_plane, State::kMaximum);
    kernels.add_result(DType::float64,
                       request.yield == Yield::state ? kFinishWith<State, State::ratio>
                       : request.row->finisher == Finisher::logarithm
                           ? kFinishWith<State, finish_denominator<kPrecise, true>>
                           : kFinishWith<State, finish_denominator<kPrecise, false>>);
  } else if (std::is_same_v<T, float> && request.is_only_for(DType::float32)) {
    using Finish = StoredAsFloat32<ExpSum<false>, finish_logsumexp<false>, 2>;
    finish_with<true, Finish, ExpReader<float>>(kernels, DType::float32);
  } else {
    kernels.add_result(DType::float64, kFinishWith<State, finish_logsumexp<sizeof(T) == 8>>);
  }
  return kernels;
}

}  // namespace

Kernels logsumexp_kernels(const Request& request) {
  const DType input = is_float(request.input) ? request.input : DType::float64;
  return visit_dtype(input, [&]<class T>() {
    return logsumexp_kernels_for<std::conditional_t<kIsFloat<T>, T, double>>(input, request);
  });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
