// Finds the bin of each element.

#include <cstring>

#include "algebra/math.hpp"
#include "cpu/bin_rule.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/kernels/families.hpp"
#include "cpu/simd/compress.hpp"
#include "plan/series_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

enum class Search { estimate, checked_estimate, comparisons, halving };

/// Each way takes values that are in some bin, and gives floats whose whole parts are those bins.
template <class T>
class BinSearch {
 public:
  using Slots = hn::Rebind<std::int32_t, Tag<T>>;

  explicit HWY_INLINE BinSearch(const BinRule& rule)
      : thresholds_(reinterpret_cast<const T*>(rule.thresholds)),
        bins_(rule.bins),
        lowest_(splat(static_cast<T>(rule.lowest))),
        scale_(splat(static_cast<T>(rule.scale))),
        doubt_(splat(static_cast<T>(rule.doubt))),
        last_(splat(static_cast<T>(rule.bins - 1))) {}

  static HWY_INLINE auto whole_part(Vec<T> x) {
    if constexpr (sizeof(T) == 4) {
      return hn::ConvertTo(Slots(), x);
    } else {
      return hn::DemoteTo(Slots(), x);
    }
  }

  template <Search kSearch>
  [[nodiscard]] HWY_INLINE Vec<T> bin_of(Vec<T> x) const {
    if constexpr (kSearch == Search::comparisons) return by_comparisons(x);
    if constexpr (kSearch == Search::halving) return by_halving(x);
    auto estimate = (x - lowest_) * scale_;
    if constexpr (kSearch == Search::checked_estimate) {
      const auto nearest = (estimate + splat(kRounder<T>)) - splat(kRounder<T>);
      const auto is_doubtful = magnitude(estimate - nearest) <= doubt_;
      if (!hn::AllFalse(Tag<T>(), is_doubtful)) {
        const auto is_below = x < threshold_at(widen<Signed<T>>(whole_part(nearest)));
        estimate = choose(is_doubtful, nearest - zero_unless(is_below, splat(T{1})), estimate);
      }
    }
    return lesser(estimate, last_);
  }

 private:
  [[nodiscard]] HWY_INLINE Vec<T> threshold_at(Vec<Signed<T>> bin) const {
    return hn::GatherIndex(Tag<T>(), thresholds_, bin);
  }
  [[nodiscard]] HWY_INLINE Vec<T> by_comparisons(Vec<T> x) const {
    auto bin = splat(Signed<T>{0});
    for (std::uint32_t i = 1; i < bins_; ++i)
      bin = plus_one_where<Signed<T>>(bin, mask_for<Signed<T>>(x >= splat(thresholds_[i])));
    return small_to_float<T>(bin);
  }
  [[nodiscard]] HWY_INLINE Vec<T> by_halving(Vec<T> x) const {
    auto bin = splat(Signed<T>{0});
    for (std::uint32_t left = bins_; left > 1; left -= left / 2) {
      const auto middle = bin + splat(static_cast<Signed<T>>(left / 2));
      bin = choose(mask_for<Signed<T>>(x >= threshold_at(middle)), middle, bin);
    }
    return small_to_float<T>(bin);
  }

  const T* thresholds_;
  std::uint32_t bins_;
  Vec<T> lowest_;
  Vec<T> scale_;
  Vec<T> doubt_;
  Vec<T> last_;
};

template <class T, Search kSearch>
HWY_NOINLINE bool find_bins_of(const BinLine& given, const BinRule& rule, std::uint32_t* slots) {
  constexpr std::size_t kLanes = kLanesOf<T>;
  const BinLine line = given;
  const BinSearch<T> search(rule);
  const auto lowest = splat(static_cast<T>(rule.lowest));
  const auto highest = splat(static_cast<T>(rule.highest));
  const auto none = splat(static_cast<T>(rule.bins));
  auto strays = no_lanes<T>();
  const auto find = [&](const std::byte* elements, const std::byte* mask,
                        std::size_t place) TENFOLD_LAMBDA {
    const auto x = load<T>(elements);
    auto is_in = both(x >= lowest, x <= highest);
    auto is_stray = hn::Not(is_in);
    if (mask != nullptr) {
      const auto is_hidden =
          mask_for<T>(widen<Signed<T>>(load<std::uint8_t, kLanes>(mask)) == splat(Signed<T>{0}));
      is_in = hn::AndNot(is_hidden, is_in);
      is_stray = hn::AndNot(is_hidden, is_stray);
    }
    if constexpr (kSearch == Search::estimate) strays = either(strays, is_stray);
    const auto bin = search.template bin_of<kSearch>(choose(is_in, x, lowest));
    store(search.whole_part(choose(is_in, bin, none)) +
              load<std::int32_t, kLanes>(reinterpret_cast<const std::byte*>(line.offsets + place)),
          reinterpret_cast<std::byte*>(slots + place));
  };
  // Slots are counted a little behind those that are being found, so that the CPU does both at
  // once.
  constexpr std::size_t kLag = 32;
  std::size_t counted = 0;
  std::size_t i = 0;
  for (; i + kLanes <= line.count; i += kLanes) {
    find(line.elements + i * sizeof(T), line.mask != nullptr ? line.mask + i : nullptr, i);
    if (line.counts == nullptr) continue;
    prefetch(line.upcoming + i * line.upcoming_size, 0);
    if (i < kLag) continue;
    std::uint64_t pairs[kLanes / 2];
    TENFOLD_UNROLL
    for (std::size_t j = 0; j < kLanes / 2; ++j)
      pairs[j] = in_register(
          read_element<std::uint64_t>(reinterpret_cast<std::byte*>(slots + counted + 2 * j)));
    TENFOLD_UNROLL
    for (const std::uint64_t pair : pairs) {
      ++line.counts[static_cast<std::uint32_t>(pair)];
      ++line.counts[pair >> 32U];
    }
    counted += kLanes;
  }
  if (i < line.count) {
    std::byte elements[kVectorBytes] = {};
    std::byte mask[kLanes] = {};
    std::memcpy(elements, line.elements + i * sizeof(T), (line.count - i) * sizeof(T));
    for (std::size_t lane = 0; lane < line.count - i; ++lane)
      mask[lane] = line.mask != nullptr ? line.mask[i + lane] : std::byte{1};
    find(elements, mask, i);
  }
  for (; line.counts != nullptr && counted < line.count; ++counted) ++line.counts[slots[counted]];
  return !hn::AllFalse(Tag<T>(), strays);
}

template <class T>
auto search_for(const BinRule& rule) {
  if (rule.scale != 0) {
    return rule.doubt < 0 ? &find_bins_of<T, Search::estimate>
                          : &find_bins_of<T, Search::checked_estimate>;
  }
  return rule.bins <= tuning::kMostComparedEdges ? &find_bins_of<T, Search::comparisons>
                                                 : &find_bins_of<T, Search::halving>;
}

}  // namespace

bool find_bins(const BinLine& line, const BinRule& rule, std::uint32_t* slots) {
  return (rule.element == DType::float32 ? search_for<float>(rule) : search_for<double>(rule))(
      line, rule, slots);
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
