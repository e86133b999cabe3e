#pragma once

// The loops of a fold that have a series in each lane.

#include "cpu/loops/fold_steps.hpp"
#include "plan/series_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// The states that a panel's lanes go on from, and where they leave theirs.
struct LaneStates {
  States from;
  States to;
};

/// Prefetches for the lanes from `lane` on of one row after another, `kVectors` of them at a time.
/// Where memory runs along each lane instead, the rows of a square take its lanes in turn.
template <std::size_t kVectors, std::size_t kSize>
class Prefetcher {
 public:
  HWY_INLINE Prefetcher(const Upcoming& upcoming, std::size_t lane)
      : upcoming_(upcoming),
        start_(displaced(upcoming.data, static_cast<std::ptrdiff_t>(lane) * upcoming.lane_stride)),
        within_(std::abs(upcoming.row_stride) < std::abs(upcoming.lane_stride) ? kLanesInALine - 1
                                                                               : 0) {}

  HWY_INLINE void operator()(std::size_t number) const {
    const std::ptrdiff_t row = upcoming_.first_row + static_cast<std::ptrdiff_t>(number);
    const std::byte* first = displaced(
        start_, (row & within_) * upcoming_.lane_stride + (row & ~within_) * upcoming_.row_stride);
    TENFOLD_UNROLL
    for (std::ptrdiff_t lane = 0; lane < kWidth; lane += kLanesInALine)
      prefetch(first, lane * upcoming_.lane_stride);
  }

 private:
  static constexpr std::ptrdiff_t kWidth = kVectors * kLanesOf<double>;
  static constexpr std::ptrdiff_t kLanesInALine =
      std::min<std::ptrdiff_t>(kWidth, kMaxVectorBytes / kSize);

  Upcoming upcoming_;
  const std::byte* start_;
  std::ptrdiff_t within_;
};

template <class Fold, Variant kVariant>
struct PanelLoops {
  using Steps = FoldSteps<Fold, kVariant>;
  using State = typename Steps::State;
  using Vector = typename Steps::Vector;
  static constexpr std::size_t kLanes = Steps::kLanes;
  static constexpr std::size_t kSize = sizeof(typename Steps::Element);
  /// So many chains are under way at once, with their states in registers.
  static constexpr std::size_t kVectors = !Steps::kIsUsual ? 1 : Steps::kPlanes <= 3 ? 4 : 2;
  static constexpr std::size_t kWidth = kVectors * kLanes;

  /// Calls `step(state, row, its number, lane)` for each vector, and `start(number)`, which
  /// `make_start(lane)` gives, before each row of a few vectors.
  template <bool kBackward, class MakeStart, class Step>
  static HWY_INLINE void walk(const Panel& panel, const LaneStates& lanes,
                              const MakeStart& make_start, const Step& step) {
    for (std::size_t lane = 0; lane < panel.width; lane += kWidth) {
      // The last lanes may fill only some of the vectors. Each test of that is well predicted.
      const auto has = [left = panel.width - lane](std::size_t v) {
        return v * kLanes < kFoldLanes || HWY_LIKELY(v * kLanes < left);
      };
      Vector states[kVectors];
      TENFOLD_UNROLL
      for (std::size_t v = 0; v < kVectors; ++v) {
        Steps::assign(states[v], State::identity());
        if (lanes.from.data != nullptr && has(v))
          Steps::assign(states[v], load_states<State>(lanes.from, lane + v * kLanes));
      }
      const Prefetcher<kVectors, kSize> look_ahead(panel.upcoming, lane);
      const Prefetcher<kVectors, kSize> look_beside(panel.upcoming_second, lane);
      const auto start = make_start(lane);
      for (std::size_t done = 0, end_of_period = panel.period - 1; done < panel.rows; ++done) {
        const std::size_t number = kBackward ? panel.rows - 1 - done : done;
        const auto row = static_cast<std::ptrdiff_t>(number);
        const auto in = [](const Strip& strip, std::ptrdiff_t at) {
          return strip.data + at * strip.row_stride;
        };
        PanelRow own(panel, row);
        if (Steps::kReadsPlaces && panel.list != nullptr) own.place += panel.list[row];
        if (panel.is_listed) {
          own.elements = in(panel.elements, panel.list[row]);
          const std::byte* next =
              in(panel.elements, panel.list[row + tuning::kListedRowsAhead]) + lane * kSize;
          // A row need not start a cache line, and so may end in one more.
          TENFOLD_UNROLL
          for (std::size_t at = 0; at < kWidth * kSize + kMaxVectorBytes; at += kMaxVectorBytes)
            prefetch(next, static_cast<std::ptrdiff_t>(std::min(at, kWidth * kSize - 1)));
        } else {
          look_ahead(number);
          if (Steps::kReadsSecond && panel.upcoming_second.data != nullptr) look_beside(number);
        }
        start(number);
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < kVectors; ++v) {
          if (has(v)) step(states[v], own, number, lane + v * kLanes);
        }
        if (done != end_of_period) continue;
        end_of_period += panel.period;
        TENFOLD_UNROLL
        for (Vector& state : states) Steps::assign(state, State::identity());
      }
      TENFOLD_UNROLL
      for (std::size_t v = 0; v < kVectors; ++v) {
        if (has(v)) store_states<State>(states[v], lanes.to, lane + v * kLanes);
      }
    }
  }

  static constexpr auto kNoStart = [](std::size_t) { return [](std::size_t) {}; };

  static HWY_NOINLINE void absorb(const Panel& given, const FoldConstants& constants,
                                  const LaneStates& lanes) {
    const Panel panel = given;
    const Steps steps(constants);
    walk<false>(panel, LaneStates(lanes), kNoStart,
                [&](Vector& state, const PanelRow& row, std::size_t, std::size_t lane)
                    TENFOLD_LAMBDA { steps.absorb(state, row, lane, panel.lane_step); });
  }

  static HWY_NOINLINE void retrace(const Panel& given, const FoldConstants& constants,
                                   const LaneStates& lanes, States trail) {
    const Panel panel = given;
    const Steps steps(constants);
    walk<true>(panel, LaneStates(lanes), kNoStart,
               [&](Vector& state, const PanelRow& row, std::size_t number, std::size_t lane)
                   TENFOLD_LAMBDA {
                     store_states<State>(state, trail, number * panel.width + lane);
                     steps.absorb(state, row, lane, panel.lane_step);
                   });
  }

  static HWY_NOINLINE void scan(const Panel& given, const FoldConstants& constants,
                                const LaneStates& lanes, const Emission& given_emission) {
    const Panel panel = given;
    const Steps steps(constants);
    const Emission emission = given_emission;
    walk<false>(
        panel, LaneStates(lanes),
        [&](std::size_t lane)
            TENFOLD_LAMBDA { return Prefetcher<kVectors, kSize>(emission.upcoming, lane); },
        [&](Vector& state, const PanelRow& row, std::size_t number,
            std::size_t lane) TENFOLD_LAMBDA {
          steps.absorb(state, row, lane, panel.lane_step);
          Vector whole;
          Steps::assign(whole, state);
          if (!Steps::kDecays && emission.before.data != nullptr) {
            const Vector before =
                load_states<State>(emission.before, number * emission.before_pitch + lane);
            Steps::assign(whole, State::merge(before, state));
          }
          steps.write(whole,
                      emission.results + static_cast<std::ptrdiff_t>(number) * emission.row_stride,
                      lane);
        });
  }

  static HWY_NOINLINE void absorb_rows(const Panel& given, const FoldConstants& constants,
                                       const std::uint64_t* slots, States table,
                                       std::size_t pitch) {
    const Panel panel = given;
    const Steps steps(constants);
    const std::byte* upcoming = panel.upcoming.data;
    for (std::size_t number = 0; number < panel.rows; ++number) {
      const PanelRow row(panel, static_cast<std::ptrdiff_t>(number));
      const std::size_t first = slots[number] * pitch;
      for (std::size_t lane = 0; lane < panel.width; lane += kLanes) {
        prefetch(upcoming, static_cast<std::ptrdiff_t>(lane) * panel.upcoming.lane_stride);
        Vector state;
        Steps::assign(state, load_states<State>(table, first + lane));
        steps.absorb(state, row, lane, 0);
        store_states<State>(state, table, first + lane);
      }
      upcoming = displaced(upcoming, panel.upcoming.row_stride);
    }
  }

  static bool any_too_few(States states, std::size_t count, const FoldConstants& constants,
                          double highest_lacking_count) {
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Vector state = load_states<State>(states, i);
      auto lacks = State::count(state) <= splat(highest_lacking_count);
      if constexpr (requires { &Fold::weight_of; }) {
        lacks = Fold::weight_of(state) <= splat(highest_lacking_count);
      } else if constexpr (Steps::kReadsSecond && kIsFloat<typename Steps::Lane> &&
                           !Steps::kDecays) {
        using Inner = typename Steps::Inner;
        if (constants.adds_second) lacks = Inner::is_empty(part_of<Inner>(state));
      }
      if (!hn::AllFalse(Tag<double>(),
                        both(lacks, first_lanes<double>(std::min(count - i, kLanes)))))
        return true;
    }
    return false;
  }

  static HWY_NOINLINE void finish(States states, std::size_t count, const FoldConstants& constants,
                                  std::byte* results) {
    const Steps steps(constants);
    for (std::size_t i = 0; i < count; i += kLanes)
      steps.write(load_states<State>(states, i), results, i);
  }
};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
