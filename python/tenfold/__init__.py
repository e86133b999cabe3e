"""Tenfold reduces tensors along axes: accurately, reproducibly and at the speed of memory."""

import importlib as _importlib
from types import ModuleType as _ModuleType

from tenfold import _core
from tenfold._accelerate import Acceleration, accelerate
from tenfold._call.call import LinearFit
from tenfold._call.settings import (
    available_instruction_sets,
    cuda_status,
    get_num_threads,
    instruction_set,
    set_num_threads,
)
from tenfold._functions.counts import all, any, count, count_nonzero
from tenfold._functions.describe import describe
from tenfold._functions.domains import (
    cumprod,
    cumsum,
    cumulative,
    grouped,
    nancumprod,
    nancumsum,
    segmented,
)
from tenfold._functions.ends import first, last, nanfirst, nanlast
from tenfold._functions.explain import explain
from tenfold._functions.extremes import (
    argmax,
    argmin,
    max,
    max_argmax,
    min,
    min_argmin,
    min_max,
    nanargmax,
    nanargmin,
    nanmax,
    nanmin,
)
from tenfold._functions.histograms import bincount, histogram
from tenfold._functions.normalizations import (
    l2_normalize,
    layer_norm,
    log_softmax,
    rms_norm,
    softmax,
)
from tenfold._functions.norms import l1, l2, linf, sum_square
from tenfold._functions.order import (
    TopKResult,
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    percentile,
    quantile,
    top_k,
)
from tenfold._functions.shapes import kurtosis, nankurtosis, nanskew, skew
from tenfold._functions.spreads import (
    mean_var,
    median_abs_deviation,
    nanmedian_abs_deviation,
    nanstd,
    nanvar,
    std,
    var,
)
from tenfold._functions.summaries import summarize
from tenfold._functions.totals import log_sum, logsumexp, mean, nanmean, nanprod, nansum, prod, sum
from tenfold._functions.two_operands import average, nanaverage, squared_distance, vecdot
from tenfold._functions.two_series import (
    correlation,
    covariance,
    linear_fit,
    nancorrelation,
    nancovariance,
    nanlinear_fit,
)
from tenfold._functions.windows import blocks, ewm, moving
from tenfold._models.model import Model, Optimization, load
from tenfold._models.port import Port
from tenfold._models.timing import Comparison, compare
from tenfold._stream.accumulator import Accumulator

__version__: str = _core.version

__all__ = [
    "Acceleration",
    "Accumulator",
    "Comparison",
    "LinearFit",
    "Model",
    "Optimization",
    "Port",
    "TopKResult",
    "accelerate",
    "all",
    "any",
    "argmax",
    "argmin",
    "available_instruction_sets",
    "average",
    "bincount",
    "blocks",
    "compare",
    "correlation",
    "count",
    "count_nonzero",
    "covariance",
    "cuda_status",
    "cumprod",
    "cumsum",
    "cumulative",
    "describe",
    "ewm",
    "explain",
    "first",
    "get_num_threads",
    "grouped",
    "histogram",
    "instruction_set",
    "kurtosis",
    "l1",
    "l2",
    "l2_normalize",
    "last",
    "layer_norm",
    "linear_fit",
    "linf",
    "load",
    "log_softmax",
    "log_sum",
    "logsumexp",
    "max",
    "max_argmax",
    "mean",
    "mean_var",
    "median",
    "median_abs_deviation",
    "min",
    "min_argmin",
    "min_max",
    "moving",
    "nanargmax",
    "nanargmin",
    "nanaverage",
    "nancorrelation",
    "nancovariance",
    "nancumprod",
    "nancumsum",
    "nanfirst",
    "nankurtosis",
    "nanlast",
    "nanlinear_fit",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmedian_abs_deviation",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanskew",
    "nanstd",
    "nansum",
    "nanvar",
    "percentile",
    "prod",
    "quantile",
    "rms_norm",
    "segmented",
    "set_num_threads",
    "skew",
    "softmax",
    "squared_distance",
    "std",
    "sum",
    "sum_square",
    "summarize",
    "top_k",
    "var",
    "vecdot",
]

# Pickles name each by its public place, so that the private modules can move.
for _name in __all__:
    globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """Imports, when they are first used, the modules that need an extra package."""
    if name in ("backend", "torch"):
        return _importlib.import_module(f"tenfold.{name}")
    raise AttributeError(f"module 'tenfold' has no attribute {name!r}")
