#pragma once

#include <array>
#include <vector>

#include "graph/operator.hpp"

namespace tenfold::graph::ops {

std::vector<Operator> reductions();
std::vector<Operator> elementwise();
std::vector<Operator> reshapes();
std::vector<Operator> selections();
std::vector<Operator> sources();
std::vector<Operator> normalizations();
std::vector<Operator> layers();

inline constexpr std::array kFamilies = {&reductions, &elementwise,    &reshapes, &selections,
                                         &sources,    &normalizations, &layers};

/// The rule of an op whose result has the type and shape of its first input.
inline void like_first_input(Site& site) { site.out() = {static_cast<const Type&>(site.in(0))}; }

/// The axes as a mask. Throws for one that is out of range or named twice.
std::uint32_t distinct_axes(std::span<const std::int64_t> axes, std::size_t rank);

/// Terms that must be extents. Throws for a negative one.
Shape as_extents(std::vector<Dim> terms);

}  // namespace tenfold::graph::ops
