"""Threads, instruction sets, devices and warnings."""

import contextlib
import operator
from collections.abc import Iterator
from contextvars import ContextVar

from tenfold import _core

#: The extension gives no RuntimeWarning while this is true.
is_quiet: ContextVar[bool] = ContextVar("is_quiet", default=False)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Turns off the extension's warnings on this thread. Python's filters are the process's."""
    token = is_quiet.set(True)
    try:
        yield
    finally:
        is_quiet.reset(token)


def set_num_threads(n: int) -> None:
    """Set how many threads a reduction may use. Results have the same bits for any count.

    >>> set_num_threads(4)
    >>> tenfold.get_num_threads()
    4
    >>> set_num_threads(0)

    Parameters
    ----------
    n : int
        The number of threads, the calling one included, up to 1024. 0 restores the default.
    """
    if not 0 <= operator.index(n) <= _core.max_threads:
        raise ValueError(f"n must be from 1 to {_core.max_threads}, or 0 for the default, not {n}")
    _core.set_num_threads(operator.index(n))


def get_num_threads() -> int:
    """Return how many threads a reduction may use.

    The default is the variable TENFOLD_NUM_THREADS, or else the CPUs that this process may use.

    >>> get_num_threads() >= 1
    True
    """
    return _core.get_num_threads()


def instruction_set() -> str:
    """Return the instruction set in use: the best that the CPU has, capped by TENFOLD_ISA.

    >>> instruction_set() in ("baseline", "avx2", "avx512", "neon")
    True
    """
    return _core.instruction_set()


def available_instruction_sets() -> list[str]:
    """Return the instruction sets that both this build and this CPU have, the best last.

    >>> tenfold.instruction_set() in available_instruction_sets()
    True
    """
    return _core.available_instruction_sets()


def cuda_status() -> str:
    """Describe the CUDA devices, or say whether the back end or the driver is missing.

    >>> cuda_status()
    '...'
    """
    return _core.cuda_status()
