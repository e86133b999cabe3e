#pragma once

// The fast way to co-moments. A *block* of rows sums the differences from each state's mean, and
// their products, and then updates the state once. Below, u is 2^-53.
//
// Taking away what the mean's move accounts for cancels by a factor of at most the new weight over
// the old. A state with no weight yet first takes one of the block's elements as its mean. So
// without weights a block of 64 rows costs about 2^12 u. With them, the factor is checked.

#include "cpu/loops/fold_panels.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// `First` and `Second` are float or double. Beside one operand, `Second` is the type of the
/// weights. With `kFilters`, some elements may not count.
template <class Fold, class First, class Second, bool kFilters>
class BlockLoops {
 public:
  static HWY_NOINLINE void absorb(const Panel& given, const FoldConstants& constants,
                                  const LaneStates& lanes) {
    const Panel panel = given;
    const Steps steps(constants);
    const bool is_exchanged = kOperands == 2 && constants.operands_exchanged;
    std::size_t first = 0;
    do {
      const std::size_t end = std::min(first + tuning::kBlockRows, panel.rows);
      const States from = first == 0 ? lanes.from : lanes.to;
      SharedSeries series = {};
      for (std::size_t lane = 0; lane < panel.width; lane += Steps::kLanes) {
        Vector state;
        Steps::assign(state, State::identity());
        if (from.data != nullptr) Steps::assign(state, load_states<State>(from, lane));
        if (is_exchanged) exchange(state);
        const Block block = {panel, steps, lane, static_cast<std::ptrdiff_t>(first),
                             static_cast<std::ptrdiff_t>(end)};
        if (!in_all_lanes<double>(state.plane[State::kWeight] > splat(0.0))) peek(block, state);
        const auto cancels =
            update(state, kMayShare && !panel.second.advances ? sums_beside(series, block, state)
                                                              : sums_of(block, state));
        if (is_exchanged) exchange(state);
        if constexpr (State::kIsWeighted) {
          if (HWY_UNLIKELY(!hn::AllFalse(Tag<double>(), cancels)))
            Steps::assign(state, one_by_one(block, from, cancels, state));
        }
        store_states<State>(state, lanes.to, lane);
      }
      first = end;
    } while (first < panel.rows);
  }

 private:
  using Steps = FoldSteps<Fold, Variant::any>;
  using State = typename Fold::State;
  using Vector = typename State::Vector;
  static constexpr std::size_t kOperands = State::kOperands;
  static constexpr double kMostCancellation = 256;

  static constexpr bool kMayShare = kOperands == 2 && !State::kIsWeighted && !kFilters;

  /// A block of a second operand that all the lanes share, measured from its mean so far.
  struct SharedSeries {
    double differences[tuning::kBlockRows];
    double total;
    double squares;
  };

  /// One vector of lanes, in some rows.
  struct Block {
    const Panel& panel;
    const Steps& steps;
    std::size_t lane;
    std::ptrdiff_t first;
    std::ptrdiff_t end;
  };

  struct Row {
    Vec<double> operands[2];
    Vec<double> weight;
    Mask<double> counts;
  };

  /// It asks for the same place of the next block.
  template <class T>
  static HWY_INLINE Vec<double> read(const Block& block, const Strip& strip, std::size_t lane,
                                     std::ptrdiff_t row) {
    const std::byte* at = strip.data + lane * sizeof(T) + row * strip.row_stride;
    prefetch(at, (block.end - block.first) * strip.row_stride);
    return load_doubles<T>(at);
  }

  static HWY_INLINE Row row_at(const Block& block, std::ptrdiff_t number) {
    const Panel& panel = block.panel;
    const auto lane_in = [&](const Strip& strip) { return strip.advances ? block.lane : 0; };
    Row row = {{read<First>(block, panel.elements, block.lane, number), splat(0.0)},
               splat(1.0),
               first_lanes<double>(Steps::kLanes)};
    if constexpr (kOperands == 2)
      row.operands[1] = read<Second>(block, panel.second, lane_in(panel.second), number);
    if constexpr (State::kIsWeighted)
      row.weight = read<std::conditional_t<kOperands == 1, Second, double>>(
          block, panel.weights, lane_in(panel.weights), number);
    if constexpr (kFilters) {
      if (block.steps.constants.skips_nan) {
        row.counts =
            Fold::has_values({row.operands[0], row.operands[1], splat(std::int64_t{0}), row.weight},
                             block.steps.constants);
      }
      if (panel.mask.data != nullptr) {
        const auto flags = widen<Word>(load<std::uint8_t, Steps::kLanes>(
            panel.mask.data + block.lane + number * panel.mask.row_stride));
        row.counts = hn::AndNot(mask_for<double>(flags == splat(Word{0})), row.counts);
      }
      row.weight = zero_unless(row.counts, row.weight);
    }
    return row;
  }

  static HWY_INLINE void exchange(Vector& state) {
    if constexpr (kOperands == 2) {
      TENFOLD_UNROLL
      for (std::size_t p = State::kMeans; p <= State::kProducts; p += 2) {
        const auto first = state.plane[p];
        state.plane[p] = state.plane[p + 1];
        state.plane[p + 1] = first;
      }
    }
  }

  static HWY_INLINE void peek(const Block& block, Vector& state) {
    auto lacks = state.plane[State::kWeight] == splat(0.0);
    for (std::ptrdiff_t number = block.first;
         number < block.end && !hn::AllFalse(Tag<double>(), lacks); ++number) {
      const Row row = row_at(block, number);
      const auto takes = both(lacks, row.weight > splat(0.0));
      TENFOLD_UNROLL
      for (std::size_t k = 0; k < kOperands; ++k)
        state.plane[State::kMeans + k] =
            choose(takes, row.operands[k], state.plane[State::kMeans + k]);
      lacks = hn::AndNot(takes, lacks);
    }
  }

  /// They lie as in a state, with the sums of the differences in the place of the means.
  static HWY_INLINE Vector sums_of(const Block& block, const Vector& state) {
    Vector sums;
    Steps::assign(sums, State::identity());
    for (std::ptrdiff_t number = block.first; number < block.end; ++number) {
      const Row row = row_at(block, number);
      if constexpr (kFilters) sums.plane[0] = sums.plane[0] + zero_unless(row.counts, splat(1.0));
      if constexpr (State::kIsWeighted)
        sums.plane[State::kWeight] = sums.plane[State::kWeight] + row.weight;
      Vec<double> differences[kOperands];
      Vec<double> weighted[kOperands];
      TENFOLD_UNROLL
      for (std::size_t k = 0; k < kOperands; ++k) {
        differences[k] = row.operands[k] - state.plane[State::kMeans + k];
        if constexpr (kFilters) differences[k] = zero_unless(row.counts, differences[k]);
        weighted[k] = State::kIsWeighted ? differences[k] * row.weight : differences[k];
        sums.plane[State::kMeans + k] = sums.plane[State::kMeans + k] + weighted[k];
      }
      TENFOLD_UNROLL
      for (std::size_t p = 0; p < State::kProductCount; ++p) {
        auto& sum = sums.plane[State::kProducts + p];
        sum = mul_add(weighted[State::left_of(p)], differences[State::right_of(p)], sum);
      }
    }
    if constexpr (!kFilters) sums.plane[0] = splat(static_cast<double>(block.end - block.first));
    return sums;
  }

  /// As `sums_of`, for a second operand that all the lanes share. Each lane has seen the same
  /// values of it, so the block's first vector finds its part of the sums for all.
  static HWY_INLINE Vector sums_beside(SharedSeries& series, const Block& block,
                                       const Vector& state) {
    Vector sums;
    Steps::assign(sums, State::identity());
    if constexpr (kMayShare) {
      const auto rows = static_cast<std::size_t>(block.end - block.first);
      if (block.lane == 0) {
        auto total = splat(0.0);
        auto squares = total;
        for (std::size_t i = 0; i < rows; ++i) {
          const auto own = row_at(block, block.first + static_cast<std::ptrdiff_t>(i)).operands[1] -
                           state.plane[State::kMeans + 1];
          series.differences[i] = hn::GetLane(own);
          total = total + own;
          squares = mul_add(own, own, squares);
        }
        series.total = hn::GetLane(total);
        series.squares = hn::GetLane(squares);
      }
      auto& plane = sums.plane;
      for (std::size_t i = 0; i < rows; ++i) {
        const auto own = read<First>(block, block.panel.elements, block.lane,
                                     block.first + static_cast<std::ptrdiff_t>(i)) -
                         state.plane[State::kMeans];
        plane[State::kMeans] = plane[State::kMeans] + own;
        plane[State::kProducts] = mul_add(own, own, plane[State::kProducts]);
        plane[State::kProducts + 2] =
            mul_add(own, splat(series.differences[i]), plane[State::kProducts + 2]);
      }
      plane[0] = splat(static_cast<double>(rows));
      plane[State::kMeans + 1] = splat(series.total);
      plane[State::kProducts + 1] = splat(series.squares);
    }
    return sums;
  }

  /// Returns the lanes in which too much has cancelled.
  static HWY_INLINE Mask<double> update(Vector& state, const Vector& sums) {
    const auto weight = sums.plane[State::kWeight];
    const auto all = state.plane[State::kWeight] + weight;
    const auto share = splat(1.0) / State::one_if_zero(all);
    // The differences were taken from only the high part of each mean.
    Vec<double> deviations[kOperands];
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < kOperands; ++k)
      deviations[k] =
          neg_mul_add(weight, state.plane[State::kLows + k], sums.plane[State::kMeans + k]);
    auto cancels = no_lanes<double>();
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < State::kProductCount; ++p) {
      const std::size_t left = State::left_of(p);
      const std::size_t right = State::right_of(p);
      const auto products = neg_mul_add(
          state.plane[State::kLows + right], deviations[left],
          neg_mul_add(state.plane[State::kLows + left], sums.plane[State::kMeans + right],
                      sums.plane[State::kProducts + p]));
      const auto added = neg_mul_add(deviations[left], deviations[right] * share, products);
      state.plane[State::kProducts + p] = state.plane[State::kProducts + p] + added;
      if (State::kIsWeighted && left == right)
        cancels = either(cancels, added * splat(kMostCancellation) < products);
    }
    TENFOLD_UNROLL
    for (std::size_t k = 0; k < kOperands; ++k) {
      State::set_mean(state, k, state.plane[State::kMeans + k],
                      mul_add(deviations[k], share, state.plane[State::kLows + k]));
    }
    state.plane[0] = state.plane[0] + sums.plane[0];
    state.plane[State::kWeight] = all;
    return cancels;
  }

  /// Replaces the states that were `found` in some lanes, by merging each element in turn.
  static HWY_NOINLINE Vector one_by_one(const Block block, States from, Mask<double> lanes,
                                        const Vector found) {
    Vector state = from.data != nullptr ? load_states<State>(from, block.lane) : State::identity();
    for (std::ptrdiff_t number = block.first; number < block.end; ++number)
      block.steps.absorb(state, PanelRow(block.panel, number), block.lane, 0);
    for (std::size_t p = 0; p < Vector::kPlanes; ++p)
      state.plane[p] = choose(lanes, state.plane[p], found.plane[p]);
    return state;
  }
};

template <class Fold, bool kFilters>
HWY_INLINE void absorb_blocks(const Panel& panel, const FoldConstants& constants,
                              const LaneStates& lanes) {
  if (!constants.is_narrow[0])
    return BlockLoops<Fold, double, double, kFilters>::absorb(panel, constants, lanes);
  if (constants.is_narrow[Fold::kReadsSecond ? 1 : 2])
    return BlockLoops<Fold, float, float, kFilters>::absorb(panel, constants, lanes);
  BlockLoops<Fold, float, double, kFilters>::absorb(panel, constants, lanes);
}

/// `FoldLoops::absorb`, in blocks where it may be.
template <class Fold, Variant kVariant>
HWY_INLINE void absorb_panel(const Panel& panel, const FoldConstants& constants,
                             const LaneStates& lanes) {
  if constexpr (FoldSteps<Fold, kVariant>::kHasBlocks) {
    if (constants.reads_blocks) {
      return constants.skips_nan || panel.mask.data != nullptr
                 ? absorb_blocks<Fold, true>(panel, constants, lanes)
                 : absorb_blocks<Fold, false>(panel, constants, lanes);
    }
  }
  PanelLoops<Fold, kVariant>::absorb(panel, constants, lanes);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
