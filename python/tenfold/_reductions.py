"""The reductions. Each passes its arguments on; none does arithmetic of its own."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, TypeVar

import numpy as np

from tenfold import _core, _interop

Axis: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None
_Function = TypeVar("_Function", bound=Callable[..., Any])

# On a tiny array, looking these up in their modules is a tenth of the call.
_ndarray, _core_reduce = np.ndarray, _core.reduce

_PARAMETERS = {
    "x": """x : array
        A NumPy array, a PyTorch tensor or another DLPack array on the CPU, which is not copied;
        or anything else that `numpy.asarray` takes.""",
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
    "out": """out : array, optional
        A NumPy array or a PyTorch tensor with the result's shape and dtype. It may overlap `x`.""",
}


def _documented(function: _Function) -> _Function:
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


def _reduce(
    op: str,
    x: Any,
    axis: Axis,
    keepdims: bool,
    dtype: Any,
    out: Any,
    initial: SupportsFloat | None = None,
    last: bool = False,
) -> Any:
    if type(x) is _ndarray and dtype is None and out is None and initial is None:
        return _core_reduce(op, x, axis, keepdims, None, None, None, last)
    kind = _interop.kind_of(x)
    result = _core.reduce(
        op,
        kind.to_numpy(x),
        axis,
        keepdims,
        None if dtype is None else kind.numpy_dtype(dtype),
        None if out is None else _interop.writable_view(out),
        None if initial is None else _as_number(initial),
        last,
    )
    if out is None:
        return kind.from_numpy(result)
    _interop.note_write(out)
    return out


def _as_number(value: Any) -> int | float:
    """An integer stays one, since a float cannot hold every int64."""
    try:
        return operator.index(value)
    except TypeError:
        if isinstance(value, str | bytes) or np.iscomplexobj(value):
            raise TypeError(f"initial must be a real number, not {value!r}") from None
        real = float(value)
        return int(value) if real.is_integer() and real != 0 and int(value) == value else real


@_documented
def sum(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Add the elements. Integer sums are exact, in 64 bits, and wrap."""
    return _reduce("sum", x, axis, keepdims, dtype, out)


@_documented
def mean(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Average the elements. Integers give float64; nothing gives NaN, with a warning."""
    return _reduce("mean", x, axis, keepdims, dtype, out)


@_documented
def prod(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Multiply the elements. No partial product of floats overflows; integers wrap in 64 bits."""
    return _reduce("prod", x, axis, keepdims, dtype, out)


@_documented
def l1(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Add the absolute values. Integer sums are exact, in 64 bits, and wrap."""
    return _reduce("l1", x, axis, keepdims, dtype, out)


@_documented
def l2(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Take the Euclidean norm, without overflow or underflow. Integers give float64."""
    return _reduce("l2", x, axis, keepdims, dtype, out)


@_documented
def sum_square(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Add the squares. Integer sums are exact, in 64 bits, and wrap."""
    return _reduce("sum_square", x, axis, keepdims, dtype, out)


@_documented
def log_sum(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Take the natural logarithm of the sum. Integers give float64."""
    return _reduce("log_sum", x, axis, keepdims, dtype, out)


@_documented
def logsumexp(
    x: Any, axis: Axis = None, *, keepdims: bool = False, dtype: Any = None, out: Any = None
) -> Any:
    """Take log(sum(exp(x))), without overflow or underflow. Integers give float64."""
    return _reduce("logsumexp", x, axis, keepdims, dtype, out)


@_documented
def min(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: SupportsFloat | None = None,
    out: Any = None,
) -> Any:
    """Find the least element, or NaN if there is one."""
    return _reduce("min", x, axis, keepdims, None, out, initial)


@_documented
def max(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: SupportsFloat | None = None,
    out: Any = None,
) -> Any:
    """Find the greatest element, or NaN if there is one."""
    return _reduce("max", x, axis, keepdims, None, out, initial)


@_documented
def all(x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None) -> Any:
    """Test whether every element is non-zero. NaN counts as true."""
    return _reduce("all", x, axis, keepdims, None, out)


@_documented
def any(x: Any, axis: Axis = None, *, keepdims: bool = False, out: Any = None) -> Any:
    """Test whether some element is non-zero. NaN counts as true."""
    return _reduce("any", x, axis, keepdims, None, out)


@_documented
def argmin(
    x: Any, axis: Axis = None, *, keepdims: bool = False, last: bool = False, out: Any = None
) -> Any:
    """Find the index of the first NaN, or else of the least element.

    Over several axes, the index counts through them in row-major order.
    """
    return _reduce("argmin", x, axis, keepdims, None, out, last=last)


@_documented
def argmax(
    x: Any, axis: Axis = None, *, keepdims: bool = False, last: bool = False, out: Any = None
) -> Any:
    """Find the index of the first NaN, or else of the greatest element.

    Over several axes, the index counts through them in row-major order.
    """
    return _reduce("argmax", x, axis, keepdims, None, out, last=last)


def explain(op: str, x: Any, axis: Axis = None, *, dtype: Any = None) -> str:
    """Describe how the reduction named `op` would run on `x`: its kernel and its division of work.

    The text is for people to read, and may change between releases.
    """
    if not isinstance(op, str):
        raise TypeError(f"op must be a reduction's name, such as 'sum', not {op!r}")
    kind = _interop.kind_of(x)
    result_dtype = None if dtype is None else kind.numpy_dtype(dtype)
    return _core.explain(op, kind.to_numpy(x), axis, result_dtype)
