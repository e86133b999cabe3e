#pragma once

// Makes the loops of cpu/fold_loops.hpp for any fold of the algebra.

#include "algebra/exact_folds.hpp"
#include "cpu/loops/fold_windows.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// The folds that have loops of their own for the usual calls. Every variant gives the same bits.
template <class Fold>
inline constexpr bool kIsCommon =
    HWY_NATIVE_FMA &&
    (std::is_same_v<Fold, TotalFold<Total, float>> ||
     std::is_same_v<Fold, TotalFold<RunningTotal, double>> || std::is_same_v<Fold, WrappingFold> ||
     std::is_same_v<Fold, ExtremeFold<std::int64_t>> || std::is_same_v<Fold, ExtremeFold<float>> ||
     std::is_same_v<Fold, ExtremeFold<double>> || std::is_same_v<Fold, MomentFold<float>> ||
     std::is_same_v<Fold, MomentFold<double>> || std::is_same_v<Fold, TickFold> ||
     std::is_same_v<Fold, EndFold<double>> ||
     std::is_same_v<Fold, SlidingMeanFold<CompensatedTotal, false>> ||
     std::is_same_v<Fold, CertifiedFold<double>> || std::is_same_v<Fold, SplitFold<float>> ||
     std::is_same_v<Fold, SplitFold<double>>);

/// The usual sums of groups and segments are exact, and so do not come to these totals.
template <class Fold>
inline constexpr bool kIsRareInSets =
    std::is_same_v<Fold, EndFold<double>> || std::is_same_v<Fold, TotalFold<Total, float>> ||
    std::is_same_v<Fold, TotalFold<RunningTotal, double>>;

template <class Fold>
struct FoldRunner {
  using Steps = FoldSteps<Fold, Variant::any>;
  using Element = typename Fold::Element;

  /// Calls `run.operator()<variant>()` with the best variant for the panel.
  template <bool kIsForSets = false, class Run>
  static HWY_INLINE void in_best_variant(const Panel& panel, const FoldConstants& constants,
                                         const Run& run) {
    if constexpr (kIsCommon<Fold> && !(kIsForSets && kIsRareInSets<Fold>)) {
      if (Steps::is_usual(panel, constants)) {
        if constexpr (!std::is_same_v<Fold, WrappingFold>) {
          if (constants.skips_nan) return run.template operator()<Variant::usual_without_nan>();
        }
        return run.template operator()<Variant::usual>();
      }
    }
    run.template operator()<Variant::any>();
  }

  static void absorb(const Panel& panel, const FoldConstants& constants, States from, States to) {
    in_best_variant(panel, constants, [&]<Variant kVariant>() {
      absorb_panel<Fold, kVariant>(panel, constants, {from, to});
    });
  }
  static void retrace(const Panel& panel, const FoldConstants& constants, States from, States to,
                      States trail) {
    in_best_variant(panel, constants, [&]<Variant kVariant>() {
      PanelLoops<Fold, kVariant>::retrace(panel, constants, {from, to}, trail);
    });
  }
  static void scan(const Panel& panel, const FoldConstants& constants, States from, States to,
                   const Emission& emission) {
    if (constants.has_initial_term)
      return PanelLoops<Fold, Variant::any>::scan(panel, constants, {from, to}, emission);
    in_best_variant(panel, constants, [&]<Variant kVariant>() {
      PanelLoops<Fold, kVariant>::scan(panel, constants, {from, to}, emission);
    });
  }
  static void absorb_rows(const Panel& panel, const FoldConstants& constants,
                          const std::uint64_t* slots, States table, std::size_t pitch) {
    in_best_variant<true>(panel, constants, [&]<Variant kVariant>() {
      PanelLoops<Fold, kVariant>::absorb_rows(panel, constants, slots, table, pitch);
    });
  }
  static void absorb_each(const Panel& panel, const FoldConstants& constants,
                          const std::uint64_t* slots, Cells cells) {
    in_best_variant<true>(panel, constants, [&]<Variant kVariant>() {
      if constexpr (Steps::kMustNotRound) {
        LineLoops<Fold, kVariant>::add_each(panel, constants, slots, cells);
      } else {
        LineLoops<Fold, kVariant>::absorb_each(panel, constants, slots, cells);
      }
    });
  }
  static void absorb_runs(const Panel& panel, const FoldConstants& constants, const Runs& runs,
                          Cells cells) {
    in_best_variant<true>(panel, constants, [&]<Variant kVariant>() {
      LineLoops<Fold, kVariant>::absorb_runs(panel, constants, runs, cells);
    });
  }

  static void split_ranges(const Panel& panel, const FoldConstants& constants, Ranges& ranges,
                           States suffixes, States prefixes) {
    in_best_variant(panel, constants, [&]<Variant kVariant>() {
      WindowLoops<Fold, kVariant>::split_ranges(panel, constants, ranges, suffixes, prefixes);
    });
  }

  static void extend(const Panel& panel, const FoldConstants& constants, States from, States to,
                     States whole) {
    in_best_variant(panel, constants, [&]<Variant kVariant>() {
      WindowLoops<Fold, kVariant>::extend(panel, constants, from, to, whole);
    });
  }
  static void finish(States states, std::size_t count, const FoldConstants& constants,
                     std::byte* results) {
    if constexpr (kIsCommon<Fold> && Steps::kSlides) {
      if (Steps::is_usual({}, constants) && !constants.has_initial_term && !constants.skips_nan)
        return PanelLoops<Fold, Variant::usual>::finish(states, count, constants, results);
    }
    PanelLoops<Fold, Variant::any>::finish(states, count, constants, results);
  }

  static FoldLoops loops(const FoldRequest& request, bool is_costly = false) {
    using Result = LaneOf<decltype(Fold::finish(Fold::State::identity(), splat(0.0), {}))>;
    const OpRow& row = *request.row;
    FoldConstants constants = {{settings_of(row, request.input, request.output)}};
    constants.map = row.map;
    constants.accumulator = row.accumulator;
    constants.adds_second = is_weighted(row);
    constants.ticks = request.ticks;
    if (request.ticks != Ticks::none) {
      constants.skips_nan = row.elements == Elements::not_nan;
      constants.key_offset = seeks_least(row) ? 0 : 1;
    }
    if (row.map == Map::absolute) constants.value_bits >>= 1U;
    constants.result = request.output == DType::float32 && kIsFloat<Result> ? DType::float32
                       : is_float(request.output)                           ? DType::float64
                                                                            : DType::int64;
    FoldLoops loops = {
        .element = !kIsFloat<Element>     ? widest_like(request.input)
                   : sizeof(Element) == 4 ? DType::float32
                                          : DType::float64,
        .second_element = kIsFloat<Element> ? DType::float64 : widest_like(request.input),
        .planes = Steps::kPlanes,
        .reads_places = Steps::kReadsPlaces,
        .tells_misfits = Steps::kTellsMisfits && !kIsFloat<Result>,
        .is_costly = is_costly,
        .must_not_round = Steps::kMustNotRound,
        .is_rough = std::is_same_v<Element, float> && kIsFloat<typename Steps::Lane> &&
                    !Steps::kMustNotRound,
        .count_plane = Steps::kHasCount ? 0 : Steps::kPlanes - 1,
        .constants = constants,
        .clear = &clear_states<typename Steps::State>,
        .merge = &merge_states<typename Steps::State>,
        .any_too_few = &PanelLoops<Fold, Variant::any>::any_too_few,
        .finish = &finish,
        .absorb = &absorb,
        .chain = &LineLoops<Fold, Variant::any>::chain};
    if constexpr (Steps::kSlides) loops.scan = &scan;
    if constexpr (Steps::kDecays) {
      loops.restart = &WindowLoops<Fold, Variant::any>::restart;
    } else if constexpr (Steps::kSlides) {
      loops.retrace = &retrace;
      loops.split_ranges = &split_ranges;
      loops.extend = &extend;
      loops.slide_states = &WindowLoops<Fold, Variant::any>::slide_states;
    }
    if constexpr (Steps::kServesSets) {
      loops.absorb_rows = &absorb_rows;
      loops.absorb_each = &absorb_each;
      loops.absorb_runs = &absorb_runs;
    }
    return loops;
  }
};

template <class Plain, class Scaling>
void scale_states(States from, std::size_t count, const FoldConstants& /*constants*/, States to) {
  using Before = FoldSteps<Plain, Variant::any>;
  using After = FoldSteps<Scaling, Variant::any>;
  for (std::size_t i = 0; i < count; i += Before::kLanes) {
    const auto plain = load_states<typename Before::State>(from, i);
    const auto inner = Scaling::from_plain(part_of<typename Plain::State>(plain));
    if constexpr (After::kHasCount) {
      store_states<typename After::State>(inner, to, i);
    } else {
      store_states<typename After::State>(After::State::of(inner, Before::State::count(plain)), to,
                                          i);
    }
  }
}

/// The plain fold, or the one that scales if float64 elements need it and it is asked for.
template <class Plain, class Scaling>
FoldLoops loops_in_range(const FoldRequest& request, bool is_wide, bool is_costly) {
  if (is_wide && request.scales) return FoldRunner<Scaling>::loops(request, is_costly);
  FoldLoops loops = FoldRunner<Plain>::loops(request, is_costly);
  loops.may_leave_range = is_wide;
  if constexpr (requires(const typename Plain::State::Vector& state) {
                  Scaling::from_plain(state);
                }) {
    if (is_wide) loops.to_scaled = &scale_states<Plain, Scaling>;
  }
  return loops;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
