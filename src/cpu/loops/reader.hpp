#pragma once

// A *reader* absorbs a short run of element vectors in registers, in whatever form is fastest and
// still within the error bound, and then closes the run into states:
//
//   using State = ...;  using Element = ...;  using Run = ...;
//   static constexpr std::size_t kLanes;     // elements in one step
//   static constexpr std::size_t kMaxSteps;  // the longest run
//   explicit Reader(const Constants&);
//   auto read(const std::byte*) const;
//   auto without_first(x, std::size_t lanes) const;  // makes those lanes count for nothing
//   Run start() const;
//   void absorb(Run&, x, std::size_t step) const;
//   void close(const Run&, const Positions&, State::Vector* parts) const;  // lanes in order

#include <algorithm>

#include "algebra/math.hpp"
#include "cpu/loops/states.hpp"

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

/// What most readers leave as it is.
struct ReaderDefaults {
  /// The elements are read twice: first by `survey(run, x)`, after which `prepare(run)` is called.
  static constexpr bool kSurveys = false;
  /// A run begins with `start(x)`, where x is one of its steps.
  static constexpr bool kPeeks = false;
  /// Closing costs so much that a column's run should wait in its states' memory from one group of
  /// rows to the next: `park(run, states, index)`, `unpark(states, index)`, `set_steps(run,
  /// steps)`.
  static constexpr bool kParks = false;
  /// It also reads beside each element, as a `PairedReader`.
  static constexpr bool kPaired = false;
  /// `settled(state)` says that no further element can change a row's result.
  static constexpr bool kSettles = false;
  /// If not 0, `consolidate(run)` is called after each this many steps, if more follow.
  static constexpr std::size_t kConsolidatesEvery = 0;
  /// Rows of fewer steps than this are transposed.
  static constexpr std::size_t kShortRowSteps = 2;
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

  explicit PairedReader(const Constants& constants) : to_beside(constants.to_beside) {}

  [[nodiscard]] HWY_INLINE const std::byte* beside(const std::byte* from) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the two lie in different objects.
    return reinterpret_cast<const std::byte*>(reinterpret_cast<std::uintptr_t>(from) + to_beside);
  }

  std::uintptr_t to_beside;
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

/// Keeps memory busy while a kernel reads from a buffer, or in an order that the hardware cannot
/// foresee: for each byte that the kernel takes, it prefetches one, from `kStreams` places in turn.
template <std::size_t kStreams>
class Lookahead {
 public:
  explicit Lookahead(Upcoming upcoming) : next_(upcoming.address), spacing_(upcoming.spacing) {}

  HWY_INLINE void advance(std::size_t bytes) {
    if (next_ == 0) return;
    for (owed_ += static_cast<std::ptrdiff_t>(bytes); owed_ > 0;
         owed_ -= 64 * kStreams, next_ += 64) {
      TENFOLD_UNROLL
      for (std::size_t stream = 0; stream < kStreams; ++stream) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch(reinterpret_cast<const void*>(next_ + stream * spacing_), 0, 2);
      }
    }
  }

 private:
  std::uintptr_t next_;
  std::size_t spacing_;
  std::ptrdiff_t owed_ = 0;
};

/// The elements of `kRuns` runs that advance together.
template <std::size_t kRuns>
struct Walk {
  const std::byte* data;
  std::ptrdiff_t run_stride;
  std::ptrdiff_t step_stride;
  std::size_t steps;
  /// If not 0, one more step lies this many lanes before where it would, and skips those lanes.
  std::size_t overlap = 0;
  /// If not 0, the runs that follow lie this many bytes on. A survey leaves memory idle while its
  /// elements are absorbed, and they are fetched in that time.
  std::size_t to_next = 0;
};

template <bool kSurveying, class Reader, class X>
HWY_INLINE void show(const Reader& reader, typename Reader::Run& run, X x, std::size_t step) {
  if constexpr (kSurveying) {
    reader.survey(run, x);
  } else {
    reader.absorb(run, x, step);
  }
}

template <bool kSurveying, class Reader, std::size_t kRuns>
HWY_INLINE void show_all(const Reader& reader, const Walk<kRuns>& walk,
                         typename Reader::Run (&runs)[kRuns]) {
  const std::byte* at = walk.data;
  for (std::size_t step = 0;;) {
    constexpr std::size_t kEvery = kSurveying ? 0 : Reader::kConsolidatesEvery;
    const std::size_t end = kEvery == 0 ? walk.steps : std::min(walk.steps, step + kEvery);
    const bool full = end - step == kEvery;
    for (; step < end; ++step, at += walk.step_stride) {
      TENFOLD_UNROLL
      for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{kRuns}; ++i) {
        const std::byte* from = at + i * walk.run_stride;
        if (Reader::kSurveys && !kSurveying && walk.to_next != 0) {
          const std::uintptr_t next = reinterpret_cast<std::uintptr_t>(from) + walk.to_next;
          // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the input.
          __builtin_prefetch(reinterpret_cast<const void*>(next));
        }
        show<kSurveying>(reader, runs[i], reader.read(from), step);
      }
    }
    if (kEvery == 0 || !full || (step == walk.steps && walk.overlap == 0)) break;
    if constexpr (kEvery != 0) {
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < kRuns; ++i) reader.consolidate(runs[i]);
    }
  }
  if (walk.overlap == 0) return;
  at -= walk.overlap * sizeof(typename Reader::Element);
  TENFOLD_UNROLL
  for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{kRuns}; ++i) {
    const auto x = reader.without_first(reader.read(at + i * walk.run_stride), walk.overlap);
    show<kSurveying>(reader, runs[i], x, walk.steps);
  }
}

template <class Reader, std::size_t kRuns>
HWY_INLINE void start_runs(const Reader& reader, const Walk<kRuns>& walk,
                           typename Reader::Run (&runs)[kRuns]) {
  TENFOLD_UNROLL
  for (std::ptrdiff_t i = 0; i < std::ptrdiff_t{kRuns}; ++i) {
    if constexpr (Reader::kPeeks) {
      const std::size_t back =
          walk.steps == 0 ? walk.overlap * sizeof(typename Reader::Element) : 0;
      runs[i] = reader.start(reader.read(walk.data + i * walk.run_stride - back));
    } else {
      runs[i] = reader.start();
    }
  }
}

/// The inner loop of every kernel.
template <class Reader, std::size_t kRuns>
HWY_INLINE void read_runs(const Reader& reader, const Walk<kRuns>& walk,
                          typename Reader::Run (&runs)[kRuns]) {
  start_runs(reader, walk, runs);
  if constexpr (Reader::kSurveys) {
    show_all<true>(reader, walk, runs);
    TENFOLD_UNROLL
    for (std::size_t i = 0; i < kRuns; ++i) reader.prepare(runs[i]);
  }
  show_all<false>(reader, walk, runs);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
