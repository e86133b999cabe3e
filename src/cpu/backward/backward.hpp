#pragma once

// The drivers of `tenfold::backward`. Both move tensors as the domains' drivers do.

#include "cpu/kernel_table.hpp"
#include "tenfold/backward.hpp"

namespace tenfold::cpu {

/// Each set is measured, and its gradients are then written while it is in the cache.
bool backward_over_axes(const KernelTable& table, Op op, const View& saved, const Axes& axes,
                        const View& gradient, const Gradients& gradients, const Options& options);

/// Each element gets its group's or its segment's gradient.
void backward_over_sets(const KernelTable& table, Op op, const Axes& axes, const View& gradient,
                        const MutableView& of_input, const Options& options);

}  // namespace tenfold::cpu
