"""What the functions of the domains share: they take an op by its name, with its own options."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from tenfold._arrays import ARROW, is_labelled, kind_of
from tenfold._call.arguments import FIRST_AXIS, LAST_AXIS, as_count, as_scale, correction_for
from tenfold._call.call import Call, Quantiles, Request, Sets, Within, with_names
from tenfold._call.dispatch import mask_of, run, run_each
from tenfold._call.ops import OPS, Op, op_named, unweighted
from tenfold._functions.docstrings import GROUPS
from tenfold._functions.order import ask_quantiles
from tenfold._types import Array, Axis, Dim

_NO_QUANTILES = Quantiles()
#: An op that reads one of these options takes the other too.
_COMPANIONS = {"ddof": "correction", "method": "q"}

#: The descriptions of the parameters.
PARAMETERS = {
    "op": """op : str or list of str
        The name of the statistic, such as "nanmean" or "argmax". A list gives a dict.""",
    "axis": """axis : int
        The axis along which the sets lie. Groups, boxes and blocks also take a tuple. In a table it
        is by default the first, and the windows and prefixes of a DataArray need one.""",
    "labels": """labels : array of ints
        The group of each element, counted from 0. A negative label belongs to no group. They have
        the shape of the axis or axes named. Beside a labelled input or a table, each distinct value
        makes a group. They may then be the name of a column or a coordinate, or a list of keys.""",
    "size": """size : int, optional
        The number of groups. By default it is the largest label plus 1. With it, labels always
        count the groups from 0.""",
    "offsets": """offsets : array of ints
        Where each segment starts, and then where the last one ends. As in Arrow and CSR, n segments
        have n + 1 offsets, which never decrease.""",
    "groups": GROUPS,
    "by": """by : array or name, optional
        The key of each place along the axis: a time, or a number. The keys never fall, or with
        `groups` never within a group. Beside a duration they are by default the index or the
        coordinate of a labelled input.""",
    "min_count": """min_count : int, optional
        How many elements of a set must count for it to have a result. By default a window of so
        many elements needs all of them.""",
    "center": """center : bool
        Centre each window on its place, as pandas does. Otherwise it ends there.""",
    "fill_value": """fill_value : scalar, optional
        The result for a set with fewer than `min_count` elements that count, for a group or a
        segment with none, or for an element in none of the `groups`.""",
    "reverse": """reverse : bool
        Take the elements from each place to the end.""",
    "include_initial": """include_initial : bool
        Give one more result, for no elements at all. It comes first, or with `reverse` last.""",
    "options": """**options
        The options of the statistic's own function, such as `correction`, `q`, `weights`, `dtype`,
        `where` and `out`. A second operand is `other`.""",
    "returns": """`out`, or a new array of the same kind as `x`, with one result for each set
    along the axis.""",
}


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


def axis_for(x: Array, axis: Axis, count: int = 0) -> Axis:
    """Settles an axis that is not given, for sets that lie along `count` axes if that is not 0."""
    if axis is not FIRST_AXIS and axis is not LAST_AXIS:
        return axis
    if type(x) is not np.ndarray and (is_labelled(x) or kind_of(x) is ARROW):
        # An input with labels or columns has a rule of its own.
        return None
    return 0 if axis is FIRST_AXIS else tuple(range(-count, 0)) if count else -1


def over(
    op: str | Sequence[str],
    x: Array,
    axis: Axis,
    dim: Dim,
    sets: Sets,
    labels: Array,
    options: dict[str, Any],
    groups: Array = None,
) -> Array:
    axis, within = axis_for(x, axis, len(sets.sizes)), None if groups is None else Within(groups)
    where, out = mask_of(options.get("where", True)), options.get("out")
    other, weights = options.get("other"), options.get("weights")
    if not isinstance(op, (list, tuple)):
        row = op_named(op, sets.kind)
        _check_options([row], options)
        request, asked = _asked_of(row, x, axis, options)
        call = Call(
            request,
            x,
            where,
            out,
            dim,
            *_beside(row, other, weights),
            None,
            labels,
            sets,
            asked,
            within=within,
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
        within=within,
    )
    found = run_each(call, [functools.partial(_for_one_of_several, row, options) for row in rows])
    return {row.name: with_names(row, each) for row, each in zip(rows, found, strict=True)}


def as_min_count(min_count: SupportsIndex | None) -> int | None:
    return None if min_count is None else as_count(min_count, "min_count")
