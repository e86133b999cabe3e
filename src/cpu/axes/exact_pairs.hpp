#pragma once

#include "cpu/axes/program.hpp"

namespace tenfold::cpu {

/// The result of an op with two operands for one set of a tile, found in exact arithmetic and an
/// element at a time. It is for sets whose terms leave float64's range.
double reduce_exactly(const Program& program, const Inputs& inputs, const plan::AxisBox& tile,
                      std::size_t set);

}  // namespace tenfold::cpu
