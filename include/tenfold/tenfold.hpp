#pragma once

// The whole C++ API.

#include "tenfold/accumulator.hpp"
#include "tenfold/axes.hpp"
#include "tenfold/dims.hpp"
#include "tenfold/domains.hpp"
#include "tenfold/dtype.hpp"
#include "tenfold/error.hpp"
#include "tenfold/executor.hpp"
#include "tenfold/info.hpp"
#include "tenfold/interrupt.hpp"
#include "tenfold/list.hpp"
#include "tenfold/model.hpp"
#include "tenfold/normalize.hpp"
#include "tenfold/op.hpp"
#include "tenfold/optimize.hpp"
#include "tenfold/options.hpp"
#include "tenfold/order.hpp"
#include "tenfold/reduce.hpp"
#include "tenfold/statistics.hpp"
#include "tenfold/typed_view.hpp"
#include "tenfold/view.hpp"
