"""Gives results the labels and the dtypes of the pandas object that they come from."""

from __future__ import annotations

import sys

import numpy as np

from tenfold._adapters.arrow.results import pyarrow_array
from tenfold._adapters.labelled.columns import by_set_and_q
from tenfold._adapters.labelled.labels import sources_of
from tenfold._arrays import NUMPY
from tenfold._arrays.columns import common_dtype, common_zone, holds_exactly, joined, with_nan
from tenfold._arrays.pandas import is_arrow_backed, time_zone_of
from tenfold._call.call import Call, listed_axes
from tenfold._types import Array


def joined_exactly(of_columns: list[Array]) -> Array:
    """The columns' results along a last axis, as objects if no dtype holds them all."""
    arrays = [np.asanyarray(each) for each in of_columns]
    dtype = common_dtype(arrays)
    # A finer unit of time may not reach as far.
    is_exact = all(
        e.dtype == dtype if dtype.kind in "mM" else holds_exactly(dtype, e) for e in arrays
    )
    whole = joined(arrays, dtype if is_exact else np.dtype(object))
    return whole if whole.ndim < 3 else whole.swapaxes(1, 2)


def as_column(values: Array, like: set[Array]) -> Array:
    """A result of one axis: nullable, Arrow-backed or in a zone, if the dtypes `like` are."""
    pandas, data = sys.modules["pandas"], NUMPY.from_numpy(np.asarray(np.ma.getdata(values)))
    zone = common_zone(map(time_zone_of, like))
    if like and all(map(is_arrow_backed, like)) and data.dtype.kind in "biufmM":
        # In pandas, NaN is missing too.
        gaps = np.ma.getmaskarray(values) | (data != data)
        array = pyarrow_array(np.ma.MaskedArray(data, gaps), str(zone or ""))
        return pandas.arrays.ArrowExtensionArray(array)
    if data.dtype.kind == "M" and zone is not None:
        return pandas.array(with_nan(values)).tz_localize("UTC").tz_convert(zone)
    is_nullable = any(hasattr(each, "numpy_dtype") for each in like)
    if not is_nullable or data.dtype.kind not in "biufO" or data.dtype == np.float16:
        return with_nan(values) if np.ma.isMA(values) else data
    column = pandas.array(data, object if data.dtype.kind == "O" else None)
    column[np.ma.getmaskarray(values)] = pandas.NA
    return column


def as_scalar(value: Array, like: set[Array]) -> Array:
    if isinstance(value, np.generic) and value.dtype.kind in "biufc" and value == value:
        return value
    return sys.modules["pandas"].Series(as_column(np.asanyarray(value).reshape(1), like)).iloc[0]


def _index_of_groups(call: Call, count: int) -> Array:
    pandas, keys = sys.modules["pandas"], call.keys
    if len(keys) == 1:
        own = pandas.RangeIndex(count) if keys[0].values is None else keys[0].values
        return own.rename(keys[0].name)
    levels, codes = [key.values for key in keys], [key.of_groups for key in keys]
    return pandas.MultiIndex(levels, codes, names=[k.name for k in keys], verify_integrity=False)


def _indexes_of(call: Call, x: Array, shape: tuple[int, ...]) -> list[Array]:
    pandas, indexes = sys.modules["pandas"], []
    for source, extent in zip(sources_of(call, x.ndim), shape, strict=True):
        if source.role == "q":
            indexes.append(pandas.Index(call.quantiles.q, name=call.row.plain))
        elif source.role == "groups":
            indexes.append(_index_of_groups(call, extent))
        elif source.role == "blocks" and call.sets is not None:
            # As in pandas' `resample`, a block has the label of its start.
            size = call.sets.sizes[listed_axes(call.request.axis, x.ndim).index(source.axis)]
            indexes.append(x.axes[source.axis][::size][:extent])
        elif source.role == "bins":
            if len(shape) > 2:
                raise ValueError(f"a DataFrame cannot hold the {len(shape)} axes of this {call.op}")
            indexes.append(pandas.RangeIndex(extent, name="bin"))
        else:
            is_same = source.role == "same"
            indexes.append(x.axes[source.axis] if is_same else pandas.RangeIndex(extent))
    return indexes


def _with_inner_level(outer: Array, inner: Array) -> Array:
    repeated = outer.repeat(len(inner))
    levels = [repeated.get_level_values(each) for each in range(outer.nlevels)]
    last = inner.take(np.tile(np.arange(len(inner)), len(outer)))
    return sys.modules["pandas"].MultiIndex.from_arrays([*levels, last])


def _with_q_as_a_level(
    result: Array, indexes: list[Array], call: Call
) -> tuple[Array, list[Array]]:
    """As in pandas, there is a row for each set and q."""
    of_q, *others = indexes
    if isinstance(result, list):
        result = [by_set_and_q(each) for each in result]
    elif len(others) == 2 and call.sets is not None and call.request.axis in (1, -1, (1,)):
        turned = by_set_and_q(result.swapaxes(1, 2)).T
        return turned, [others[0], _with_inner_level(others[1], of_q)]
    else:
        result = by_set_and_q(result)
    return result, [_with_inner_level(others[0], of_q), *others[1:]]


def _as_series(result: Array, index: Array, x: Array, dtypes: list[Array]) -> Array:
    pandas, like = sys.modules["pandas"], set(dtypes)
    values = joined_exactly(result) if isinstance(result, list) else result
    has_zones = len(set(map(time_zone_of, like))) > 1
    is_mixed = values.dtype.kind == "O" or (values.dtype.kind == "M" and has_zones)
    if isinstance(result, list) and is_mixed:
        scalars = [as_scalar(each, {own}) for each, own in zip(result, dtypes, strict=True)]
        return pandas.Series(scalars, index, object)
    name = x.name if x.ndim == 1 else None
    return pandas.Series(as_column(values, like), index, name=name, copy=False)


def labelled(result: Array, call: Call, x: Array, dtypes: list[Array], is_plain: bool) -> Array:
    """`result` is an array, or a list with one for each column of `x`, whose dtypes these are."""
    pandas = sys.modules["pandas"]
    shape = (*np.shape(result[0]), len(result)) if isinstance(result, list) else np.shape(result)
    if not shape:
        return as_scalar(result, set(dtypes))
    indexes = _indexes_of(call, x, shape)
    if len(indexes) == 3 or (call.quantiles.has_axis and call.keys):
        result, indexes = _with_q_as_a_level(result, indexes, call)
    if len(indexes) == 1:
        return _as_series(result, indexes[0], x, dtypes)
    if isinstance(result, list):
        columns = [as_column(each, {own}) for each, own in zip(result, dtypes, strict=True)]
    elif is_plain:
        return pandas.DataFrame(NUMPY.from_numpy(with_nan(result)), *indexes, copy=False)
    else:
        like = set(dtypes)
        columns = [as_column(each, like) for each in result.T]
    frame = pandas.DataFrame(
        dict(enumerate(columns)), pandas.RangeIndex(len(indexes[0])), copy=False
    )
    frame.index, frame.columns = indexes
    return frame
