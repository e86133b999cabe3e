"""Tenfold folds tensors along axes: accurately, reproducibly and at the speed of memory."""

from tenfold import _core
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
