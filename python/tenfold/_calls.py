"""What the functions share: their arguments' way to the engine, and their results' way back."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from tenfold import _core, _cuda, _interop
from tenfold._interop import TWO_RESULTS

Axis: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None
_Function = TypeVar("_Function", bound=Callable[..., Any])

# On a tiny array, looking these up in their modules is a tenth of the call.
_ndarray, _reduce_plainly = np.ndarray, _core.reduce_plainly

_PARAMETERS = {
    "x": """x : array
        A NumPy array, a PyTorch tensor or another DLPack array on the CPU, which is not copied;
        a CUDA array; a Dask array, which gives a lazy result; or anything else
        that `numpy.asarray` takes.""",
    "axis": """axis : int or tuple of ints, optional
        The axes to reduce. None reduces all of them, and () none.""",
    "keepdims": """keepdims : bool
        Keep the reduced axes, with extent 1.""",
    "dtype": """dtype : dtype, optional
        The result's type: any float type, or any integer type if `x` is not float. It never
        narrows the accumulator.""",
    "initial": """initial : scalar, optional
        One more element for every output. Without it, reducing nothing is an error.""",
    "last": """last : bool
        Give the last of equal elements instead of the first.""",
    "correction": """correction : float
        Divide by the count less this: 1 gives the sample variance.""",
    "ddof": """ddof : float
        NumPy's name for `correction`.""",
    "where": """where : array of bool, optional
        Only elements where it is true count. It broadcasts to `x`.""",
    "out": """out : array, optional
        A NumPy array or a PyTorch tensor with the result's shape and dtype. It may overlap `x`.
        For two results, a pair of them.""",
}


def documented(function: _Function) -> _Function:
    """Append the parameters and the result, which all the reductions share, to a docstring."""
    names = ["x", "axis", *(function.__kwdefaults__ or {})]
    parameters = "\n    ".join(_PARAMETERS[name] for name in names)
    function.__doc__ = f"""{(function.__doc__ or "").rstrip()}

    Parameters
    ----------
    {parameters}

    Returns
    -------
    `out`, or a new array of the same kind as `x`. NumPy's rank-0 results are scalars.
    """
    return function


def is_lazy(x: object) -> bool:
    dask = sys.modules.get("dask.array")
    return dask is not None and isinstance(x, dask.Array)


def as_numpy(x: Any) -> NDArray[Any]:
    if is_lazy(x):
        raise TypeError(
            "a Dask array is taken only as the one operand of a reduction, or as the mask of an "
            "operand that is a Dask array too: use map_blocks, or compute() it"
        )
    return _interop.kind_of(x).to_numpy(x)


def as_mask(where: Any) -> NDArray[Any] | None:
    if where is None or where is True:
        return None
    return np.asarray(where, dtype=bool) if isinstance(where, list | tuple) else as_numpy(where)


def as_number(value: Any) -> int | float | None:
    """An integer stays one, since a float cannot hold every int64."""
    if value is None:
        return None
    try:
        return operator.index(value)
    except TypeError:
        if isinstance(value, str | bytes) or np.iscomplexobj(value):
            raise TypeError(f"initial must be a real number, not {value!r}") from None
        real = float(value)
        return int(value) if real.is_integer() and real != 0 and int(value) == value else real


def correction_of(correction: SupportsFloat, ddof: SupportsFloat) -> float:
    if correction and ddof:
        raise ValueError("ddof and correction can't be provided simultaneously")
    given = correction or ddof
    if isinstance(given, str | bytes):
        raise TypeError(f"correction must be a real number, not {given!r}")
    return float(given)


def writable(out: Any) -> NDArray[Any] | None:
    return None if out is None else _interop.writable_view(out)


def deliver(result: Any, kind: _interop.NumPyKind, out: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(
            deliver(each, kind, own) for each, own in zip(result, out or (None, None), strict=True)
        )
    if out is None:
        return kind.from_numpy(result)
    _interop.note_write(out)
    return out


def reduce(
    op: str,
    x: Any,
    axis: Axis,
    keepdims: bool,
    dtype: Any = None,
    out: Any = None,
    where: Any = True,
    initial: SupportsFloat | None = None,
    last: bool = False,
    correction: float = 0,
) -> Any:
    if (
        type(x) is _ndarray
        and where is True
        and dtype is None
        and out is None
        and initial is None
        and not (last or correction)
    ):
        return _reduce_plainly(op, x, axis, keepdims)
    options = (as_number(initial), bool(last), correction)
    if is_lazy(x):
        from tenfold import _dask

        if out is not None:
            raise TypeError("a Dask array gives a lazy result, which cannot go to out")
        return _dask.reduce(op, x, axis, bool(keepdims), dtype, where, options)
    if _cuda.holds(x):
        return _cuda.reduce(
            _cuda.library_of(x), op, axis, bool(keepdims), dtype, out, where, options
        )
    if op in TWO_RESULTS and out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise TypeError(f"{op} has two results, so out must be a pair of arrays")
    kind = _interop.kind_of(x)
    result = _core.reduce(
        op,
        kind.to_numpy(x),
        axis,
        bool(keepdims),
        None if dtype is None else kind.numpy_dtype(dtype),
        tuple(map(writable, out)) if op in TWO_RESULTS and out is not None else writable(out),
        *options,
        as_mask(where),
        False,
    )
    return deliver(result, kind, out)
