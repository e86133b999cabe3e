"""What a histogram needs besides the engine: for densities, dates and complex weights.

Only functions that Dask also has are used, so the arrays may be lazy.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tenfold._adapters.numpy.complex_numbers import from_parts
from tenfold._call.call import Call, Runner
from tenfold._types import Array


def _density(call: Call, run: Runner) -> Array:
    asked = call.request.dtype
    if asked is not None and np.dtype(asked).kind not in "fc":
        raise TypeError(f"a density cannot be of {np.dtype(asked)}: it needs a float dtype")
    # The weights' own dtype may not hold their total.
    wide = None if call.other is None else complex if call.other.dtype.kind == "c" else float
    counts = run(call._replace(density=False).asking(dtype=wide and np.dtype(wide).name))
    edges = call.request.bins
    if edges.dtype.kind in "iu":
        # A width may not fit the edges' own dtype, but it does fit this one, where it wraps right.
        edges = edges.astype(np.uint64)
    density = counts / np.diff(edges).astype(float) / counts.sum(-1, keepdims=True)
    return density if asked is None else density.astype(asked)


def _of_times(call: Call, run: Runner) -> Array:
    """As the least int64, NaT is under every edge."""
    dtype, edges = call.x.dtype, call.request.bins
    if not isinstance(edges, np.ndarray) or edges.dtype.kind != dtype.kind:
        raise TypeError(f"{call.op} has no meaning for {dtype} unless its edges are of that kind")
    own = edges.astype(dtype.newbyteorder("="))
    if np.any(own != edges):
        raise ValueError(f"an edge is {edges[own != edges][0]}, which {dtype} does not hold")
    ticks = call.x.view(np.dtype(np.int64).newbyteorder(dtype.byteorder))
    return run(call._replace(x=ticks).asking(bins=own.view(np.int64)))


def _with_complex_weights(call: Call, run: Runner) -> Array:
    asked = call.request.dtype
    real = call.asking(dtype=None if asked is None else np.zeros((), asked).real.dtype)
    return from_parts(*(run(real._replace(other=e)) for e in (call.other.real, call.other.imag)))


def adapter_for(call: Call) -> Callable[[Call, Runner], Array] | None:
    if call.density:
        return _density
    if call.x.dtype.kind in "mM":
        return _of_times
    is_complex = call.other is not None and call.other.dtype.kind == "c"
    return _with_complex_weights if is_complex else None
