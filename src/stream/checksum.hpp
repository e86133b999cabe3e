#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/interrupt.hpp"

namespace tenfold::stream {

/// Each step can be undone, so a change to any one word changes the result.
inline std::int64_t checksum_of(std::string_view bytes) {
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  std::uint64_t sum = bytes.size();
  const auto take = [&sum](const char* from, std::size_t count) {
    std::uint64_t word = 0;
    std::memcpy(&word, from, count);
    sum = (std::rotl(sum, 29) ^ word) * 0x9E3779B97F4A7C15U;
  };
  in_steps(bytes.size() / kWord, [&](std::size_t first, std::size_t count) {
    for (std::size_t i = first; i < first + count; ++i) take(bytes.data() + i * kWord, kWord);
  });
  if (const std::size_t rest = bytes.size() % kWord; rest != 0)
    take(bytes.data() + bytes.size() - rest, rest);
  return static_cast<std::int64_t>(sum);
}

}  // namespace tenfold::stream
