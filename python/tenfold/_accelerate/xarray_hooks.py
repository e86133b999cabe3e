"""xarray's reductions that pass over NaN, its windows, blocks, weights, pairs and groups.

Its other reductions call NumPy's. Only float32 and float64 are taken, since for those alone its
own back ends agree on the result's dtype. Without flox, it reduces each group through these hooks.
"""

from __future__ import annotations

import functools
import importlib.util
import operator
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tenfold._accelerate import layouts
from tenfold._accelerate.float_errors import silently
from tenfold._accelerate.hooks import TOO_SMALL, Declined, Hook, Record, State
from tenfold._accelerate.numpy_hooks import check_dtype, laid_out, row_of, tenfold_function
from tenfold._arrays import is_instance
from tenfold._call.ops import OPS
from tenfold._functions import domains, spreads, two_operands, two_series, windows
from tenfold._types import Array, Axis, Dim, NumPyArray

if TYPE_CHECKING:
    import xarray
    from xarray.computation.rolling import DataArrayRolling
    from xarray.computation.rolling_exp import RollingExp
    from xarray.computation.weighted import DataArrayWeighted

_STATISTICS = ("sum", "prod", "mean", "var", "std", "min", "max", "median")
#: The ops of `rolling_exp`, by its names for them.
_FADING = {name: f"nan{name}" for name in ("sum", "mean", "var", "std")}
_FADING |= {"cov": "nancovariance", "corr": "nancorrelation"}
_SAMPLE = [[1.0, np.nan, 5, 2], [4, 3, 9, 8]]


def _check_floats(data: object, record: Record) -> None:
    if type(data) is not np.ndarray:
        raise Declined("the data is not a plain NumPy array")
    if data.size < record.threshold:
        raise Declined(TOO_SMALL)
    check_dtype(data, "f")
    if data.itemsize < 4:
        raise Declined(f"the dtype is {data.dtype}")


def _given(options: dict[str, Any], *taken: str) -> dict[str, Any]:
    for name, value in options.items():
        if value is not None and name not in taken:
            raise Declined(f"it is given {name}")
    return {name: value for name, value in options.items() if value is not None}


@functools.cache
def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _uses(package: str) -> bool:
    return bool(sys.modules["xarray"].get_options()[f"use_{package}"]) and _is_installed(package)


def _as_back_end_lays(
    found: NumPyArray, name: str, x: NumPyArray, axis: Axis, own: dict[str, Any]
) -> NumPyArray:
    if not (_uses("numbagg") and own.get("method", "linear") == "linear"):
        is_numpys = name in ("nanargmin", "nanargmax", "nanmedian", "nanquantile")
        axis = tuple(axis) if isinstance(axis, list) else axis
        return (
            laid_out(found, name, vars(np)[name], x, own | {"axis": axis}) if is_numpys else found
        )
    if np.ndim(own.get("q", 0)) == 0 or found.ndim < 2:
        return found
    return layouts.in_order(found, (*(each for each in layouts.order_of(found) if each), 0))


def _plain(
    name: str, record: Record, _: object, x: NumPyArray, axis: Axis = None, **options: Any
) -> NumPyArray:
    _check_floats(x, record)
    if _uses("bottleneck") and not _uses("numbagg") and record is State.record:
        raise Declined("xarray's options ask for bottleneck")
    min_count = options.pop("min_count", None) if name in ("nansum", "nanprod") else None
    own = _given(options, "ddof", "q", "method")
    # numbagg finds medians in float64 alone.
    wide: dict[str, Any] = {"dtype": np.float64} if name == "nanmedian" and _uses("numbagg") else {}
    found = silently(row_of(name), lambda: tenfold_function(name)(x, axis=axis, **own, **wide), x)[
        0
    ]
    found = _as_back_end_lays(found, name, x, axis, own)
    if min_count:
        return np.where(
            tenfold_function("count")(x, axis) < min_count, found.dtype.type("nan"), found
        )
    return found


def _rolling(
    record: Record, _: object, rolling: DataArrayRolling, **options: Any
) -> xarray.DataArray:
    x, function = rolling.obj, options["array_agg_func"] or options["rolling_agg_func"]
    name = function.__name__.lstrip("_")
    _check_floats(x.variable._data, record)
    if name not in _STATISTICS or (rolling.ndim > 1 and name == "median"):
        raise Declined("the window gives an index, or is a median over several dimensions")
    if len(set(rolling.center)) > 1:
        raise Declined("the window is centred along only some of its dimensions")
    own = ("fillna", "keep_attrs", "sliding_window_view_kwargs")
    users = {key: each for key, each in options.items() if key not in own and key[-5:] != "_func"}
    ddof = users.get("ddof")
    if ddof and rolling.ndim == 1 and _uses("bottleneck") and not (ddof == 1 and _uses("numbagg")):
        raise Declined("xarray does not hand ddof to bottleneck")
    wide: dict[str, Any] = {"dtype": np.float64} if name == "median" and _uses("numbagg") else {}
    compute = functools.partial(
        windows.moving,
        f"nan{name}",
        x.data,
        tuple(rolling.window),
        x.get_axis_num(rolling.dim),
        min_count=rolling.min_periods,
        center=rolling.center[0],
        **wide,
        **_given(users, "ddof"),
    )
    result = x.copy(deep=False, data=silently(OPS[name], compute, x.data)[0])
    result.attrs, result.encoding = x.attrs if options["keep_attrs"] else {}, {}
    return result


def _coarsen(
    record: Record,
    _: object,
    variable: xarray.Variable,
    sizes: dict[Hashable, int],
    func: Callable[..., object] | str,
    boundary: str = "exact",
    side: str = "left",
    keep_attrs: bool | None = None,
    **options: Any,
) -> xarray.Variable:
    _check_floats(variable._data, record)
    own = {dim: size for dim, size in sizes.items() if dim in variable.dims}
    name = getattr(func, "__name__", func)
    is_xarrays = isinstance(func, str) or func.__module__ == "xarray.core.duck_array_ops"
    if not own or not is_xarrays or name not in _STATISTICS or keep_attrs is None:
        raise Declined("the statistic is not one of xarray's own, or has no dimension to run along")
    if side != "left" or not isinstance(boundary, str) or options.pop("skipna", None) is False:
        raise Declined("the blocks start on the right, have several boundaries, or let NaN count")
    wide: dict[str, Any] = {"dtype": np.float64} if name == "median" and _uses("numbagg") else {}
    compute = functools.partial(
        windows.blocks,
        f"nan{name}",
        variable.data,
        tuple(own.values()),
        variable.get_axis_num(own),
        boundary=boundary,
        **_given(options, "ddof", "min_count"),
        **wide,
    )
    found = silently(OPS[name], compute, variable.data)[0]
    return variable._replace(data=found, attrs=variable.attrs if keep_attrs else None)


def _fading(
    op: str, record: Record, _: object, rolling: RollingExp, *arguments: Array, **named: Array
) -> xarray.DataArray:
    """The argument of a statistic of two series is the other, and that of the rest `keep_attrs`."""
    library, given = sys.modules["xarray"], [*arguments, *named.values()]
    others = given if OPS[op].second == "partner" else []
    if rolling.min_weight > 0 or rolling.alpha == 1:
        raise Declined("it is given min_weight, or its weights vanish at once")
    keeps = library.get_options()["keep_attrs"] is not False or op not in ("nansum", "nanmean")

    def fade(x: NumPyArray, *other: NumPyArray) -> NumPyArray:
        for each in (x, *other):
            _check_floats(each, record if each is x else Record(0))
        second: dict[str, Any] = {"other": other[0]} if other else {}
        compute = functools.partial(windows.ewm, op, x, alpha=rolling.alpha, **second)
        return np.asarray(silently(OPS[op], compute, x, *other)[0])

    return library.apply_ufunc(
        fade,
        rolling.obj,
        *others,
        input_core_dims=[[rolling.dim]] * (1 + len(others)),
        output_core_dims=[[rolling.dim]],
        keep_attrs=given[0] if given and not others and given[0] is not None else keeps,
        on_missing_core_dim="copy",
        dask="allowed",
    ).transpose(*rolling.obj.dims)


def _weighted(
    function: Callable[..., xarray.DataArray],
    record: Record,
    _: object,
    weighted: DataArrayWeighted,
    x: xarray.DataArray,
    dim: Dim = None,
    skipna: bool | None = None,
) -> xarray.DataArray:
    weights = weighted.weights
    _check_floats(x.variable._data, record)
    if type(weights.variable._data) is not np.ndarray or weights.dtype.kind != "f":
        raise Declined("the weights are not a plain NumPy array of floats")
    if skipna is False or not set(weights.dims) <= set(x.dims) or weights.data.min() < 0:
        raise Declined("NaN counts, or the weights are negative or have a dimension of their own")
    if not all(key in x.coords and each.equals(x[key]) for key, each in weights.coords.items()):
        raise Declined("the weights have coordinates that the data lacks")
    dims = ... if dim is None else dim
    compute = functools.partial(function, x, weights=weights, dim=dims)
    return silently(OPS["average"], compute, x.data, weights.data)[0]


def _pair(
    record: Record,
    _: object,
    a: xarray.DataArray,
    b: xarray.DataArray,
    weights: xarray.DataArray | None = None,
    dim: Dim = None,
    ddof: int = 0,
    method: str | None = None,
) -> xarray.DataArray:
    library = sys.modules["xarray"]
    given = [a, b] if weights is None else [a, b, weights]
    _check_floats(max(a, b, key=lambda each: each.size).variable._data, record)
    for each in given:
        _check_floats(each.variable._data, Record(0))
    if ddof not in ((0, 1) if weights is None else (0,)):
        raise Declined("xarray corrects by the count, whatever the weights or its sign")
    library.align(*given, join="exact", copy=False)
    sizes = {**a.sizes, **b.sizes}
    coords = {key: each.variable for own in given for key, each in own.coords.items()}
    if not all(
        coords[key].equals(each.variable) for own in given for key, each in own.coords.items()
    ):
        raise Declined("the arrays have coordinates that conflict")
    x, y, *laid = (each.variable.set_dims(sizes) for each in given)
    if laid and (laid[0].ndim > x.ndim or (weights is not None and weights.attrs)):
        raise Declined("the weights have attributes, or a dimension of their own")
    named = list(dim) if isinstance(dim, Iterable) and not isinstance(dim, str) else [dim]
    dims = list(sizes) if dim is None or dim is ... else named
    options = {"axis": x.get_axis_num(dims), "weights": laid[0].data if laid else None}
    if method == "cov":
        compute = functools.partial(two_series.nancovariance, correction=ddof, dtype=np.float64)
    else:
        compute = functools.partial(two_series.nancorrelation)
    arrays = [each.data for each in given]
    found, _ = silently(OPS["covariance"], lambda: compute(x.data, y.data, **options), *arrays)
    # The name and the attributes are those of a product of the two.
    like = operator.mul(*(library.DataArray(0.0, name=e.name, attrs=e.attrs) for e in (a, b)))
    kept = {key: each for key, each in coords.items() if not set(each.dims) & set(dims)}
    return library.DataArray(
        found, kept, [e for e in sizes if e not in dims], like.name, like.attrs
    )


def _groups(
    record: Record, _: object, x: NumPyArray, *by: Array, func: Any, **options: Any
) -> tuple[NumPyArray, Array]:
    """xarray has numbered the groups, and has put the axes that they label last."""
    _check_floats(x, record)
    name = OPS[func].plain if isinstance(func, str) and func in OPS else None
    if name not in (*_STATISTICS, "quantile") or len(by) != 1 or type(by[0]) is not np.ndarray:
        raise Declined("the statistic, or the grouping by several variables, is flox's own")
    expected: Any = options.pop("expected_groups", None) or (None,)
    labels, (groups,) = by[0], expected
    if not is_instance(groups, "pandas", "Index") or options.get("axis") is None:
        raise Declined("flox is to find the groups, or their axes")
    axes = tuple(range(x.ndim - labels.ndim, x.ndim))
    if tuple(sorted(each % x.ndim for each in np.atleast_1d(options.pop("axis")))) != axes:
        raise Declined("some dimension of the labels is kept")
    is_numbered = labels.dtype.kind == "i" and groups.equals(type(groups)(range(len(groups))))
    fill_value, min_count = options.pop("fill_value", None), options.pop("min_count", None)
    if not is_numbered or (min_count or 0) > 1 or any(np.atleast_1d(options.pop("isbin", False))):
        raise Declined("the groups are not numbered, or need several elements")
    if fill_value is not None and fill_value == fill_value:
        raise Declined("it is given fill_value")
    if min_count and fill_value is None:
        raise Declined("it is given min_count, and nothing to fill with")
    needs_an_element = min_count == 1 or (min_count is None and fill_value is not None)
    own = _given(options.pop("finalize_kwargs", None) or {}, "ddof", "q")
    _given(options, "sort", "method", "engine", "reindex")
    if name == "quantile":
        own["dtype"] = np.float64
    whole = np.broadcast_to(labels, x.shape[axes[0] :])
    own["fill_value"] = np.nan if needs_an_element or name not in ("sum", "prod") else None
    compute = functools.partial(domains.grouped, func, x, whole, axes, size=len(groups), **own)
    found, _ = silently(OPS[name], compute, x)
    identity = {"sum": 0, "prod": 1}.get(name)
    if not needs_an_element and identity is not None and identity in found:
        # A group with no members is filled, even where one of only NaN has a sum.
        is_empty = ~np.isin(groups, labels)
        if (fill_value is None or func == "prod") and is_empty.any():
            raise Declined("a group is empty, and flox has its own value for it")
        found[..., is_empty] = np.nan
    return np.ascontiguousarray(found), groups


def _sample() -> xarray.DataArray:
    return sys.modules["xarray"].DataArray(_SAMPLE, dims=("row", "column"))


def _agree(found: xarray.DataArray, expected: NumPyArray) -> bool:
    return found.dtype == expected.dtype and str(found.values.tolist()) == str(expected.tolist())


def _test_plain(name: str) -> bool:
    q = [[0.5]] if name == "quantile" else []
    found = getattr(_sample(), name)(*q, "column")
    return _agree(
        found, tenfold_function(name if name == "count" else f"nan{name}")(_SAMPLE, *q, 1)
    )


def _test_rolling() -> bool:
    found = _sample().rolling(column=2, center=True, min_periods=1).mean()
    return _agree(found, np.array([[1, 1, 5, 3.5], [4, 3.5, 6, 8.5]]))


def _test_coarsen() -> bool:
    return _agree(_sample().coarsen(row=2, column=2).max(), np.array([[4.0, 9]]))


def _test_fading(name: str, op: str) -> bool:
    other = {"other": _sample() ** 2} if OPS[op].second == "partner" else {}
    found = getattr(_sample().rolling_exp(column=3), name)(**other)
    return _agree(found, windows.ewm(op, _sample(), span=3, dim="column", **other).values)


def _test_weighted() -> bool:
    weights = sys.modules["xarray"].DataArray([1.0, 1, 1, 0], dims="column")
    return _agree(_sample().weighted(weights).mean("column"), np.array([3, 16 / 3]))


def _test_weighted_var() -> bool:
    weights = sys.modules["xarray"].DataArray([1.0, 0, 1, 0], dims="column")
    return _agree(_sample().weighted(weights).var("column"), np.array([4, 6.25]))


def _test_pair() -> bool:
    other = sys.modules["xarray"].DataArray([0.0, np.nan, 2, np.nan], dims="column")
    return _agree(sys.modules["xarray"].cov(_sample(), other, "column"), np.array([4.0, 5]))


def _test_groups() -> bool:
    labels = sys.modules["xarray"].DataArray([1, 1, 0, 0], dims="column", name="group")
    expected = (sys.modules["pandas"].RangeIndex(2),)
    reduce = sys.modules["flox.xarray"].xarray_reduce
    found = reduce(_sample(), labels, func="mean", expected_groups=expected)
    return _agree(found.transpose("row", "group"), np.array([[3.5, 1], [8.5, 3.5]]))


def of_xarray() -> Iterator[Hook]:
    hook = functools.partial(Hook, is_tested_late=True)

    def plain(name: str, path: tuple[str, str]) -> Hook:
        take = functools.partial(_plain, path[1])
        return hook(f"xarray.{name}", path, take, functools.partial(_test_plain, name))

    for name in (*_STATISTICS, "argmin", "argmax", "cumsum", "cumprod"):
        yield plain(name, ("xarray.computation.nanops", f"nan{name}"))
    yield plain("quantile", ("xarray.core.nputils", "nanquantile"))
    yield plain("count", ("xarray.core.duck_array_ops", "count"))
    path = ("xarray.computation.rolling", "DataArrayRolling", "_array_reduce")
    yield hook("xarray.rolling", path, _rolling, _test_rolling, starts_with_array=False)
    path = ("xarray.core.variable", "Variable", "coarsen")
    yield hook("xarray.coarsen", path, _coarsen, _test_coarsen, starts_with_array=False)
    for name, op in _FADING.items():
        path = ("xarray.computation.rolling_exp", "RollingExp", name)
        take, test = functools.partial(_fading, op), functools.partial(_test_fading, name, op)
        yield hook(f"xarray.rolling_exp.{name}", path, take, test, starts_with_array=False)
    path = ("xarray.computation.weighted", "Weighted", "_weighted_mean")
    take = functools.partial(_weighted, two_operands.nanaverage)
    yield hook("xarray.weighted", path, take, _test_weighted, starts_with_array=False)
    path, take = (*path[:2], "_weighted_var"), functools.partial(_weighted, spreads.nanvar)
    yield hook("xarray.weighted.var", path, take, _test_weighted_var, starts_with_array=False)
    of_pairs = ("xarray.computation.computation", "_cov_corr")
    yield hook("xarray.cov", of_pairs, _pair, _test_pair, starts_with_array=False)
    in_flox = ("flox.xarray", "groupby_reduce")
    yield hook("xarray.groupby", in_flox, _groups, _test_groups, is_shared=True)
