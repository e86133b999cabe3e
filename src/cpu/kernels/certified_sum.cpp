// What a sum of floats of up to 32 bits needs, beyond its ordinary reader, to be rounded just once.
// The paired readers pass over each element beside which lies a NaN.

#include "algebra/certificates.hpp"
#include "algebra/exact_total.hpp"
#include "algebra/side_by_side.hpp"
#include "cpu/kernels/assembly.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

/// A run adds in float32, which loses under 2^-10 in 2^14 steps.
struct MagnitudeReader : PairedReader {
  using State = Magnitudes;
  using Element = float;
  struct Run {
    Vec<float> sum;
    /// Of the bits less 1, among which those of 0 are the greatest.
    Vec<std::uint32_t> least;
  };
  static constexpr std::size_t kLanes = kLanesOf<float>;
  static constexpr bool kParks = true;

  explicit MagnitudeReader(const Constants& /*constants*/) {}

  [[nodiscard]] HWY_INLINE Vec<float> read(const std::byte* from, const std::byte* beside) const {
    return hn::IfThenZeroElse(is_nan(load<float>(beside)), magnitude(load<float>(from)));
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    return {splat(0.0F), as<std::uint32_t>(splat(kInfinity<float>)) - splat(1U)};
  }
  /// An element that is seen twice only loosens the bound.
  HWY_INLINE void absorb(Run& run, Vec<float> x, std::size_t /*step*/) const {
    run = {run.sum + x, lesser(run.least, as<std::uint32_t>(x) - splat(1U))};
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, State::Vector* parts) const {
    Vec<double> sums[2];
    Vec<double> least[2];
    widen_all<double>(run.sum, sums);
    widen_all<double>(as<float>(run.least + splat(1U)), least);
    parts[0] = {sums[0], least[0]};
    parts[1] = {sums[1], least[1]};
  }
  HWY_INLINE void park(const Run& run, States states, std::size_t index) const {
    store(run.sum, states.data + index * sizeof(double));
    store(run.least, states.data + states.plane_bytes + index * sizeof(double));
  }
  [[nodiscard]] HWY_INLINE Run unpark(States states, std::size_t index) const {
    return {load<float>(states.data + index * sizeof(double)),
            load<std::uint32_t>(states.data + states.plane_bytes + index * sizeof(double))};
  }
  HWY_INLINE void set_steps(Run& /*run*/, std::size_t /*steps*/) const {}
};

/// Takes the sum and its magnitudes in one reading.
struct CheckedReader : ReaderDefaults {
  using State = SideBySide<Total, Magnitudes>;
  using Element = float;
  struct Run {
    Vec<double> sums[2];
    MagnitudeReader::Run magnitudes;
  };
  static constexpr std::size_t kLanes = kLanesOf<float>;
  static constexpr std::size_t kShortColumnRuns = 2;

  explicit CheckedReader(const Constants& constants)
      : magnitudes(constants),
        value_bits(splat_bits<float>(constants.value_bits)),
        one(splat(opaque(1.0))) {}

  [[nodiscard]] HWY_INLINE Vec<float> read(const std::byte* from) const {
    return hn::And(load<float>(from), value_bits);
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    return {{splat(0.0), splat(0.0)}, magnitudes.start()};
  }
  HWY_INLINE void absorb(Run& run, Vec<float> x, std::size_t step) const {
    Vec<double> wide[2];
    widen_all<double>(x, wide);
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < 2; ++v)
      run.sums[v] = add_mapped<Map::identity>(run.sums[v], wide[v], one);
    magnitudes.absorb(run.magnitudes, magnitude(x), step);
  }
  HWY_INLINE void close(const Run& run, const Positions& at, State::Vector* parts) const {
    Magnitudes::Vector closed[2];
    magnitudes.close(run.magnitudes, at, closed);
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < 2; ++v) parts[v] = State::of({run.sums[v]}, closed[v]);
  }

  MagnitudeReader magnitudes;
  Vec<float> value_bits;
  Vec<double> one;
};

struct CheckedFinish {
  using State = CheckedReader::State;
  using Result = float;
  static constexpr std::size_t kVectors = 2;

  explicit CheckedFinish(const Constants& given) : constants(given) {}

  HWY_INLINE void operator()(const State::Vector* states, std::byte* results) const {
    TwoDoubles ends[2];
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < 2; ++v) {
      const auto bound = finish_error_bound(State::part<Magnitudes, 1>(states[v]), constants);
      ends[v] = BoundedTotal<Total>::ends({states[v].plane[0], bound}, constants.longest_chain,
                                          constants);
    }
    const auto high = as<std::uint32_t>(canonical(narrow(ends[0].high, ends[1].high)));
    const auto low = as<std::uint32_t>(canonical(narrow(ends[0].low, ends[1].low)));
    store(choose(high == low, high, splat(Certificate::kDoubtful)), results);
  }

  Constants constants;
};

struct ExactReader : PairedReader {
  using State = CountedTotal<ExactTotal>;
  using Element = float;
  using Run = State::Vector;
  /// The elements, and 1 where they count.
  using Terms = Planes<double, 2>;
  static constexpr std::size_t kLanes = kLanesOf<double>;
  static constexpr std::size_t kConsolidatesEvery = 60;
  static constexpr std::size_t kShortRowSteps = 16;
  static constexpr std::size_t kRunsAtOnce = 1;

  explicit ExactReader(const Constants& constants)
      : value_bits(splat_bits<double>(constants.value_bits)) {}

  [[nodiscard]] HWY_INLINE Terms read(const std::byte* from, const std::byte* beside) const {
    const auto skipped = is_nan(load_doubles<float>(beside));
    return {hn::IfThenZeroElse(skipped, hn::And(load_doubles<float>(from), value_bits)),
            hn::IfThenZeroElse(skipped, splat(1.0))};
  }
  [[nodiscard]] HWY_INLINE Terms without_first(const Terms& terms, std::size_t lanes) const {
    return {with_zeros_first(terms.plane[0], lanes), with_zeros_first(terms.plane[1], lanes)};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return State::identity(); }
  HWY_INLINE void absorb(Run& run, const Terms& terms, std::size_t /*step*/) const {
    ExactTotal::add(run, terms.plane[0]);
    run.plane[State::kWeights] = run.plane[State::kWeights] + terms.plane[1];
  }
  HWY_INLINE void consolidate(Run& run) const { ExactTotal::carry(run); }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/, Run* parts) const {
    parts[0] = run;
    ExactTotal::carry(parts[0]);
  }

  Vec<double> value_bits;
};

/// Compares bits, since a mean that underflows has the sign of its total.
template <class State>
HWY_INLINE Doubts doubts_of_rounding(const typename State::Vector& state,
                                     const Constants& constants) {
  const auto never = no_lanes<double>();
  if (HWY_LIKELY(State::are_all_exact(state, constants))) return {never, never};
  const auto rounded = [&](Vec<double> x) HWY_ATTR {
    if (constants.result_bytes == 2) return as<std::int64_t>(shortened_to_odd(x));
    return as<std::int64_t>(widen<double>(hn::DemoteTo(hn::Half<Tag<float>>(), x)));
  };
  const TwoDoubles ends = State::ends(state, constants.longest_chain, constants);
  return {mask_for<double>(hn::Not(rounded(ends.high) == rounded(ends.low))), never};
}

template <class Inner, bool kChecks, class State = BoundedTotal<Inner>>
constexpr Certificate kCertificate = {
    &kStateLoops<State>, &find_excursions<State, doubts_of_rounding<State>>,
    kChecks ? fused_loops<CheckedFinish, CheckedReader>() : FusedLoops()};

}  // namespace

Kernels rounded_sum_kernels(const Request& request, bool counts) {
  Kernels kernels = counts ? counted_sum_kernels(request) : float_sum_kernels(request);
  kernels.certificate = counts ? &kCertificate<CountedTotal<Total>, false>
                        : request.input == DType::float32 ? &kCertificate<Total, true>
                                                          : &kCertificate<Total, false>;
  if (request.row->map == Map::absolute) kernels.constants.value_bits = 0x7FFFFFFF;
  return kernels;
}

Kernels certifying_kernels(const Request& request) {
  const bool exact = request.yield == Yield::exact;
  Kernels kernels = exact ? kernels_of<ExactReader>(DType::float32, request)
                          : kernels_of<MagnitudeReader>(DType::float32, request);
  kernels.add_result(DType::float64, exact ? kFinishWith<ExactReader::State, finish_exact_total>
                                           : kFinishWith<Magnitudes, finish_error_bound>);
  follow_filter(kernels, request);
  if (request.row->map == Map::absolute) kernels.constants.value_bits >>= 1U;
  kernels.cost = exact ? 3 : 1;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
