#pragma once

#include <stdexcept>
#include <string>

#include "tenfold/export.h"

namespace tenfold {

/// The values equal the C ABI's status codes.
enum class ErrorCode {
  invalid_argument = 1,
  axis_out_of_range = 2,
  duplicate_axis = 3,
  shape_mismatch = 4,
  unsupported_dtype = 5,
  unsupported_device = 6,
  empty_reduction = 7,
  limit_exceeded = 8,
  out_of_memory = 9,
  io = 10,
  bad_file = 11,
  internal = 12,
  unsupported_op = 13,
  interrupted = 14,
  overflow = 15,
};

/// The one exception type that Tenfold throws.
class TENFOLD_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace tenfold
