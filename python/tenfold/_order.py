"""Medians, quantiles and top-k."""

from __future__ import annotations

import operator
from typing import Any, Literal, NamedTuple, SupportsIndex

import numpy as np

from tenfold import _core, _labels
from tenfold._arrays import NUMPY, as_mask, as_numpy, is_lazy, kind_of
from tenfold._calls import deliver, refuse_lazy_out, writable, writable_pair
from tenfold._docstrings import documented
from tenfold._request import Axis, Quantiles, Request, TopK
from tenfold._weights import weights_for

_MEDIAN = Quantiles()


class TopKResult(NamedTuple):
    """What `top_k` gives."""

    values: Any
    indices: Any


def _select(request: Request, asked: Quantiles, x: Any, weights: Any, where: Any, out: Any) -> Any:
    kind = kind_of(x)
    if request.dtype is not None:
        request = request._replace(dtype=kind.engine_dtype(request.dtype))
    if where is not True:
        where = _labels.aligned(where, x, "the mask")
    values = x if is_lazy(x) else kind.to_numpy(x)
    if weights is not None:
        weights = weights_for(x, values.shape, request.axis, weights)
    if is_lazy(x):
        # It imports Dask, which only a caller with a Dask array is known to have.
        from tenfold import _dask_order

        refuse_lazy_out(out)
        return _dask_order.quantiles(request, asked, x, where, weights)
    found = _core.quantiles(request, asked, values, as_mask(where), weights, writable(out))
    return deliver(found, kind, out)


def _promoted(request: Request, x: Any, q: Any) -> Any:
    """As in NumPy, an array of q lends its dtype to a result that is interpolated."""
    own = x.dtype if is_lazy(x) else np.asarray(x).dtype
    if own.kind not in "biufV":
        return None
    if q.dtype.kind == "f":
        return np.result_type(own, q.dtype)
    return np.float64 if str(request.op).endswith("percentile") else None


def ask_quantiles(request: Request, x: Any, q: Any, method: str) -> tuple[Request, Quantiles, Any]:
    """The request with NumPy's dtype, what is asked beside it, and q as an array."""
    if not isinstance(method, str):
        raise TypeError(f"method must be a name, such as 'linear', not {method!r}")
    is_weak = type(q) in (int, float)
    given = np.asarray(q) if is_weak else np.asarray(NUMPY.from_numpy(as_numpy(q)))
    if given.dtype.kind not in "biufV":
        raise TypeError(f"q must be real numbers in range, not {q!r}")
    if given.dtype.kind in "biu" and method == "linear" and str(request.op).endswith("quantile"):
        # Each q is then 0 or 1, for which NumPy keeps the dtype.
        method = "lower"
    follows_numpy = kind_of(x).library == "numpy" and not is_weak and request.dtype is None
    if follows_numpy and method not in _core.picking_methods:
        request = request._replace(dtype=_promoted(request, x, given))
    asked = Quantiles(tuple(given.astype(float).ravel().tolist()), given.ndim > 0, method)
    return request, asked, given


def _quantiles(
    request: Request, x: Any, q: Any, method: str, weights: Any, where: Any, out: Any
) -> Any:
    request, asked, given = ask_quantiles(request, x, q, method)
    if given.ndim <= 1:
        return _select(request, asked, x, weights, where, out)
    if is_lazy(x):
        refuse_lazy_out(out)
    flat = _select(request, asked, x, weights, where, None)
    result = flat.reshape((*given.shape, *flat.shape[1:]))
    if out is None:
        return result
    # A maximum over no axis is a copy, with the usual checks of `out`.
    _core.reduce(Request("max", ()), as_numpy(result), None, writable(out))
    return deliver(None, kind_of(x), out)


@documented
def median(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    overwrite_input: bool = False,
) -> Any:
    """Find the middle element, or the mean of the middle two. A NaN makes it NaN."""
    return _select(Request("median", axis, bool(keepdims), dtype), _MEDIAN, x, None, where, out)


@documented
def nanmedian(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    overwrite_input: bool = False,
) -> Any:
    """Find the median of the elements that are not NaN."""
    return _select(Request("nanmedian", axis, bool(keepdims), dtype), _MEDIAN, x, None, where, out)


@documented
def quantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    weights: Any = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    overwrite_input: bool = False,
) -> Any:
    """Find the quantiles q, from 0 to 1. The axes of q come first. A NaN makes them NaN."""
    return _quantiles(
        Request("quantile", axis, bool(keepdims), dtype), x, q, method, weights, where, out
    )


@documented
def nanquantile(
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    weights: Any = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    overwrite_input: bool = False,
) -> Any:
    """Find the quantiles q, from 0 to 1, of the elements that are not NaN."""
    return _quantiles(
        Request("nanquantile", axis, bool(keepdims), dtype), x, q, method, weights, where, out
    )


@documented
def percentile(
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    weights: Any = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    overwrite_input: bool = False,
) -> Any:
    """Find the percentiles q, from 0 to 100. The axes of q come first. A NaN makes them NaN."""
    return _quantiles(
        Request("percentile", axis, bool(keepdims), dtype), x, q, method, weights, where, out
    )


@documented
def nanpercentile(
    x: Any,
    q: Any,
    axis: Axis = None,
    *,
    method: str = "linear",
    weights: Any = None,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    overwrite_input: bool = False,
) -> Any:
    """Find the percentiles q, from 0 to 100, of the elements that are not NaN."""
    return _quantiles(
        Request("nanpercentile", axis, bool(keepdims), dtype), x, q, method, weights, where, out
    )


def top_k(
    x: Any,
    k: SupportsIndex,
    *,
    axis: SupportsIndex = -1,
    mode: Literal["largest", "smallest"] = "largest",
    sorted: bool = True,
    where: Any = True,
    out: Any = None,
) -> TopKResult:
    """Find the k largest or smallest elements along an axis, as the pair `values`, `indices`.

    They come best first or, with `sorted=False`, in the order of their indices. NaN ranks last in
    both modes, and a tie goes to the lower index. `where` must keep at least k elements of each
    set. `out` is a pair of arrays.
    """
    if mode not in ("largest", "smallest"):
        raise ValueError(f"mode must be 'largest' or 'smallest', not {mode!r}")
    if isinstance(k, bool):
        raise TypeError("k must be an integer, not a bool")
    if axis is None or isinstance(axis, tuple | list):
        raise TypeError(f"top_k takes one axis, not {axis!r}: flatten the array to take all")
    if (count := operator.index(k)).bit_length() > 63:
        raise ValueError(f"k is {count}, but must be from 0 to the axis' length")
    request, asked = Request("top_k", axis), TopK(count, mode == "smallest", bool(sorted))
    where = _labels.aligned(where, x, "the mask")
    if is_lazy(x):
        from tenfold import _dask_order

        refuse_lazy_out(out)
        return TopKResult(*_dask_order.top_k(request, asked, x, where))
    kind, target = kind_of(x), None if out is None else writable_pair("top_k", out)
    found = _core.top_k(request, asked, kind.to_numpy(x), as_mask(where), target)
    return TopKResult(*deliver(found, kind, out))
