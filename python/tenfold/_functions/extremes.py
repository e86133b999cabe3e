"""The least and the greatest elements, and their indices."""

from __future__ import annotations

from typing import Any

from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Axis, Dim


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
def nanmin(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Find the least element that is not NaN. With none, it gives NaN and a warning.

    >>> nanmin([[1, np.nan], [3, 6]], axis=0)
    array([1., 6.])
    """
    return reduce("nanmin", x, axis, keepdims, dim, out, where, None, initial)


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
def nanmax(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    *,
    dim: Dim = None,
) -> Any:
    """Find the greatest element that is not NaN. With none, it gives NaN and a warning.

    >>> nanmax([[1, np.nan], [3, 6]], axis=0)
    array([3., 6.])
    """
    return reduce("nanmax", x, axis, keepdims, dim, out, where, None, initial)


@documented
def min_max(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the least and the greatest element, as a pair, reading `x` once.

    >>> min_max([[1, 2], [3, 6]], axis=0)
    (array([1, 2]), array([3, 6]))
    """
    return reduce("min_max", x, axis, keepdims, dim, out, where, None, initial)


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
def nanargmin(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Find the index of the least element that is not NaN. With none, it raises ValueError.

    >>> nanargmin([[1, np.nan], [3, 6]], axis=0)
    array([0, 1])
    """
    return reduce("nanargmin", x, axis, keepdims, dim, out, where, last=last)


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


@documented
def nanargmax(
    x: Any,
    axis: Axis = None,
    out: Any = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Find the index of the greatest element that is not NaN. With none, it raises ValueError.

    >>> nanargmax([[1, np.nan], [3, 6]], axis=0)
    array([1, 1])
    """
    return reduce("nanargmax", x, axis, keepdims, dim, out, where, last=last)


@documented
def min_argmin(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the least element and its index, as a pair, reading `x` once.

    >>> min_argmin([[1, 2], [3, 6]], axis=0)
    (array([1, 2]), array([0, 0]))
    """
    return reduce("min_argmin", x, axis, keepdims, dim, out, where, last=last)


@documented
def max_argmax(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Find the greatest element and its index, as a pair, reading `x` once.

    >>> max_argmax([[1, 2], [3, 6]], axis=0)
    (array([3, 6]), array([1, 1]))
    """
    return reduce("max_argmax", x, axis, keepdims, dim, out, where, last=last)
