"""The least and the greatest elements, and their indices."""

from __future__ import annotations

from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Array, Axis, Dim, Scalar


@documented
def min(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Find the least element, or NaN if there is one.

    >>> min([[1, 2], [3, 6]], axis=0)
    array([1, 2])
    """
    return reduce("min", x, axis, keepdims, dim, out, where, None, initial)


@documented
def nanmin(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Find the least element that is not NaN. With none, it gives NaN and a warning.

    >>> nanmin([[1, np.nan], [3, 6]], axis=0)
    array([1., 6.])
    """
    return reduce("nanmin", x, axis, keepdims, dim, out, where, None, initial)


@documented
def max(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Find the greatest element, or NaN if there is one.

    >>> max([[1, 2], [3, 6]], axis=0)
    array([3, 6])
    """
    return reduce("max", x, axis, keepdims, dim, out, where, None, initial)


@documented
def nanmax(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    *,
    dim: Dim = None,
) -> Array:
    """Find the greatest element that is not NaN. With none, it gives NaN and a warning.

    >>> nanmax([[1, np.nan], [3, 6]], axis=0)
    array([3., 6.])
    """
    return reduce("nanmax", x, axis, keepdims, dim, out, where, None, initial)


@documented
def min_max(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    initial: Scalar | None = None,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the least and the greatest element, as a pair, reading `x` once.

    >>> min_max([[1, 2], [3, 6]], axis=0)
    (array([1, 2]), array([3, 6]))
    """
    return reduce("min_max", x, axis, keepdims, dim, out, where, None, initial)


@documented
def argmin(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the index of the first NaN, or else of the least element.

    Over several axes, the index counts through them in row-major order.

    >>> argmin([[1, 2], [3, 6]], axis=0)
    array([0, 0])
    """
    return reduce("argmin", x, axis, keepdims, dim, out, where, last=last)


@documented
def nanargmin(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the index of the least element that is not NaN. With none, it raises ValueError.

    >>> nanargmin([[1, np.nan], [3, 6]], axis=0)
    array([0, 1])
    """
    return reduce("nanargmin", x, axis, keepdims, dim, out, where, last=last)


@documented
def argmax(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the index of the first NaN, or else of the greatest element.

    Over several axes, the index counts through them in row-major order.

    >>> argmax([[1, 2], [3, 6]], axis=0)
    array([1, 1])
    """
    return reduce("argmax", x, axis, keepdims, dim, out, where, last=last)


@documented
def nanargmax(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Find the index of the greatest element that is not NaN. With none, it raises ValueError.

    >>> nanargmax([[1, np.nan], [3, 6]], axis=0)
    array([1, 1])
    """
    return reduce("nanargmax", x, axis, keepdims, dim, out, where, last=last)


@documented
def min_argmin(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the least element and its index, as a pair, reading `x` once.

    >>> min_argmin([[1, 2], [3, 6]], axis=0)
    (array([1, 2]), array([0, 0]))
    """
    return reduce("min_argmin", x, axis, keepdims, dim, out, where, last=last)


@documented
def max_argmax(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    last: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Find the greatest element and its index, as a pair, reading `x` once.

    >>> max_argmax([[1, 2], [3, 6]], axis=0)
    (array([3, 6]), array([1, 1]))
    """
    return reduce("max_argmax", x, axis, keepdims, dim, out, where, last=last)
