// Both extremes in one pass, which also give the largest magnitude.

#include "cpu/kernels/comparisons.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class T>
struct BoundsReader : ReaderDefaults {
  using Value = FloatLane<T>;
  using State = Bounds<Value>;
  using Element = T;
  struct FloatRun {
    RunningExtreme<Value, true> least;
    RunningExtreme<Value> greatest;
    Mask<Value> saw_nan;
  };
  using Run = std::conditional_t<kIsFloat<T>, FloatRun, typename State::Vector>;
  static constexpr std::size_t kLanes = kLanesOf<Value>;

  explicit BoundsReader(const Constants& constants) : comparable(constants) {}

  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* from) const {
    if constexpr (kIsFloat<T>) {
      return load_floats<T>(from);
    } else {
      return comparable.read(from);
    }
  }
  [[nodiscard]] HWY_INLINE Run start() const {
    if constexpr (kIsFloat<T>) {
      return {RunningExtreme<Value, true>::of_nothing(), RunningExtreme<Value>::of_nothing(),
              no_lanes<Value>()};
    } else {
      return State::identity();
    }
  }
  HWY_INLINE void absorb(Run& run, Vec<Value> x, std::size_t /*step*/) const {
    if constexpr (kIsFloat<T>) {
      run.least.take(x);
      run.greatest.take(x);
      run.saw_nan = either(run.saw_nan, is_nan(x));
    } else {
      run = State::merge(run, {x, x});
    }
  }
  HWY_INLINE void close(const Run& run, const Positions& /*at*/,
                        typename State::Vector* parts) const {
    if constexpr (kIsFloat<T>) {
      parts[0] = {key_of(run.least.value(), run.saw_nan),
                  key_of(run.greatest.value(), run.saw_nan)};
    } else {
      parts[0] = run;
    }
  }

  ComparableElements<T> comparable;
};

/// The empty state of bools must give 1 for its minimum, and not the greatest byte.
HWY_INLINE Vec<std::uint8_t> finish_least_bool(const Bounds<std::int8_t>::Vector& state,
                                               const Settings& settings) {
  return lesser(as<std::uint8_t>(finish_bound<std::int8_t, 0>(state, settings)),
                splat(std::uint8_t{1}));
}

template <class T>
Kernels bounds_kernels_for(const Request& request) {
  using Value = FloatLane<T>;
  using State = Bounds<Value>;
  const DType input = request.input;
  const DType compared = compared_as(input);
  Kernels kernels = kernels_of<BoundsReader<T>>(input, request);
  set_order(kernels, false);
  for (const Wanted& wanted : request.wanted) {
    if (wanted.row->map == Map::absolute) {
      kernels.add_result(is_float(input) ? compared : unsigned_dtype(sizeof(T)),
                         kFinishWith<State, finish_magnitude<Value>>);
    } else if (!seeks_least(*wanted.row)) {
      kernels.add_result(compared, kFinishWith<State, finish_bound<Value, 1>>);
    } else {
      kernels.add_result(compared, input == DType::boolean
                                       ? kFinishWith<Bounds<std::int8_t>, finish_least_bool>
                                       : kFinishWith<State, finish_bound<Value, 0>>);
    }
  }
  return kernels;
}

}  // namespace

Kernels bounds_kernels(const Request& request) {
  return visit_dtype(request.input,
                     [&]<class T>() { return bounds_kernels_for<Comparable<T>>(request); });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
