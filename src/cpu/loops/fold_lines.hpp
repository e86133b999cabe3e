#pragma once

// The loops of a fold that read along one series, and leave their states in cells.

#include <algorithm>
#include <bit>

#include "cpu/loops/fold_blocks.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// A term meets 64 additions in such a run, which keeps a variance well within its bound.
inline constexpr std::size_t kLongestCentredRun = 64 * kFoldLanes;

/// Adds up `term(x)` for the elements of a run, in logical lanes, and gives every lane the totals.
template <class Element, std::size_t kTerms, class Term>
HWY_INLINE Planes<double, kTerms> totals_of_run(const std::byte* elements, std::size_t count,
                                                Vec<double> centre, const Term& term) {
  constexpr std::size_t kLanes = kLanesOf<double>;
  constexpr std::size_t kVectors = kVectorsPerLogical;
  Vec<double> totals[kTerms][kVectors];
  TENFOLD_UNROLL
  for (std::size_t i = 0; i < kTerms * kVectors; ++i)
    totals[i / kVectors][i % kVectors] = splat(0.0);
  const auto add = [&](std::size_t first, bool is_part) TENFOLD_LAMBDA {
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      const std::size_t lane = first + v * kLanes;
      auto x = load_doubles<Element>(elements + lane * sizeof(Element));
      if (is_part)
        x = choose(first_lanes<double>(std::min(count - std::min(lane, count), kLanes)), x, centre);
      TENFOLD_UNROLL
      for (std::size_t t = 0; t < kTerms; ++t) totals[t][v] = totals[t][v] + term(t, x - centre);
    }
  };
  std::size_t first = 0;
  for (; first + kVectors * kLanes <= count; first += kVectors * kLanes) add(first, false);
  if (first < count) add(first, true);
  Planes<double, kTerms> found;
  TENFOLD_UNROLL
  for (std::size_t t = 0; t < kTerms; ++t) {
    double lanes[kVectors * kLanes];
    TENFOLD_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) to_array(totals[t][v], lanes + v * kLanes);
    TENFOLD_UNROLL
    for (std::size_t half = kVectors * kLanes / 2; half > 0; half /= 2) {
      TENFOLD_UNROLL
      for (std::size_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
    }
    found.plane[t] = splat(lanes[0]);
  }
  return found;
}

/// Reads a run twice: for a centre that is nearer its mean than any element, and for the deviations
/// from that. This is several times as fast as a merge for each element.
template <class Element, class Vector>
HWY_INLINE bool moments_of_run(const std::byte* elements, std::size_t count, Vector& found) {
  const auto size = splat(static_cast<double>(static_cast<std::int64_t>(count)));
  const auto first = splat<double>(read_element<Element>(elements));
  const auto power = [](std::size_t term, Vec<double> d)
                         TENFOLD_LAMBDA { return term == 0 ? d : d * d; };
  const auto centre =
      first + totals_of_run<Element, 1>(elements, count, first, power).plane[0] / size;
  const auto sums = totals_of_run<Element, 2>(elements, count, centre, power);
  const auto rest = sums.plane[0] / size;
  const TwoDoubles mean = two_sum(centre, rest);
  found = MomentsOf<Element>::of(size, mean.high, mean.low, sums.plane[1] - sums.plane[0] * rest);
  const double squares = hn::GetLane(sums.plane[1]);
  const double middle = std::abs(hn::GetLane(centre));
  return squares < 0x1p900 && middle < 0x1p450 && (squares > 0x1p-600 || middle > 0x1p-300);
}

template <class Fold, Variant kVariant>
struct LineLoops {
  using Steps = FoldSteps<Fold, kVariant>;
  using State = typename Steps::State;
  using Vector = typename Steps::Vector;
  using Element = typename Steps::Element;
  using Value = typename Steps::Value;
  static constexpr std::size_t kLanes = Steps::kLanes;
  static constexpr std::size_t kPlanes = Steps::kPlanes;
  static constexpr std::size_t kLogicalLanes = kVectorsPerLogical * kLanes;

  /// A large merge is compiled once for all the places that reach it once in a run.
  static HWY_NOINLINE void merge_out_of_line(Vector& into, const Vector& from) {
    into = State::merge(into, from);
  }
  static HWY_INLINE void merge_into(Vector& into, const Vector& from) {
    if constexpr (kPlanes <= 3 || Steps::kIsUsual)
      return Steps::assign(into, State::merge(into, from));
    Vector both[2] = {into, from};
    merge_out_of_line(both[0], both[1]);
    Steps::assign(into, both[0]);
  }

  static void chain(States states, std::size_t count, Cells carry) {
    Vector running = Steps::load_cell(carry, 0);
    for (std::size_t i = 0; i < count; ++i) {
      const Vector own = Steps::load_cell(cells_of(states), i);
      Steps::store_cell(running, cells_of(states), i);
      merge_into(running, own);
    }
    Steps::store_cell(running, carry, 0);
  }

  /// Asks for what is needed some way after `kCount` elements from number i on.
  template <std::size_t kCount>
  static HWY_INLINE void prefetch_for(const Panel& panel, std::size_t i, const std::uint64_t* slots,
                                      const Cells& cells, const FoldConstants& constants) {
    const auto at = static_cast<std::ptrdiff_t>(i);
    prefetch(panel.elements.data, (at + tuning::kLabelPiece / 4) * std::ptrdiff_t{sizeof(Element)});
    prefetch(panel.upcoming.data, at * panel.upcoming.lane_stride);
    if (constants.spare_slot * cells.cell_bytes <= tuning::kCachedTableBytes) return;
    TENFOLD_UNROLL
    for (std::size_t j = 0; j < kCount; ++j) {
      const std::byte* cell = cells.at(slots[i + j + tuning::kCellsAhead], 0);
      prefetch(cell, 0);
      if (!std::has_single_bit(kPlanes)) prefetch(cell, 8 * kPlanes - 1);
    }
  }

  static HWY_NOINLINE void absorb_each(const Panel& given, const FoldConstants& constants,
                                       const std::uint64_t* slots, Cells table) {
    const Panel panel = given;
    const Steps steps(constants);
    const Cells cells = {table.data, 8 * kPlanes, 8};
    const PanelRow row(panel, 0);
    const auto absorb = [&](std::size_t i, std::uint64_t slot) TENFOLD_LAMBDA {
      Item<Value> item = steps.template item_at<true>(row, i);
      item.place = splat(panel.first_place + static_cast<std::int64_t>(i));
      if constexpr (requires { &Fold::has_values; }) {
        if (steps.constants.skips_nan && !in_all_lanes<Value>(steps.has_values(item))) return;
      } else if (steps.constants.skips_nan) {
        const auto x = read_element<Element>(row.elements + i * sizeof(Element));
        // NOLINTNEXTLINE(misc-redundant-expression)
        const bool counts = kIsFloat<Element> ? x == x : x != static_cast<Element>(kNotATime);
        slot = counts ? slot : steps.constants.spare_slot;
      }
      if (!Steps::kIsUsual && panel.mask.data != nullptr && panel.mask.data[i] == std::byte{0})
        return;
      Steps::store_cell(steps.with(Steps::load_cell(cells, slot), item), cells, slot);
    };
    constexpr std::size_t kAtOnce =
        Steps::kIsUsual && (kPlanes <= 3 || !Steps::kSlides) ? kFoldLanes : 1;
    std::size_t i = 0;
    for (; i + kAtOnce <= panel.width; i += kAtOnce) {
      prefetch_for<kAtOnce>(panel, i, slots, cells, steps.constants);
      std::uint64_t own[kAtOnce];
      TENFOLD_UNROLL
      for (std::size_t j = 0; j < kAtOnce; ++j) own[j] = in_register(slots[i + j]);
      TENFOLD_UNROLL
      for (std::size_t j = 0; j < kAtOnce; ++j) absorb(i + j, own[j]);
    }
    for (; kAtOnce > 1 && i < panel.width; ++i) absorb(i, slots[i]);
  }

  /// `absorb_each` for states whose planes are just added. Elements are lifted as whole vectors,
  /// and each then takes one addition for its whole cell, or two.
  static HWY_NOINLINE void add_each(const Panel& given, const FoldConstants& constants,
                                    const std::uint64_t* slots, Cells table) {
    const Panel panel = given;
    const Steps steps(constants);
    const Cells cells = {table.data, 8 * kPlanes, 8};
    const PanelRow row(panel, 0);
    constexpr std::size_t kTogether = kPlanes / 2 * 2;
    const hn::CappedTag<double, kTogether> part;
    const auto add = [&]<bool kIsPart>(std::size_t first, std::size_t count) TENFOLD_LAMBDA {
      double terms[kFoldLanes * kTogether];
      double counts[kFoldLanes];
      TENFOLD_UNROLL
      for (std::size_t lane = 0; lane < kFoldLanes; lane += kLanes) {
        // Adding to -0 changes nothing, so the compiler drops it.
        Vector own;
        for (auto& plane : own.plane) plane = splat(-0.0);
        steps.template absorb<kIsPart>(
            own, row, first + lane, 1,
            first_lanes<double>(std::min(count - std::min(lane, count), kLanes)));
        const auto* planes = own.plane;
        if constexpr (kTogether == 4) {
          hn::StoreInterleaved4(planes[0], planes[1], planes[2], planes[3], Tag<double>(),
                                terms + 4 * lane);
        } else {
          hn::StoreInterleaved2(planes[0], planes[1], Tag<double>(), terms + 2 * lane);
          to_array(planes[2], counts + lane);
        }
      }
      std::uint64_t own[kFoldLanes];
      TENFOLD_UNROLL
      for (std::size_t j = 0; j < kFoldLanes; ++j) own[j] = in_register(slots[first + j]);
      TENFOLD_UNROLL
      for (std::size_t j = 0; j < count; ++j) {
        auto* cell = reinterpret_cast<double*>(cells.at(own[j], 0));
        for (std::size_t p = 0; p < kTogether; p += hn::MaxLanes(part))
          hn::StoreU(hn::LoadU(part, cell + p) + hn::LoadU(part, terms + j * kTogether + p), part,
                     cell + p);
        if constexpr (kTogether < kPlanes) cell[kTogether] += counts[j];
      }
    };
    std::size_t i = 0;
    for (; i + kFoldLanes <= panel.width; i += kFoldLanes) {
      prefetch_for<kFoldLanes>(panel, i, slots, cells, steps.constants);
      add.template operator()<false>(i, kFoldLanes);
    }
    if (i < panel.width) add.template operator()<true>(i, panel.width - i);
  }

  /// Leaves the merge of all the lanes in the first.
  template <std::size_t kBytes = kVectorBytes / 2>
  static HWY_INLINE void merge_lanes(Vector& state) {
    Vector other;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p)
      other.plane[p] = bring_forward<kBytes>(state.plane[p]);
    merge_into(state, other);
    if constexpr (kBytes > 8) merge_lanes<kBytes / 2>(state);
  }

  /// A block's sums need no more lanes to keep the CPU busy, and pay from two rows on.
  static constexpr std::size_t kRunLanes = Steps::kHasBlocks ? kFoldLanes : kFastLanes;
  static constexpr std::size_t kLongRun = (Steps::kHasBlocks ? 2 : 8) * kRunLanes;

  /// A long run is read as rows of a panel, so that several chains are under way at once.
  static HWY_NOINLINE void absorb_long_run(const Panel& line, std::size_t first, std::size_t rows,
                                           const FoldConstants& constants, States states) {
    const auto from = [first](const Strip& strip, std::size_t size) -> Strip {
      if (strip.data == nullptr) return {};
      return {strip.data + first * size, static_cast<std::ptrdiff_t>(kRunLanes * size), true};
    };
    Panel panel = {rows,
                   kRunLanes,
                   from(line.elements, Steps::size_of_operand(constants, 0)),
                   from(line.mask, 1),
                   from(line.second, Steps::size_of_operand(constants, 1)),
                   from(line.weights, Steps::size_of_operand(constants, 2))};
    panel.first_place = line.first_place + static_cast<std::int64_t>(first);
    panel.row_step = kRunLanes;
    panel.lane_step = 1;
    panel.upcoming = {displaced(panel.elements.data, tuning::kRunAheadBytes),
                      panel.elements.row_stride, sizeof(Element)};
    absorb_panel<Fold, kVariant>(panel, constants, {{}, states});
  }

  static constexpr bool kHasMoments = std::is_base_of_v<MomentsOf<Element>, State>;

  /// The moments of a run, by `moments_of_run`. It returns false, having changed nothing, if an
  /// element is not finite or is too near the ends of the range.
  static HWY_NOINLINE bool absorb_moments(const std::byte* elements, std::size_t count,
                                          const Cells& cells, std::size_t cell, bool replaces) {
    Vector whole = replaces ? State::identity() : Steps::load_cell(cells, cell);
    for (std::size_t first = 0; first < count; first += kLongestCentredRun) {
      typename MomentsOf<Element>::Vector found;
      if (!moments_of_run<Element>(elements + first * sizeof(Element),
                                   std::min(count - first, kLongestCentredRun), found))
        return false;
      Vector part;
      if constexpr (requires { State::kExponent; }) {
        part = State::at(found, splat(0.0));
      } else {
        part = found;
      }
      merge_into(whole, part);
    }
    Steps::store_cell(whole, cells, cell);
    return true;
  }

  static HWY_NOINLINE void absorb_runs(const Panel& panel, const FoldConstants& constants,
                                       const Runs& given, Cells cells) {
    const Steps steps(constants);
    const Runs runs = given;
    const PanelRow row(panel, 0);
    for (std::size_t run = 0; run < runs.count; ++run) {
      auto next = static_cast<std::size_t>(runs.starts[run] - runs.origin);
      const auto end = static_cast<std::size_t>(runs.starts[run + 1] - runs.origin);
      Vector lanes[kVectorsPerLogical];
      TENFOLD_UNROLL
      for (Vector& each : lanes) Steps::assign(each, State::identity());
      if (runs.slots == nullptr && end - next <= tuning::kShortRun) {
        // Only the first lane is kept.
        for (; next < end; ++next) steps.absorb(lanes[0], row, next, 1);
        Steps::store_cell(lanes[0], cells, run);
        continue;
      }
      if constexpr (kHasMoments) {
        if (row.mask == nullptr && end - next >= 2 * kFoldLanes &&
            absorb_moments(row.elements + next * sizeof(Element), end - next, cells,
                           runs.slots != nullptr ? runs.slots[run] : run, runs.slots == nullptr))
          continue;
      }
      if (HWY_UNLIKELY(end - next >= kLongRun)) {
        const std::size_t rows = (end - next) / kRunLanes;
        alignas(kMaxVectorBytes) std::byte room[kPlanes * kRunLanes * 8];
        const States states = {room, kRunLanes * 8};
        absorb_long_run(panel, next, rows, constants, states);
        for (std::size_t lane = 0; lane < kRunLanes; lane += kLogicalLanes) {
          TENFOLD_UNROLL
          for (std::size_t v = 0; v < kVectorsPerLogical; ++v)
            merge_into(lanes[v], load_states<State>(states, lane + v * kLanes));
        }
        next += rows * kRunLanes;
      }
      for (; next < end; next += kLogicalLanes) {
        prefetch(row.elements + next * sizeof(Element), tuning::kRunAheadBytes);
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < kVectorsPerLogical; ++v) {
          const std::size_t lane = next + v * kLanes;
          steps.template absorb<true>(
              lanes[v], row, lane, 1,
              first_lanes<Value>(std::min(end - std::min(lane, end), kLanes)));
        }
      }
      TENFOLD_UNROLL
      for (std::size_t half = kVectorsPerLogical / 2; half > 0; half /= 2) {
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < half; ++v) merge_into(lanes[v], lanes[v + half]);
      }
      merge_lanes(lanes[0]);
      const std::size_t cell = runs.slots != nullptr ? runs.slots[run] : run;
      if (runs.slots != nullptr) {
        Vector earlier = Steps::load_cell(cells, cell);
        merge_into(earlier, lanes[0]);
        Steps::assign(lanes[0], earlier);
      }
      Steps::store_cell(lanes[0], cells, cell);
    }
  }
};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
