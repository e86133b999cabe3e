"""Statistics over groups, segments, moving windows and prefixes."""

from __future__ import annotations

from typing import Any, SupportsIndex

from tenfold._call.arguments import NO_CORRECTION, as_count, correction_of
from tenfold._call.call import Call, Quantiles, Request, Sets
from tenfold._call.dispatch import mask_of, run
from tenfold._call.ops import Op, op_named, unweighted
from tenfold._functions.docstrings import documented_with
from tenfold._functions.order import ask_quantiles
from tenfold._types import Axis, Dim

_PREFIXES = Sets("prefixes")
#: An op that reads one of these options takes the other too.
_COMPANIONS = {"ddof": "correction", "method": "q"}

_over_sets = documented_with(
    op="""op : str
        The name of the statistic, such as "nanmean" or "argmax".""",
    axis="""axis : int
        The axis along which the sets lie. Only `grouped` also takes a tuple of axes.""",
    labels="""labels : array of ints
        The group of each element, counted from 0. A negative label belongs to no group. They have
        the shape of the axis or axes named. With `dim`, they may be any values, such as names or
        dates, or the name of a coordinate.""",
    size="""size : int, optional
        The number of groups. By default it is the largest label plus 1.""",
    offsets="""offsets : array of ints
        Where each segment starts, and then where the last one ends. As in Arrow and CSR, n segments
        have n + 1 offsets, which never decrease.""",
    window="""window : int
        The number of elements in each window.""",
    min_count="""min_count : int, optional
        How many elements of a window must count for it to have a result. By default, all of
        them.""",
    center="""center : bool
        Centre each window on its place, as pandas does. Otherwise it ends there.""",
    fill_value="""fill_value : scalar, optional
        The result for a group or a segment in which nothing counts, or for a window with fewer than
        `min_count` elements that count.""",
    reverse="""reverse : bool
        Take the elements from each place to the end.""",
    include_initial="""include_initial : bool
        Give one more result, for no elements at all. It comes first, or with `reverse` last.""",
    options="""**options
        The options of the statistic's own function, such as `correction`, `q`, `weights`, `dtype`,
        `where` and `out`.""",
    returns="""`out`, or a new array of the same kind as `x`, with one result for each set along the
    axis.""",
)
_running = documented_with(
    axis="""axis : int, optional
        The axis to run along. As in NumPy, None flattens `x` first.""",
    returns="""`out`, or a new array of the same kind as `x`, with one result for each element.""",
)


def _check_options(row: Op, options: dict[str, Any]) -> None:
    # These two belong to reductions over axes.
    op, read = row.name, row.options - {"mean", "returned"}
    for name in options:
        if _COMPANIONS.get(name, name) not in read and name not in ("where", "out"):
            own = {*read, "where", "out", *(key for key in _COMPANIONS if _COMPANIONS[key] in read)}
            raise TypeError(f"{op} has no option {name!r} here; it has {', '.join(sorted(own))}")
    if "q" in read and "q" not in options:
        raise TypeError(f"{op} needs q=")


def _over(
    op: str, x: Any, axis: Axis, dim: Dim, sets: Sets, labels: Any, options: dict[str, Any]
) -> Any:
    row = op_named(op, sets.kind)
    _check_options(row, options)
    weights = options.get("weights")
    request = Request(
        unweighted(row).name if weights is None and row.second == "weights" else op,
        axis,
        dtype=options.get("dtype"),
        initial=options.get("initial"),
        last=bool(options.get("last")),
        correction=correction_of(options.get("correction", NO_CORRECTION), options.get("ddof", 0)),
        unbiased=not options.get("bias", True),
        pearson=not options.get("fisher", True),
    )
    asked = Quantiles()
    if "q" in options:
        asked, shape = ask_quantiles(op, x, options["q"], options.get("method", "linear"))
        if len(shape) > 1:
            raise ValueError(f"q must be a number or a list of them, but has shape {shape}")
    where, out = mask_of(options.get("where", True)), options.get("out")
    return run(Call(request, x, where, out, dim, weights, None, None, labels, sets, asked))


@_over_sets
def grouped(
    op: str,
    x: Any,
    labels: Any,
    axis: Axis = 0,
    *,
    size: SupportsIndex | None = None,
    fill_value: Any = None,
    dim: Dim = None,
    **options: Any,
) -> Any:
    """Find a statistic of the elements that share each label.

    One axis of groups replaces the axis or axes named. Without a `fill_value`, a group in which
    nothing counts gets the statistic of the empty set: 0 for a sum, and -1 for an index.

    >>> grouped("sum", [1, 2, 3, 4], [0, 2, 0, -1])
    array([4, 0, 2])
    """
    sets = Sets("groups", None if size is None else as_count(size, "size"), fill_value=fill_value)
    return _over(op, x, axis, dim, sets, labels, options)


@_over_sets
def segmented(
    op: str,
    x: Any,
    offsets: Any,
    axis: SupportsIndex = 0,
    *,
    fill_value: Any = None,
    dim: Dim = None,
    **options: Any,
) -> Any:
    """Find a statistic of each run between two offsets.

    Without a `fill_value`, a segment in which nothing counts gets the statistic of the empty set: 0
    for a sum, and -1 for an index.

    >>> segmented("max", [1, 5, 3, 4], [0, 2, 4])
    array([5, 4])
    """
    sets = Sets("segments", fill_value=fill_value)
    return _over(op, x, axis, dim, sets, offsets, options)


@_over_sets
def moving(
    op: str,
    x: Any,
    window: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    min_count: SupportsIndex | None = None,
    center: bool = False,
    fill_value: Any = None,
    dim: Dim = None,
    **options: Any,
) -> Any:
    """Find a statistic of the `window` elements that end at each place, or are centred there.

    The result has the shape of `x`. Without a `fill_value`, a window with too few elements gets
    NaN, so a result of integers or bools becomes float64.

    >>> moving("mean", [1, 2, 6, 4], 2)
    array([nan, 1.5, 4. , 5. ])
    """
    sets = Sets(
        "windows",
        as_count(window, "the window"),
        None if min_count is None else as_count(min_count, "min_count"),
        bool(center),
        fill_value=fill_value,
    )
    return _over(op, x, axis, dim, sets, None, options)


@_over_sets
def cumulative(
    op: str,
    x: Any,
    axis: SupportsIndex = -1,
    *,
    reverse: bool = False,
    include_initial: bool = False,
    dim: Dim = None,
    **options: Any,
) -> Any:
    """Find a statistic of all the elements up to each place or, with `reverse`, from it on.

    >>> cumulative("max", [1, 5, 3, 7])
    array([1, 5, 5, 7])
    """
    if axis is None:
        raise ValueError("prefixes lie along one axis: name it, or flatten the array")
    sets = Sets("prefixes", reverse=bool(reverse), include_initial=bool(include_initial))
    return _over(op, x, axis, dim, sets, None, options)


def _as_in_numpy(op: str, x: Any, axis: Any, dtype: Any, out: Any, where: Any, dim: Dim) -> Any:
    return run(Call(Request(op, axis, dtype=dtype), x, mask_of(where), out, dim, sets=_PREFIXES))


@_running
def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Add up the elements so far. For data that is not negative, it never steps down.

    >>> cumsum([1, 2, 3])
    array([1, 3, 6])
    """
    return _as_in_numpy("sum", x, axis, dtype, out, where, dim)


@_running
def cumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Multiply the elements so far.

    >>> cumprod([2, 3, 4])
    array([ 2,  6, 24])
    """
    return _as_in_numpy("prod", x, axis, dtype, out, where, dim)


@_running
def nancumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Add up the elements so far that are not NaN.

    >>> nancumsum([1, np.nan, 3])
    array([1., 1., 4.])
    """
    return _as_in_numpy("nansum", x, axis, dtype, out, where, dim)


@_running
def nancumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    dtype: Any = None,
    out: Any = None,
    *,
    where: Any = True,
    dim: Dim = None,
) -> Any:
    """Multiply the elements so far that are not NaN.

    >>> nancumprod([2, np.nan, 4])
    array([2., 2., 8.])
    """
    return _as_in_numpy("nanprod", x, axis, dtype, out, where, dim)
