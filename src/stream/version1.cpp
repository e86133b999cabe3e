// Turns the cells of version 1 of the stored form into today's planes. A cell is the number of
// elements that counted, an integer, and two reals. With no element, the rest means nothing.
//
//   a sum of floats      the total
//   a product of floats  the fraction, and its power of 2 in the integer
//   a wrapping integer   the integer
//   logsumexp            a shift, and the sum of e^(x - shift)
//   moments              the mean, and the squared deviations (NaN if the mean is not finite)
//   extremes and truths  the least and the greatest of the chunks' results
//   an arg op            the element, and its index in the integer

#include "stream/version1.hpp"

#include <cmath>

#include "algebra/scaled.hpp"
#include "core/interrupt.hpp"
#include "core/real.hpp"

namespace tenfold::stream {
namespace {

using scalar::kExponentOfSquares;
using scalar::kExponentOfSums;

/// The sum of the parts, times 2^exponent. The first part is that sum, rounded.
struct StoredReal {
  [[nodiscard]] Real part(std::size_t i, int shift = 0) const {
    return ldexp(Real{parts[i]}, static_cast<int>(exponent % 20000) - shift);
  }
  [[nodiscard]] Real value() const { return part(0) + (part(1) + part(2)); }

  std::int64_t exponent;
  double parts[3];
};

struct Cell {
  std::int64_t count;
  std::int64_t integer;
  StoredReal first;
  StoredReal second;
};
static_assert(sizeof(Cell) == kVersion1CellBytes);

/// Writes one set's planes in order, as a chunk would give them.
class Converter {
 public:
  Converter(const OpRow& row, DType input, SetStates& states, std::size_t set)
      : row_(row), input_(input), states_(states), set_(set) {}

  bool convert(const Cell& cell) {
    const bool wraps = !is_float(states_.kernels().chunk_dtypes[1]);
    switch (row_.accumulator) {
      case AccumulatorKind::sum:
        wraps ? put(cell.integer) : put_total(cell);
        return true;
      case AccumulatorKind::product:
        if (!wraps) put(static_cast<double>(cell.first.value()));
        put(wraps ? cell.integer : cell.integer % (std::int64_t{1} << 60U));
        return true;
      case AccumulatorKind::exp_sum:
        put(static_cast<double>(cell.first.value()));
        // The state shows a NaN in its sum, where a cell has it in the shift.
        put(static_cast<double>(isnan(cell.first.value()) ? cell.first.value()
                                                          : cell.second.value() - 1));
        return true;
      case AccumulatorKind::moments:
        if (is_wide_integer(input_)) return put_exact_moments(cell);
        put_moments(cell);
        return true;
      case AccumulatorKind::arg_minimum:
      case AccumulatorKind::arg_maximum:
        put(cell.integer);
        return put_element(cell.first);
      case AccumulatorKind::minimum:
      case AccumulatorKind::maximum:
      case AccumulatorKind::all:
      case AccumulatorKind::any:
      // No accumulator has this kind.
      default:
        break;
    }
    if (row_.results == 2) return put_element(cell.first) && put_element(cell.second);
    return put_element(seeks_least(row_) ? cell.first : cell.second);
  }

 private:
  template <class T>
  void put(T value) {
    write_element(value, states_.address(plane_++, set_));
  }
  /// As two doubles, times 2^-shift.
  void put_pair(const StoredReal& real, int shift) {
    put(static_cast<double>(real.part(0, shift)));
    put(static_cast<double>(real.part(1, shift) + real.part(2, shift)));
  }
  bool put_element(const StoredReal& real) {
    const Real value = real.part(1) == 0 ? real.part(0) : real.value();
    if (is_float(states_.kernels().chunk_dtypes[1])) {
      put(static_cast<double>(value));
      return true;
    }
    const bool fits = abs(value) <= 0x1p64;
    if (fits) put(static_cast<std::uint64_t>(static_cast<Int128>(value)));
    return fits;
  }

  /// The exponent of the `Scaled` state that holds these squares.
  [[nodiscard]] int exponent_for_squares(Real squares, Real mean) const {
    if (input_ != DType::float64) return 0;
    if (squares > 0x1p900) return kExponentOfSquares;
    return squares < 0x1p-900 && abs(mean) < 0x1p-400 ? -kExponentOfSquares : 0;
  }

  void put_total(const Cell& cell) {
    const Real total = cell.first.value();
    const bool squares = row_.map == Map::square;
    const bool is_huge = input_ == DType::float64 && abs(total) > 0x1p900;
    const int exponent = squares ? exponent_for_squares(total, 0) : is_huge ? kExponentOfSums : 0;
    if (states_.is_exact()) return put_exact_total(cell, exponent);
    put_pair(cell.first, squares ? 2 * exponent : exponent);
    if (input_ == DType::float64) put(static_cast<double>(exponent));
  }

  /// The parts fit doubles once they are shifted.
  void put_exact_total(const Cell& cell, int shift) {
    LongTotal total;
    for (std::size_t i = 0; i < 3 && total.not_finite() == 0; ++i)
      total.add_product(static_cast<double>(cell.first.part(i, shift)), std::ldexp(1.0, shift));
    states_.hold(set_, total);
    plane_ = 2;
    if (row_.finisher == Finisher::divide_by_count) put(static_cast<double>(cell.count));
  }

  void put_moments(const Cell& cell) {
    const bool is_finite = !isnan(cell.second.value());
    const int exponent = exponent_for_squares(cell.second.value(), cell.first.value());
    put(static_cast<double>(cell.count));
    put_pair(is_finite ? cell.first : StoredReal{}, exponent);
    put_pair(is_finite ? cell.second : cell.first, 2 * exponent);
    if (input_ == DType::float64) put(static_cast<double>(exponent));
  }

  /// With the biased sum as n m + r, the sum of squares is the deviations + r^2 / n + m (sum + r).
  /// Each is rounded to an integer, which loses something only where the deviations are far larger.
  bool put_exact_moments(const Cell& cell) {
    const Real whole = round(cell.first.part(0));
    const Real fraction = (cell.first.part(0) - whole) + cell.first.part(1) + cell.first.part(2);
    const Real deviations = cell.second.value();
    if (!(abs(whole) <= 0x1p64 && abs(fraction) <= 0x1p12 && deviations >= 0 &&
          deviations < 0x1p190))
      return false;
    const auto n = static_cast<UInt128>(cell.count);
    const UInt128 bias = input_ == DType::int64 ? UInt128{1} << 63U : 0;
    const UInt128 sum = n * (static_cast<Int128>(whole) + bias) +
                        static_cast<Int128>(round(fraction * static_cast<Real>(n)));
    const auto digit = [](UInt128 number, std::size_t place) -> std::uint64_t {
      return static_cast<std::uint32_t>(number >> (32 * place));
    };
    put(cell.count);
    put(digit(sum, 0));
    put(digit(sum, 1));
    put(static_cast<std::uint64_t>(sum >> 64U));

    const auto r = static_cast<Real>(sum % n);
    const Real rest = round(deviations + r * r / static_cast<Real>(n));
    std::array<std::uint64_t, 6> digits = {};
    for (std::size_t place = 0; place < digits.size(); ++place) {
      const Real shifted = trunc(ldexp(rest, -32 * static_cast<int>(place)));
      digits[place] = static_cast<std::uint64_t>(shifted - ldexp(trunc(ldexp(shifted, -32)), 32));
    }
    for (std::size_t i = 0; i < 2; ++i) {
      for (std::size_t j = 0; j < 4; ++j) {
        const std::uint64_t product = digit(sum / n, i) * digit(sum + sum % n, j);
        digits[i + j] += digit(product, 0);
        digits[i + j + 1] += digit(product, 1);
      }
    }
    digits[4] += digits[5] << 32U;
    for (std::size_t place = 0; place < 5; ++place) put(digits[place]);
    return true;
  }

  const OpRow& row_;
  DType input_;
  SetStates& states_;
  std::size_t set_;
  std::size_t plane_ = 0;
};

}  // namespace

bool read_version1(std::string_view cells, const OpRow& row, DType input, SetStates& states) {
  const auto cell_of = [&](std::size_t set) {
    if (set % 4096 == 0) check_interrupt();
    return read_element<Cell>(reinterpret_cast<const std::byte*>(cells.data()) +
                              set * sizeof(Cell));
  };
  states.clear();
  for (std::size_t set = 0; set < states.count(); ++set) {
    const Cell cell = cell_of(set);
    if (cell.count < 0 || (cell.count > 0 && !Converter(row, input, states, set).convert(cell)))
      return false;
  }
  states.lift(states.count());
  SetStates empty(states.kind(), 1);
  empty.clear();
  for (std::size_t set = 0; set < states.count(); ++set) {
    if (cell_of(set).count == 0) states.assign(set, empty, 0, 1);
  }
  return true;
}

}  // namespace tenfold::stream
