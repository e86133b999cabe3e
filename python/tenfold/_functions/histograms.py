"""Histograms, with NumPy's arguments, and along any axes."""

from __future__ import annotations

from typing import SupportsIndex

import numpy as np

from tenfold._adapters import numpy as numpy_adapter
from tenfold._arrays import (
    ARROW,
    PANDAS,
    TORCH,
    as_masked,
    is_instance,
    is_labelled,
    is_lazy,
    is_of_xarray,
    kind_of,
)
from tenfold._arrays.columns import ColumnsKind
from tenfold._call import operands as laying
from tenfold._call.arguments import as_count
from tenfold._call.bins import check_room_for, edges_for, in_numpys_dtype
from tenfold._call.call import Call, Request
from tenfold._call.dispatch import mask_of, prepared, read, run
from tenfold._functions.docstrings import documented_with
from tenfold._types import Array, Axis, Dim, DTypeLike, NumPyArray

_BY_BINS = {
    "bins": """bins : int, array or str
        How many bins of one width there are; or their edges, which never fall; or the name of one
        of NumPy's rules. A bin holds its left edge, and the last one its right edge too.""",
    "range": """range : pair of floats, optional
        The outer edges. By default they are the least and the greatest element, of all the sets.
        A Dask array or a Dataset needs this, or the edges.""",
    "density": """density : bool, optional
        Divide by each set's total and each bin's width, so that the integral is 1.""",
    "weights": """weights : array, optional
        What each element adds to its bin, in place of 1. They lie along the reduced axes, or else
        broadcast to `x`. Each bin's sum is exact, and rounded once.""",
    "minlength": """minlength : int
        There are at least this many bins. A Dask array or a Dataset has just this many.""",
    "dtype": """dtype : dtype, optional
        The type of the sums of the weights. Counts are int64.""",
}


def _call_of(call: Call) -> Call:
    """A list is read just once, and a count needs no gradient."""
    x, kind = call.x, kind_of(call.x)
    if kind is TORCH:
        return call._replace(x=x.detach())
    is_plain = kind.library == "numpy" and kind not in (ARROW, PANDAS)
    return prepared(
        call._replace(x=as_masked(x)) if is_plain and not (is_labelled(x) or is_lazy(x)) else call
    )


def _is_unread(x: Array) -> bool:
    """Whether the bins cannot wait for a reading of all the elements."""
    return is_instance(x, "xarray", "Dataset") or is_lazy(x.data if is_of_xarray(x) else x)


def _as_array(call: Call) -> Call:
    """The input and its mask alone, as NumPy's arrays, for a reduction over all the axes."""
    bare, kind = (
        laying.by_labels(Call(Request("min_max", None), call.x, call.where)),
        kind_of(call.x),
    )
    # A null is no element, whereas the NaN that stands for it elsewhere would spoil the range.
    return read(bare._replace(x=kind.whole_of(bare.x)) if isinstance(kind, ColumnsKind) else bare)


def _kept(call: Call) -> NumPyArray:
    """The elements that count. This is a copy, unless they all do."""
    own = _as_array(call)
    if own.where is None:
        return own.x.compressed() if np.ma.isMA(own.x) else own.x
    return np.ma.compressed(own.x[np.broadcast_to(own.where, own.x.shape)])


def _bounds(call: Call) -> NumPyArray:
    """The least and the greatest element that counts, or none. Among them a NaN gives NaN."""
    own = _as_array(call)
    if np.ma.isMA(own.x):
        found = numpy_adapter.run(own)
        is_empty = found[0] is np.ma.masked
    else:
        *found, is_empty = numpy_adapter.run(own._replace(marks_missing=True))
    return np.empty(0, own.x.dtype) if is_empty else np.stack(found)


def _bins_needed(call: Call) -> int:
    own = _as_array(call)
    if own.x.dtype.kind == "f":
        # A column of integers comes as floats if it has gaps. The engine refuses any other floats.
        own = own._replace(x=np.ma.masked_invalid(own.x))
    bounds = _bounds(own)
    if bounds.dtype.kind not in "biuf":
        raise TypeError(f"bincount takes integers, not {bounds.dtype}")
    if bounds.size and bounds[0] < 0:
        raise ValueError(f"bincount takes no negative elements, and one is {bounds[0]}")
    return int(bounds[1]) + 1 if bounds.size else 0


def _sample_for(call: Call, bins: Array, limits: Array) -> NumPyArray:
    """All that NumPy needs of the elements to find the edges."""
    x, is_named = call.x, isinstance(bins, str)
    has_edges = not is_named and np.ndim(bins) > 0
    if is_named and call.other is not None:
        raise TypeError(
            "Automated estimation of the number of bins is not supported for weighted data"
        )
    if not is_named and (has_edges or limits is not None):
        dtype = getattr(x, "dtype", None)
        if has_edges or _is_unread(x) or isinstance(dtype, np.dtype):
            return np.empty(0, dtype if isinstance(dtype, np.dtype) else float)
        return np.empty(0, as_masked(x).dtype)
    if _is_unread(x):
        raise ValueError(
            "the bins of a Dask array or a Dataset cannot follow from its elements: give their "
            "edges, or their number and a range"
        )
    if is_named:
        return _kept(call)
    if not np.isfinite(in_numpys_dtype(bounds := _bounds(call))).all():
        raise ValueError(
            f"autodetected range of [{bounds[0]}, {bounds[1]}] is not finite: give range="
        )
    return bounds


@documented_with(
    returns="""A pair: the counts, with a last axis of bins in place of the reduced axes, and the
    edges, which all the sets share.""",
    **_BY_BINS,
)
def histogram(
    x: Array,
    bins: Array = 10,
    range: Array = None,
    density: bool | None = None,
    weights: Array = None,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> tuple[Array, Array]:
    """Count the elements in each bin. NaN, and whatever lies outside the edges, is in none.

    >>> counts, edges = histogram([[1, 2, 2], [3, 4, 4]], bins=3, axis=1)
    >>> counts, edges
    (array([[1, 2, 0],
           [0, 0, 3]]), array([1., 2., 3., 4.]))
    """
    request = Request("histogram", axis, bool(keepdims), dtype)
    call = _call_of(Call(request, x, mask_of(where), out, dim, weights, density=bool(density)))
    edges = edges_for(_sample_for(call, bins, range), bins, range)
    # The caller may change the edges before a lazy result is computed.
    counts = run(call.asking(bins=edges.copy()))
    is_own = is_labelled(x) or is_lazy(x) or kind_of(x) in (ARROW, PANDAS)
    return counts, edges if is_own else kind_of(x).from_numpy(edges)


@documented_with(
    returns="""The counts, with a last axis of bins in place of the reduced axes.""", **_BY_BINS
)
def bincount(
    x: Array,
    weights: Array = None,
    minlength: SupportsIndex = 0,
    *,
    axis: Axis = None,
    keepdims: bool = False,
    dtype: DTypeLike = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Count how often each integer from 0 up occurs. As in NumPy, weights give float64.

    >>> bincount([[0, 2, 2], [1, 1, 1]], axis=1)
    array([[1, 0, 2],
           [0, 3, 0]])
    """
    bins = as_count(minlength, "minlength")
    if bins < 0:
        raise ValueError(f"'minlength' must not be negative, but is {bins}")
    if isinstance(x, list | tuple) and not x:
        x = np.empty(0, int)
    request = Request("bincount", axis, bool(keepdims), dtype)
    call = _call_of(Call(request, x, mask_of(where), out, dim, weights))
    if _is_unread(x):
        if bins == 0:
            raise ValueError("a Dask array or a Dataset needs minlength=, as its number of bins")
    elif not (getattr(call.x, "dtype", None) == np.uint8 and bins >= 256):
        bins = max(bins, _bins_needed(call))
    return run(call.asking(bins=check_room_for(bins)))
