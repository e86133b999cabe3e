#pragma once

// The whole C++ API.

#include "tenfold/axes.hpp"
#include "tenfold/dims.hpp"
#include "tenfold/dtype.hpp"
#include "tenfold/error.hpp"
#include "tenfold/executor.hpp"
#include "tenfold/info.hpp"
#include "tenfold/model.hpp"
#include "tenfold/op.hpp"
#include "tenfold/optimize.hpp"
#include "tenfold/options.hpp"
#include "tenfold/reduce.hpp"
#include "tenfold/view.hpp"
