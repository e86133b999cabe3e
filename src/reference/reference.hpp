#pragma once

// A plain, slow second opinion. It shares the checks of the arguments with the engine, and no loop
// or arithmetic: floats are folded in 64 bits of precision with compensation, and integers exactly.

#include <vector>

#include "tenfold/reduce.hpp"

namespace tenfold::reference {

/// Takes `tenfold::reduce`'s arguments, and ignores the executor.
void reduce(Op op, const View& input, const Axes& axes, const MutableView& output,
            const Options& options = {});

/// Takes `tenfold::top_k`'s arguments. The outputs must not overlap the input.
void top_k(const View& input, std::int64_t k, std::int64_t axis, const MutableView& values,
           const MutableView& indices, const Options& given = {});

/// Takes `tenfold::cumsum`'s arguments, with `Prefixes` and no mask in the options. The output must
/// not overlap the input.
void cumsum(const View& input, std::int64_t axis, const MutableView& output,
            const Options& options);

/// The results of any op but the arg ops, before rounding to a dtype, in row-major order.
std::vector<long double> unrounded(Op op, const View& input, const Axes& axes,
                                   const Options& options = {});

}  // namespace tenfold::reference
