"""Tenfold folds tensors along axes: accurately, reproducibly and at the speed of memory."""

import importlib as _importlib
import types as _types

from tenfold import _core
from tenfold._accelerate import Acceleration, accelerate
from tenfold._accumulator import Accumulator
from tenfold._compare import Comparison, compare
from tenfold._describe import describe
from tenfold._domains import (
    cumprod,
    cumsum,
    cumulative,
    grouped,
    moving,
    nancumprod,
    nancumsum,
    segmented,
)
from tenfold._model import Model, Optimization, Port, load
from tenfold._normalizations import l2_normalize, layer_norm, log_softmax, rms_norm, softmax
from tenfold._order import (
    TopKResult,
    median,
    nanmedian,
    nanpercentile,
    nanquantile,
    percentile,
    quantile,
    top_k,
)
from tenfold._reductions import (
    all,
    any,
    argmax,
    argmin,
    explain,
    l1,
    l2,
    linf,
    log_sum,
    logsumexp,
    max,
    mean,
    min,
    prod,
    sum,
    sum_square,
)
from tenfold._settings import (
    available_instruction_sets,
    cuda_status,
    get_num_threads,
    instruction_set,
    set_num_threads,
)
from tenfold._statistics import (
    count,
    count_nonzero,
    max_argmax,
    mean_var,
    min_argmin,
    min_max,
    nanargmax,
    nanargmin,
    nanmax,
    nanmean,
    nanmin,
    nanprod,
    nanstd,
    nansum,
    nanvar,
    std,
    var,
)
from tenfold._summaries import summarize
from tenfold._two_operands import average, nanaverage, squared_distance, vecdot

__version__: str = _core.version

__all__ = [
    "Acceleration",
    "Accumulator",
    "Comparison",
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
    "compare",
    "count",
    "count_nonzero",
    "cuda_status",
    "cumprod",
    "cumsum",
    "cumulative",
    "describe",
    "explain",
    "get_num_threads",
    "grouped",
    "instruction_set",
    "l1",
    "l2",
    "l2_normalize",
    "layer_norm",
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
    "min",
    "min_argmin",
    "min_max",
    "moving",
    "nanargmax",
    "nanargmin",
    "nanaverage",
    "nancumprod",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmedian",
    "nanmin",
    "nanpercentile",
    "nanprod",
    "nanquantile",
    "nanstd",
    "nansum",
    "nanvar",
    "percentile",
    "prod",
    "quantile",
    "rms_norm",
    "segmented",
    "set_num_threads",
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


def __getattr__(name: str) -> _types.ModuleType:
    """Imports, when they are first used, the modules that need an extra package."""
    if name in ("backend", "torch"):
        return _importlib.import_module(f"tenfold.{name}")
    raise AttributeError(f"module 'tenfold' has no attribute {name!r}")
