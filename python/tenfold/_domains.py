"""Statistics over groups, segments, moving windows and prefixes."""

from __future__ import annotations

from typing import Any, SupportsIndex

from tenfold._calls import mask_of, run
from tenfold._order import ask_quantiles
from tenfold._request import (
    NO_CORRECTION,
    Axis,
    Call,
    Dim,
    Quantiles,
    Request,
    Sets,
    as_count,
    correction_of,
    op_name,
    options_of,
)

_PREFIXES = Sets("prefixes")
_UNWEIGHTED = {"average": "mean", "nanaverage": "nanmean"}
#: An op that reads one of these options takes the other too.
_COMPANIONS = {"ddof": "correction", "method": "q"}


def _check_options(op: str, options: dict[str, Any]) -> None:
    read = options_of(op)
    for name in options:
        if _COMPANIONS.get(name, name) not in read and name not in ("where", "out"):
            own = {*read, "where", "out", *(key for key in _COMPANIONS if _COMPANIONS[key] in read)}
            raise TypeError(f"{op} has no option {name!r} here; it has {', '.join(sorted(own))}")
    if "q" in read and "q" not in options:
        raise TypeError(f"{op} needs q=")


def _over(
    op: str, x: Any, axis: Axis, dim: Dim, sets: Sets, labels: Any, options: dict[str, Any]
) -> Any:
    _check_options(op_name(op), options)
    weights = options.get("weights")
    request = Request(
        _UNWEIGHTED.get(op, op) if weights is None else op,
        axis,
        dtype=options.get("dtype"),
        initial=options.get("initial"),
        last=bool(options.get("last")),
        correction=correction_of(options.get("correction", NO_CORRECTION), options.get("ddof", 0)),
    )
    asked = Quantiles()
    if "q" in options:
        asked, shape = ask_quantiles(op, x, options["q"], options.get("method", "linear"))
        if len(shape) > 1:
            raise ValueError(f"q must be a number or a list of them, but has shape {shape}")
    where, out = mask_of(options.get("where", True)), options.get("out")
    return run(Call(request, x, where, out, dim, weights, None, None, labels, sets, asked))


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

    `op` is a function's name, such as "nanmean", and `options` are that function's: `correction`,
    `q`, `weights`, `dtype`, `where`, `out` and so on. `labels` are integers in the shape of the
    axis or axes named, which one axis of `size` groups replaces. A negative label belongs to no
    group, and `size` is by default the largest label plus 1. A group in which nothing counts gets
    `fill_value`, or else the op's value for the empty set, which for an arg op is -1.

    With `dim`, the labels may be any values, such as names or dates, or the name of a coordinate.

    >>> grouped("sum", [1, 2, 3, 4], [0, 2, 0, -1])
    array([4, 0, 2])
    """
    sets = Sets("groups", None if size is None else as_count(size, "size"), fill_value=fill_value)
    return _over(op, x, axis, dim, sets, labels, options)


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

    As in Arrow and CSR, n segments have n + 1 offsets that do not fall. The rest is as for
    `grouped`.

    >>> segmented("max", [1, 5, 3, 4], [0, 2, 4])
    array([5, 4])
    """
    sets = Sets("segments", fill_value=fill_value)
    return _over(op, x, axis, dim, sets, offsets, options)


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

    `op` and `options` are as for `grouped`, and the result has the shape of `x`. A window in which
    fewer than `min_count` elements count, by default all of them, gets `fill_value` or else NaN.
    So without a `fill_value`, a result of integers or bools becomes float64.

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

    `op` and `options` are as for `grouped`. With `include_initial` there is one more result, for no
    elements at all. It comes first, or with `reverse` last.

    >>> cumulative("max", [1, 5, 3, 7])
    array([1, 5, 5, 7])
    """
    if axis is None:
        raise ValueError("prefixes lie along one axis: name it, or flatten the array")
    sets = Sets("prefixes", reverse=bool(reverse), include_initial=bool(include_initial))
    return _over(op, x, axis, dim, sets, None, options)


def _as_in_numpy(op: str, x: Any, axis: Any, dtype: Any, out: Any, where: Any, dim: Dim) -> Any:
    return run(Call(Request(op, axis, dtype=dtype), x, mask_of(where), out, dim, sets=_PREFIXES))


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

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("sum", ...)`.

    >>> cumsum([1, 2, 3])
    array([1, 3, 6])
    """
    return _as_in_numpy("sum", x, axis, dtype, out, where, dim)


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

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("prod", ...)`.

    >>> cumprod([2, 3, 4])
    array([ 2,  6, 24])
    """
    return _as_in_numpy("prod", x, axis, dtype, out, where, dim)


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

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("nansum", ...)`.

    >>> nancumsum([1, np.nan, 3])
    array([1., 1., 4.])
    """
    return _as_in_numpy("nansum", x, axis, dtype, out, where, dim)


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

    As in NumPy, `axis=None` flattens `x` first. The rest is as for `cumulative("nanprod", ...)`.

    >>> nancumprod([2, np.nan, 4])
    array([2., 2., 8.])
    """
    return _as_in_numpy("nanprod", x, axis, dtype, out, where, dim)
