"""Reduces a Series or a DataFrame, column by column in the columns' own dtypes.

Between the steps, a result with missing integers or bools is a masked array.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tenfold._adapters import numpy as numpy_adapter
from tenfold._adapters.labelled import labels as labelling
from tenfold._adapters.numpy import gaps
from tenfold._arrays import NUMPY, broadcast
from tenfold._arrays.pandas import (
    columns_of,
    common_dtype,
    has_one_plain_dtype,
    holds_exactly,
    joined,
    time_zone_of,
    values_of,
    whole_of,
)
from tenfold._call import operands as laying
from tenfold._call.call import Call, listed_axes, mapped

#: Turns a call's operands into NumPy's arrays.
Reader = Callable[[Call], Call]


def _with_gaps(values: Any, is_missing: Any) -> Any:
    if not np.any(is_missing):
        return values
    if values.dtype.kind == "f":
        return np.where(is_missing, np.nan, values)[()]
    return np.ma.MaskedArray(values, np.broadcast_to(is_missing, np.shape(values)))


def _of_values(call: Call) -> Any:
    if not np.ma.isMA(call.x):
        return numpy_adapter.run(call)
    if call.has_parts():
        return tuple(map(_of_values, call.parts()))
    if call.x.dtype == bool and call.row.gives in ("bool", "count") and not call.row.skips_nan:
        # As in pandas, the result is missing if it depends on what the missing values are.
        low, high = (
            numpy_adapter.run(call._replace(x=call.x.filled(each))) for each in (False, True)
        )
        return _with_gaps(low, low != high)
    present = call._replace(x=call.x.data, out=None)
    found, is_missing = gaps.as_nan(present, np.ma.getmaskarray(call.x), numpy_adapter.run)
    return mapped(lambda each: _with_gaps(each, is_missing), found)


def _of_columns(call: Call, columns: list[Any], read: Reader) -> list[Any]:
    frame = call.x
    call = laying.by_shapes(read(call._replace(x=np.broadcast_to(False, frame.shape), out=None)))
    spread = {
        name: broadcast(operand, frame.shape)
        for name, operand in call.operands().items()
        if name not in ("x", "labels")
    }
    results = []
    for place, values in enumerate(columns):
        own = {name: operand[:, place] for name, operand in spread.items()}
        try:
            results.append(_of_values(call.having({**own, "x": values}).asking(axis=0)))
        except TypeError as error:
            raise TypeError(
                f"column {frame.columns[place]!r}: {error}; select_dtypes leaves it out"
            ) from None
    return results


def _exactly_joined(results: list[Any]) -> Any:
    results = [np.asanyarray(each) for each in results]
    dtype = common_dtype(results)
    is_exact = all(holds_exactly(dtype, each) for each in results)
    return joined(results, dtype if is_exact else np.dtype(object))


def _per_result(function: Callable[[list[Any]], Any], of_columns: list[Any]) -> Any:
    if isinstance(of_columns[0], tuple):
        return tuple(function(list(each)) for each in zip(*of_columns, strict=True))
    return function(of_columns)


def _goes_by_columns(call: Call) -> bool:
    frame = call.x
    is_downward = frame.ndim == 2 and listed_axes(call.request.axis, 2) == [0]
    return is_downward and not has_one_plain_dtype(frame) and not call.broadcasts_both


def _of_whole(call: Call, read: Reader) -> Any:
    x = call.x if call.broadcasts_both else whole_of(call.x)
    return _of_values(laying.by_shapes(read(call._replace(x=x, out=None))))


def _with_nan(result: Any) -> Any:
    if not np.ma.isMA(result):
        return result
    is_exact = result.dtype.kind != "O" and holds_exactly(np.dtype(float), result)
    return np.ma.filled(result.astype(float if is_exact else object), np.nan)[()]


def by_position(call: Call, read: Reader) -> Any:
    """NumPy's arrays come back. Plain columns of numbers are reduced in their common dtype."""
    frame, found = call.x, None
    if _goes_by_columns(call):
        columns = [values_of(each) for each in columns_of(frame)]
        is_nullable = not all(isinstance(each, np.dtype) for each in frame.dtypes)
        if common_dtype(columns).kind == "O" or is_nullable:
            found = _per_result(_exactly_joined, _of_columns(call, columns, read))
    elif has_one_plain_dtype(frame):
        return numpy_adapter.run(laying.by_shapes(read(call)))
    result = mapped(_with_nan, _of_whole(call, read) if found is None else found)
    numpy_adapter.copy_into(call.out, result)
    return result


def _axes_named(x: Any, dim: Any) -> list[int]:
    if dim is ...:
        return list(range(x.ndim))
    names = {index.name: axis for axis, index in enumerate(x.axes) if index.name is not None}
    names |= dict(zip(("index", "columns"), range(x.ndim), strict=False))
    given = dim if isinstance(dim, list | tuple) and tuple(dim) not in names else [dim]
    for each in given:
        if each not in names:
            raise ValueError(f"there is no dimension {each!r}, only {', '.join(map(repr, names))}")
    return [names[each] for each in given]


def _as_column(values: Any, like: list[Any]) -> Any:
    """A result of one axis, nullable or in a time zone if the columns `like` were."""
    pandas, data = sys.modules["pandas"], NUMPY.from_numpy(np.ma.getdata(values))
    zones = {time_zone_of(each) for each in like}
    if data.dtype.kind == "M" and len(zones) == 1 and (zone := zones.pop()) is not None:
        return pandas.array(data).tz_localize("UTC").tz_convert(zone)
    is_nullable = any(hasattr(each.dtype, "numpy_dtype") for each in like)
    if not is_nullable or data.dtype.kind not in "biufO" or data.dtype == np.float16:
        return _with_nan(values)
    column = pandas.array(data, object if data.dtype.kind == "O" else None)
    column[np.ma.getmaskarray(values)] = pandas.NA
    if data.dtype.kind != "O" and all(isinstance(each.dtype, pandas.ArrowDtype) for each in like):
        return column.astype(pandas.ArrowDtype(sys.modules["pyarrow"].from_numpy_dtype(data.dtype)))
    return column


def _as_scalar(value: Any, like: list[Any]) -> Any:
    return sys.modules["pandas"].Series(_as_column(np.asanyarray(value).reshape(1), like)).iloc[0]


def _labelled(result: Any, indexes: list[Any], x: Any) -> Any:
    """`result` is an array, or a list with one for each column."""
    pandas, like = sys.modules["pandas"], columns_of(x)
    if len(indexes) > 2:
        raise ValueError("the result has three axes, and a DataFrame two: ask for one q at a time")
    if not indexes:
        return _as_scalar(result, like)
    if len(indexes) == 1:
        values = _exactly_joined(result) if isinstance(result, list) else result
        has_zones = len({time_zone_of(each) for each in like}) > 1
        if isinstance(result, list) and (values.dtype.kind == "O" or has_zones):
            scalars = [_as_scalar(each, [own]) for each, own in zip(result, like, strict=True)]
            return pandas.Series(scalars, indexes[0], object)
        name = x.name if x.ndim == 1 else None
        return pandas.Series(_as_column(values, like), indexes[0], name=name, copy=False)
    if not isinstance(result, list):
        if has_one_plain_dtype(x):
            return pandas.DataFrame(result, *indexes, copy=False)
        columns = [_as_column(each, like) for each in result.T]
    else:
        columns = [_as_column(each, [own]) for each, own in zip(result, like, strict=True)]
    return pandas.DataFrame(dict(enumerate(columns)), indexes[0]).set_axis(indexes[1], axis=1)


def by_name(call: Call, read: Reader) -> Any:
    pandas, x = sys.modules["pandas"], call.x
    axes, groups, name = _axes_named(x, call.dim), None, None
    if call.is_over("groups"):
        key = call.labels
        call, name, groups = labelling.with_numbered_groups(call)
        if isinstance(key, str):
            x = x.drop(columns=key)
            call = call._replace(x=x)
    if any(getattr(each.dtype, "ordered", False) for each in columns_of(x)):
        raise TypeError("ordered categories are not their values: reduce their cat.codes")
    call = laying.by_labels(call.asking(axis=tuple(axes))._replace(dim=None))

    def labelled(result: Any) -> Any:
        shape = (*np.shape(result[0]), len(result)) if isinstance(result, list) else result.shape
        indexes = []
        for source, extent in zip(labelling.sources_of(call, x.ndim), shape, strict=True):
            if source.role == "q":
                indexes.append(pandas.Index(call.quantiles.q, name=call.row.plain))
            elif source.role == "groups":
                indexes.append(pandas.Index(range(extent) if groups is None else groups, name=name))
            else:
                is_same = source.role == "same"
                indexes.append(x.axes[source.axis] if is_same else pandas.RangeIndex(extent))
        return _labelled(result, indexes, x)

    if _goes_by_columns(call):
        columns = [values_of(each) for each in columns_of(x)]
        return _per_result(labelled, _of_columns(call, columns, read))
    return mapped(labelled, _of_whole(call, read))
