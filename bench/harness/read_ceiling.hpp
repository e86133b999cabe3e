#pragma once

#include <cstddef>
#include <cstdint>

#include "tenfold/export.h"

/// Reads the bytes as fast as plain loads can, on `threads` threads that each keep `streams` (4 or
/// 8) streams going. Returns their OR, so that the reads cannot be optimised away.
/// Given a result, it fills that too.
extern "C" TENFOLD_API std::uint64_t read_ceiling(const std::byte* data, std::size_t size,
                                                  int threads, int streams,
                                                  std::byte* result = nullptr,
                                                  std::size_t result_size = 0);
