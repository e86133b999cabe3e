#pragma once

#include <cstdint>

#include "core/dtype_traits.hpp"
#include "core/integer_results.hpp"
#include "core/op_table.hpp"
#include "tenfold/options.hpp"

namespace tenfold {

/// What a finish needs besides the state. These values let one compiled function serve several ops
/// and dtypes.
struct Settings {
  std::int64_t set_size = 0;
  /// Elements whose totals would leave float64's range are read times 2^-exponent.
  int exponent = 0;
  /// For a total: what becomes of it, and whether it is one of squares.
  Finisher finisher = Finisher::identity;
  bool squares = false;
  bool skips_nan = false;
  /// XORed into an element so that the wanted one is the greatest as a signed integer or a float:
  /// it turns a minimum into a maximum, and unsigned into signed.
  std::uint64_t order_flip = 0;
  /// The values of an integer result, which saturates at their ends.
  IntegerRange range = {0, 0};
  double correction = 0;
  double epsilon = 0;
  /// A sum of integers that meets a larger element raises the flag for overflow.
  ElementLimit limit = {};
  /// The top bit if integer elements are signed, and otherwise 0.
  std::uint64_t sign_bit = 0;
  /// The size of the result's dtype. The finish may give a value that is then converted to it.
  std::uint8_t result_bytes = 8;
  bool unbiased = false;
  bool pearson = false;
};

/// What the 8 bytes of an element hold, for a fold that takes any of these.
enum class Held : std::uint8_t { real, signed_integer, unsigned_integer };

inline Held held_as(DType wide_integer) {
  return wide_integer == DType::int64 ? Held::signed_integer : Held::unsigned_integer;
}

/// What a fold needs besides, to turn elements into states. See algebra/folds.hpp.
struct FoldSettings : Settings {
  Map map = Map::identity;
  AccumulatorKind accumulator = AccumulatorKind::sum;
  /// The bits of a float64 that matter: all but the sign, where the map takes the magnitude.
  std::uint64_t value_bits = ~std::uint64_t{0};
  /// For an extreme: one more element of every set, of 8 bytes.
  std::uint64_t initial = 0;
  /// For a sum or a product: whether it has one more element too, which `initial` then is.
  bool has_initial_term = false;
  /// The second operand has weights, whose sum is wanted.
  bool adds_second = false;
  /// The loops are given the second operand first.
  bool operands_exchanged = false;
  /// Of each operand, in the loops' order.
  Held held[2] = {};
  bool last = false;
  Ticks ticks = Ticks::none;
  /// Subtracted from an integer before it is compared. With 1, NaT is the greatest.
  std::int64_t key_offset = 0;
  /// For a decay: see `Decay`. Without keys, `alpha` is not 0.
  double alpha = 0;
  bool renormalizes = false;
  /// For `SplitFold` and `DecayedSumFold`: a power of 2, and its inverse.
  double split_scale = 1;
  double split_unit = 1;
};

inline Settings settings_of(const Statistic& statistic, DType input, DType result) {
  return {.finisher = statistic.finisher,
          .squares = statistic.map == Map::square,
          .skips_nan = skips_nan(statistic, input),
          .range = integer_range(result),
          .sign_bit = is_signed_integer(input) ? std::uint64_t{1} << 63U : 0,
          .result_bytes = static_cast<std::uint8_t>(size_of(result))};
}

/// `Settings::order_flip` for elements that are compared as `dtype`.
inline std::uint64_t order_flip_for(bool seeks_least, DType dtype) {
  const std::uint64_t top_bit = std::uint64_t{1} << (8 * size_of(dtype) - 1);
  if (is_float(dtype)) return seeks_least ? top_bit : 0;
  return (is_signed_integer(dtype) ? 0 : top_bit) ^ (seeks_least ? ~std::uint64_t{0} : 0);
}

}  // namespace tenfold
