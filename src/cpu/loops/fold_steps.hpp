#pragma once

// One step of any fold of the algebra: a vector of elements into a state, or a state into results.

#include "algebra/tick_folds.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/loops/states.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

/// Every fold's loops are compiled for `any` call. A common fold's are also compiled for the
/// *usual* calls, which have no mask, no map and no unusual finish or dtype.
enum class Variant { any, usual, usual_without_nan };

/// Where one row of a panel lies.
struct PanelRow {
  HWY_INLINE PanelRow(const Panel& panel, std::ptrdiff_t row)
      : elements(panel.elements.data + row * panel.elements.row_stride),
        mask(panel.mask.data + row * panel.mask.row_stride),
        second(panel.second.data + row * panel.second.row_stride),
        weights(panel.weights.data + row * panel.weights.row_stride),
        second_lanes(panel.second.advances ? ~std::size_t{0} : 0),
        weight_lanes(panel.weights.advances ? ~std::size_t{0} : 0),
        place(panel.first_place + row * panel.row_step) {}

  const std::byte* elements;
  const std::byte* mask;
  const std::byte* second;
  const std::byte* weights;
  /// ANDed with a lane's number. They are 0 where all the lanes share one value.
  std::size_t second_lanes;
  std::size_t weight_lanes;
  std::int64_t place;
};

template <class Fold, Variant kVariant>
struct FoldSteps {
  using Inner = typename Fold::State;
  using Element = typename Fold::Element;
  using Value = std::conditional_t<kIsFloat<Element>, double, Element>;
  static constexpr bool kIsUsual = kVariant != Variant::any;
  static constexpr bool kHasCount =
      requires(const typename Inner::Vector& state) { Inner::count(state); };
  static constexpr bool kReadsSecond = requires { requires Fold::kReadsSecond; };
  static constexpr bool kReadsWeight = requires { requires Fold::kReadsWeight; };
  static constexpr bool kHasBlocks = requires { requires Fold::kHasBlocks; };
  static constexpr bool kTakesInitial = requires { requires Fold::kTakesInitial; };
  static constexpr bool kReadsPlaces = !Fold::kCommutes;
  static constexpr bool kTellsMisfits = requires { &Fold::misfits; };
  static constexpr bool kDecays = requires { &Fold::aged; };
  static constexpr bool kMustNotRound = requires { requires Fold::kMustNotRound; };
  static constexpr bool kServesSets = !requires { requires Fold::kSlides == Sliding::only; };
  static constexpr bool kSlides = !requires { requires Fold::kSlides == Sliding::never; };
  using State = std::conditional_t<kHasCount, Inner, Counted<Inner>>;
  using Vector = typename State::Vector;
  using Lane = typename State::Lane;
  static constexpr std::size_t kPlanes = Vector::kPlanes;
  static constexpr std::size_t kLanes = kLanesOf<Lane>;
  static constexpr DType kUsualResult = !kIsFloat<Element>     ? DType::int64
                                        : sizeof(Element) == 4 ? DType::float32
                                                               : DType::float64;

  static bool is_usual(const Panel& panel, const FoldConstants& constants) {
    return panel.mask.data == nullptr && constants.map == Map::identity && !constants.squares &&
           constants.finisher != Finisher::logarithm &&
           (constants.result == kUsualResult || !kIsFloat<Element> || !kSlides);
  }

  /// Tells the compiler what `is_usual` has found, so that it drops the rest.
  explicit HWY_INLINE FoldSteps(const FoldConstants& given) : constants(given) {
    if constexpr (kIsUsual) {
      constants.value_bits = ~std::uint64_t{0};
      constants.map = Map::identity;
      constants.squares = false;
      constants.exponent = 0;
      constants.has_initial_term = false;
      constants.skips_nan = kVariant == Variant::usual_without_nan;
      constants.result =
          kIsFloat<Element> || given.result != DType::float64 ? kUsualResult : DType::float64;
      if constexpr (!kHasCount) {
        const bool is_mean = given.finisher == Finisher::divide_by_count;
        constants.finisher = is_mean ? Finisher::divide_by_count : Finisher::identity;
      }
    }
  }

  /// The compiler keeps a state in registers only if it is copied a plane at a time.
  static HWY_INLINE void assign(Vector& to, const Vector& from) {
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p) to.plane[p] = from.plane[p];
  }

  [[nodiscard]] HWY_INLINE Vector lifted(const Item<Value>& item) const {
    if constexpr (kHasCount) {
      return Fold::lift(item, constants);
    } else {
      return State::of(Fold::lift(item, constants), splat(1.0));
    }
  }

  [[nodiscard]] HWY_INLINE Vector with(const Vector& state, const Item<Value>& item) const {
    if constexpr (kDecays) {
      return Fold::with(state, item, constants);
    } else if constexpr (requires { &Fold::with; }) {
      return State::of(Fold::with(part_of<Inner>(state), item, constants),
                       State::count(state) + splat(1.0));
    } else {
      return State::merge(state, lifted(item));
    }
  }

  /// Integers have something to pass over only if they are ticks.
  static HWY_INLINE Mask<Value> is_a_value(Vec<Value> x) {
    if constexpr (kIsFloat<Value>) {
      return x == x;  // NOLINT(misc-redundant-expression)
    } else {
      return hn::Not(is_nat(x));
    }
  }

  /// Of an element of the first operand, of the second, or of the weights.
  static HWY_INLINE std::size_t size_of_operand(const FoldConstants& constants,
                                                std::size_t operand) {
    return kHasBlocks && constants.is_narrow[operand] ? sizeof(float) : sizeof(Element);
  }

  /// An operand's elements from `lane` on or, with `kOne`, that one in every lane.
  template <bool kOne, class T = Element>
  [[nodiscard]] HWY_INLINE Vec<Value> read(const std::byte* row, std::size_t lane,
                                           bool is_narrow = false) const {
    if constexpr (kHasBlocks && !std::is_same_v<T, float>) {
      if (is_narrow) return read<kOne, float>(row, lane);
    }
    if constexpr (kOne) return splat(static_cast<Value>(read_element<T>(row + lane * sizeof(T))));
    return widen<Value>(load<T, kLanes>(row + lane * sizeof(T)));
  }

  /// It has no place yet.
  template <bool kOne>
  [[nodiscard]] HWY_INLINE Item<Value> item_at(const PanelRow& row, std::size_t lane) const {
    Item<Value> item = {read<kOne>(row.elements, lane, constants.is_narrow[0]), splat(Value{0}),
                        splat(std::int64_t{0}), splat(1.0)};
    if constexpr (kReadsSecond) {
      if (!kReadsWeight || row.second != nullptr)
        item.second = read<kOne>(row.second, lane & row.second_lanes, constants.is_narrow[1]);
    }
    if constexpr (kReadsWeight) {
      if (row.weights != nullptr)
        item.weight = read<kOne>(row.weights, lane & row.weight_lanes, constants.is_narrow[2]);
    }
    return item;
  }

  [[nodiscard]] HWY_INLINE Mask<Value> has_values(const Item<Value>& item) const {
    if constexpr (requires { &Fold::has_values; }) {
      return Fold::has_values(item, constants);
    } else {
      return is_a_value(item.x);
    }
  }

  /// Lets the weights of a decay fade by one place.
  HWY_INLINE void age(Vector& state, const Item<Value>& item, Mask<Value> counts) const {
    if constexpr (kDecays) {
      const auto none = splat(1.0);
      auto factor = constants.alpha == 0 ? item.weight : splat(1 - constants.alpha);
      if (kVariant != Variant::usual && constants.ignores_gaps)
        factor = choose(counts, factor, none);
      if constexpr (!kIsUsual)
        factor =
            choose(mask_for<double>(item.place < splat(constants.end_of_series)), factor, none);
      assign(state, Fold::aged(state, factor));
    }
  }

  /// Merges the elements from `lane` on into `state`, in the lanes where they count. With `kIsPart`
  /// those are at most `counts`.
  template <bool kIsPart = false>
  HWY_INLINE void absorb(Vector& state, const PanelRow& row, std::size_t lane,
                         std::int64_t lane_step,
                         Mask<Value> counts = first_lanes<Value>(kLanes)) const {
    Item<Value> item = item_at<false>(row, lane);
    if constexpr (kReadsPlaces || kDecays) {
      // Highway would count from any other start in memory, whose load then waits for its stores.
      const auto lanes = as<Word>(hn::Iota(Tag<std::int64_t>(), 0));
      item.place = splat(row.place + static_cast<std::int64_t>(lane) * lane_step) +
                   as<std::int64_t>(multiply_wrapping(lanes, splat<Word>(lane_step)));
    }
    if constexpr (kVariant == Variant::usual && !kIsPart) {
      age(state, item, counts);
      return assign(state, with(state, item));
    }

    if (!kIsUsual && row.mask != nullptr) {
      const auto flags = widen<Word>(load<std::uint8_t, kLanes>(row.mask + lane));
      counts = hn::AndNot(mask_for<Value>(flags == splat(Word{0})), counts);
    }
    if (constants.skips_nan)
      counts = kIsUsual && !kIsPart ? has_values(item) : both(counts, has_values(item));
    age(state, item, counts);
    // What is hidden must not raise a flag, or send a merge the slow way.
    item.x = zero_unless(counts, item.x);
    item.second = zero_unless(counts, item.second);
    if constexpr (kReadsWeight) item.weight = zero_unless(counts, item.weight);
    const Vector merged = with(state, item);
    TENFOLD_UNROLL
    for (std::size_t p = 0; p < kPlanes; ++p)
      state.plane[p] = choose(mask_for<Lane>(counts), merged.plane[p], state.plane[p]);
  }

  [[nodiscard]] HWY_INLINE Vec<Word> misfits_of(const typename Inner::Vector& state,
                                                Vec<double> count, Vec<Word> result) const {
    auto found = splat(Word{0});
    if constexpr (kTellsMisfits) found = Fold::misfits(state, count, constants);
    if (constants.result != DType::float64) return found;
    return found | is_rounded_as_real(result, sign_bit_of(constants.range));
  }

  /// An integer `initial` is signed if the result is, whatever the elements are.
  [[nodiscard]] HWY_INLINE typename Inner::Vector with_initial(const Vector& state) const {
    if constexpr (kTakesInitial) {
      if (constants.has_initial_term) {
        FoldSettings own = constants;
        own.sign_bit = sign_bit_of(constants.range);
        return Inner::merge(part_of<Inner>(state),
                            Fold::lift(alone<Value>(constants.initial), own));
      }
    }
    return part_of<Inner>(state);
  }

  HWY_INLINE void write(const Vector& state, std::byte* results, std::size_t lane) const {
    const auto count = State::count(state);
    const auto inner = with_initial(state);
    const auto found = Fold::finish(inner, count, constants);
    auto bits = as<double>(found);
    const auto is_filled = count < splat(constants.least_count);
    if constexpr (!kIsFloat<LaneOf<decltype(found)>>) {
      if (constants.result == DType::float64)
        bits = real_of(as<Word>(found), sign_bit_of(constants.range));
      if (constants.misfits != Misfits::ignored) {
        const auto misfits = hn::IfThenZeroElse(mask_for<Word>(is_filled),
                                                misfits_of(inner, count, as<Word>(found)));
        if (constants.misfits == Misfits::written) return store(misfits, results + lane * 8);
        flag_overflow_if_any(misfits);
      }
    }
    bits = choose(is_filled, splat_bits<double>(constants.fill), bits);
    if (constants.result == DType::float32) {
      store(hn::DemoteTo(hn::Rebind<float, Tag<double>>(), bits), results + lane * sizeof(float));
    } else {
      store(bits, results + lane * sizeof(double));
    }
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

  FoldConstants constants;
};

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
