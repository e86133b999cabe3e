#pragma once

#include "core/text.hpp"
#include "tenfold/error.hpp"

namespace tenfold {

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, fmt::format_string<Args...> text,
                                                 Args&&... args) {
  throw Error(code, format_erased(text, fmt::make_format_args(args...)));
}

}  // namespace tenfold
