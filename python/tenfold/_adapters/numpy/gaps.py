"""Arrays with missing elements: NumPy's masked arrays, and the nullable columns of pandas.

The engine's mask hides the gaps, so the data is not copied, and the engine marks the results that
are missing. A masked array's gaps never count. Those of pandas stand for NaN: they spoil a plain
op's result, and the `nan` ops pass over them.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tenfold import _core
from tenfold._call.call import Call, Runner, mapped


def _is_windowed(call: Call) -> bool:
    return call.sets is not None and call.sets.kind == "windows" and call.sets.fewest > 0


def _hiding(call: Call, gaps: Any) -> Call:
    if call.broadcasts_both:
        shape = np.broadcast_shapes(call.x.shape, call.other.shape)
        call = call._replace(x=np.broadcast_to(call.x, shape))
    # A mask's layout can change the last bit of a sum, so this one has the input's.
    where = np.logical_not(np.broadcast_to(gaps, call.x.shape), out=np.empty_like(call.x, bool))
    if call.where is not None:
        where &= call.where
    return call._replace(where=where)


def _marked(call: Call, run: Runner) -> tuple[Any, Any]:
    """The results, and the sets in which too little counts, whose results mean nothing."""
    if call.family in ("normalization", "top_k"):
        return run(call), False
    *results, is_missing = run(call._replace(marks_missing=True))
    return results[0] if len(results) == 1 else tuple(results), is_missing


def _masked(values: Any, mask: Any) -> Any:
    if np.ndim(values) == 0:
        return np.ma.masked if mask else values
    return np.ma.MaskedArray(values, np.broadcast_to(mask, values.shape).copy())


def of_masked_arrays(call: Call, run: Runner) -> Any:
    """As in `numpy.ma`, a result is masked if too little counts, and counts and indices are not."""
    masks = [mask for mask in map(np.ma.getmask, (call.x, call.other)) if mask is not np.ma.nomask]
    call = call.having({name: np.asarray(np.ma.getdata(a)) for name, a in call.operands().items()})
    gaps: Any = functools.reduce(np.logical_or, masks) if masks else False
    if masks:
        call = _hiding(call, gaps)
    if call.family == "top_k" or (call.row.gives == "count" and not _is_windowed(call)):
        return run(call)
    result, is_missing = _marked(call, run)
    has_own_element = call.sets is not None and not call.sets.include_initial
    if call.family == "normalization" or (call.is_over("prefixes") and has_own_element):
        is_missing = is_missing | gaps
    if call.row.gives == "index" and not np.any(is_missing):
        return result
    return mapped(lambda each: _masked(each, is_missing), result)


def _of_gaps(call: Call, op: str, gaps: Any, run: Runner) -> Any:
    """A window with too few elements is filled, whatever it holds."""
    own = call.sibling(op, gaps, call.where)
    if call.sets is not None and _is_windowed(call):
        own = own._replace(sets=call.sets._replace(fill_value=0))
    if call.family == "normalization":
        own = own.asking(keepdims=True)
    return run(own._replace(marks_missing=True))[0]


def as_nan(call: Call, gaps: Any, run: Runner) -> tuple[Any, Any]:
    """The result, and where it is missing. The gaps must hold something other than zero."""
    row = call.row
    if row.skips_nan or call.family == "top_k":
        result, is_void = _marked(_hiding(call, gaps), run)
        return result, _void_results(call, is_void)
    if row.gives_a_quantity and not row.order_matters:
        result, is_void = _marked(_hiding(call, gaps), run)
        is_spoiled = _of_gaps(call, "any", gaps, run)
        return result, is_spoiled | _void_results(call, is_void & ~is_spoiled)
    # To the others a gap is an element, which a truth or a count finds not to be 0.
    result, is_void = _marked(call, run)
    if row.gives == "index":
        first_gap = _of_gaps(call, "argmax", gaps, run)
        result = np.where(_of_gaps(call, "any", gaps, run), first_gap, result)
    is_missing = _void_results(call, is_void)
    if row.gives == "element":
        is_missing = is_missing | _of_gaps(call, call.op, gaps, run)
    return result, is_missing


def _void_results(call: Call, is_void: Any) -> Any:
    """Applies the rule for too few floats: a set gives its op's value, NaN or an error."""
    if _is_windowed(call):
        return is_void
    if not (call.row.needs_an_element and call.request.initial is None and np.any(is_void)):
        return False
    if call.sets is not None:
        return False if call.row.gives == "index" else is_void
    if call.row.gives == "index":
        raise ValueError(f"All-NaN slice encountered: {call.op} has no index for it")
    _core.report_too_few_elements(call.op)
    return is_void
