"""Counts and truths."""

from __future__ import annotations

from typing import Any

from tenfold._call.dispatch import reduce
from tenfold._functions.docstrings import documented
from tenfold._types import Axis, Dim


@documented
def count(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Count the elements that are not NaN.

    >>> count([[1, np.nan], [3, 6]], axis=0)
    array([2, 1])
    """
    return reduce("count", x, axis, keepdims, dim, out, where)


@documented
def count_nonzero(
    x: Any,
    axis: Axis = None,
    *,
    keepdims: bool = False,
    where: Any = True,
    out: Any = None,
    dim: Dim = None,
) -> Any:
    """Count the elements that are not zero. NaN counts.

    >>> count_nonzero([[1, 0], [3, 6]], axis=0)
    array([2, 1])
    """
    return reduce("count_nonzero", x, axis, keepdims, dim, out, where)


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
