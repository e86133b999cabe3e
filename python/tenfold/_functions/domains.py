"""Statistics over groups, segments and prefixes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex

from tenfold._call.arguments import (
    FIRST_AXIS,
    LAST_AXIS,
    as_count,
)
from tenfold._call.call import Call, Request, Sets, Within
from tenfold._call.dispatch import mask_of, run
from tenfold._functions.docstrings import GROUPS, documented_with
from tenfold._functions.sets import PARAMETERS, as_min_count, over
from tenfold._types import Array, Axis, Dim, DTypeLike, Scalar

_PREFIXES = Sets("prefixes")

_over_sets = documented_with(**PARAMETERS)
_running = documented_with(
    groups=GROUPS,
    fill_value="""fill_value : scalar, optional
        The result at a place that is in no group.""",
    axis="""axis : int, optional
        The axis to run along. As in NumPy, None flattens `x` first. A table is taken down its
        rows instead.""",
    returns="""`out`, or a new array of the same kind as `x`, with one result for each element.""",
)


def _filled_prefixes(fill_value: Scalar | None, groups: Array) -> Sets:
    if fill_value is not None and groups is None:
        raise TypeError("every prefix has a result, so fill_value is only for a call with groups=")
    return _PREFIXES._replace(fill_value=fill_value)


@_over_sets
def grouped(
    op: str | Sequence[str],
    x: Array,
    labels: Array,
    axis: Axis = FIRST_AXIS,
    *,
    size: SupportsIndex | None = None,
    min_count: SupportsIndex | None = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Find a statistic of the elements that share each label.

    One axis of groups replaces the axis or axes named. Without a `fill_value`, a group in which
    nothing counts gets the statistic of the empty set: 0 for a sum, and -1 for an index.

    >>> grouped("sum", [1, 2, 3, 4], [0, 2, 0, -1])
    array([4, 0, 2])
    """
    count = None if size is None else as_count(size, "size")
    sets = Sets("groups", count, as_min_count(min_count), fill_value=fill_value)
    return over(op, x, axis, dim, sets, labels, options)


@_over_sets
def segmented(
    op: str | Sequence[str],
    x: Array,
    offsets: Array,
    axis: SupportsIndex = FIRST_AXIS,
    *,
    min_count: SupportsIndex | None = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Find a statistic of each run between two offsets.

    Without a `fill_value`, a segment in which nothing counts gets the statistic of the empty set: 0
    for a sum, and -1 for an index.

    >>> segmented("max", [1, 5, 3, 4], [0, 2, 4])
    array([5, 4])
    """
    sets = Sets("segments", min_count=as_min_count(min_count), fill_value=fill_value)
    return over(op, x, axis, dim, sets, offsets, options)


@_over_sets
def cumulative(
    op: str | Sequence[str],
    x: Array,
    axis: SupportsIndex = LAST_AXIS,
    *,
    reverse: bool = False,
    include_initial: bool = False,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Find a statistic of all the elements up to each place or, with `reverse`, from it on.

    >>> cumulative("max", [1, 5, 3, 7])
    array([1, 5, 5, 7])
    >>> cumulative("sum", [1, 5, 3, 7], groups=["a", "b", "a", "b"])
    array([ 1,  5,  4, 12])
    """
    if axis is None:
        raise ValueError("prefixes lie along one axis: name it, or flatten the array")
    sets = _filled_prefixes(fill_value, groups)
    sets = sets._replace(reverse=bool(reverse), include_initial=bool(include_initial))
    return over(op, x, axis, dim, sets, None, options, groups)


def _as_in_numpy(
    op: str,
    x: Array,
    axis: Axis,
    dtype: DTypeLike,
    out: Array,
    where: Array,
    groups: Array,
    fill_value: Scalar | None,
    dim: Dim,
) -> Array:
    request, within = Request(op, axis, dtype=dtype), None if groups is None else Within(groups)
    sets = _PREFIXES if fill_value is None else _filled_prefixes(fill_value, groups)
    return run(Call(request, x, mask_of(where), out, dim, sets=sets, within=within))


@_running
def cumsum(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Add up the elements so far. For data that is not negative, it never steps down.

    >>> cumsum([1, 2, 3])
    array([1, 3, 6])
    """
    return _as_in_numpy("sum", x, axis, dtype, out, where, groups, fill_value, dim)


@_running
def cumprod(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Multiply the elements so far.

    >>> cumprod([2, 3, 4])
    array([ 2,  6, 24])
    """
    return _as_in_numpy("prod", x, axis, dtype, out, where, groups, fill_value, dim)


@_running
def nancumsum(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Add up the elements so far that are not NaN.

    >>> nancumsum([1, np.nan, 3])
    array([1., 1., 4.])
    """
    return _as_in_numpy("nansum", x, axis, dtype, out, where, groups, fill_value, dim)


@_running
def nancumprod(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
) -> Array:
    """Multiply the elements so far that are not NaN.

    >>> nancumprod([2, np.nan, 4])
    array([2., 2., 8.])
    """
    return _as_in_numpy("nanprod", x, axis, dtype, out, where, groups, fill_value, dim)
