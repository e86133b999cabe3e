// The states that an accumulator holds of what the readers find, and the loops that merge and
// finish them. They are stored, so a change to any of them needs a new version of the stored form.

#include "algebra/certified_total.hpp"
#include "algebra/checked_integers.hpp"
#include "algebra/exact_moments.hpp"
#include "algebra/exponentials.hpp"
#include "algebra/extremes.hpp"
#include "algebra/products.hpp"
#include "algebra/scaled.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/loops/results.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

template <class State, auto kLift>
void lift_states(States states, std::size_t count, const Constants& given) {
  const Constants constants = given;
  for (std::size_t i = 0; i < count; i += kStateLanes<State>)
    store_states<State>(kLift(load_states<State>(states, i), constants), states, i);
}

/// A chunk gives every plane of the state, as `dtype`.
template <class State>
StreamKernels held_as(const Request& request, DType dtype) {
  static constexpr StateLoops kLoops = {sizeof(typename State::Lane), State::Vector::kPlanes,
                                        &clear_states<State>, &merge_states<Tidied<State>>,
                                        nullptr};
  StreamKernels kernels = {{.state = &kLoops, .constants = constants_of(request)}};
  kernels.chunk_planes = State::Vector::kPlanes;
  kernels.chunk_dtypes = {dtype, dtype};
  return kernels;
}

template <class State>
StreamKernels total_stream(const Request& request) {
  StreamKernels kernels = held_as<State>(request, DType::float64);
  kernels.add_result(DType::float64, kFinishWith<State, finish_total<State>>);
  return kernels;
}

StreamKernels total_stream_of(const Request& request) {
  using Inner = CompensatedTotal;
  if (request.input != DType::float64) return total_stream<Inner>(request);
  return request.row->map == Map::square
             ? total_stream<Scaled<Inner, kExponentOfSquares, 2>>(request)
             : total_stream<Scaled<Inner, kExponentOfSums>>(request);
}

/// The pair of an exact sum, and for a mean its count. algebra/spills.hpp has the rest.
template <bool kCounts>
using HeldPair = std::conditional_t<kCounts, CountedTotal<CompensatedTotal>, CompensatedTotal>;

template <class Any>
HWY_INLINE CertifiedTotal::Vector certified_pair(const Any& state) {
  return {state.plane[0], state.plane[1], splat(0.0)};
}

template <bool kCounts>
std::size_t merge_pairs(States into, States from, std::size_t count, std::uint32_t* left) {
  using State = HeldPair<kCounts>;
  std::size_t found = 0;
  for (std::size_t i = 0; i < count; i += kLanesOf<double>) {
    auto own = load_states<State>(into, i);
    const auto other = load_states<State>(from, i);
    const auto merged = CertifiedTotal::merge(certified_pair(own), certified_pair(other));
    const auto is_whole = CertifiedTotal::is_whole(merged, own.plane[0], other.plane[0]);
    const auto tidy = tidied({merged.plane[0], merged.plane[1]});
    own.plane[0] = choose(is_whole, canonical(tidy.high), own.plane[0]);
    own.plane[1] = choose(is_whole, tidy.low, own.plane[1]);
    if constexpr (kCounts) own.plane[2] = own.plane[2] + other.plane[2];
    store_states<State>(own, into, i);
    if (HWY_LIKELY(in_all_lanes<double>(is_whole))) continue;
    double marks[kLanesOf<double>];
    to_array(zero_unless(is_whole, splat(1.0)), marks);
    for (std::size_t lane = 0; lane < std::min(kLanesOf<double>, count - i); ++lane) {
      if (marks[lane] == 0) left[found++] = static_cast<std::uint32_t>(i + lane);
    }
  }
  return found;
}

template <bool kCounts>
HWY_INLINE Vec<double> finish_pair(const typename HeldPair<kCounts>::Vector& state,
                                   const Settings& settings) {
  return round_once<kCounts>(certified_pair(state), count_of<HeldPair<kCounts>>(state, settings),
                             settings.result_bytes < 8);
}

template <bool kCounts>
StreamKernels exact_stream(const Request& request) {
  using State = HeldPair<kCounts>;
  static constexpr StateLoops kLoops = {sizeof(double), State::Vector::kPlanes,
                                        &clear_states<State>, nullptr, nullptr};
  StreamKernels kernels = {{.state = &kLoops, .constants = constants_of(request)}};
  kernels.chunk_planes = State::Vector::kPlanes;
  kernels.chunk_dtypes = {DType::float64, DType::float64};
  kernels.merge_pairs = &merge_pairs<kCounts>;
  kernels.add_result(DType::float64, kFinishWith<State, finish_pair<kCounts>>);
  if constexpr (kCounts) kernels.any_too_few = &any_too_few<State>;
  return kernels;
}

template <class State>
StreamKernels integer_stream(const Request& request) {
  StreamKernels kernels = held_as<State>(request, DType::int64);
  kernels.add_result(DType::int64, &copy_plane);
  if constexpr (!std::is_same_v<State, WrappingTotal>) {
    if (request.overflow != Overflow::wraps) kernels.any_overflow = &any_overflow<State>;
  }
  return kernels;
}

StreamKernels product_stream(const Request& request) {
  StreamKernels kernels = held_as<ScaledProduct>(request, DType::float64);
  kernels.add_result(DType::float64, kFinishWith<ScaledProduct, finish_product>);
  return kernels;
}

using PreciseExpSum = ExpSum<true>;

HWY_INLINE PreciseExpSum::Vector lift_exp_sum(const PreciseExpSum::Vector& chunk,
                                              const Constants& /*constants*/) {
  return PreciseExpSum::from_ratio(chunk.plane[0], chunk.plane[1]);
}

StreamKernels exp_stream(const Request& request) {
  StreamKernels kernels = held_as<PreciseExpSum>(request, DType::float64);
  kernels.chunk_planes = 2;
  kernels.lift = &lift_states<PreciseExpSum, lift_exp_sum>;
  kernels.add_result(DType::float64, kFinishWith<PreciseExpSum, finish_logsumexp<true>>);
  return kernels;
}

using ScaledMoments = Scaled<Moments<true>, kExponentOfSquares>;

/// An empty set must not raise the exponent of what it merges with.
HWY_INLINE ScaledMoments::Vector lift_moments(const ScaledMoments::Vector& chunk,
                                              const Constants& /*constants*/) {
  return ScaledMoments::at(
      part_of<Moments<true>>(chunk),
      choose(ScaledMoments::count(chunk) == splat(0.0),
             ScaledMoments::exponent(ScaledMoments::identity()), ScaledMoments::exponent(chunk)));
}

template <class State>
StreamKernels moment_stream(const Request& request) {
  StreamKernels kernels = held_as<State>(request, DType::float64);
  if constexpr (std::is_same_v<State, ScaledMoments>)
    kernels.lift = &lift_states<State, lift_moments>;
  add_results_of_moments<State>(kernels, request);
  kernels.any_too_few = &any_too_few<State>;
  return kernels;
}

/// An op with one extreme holds it as both bounds, which then also tell an empty set.
template <class Value, std::size_t kResults>
HWY_INLINE Planes<std::int64_t, 2> lift_bounds(const Planes<std::int64_t, 2>& chunk,
                                               const Constants& constants) {
  const Planes<std::int64_t, 2> keys = {key_of_bits<Value>(chunk.plane[0], constants),
                                        key_of_bits<Value>(chunk.plane[kResults - 1], constants)};
  if (!constants.skips_nan) return keys;
  return empty_where<Bounds<Value>>(keys.plane[0] == splat(kHighestKey<std::int64_t>), keys);
}

/// The identity of integers is that of the result's type, not that of the keys.
template <std::size_t kPlane>
HWY_INLINE Vec<std::int64_t> finish_integer_bound(const Planes<std::int64_t, 2>& state,
                                                  const Constants& constants) {
  const auto identity = kPlane == 0 ? splat_bits<std::int64_t>(constants.range.highest)
                                    : splat(constants.range.lowest);
  return choose(Bounds<std::int64_t>::is_empty(state), identity,
                finish_bound<std::int64_t, kPlane>(state, constants));
}

template <class Value>
StreamKernels bounds_stream(const Request& request, DType dtype) {
  using State = Bounds<Value>;
  StreamKernels kernels = held_as<State>(request, dtype);
  kernels.constants.order_flip = order_flip_for(false, dtype);
  kernels.chunk_planes = request.wanted.size();
  kernels.lift = kernels.chunk_planes == 1 ? &lift_states<State, lift_bounds<Value, 1>>
                                           : &lift_states<State, lift_bounds<Value, 2>>;
  kernels.any_too_few = &any_too_few<State>;
  for (const Wanted& wanted : request.wanted) {
    const bool least = seeks_least(*wanted.row);
    if constexpr (kIsFloat<Value>) {
      kernels.add_result(dtype, wanted.row->map == Map::absolute
                                    ? kFinishWith<State, finish_magnitude<Value>>
                                : least ? kFinishWith<State, finish_bound<Value, 0>>
                                        : kFinishWith<State, finish_bound<Value, 1>>);
    } else {
      kernels.add_result(dtype, least ? kFinishWith<State, finish_integer_bound<0>>
                                      : kFinishWith<State, finish_integer_bound<1>>);
    }
  }
  return kernels;
}

/// A chunk gives the index, which is negative for none, and the element.
template <class State, class Value>
HWY_INLINE Planes<std::int64_t, 2> lift_winner(const Planes<std::int64_t, 2>& chunk,
                                               const Constants& constants) {
  return empty_where<State>(chunk.plane[0] < splat(std::int64_t{0}),
                            {chunk.plane[0], tying_key_of_bits<Value>(chunk.plane[1], constants)});
}

template <class Value, bool kLast>
StreamKernels winner_stream(const Request& request) {
  using State = Winner<std::int64_t, kLast, kLast && kIsFloat<Value>>;
  const DType dtype = widest_like(request.input);
  StreamKernels kernels = held_as<State>(request, dtype);
  kernels.constants.order_flip = order_flip_for(seeks_least(*request.row), dtype);
  kernels.chunk_dtypes[0] = DType::int64;
  kernels.lift = &lift_states<State, lift_winner<State, Value>>;
  kernels.any_too_few = &any_too_few<State>;
  if (request.wanted.size() == 2)
    kernels.add_result(dtype, kFinishWith<State, finish_winner<Value>>);
  kernels.add_result(DType::int64, &copy_plane);
  return kernels;
}

HWY_INLINE Planes<Word, 1> lift_all(const Planes<Word, 1>& chunk, const Constants& /*constants*/) {
  return {chunk.plane[0] ^ splat(Word{1})};
}

template <bool kAll>
StreamKernels truth_stream(const Request& request) {
  using State = Witnessed<Word>;
  StreamKernels kernels = held_as<State>(request, DType::uint64);
  if (kAll) kernels.lift = &lift_states<State, lift_all>;
  kernels.add_result(DType::uint64, kFinishWith<State, finish_truth<Word, kAll>>);
  return kernels;
}

}  // namespace

StreamKernels stream_kernels(const Request& request) {
  const OpRow& row = *request.row;
  const bool gives_float = is_float(request.output());
  switch (row.accumulator) {
    case AccumulatorKind::sum:
      if (row.result == ResultRule::count) return integer_stream<WrappingTotal>(request);
      if (!gives_float) return integer_stream<CheckedTotal>(request);
      if (!rounds_once(row)) return total_stream_of(request);
      return row.finisher == Finisher::divide_by_count ? exact_stream<true>(request)
                                                       : exact_stream<false>(request);
    case AccumulatorKind::product:
      return gives_float ? product_stream(request) : integer_stream<CheckedProduct>(request);
    case AccumulatorKind::minimum:
    case AccumulatorKind::maximum:
      return gives_float ? bounds_stream<double>(request, DType::float64)
                         : bounds_stream<std::int64_t>(request, widest_like(request.input));
    case AccumulatorKind::exp_sum:
      return exp_stream(request);
    case AccumulatorKind::all:
      return truth_stream<true>(request);
    case AccumulatorKind::any:
      return truth_stream<false>(request);
    case AccumulatorKind::moments:
      if (request.input == DType::int64) return moment_stream<ExactMoments<true>>(request);
      if (request.input == DType::uint64) return moment_stream<ExactMoments<false>>(request);
      return request.input == DType::float64 ? moment_stream<ScaledMoments>(request)
                                             : moment_stream<Moments<true>>(request);
    // The arg ops are left, since a statistic without a reader is held as its fold's state.
    default:
      break;
  }
  if (is_float(request.input))
    return request.last ? winner_stream<double, true>(request)
                        : winner_stream<double, false>(request);
  return request.last ? winner_stream<std::int64_t, true>(request)
                      : winner_stream<std::int64_t, false>(request);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
