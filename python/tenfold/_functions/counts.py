"""Counts and truths."""

from __future__ import annotations

from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Array, Axis, Dim


@documented
def count(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Count the elements that are not NaN.

    >>> count([[1, np.nan], [3, 6]], axis=0)
    array([2, 1])
    """
    return reduce("count", x, axis, keepdims, dim, out, where)


@documented
def count_nonzero(
    x: Array,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Array = True,
    out: Array = None,
    dim: Dim = None,
) -> Array:
    """Count the elements that are not zero. NaN counts.

    >>> count_nonzero([[1, 0], [3, 6]], axis=0)
    array([2, 1])
    """
    return reduce("count_nonzero", x, axis, keepdims, dim, out, where)


@documented
def all(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Test whether every element is non-zero. NaN counts as true.

    >>> all([[1, 0], [3, 6]], axis=0)
    array([ True, False])
    """
    return reduce("all", x, axis, keepdims, dim, out, where)


@documented
def any(
    x: Array,
    axis: Axis = None,
    out: Array = None,
    keepdims: bool = False,
    *,
    where: Array = True,
    dim: Dim = None,
) -> Array:
    """Test whether some element is non-zero. NaN counts as true.

    >>> any([[1, 0], [0, 0]], axis=0)
    array([ True, False])
    """
    return reduce("any", x, axis, keepdims, dim, out, where)
