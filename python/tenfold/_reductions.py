"""The plain reductions. Each passes its arguments on; none does arithmetic of its own."""

from __future__ import annotations

from typing import Any

from tenfold import _core
from tenfold._arrays import as_numpy, kind_of
from tenfold._calls import reduce
from tenfold._docstrings import documented, documented_with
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
    """Add the elements. Integer sums are exact, or raise `OverflowError`.

    >>> sum([[1, 2], [3, 6]], axis=0)
    array([4, 8])
    """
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
    """Average the elements. Integers give float64; nothing gives NaN, with a warning.

    >>> mean([[1, 2], [3, 6]], axis=0)
    array([2., 4.])
    """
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
    """Multiply the elements. No partial product of floats overflows; integers are exact.

    >>> prod([[1, 2], [3, 6]], axis=0)
    array([ 3, 12])
    """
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
    """Add the absolute values. Integer sums are exact, or raise `OverflowError`.

    >>> l1([[3, -4], [5, 12]], axis=1)
    array([ 7, 17])
    """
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
    """Take the Euclidean norm, without overflow or underflow. Integers give float64.

    >>> l2([[3, -4], [5, 12]], axis=1)
    array([ 5., 13.])
    """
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
    """Find the largest magnitude, or 0 for no elements. Integers give float64.

    >>> linf([[3, -4], [5, 12]], axis=1)
    array([ 4., 12.])
    """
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
    """Add the squares. Integer sums are exact, or raise `OverflowError`.

    >>> sum_square([[1, 2], [3, 6]], axis=0)
    array([10, 40])
    """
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
    """Take the natural logarithm of the sum. Integers give float64.

    >>> log_sum([[0.5, 0.5], [1, 1]], axis=1)
    array([0.        , 0.69314718])
    """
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
    """Take log(sum(exp(x))), without overflow or underflow. Integers give float64.

    >>> logsumexp([[1000, 1000]], axis=1)
    array([1000.69314718])
    """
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
    """Find the least element, or NaN if there is one.

    >>> min([[1, 2], [3, 6]], axis=0)
    array([1, 2])
    """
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
    """Find the greatest element, or NaN if there is one.

    >>> max([[1, 2], [3, 6]], axis=0)
    array([3, 6])
    """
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
    """Test whether every element is non-zero. NaN counts as true.

    >>> all([[1, 0], [3, 6]], axis=0)
    array([ True, False])
    """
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
    """Test whether some element is non-zero. NaN counts as true.

    >>> any([[1, 0], [0, 0]], axis=0)
    array([ True, False])
    """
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

    >>> argmin([[1, 2], [3, 6]], axis=0)
    array([0, 0])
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

    >>> argmax([[1, 2], [3, 6]], axis=0)
    array([1, 1])
    """
    return reduce("argmax", x, axis, keepdims, dim, out, where, last=last)


@documented_with(
    op="""op : str
        The name of the reduction, such as "mean".""",
    x="""x : array
        The array that it would reduce.""",
    returns="""Several lines of text.""",
)
def explain(op: str, x: Any, axis: Axis = None, *, dtype: Any = None) -> str:
    """Describe how the reduction named `op` would run on `x`: its kernel and its division of work.

    The text is for people to read, and may change between releases.

    >>> print(explain("mean", np.zeros((64, 1000), np.float32), axis=1))
    mean of float32[64, 1000] over axes [1] -> float32
    ...
    """
    request = Request(op_name(op), axis, dtype=kind_of(x).engine_dtype(dtype))
    return _core.explain(request, as_numpy(x))
