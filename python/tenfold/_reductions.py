"""The plain reductions. Each passes its arguments on; none does arithmetic of its own."""

from __future__ import annotations

from typing import Any

from tenfold import _core
from tenfold._arrays import as_numpy, kind_of
from tenfold._calls import reduce
from tenfold._docstrings import documented
from tenfold._request import Axis, Dim, Request, op_name


@documented
def sum(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Add the elements. Integer sums are exact, in 64 bits, and wrap."""
    return reduce("sum", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def mean(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Average the elements. Integers give float64; nothing gives NaN, with a warning."""
    return reduce("mean", x, axis, keepdims, dim, out, where, dtype)


@documented
def prod(
    x: Any,
    axis: Axis = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Multiply the elements. No partial product of floats overflows; integers wrap in 64 bits."""
    return reduce("prod", x, axis, keepdims, dim, out, where, dtype, initial)


@documented
def l1(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Add the absolute values. Integer sums are exact, in 64 bits, and wrap."""
    return reduce("l1", x, axis, keepdims, dim, out, where, dtype)


@documented
def l2(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Take the Euclidean norm, without overflow or underflow. Integers give float64."""
    return reduce("l2", x, axis, keepdims, dim, out, where, dtype)


@documented
def linf(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the largest magnitude, or 0 for no elements. Integers give float64."""
    return reduce("linf", x, axis, keepdims, dim, out, where, dtype)


@documented
def sum_square(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Add the squares. Integer sums are exact, in 64 bits, and wrap."""
    return reduce("sum_square", x, axis, keepdims, dim, out, where, dtype)


@documented
def log_sum(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Take the natural logarithm of the sum. Integers give float64."""
    return reduce("log_sum", x, axis, keepdims, dim, out, where, dtype)


@documented
def logsumexp(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    dtype: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Take log(sum(exp(x))), without overflow or underflow. Integers give float64."""
    return reduce("logsumexp", x, axis, keepdims, dim, out, where, dtype)


@documented
def min(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Find the least element, or NaN if there is one."""
    return reduce("min", x, axis, keepdims, dim, out, where, None, initial)


@documented
def max(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Find the greatest element, or NaN if there is one."""
    return reduce("max", x, axis, keepdims, dim, out, where, None, initial)


@documented
def all(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Test whether every element is non-zero. NaN counts as true."""
    return reduce("all", x, axis, keepdims, dim, out, where)


@documented
def any(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Test whether some element is non-zero. NaN counts as true."""
    return reduce("any", x, axis, keepdims, dim, out, where)


@documented
def argmin(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Find the index of the first NaN, or else of the least element.

    Over several axes, the index counts through them in row-major order.
    """
    return reduce("argmin", x, axis, keepdims, dim, out, where, last=last)


@documented
def argmax(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Find the index of the first NaN, or else of the greatest element.

    Over several axes, the index counts through them in row-major order.
    """
    return reduce("argmax", x, axis, keepdims, dim, out, where, last=last)


def explain(op: str, x: Any, axis: Axis = None, *, dtype: Any = None) -> str:
    """Describe how the reduction named `op` would run on `x`: its kernel and its division of work.

    The text is for people to read, and may change between releases.
    """
    request = Request(op_name(op), axis, dtype=kind_of(x).engine_dtype(dtype))
    return _core.explain(request, as_numpy(x))
