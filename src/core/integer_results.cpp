#include "core/integer_results.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.hpp"

namespace tenfold {
namespace {

int bits_in(std::uint64_t value) { return static_cast<int>(std::bit_width(value)); }

template <class T>
bool all_lie_in(const std::byte* values, std::size_t count, T lowest, T highest) {
  // With no early exit, the compiler makes a vector loop of this.
  std::size_t inside = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const T value = read_element<T>(values + i * sizeof(T));
    inside += value >= lowest && value <= highest ? 1 : 0;
  }
  return inside == count;
}

}  // namespace

ElementLimit limit_for_sums(Map map, DType element, std::int64_t terms, DType result) {
  const IntegerRange range = integer_range(result);
  // Each term may have this many bits of magnitude. A difference has one more than its operands.
  const int term_bits = bits_in(range.highest) - bits_in(static_cast<std::uint64_t>(terms));
  const int bits = map == Map::identity || map == Map::absolute ? term_bits
                   : map == Map::squared_difference             ? term_bits / 2 - 1
                                                                : term_bits / 2;
  if (terms == 0) return {};
  if (bits < 1) return {0, ~std::uint64_t{0}};
  const bool has_signed_terms = map == Map::identity || map == Map::product;
  const bool takes_negatives =
      is_signed_integer(element) && (range.lowest < 0 || !has_signed_terms);
  if (bits >= bits_in(integer_range(element).highest) &&
      takes_negatives == is_signed_integer(element))
    return {};
  const std::uint64_t bound = std::uint64_t{1} << std::min(bits, 62);
  return takes_negatives ? ElementLimit{bound, 0 - 2 * bound} : ElementLimit{0, 0 - bound};
}

void refuse_overflow(std::string_view op, DType result) {
  fail(ErrorCode::overflow,
       "a result of {} does not fit {}: ask for a float dtype, or let it wrap by naming an integer "
       "dtype (in C++ and C, with the option wrap)",
       op, name_of(result));
}

void refuse_rounded_integer(std::string_view op) {
  fail(ErrorCode::overflow,
       "a result of {} is an integer that float64 cannot hold, and float64 is only there to make "
       "room for NaN: give an integer fill_value",
       op);
}

void check_results_fit(const OpRow& row, const std::byte* results, std::size_t count, DType from,
                       DType to) {
  const auto [lowest, highest] = integer_range(to);
  constexpr auto kMostSigned = static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max());
  bool fit = false;
  if (from == DType::float64) {
    // Both are powers of 2 or 0, and so exact.
    const auto least = static_cast<double>(lowest);
    const double beyond = std::ldexp(1.0, bits_in(highest));
    fit = all_lie_in(results, count, std::min(std::nextafter(least - 1, 0.0), least),
                     std::nextafter(beyond, 0.0));
  } else if (from == DType::int64) {
    fit = all_lie_in(results, count, lowest,
                     static_cast<std::int64_t>(std::min(highest, kMostSigned)));
  } else {
    // A root that is too large for any dtype has saturated at the greatest uint64.
    const std::uint64_t most = ~std::uint64_t{0} - (row.finisher == Finisher::square_root ? 1 : 0);
    fit = all_lie_in(results, count, std::uint64_t{0}, std::min(highest, most));
  }
  if (!fit) refuse_overflow(row.name, to);
}

}  // namespace tenfold
