"""Sends a call to the adapter for its kind of array, and gives the result back in kind.

An adapter is handed the function that runs the simpler calls which it makes, so it imports none of
the adapters below it.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from tenfold import _core
from tenfold._adapters import cuda
from tenfold._adapters import numpy as numpy_adapter
from tenfold._adapters.arrow import arguments as arrow_arguments
from tenfold._adapters.arrow import reduce as arrow_adapter
from tenfold._adapters.labelled import pandas as pandas_adapter
from tenfold._adapters.labelled import xarray as xarray_adapter
from tenfold._arrays import (
    ARROW,
    NUMPY,
    PANDAS,
    TORCH,
    Kind,
    as_labels,
    as_mask,
    as_masked,
    as_numpy,
    check_arithmetic,
    has_masked_chunks,
    is_instance,
    is_labelled,
    is_lazy,
    is_masked,
    is_of_pandas,
    is_of_xarray,
    kind_of,
    read_as,
    stands_for,
)
from tenfold._call import along, engine
from tenfold._call import operands as laying
from tenfold._call.call import OPERANDS, Call, Request, Runner, mapped
from tenfold._call.ops import OPS
from tenfold._types import Array, Axis, Dim, DTypeLike, NumPyArray, Scalar

# On a tiny array, looking these up in their modules is a tenth of the call.
_ndarray, _reduce_plainly = np.ndarray, _core.reduce_plainly


def _writable(out: Array) -> NumPyArray | None:
    return None if out is None else kind_of(out).writable_view(out)


def _targets_of(call: Call) -> Array:
    if len(call.row.parts) != 2:
        return _writable(call.out)
    if not (isinstance(call.out, tuple) and len(call.out) == 2):
        raise TypeError(f"{call.op} has two results, so out must be a pair of arrays")
    return tuple(map(_writable, call.out))


def deliver(result: Array, kind: Kind, out: Array) -> Array:
    """What the caller gets for the extension's result, or for its tuple of results."""
    if isinstance(result, tuple):
        outs = (*out, None) if isinstance(out, tuple) else (out, *[None] * len(result))
        return tuple(deliver(each, kind, own) for each, own in zip(result, outs, strict=False))
    if out is not None:
        return kind_of(out).written(out)
    own = kind.from_numpy(result)
    # The extension makes NumPy's results of rank 0 scalars, except those with a stand-in dtype.
    return own[()] if type(own) is _ndarray and own.ndim == 0 else own


def _as_subclass(call: Call, like: Array, result: Array) -> Array:
    """What NumPy gives for a subclass."""
    is_scalar = np.ndim(result) == 0
    if is_scalar and (isinstance(like, np.matrix) or call.row.gives in ("index", "count")):
        return result
    if isinstance(like, np.matrix) and call.sets is None and result.ndim == 1:
        result = np.expand_dims(result, call.axes[0])
    wrapped = like.__array_wrap__(np.asarray(result))
    return wrapped[()] if type(wrapped) is _ndarray and is_scalar else wrapped


def _typed(number: complex, beside: Array) -> NumPyArray:
    """As in NumPy, a Python number takes the other operand's dtype."""
    dtype = read_as(beside.dtype if hasattr(beside, "dtype") else beside)
    if stands_for(dtype):
        # NumPy cannot convert to the stand-in for another library's bfloat16.
        request = Request("sum", (), dtype="bfloat16")
        return np.reshape(engine.run(Call(request, np.array([number], float))), ())
    return np.asarray(number, np.result_type(number, dtype))


def read(call: Call) -> Call:
    """Each operand becomes a NumPy array, unless it is a masked array or rightly Dask's."""
    may_be_lazy = is_lazy(call.x) or (call.broadcasts_both and is_lazy(call.other))
    arrays, numbers = {}, {}
    for name, operand in call.operands().items():
        if name == "labels":
            arrays[name] = _integers(operand, call, may_be_lazy)
        elif may_be_lazy and is_lazy(operand):
            arrays[name] = _lazy(operand, name, call)
        elif name == "where":
            arrays[name] = as_mask(operand)
        elif call.broadcasts_both and name != "third" and type(operand) in (int, float, complex):
            numbers[name] = operand
        else:
            arrays[name] = as_masked(operand)
    for name, number in numbers.items():
        arrays[name] = _typed(number, {**numbers, **arrays}["other" if name == "x" else "x"])
    for name in arrays.keys() & ({"mean"} if call.broadcasts_both else {"mean", "third"}):
        arrays[name] = _unmasked(arrays[name], name, arrays["x"])
    return call.having(arrays)


def _lazy(operand: Array, name: str, call: Call) -> Array:
    """Checks a Dask operand's kind of chunk, so that a bad one raises before `compute`."""
    check_arithmetic(operand)
    if name not in ("x", "other") and has_masked_chunks(operand):
        raise TypeError(
            f"{call.role_of(name)} cannot have masked chunks: dask.array.ma.filled fills them"
        )
    return operand


def _unmasked(operand: Array, name: str, x: Array) -> Array:
    """A mean or a bias may be masked only where the input is, since it is not used there."""
    if not is_masked(operand):
        return operand
    if np.any(np.ma.getmaskarray(operand) & ~np.ma.getmask(x)):
        raise TypeError(
            f"{OPERANDS[name]} is masked where the input is not: mask the input there too, or "
            "pass its filled() values"
        )
    return np.asarray(operand)


def _integers(given: Array, call: Call, may_be_lazy: bool) -> Array:
    are_groups = call.is_over("groups")
    if is_lazy(given) and not (may_be_lazy and are_groups):
        raise TypeError(
            "labels can be a Dask array only beside an input that is one too: compute() them"
            if are_groups
            else "offsets cannot be a Dask array: compute() them"
        )
    found = (
        _lazy(given, "labels", call)
        if is_lazy(given)
        else (as_labels if are_groups else as_numpy)(given)
    )
    if found.size == 0 and found.dtype.kind == "f":
        return found.astype(np.int64)
    if found.dtype.kind in "biu":
        return found
    if not are_groups:
        raise TypeError(f"offsets must be integers, not {found.dtype}")
    raise TypeError(
        f"labels must be integers, not {found.dtype}: numpy.unique(return_inverse=True) numbers "
        "any values, and -1 is no group"
    )


def _gives_labels(call: Call) -> bool:
    """It does unless a second operand broadcasts the input to axes that have none."""
    x, other = call.x, call.other
    if not is_labelled(x) or not call.broadcasts_both or call.dim is not None:
        return is_labelled(x)
    if is_instance(x, "xarray", "Dataset") or (is_of_xarray(x) and is_of_xarray(other)):
        return True
    if is_labelled(other):
        return (is_of_pandas(x) and is_of_pandas(other)) or bool(other.ndim <= x.ndim)
    shape = tuple(other.shape) if hasattr(other, "shape") else np.shape(other)
    extents = zip(x.shape[::-1], shape[::-1], strict=False)
    return len(shape) <= x.ndim and not any(own == 1 != theirs for own, theirs in extents)


def _prepared(call: Call) -> Call:
    """Does once what all the statistics of a labelled input or a table would do alike."""
    usual = 0 if call.labels is not None else -1
    has_names = is_labelled(call.x) or kind_of(call.x) is ARROW
    if has_names and call.dim is not None and call.request.axis not in (None, usual):
        raise ValueError("give axis or dim, not both")
    if is_of_xarray(call.x):
        return xarray_adapter.prepared(call)
    if is_of_pandas(call.x):
        return pandas_adapter.prepared(call)
    if kind_of(call.x) is ARROW:
        return arrow_arguments.prepared(call)
    advice = ", or call tenfold.torch" if kind_of(call.x) is TORCH else ""
    raise TypeError(
        f"dim names a dimension of xarray's or pandas' objects, and a {type(call.x).__name__} "
        f"has no names: give axis{advice}"
    )


def _of_columns_or_dims(call: Call) -> Array:
    """The input is Arrow's, pandas' or xarray's. Their results are copied to any `out`."""
    out = call.out
    if out is not None:
        call = engine.with_dtype_of_out(call._replace(out=_targets_of(call)))
    if is_of_xarray(call.x):
        found = xarray_adapter.run(call, run)
    elif kind_of(call.x) is ARROW:
        found = arrow_adapter.run(call, read)
    else:
        found = (pandas_adapter.run if is_of_pandas(call.x) else pandas_adapter.of_array)(
            call, read
        )
    if out is None:
        return found
    numpy_adapter.copy_into(call.out, found)
    return deliver(found, NUMPY, out)


def prepared(call: Call) -> Call:
    """Finds what the call names, and reads a stream, so that the call can be run more than once."""
    has_names = call.dim is not None or is_labelled(call.x) or kind_of(call.x) is ARROW
    return _prepared(call) if has_names else call


def _with_arrays_along(call: Call) -> Call:
    """Turns `by=` and `groups=` into arrays. Names among them are looked up in the input first."""
    return along.settled(prepared(call), TORCH.tracks_any(call.operands().values()))


def run_each(call: Call, variants: Iterable[Runner]) -> list[Array]:
    """Runs the call as each variant changes it. The labels of groups are numbered only once."""
    if call.has_arrays_along:
        call = _with_arrays_along(call)
    elif (own := prepared(call)) is not call or is_labelled(call.x):
        call = own
    elif call.sets is not None and call.sets.size is None and kind_of(call.labels) is not TORCH:
        labels = _integers(call.labels, call, is_lazy(call.x))
        sets = call.sets._replace(size=engine.count_of_groups(labels))
        call = call._replace(labels=labels, sets=sets)
    return [run(each(call)) for each in variants]


def _is_plain(call: Call) -> bool:
    """Whether the operands are NumPy's own arrays of real numbers, which need no adapter."""
    request, x, where, out, _, other, third, mean, labels = call[:9]
    return (
        type(x) is _ndarray
        and x.dtype.kind in "biuf"
        and (where is None or (type(where) is _ndarray and where.dtype.kind == "b"))
        and (labels is None or (type(labels) is _ndarray and labels.dtype.kind in "iu"))
        and (third is None or type(third) is _ndarray)
        and (
            not call.broadcasts_both
            if other is None
            else type(other) is _ndarray and other.dtype.kind in "biuf"
        )
        and out is mean is request.dtype is request.initial is None
        and not call.density
    )


def run(call: Call) -> Array:
    if (call.sets is not None or call.within is not None) and call.has_arrays_along:
        call = _with_arrays_along(call)
    if call.dim is None and _is_plain(call):
        is_alone = call.other is None and call.sets is None
        return engine.run(call if is_alone else laying.by_shapes(call))
    # Those of complex numbers and of dates never reach the check in `as_initial`.
    for number in (call.request.initial, call.sets and call.sets.fill_value):
        if number is not None and type(number) not in (int, float):
            kind_of(number).check_readable(number)
    x = call.other if call.broadcasts_both and type(call.x) in (int, float, complex) else call.x
    kind = kind_of(x)
    if call.request.dtype is not None:
        call = call.asking(dtype=kind.engine_dtype(call.request.dtype))
    if isinstance(call.x, str) and call.broadcasts_both:
        raise TypeError(f"the first operand cannot be a name: pass the column {call.x!r} itself")
    if call.dim is None and TORCH.tracks_any(call.operands().values()):
        if call.family == "histogram":
            raise TypeError(f"{call.op} cannot be differentiated or traced: detach its weights")
        # This registers the custom ops, which only a caller with a tensor can need.
        from tenfold._adapters import torch as torch_adapter

        return torch_adapter.run(call)
    if call.dim is not None or kind_of(call.x) is ARROW or _gives_labels(call):
        return _of_columns_or_dims(_prepared(call))
    if kind is PANDAS and not call.broadcasts_both:
        return _of_columns_or_dims(call)
    if kind.cuda_device(x) is not None:
        return cuda.run(call)
    out = call.out
    call = laying.by_labels(call)
    if out is not None:
        call = call._replace(out=_targets_of(call))
    call = laying.by_shapes(read(call))
    if is_lazy(call.x) or is_lazy(call.other):
        # It imports Dask, which only a caller with a Dask array is known to have.
        from tenfold._adapters.dask import dispatch as dask_adapter

        return dask_adapter.run(call)
    result = deliver(numpy_adapter.run(call), kind, out)
    if out is None and isinstance(x, _ndarray) and type(x) is not _ndarray and not is_masked(x):
        return mapped(lambda each: _as_subclass(call, x, each), result)
    return result


def mask_of(where: Array) -> Array:
    return None if where is True else where


def reduce(
    op: str,
    x: Array,
    axis: Axis,
    keepdims: bool,
    dim: Dim,
    out: Array,
    where: Array,
    dtype: DTypeLike = None,
    initial: Scalar | None = None,
    last: bool = False,
    correction: float = 0,
    mean: Array = None,
) -> Array:
    """A reduction of one array. The commonest calls go straight to the extension."""
    if (
        where is True
        and dtype is None
        and out is None
        and dim is None
        and initial is None
        and mean is None
        and not (last or correction)
    ):
        if type(x) is _ndarray:
            try:
                return _reduce_plainly(op, x, axis, keepdims)
            except TypeError:
                # An adapter may take the dtype. Any other error is raised again below.
                pass
        elif kind_of(x) is TORCH and (view := TORCH.plain_view(x)) is not None:
            return deliver(_reduce_plainly(op, view, axis, keepdims), TORCH, None)
    where = mask_of(where)
    needs_initial = where is not None and initial is None and OPS[op].is_extreme
    if (
        needs_initial
        and dim is None
        and not (is_labelled(x) or kind_of(x) is ARROW)
        and len(OPS[op].parts) == 1
    ):
        _core.check_initial_for_mask(op)
    request = Request(op, axis, bool(keepdims), dtype, initial, bool(last), correction)
    return run(Call(request, x, where, out, dim, mean=mean))
