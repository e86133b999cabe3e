"""Lets `numpy.errstate` decide what becomes of a float that has overflowed."""

from __future__ import annotations

import numpy as np

from tenfold._call.settings import is_quiet


def leaves_overflow_to_a_warning() -> bool:
    """The extension warns itself, so as to point at the user's code. NumPy does all else."""
    if np.geterr()["over"] == "warn":
        return True
    if not is_quiet.get():
        np.add.reduce(np.full(2, np.finfo(float).max))
    return False
