// Turns many terms into a few with the same exact sum, so that a `LongTotal` has less to add.

#include <utility>

#include "algebra/math.hpp"
#include "cpu/fold_loops.hpp"
#include "cpu/kernels/families.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenfold::cpu::TENFOLD_TARGET {
namespace {

constexpr std::size_t kTermLanes = kLanesOf<double>;

/// Copies the terms, with 0 for each that does not count. Returns a bound on each lane's
/// magnitudes, which is NaN if any is.
HWY_INLINE Vec<double> take_terms(const Panel& panel, const FoldSettings& settings,
                                  std::size_t lane, Condensed& found) {
  const auto real = first_lanes<double>(std::min(panel.width - lane, kTermLanes));
  auto count = splat(0.0);
  auto greatest = splat(0U);
  for (std::ptrdiff_t row = 0; row < static_cast<std::ptrdiff_t>(panel.rows); ++row) {
    auto x = load<double>(panel.elements.data + row * panel.elements.row_stride + 8 * lane);
    auto counts = settings.skips_nan ? hn::AndNot(is_nan(x), real) : real;
    if (panel.mask.data != nullptr) {
      const auto flags = widen<std::uint64_t>(
          load<std::uint8_t, kTermLanes>(panel.mask.data + row * panel.mask.row_stride + lane));
      counts = hn::AndNot(mask_for<double>(flags == splat(std::uint64_t{0})), counts);
    }
    x = zero_unless(counts, hn::And(x, splat_bits<double>(settings.value_bits)));
    to_array(x, found.terms[row] + lane);
    count = count + zero_unless(counts, splat(1.0));
    greatest = greater(greatest, as<std::uint32_t>(magnitude(x)));
  }
  to_array(count, found.counts + lane);
  return as<double>(greatest);
}

/// Takes the leading 130 bits out of each lane's terms, as `kLevels` sums from the row `found.end`
/// on. Each level adds onto an offset as `OffsetSum` does, and passes its errors to the next.
/// Returns a bound on what is left.
HWY_INLINE Vec<double> extract(const Panel& panel, Vec<double> greatest, std::size_t lane,
                               Condensed& found) {
  constexpr std::size_t kLevels = Condensed::kLevels;
  constexpr double kRatio = 4.0 * Condensed::kRows;
  Vec<double> offsets[kLevels];
  Vec<double> sums[kLevels];
  TENFOLD_UNROLL
  for (std::size_t level = 0; level < kLevels; ++level) {
    sums[level] = offsets[level] =
        level == 0 ? greatest * splat(kRatio) : offsets[level - 1] * splat(2 * kRatio * 0x1p-53);
  }
  const auto one = splat(opaque(1.0));
  auto left = splat(0U);
  const std::ptrdiff_t step = panel.elements.row_stride;
  const std::byte* upcoming =
      displaced(panel.elements.data + 8 * lane, static_cast<std::ptrdiff_t>(panel.rows) * step);
  for (std::size_t row = 0; row < panel.rows; ++row, upcoming = displaced(upcoming, step)) {
    prefetch<2>(upcoming, 0);
    auto x = from_array(found.terms[row] + lane);
    TENFOLD_UNROLL
    for (Vec<double>& sum : sums) {
      const auto before = std::exchange(sum, sum + x);
      x = neg_mul_add(sum - before, one, x);
    }
    to_array(x, found.terms[row] + lane);
    left = greater(left, as<std::uint32_t>(magnitude(x)));
  }
  TENFOLD_UNROLL
  for (std::size_t level = 0; level < kLevels; ++level)
    to_array(sums[level] - offsets[level], found.terms[found.end + level] + lane);
  return as<double>(left);
}

}  // namespace

void condense(const Panel& given, const FoldSettings& given_settings, Condensed& found) {
  const Panel panel = given;
  const FoldSettings settings = given_settings;
  Vec<double> greatest[Condensed::kWidth / kTermLanes];
  const std::size_t vectors = (panel.width + kTermLanes - 1) / kTermLanes;
  bool has_room = true;
  for (std::size_t v = 0; v < vectors; ++v) {
    greatest[v] = take_terms(panel, settings, v * kTermLanes, found);
    has_room = has_room && in_all_lanes<double>(greatest[v] < splat(0x1p1000));
  }
  found.first = 0;
  found.end = panel.rows;
  // It goes on only while the sums are far fewer than the terms.
  while (has_room && found.end + Condensed::kLevels <= panel.rows + panel.rows / 2) {
    bool is_done = true;
    for (std::size_t v = 0; v < vectors; ++v) {
      greatest[v] = extract(panel, greatest[v], v * kTermLanes, found);
      is_done = is_done && in_all_lanes<double>(greatest[v] == splat(0.0));
    }
    found.end += Condensed::kLevels;
    if (!is_done) continue;
    found.first = panel.rows;
    return;
  }
}

}  // namespace tenfold::cpu::TENFOLD_TARGET
HWY_AFTER_NAMESPACE();
