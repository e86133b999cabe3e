#pragma once

#include <cstddef>
#include <string_view>

#include "tenfold/export.h"

namespace tenfold {

/// A `boolean` is one byte, and any non-zero byte is true. The two floats of 8 bits are only for
/// input: each element counts as the float32 of the same value, so results are those of float32.
enum class DType {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  float8_e4m3fn,
  float8_e5m2,
};

/// Bytes in one element.
TENFOLD_API std::size_t size_of(DType dtype);

/// NumPy's name for the type: "bool", "int8", ..., "float64".
TENFOLD_API std::string_view name_of(DType dtype);

/// The inverse of `name_of`. Throws, listing the names, for any other text.
TENFOLD_API DType parse_dtype(std::string_view name);

}  // namespace tenfold
