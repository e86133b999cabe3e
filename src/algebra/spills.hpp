#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <vector>

#include "algebra/long_total.hpp"

namespace tenfold {

/// Where the two doubles of a set's exact sum lie.
struct PairPlace {
  std::byte* high;
  std::byte* low;
};

/// A stream or a carry cannot read its elements again, so it must hold each sum exactly. A pair of
/// doubles is nearly always enough. This table holds the remainder for the few sets that need more.
class Spills {
 public:
  using Table = std::map<std::size_t, LongTotal::Packed>;

  /// The spills of `count` sets from `first` on.
  [[nodiscard]] auto among(std::size_t first, std::size_t count) const {
    return std::ranges::subrange(table_.lower_bound(first), table_.lower_bound(first + count));
  }
  [[nodiscard]] bool has(std::size_t set) const { return table_.contains(set); }
  [[nodiscard]] bool empty() const { return table_.empty(); }
  [[nodiscard]] std::size_t bytes() const;

  /// Adds a set's whole sum to `total`.
  void read(std::size_t set, const PairPlace& pair, LongTotal& total) const;
  /// Adds `total` to a set's sum, and leaves it with any value.
  void add(std::size_t set, const PairPlace& pair, LongTotal& total);
  /// Adds the pair of another set, but not its spill.
  void add(std::size_t set, const PairPlace& pair, double high, double low);
  /// Replaces the spills of `count` sets from `place` on by those of another table.
  void assign(std::size_t place, const Spills& from, std::size_t first, std::size_t count);

  /// Their number, and then for each its set, its first digit's place, its length and its digits.
  [[nodiscard]] std::vector<std::uint64_t> words() const;
  /// Nothing if the words are not just those of a table for so many sets.
  static std::optional<Spills> from_words(std::span<const std::uint64_t> words, std::size_t sets);

 private:
  Table table_;
};

}  // namespace tenfold
