"""Threads, instruction sets and devices."""

import operator

from tenfold import _core


def set_num_threads(n: int) -> None:
    """Set how many threads a reduction may use, the calling one included. 0 restores the default.

    Results have the same bits for any count.
    """
    if not 0 <= operator.index(n) <= _core.max_threads:
        raise ValueError(f"n must be from 1 to {_core.max_threads}, or 0 for the default, not {n}")
    _core.set_num_threads(operator.index(n))


def get_num_threads() -> int:
    """Return how many threads a reduction may use.

    The default is the variable TENFOLD_NUM_THREADS, or else the CPUs that this process may use.
    """
    return _core.get_num_threads()


def instruction_set() -> str:
    """Return the instruction set in use: the best that the CPU has, capped by TENFOLD_ISA."""
    return _core.instruction_set()


def available_instruction_sets() -> list[str]:
    """Return the instruction sets that both this build and this CPU have, the best last."""
    return _core.available_instruction_sets()


def cuda_status() -> str:
    """Describe the CUDA devices, or say whether the back end or the driver is missing."""
    return _core.cuda_status()
