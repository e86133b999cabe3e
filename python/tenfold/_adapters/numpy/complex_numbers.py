"""Complex numbers, as a real view with a last axis for their two parts.

Only functions that Dask also has are used, so the arrays may be lazy.
"""

from __future__ import annotations

import functools

import numpy as np

from tenfold._arrays import NUMPY, is_lazy
from tenfold._call import along
from tenfold._call.call import Call, Runner
from tenfold._call.ops import OPS
from tenfold._call.settings import quietly
from tenfold._types import Array, DTypeLike, NumPyDType

#: The ops that order complex numbers, each with the extreme that it seeks.
_EXTREMES = {"min": "min", "argmin": "min", "max": "max", "argmax": "max"}
#: These add squared magnitudes. With the two norms of magnitudes, they have real results.
_OF_SQUARES = ("var", "std", "l2", "sum_square", "squared_distance")
_OF_MAGNITUDES = ("l1", "linf")


def _is_complex(dtype: DTypeLike) -> bool:
    try:
        return dtype is not None and np.dtype(dtype).char in "FD"
    except TypeError:
        # The extension knows names that NumPy does not, and has the message for any others.
        return False


def are_involved(call: Call) -> bool:
    return (
        call.x.dtype.char in "FD"
        or (call.other is not None and call.other.dtype.char in "FD")
        or (call.mean is not None and call.mean.dtype.char in "FD")
        or _is_complex(call.request.dtype)
    )


def _counted(call: Call) -> Array:
    """The mask of the elements that count, or None if all do. Either part may be the NaN."""
    if not call.row.skips_nan:
        return call.where
    kept = call.x == call.x
    if call.where is None:
        return kept
    # A mask's layout can change the last bit of a variance, so this one keeps the input's.
    is_own = type(kept) is np.ndarray
    return np.logical_and(kept, call.where, out=kept) if is_own else kept & call.where


def _count(call: Call, run: Runner) -> Array:
    counts = np.broadcast_to(True if call.where is None else call.where, call.x.shape)
    return run(call.sibling("count_nonzero", counts))


def _real_dtype(dtype: DTypeLike) -> NumPyDType:
    return np.zeros((), dtype).real.dtype


def _parts(z: Array) -> Array:
    if is_lazy(z):
        meta = np.empty((0,) * (z.ndim + 1), _real_dtype(z.dtype))
        return z.map_blocks(_parts, new_axis=z.ndim, chunks=(*z.chunks, (2,)), meta=meta)
    return np.asarray(z)[..., None].view(_real_dtype(z.dtype))


def _whole(parts: Array) -> Array:
    dtype = np.result_type(parts.dtype, np.complex64)
    if is_lazy(parts):
        return parts.map_blocks(_whole, drop_axis=parts.ndim - 1, dtype=dtype)
    if parts.strides[-1] != parts.itemsize:
        parts = np.ascontiguousarray(parts)
    return parts.view(dtype)[..., 0]


def from_parts(real: Array, imaginary: Array) -> Array:
    """Multiplying by 1j would turn an infinite part into NaN."""
    parts: Array = np.stack([real, imaginary], -1)
    return _whole(parts.rechunk({-1: -1}) if is_lazy(parts) else parts)


def _on_parts(call: Call, run: Runner, dtype: DTypeLike, together: bool = False) -> Array:
    """The op of each part, along a last axis, or else `together` as twice as many elements."""
    where, other = (None if each is None else each[..., None] for each in (call.where, call.other))
    if call.other is not None and call.other.dtype.kind == "c":
        other = _parts(call.other)
    sets = call.sets and call.sets._replace(fill_value=None)
    axes = (*call.axes, call.x.ndim) if together else call.axes
    mean = None if call.mean is None else _parts(call.mean.astype(np.complex128))
    real = call._replace(x=_parts(call.x), where=where, other=other, mean=mean, sets=sets)
    found = run(real.asking(axis=axes, dtype=dtype))
    return found[..., 0] if together and call.request.keepdims else found


def _squares(call: Call, run: Runner) -> Array:
    """An op that adds squared magnitudes, or takes the root of such a sum."""
    op = call.row.plain
    # The parts join a reduced axis that lies next to them in memory, and otherwise stay apart.
    is_joined = call.broadcasts_both or call.x.ndim - 1 in call.axes
    if call.sets is None and op not in ("var", "std") and is_joined:
        return _on_parts(call, run, np.float64, together=True)
    parts = _on_parts(call, run, np.float64)
    combine = np.hypot if op in ("std", "l2") else np.add
    return combine(parts[..., 0], parts[..., 1])


def _vecdot(call: Call, run: Runner) -> Array:
    """As in NumPy, the first operand is conjugated."""
    straight = _squares(call, run)
    where = None if call.where is None else call.where[..., None]
    sets = call.sets and call.sets._replace(fill_value=None)
    crossed = call._replace(
        x=_parts(call.x), other=_parts(call.other)[..., ::-1], where=where, sets=sets
    )
    products = run(crossed.asking(axis=call.axes, dtype=np.float64))
    return from_parts(straight, products[..., 0] - products[..., 1])


def _sum_from_initial(call: Call, run: Runner, dtype: NumPyDType) -> Array:
    initial, sets = (
        complex(np.asarray(call.request.initial)),
        call.sets and call.sets._replace(fill_value=None),
    )
    sums = (
        run(call._replace(x=part, sets=sets).asking(initial=start, dtype=dtype))
        for part, start in ((call.x.real, initial.real), (call.x.imag, initial.imag))
    )
    return from_parts(*sums)


def _log_sum(call: Call, run: Runner) -> Array:
    """Where the sum overflows, the mean does not."""
    with quietly():
        found = np.log(_whole(_on_parts(call.asking(op="sum"), run, np.float64)))
        if np.isposinf(found.real).any():
            mean = _whole(_on_parts(call.asking(op="mean"), run, np.float64))
            found = np.where(found.real == np.inf, np.log(mean) + np.log(_count(call, run)), found)
    return found


def _product(call: Call) -> Array:
    """The parts of a product mix, so this is left to NumPy, in complex128."""
    z: Array = call.x if call.where is None else np.where(call.where, call.x, 1)
    sets, initial = call.sets, call.request.initial
    if initial is not None:
        plain = call.asking(initial=None)
        if sets is not None or is_lazy(z):
            return _product(plain) * initial
        return z.prod(call.axes, np.complex128, keepdims=call.request.keepdims, initial=initial)
    if sets is None:
        return z.prod(call.axes, np.complex128, keepdims=call.request.keepdims)
    if sets.kind != "prefixes" or sets.reverse or sets.include_initial or call.within:
        raise TypeError("complex numbers have products only over axes and forward prefixes")
    return np.cumprod(z, call.axes[0], np.complex128)


def _first_nan_or(found: Array, call: Call, is_nan: Array, run: Runner) -> Array:
    extents = [n if axis in call.axes else 1 for axis, n in enumerate(call.x.shape)]
    holds, first = run(call.sibling("max_argmax", is_nan, keepdims=True))
    is_first = first == np.arange(np.prod(extents, dtype=int)).reshape(extents)
    return np.where(holds, run(call.sibling("sum", call.x, is_first, keepdims=True)), found)


def _extreme(call: Call, run: Runner) -> Array:
    """As in NumPy, the real parts decide, and the imaginary ones break ties."""
    z, initial = call.x, call.request.initial
    row, plain = call.row, _EXTREMES[call.row.plain]
    extreme = next(
        each.name for each in OPS.values() if (each.plain, each.skips_nan) == (plain, row.skips_nan)
    )
    start = None if initial is None else np.asarray(initial).real[()]
    best = run(call.sibling(extreme, z.real, call.where, keepdims=True, initial=start))
    is_nan = np.isnan(z)
    ties = (z.real == best) | is_nan
    ties = ties if call.where is None else ties & call.where
    if row.gives == "index":
        keys = np.where(is_nan, np.nan, z.imag)
        return run(call._replace(x=keys, where=ties))
    worst = -np.inf if plain == "max" else np.inf
    imaginary = run(call.sibling(plain, z.imag, ties, keepdims=True, initial=worst))
    found = from_parts(best, np.where(np.isnan(best) & np.isinf(imaginary), 0, imaginary))
    if not row.skips_nan and (is_lazy(z) or is_nan.any()):
        found = _first_nan_or(found, call, is_nan & ties, run)
    if initial is not None:
        found = (np.maximum if worst < 0 else np.minimum)(found, z.dtype.type(initial))
    return found if call.request.keepdims else found.squeeze(call.axes)


def _of_complex(call: Call, run: Runner, dtype: NumPyDType) -> Array:
    op, z, real = call.row.plain, call.x, _real_dtype(dtype)
    if op == "sum" and call.request.initial is not None:
        return _sum_from_initial(call, run, real)
    if op in ("first", "last"):
        return _whole(_on_parts(call.asking(op=op), run, None))
    if op in ("sum", "mean") or (op == "average" and call.other.dtype.kind != "c"):
        return _whole(_on_parts(call, run, real))
    if op in _OF_SQUARES:
        return _squares(call, run).astype(real if call.request.dtype is None else dtype)
    if op in _OF_MAGNITUDES:
        # A magnitude may fit only the wider dtype that is asked for.
        is_wider = z.dtype.itemsize < 2 * real.itemsize
        return run(call._replace(x=np.abs(z.astype(np.complex128) if is_wider else z)))
    if op == "log_sum":
        return _log_sum(call, run).astype(dtype)
    if op == "vecdot":
        return _vecdot(call, run).astype(dtype)
    if op == "prod":
        return _product(call).astype(dtype)
    if op == "l2_normalize" and call.within is None:
        return _whole(_on_parts(call, run, None, together=True))
    if op in _EXTREMES and call.sets is None:
        return _extreme(call, run)
    over = "" if call.sets is None else f" over {call.sets.kind}"
    raise TypeError(
        f"{call.op}{over}: the input must be an array of real numbers, such as x.real or abs(x)"
    )


def _unmarked(run: Runner, call: Call) -> Array:
    """Asking for the marks spares a call the errors for sets with too few elements."""
    *results, _ = run(call._replace(marks_missing=True))
    return results[0] if len(results) == 1 else tuple(results)


def _with_further_results(call: Call, run: Runner) -> tuple[Array, ...]:
    """The sum of the weights and the marks depend only on which elements count."""
    inner = functools.partial(_unmarked, run) if call.marks_missing else run
    result = reduce(call._replace(returned=False, marks_missing=False), inner)
    reals = {name: each.real for name, each in call.operands().items() if each.dtype.kind == "c"}
    real = call.having({**reals, "where": _counted(call)})
    with quietly():
        _, *others = run(real.asking(dtype=None, initial=None))
    if call.returned:
        others[0] = others[0].astype(result.dtype)
    return (result, *others)


def reduce(call: Call, run: Runner) -> Array:
    if call.returned or call.marks_missing:
        return _with_further_results(call, run)
    asked = call.request.dtype
    if call.family == "one_operand" and call.other is not None and call.other.dtype.kind == "c":
        raise TypeError(f"the weights of {call.op} must be real numbers, not {call.other.dtype}")
    if call.x.dtype.kind != "c" and (
        np.iscomplexobj(call.mean) or np.iscomplexobj(np.asarray(call.request.initial))
    ):
        call = call._replace(x=call.x.astype(np.result_type(call.x.dtype, np.complex64)))
    operands = [each for each in (call.x, call.other) if each is not None]
    if all(each.dtype.kind != "c" for each in operands):
        return run(call.asking(dtype=_real_dtype(asked))).astype(asked)
    dtypes = (NUMPY.from_numpy(np.empty(0, each.dtype)).dtype for each in operands)
    dtype = np.result_type(*dtypes, np.complex64)
    if call.broadcasts_both:
        x, other = (each if each.dtype.kind == "c" else each.astype(dtype) for each in operands)
        call = call._replace(x=x, other=other)
    if call.row.gives in ("bool", "count") and not call.row.skips_nan:
        return run(call._replace(x=call.x != 0))
    if call.row.plain == "median" and call.where is None and call.sets is None and asked is None:
        # The engine selects by one key, and NumPy's order of complex numbers has two.
        return getattr(np, call.op)(call.x, call.axes, keepdims=call.request.keepdims)
    call = call._replace(where=_counted(call))
    if call.row.gives == "count":
        return run(call._replace(x=call.x.real))
    if asked is not None:
        dtype = np.dtype(asked)
        gives_real = call.row.plain in _OF_SQUARES + _OF_MAGNITUDES
        if dtype.kind != "c" and not (gives_real and dtype.kind == "f"):
            raise TypeError(f"{call.op} of complex numbers cannot give {dtype}")
    with np.errstate(divide="ignore", invalid="ignore", under="ignore"):
        result = _of_complex(call, run, dtype)
    if call.sets is not None and call.sets.fill_value is not None:
        # The fill value of prefixes is only for the elements in no group.
        is_void = _count(call, run) < (0 if call.is_over("prefixes") else call.sets.fewest)
        is_void = is_void | along.strays(call, call.x.ndim)
        result = np.where(is_void, np.array(call.sets.fill_value, result.dtype), result)
    return result if is_lazy(result) else result[()]
