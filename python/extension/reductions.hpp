#pragma once

#include "conventions.hpp"
#include "request.hpp"

namespace tenfold::python {

/// The array for one of a call's outputs: `out`, or a new one if that is None.
Result result_of(const Arguments& call, const ResultInfo& info, std::size_t output, nb::handle out);

void define_reductions(nb::module_& module);

}  // namespace tenfold::python
