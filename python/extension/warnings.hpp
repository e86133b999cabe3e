#pragma once

// The warnings that NumPy would give.

#include "core/float_flags.hpp"
#include "gil.hpp"
#include "tenfold/list.hpp"
#include "tenfold/op.hpp"
#include "tenfold/view.hpp"

namespace tenfold::python {

/// Gives a `RuntimeWarning` that points at the user's code, unless this context is a quiet one.
void warn(const char* message);

/// The ops that fill a call's outputs, in order, and what they read. A stream has no input.
struct Cause {
  List<Op> ops;
  const View* input = nullptr;
};

/// Does what `numpy.errstate` asks for an overflow, if any output has an infinity.
void report_any_infinity(const Cause& cause, List<MutableView> outputs);

/// Runs `work`, which fills the outputs, without the GIL if it is long. An infinite element raises
/// no flag, and an overflow along the way leaves no infinity, so it takes both to make a report.
template <class Work>
auto reporting_overflow(const Cause& cause, List<MutableView> outputs, std::int64_t elements,
                        const Work& work) {
  decltype(work()) found = {};
  if (FloatFlags::may_raise(FloatFlags::kOverflow,
                            [&] { found = without_gil_if_long(elements, work); }))
    report_any_infinity(cause, outputs);
  return found;
}

}  // namespace tenfold::python
