#pragma once

// The types and attributes that ONNX's schemas give the ops that Tenfold runs, from opset 13 on.

#include <cstdint>
#include <optional>
#include <string_view>

#include "tenfold/dtype.hpp"

namespace tenfold::onnx {

inline constexpr std::int64_t kOldestWrittenOpset = 13;
inline constexpr std::int64_t kNewestOpset = 29;

/// The oldest that has the opset, so that the most runtimes load the file.
std::int64_t ir_version_of(std::int64_t opset);

/// Throws unless Tenfold writes this opset.
void check_written_opset(std::int64_t opset);

/// Whether a text of names with spaces between them, as the tables have, holds this one.
bool lists(std::string_view names, std::string_view name);

/// A set, with one bit for each dtype.
using DTypes = std::uint32_t;

template <class... Each>
constexpr DTypes any_of(Each... dtypes) {
  return ((1U << static_cast<unsigned>(dtypes)) | ...);
}

inline constexpr DTypes kEveryDType = ~DTypes{0};

/// The first opset in which the op takes data of one of these types, or nothing if none does. The
/// names "Pow:exponent" and "Gather:indices" stand for those ops' second operands.
std::optional<std::int64_t> first_opset_taking(std::string_view op_type, DTypes dtypes);

/// The first opset in which the op has the attribute. Nothing for one that is obsolete, has become
/// an input, or has no bearing on Tenfold's dtypes.
std::optional<std::int64_t> first_opset_with(std::string_view op_type, std::string_view attribute);

}  // namespace tenfold::onnx
