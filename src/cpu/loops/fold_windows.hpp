#pragma once

// The loops of a fold for windows that have no one length, and for windows over states.

#include "cpu/loops/fold_lines.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

template <class Fold, Variant kVariant>
struct WindowLoops {
  using Steps = FoldSteps<Fold, kVariant>;
  using State = typename Steps::State;
  using Vector = typename Steps::Vector;

  /// Only the first lane is kept.
  static HWY_NOINLINE void split_ranges(const Panel& panel, const FoldConstants& constants,
                                        Ranges& given, States suffixes, States prefixes) {
    const Steps steps(constants);
    const PanelRow row(panel, 0);
    Ranges ranges = given;
    const Cells cells = {ranges.cells, 8 * Steps::kPlanes, 8};
    Vector state;
    Steps::assign(state, ranges.pivot < 0 ? State::identity() : Steps::load_cell(cells, 0));
    for (std::size_t i = 0; i < ranges.count; ++i) {
      const std::int64_t start = ranges.starts[i];
      const std::int64_t end = ranges.ends[i];
      if (start > ranges.pivot) {
        ranges.pivot = ranges.end_of_prefix = end;
        Steps::assign(state, State::identity());
        for (std::int64_t taken = 0;; ++taken) {
          Steps::store_cell(state, cells, static_cast<std::size_t>(taken + 1));
          if (end - taken == start) break;
          steps.absorb(state, row, static_cast<std::size_t>(end - taken - 1), 1);
        }
        Steps::assign(state, State::identity());
      }
      for (; ranges.end_of_prefix < end; ++ranges.end_of_prefix)
        steps.absorb(state, row, static_cast<std::size_t>(ranges.end_of_prefix), 1);
      Steps::store_cell(state, cells_of(prefixes), i);
      const auto cell = static_cast<std::size_t>(ranges.pivot - start + 1);
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < Steps::kPlanes; ++p)
        write_element(read_element<Word>(cells.at(cell, p)), cells_of(suffixes).at(i, p));
    }
    Steps::store_cell(state, cells, 0);
    given = ranges;
  }

  static HWY_NOINLINE void extend(const Panel& given, const FoldConstants& constants, States from,
                                  States to, States whole) {
    const Panel panel = given;
    const Steps steps(constants);
    const PanelRow row(panel, 0);
    for (std::size_t lane = 0; lane < panel.width; lane += Steps::kLanes) {
      prefetch(panel.upcoming.data, static_cast<std::ptrdiff_t>(lane) * panel.upcoming.lane_stride);
      Vector state;
      Steps::assign(state,
                    from.data != nullptr ? load_states<State>(from, lane) : State::identity());
      if (panel.rows > 0) steps.absorb(state, row, lane, panel.lane_step);
      store_states<State>(state, to, lane);
      if (whole.data == nullptr) continue;
      Vector both = load_states<State>(whole, lane);
      LineLoops<Fold, kVariant>::merge_into(both, state);
      store_states<State>(both, whole, lane);
    }
  }

  /// This is van Herk's method, which cpu/domains/windows.cpp describes.
  static HWY_NOINLINE void slide_states(States from, const StateWindows& given, States to) {
    const StateWindows windows = given;
    const auto merge_into = [](Vector& into, const Vector& next) TENFOLD_LAMBDA {
      LineLoops<Fold, kVariant>::merge_into(into, next);
    };
    for (std::int64_t first = 0; first < windows.results; first += windows.window) {
      const std::int64_t end = std::min(first + windows.window, windows.results);
      const std::int64_t pivot = first + windows.window - windows.lead;
      for (std::size_t lane = 0; lane < windows.width; lane += Steps::kLanes) {
        const auto at = [&](std::int64_t row) {
          return static_cast<std::size_t>(row) * windows.width + lane;
        };
        Vector state = State::identity();
        for (std::int64_t row = std::max(std::min(pivot, windows.rows), end - windows.lead) - 1;
             row + windows.lead >= first; --row) {
          if (row >= 0 && row < windows.rows) merge_into(state, load_states<State>(from, at(row)));
          if (row + windows.lead < end) store_states<State>(state, to, at(row + windows.lead));
        }
        Steps::assign(state, State::identity());
        for (std::int64_t result = first + 1, row = pivot; result < end; ++result, ++row) {
          if (row < windows.rows) merge_into(state, load_states<State>(from, at(row)));
          Vector whole = load_states<State>(to, at(result));
          merge_into(whole, state);
          store_states<State>(whole, to, at(result));
        }
      }
    }
  }

  static void restart(States states, std::size_t count) {
    for (std::size_t i = 0; i < count; i += Steps::kLanes)
      store_states<State>(State::after(load_states<State>(states, i)), states, i);
  }
};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
