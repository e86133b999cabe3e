"""Hands a call on arrays of real numbers to the extension."""

from __future__ import annotations

import numpy as np

from tenfold import _core
from tenfold._arrays import is_lazy, read_as
from tenfold._arrays.columns import holds_exactly
from tenfold._call.arguments import as_initial
from tenfold._call.call import Call
from tenfold._call.ops import OPS
from tenfold._types import Array, NumPyArray

#: How many labels at each end are read for a guess at the number of groups.
_SAMPLED = 2**15


def _dtype_lent_by_q(call: Call) -> Array:
    lent, own = call.quantiles.lent_dtype, read_as(call.x.dtype)
    if own.kind not in "biufV" or call.quantiles.method in _core.picking_methods:
        return None
    if np.dtype(lent).kind == "f":
        return np.result_type(own, lent)
    return np.float64 if call.row.plain == "percentile" else None


def count_of_groups(labels: Array) -> int:
    if is_lazy(labels):
        raise ValueError("labels that are a Dask array need size=, since they are not yet known")
    largest = int(_core.reduce_plainly("max", labels, None, False)) if labels.size else -1
    if largest >= _core.max_groups:
        raise ValueError(
            f"a label is {largest}, but labels number the groups from 0, and so many cannot be "
            "allocated: numpy.unique(return_inverse=True) numbers any values"
        )
    return max(largest + 1, 0)


def with_dtype_of_out(call: Call) -> Call:
    """A result that goes to an array of floats is rounded just once, to that array's dtype."""
    out, is_free = call.out, call.request.dtype is None and "dtype" in call.row.options
    # Of the order statistics, NumPy finds those that are complex, in their own dtype.
    kinds = "fV" if call.family == "quantiles" else "fVc"
    is_float = isinstance(out, np.ndarray) and out.dtype.kind in kinds
    return call.asking(dtype=out.dtype) if is_free and is_float else call


def settled(call: Call) -> Call:
    """Fills in what the arrays decide, and gives the numbers the types that the extension reads."""
    request, sets, out = call.request, call.sets, call.out
    if request.initial is not None:
        call = call.asking(initial=as_initial(request.initial))
    if request.dtype is None:
        if isinstance(out, np.ndarray) and out.dtype.kind in "fV":
            call = with_dtype_of_out(call)
        elif call.quantiles.lent_dtype is not None:
            call = call.asking(dtype=_dtype_lent_by_q(call))
    if sets is not None and (sets.size is None or sets.fill_value is not None):
        size = count_of_groups(call.labels) if sets.size is None else sets.size
        fill_value = as_initial(sets.fill_value, "fill_value")
        call = call._replace(sets=sets._replace(size=size, fill_value=fill_value))
    if (within := call.within) is not None:
        fill_value = as_initial(within.fill_value, "fill_value")
        is_filled = call.marks_missing or (sets or within).fill_value is not None
        if within.has_strays and not is_filled and fill_value is None:
            # Integers then become float64, as they do to make room for any other NaN.
            fill_value = np.nan
        call = call._replace(within=within._replace(fill_value=fill_value))
    return call


def _with_guessed_count(call: Call) -> Array:
    """Guesses the number of groups from the first and last labels, to avoid reading them all.

    The engine refuses a label that is too large, so a wrong guess can only cost time.
    """
    assert call.sets is not None
    guess = max(map(count_of_groups, (call.labels[:_SAMPLED], call.labels[-_SAMPLED:])))
    # Among more groups, the sample would often lack the last.
    if guess <= _SAMPLED // 4:
        try:
            return run(call._replace(sets=call.sets._replace(size=guess)))
        except ValueError:
            if count_of_groups(call.labels) == guess:
                raise
    return run(settled(call))


def check_mixed_signs(op: str, *operands: NumPyArray) -> None:
    """No integer type holds both uint64 and a signed one, so those two are read as float64."""
    if {each.dtype.kind for each in operands} != {"i", "u"} or OPS[op].gives != "total":
        return
    common = np.result_type(*(each.dtype for each in operands))
    if not all(holds_exactly(common, each) for each in operands):
        raise OverflowError(
            f"{op} of {operands[0].dtype} and {operands[1].dtype} works in float64, which would "
            "round these integers: convert one to the other's dtype, or ask for dtype=float"
        )


def run(call: Call) -> Array:
    lacks_size = call.sets is not None and call.sets.size is None and call.out is None
    if lacks_size and call.labels.ndim == 1 and call.labels.size >= 8 * _SAMPLED:
        return _with_guessed_count(call)
    call = settled(call)
    if isinstance(call.x, np.generic) or isinstance(call.where, np.generic):
        # An adapter's arithmetic on arrays of rank 0 gives scalars.
        call = call.having({name: np.asarray(each) for name, each in call.operands().items()})
    if call.other is not None and call.broadcasts_both and call.request.dtype is None:
        check_mixed_signs(call.op, call.x, call.other)
    if call.mean is not None and not holds_exactly(np.dtype(float), call.x):
        raise OverflowError(
            f"{call.op} about a given mean works in float64, which would round these integers: "
            "leave out mean=, or convert them to floats"
        )
    return _core.evaluate(call)
