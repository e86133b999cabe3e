"""Turns the arguments of a histogram into its edges. They are NumPy's, since NumPy finds them."""

from __future__ import annotations

import numpy as np

from tenfold import _core
from tenfold._arrays import as_numpy, read_as
from tenfold._call import engine
from tenfold._call.call import Call, Request
from tenfold._types import Array, NumPyArray


def check_room_for(bins: int) -> int:
    """Whether there are too few is left to the caller."""
    _core.checked_bins(min(max(bins, 0), 2**62))
    return bins


def in_numpys_dtype(values: NumPyArray) -> NumPyArray:
    """The floats that NumPy lacks become float32, which holds them all."""
    if read_as(values.dtype).kind in "biufcmMOUS" and read_as(values.dtype) == values.dtype:
        return values
    return np.asarray(engine.run(Call(Request("sum", (), dtype=np.float32), values)))


def edges_for(values: NumPyArray, bins: Array, limits: Array) -> NumPyArray:
    """`values` are all the elements for a named rule, and otherwise need have only their bounds."""
    if isinstance(bins, int | np.integer):
        check_room_for(int(bins))
    elif not isinstance(bins, str):
        bins = in_numpys_dtype(as_numpy(bins))
        if bins.ndim == 0 and bins.dtype.kind in "iu":
            check_room_for(int(bins))
    if limits is not None:
        # NumPy's own scalars have a say in the dtype of the edges, and Python's have none.
        limits = [e if isinstance(e, int | float | np.generic) else as_numpy(e)[()] for e in limits]
    return np.histogram_bin_edges(in_numpys_dtype(values), bins, limits)
