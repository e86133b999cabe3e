#pragma once

// A *reader* absorbs a short run of element vectors in registers, in whatever form is fastest and
// still within the error bound, and then closes the run into states:
//
//   using State = ...;  using Element = ...;  using Run = ...;
//   static constexpr std::size_t kLanes;  // elements in one step
//   explicit Reader(const Constants&);
//   auto read(const std::byte*) const;
//   auto without_first(x, std::size_t lanes) const;  // makes those lanes count for nothing
//   Run start() const;
//   void absorb(Run&, x, std::size_t step) const;
//   void close(const Run&, const Positions&, State::Vector* parts) const;  // lanes in order

#include <algorithm>

#include "algebra/math.hpp"
#include "cpu/loops/states.hpp"
#include "plan/caches.hpp"
#include "plan/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Where a run's elements lie along the reduced axis. Only the arg ops ask.
struct Positions {
  std::int64_t first;
  std::uint32_t per_step;
  /// In a row, lanes count on from the step's position, and the last step is pulled back to here.
  bool in_row;
  std::int64_t last_step = 0;
};

/// No run has more steps. So their number fits in 16 bits, and a sum of 16-bit terms in 32.
inline constexpr std::size_t kLongestRun = 1U << 14U;

/// What most readers leave as it is.
struct ReaderDefaults {
  /// The most steps in a run. A reader lowers it to keep its error bound, or to keep in range.
  static constexpr std::size_t kMaxSteps = kLongestRun;
  /// The elements are read twice: first by `survey(run, x)`, after which `prepare(run)` is called.
  static constexpr bool kSurveys = false;
  /// It guesses something of a run's elements. Unless the runs `are_ordinary`, it is asked to
  /// `accept` each. If any lane has `misguessed(run)`, they are read once more, after `retry(run,
  /// before)`.
  static constexpr bool kGuesses = false;
  /// A run begins with `start(x)`, where x is one of its steps.
  static constexpr bool kPeeks = false;
  /// Closing costs so much that a column's run should wait in its states' memory from one group of
  /// rows to the next: `park(run, states, index)`, `unpark(states, index)`, `set_steps(run,
  /// steps)`.
  static constexpr bool kParks = false;
  /// It also reads beside each element: `read(from, beside)`.
  static constexpr bool kPaired = false;
  /// `settled(state)` says that no further element can change a row's result.
  static constexpr bool kSettles = false;
  /// If not 0, `consolidate(run)` is called after each this many steps, if more follow.
  static constexpr std::size_t kConsolidatesEvery = 0;
  /// Its arithmetic rounds, so the lane that each element of a row goes to affects the bits.
  static constexpr bool kRounds = false;
  /// Rows are transposed if they would take fewer steps than this with vectors of 32 bytes.
  static constexpr std::size_t kShortRowSteps = 2;
  /// How many rows of tall columns are read together. More pay only if closing a run is costly.
  static constexpr std::size_t kColumnStreams = tuning::kColumnStreams;
  /// How many runs fit in the registers.
  static constexpr std::size_t kRunsAtOnce = 4;
  /// Adjacent vectors that the kernel for short columns takes together.
  static constexpr std::size_t kShortColumnRuns = 4;

  /// Right for an op on which seeing an element twice has no effect.
  template <class X>
  [[nodiscard]] HWY_INLINE X without_first(X x, std::size_t /*lanes*/) const {
    return x;
  }
};

struct PairedReader : ReaderDefaults {
  static constexpr bool kPaired = true;
};

/// `one` is an opaque 1: a fused multiply-add has the bits of an addition, and leaves the adders
/// free for conversions.
template <Map kMap, class V>
HWY_INLINE V add_mapped(V sum, V x, V one) {
  if constexpr (kMap == Map::square) return mul_add(x, x, sum);
  if constexpr (kMap == Map::absolute) x = magnitude(x);
  return HWY_NATIVE_FMA ? mul_add(x, one, sum) : sum + x;
}

/// What a second pass multiplies each element by.
HWY_INLINE Vec<double> scale_of(const Constants& constants) {
  return power_of_two(splat<double>(-constants.exponent));
}

/// The `without_first` of a sum: a term of 0 counts for nothing.
template <class V>
HWY_INLINE V with_zeros_first(V terms, std::size_t lanes) {
  return hn::IfThenZeroElse(first_lanes<LaneOf<V>>(lanes), terms);
}

/// Sets the first `lanes` of several vectors of doubles to `value`.
template <std::size_t kVectors>
HWY_INLINE Planes<double, kVectors> with_first_lanes(Planes<double, kVectors> x, std::size_t lanes,
                                                     double value) {
  TENFOLD_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) {
    const std::size_t here = lanes - std::min(lanes, v * kLanesOf<double>);
    x.plane[v] = hn::IfThenElse(first_lanes<double>(here), splat(value), x.plane[v]);
  }
  return x;
}

/// How many state vectors a run closes into.
template <class Reader>
inline constexpr std::size_t kPartsOf = Reader::kLanes / kStateLanes<typename Reader::State>;

template <class Reader>
inline constexpr std::size_t kStepBytes = Reader::kLanes * sizeof(typename Reader::Element);

/// `Loops::short_row`.
template <class Reader>
inline constexpr std::size_t kShortRow =
    Reader::kShortRowSteps * Reader::kLanes * 32 / kVectorBytes;

/// From a place in a line of `bytes` to the one to prefetch, when the next line lies `stride` on,
/// and so many streams are read together.
HWY_INLINE std::ptrdiff_t distance_ahead(std::size_t streams, std::size_t bytes,
                                         std::ptrdiff_t stride) {
  const auto [running, broken] = plan::ahead_in_each_of(streams);
  if (bytes >= std::size_t{8} * broken || stride == static_cast<std::ptrdiff_t>(bytes))
    return running;
  return ((broken - 1) / static_cast<std::uint32_t>(bytes) + 1) * stride;
}

/// Where the steps of some runs lie.
struct StepAddresses {
  const std::byte* data = nullptr;
  std::ptrdiff_t stream_stride = 0;
  std::ptrdiff_t step_stride = 0;
  /// All ones if the runs of a stream follow each other, and 0 if they all read one place.
  std::size_t advance_bits = ~std::size_t{0};

  [[nodiscard]] HWY_INLINE const std::byte* at(std::size_t stream, std::size_t bytes) const {
    return data + static_cast<std::ptrdiff_t>(stream) * stream_stride + (bytes & advance_bits);
  }
};

inline StepAddresses steps_of(const Companion& beside, const std::byte* data,
                              std::ptrdiff_t stream_stride, std::ptrdiff_t step_stride) {
  return {data, stream_stride, step_stride, beside.advances ? ~std::size_t{0} : 0};
}

/// The elements of runs that advance together: `kAbreast` adjacent ones in each of `kStreams`.
/// With `kHops`, each step lies in another stream from memory, as the rows of a column do.
template <std::size_t kStreams, std::size_t kAbreast, bool kHops = false>
struct Walk {
  static constexpr std::size_t kRuns = kStreams * kAbreast;

  StepAddresses elements;
  std::size_t steps;
  /// What to prefetch as each step is absorbed.
  StepAddresses upcoming;
  StepAddresses beside = {};
  /// If not 0, one more step lies this many lanes before where it would, and skips those lanes.
  std::size_t overlap = 0;

  HWY_INLINE void advance() {
    elements.data += elements.step_stride;
    upcoming.data += upcoming.step_stride;
    beside.data += beside.step_stride;
    // Otherwise the compiler works out every step's address ahead, and spills them all.
    if constexpr (kHops) asm("" : "+r"(elements.data), "+r"(upcoming.data));
  }
  HWY_INLINE void pull_back(std::size_t bytes) {
    elements.data -= bytes;
    if (beside.data != nullptr) beside.data -= bytes & beside.advance_bits;
  }
  template <class Reader>
  [[nodiscard]] HWY_INLINE auto read(const Reader& reader, std::size_t run) const {
    const std::size_t bytes = run % kAbreast * kStepBytes<Reader>;
    if constexpr (Reader::kPaired) {
      return reader.read(elements.at(run / kAbreast, bytes), beside.at(run / kAbreast, bytes));
    } else {
      return reader.read(elements.at(run / kAbreast, bytes));
    }
  }
};

template <bool kSurveying, class Reader, class X>
HWY_INLINE void feed(const Reader& reader, typename Reader::Run& run, X x, std::size_t step) {
  if constexpr (kSurveying) {
    reader.survey(run, x);
  } else {
    reader.absorb(run, x, step);
  }
}

/// Each stream from memory has a load instruction of its own, so the steps of a walk that hops are
/// unrolled. A CPU predicts the next address of each instruction. One that hopped from row to row
/// would have it fetch the rows after the last, which halves the speed of a Zen 5. No CPU that has
/// only the baseline is known to gain, so its loops stay small.
template <bool kSurveying, class Reader, bool kHops>
constexpr std::size_t steps_unrolled() {
  const bool meets_memory = kSurveying == Reader::kSurveys;
  if (!kHops || !meets_memory || !HWY_NATIVE_FMA) return 1;
  if (kSurveying || Reader::kConsolidatesEvery == 0) return tuning::kColumnStreams;
  return std::min(Reader::kConsolidatesEvery, tuning::kColumnStreams);
}

template <bool kSurveying, class Reader, std::size_t kStreams, std::size_t kAbreast, bool kHops>
HWY_INLINE void feed_runs(const Reader& reader, Walk<kStreams, kAbreast, kHops> walk,
                          typename Reader::Run* runs) {
  constexpr std::size_t kUnrolled = steps_unrolled<kSurveying, Reader, kHops>();
  for (std::size_t step = 0;;) {
    constexpr std::size_t kEvery = kSurveying ? 0 : Reader::kConsolidatesEvery;
    const std::size_t end = kEvery == 0 ? walk.steps : std::min(walk.steps, step + kEvery);
    const bool full = end - step == kEvery;
    while (step < end) {
      TENFOLD_UNROLL
      for (std::size_t copy = 0; copy < kUnrolled; ++copy) {
        TENFOLD_UNROLL
        for (std::size_t i = 0; i < walk.kRuns; ++i) {
          const std::size_t bytes = i % kAbreast * kStepBytes<Reader>;
          // After a survey, memory would lie idle while the elements are absorbed.
          if (!kSurveying && bytes % tuning::kLineBytes == 0)
            prefetch(walk.upcoming.at(i / kAbreast, bytes), 0);
          feed<kSurveying>(reader, runs[i], walk.read(reader, i), step);
        }
        walk.advance();
        if (++step == end) break;
      }
    }
    if (kEvery == 0 || !full || (step == walk.steps && walk.overlap == 0)) break;
    if constexpr (kEvery != 0) {
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < walk.kRuns; ++i) reader.consolidate(runs[i]);
    }
  }
  if (walk.overlap == 0) return;
  walk.pull_back(walk.overlap * sizeof(typename Reader::Element));
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < walk.kRuns; ++i) {
    std::size_t seen = walk.overlap;
    if constexpr (kAbreast > 1)
      seen = std::min(seen - std::min(seen, i % kAbreast * Reader::kLanes), Reader::kLanes);
    feed<kSurveying>(reader, runs[i], reader.without_first(walk.read(reader, i), seen), walk.steps);
  }
}

template <class Reader, class AnyWalk>
HWY_INLINE void start_runs(const Reader& reader, AnyWalk walk, typename Reader::Run* runs) {
  if (Reader::kPeeks && walk.steps == 0)
    walk.pull_back(walk.overlap * sizeof(typename Reader::Element));
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < AnyWalk::kRuns; ++i) {
    if constexpr (Reader::kPeeks) {
      runs[i] = reader.start(walk.read(reader, i));
    } else {
      runs[i] = reader.start();
    }
  }
}

/// The inner loop of every kernel. `before(i)` makes run i anew, as it was before the walk.
template <class Reader, class AnyWalk, class Before>
HWY_INLINE void extend_runs(const Reader& reader, const AnyWalk& walk, typename Reader::Run* runs,
                            const Before& before) {
  if constexpr (Reader::kSurveys) {
    feed_runs<true>(reader, walk, runs);
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < AnyWalk::kRuns; ++i) reader.prepare(runs[i]);
  }
  if constexpr (Reader::kGuesses) {
    for (bool is_retry = false;; is_retry = true) {
      feed_runs<false>(reader, walk, runs);
      if (HWY_LIKELY(!is_retry && reader.are_ordinary({runs, AnyWalk::kRuns}))) return;
      auto misguessed = no_lanes<double>();
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < AnyWalk::kRuns; ++i) {
        misguessed = either(misguessed, reader.misguessed(runs[i]));
        reader.accept(runs[i]);
      }
      if (is_retry || hn::AllFalse(Tag<double>(), misguessed)) return;
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < AnyWalk::kRuns; ++i) reader.retry(runs[i], before(i));
    }
  } else {
    feed_runs<false>(reader, walk, runs);
  }
}

template <class Reader, class AnyWalk>
HWY_INLINE void read_runs(const Reader& reader, const AnyWalk& walk, typename Reader::Run* runs) {
  start_runs(reader, walk, runs);
  extend_runs(reader, walk, runs, [&](auto /*run*/) TENFOLD_LAMBDA { return reader.start(); });
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
