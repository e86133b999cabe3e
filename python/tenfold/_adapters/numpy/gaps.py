"""Arrays with missing elements: NumPy's masked arrays, and the columns of pandas and Arrow.

The engine's mask hides the gaps, so the data is not copied, and the engine marks the results that
are missing. A masked array's gaps never count. Those of a column stand for NaN: they spoil a plain
op's result, and the `nan` ops pass over them.
"""

from __future__ import annotations

import functools

import numpy as np

from tenfold import _core
from tenfold._arrays.columns import with_nan
from tenfold._call import along
from tenfold._call.call import Call, Runner, Sets, as_tuple, mapped
from tenfold._call.settings import quietly
from tenfold._types import Array


def _has_quorum(call: Call) -> bool:
    return call.sets is not None and call.sets.has_quorum


def _hiding(call: Call, gaps: Array) -> Call:
    if call.broadcasts_both:
        shape = np.broadcast_shapes(call.x.shape, call.other.shape)
        call = call._replace(x=np.broadcast_to(call.x, shape))
    # A mask's layout can change the last bit of a variance, so this one has the input's.
    where = np.logical_not(np.broadcast_to(gaps, call.x.shape), out=np.empty_like(call.x, bool))
    if call.where is not None:
        where &= call.where
    return call._replace(where=where)


def _marked(call: Call, run: Runner) -> tuple[Array, Array]:
    """Gives the results, and a mask of the invalid ones, whose sets had too few elements."""
    if call.family in ("normalization", "top_k"):
        return run(call), False
    *results, is_missing = run(call._replace(marks_missing=True))
    return results[0] if len(results) == 1 else tuple(results), is_missing


def _masked(values: Array, mask: Array) -> Array:
    if np.ndim(values) == 0:
        return np.ma.masked if mask else values
    return np.ma.MaskedArray(values, np.broadcast_to(mask, values.shape).copy())


def of_masked_arrays(call: Call, run: Runner) -> Array:
    """As in `numpy.ma`, a result is masked if too little counts, and counts and indices are not."""
    masks = [
        mask
        for mask in map(np.ma.getmask, (call.x, call.other, call.third))
        if mask is not np.ma.nomask
    ]
    call = call.having({name: np.asarray(np.ma.getdata(a)) for name, a in call.operands().items()})
    gaps: Array = functools.reduce(np.logical_or, masks) if masks else False
    if masks:
        call = _hiding(call, gaps)
    has_no_gaps = call.family == "top_k" or (call.row.gives == "count" and not _has_quorum(call))
    if has_no_gaps or call.marks_missing:
        return run(call)
    result, is_missing = _marked(call, run)
    if masks and call.sets is not None and call.sets.include_initial:
        ends = (0, 1) if call.sets.reverse else (1, 0)
        gaps = np.broadcast_to(gaps, call.x.shape)
        gaps = np.pad(gaps, [ends if axis in call.axes else (0, 0) for axis in range(gaps.ndim)])
    if call.family == "normalization" or call.is_over("prefixes"):
        is_missing = is_missing | gaps | along.lacks_a_result(call, call.x.ndim)
    if call.row.gives == "index" and not np.any(is_missing):
        return result
    return mapped(lambda each: _masked(each, is_missing), result)


def _of_gaps(call: Call, op: str, gaps: Array, run: Runner) -> Array:
    """A set with too few elements is filled, whatever it holds."""
    if call.broadcasts_both:
        gaps = np.broadcast_to(gaps, np.broadcast_shapes(gaps.shape, call.other.shape))
    own = call.sibling(op, gaps, call.where)
    if call.sets is not None and _has_quorum(call):
        own = own._replace(sets=call.sets._replace(fill_value=0))
    if call.is_over("decays"):
        own = own._replace(sets=Sets("prefixes"))
    if call.family == "normalization" and call.within is not None:
        labels = call.within.labels
        own = own._replace(labels=labels, sets=Sets("groups", call.within.size or 1), within=None)
        return np.take(run(own), labels, call.axes[0], mode="clip") > along.strays(call, gaps.ndim)
    if call.family == "normalization":
        own = own.asking(keepdims=True)
    return run(own._replace(marks_missing=True))[0]


def _as_elements(call: Call, gaps: Array, run: Runner) -> tuple[Array, Array, Array]:
    """For the ops to which a gap is an element: the result, and the void and the spoiled sets."""
    row, has_nan = call.row, call.x.dtype.kind in "fmM"
    # As with NaN, a truth or a count finds a gap not to be 0.
    column = np.ma.MaskedArray(call.x, gaps)
    x = with_nan(column) if has_nan else column.filled(1)
    result, is_void = _marked(call._replace(x=x), run)
    if call.family == "top_k":
        are_gaps = np.take_along_axis(gaps, result[1], call.axes[0])
        return (np.ma.MaskedArray(result[0], are_gaps), result[1]), False, False
    if row.gives == "index" and not has_nan:
        first_gap = _of_gaps(call, "argmax", gaps, run)
        result = np.where(_of_gaps(call, "any", gaps, run), first_gap, result)
    return result, is_void, row.gives == "element" and _of_gaps(call, call.op, gaps, run)


def _beside_gaps(call: Call, gaps: Array, run: Runner) -> tuple[Array, Array]:
    """Like `_marked`, where the sets with gaps will be missing, and so may not overflow.

    Hiding the gaps spares a copy. Only after an overflow does NaN take their place, to tell whose.
    """

    def with_nan_for_gaps() -> tuple[Array, Array]:
        return _marked(call._replace(x=with_nan(np.ma.MaskedArray(call.x, gaps))), run)

    hidden = _hiding(call, gaps)
    try:
        with quietly():
            found = _marked(hidden, run)
    except OverflowError:
        if call.x.dtype.kind == "m":
            return with_nan_for_gaps()
        if call.row.gives != "total":
            raise
        found = _marked(hidden.asking(wrap=True), run)
        with quietly():
            reals = run(call._replace(x=np.where(gaps, np.nan, call.x)).asking(dtype=None))
        # An integer that has wrapped is at least 2^64 from its value. A float has been refused for
        # being rounded.
        if np.any(np.abs(reals - found[0]) > 2.0**62) or found[0].dtype.kind == "f":
            raise
        return found
    if not any(each.dtype.kind == "f" and np.isinf(each).any() for each in as_tuple(found[0])):
        return found
    return with_nan_for_gaps() if call.x.dtype.kind == "f" else _marked(hidden, run)


def _as_nan(call: Call, gaps: Array, run: Runner) -> tuple[Array, Array, Array]:
    """The result, the sets in which too little counts, and those that a gap spoils."""
    row = call.row
    if gaps is np.ma.nomask:
        return *_marked(call, run), False
    if row.skips_nan or (call.family == "top_k" and call.x.dtype.kind in "biu"):
        return *_marked(_hiding(call, gaps), run), False
    if row.gives_a_quantity and not row.order_matters and call.family != "top_k":
        return *_beside_gaps(call, gaps, run), _of_gaps(call, "any", gaps, run)
    return _as_elements(call, gaps, run)


def _with_gaps(values: Array, is_missing: Array) -> Array:
    if not np.any(is_missing):
        return values
    return np.ma.MaskedArray(values, np.broadcast_to(is_missing, np.shape(values)))


def of_column(call: Call, run: Runner) -> Array:
    """A masked array stands for a column that can have missing values, here and in the result."""
    if call.keys and _has_quorum(call) and call.x.dtype.kind in "biu":
        # As in pandas, integers then stay integers if every group has enough.
        call = call._replace(x=np.ma.asanyarray(call.x))
    if not np.ma.isMA(call.x):
        return run(call)
    if call.family == "histogram":
        # Like NaN, a gap is in no bin.
        return run(call)
    if call.has_parts():
        return tuple(of_column(each, run) for each in call.parts())
    row, gaps = call.row, np.ma.getmask(call.x)
    is_logic = call.x.dtype == bool and row.gives in ("bool", "count") and not row.skips_nan
    if is_logic and gaps is not np.ma.nomask:
        # As in pandas, the result is missing if it depends on what the missing values are.
        low, high = (
            of_column(call._replace(x=np.ma.asarray(call.x.filled(each))), run)
            for each in (False, True)
        )
        return _with_gaps(low, np.ma.filled(low != high, False))
    found, is_void, is_spoiled = _as_nan(call._replace(x=np.asarray(call.x.data)), gaps, run)
    is_missing = is_spoiled | _void_results(call, is_void & np.logical_not(is_spoiled))
    is_missing = is_missing | along.lacks_a_result(call, call.x.ndim)

    def marked(values: Array) -> Array:
        if values.dtype.kind == "f" and np.any(is_void):
            return _with_gaps(values, is_missing | (is_void & np.isnan(values)))
        return _with_gaps(values, is_missing)

    return mapped(marked, found)


def _void_results(call: Call, is_void: Array) -> Array:
    """Applies the rule for too few floats: a set gives its op's value, NaN or an error."""
    if _has_quorum(call):
        return is_void
    if not (call.row.needs_an_element and call.request.initial is None and np.any(is_void)):
        return False
    if call.sets is not None:
        return False if call.row.gives == "index" else is_void
    if call.row.gives == "index":
        raise ValueError(f"All-NaN slice encountered: {call.op} has no index for it")
    _core.report_too_few_elements(call.op)
    return is_void
