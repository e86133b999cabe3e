#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace tenfold::cpu {

/// A set of small integers in which the next member is found in a step for each 6 bits. Each level
/// has a bit for each word of the level below, which tells whether that word has a member.
class RankSet {
 public:
  explicit RankSet(std::size_t capacity) {
    do {
      capacity = capacity / 64 + 1;
      levels_.emplace_back(capacity);
    } while (capacity > 1);
  }

  void clear() {
    for (auto& level : levels_) level.assign(level.size(), 0);
  }

  /// Adds a rank that is absent, or removes one that is present.
  void toggle(std::size_t rank) {
    for (auto& level : levels_) {
      const std::uint64_t bit = std::uint64_t{1} << (rank % 64);
      rank /= 64;
      level[rank] ^= bit;
      if ((level[rank] & ~bit) != 0) return;
    }
  }

  /// The least member from `rank` on, and the greatest below it. There must be one.
  [[nodiscard]] std::size_t from(std::size_t rank, std::size_t level = 0) const {
    const std::uint64_t rest = levels_[level][rank / 64] >> (rank % 64);
    if (rest != 0) [[likely]]
      return rank + static_cast<std::size_t>(std::countr_zero(rest));
    const std::size_t word = from(rank / 64 + 1, level + 1);
    return word * 64 + static_cast<std::size_t>(std::countr_zero(levels_[level][word]));
  }
  [[nodiscard]] std::size_t below(std::size_t rank, std::size_t level = 0) const {
    std::size_t word = rank / 64;
    std::uint64_t rest = levels_[level][word] & ((std::uint64_t{1} << (rank % 64)) - 1);
    if (rest == 0) [[unlikely]] {
      word = below(word, level + 1);
      rest = levels_[level][word];
    }
    return word * 64 + static_cast<std::size_t>(std::bit_width(rest)) - 1;
  }

 private:
  std::vector<std::vector<std::uint64_t>> levels_;
};

}  // namespace tenfold::cpu
