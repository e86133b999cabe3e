"""Statistics over groups, segments, moving windows and prefixes."""

from __future__ import annotations

import functools
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np

from tenfold import _core, _labels
from tenfold._arrays import as_mask, as_numpy, is_lazy, kind_of
from tenfold._calls import deliver, refuse_lazy_out, writable, writable_pair
from tenfold._order import ask_quantiles
from tenfold._request import (
    NO_CORRECTION,
    TWO_RESULTS,
    Axis,
    Quantiles,
    Request,
    Sets,
    as_count,
    as_initial,
    correction_of,
    listed_axes,
    op_name,
)
from tenfold._weights import weights_for

_PREFIXES = Sets("prefixes")
_UNWEIGHTED = {"average": "mean", "nanaverage": "nanmean"}


@functools.cache
def _options_of(op: str) -> frozenset[str]:
    reads = {**_core.options_of(op), **_core.extras_of(op), "where": True, "out": True}
    reads["ddof"] = reads["correction"]
    del reads["selects"]
    return frozenset(name for name, is_read in reads.items() if is_read)


def _check_options(op: str, options: dict[str, Any]) -> None:
    own = _options_of(op)
    for name in options.keys() - own:
        raise TypeError(f"{op} has no option {name!r} here; it has {', '.join(sorted(own))}")
    if "q" in own and "q" not in options:
        raise TypeError(f"{op} needs q=")


def _request_of(op: str, x: Any, axis: Axis, options: dict[str, Any]) -> tuple[Request, Quantiles]:
    _check_options(op_name(op), options)
    if not options:
        return Request(_UNWEIGHTED.get(op, op), axis), Quantiles()
    dtype = options.get("dtype")
    request = Request(
        _UNWEIGHTED.get(op, op) if options.get("weights") is None else op,
        axis,
        dtype=None if dtype is None else kind_of(x).engine_dtype(dtype),
        initial=as_initial(options.get("initial")),
        last=bool(options.get("last")),
        correction=correction_of(options.get("correction", NO_CORRECTION), options.get("ddof", 0)),
    )
    if "q" not in options:
        return request, Quantiles()
    request, asked, q = ask_quantiles(request, x, options["q"], options.get("method", "linear"))
    if q.ndim > 1:
        raise ValueError(f"q must be a number or a list of them, but has shape {q.shape}")
    return request, asked


def _values_of(x: Any) -> Any:
    if type(x) is np.ndarray:
        return x
    if kind_of(x).cuda_device(x) is not None:
        raise NotImplementedError("groups, segments, windows and prefixes run only on the CPU")
    return x if is_lazy(x) else as_numpy(x)


def _over(op: str, x: Any, axis: Axis, sets: Sets, labels: Any, options: dict[str, Any]) -> Any:
    request, asked = _request_of(op, x, axis, options)
    values, out = _values_of(x), options.get("out")
    where = _labels.aligned(options.get("where", True), x, "the mask")
    weights = options.get("weights")
    if weights is not None:
        weights = weights_for(x, values.shape, axis, weights)
    if is_lazy(x):
        # It imports Dask, which only a caller with a Dask array is known to have.
        from tenfold import _dask_domains

        refuse_lazy_out(out)
        return _dask_domains.over_sets(request, sets, asked, x, where, weights, labels)
    is_pair = op in TWO_RESULTS
    targets = writable_pair(op, out) if is_pair and out is not None else (writable(out), None)
    arrays = (values, as_mask(where), weights, labels)
    found = _core.over_sets(request, sets, asked, arrays, targets, None)
    return deliver(tuple(found) if is_pair else found[0], kind_of(x), out)


def _integers(given: Any, role: str, may_be_lazy: bool) -> Any:
    if is_lazy(given) and not may_be_lazy:
        where = " only beside an input that is one too" if role == "labels" else ""
        raise TypeError(
            f"{role} {'can' if where else 'cannot'} be a Dask array{where}: compute() them"
        )
    found = given if is_lazy(given) else as_numpy(given)
    if found.size == 0 and found.dtype.kind == "f":
        return found.astype(np.int64)
    if found.dtype.kind not in "biu":
        advice = ": numpy.unique(return_inverse=True) numbers any values, and -1 is no group"
        raise TypeError(
            f"{role} must be integers, not {found.dtype}{advice if role == 'labels' else ''}"
        )
    return found


def _labels_along(labels: Any, x: Any, rank: int, axes: list[int]) -> Any:
    """The labels, with their axes in the ascending order of those that they label."""
    are_named = bool(_labels.labels_of(labels) and _labels.labels_of(x))
    found = _integers(_labels.aligned(labels, x, "the array of groups", axes), "labels", is_lazy(x))
    if not are_named:
        return found.transpose(np.argsort(axes).tolist()) if found.ndim == len(axes) > 1 else found
    if any(found.shape[axis] != 1 for axis in range(rank) if axis not in axes):
        raise ValueError(f"the labels lie along other dimensions than the axes {tuple(axes)}")
    return found[tuple(slice(None) if axis in axes else 0 for axis in range(rank))]


def _fill_of(fill_value: SupportsFloat | None) -> int | float | None:
    return as_initial(int(fill_value) if type(fill_value) is np.bool_ else fill_value, "fill_value")


def grouped(
    op: str,
    x: Any,
    labels: Any,
    axis: Axis = 0,
    *,
    size: SupportsIndex | None = None,
    fill_value: SupportsFloat | None = None,
    **options: Any,
) -> Any:
    """Find a statistic of the elements that share each label.

    `op` is a function's name, such as "nanmean", and `options` are that function's: `correction`,
    `q`, `weights`, `dtype`, `where`, `out` and so on. `labels` are integers in the shape of the
    axis or axes named, which one axis of `size` groups replaces. A negative label belongs to no
    group, and `size` is by default the largest label plus 1. A group in which nothing counts gets
    `fill_value`, or else the op's value for the empty set, which for an arg op is -1.

    >>> grouped("sum", [1, 2, 3, 4], [0, 2, 0, -1])
    array([4, 0, 2])
    """
    x = x if hasattr(x, "ndim") else _values_of(x)
    labels = _labels_along(labels, x, x.ndim, listed_axes(axis, x.ndim))
    if size is None and is_lazy(labels):
        raise ValueError("labels that are a Dask array need size=, since they are not yet known")
    if size is None:
        size = (
            max(int(_core.reduce_plainly("max", labels, None, False)) + 1, 0) if labels.size else 0
        )
    sets = Sets("groups", as_count(size, "size"), fill_value=_fill_of(fill_value))
    return _over(op, x, axis, sets, labels, options)


def segmented(
    op: str,
    x: Any,
    offsets: Any,
    axis: SupportsIndex = 0,
    *,
    fill_value: SupportsFloat | None = None,
    **options: Any,
) -> Any:
    """Find a statistic of each run between two offsets.

    As in Arrow and CSR, n segments have n + 1 offsets that do not fall. The rest is as for
    `grouped`.

    >>> segmented("max", [1, 5, 3, 4], [0, 2, 4])
    array([5, 4])
    """
    sets = Sets("segments", fill_value=_fill_of(fill_value))
    return _over(op, x, axis, sets, _integers(offsets, "offsets", False), options)


def moving(
    op: str,
    x: Any,
    window: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    min_count: SupportsIndex | None = None,
    center: bool = False,
    fill_value: SupportsFloat | None = None,
    **options: Any,
) -> Any:
    """Find a statistic of the `window` elements that end at each place, or are centred there.

    `op` and `options` are as for `grouped`, and the result has the shape of `x`. A window in which
    fewer than `min_count` elements count, by default all of them, gets `fill_value` or else NaN.
    So without a `fill_value`, a result of integers or bools becomes float64.

    >>> moving("mean", [1, 2, 6, 4], 2)
    array([nan, 1.5, 4. , 5. ])
    """
    sets = Sets(
        "windows",
        as_count(window, "the window"),
        None if min_count is None else as_count(min_count, "min_count"),
        bool(center),
        fill_value=_fill_of(fill_value),
    )
    return _over(op, x, axis, sets, None, options)


def cumulative(
    op: str,
    x: Any,
    axis: SupportsIndex = -1,
    *,
    reverse: bool = False,
    include_initial: bool = False,
    **options: Any,
) -> Any:
    """Find a statistic of all the elements up to each place or, with `reverse`, from it on.

    `op` and `options` are as for `grouped`. With `include_initial` there is one more result, for no
    elements at all. It comes first, or with `reverse` last.

    >>> cumulative("max", [1, 5, 3, 7])
    array([1, 5, 5, 7])
    """
    sets = Sets("prefixes", reverse=bool(reverse), include_initial=bool(include_initial))
    return _over(op, x, axis, sets, None, options)


def _as_in_numpy(op: str, x: Any, axis: Any, dtype: Any, out: Any, where: Any) -> Any:
    x = x if hasattr(x, "ndim") else _values_of(x)
    options = {} if dtype is None and out is None else {"dtype": dtype, "out": out}
    if where is not True:
        options["where"] = _labels.aligned(where, x, "the mask")
    if x.ndim == 0 or (axis is None and x.ndim > 1):
        if (mask := options.get("where")) is not None:
            bools: Any = mask if is_lazy(mask) else as_mask(mask)
            options["where"] = np.broadcast_to(bools, x.shape).ravel()
        x = x.ravel() if is_lazy(x) else kind_of(x).from_numpy(_values_of(x).reshape(-1))
    return _over(op, x, 0 if axis is None else axis, _PREFIXES, None, options)


def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
) -> Any:
    """Add up the elements so far. For data that is not negative, it never steps down.

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("sum", ...)`.
    """
    return _as_in_numpy("sum", x, axis, dtype, out, where)


def cumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
) -> Any:
    """Multiply the elements so far.

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("prod", ...)`.
    """
    return _as_in_numpy("prod", x, axis, dtype, out, where)


def nancumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
) -> Any:
    """Add up the elements so far that are not NaN.

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("nansum", ...)`.
    """
    return _as_in_numpy("nansum", x, axis, dtype, out, where)


def nancumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
) -> Any:
    """Multiply the elements so far that are not NaN.

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("nanprod", ...)`.
    """
    return _as_in_numpy("nanprod", x, axis, dtype, out, where)
