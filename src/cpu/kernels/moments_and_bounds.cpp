// The mean, variance, minimum and maximum of float32, from one load of each element.

#include "algebra/extremes.hpp"
#include "algebra/side_by_side.hpp"
#include "cpu/kernels/comparisons.hpp"
#include "cpu/kernels/moment_reader.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

using Joint = SideBySide<Moments<false>, Bounds<double>>;

/// The first pass does not look for NaN. One shows in the squares, which bring on a careful pass.
template <Reading kReading>
struct JointReader : MomentReader<float, kReading> {
  using Base = MomentReader<float, kReading>;
  using State = Joint;
  using Lowest = RunningExtreme<double, true>;
  using Highest = RunningExtreme<double>;
  struct Run : Base::Run {
    Lowest lowest;
    Highest highest;
    Mask<double> saw_nan;
  };
  static constexpr std::size_t kLowest = Moments<false>::Vector::kPlanes;

  using Base::Base;

  static HWY_INLINE Run unbounded(const typename Base::Run& moments) {
    return {moments, Lowest::of_nothing(), Highest::of_nothing(), no_lanes<double>()};
  }
  [[nodiscard]] HWY_INLINE Run start() const { return unbounded(Base::start()); }
  [[nodiscard]] HWY_INLINE Run start(Vec<double> shift) const {
    return unbounded(Base::start(shift));
  }

  static HWY_INLINE void compare(Run& run, Vec<double> x) {
    run.lowest.take(x);
    run.highest.take(x);
    if constexpr (kReading == Reading::careful) run.saw_nan = either(run.saw_nan, is_nan(x));
  }
  /// With no filter, a lane is skipped only because its element was read before.
  static HWY_INLINE void compare(Run& run, const Filtered& given) { compare(run, given.x); }
  template <class X>
  HWY_INLINE void absorb(Run& run, const X& x, std::size_t step) const {
    Base::absorb(run, x, step);
    compare(run, x);
  }

  HWY_INLINE void park(const Run& run, States states, std::size_t index) const {
    Base::park(run, states, index);
    store(run.lowest.value(), state_address<State>(states, kLowest, index));
    store(run.highest.value(), state_address<State>(states, kLowest + 1, index));
  }
  [[nodiscard]] HWY_INLINE Run unpark(States states, std::size_t index) const {
    return {Base::unpark(states, index),
            Lowest::from(load<double>(state_address<State>(states, kLowest, index))),
            Highest::from(load<double>(state_address<State>(states, kLowest + 1, index))),
            no_lanes<double>()};
  }

  HWY_INLINE void close(const Run& run, const Positions& at, State::Vector* parts) const {
    Moments<false>::Vector moments;
    Base::close(run, at, &moments);
    parts[0] = State::of(moments, {key_of(run.lowest.value(), run.saw_nan),
                                   key_of(run.highest.value(), run.saw_nan)});
  }
};

}  // namespace

Kernels moments_and_bounds_kernels(const Request& request) {
  using Plain = JointReader<Reading::every>;
  Kernels kernels = kernels_of<Plain>(DType::float32, request);
  follow_filter(kernels, request);
  for (const Wanted& wanted : request.wanted) {
    if (!wanted.row->is_extreme) {
      kernels.add_result(DType::float64, finish_of_moments<Moments<false>>(wanted.row->finisher));
    } else {
      kernels.add_result(DType::float64,
                         seeks_least(*wanted.row)
                             ? kFinishWith<Bounds<double>, finish_bound<double, 0>>
                             : kFinishWith<Bounds<double>, finish_bound<double, 1>>,
                         Plain::kLowest);
    }
  }
  kernels.find_excursions = &find_excursions<Moments<false>, doubts_of_moments<float>>;
  kernels.second_loops = kLoops<JointReader<Reading::careful>>;
  return kernels;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
