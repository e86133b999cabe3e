"""Arrays with missing elements: NumPy's masked arrays, NaT, and the nullable columns of pandas.

The engine's mask hides the gaps, so the data is not copied. A masked array's gaps never count.
The others stand for NaN: they spoil a plain op's result, and the `nan` ops pass over them.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tenfold import _core
from tenfold._numpy.keywords import count_in_sets, counted
from tenfold._request import INDEX_OPS, Call, Runner, mapped, plain, skips_nan

#: To these a NaN is just an element that is not zero.
_TRUTHS = ("all", "any", "count_nonzero")
_WITH_VALUE_FOR_NOTHING = (*_TRUTHS, "count", "sum", "prod", "l1", "l2", "linf", "sum_square")


def fewest_elements(call: Call) -> Any:
    """How many elements must count for a set not to be filled."""
    if call.sets is None or call.sets.kind != "windows":
        return 1
    return call.sets.size if call.sets.min_count is None else call.sets.min_count


def _is_windowed(call: Call) -> bool:
    return call.is_over("windows") and fewest_elements(call) > 0


def _needs_an_element(call: Call) -> bool:
    has_value = plain(call.op) in _WITH_VALUE_FOR_NOTHING or call.broadcasts_both
    return not has_value and call.request.initial is None


def _over_sets(call: Call, run: Runner) -> tuple[Any, Any]:
    assert call.sets is not None
    if call.sets.fill_value is not None:
        return run(call), False
    is_void = count_in_sets(call, call.where, run) < max(fewest_elements(call), 1)
    if _is_windowed(call) or call.family == "quantiles":
        # Without a value to fill with, integers would become floats.
        call = call._replace(sets=call.sets._replace(fill_value=0))
    return run(call), is_void


def _passing_over(call: Call, gaps: Any, run: Runner) -> tuple[Any, Any]:
    """The result of what is no gap, and the sets in which too little is, whose results are junk."""
    shape = call.x.shape
    if call.broadcasts_both:
        shape = np.broadcast_shapes(shape, call.other.shape)
        call = call._replace(x=np.broadcast_to(call.x, shape))
    where = np.logical_not(np.broadcast_to(gaps, shape), out=np.empty_like(call.x, bool))
    if (also := counted(call)) is not None:
        where &= also
    call = call._replace(where=where).asking(op=plain(call.op))
    if call.family in ("normalization", "top_k"):
        return run(call), False
    if call.sets is not None:
        return _over_sets(call, run)
    is_void = count_in_sets(call, where, run) <= max(call.request.correction, 0)
    is_weighted = call.other is not None and not call.broadcasts_both
    if is_weighted:
        is_void = run(call.sibling("sum", np.broadcast_to(call.other, shape), where)) == 0
    if _needs_an_element(call) and is_void.any():
        # Showing such a set whole spares it the error or the warning for too few elements.
        spread = is_void if call.request.keepdims else np.expand_dims(is_void, call.axes)
        where |= spread
        if is_weighted:
            call = call._replace(other=np.where(spread, np.ones((), call.other.dtype), call.other))
    return run(call), is_void


def _masked(values: Any, mask: Any) -> Any:
    if np.ndim(values) == 0:
        return np.ma.masked if mask else values
    return np.ma.MaskedArray(values, np.broadcast_to(mask, values.shape).copy())


def of_masked_arrays(call: Call, run: Runner) -> Any:
    """As in `numpy.ma`, a result is masked if too little counts, and counts and indices are not."""
    masks = [mask for mask in map(np.ma.getmask, (call.x, call.other)) if mask is not np.ma.nomask]
    data = {name: np.asarray(np.ma.getdata(each)) for name, each in call.operands().items()}
    call = call.having(data)
    gaps: Any = functools.reduce(np.logical_or, masks) if masks else False
    # Too short a window is masked, and not NaN, even where no element is masked.
    has_gaps = masks or _is_windowed(call)
    result, is_void = _passing_over(call, gaps, run) if has_gaps else (run(call), False)
    if call.family == "normalization":
        is_void = gaps
    elif call.sets is not None and call.sets.kind == "prefixes" and not call.sets.include_initial:
        is_void = is_void | gaps
    is_count = call.op in ("count", "count_nonzero") and not _is_windowed(call)
    if is_count or call.op == "top_k" or (call.op in INDEX_OPS and not np.any(is_void)):
        return result
    return mapped(lambda each: _masked(each, is_void), result)


def _holds_a_gap(call: Call, gaps: Any, run: Runner) -> Any:
    """A window with too few elements is filled, whatever it holds."""
    holds = call.sibling("any", gaps, call.where)
    if call.sets is not None and _is_windowed(call):
        holds = holds._replace(sets=call.sets._replace(fill_value=0))
    return run(holds)


def as_nan(call: Call, gaps: Any, run: Runner) -> tuple[Any, Any]:
    """The result, and where it is missing. The gaps must hold something other than zero."""
    op = call.op
    if skips_nan(op) or op == "top_k":
        result, is_void = _passing_over(call, gaps, run)
    elif op in _TRUTHS or op in INDEX_OPS:
        result, is_void = (run(call), False) if call.sets is None else _over_sets(call, run)
        if op in INDEX_OPS:
            first_gap = run(call.sibling("argmax", gaps, call.where, last=call.request.last))
            result = np.where(_holds_a_gap(call, gaps, run), first_gap, result)
    else:
        result, is_void = _passing_over(call, gaps, run)
        if call.family == "normalization":
            call = call.asking(keepdims=True)
        is_spoiled = _holds_a_gap(call, gaps, run)
        return result, is_spoiled | _void_results(call, is_void & ~is_spoiled)
    return result, _void_results(call, is_void)


def _void_results(call: Call, is_void: Any) -> Any:
    """Applies the rule for too few floats: a set gives its op's value, NaN or an error."""
    if _is_windowed(call):
        return is_void
    if not (_needs_an_element(call) and np.any(is_void)):
        return False
    if call.sets is not None:
        return False if call.op in INDEX_OPS else is_void
    if call.op in INDEX_OPS:
        raise ValueError(f"All-NaN slice encountered: {call.op} has no index for it")
    _core.report_too_few_elements(call.op)
    return is_void
