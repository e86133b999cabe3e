#include <algorithm>

#include "algebra/lanes.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/kernels/families.hpp"
#include "plan/series_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {

LabelSummary check_labels(const std::byte* labels, std::size_t count, bool is_signed,
                          std::uint64_t size, std::uint64_t* slots) {
  using Label = std::int64_t;
  const auto spare = splat_bits<Label>(size);
  const auto zero = splat(Label{0});
  auto* to = reinterpret_cast<std::byte*>(slots);
  auto too_large = first_lanes<Label>(0);
  const auto check = [&](std::size_t i, Mask<Label> is_real) HWY_ATTR {
    // The compiler would otherwise load it anew for each use.
    const auto label = opaque(load<Label>(labels + i * sizeof(Label)));
    const auto is_negative = label < zero;
    const auto is_outside = either(is_negative, hn::Not(label < spare));
    too_large = either(too_large,
                       both(is_real, is_signed ? hn::AndNot(is_negative, is_outside) : is_outside));
    store(choose(is_outside, spare, label), to + i * sizeof(Label));
  };
  std::size_t i = 0;
  for (; i + kLanesOf<Label> <= count; i += kLanesOf<Label>)
    check(i, first_lanes<Label>(kLanesOf<Label>));
  if (i < count) check(i, first_lanes<Label>(count - i));

  // Unsorted labels show as such within a few, and the rest need not be compared.
  constexpr std::size_t kEachLook = 128;
  std::size_t changes = 0;
  for (std::size_t first = 1; first < count; first += kEachLook) {
    for (i = first; i < std::min(count, first + kEachLook); ++i)
      changes += slots[i] != slots[i - 1] ? 1 : 0;
    if (changes * tuning::kLeastLabelRun > count) break;
  }
  return {!hn::AllFalse(Tag<Label>(), too_large), changes};
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
