#pragma once

// The loops of cpu/fold_loops.hpp, for any fold of the algebra.

#include <algorithm>

#include "algebra/folds.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/loops/states.hpp"
#include "plan/series_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Where one row of a block lies.
struct BlockRow {
  const std::byte* elements;
  const std::byte* mask;
  const std::byte* weights;
  std::int64_t place;
  const std::byte* upcoming;
};

HWY_INLINE BlockRow row_in(const Block& block, std::size_t number) {
  constexpr std::ptrdiff_t kLanes = kLanesOf<double>;
  const auto row = static_cast<std::ptrdiff_t>(number);
  const auto in = [](const Strip& strip, std::ptrdiff_t at) {
    return strip.data + at * strip.row_stride;
  };
  const std::int64_t listed = block.list != nullptr ? block.list[row] : 0;
  BlockRow found = {in(block.elements, block.is_listed ? listed : row), in(block.mask, row),
                    in(block.weights, row), block.first_place + row * block.row_step + listed,
                    block.upcoming};
  const std::ptrdiff_t next = block.first_upcoming_row + row;
  if (block.is_listed) {
    found.upcoming = in(block.elements, block.list[row + tuning::kListedRowsAhead]);
  } else if (std::abs(block.upcoming_row_stride) < std::abs(block.upcoming_lane_stride)) {
    // Memory runs along each lane, so the rows of a square take its lanes in turn.
    found.upcoming = displaced(block.upcoming, (next & (kLanes - 1)) * block.upcoming_lane_stride +
                                                   (next & -kLanes) * block.upcoming_row_stride);
  } else {
    found.upcoming = displaced(block.upcoming, next * block.upcoming_row_stride);
  }
  return found;
}

template <class Fold>
struct FoldRunner {
  using Inner = typename Fold::State;
  using Element = typename Fold::Element;
  using Value = std::conditional_t<kIsFloat<Element>, double, Element>;
  static constexpr bool kHasCount =
      requires(const typename Inner::Vector& state) { Inner::count(state); };
  static constexpr bool kIsWeighted = requires { Fold::kIsWeighted; };
  static constexpr bool kReadsPlaces = requires { Fold::kReadsPlaces; };
  using State = std::conditional_t<kHasCount, Inner, Counted<Inner>>;
  using Vector = typename State::Vector;
  using Lane = typename State::Lane;
  static constexpr std::size_t kPlanes = Vector::kPlanes;
  static constexpr std::size_t kLanes = kLanesOf<Lane>;

  static HWY_INLINE Vector lifted(const Item<Value>& item, const FoldConstants& constants) {
    if constexpr (kHasCount) {
      return Fold::lift(item, constants);
    } else {
      return State::of(Fold::lift(item, constants), splat(1.0));
    }
  }

  /// Merges the elements from `lane` on into `state`, in the lanes where they count.
  template <bool kFilters>
  static HWY_INLINE Vector absorbed(const Vector& state, const Block& block, const BlockRow& row,
                                    std::size_t lane, const FoldConstants& constants,
                                    Mask<Value> counts = first_lanes<Value>(kLanes)) {
    Item<Value> item = {widen<Value>(load<Element, kLanes>(row.elements + lane * sizeof(Element))),
                        splat(0.0), splat(std::int64_t{0})};
    if constexpr (kIsWeighted) item.weight = load<double>(row.weights + lane * sizeof(double));
    if constexpr (kReadsPlaces) {
      const auto lanes = as<Word>(hn::Iota(Tag<std::int64_t>(), static_cast<std::int64_t>(lane)));
      item.place = splat(row.place) +
                   as<std::int64_t>(multiply_wrapping(lanes, splat<Word>(block.lane_step)));
    }
    if constexpr (!kFilters) return State::merge(state, lifted(item, constants));

    if (block.mask.data != nullptr) {
      const auto flags = widen<Word>(load<std::uint8_t, kLanes>(row.mask + lane));
      counts = hn::AndNot(mask_for<Value>(flags == splat(Word{0})), counts);
    }
    if constexpr (kIsFloat<Element>) {
      if (constants.skips_nan) counts = both(counts, item.x == item.x);
    }
    // What is hidden must not raise a flag, or send a merge the slow way.
    item.x = zero_unless(counts, item.x);
    item.weight = zero_unless(mask_for<double>(counts), item.weight);
    Vector merged = State::merge(state, lifted(item, constants));
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p)
      merged.plane[p] = choose(mask_for<Lane>(counts), merged.plane[p], state.plane[p]);
    return merged;
  }

  static HWY_INLINE void write(const Vector& state, const FoldConstants& constants,
                               std::byte* results, std::size_t lane) {
    const auto count = State::count(state);
    const auto found = Fold::finish(part_of<Inner>(state), count, constants);
    auto bits = as<double>(found);
    if constexpr (!kIsFloat<LaneOf<decltype(found)>>) {
      if (constants.result == DType::float64) bits = to_double(found);
    }
    bits = choose(count < splat(constants.least_count), splat_bits<double>(constants.fill), bits);
    if (constants.result == DType::float32) {
      store(hn::DemoteTo(hn::Rebind<float, Tag<double>>(), bits), results + lane * sizeof(float));
    } else {
      store(bits, results + lane * sizeof(double));
    }
  }

  static void finish(States states, std::size_t count, const FoldConstants& given,
                     std::byte* results) {
    const FoldConstants constants = given;
    for (std::size_t i = 0; i < count; i += kLanes)
      write(load_states<State>(states, i), constants, results, i);
  }

  /// Calls `step(state, row, its number, lane)` for each vector. It takes a few rows at a time, so
  /// that a state is stored seldom, and yet the chains of neighbouring vectors overlap.
  template <bool kBackward, class Step>
  static HWY_INLINE void walk(const Block& block, States from, States to, const Step& step) {
    constexpr std::size_t kRowsAtOnce = 4;
    for (std::size_t done = 0; done < block.rows; done += kRowsAtOnce, from = to) {
      const std::size_t count = std::min(kRowsAtOnce, block.rows - done);
      const auto number = [&](std::size_t i) {
        return kBackward ? block.rows - 1 - done - i : done + i;
      };
      BlockRow rows[kRowsAtOnce];
      for (std::size_t i = 0; i < count; ++i) rows[i] = row_in(block, number(i));
      for (std::size_t lane = 0; lane < block.width; lane += kLanes) {
        Vector state = from.data != nullptr ? load_states<State>(from, lane) : State::identity();
        const std::ptrdiff_t ahead = static_cast<std::ptrdiff_t>(lane) * block.upcoming_lane_stride;
        _Pragma("GCC unroll 1") for (std::size_t i = 0; i < count; ++i) {
          prefetch(rows[i].upcoming, ahead);
          step(state, rows[i], number(i), lane);
        }
        store_states<State>(state, to, lane);
      }
    }
  }

  static HWY_NOINLINE void absorb(const Block& given_block, const FoldConstants& given, States from,
                                  States to) {
    const Block block = given_block;
    const FoldConstants constants = given;
    walk<false>(block, from, to,
                [&](Vector& state, const BlockRow& row, std::size_t, std::size_t lane)
                    HWY_ATTR { state = absorbed<true>(state, block, row, lane, constants); });
  }

  static void retrace(const Block& given_block, const FoldConstants& given, States from, States to,
                      States trail) {
    const Block block = given_block;
    const FoldConstants constants = given;
    walk<true>(block, from, to,
               [&](Vector& state, const BlockRow& row, std::size_t number, std::size_t lane)
                   HWY_ATTR {
                     store_states<State>(state, trail, number * block.width + lane);
                     state = absorbed<true>(state, block, row, lane, constants);
                   });
  }

  static void scan(const Block& given_block, const FoldConstants& given, States from, States to,
                   const Emission& given_emission) {
    const Block block = given_block;
    const FoldConstants constants = given;
    const Emission emission = given_emission;
    walk<false>(
        block, from, to,
        [&](Vector& state, const BlockRow& row, std::size_t number, std::size_t lane) HWY_ATTR {
          state = absorbed<true>(state, block, row, lane, constants);
          Vector whole = state;
          if (emission.before.data != nullptr) {
            whole = State::merge(
                load_states<State>(emission.before, number * emission.before_pitch + lane), state);
          }
          write(whole, constants,
                emission.results + static_cast<std::ptrdiff_t>(number) * emission.row_stride, lane);
        });
  }

  /// Every lane gets the cell.
  static HWY_INLINE Vector load_cell(const Cells& cells, std::size_t cell) {
    Vector state;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p)
      state.plane[p] = splat(read_element<Lane>(cells.at(cell, p)));
    return state;
  }

  static HWY_INLINE void store_cell(const Vector& state, const Cells& cells, std::size_t cell) {
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p)
      write_element(hn::GetLane(state.plane[p]), cells.at(cell, p));
  }

  static void chain(States states, std::size_t count, Cells carry) {
    Vector running = load_cell(carry, 0);
    for (std::size_t i = 0; i < count; ++i) {
      const Vector own = load_cell(cells_of(states), i);
      store_cell(running, cells_of(states), i);
      running = State::merge(running, own);
    }
    store_cell(running, carry, 0);
  }

  static void absorb_each(const Block& given_block, const FoldConstants& given,
                          const std::uint64_t* slots, Cells table) {
    const Block block = given_block;
    const FoldConstants constants = given;
    const Cells cells = {table.data, 8 * kPlanes, 8};
    for (std::size_t i = 0; i < block.width; ++i) {
      const auto at = static_cast<std::ptrdiff_t>(i);
      if (i % kFoldLanes == 0) {
        prefetch(block.elements.data, (at + tuning::kLabelPiece) * std::ptrdiff_t{sizeof(Element)});
        prefetch(block.upcoming, at * block.upcoming_lane_stride);
      }
      const auto x = read_element<Element>(block.elements.data + i * sizeof(Element));
      if (block.mask.data != nullptr && block.mask.data[i] == std::byte{0}) continue;
      if (constants.skips_nan && x != x) continue;  // NOLINT(misc-redundant-expression)
      Item<Value> item = {splat(static_cast<Value>(x)), splat(0.0), splat(block.first_place + at)};
      if constexpr (kIsWeighted)
        item.weight = splat(read_element<double>(block.weights.data + i * sizeof(double)));
      const std::uint64_t slot = slots[i];
      store_cell(State::merge(load_cell(cells, slot), lifted(item, constants)), cells, slot);
    }
  }

  /// Leaves the merge of all the lanes in the first.
  template <std::size_t kBytes = kVectorBytes / 2>
  static HWY_INLINE Vector folded(const Vector& state) {
    Vector other;
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p)
      other.plane[p] = bring_forward<kBytes>(state.plane[p]);
    const Vector merged = merge_seldom(state, other);
    if constexpr (kBytes == sizeof(Lane)) {
      return merged;
    } else {
      return folded<kBytes / 2>(merged);
    }
  }

  /// A large merge is compiled once for all the places that reach it once in a run.
  static HWY_NOINLINE void merge_apart(Vector& into, const Vector& from) {
    into = State::merge(into, from);
  }
  static HWY_INLINE Vector merge_seldom(Vector a, const Vector& b) {
    if constexpr (kPlanes <= 3) return State::merge(a, b);
    merge_apart(a, b);
    return a;
  }

  static constexpr std::size_t kLogicalLanes = kVectorsPerLogical * kLanes;
  /// A long run is read as rows of this many, so that several chains are under way at once.
  static constexpr std::size_t kRunWidth = 4 * kFoldLanes;

  static HWY_NOINLINE void absorb_long_run(const Block& line, std::size_t first, std::size_t rows,
                                           const FoldConstants& constants, Vector* lanes) {
    const auto from = [first](const Strip& strip, std::size_t size) -> Strip {
      if (strip.data == nullptr) return {};
      return {strip.data + first * size, static_cast<std::ptrdiff_t>(kRunWidth * size)};
    };
    Block block = {rows, kRunWidth, from(line.elements, sizeof(Element)), from(line.mask, 1),
                   from(line.weights, sizeof(double))};
    block.first_place = line.first_place + static_cast<std::int64_t>(first);
    block.row_step = kRunWidth;
    block.lane_step = 1;
    block.upcoming = displaced(block.elements.data, tuning::kRunAheadBytes);
    block.upcoming_row_stride = block.elements.row_stride;
    block.upcoming_lane_stride = sizeof(Element);
    alignas(kMaxVectorBytes) std::byte room[kPlanes * kRunWidth * 8];
    const States states = {room, kRunWidth * 8};
    absorb(block, constants, {}, states);
    for (std::size_t lane = 0; lane < kRunWidth; lane += kLanes) {
      Vector& own = lanes[lane / kLanes % kVectorsPerLogical];
      own = merge_seldom(own, load_states<State>(states, lane));
    }
  }

  static void absorb_runs(const Block& given_block, const FoldConstants& given,
                          const Runs& given_runs, Cells cells) {
    Block block = given_block;
    block.lane_step = 1;
    const FoldConstants constants = given;
    const Runs runs = given_runs;
    const BlockRow row = {block.elements.data, block.mask.data, block.weights.data,
                          block.first_place, nullptr};
    for (std::size_t run = 0; run < runs.count; ++run) {
      auto next = static_cast<std::size_t>(runs.starts[run] - runs.origin);
      const auto end = static_cast<std::size_t>(runs.starts[run + 1] - runs.origin);
      Vector lanes[kVectorsPerLogical];
      for (Vector& each : lanes) each = State::identity();
      if (end - next >= 4 * kRunWidth) {
        const std::size_t rows = (end - next) / kRunWidth;
        Vector found[kVectorsPerLogical];
        std::ranges::copy(lanes, found);
        absorb_long_run(given_block, next, rows, given, found);
        std::ranges::copy(found, lanes);
        next += rows * kRunWidth;
      }
      for (; next < end; next += kLogicalLanes) {
        prefetch(row.elements + next * sizeof(Element), tuning::kRunAheadBytes);
        TENFOLD_UNROLL
        for (std::size_t v = 0; v < kVectorsPerLogical; ++v) {
          const std::size_t lane = next + v * kLanes;
          lanes[v] = absorbed<true>(lanes[v], block, row, lane, constants,
                                    first_lanes<Value>(end - std::min(lane, end)));
        }
      }
      TENFOLD_UNROLL
      for (std::size_t half = kVectorsPerLogical / 2; half > 0; half /= 2) {
        for (std::size_t v = 0; v < half; ++v) lanes[v] = merge_seldom(lanes[v], lanes[v + half]);
      }
      const Vector whole = folded(lanes[0]);
      if (runs.slots == nullptr) {
        store_cell(whole, cells, run);
      } else {
        store_cell(merge_seldom(load_cell(cells, runs.slots[run]), whole), cells, runs.slots[run]);
      }
    }
  }

  static FoldLoops loops(const FoldRequest& request, bool is_costly = false) {
    using Result = LaneOf<decltype(Fold::finish(Inner::identity(), splat(0.0), {}))>;
    const OpRow& row = *request.row;
    FoldConstants constants = {{settings_of(row, request.input, request.output)}};
    constants.map = row.map;
    constants.accumulator = row.accumulator;
    if (row.map == Map::absolute) constants.value_bits >>= 1U;
    constants.result = request.output == DType::float32 && kIsFloat<Result> ? DType::float32
                       : is_float(request.output)                           ? DType::float64
                                                                            : DType::int64;
    return {.element = !kIsFloat<Element>     ? widest_like(request.input)
                       : sizeof(Element) == 4 ? DType::float32
                                              : DType::float64,
            .planes = kPlanes,
            .reads_places = kReadsPlaces,
            .is_costly = is_costly,
            .constants = constants,
            .clear = &clear_states<State>,
            .merge = &merge_states<State>,
            .finish = &finish,
            .absorb = &absorb,
            .retrace = &retrace,
            .scan = &scan,
            .chain = &chain,
            .absorb_each = &absorb_each,
            .absorb_runs = &absorb_runs};
  }
};

/// The plain fold, or the one that scales if float64 elements need it and it is asked for.
template <class Plain, class Scaling>
FoldLoops loops_in_range(const FoldRequest& request, bool is_wide, bool is_costly) {
  if (is_wide && request.scales) return FoldRunner<Scaling>::loops(request, is_costly);
  FoldLoops loops = FoldRunner<Plain>::loops(request, is_costly);
  loops.may_leave_range = is_wide;
  return loops;
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
