#pragma once

// The public functions by `Op`, for the fronts. Each that returns bool says whether some set was
// starved, as `cpu::execute` does.

#include "cpu/instruction_sets.hpp"
#include "tenfold/normalize.hpp"
#include "tenfold/op.hpp"
#include "tenfold/options.hpp"

namespace tenfold::api {

/// `second` is for an op with two results.
bool reduce_one(Op op, const View& input, const Axes& axes, const MutableView& output,
                const MutableView* second, const Options& options,
                const cpu::KernelTable& table = cpu::active_table());

bool reduce_two(Op op, const View& a, const View& b, const Axes& axes, const MutableView& output,
                const Options& options, const cpu::KernelTable& table = cpu::active_table());

void normalize(Op op, const View& input, const Axes& axes, const MutableView& output,
               const NormalizeOptions& options,
               const cpu::KernelTable& table = cpu::active_table());

}  // namespace tenfold::api
