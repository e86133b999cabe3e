"""Statistics over groups, segments, moving windows and prefixes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from tenfold._arrays import ARROW, is_labelled, kind_of
from tenfold._call.arguments import (
    FIRST_AXIS,
    LAST_AXIS,
    as_count,
    as_scale,
    correction_for,
)
from tenfold._call.call import Call, Quantiles, Request, Sets, with_names
from tenfold._call.dispatch import mask_of, run, run_each
from tenfold._call.ops import OPS, Op, op_named, unweighted
from tenfold._functions.docstrings import documented_with
from tenfold._functions.order import ask_quantiles
from tenfold._types import Array, Axis, Dim, DTypeLike, Scalar

_PREFIXES, _NO_QUANTILES = Sets("prefixes"), Quantiles()
#: An op that reads one of these options takes the other too.
_COMPANIONS = {"ddof": "correction", "method": "q"}

_over_sets = documented_with(
    op="""op : str or list of str
        The name of the statistic, such as "nanmean" or "argmax". A list gives a dict.""",
    axis="""axis : int
        The axis along which the sets lie. Only `grouped` also takes a tuple of axes. In a table it
        is by default the first, and the windows and prefixes of a DataArray need one.""",
    labels="""labels : array of ints
        The group of each element, counted from 0. A negative label belongs to no group. They have
        the shape of the axis or axes named. Beside a labelled input or a table, each distinct value
        makes a group. They may then be the name of a column or a coordinate, or a list of keys.""",
    size="""size : int, optional
        The number of groups. By default it is the largest label plus 1. With it, labels always
        count the groups from 0.""",
    offsets="""offsets : array of ints
        Where each segment starts, and then where the last one ends. As in Arrow and CSR, n segments
        have n + 1 offsets, which never decrease.""",
    window="""window : int
        The number of elements in each window.""",
    min_count="""min_count : int, optional
        How many elements of a set must count for it to have a result. By default a window needs
        all of them.""",
    center="""center : bool
        Centre each window on its place, as pandas does. Otherwise it ends there.""",
    fill_value="""fill_value : scalar, optional
        The result for a set with fewer than `min_count` elements that count, or for a group or a
        segment with none.""",
    reverse="""reverse : bool
        Take the elements from each place to the end.""",
    include_initial="""include_initial : bool
        Give one more result, for no elements at all. It comes first, or with `reverse` last.""",
    options="""**options
        The options of the statistic's own function, such as `correction`, `q`, `weights`, `dtype`,
        `where` and `out`. A second operand is `other`.""",
    returns="""`out`, or a new array of the same kind as `x`, with one result for each set along the
    axis.""",
)
_running = documented_with(
    axis="""axis : int, optional
        The axis to run along. As in NumPy, None flattens `x` first. A table is taken down its
        rows instead.""",
    returns="""`out`, or a new array of the same kind as `x`, with one result for each element.""",
)


def _options_read_by(row: Op) -> set[str]:
    # These two belong to reductions over axes.
    read = row.options - {"mean", "returned"} | ({"other"} if row.second == "partner" else set())
    return {*read, "where", "out", *(key for key in _COMPANIONS if _COMPANIONS[key] in read)}


_READ_BY = {name: _options_read_by(row) for name, row in OPS.items()}


def _check_options(rows: list[Op], options: dict[str, Any]) -> None:
    for row in rows:
        if row.second == "partner" and options.get("other") is None:
            raise TypeError(f"{row.name} needs other=, for its second operand")
    for name in options:
        if not any(name in _READ_BY[row.name] for row in rows):
            own = sorted({each for row in rows for each in _READ_BY[row.name]})
            ops = " or ".join(row.name for row in rows)
            raise TypeError(f"{ops} has no option {name!r} here; it has {', '.join(own)}")


def _asked_of(row: Op, x: Array, axis: Axis, options: dict[str, Any]) -> tuple[Request, Quantiles]:
    """The options are ones that the op reads."""
    is_unweighted = row.second == "weights" and options.get("weights") is None
    request = Request(
        unweighted(row).name if is_unweighted else row.name,
        axis,
        dtype=options.get("dtype"),
        initial=options.get("initial"),
        last=bool(options.get("last")),
        correction=correction_for(row, options.get("correction"), options.get("ddof")),
        scale=as_scale(options["scale"]) if "scale" in options else None,
        unbiased=not options.get("bias", True),
        pearson=not options.get("fisher", True),
    )
    if "q" not in row.options:
        return request, _NO_QUANTILES
    if "q" not in options:
        raise TypeError(f"{row.name} needs q=")
    asked, shape = ask_quantiles(row.name, x, options["q"], options.get("method", "linear"))
    if len(shape) > 1:
        raise ValueError(f"q must be a number or a list of them, but has shape {shape}")
    return request, asked


def _beside(row: Op, other: Array, weights: Array) -> tuple[Array, Array]:
    """The `other` and the `third` of the op's call."""
    return (other, weights) if row.second == "partner" else (weights, None)


def _for_one_of_several(row: Op, given: dict[str, Any], call: Call) -> Call:
    options = {name: value for name, value in given.items() if name in _READ_BY[row.name]}
    request, asked = _asked_of(row, call.x, call.request.axis, options)
    beside = _beside(row, call.other, call.weights if "weights" in options else None)
    return call._replace(request=request, other=beside[0], third=beside[1], quantiles=asked)


def _over(
    op: str | Sequence[str],
    x: Array,
    axis: Axis,
    dim: Dim,
    sets: Sets,
    labels: Array,
    options: dict[str, Any],
) -> Array:
    if axis is FIRST_AXIS or axis is LAST_AXIS:
        # An input with labels or columns has a rule of its own for the axis that is not given.
        is_table = type(x) is not np.ndarray and (is_labelled(x) or kind_of(x) is ARROW)
        axis = None if is_table else 0 if axis is FIRST_AXIS else -1
    where, out = mask_of(options.get("where", True)), options.get("out")
    other, weights = options.get("other"), options.get("weights")
    if not isinstance(op, (list, tuple)):
        row = op_named(op, sets.kind)
        _check_options([row], options)
        request, asked = _asked_of(row, x, axis, options)
        call = Call(
            request, x, where, out, dim, *_beside(row, other, weights), None, labels, sets, asked
        )
        return with_names(row, run(call))
    rows = [op_named(each, sets.kind) for each in op]
    if not rows:
        raise ValueError("the list of ops is empty")
    if out is not None:
        raise TypeError("a list of ops gives a dict, which cannot go to out")
    _check_options(rows, options)
    # The operands are found once, for an op that takes them all.
    row = next((each for each in rows if each.second == "partner"), rows[0])
    call = Call(
        Request(row.name, axis),
        x,
        where,
        None,
        dim,
        *_beside(row, other, weights),
        None,
        labels,
        sets,
    )
    found = run_each(call, [functools.partial(_for_one_of_several, row, options) for row in rows])
    return {row.name: with_names(row, each) for row, each in zip(rows, found, strict=True)}


def _as_min_count(min_count: SupportsIndex | None) -> int | None:
    return None if min_count is None else as_count(min_count, "min_count")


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
    sets = Sets("groups", count, _as_min_count(min_count), fill_value=fill_value)
    return _over(op, x, axis, dim, sets, labels, options)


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
    sets = Sets("segments", min_count=_as_min_count(min_count), fill_value=fill_value)
    return _over(op, x, axis, dim, sets, offsets, options)


@_over_sets
def moving(
    op: str | Sequence[str],
    x: Array,
    window: SupportsIndex,
    axis: SupportsIndex = LAST_AXIS,
    *,
    min_count: SupportsIndex | None = None,
    center: bool = False,
    fill_value: Scalar | None = None,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Find a statistic of the `window` elements that end at each place, or are centred there.

    The result has the shape of `x`. Without a `fill_value`, a window with too few elements gets
    NaN, so a result of integers or bools becomes float64.

    >>> moving("mean", [1, 2, 6, 4], 2)
    array([nan, 1.5, 4. , 5. ])
    """
    sets = Sets(
        "windows",
        as_count(window, "the window"),
        _as_min_count(min_count),
        bool(center),
        fill_value=fill_value,
    )
    return _over(op, x, axis, dim, sets, None, options)


@_over_sets
def cumulative(
    op: str | Sequence[str],
    x: Array,
    axis: SupportsIndex = LAST_AXIS,
    *,
    reverse: bool = False,
    include_initial: bool = False,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Find a statistic of all the elements up to each place or, with `reverse`, from it on.

    >>> cumulative("max", [1, 5, 3, 7])
    array([1, 5, 5, 7])
    """
    if axis is None:
        raise ValueError("prefixes lie along one axis: name it, or flatten the array")
    sets = Sets("prefixes", reverse=bool(reverse), include_initial=bool(include_initial))
    return _over(op, x, axis, dim, sets, None, options)


def _as_in_numpy(
    op: str, x: Array, axis: Axis, dtype: DTypeLike, out: Array, where: Array, dim: Dim
) -> Array:
    return run(Call(Request(op, axis, dtype=dtype), x, mask_of(where), out, dim, sets=_PREFIXES))


@_running
def cumsum(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Add up the elements so far. For data that is not negative, it never steps down.

    >>> cumsum([1, 2, 3])
    array([1, 3, 6])
    """
    return _as_in_numpy("sum", x, axis, dtype, out, where, dim)


@_running
def cumprod(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Multiply the elements so far.

    >>> cumprod([2, 3, 4])
    array([ 2,  6, 24])
    """
    return _as_in_numpy("prod", x, axis, dtype, out, where, dim)


@_running
def nancumsum(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Add up the elements so far that are not NaN.

    >>> nancumsum([1, np.nan, 3])
    array([1., 1., 4.])
    """
    return _as_in_numpy("nansum", x, axis, dtype, out, where, dim)


@_running
def nancumprod(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike = None,
    out: Array = None,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Multiply the elements so far that are not NaN.

    >>> nancumprod([2, np.nan, 4])
    array([2., 2., 8.])
    """
    return _as_in_numpy("nanprod", x, axis, dtype, out, where, dim)
