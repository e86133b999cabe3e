#include "cpu/domains/bin_finder.hpp"

#include <algorithm>
#include <cmath>

#include "core/bins.hpp"
#include "core/fail.hpp"
#include "core/float_mode.hpp"

namespace tenfold::cpu {
namespace {

/// A float32 has room for the number of any of so many bins, with a few bits to spare.
constexpr std::int64_t kMostNarrowBins = std::int64_t{1} << 20U;

bool needs_integers(const std::vector<Scalar>& edges, DType elements) {
  const auto is_real = [](const Scalar& edge) { return std::holds_alternative<double>(edge); };
  const auto is_large = [](const Scalar& edge) { return abs(as_real(edge)) >= 0x1p53; };
  return is_wide_integer(elements) && std::ranges::none_of(edges, is_real) &&
         std::ranges::any_of(edges, is_large);
}

/// An integer that a float32 rounds is past every one of `bincount`'s bins all the same.
bool suits_float32(DType elements, const std::vector<Scalar>& edges) {
  return size_of(elements) <= 2 || elements == DType::float32 ||
         (size_of(elements) == 4 && edges.empty());
}

/// The value nearest to an edge on one side of it, or the edge itself.
template <class T>
T beside(double edge, T side) {
  constexpr double kLargest = std::numeric_limits<T>::max();
  const auto near = static_cast<T>(std::isinf(edge) ? edge : std::clamp(edge, -kLargest, kLargest));
  return (side > 0 ? near < edge : near > edge) ? std::nextafter(near, side) : near;
}

}  // namespace

BinFinder::BinFinder(const Call& call, const Operand& elements, std::int64_t bins,
                     const KernelTable& table)
    : table_(table),
      refuses_strays_(call.edges.empty()),
      rule_{suits_float32(elements.dtype, call.edges) && bins <= kMostNarrowBins ? DType::float32
                                                                                 : DType::float64,
            static_cast<std::uint32_t>(bins), 0, static_cast<double>(bins - 1)} {
  const DefaultFloatMode mode;
  if (call.edges.empty()) {
    rule_.scale = 1;
  } else if (needs_integers(call.edges, elements.dtype)) {
    rule_.element = elements.dtype;
    for (const Scalar& edge : call.edges) integers_.push_back(static_cast<Int128>(as_real(edge)));
  } else {
    rule_.element == DType::float32 ? add_thresholds<float>(call.edges)
                                    : add_thresholds<double>(call.edges);
  }
}

template <class T>
void BinFinder::add_thresholds(const std::vector<Scalar>& edges) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  thresholds_.resize(edges.size() * sizeof(T));
  T* thresholds = reinterpret_cast<T*>(thresholds_.data());
  for (std::size_t i = 0; i < edges.size(); ++i)
    thresholds[i] = beside(as_double(edges[i]), kInfinity);
  rule_.thresholds = thresholds_.data();
  rule_.lowest = thresholds[0];
  rule_.highest = beside(as_double(edges.back()), -kInfinity);
  add_estimate(thresholds);
}

/// An estimate never falls as the element rises. So how far it can be wrong follows from its values
/// on either side of each threshold. This repeats the kernel's arithmetic for those.
template <class T>
void BinFinder::add_estimate(const T* thresholds) {
  const auto lowest = static_cast<T>(rule_.lowest);
  const double span = rule_.highest / 2 - rule_.lowest / 2;
  const double largest = std::numeric_limits<T>::max() / 4;
  if (!(span < largest && span > rule_.bins / largest)) return;
  const auto scale = static_cast<T>(rule_.bins / 2.0 / span);
  const auto estimate = [=](T x) -> double { return (x - lowest) * scale; };
  double doubt = estimate(static_cast<T>(rule_.highest)) - rule_.bins;
  bool is_always_right = true;
  for (std::uint32_t bin = 1; bin < rule_.bins; ++bin) {
    const double too_low = bin - estimate(thresholds[bin]);
    const double too_high =
        estimate(std::nextafter(thresholds[bin], -std::numeric_limits<T>::infinity())) - bin;
    is_always_right = is_always_right && too_low <= 0 && too_high < 0;
    doubt = std::max({doubt, too_low, too_high});
  }
  if (doubt > 0.4) return;
  rule_.scale = scale;
  if (!is_always_right) rule_.doubt = beside(std::max(doubt, 0.0), T{1});
}

void BinFinder::find_among_integers(const BinLine& line, std::uint32_t* slots) const {
  for (std::size_t i = 0; i < line.count; ++i) {
    Int128 x = read_element<std::uint64_t>(line.elements + 8 * i);
    if (rule_.element == DType::int64) x = read_element<std::int64_t>(line.elements + 8 * i);
    const bool is_in = x >= integers_.front() && x <= integers_.back() &&
                       (line.mask == nullptr || line.mask[i] != std::byte{0});
    const auto after = std::upper_bound(integers_.begin(), integers_.end() - 1, x);
    slots[i] = line.offsets[i] +
               (is_in ? static_cast<std::uint32_t>(after - integers_.begin()) - 1 : rule_.bins);
    if (line.counts != nullptr) ++line.counts[slots[i]];
  }
}

void BinFinder::find(const BinLine& line, std::uint32_t* slots) const {
  if (!integers_.empty()) return find_among_integers(line, slots);
  if (table_.find_bins(line, rule_, slots) && refuses_strays_) {
    fail(ErrorCode::invalid_argument,
         "an element of bincount is negative, or is not under the number of bins, {}", rule_.bins);
  }
}

}  // namespace tenfold::cpu
