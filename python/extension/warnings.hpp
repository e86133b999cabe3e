#pragma once

// The warnings that NumPy would give.

#include "core/float_flags.hpp"
#include "gil.hpp"
#include "tenfold/accumulator.hpp"
#include "tenfold/list.hpp"
#include "tenfold/op.hpp"
#include "tenfold/view.hpp"

namespace tenfold::python {

/// Gives a `RuntimeWarning` that points at the user's code, unless this context is a quiet one.
void warn(const char* message);

/// The ops that fill a call's outputs, in order, and the operands or the stream that they read.
struct Cause {
  List<Op> ops;
  std::span<const View> operands = {};
  const Accumulator* stream = nullptr;
  /// It tells of the elements of earlier chunks.
  const Carry* carry = nullptr;
};

/// Does what `numpy.errstate` asks for an overflow, if finite input has given an infinity.
void report_any_infinity(const Cause& cause, List<MutableView> outputs);

/// Runs `work`, which fills the outputs, without the GIL if it is long. The CPU's flag only spares
/// most calls the search for an infinity: totals on the way and unused lanes raise it too.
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
