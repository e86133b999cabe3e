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
  // Shuffled labels are told from a few vectors, before any start is written.
  std::size_t changes = 0;
  for (std::size_t first = 1; first + kLanes <= std::min(count, 2 * most); first += kLanes) {
    changes += hn::CountTrue(Tag<std::uint64_t>(),
                             hn::Not(from_array(slots + first) == from_array(slots + first - 1)));
    if (changes >= most) return 0;
  }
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
  // As unsigned, a negative label is past every group. With this flip, labels compare as signed.
  const auto spare = splat(size);
  const std::uint64_t flip = is_signed ? 0 : std::uint64_t{1} << 63U;
  const auto lowest = splat(std::numeric_limits<Label>::lowest());
  auto* to = reinterpret_cast<std::byte*>(slots);
  const auto check = [=](std::size_t i) HWY_ATTR {
    prefetch(labels + i * sizeof(Label), tuning::kRunAheadBytes);
    auto label = load<std::uint64_t>(labels + i * sizeof(Label));
    // The compiler would otherwise load it anew for each use.
#if HWY_ARCH_X86
    asm("" : "+v"(label.raw));
#else
    asm("" : "+w"(label.raw));
#endif
    store(lesser(label, spare), to + i * sizeof(Label));
    return as<Label>(label ^ splat(flip));
  };
  auto greatest = lowest;
  std::size_t i = 0;
  _Pragma("GCC unroll 4") for (; i + kLanesOf<Label> <= count; i += kLanesOf<Label>) {
    greatest = greater(greatest, check(i));
  }
  if (i < count)
    greatest = greater(greatest, choose(first_lanes<Label>(count - i), check(i), lowest));

  return {!in_all_lanes<Label>(greatest < splat_bits<Label>(size ^ flip)),
          find_runs(slots, count, starts)};
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
