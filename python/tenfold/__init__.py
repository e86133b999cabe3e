"""Tenfold folds tensors along axes: accurately, reproducibly and at the speed of memory."""

import importlib as _importlib
import types as _types

from tenfold import _core
from tenfold._model import Model, Optimization, Port, load
from tenfold._reductions import (
    all,
    any,
    argmax,
    argmin,
    explain,
    l1,
    l2,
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
    get_num_threads,
    instruction_set,
    set_num_threads,
)

__version__: str = _core.version

__all__ = [
    "Model",
    "Optimization",
    "Port",
    "all",
    "any",
    "argmax",
    "argmin",
    "available_instruction_sets",
    "explain",
    "get_num_threads",
    "instruction_set",
    "l1",
    "l2",
    "load",
    "log_sum",
    "logsumexp",
    "max",
    "mean",
    "min",
    "prod",
    "set_num_threads",
    "sum",
    "sum_square",
]


def __getattr__(name: str) -> _types.ModuleType:
    """Imports, when they are first used, the modules that need an extra package."""
    if name == "backend":
        return _importlib.import_module(f"tenfold.{name}")
    raise AttributeError(f"module 'tenfold' has no attribute {name!r}")
