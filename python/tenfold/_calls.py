"""Sends a reduction of one array to the CPU, a GPU or Dask, and gives the result back in kind."""

from __future__ import annotations

from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from tenfold import _core, _device, _labels
from tenfold._arrays import Kind, as_mask, is_lazy, kind_of
from tenfold._request import TWO_RESULTS, Axis, Request, as_initial

# On a tiny array, looking these up in their modules is a tenth of the call.
_ndarray, _reduce_plainly = np.ndarray, _core.reduce_plainly


def writable(out: Any) -> NDArray[Any] | None:
    return None if out is None else kind_of(out).writable_view(out)


def writable_pair(op: str, out: Any) -> tuple[NDArray[Any] | None, ...]:
    if not (isinstance(out, tuple) and len(out) == 2):
        raise TypeError(f"{op} has two results, so out must be a pair of arrays")
    return tuple(map(writable, out))


def deliver(result: Any, kind: Kind, out: Any) -> Any:
    """What the caller gets for the extension's result, or for its pair of results."""
    if isinstance(result, tuple):
        return tuple(
            deliver(each, kind, own) for each, own in zip(result, out or (None, None), strict=True)
        )
    if out is not None:
        return kind_of(out).written(out)
    own = kind.from_numpy(result)
    # The extension makes NumPy's results of rank 0 scalars, except those of `raw_bfloat16`.
    return own[()] if type(own) is _ndarray and own.ndim == 0 else own


def refuse_lazy_out(out: Any) -> None:
    if out is not None:
        raise TypeError("a Dask array gives a lazy result, which cannot go to out")


def reduce(
    op: str,
    x: Any,
    axis: Axis,
    keepdims: bool,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    initial: SupportsFloat | None = None,
    last: bool = False,
    correction: float = 0,
) -> Any:
    if (
        type(x) is _ndarray
        and where is True
        and dtype is None
        and out is None
        and initial is None
        and not (last or correction)
    ):
        return _reduce_plainly(op, x, axis, keepdims)
    kind = kind_of(x)
    dtype = None if dtype is None else kind.engine_dtype(dtype)
    request = Request(op, axis, bool(keepdims), dtype, as_initial(initial), bool(last), correction)
    if where is not True:
        where = _labels.aligned(where, x, "the mask")
    if is_lazy(x):
        # It imports Dask, which only a caller with a Dask array is known to have.
        from tenfold import _dask

        refuse_lazy_out(out)
        return _dask.reduce(request, x, where)
    if kind.cuda_device(x) is not None:
        return _device.reduce(request, x, where, out)
    pair = op in TWO_RESULTS and out is not None
    target = writable_pair(op, out) if pair else writable(out)
    return deliver(_core.reduce(request, kind.to_numpy(x), as_mask(where), target), kind, out)
