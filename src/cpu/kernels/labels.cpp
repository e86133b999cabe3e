#include <algorithm>

#include "algebra/lanes.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/kernels/families.hpp"
#include "plan/series_tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

std::size_t find_runs(const std::uint64_t* slots, std::size_t count, std::int64_t* starts) {
  constexpr std::size_t kLanes = kLanesOf<std::uint64_t>;
  const std::size_t most = count / tuning::kLeastLabelRun + 1;
  std::size_t runs = 1;
  starts[0] = 0;
  for (std::size_t first = 1; first < count; first += kLanes) {
    if (first + kLanes <= count &&
        in_all_lanes<std::uint64_t>(from_array(slots + first) == from_array(slots + first - 1)))
      continue;
    for (std::size_t i = first; i < std::min(first + kLanes, count); ++i) {
      starts[runs] = static_cast<std::int64_t>(i);
      runs += slots[i] != slots[i - 1] ? 1 : 0;
      if (runs > most) return 0;
    }
  }
  starts[runs] = static_cast<std::int64_t>(count);
  return runs;
}

}  // namespace

LabelSummary check_labels(const std::byte* labels, std::size_t count, bool is_signed,
                          std::uint64_t size, std::uint64_t* slots, std::int64_t* starts) {
  using Label = std::int64_t;
  const auto spare = splat_bits<Label>(size);
  const auto zero = splat(Label{0});
  auto* to = reinterpret_cast<std::byte*>(slots);
  auto too_large = no_lanes<Label>();
  const auto check = [&](std::size_t i, Mask<Label> is_real) HWY_ATTR {
    prefetch(labels + i * sizeof(Label), tuning::kRunAheadBytes);
    auto label = load<Label>(labels + i * sizeof(Label));
    // The compiler would otherwise load it anew for each use.
#if HWY_ARCH_X86
    asm("" : "+v"(label.raw));
#else
    asm("" : "+w"(label.raw));
#endif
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

  return {!hn::AllFalse(Tag<Label>(), too_large), find_runs(slots, count, starts)};
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
