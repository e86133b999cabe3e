"""Statistics over moving windows, boxes and blocks, and with weights that fade."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex

from tenfold._call.arguments import LAST_AXIS, as_count, as_real
from tenfold._call.call import Sets
from tenfold._call.durations import is_duration
from tenfold._call.ops import op_named
from tenfold._functions.docstrings import documented_with
from tenfold._functions.sets import PARAMETERS, as_min_count, over
from tenfold._types import Array, Axis, Dim, Scalar

_documented = documented_with(
    **PARAMETERS,
    window="""window : int, duration, tuple of ints, or dict
        The number of elements in each window. With `by` it is a span of keys instead: a number, or
        a duration such as "5min". A tuple is a box, with a size along each of the axes, which are
        by default the last. A dict has the size along each named dimension.""",
    closed="""closed : {"right", "left", "both", "neither"}
        Which ends of its span a window by keys holds.""",
    sizes="""sizes : int, tuple of ints, or dict
        The size of a block along each of the axes, which are by default the last. A dict has the
        size along each named dimension.""",
    boundary="""boundary : {"exact", "trim", "pad"}
        The places after an axis' last whole block are an error, are left out, or make a smaller
        block.""",
    alpha="""alpha : float, optional
        The share that the weights lose at each place, in (0, 1]. Give this, or one of the next
        three.""",
    span="""span : float, optional
        Makes alpha 2 / (span + 1).""",
    com="""com : float, optional
        The centre of mass, which makes alpha 1 / (com + 1).""",
    halflife="""halflife : float or duration, optional
        The weights halve over so many places or, with `by`, over this span of keys.""",
    adjust="""adjust : bool
        If false, the weights are scaled to add to 1 after each element, and the next has alpha.""",
    ignore_na="""ignore_na : bool
        Keep the weights as they are at a place whose element does not count.""",
)


def _one_of(value: object, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(choices)}")
    return value


def _is_centred(center: Array) -> bool:
    if isinstance(center, list | tuple | Mapping):
        raise TypeError(f"center is one bool for all the axes of a box, not {center!r}")
    return bool(center)


def _sizes_along(given: Array, axis: Axis, dim: Dim, name: str) -> tuple[tuple[int, ...], Dim]:
    """One size serves all the axes that are named."""
    if isinstance(given, Mapping):
        if dim is not None:
            raise TypeError(f"a dict for {name} names the dimensions, so dim must be left out")
        given, dim = list(given.values()), list(given)
    if not isinstance(given, list | tuple):
        named = axis if dim is None else dim
        given = [given] * (len(named) if isinstance(named, list | tuple) else 1)
    if not given:
        raise ValueError(f"{name} must have a size along at least one axis")
    return tuple([as_count(each, name) for each in given]), dim


@_documented
def moving(
    op: str | Sequence[str],
    x: Array,
    window: Array,
    axis: Axis = LAST_AXIS,
    *,
    by: Array = None,
    closed: str = "right",
    min_count: SupportsIndex | None = None,
    center: bool = False,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Find a statistic of the window that ends at each place, or is centred there.

    The result has the shape of `x`. Without a `fill_value`, a window with too few elements gets
    NaN, so a result of integers or bools becomes float64. A window by keys needs just one element.

    >>> moving("mean", [1, 2, 6, 4], 2)
    array([nan, 1.5, 4. , 5. ])
    >>> moving("mean", [1, 2, 6, 4], 2.5, by=[0, 1, 2, 7])
    array([1. , 1.5, 3. , 4. ])
    """
    least, is_keyed = as_min_count(min_count), by is not None or is_duration(window)
    sets = Sets("windows", 0, least, _is_centred(center), False, False, fill_value)
    if is_keyed:
        closed = _one_of(closed, "closed", ("right", "left", "both", "neither"))
        if window is None or isinstance(window, list | tuple | Mapping):
            raise TypeError(f"a window by keys is one number or duration, not {window!r}")
        sets = sets._replace(by=by, width=window, closed=closed)
    elif closed != "right":
        raise TypeError("closed is for windows by keys: give by=, such as numpy.arange(n)")
    else:
        sizes, dim = _sizes_along(window, axis, dim, "the window")
        is_box = len(sizes) > 1
        sets = sets._replace(kind="boxes", sizes=sizes) if is_box else sets._replace(size=sizes[0])
    return over(op, x, axis, dim, sets, None, options, groups)


@_documented
def blocks(
    op: str | Sequence[str],
    x: Array,
    sizes: Array,
    axis: Axis = LAST_AXIS,
    *,
    boundary: str = "exact",
    min_count: SupportsIndex | None = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Cut the axes into blocks, and find a statistic of each. This is pooling, or binning.

    Without a `fill_value`, a block in which nothing counts gets the statistic of the empty set: 0
    for a sum, and -1 for an index.

    >>> blocks("max", [[1, 5, 3, 4], [2, 0, 9, 8]], (2, 2))
    array([[5, 9]])
    """
    sizes, dim = _sizes_along(sizes, axis, dim, "a block")
    sets = Sets(
        "blocks",
        min_count=as_min_count(min_count),
        fill_value=fill_value,
        sizes=sizes,
        boundary=_one_of(boundary, "boundary", ("exact", "trim", "pad")),
    )
    return over(op, x, axis, dim, sets, None, options)


def _alpha_for(name: str, given: Array) -> float:
    value = as_real(given, name)
    least = {"span": 1, "com": 0}.get(name)
    is_valid = value > 0 if least is None else value >= least
    if not is_valid or value > (1 if name == "alpha" else 1e300):
        wanted = "lie in (0, 1]" if name == "alpha" else "be finite and more than 0"
        wanted = wanted if least is None else f"be finite and at least {least}"
        raise ValueError(f"{name} is {value}, but must {wanted}")
    if name == "halflife":
        return -math.expm1(-math.log(2) / value)
    return value if name == "alpha" else (2 if name == "span" else 1) / (value + 1)


@_documented
def ewm(
    op: str | Sequence[str],
    x: Array,
    axis: SupportsIndex = LAST_AXIS,
    *,
    alpha: float | None = None,
    span: float | None = None,
    com: float | None = None,
    halflife: Array = None,
    by: Array = None,
    adjust: bool = True,
    ignore_na: bool = False,
    min_count: SupportsIndex = 1,
    groups: Array = None,
    fill_value: Scalar | None = None,
    dim: Dim = None,
    **options: Any,
) -> Array:
    """Find a statistic of all the elements up to each place, with weights that fade as in pandas.

    It is a sum, a mean, a variance, a standard deviation, a covariance or a correlation. As in
    pandas the spreads are unbiased, unless `correction` is 0.

    >>> ewm("mean", [0, 3, 8], alpha=0.5)
    array([0.        , 2.        , 5.42857143])
    """
    given = {"alpha": alpha, "span": span, "com": com, "halflife": halflife}
    names = [name for name in given if given[name] is not None]
    if len(names) != 1:
        told = f"not {' and '.join(names)}" if names else "but none is given"
        raise ValueError(f"ewm takes one of alpha, span, com and halflife, {told}")
    sets = Sets(
        "decays",
        min_count=as_min_count(min_count),
        fill_value=fill_value,
        adjust=bool(adjust),
        ignore_na=bool(ignore_na),
    )
    if by is None and not is_duration(halflife):
        sets = sets._replace(alpha=_alpha_for(names[0], given[names[0]]))
    elif halflife is None:
        raise ValueError(f"with by=, the decay is given as halflife, not as {names[0]}")
    else:
        sets = sets._replace(by=by, width=halflife)
    rows = [op_named(each, "decays") for each in (op if isinstance(op, list | tuple) else [op])]
    if options.get("weights") is not None or options.get("initial") is not None:
        raise TypeError("ewm has weights of its own, and takes no others, nor an initial value")
    is_corrected = options.get("ddof") is not None or options.get("correction") is not None
    if not is_corrected and any("correction" in row.options for row in rows):
        options["correction"] = 1
    return over(op, x, axis, dim, sets, None, options, groups)
