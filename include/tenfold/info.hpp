#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tenfold/export.h"
#include "tenfold/view.hpp"

namespace tenfold {

/// "major.minor.patch". The text is null-terminated and never freed.
TENFOLD_API std::string_view version();

/// The instruction set in use: "baseline", "avx2", "avx512" or "neon". It is the best that the CPU
/// has, capped by the variable TENFOLD_ISA. The text is null-terminated and never freed.
TENFOLD_API std::string_view instruction_set();

/// The instruction sets that both this build and this CPU have, the best last.
TENFOLD_API std::vector<std::string_view> available_instruction_sets();

/// For people: the CUDA devices, or whether the back end or the driver is missing.
TENFOLD_API std::string cuda_status();

/// Throws, saying what is missing, unless calls can run on devices of this type.
TENFOLD_API void require_device(DeviceType type);

/// Waits for the work that calls have ordered on a device's stream. On the CPU there is none.
TENFOLD_API void synchronize(Device device, void* stream);

}  // namespace tenfold
