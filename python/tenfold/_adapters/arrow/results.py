"""Makes Arrow data of NumPy's arrays, with the constructors of the input's own library."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from tenfold._arrays import is_instance
from tenfold._types import Array, NumPyArray


def _pyarrow() -> ModuleType:
    try:
        return importlib.import_module("pyarrow")
    except ImportError:
        raise TypeError("Arrow results other than Polars' need the package pyarrow") from None


def _is_of_polars(source: object) -> bool:
    return is_instance(source, "polars", "Series") or is_instance(source, "polars", "DataFrame")


def _flat(values: Array, coarsest: str) -> tuple[NumPyArray, NumPyArray]:
    """The elements and the gaps. Times in a unit that the library lacks get its coarsest."""
    data, gaps = np.asarray(np.ma.getdata(values)).ravel(), np.ma.getmaskarray(values).ravel()
    if data.dtype.kind not in "biufmMO":
        raise TypeError(f"Arrow has no type for a result of {data.dtype}: ask for another dtype")
    if data.dtype.kind in "mM":
        gaps = gaps | np.isnat(data)
        if data.dtype != "M8[D]":
            data = data.astype(np.result_type(data, f"{data.dtype.kind}8[{coarsest}]"), copy=False)
    return data, gaps


def pyarrow_array(values: Array, zone: str) -> Array:
    pyarrow, (data, gaps) = _pyarrow(), _flat(values, "s")
    own = pyarrow.string() if data.dtype.kind == "O" else pyarrow.from_numpy_dtype(data.dtype)
    if zone and pyarrow.types.is_timestamp(own):
        own = pyarrow.timestamp(own.unit, zone)
    array = pyarrow.array(data, own, mask=gaps if gaps.any() else None)
    for axis in range(values.ndim - 1, 0, -1):
        lists = pyarrow.list_(array.type, values.shape[axis])
        count = int(np.prod(values.shape[:axis]))
        array = pyarrow.Array.from_buffers(lists, count, [None], children=[array])
    return array


def _polars_series(values: Array, zone: str, name: str) -> Array:
    polars, (data, gaps) = sys.modules["polars"], _flat(values, "ms")
    is_text = data.dtype.kind == "O"
    series = (
        polars.Series(name, data.tolist(), polars.String) if is_text else polars.Series(name, data)
    )
    if gaps.any():
        series = polars.select(polars.when(polars.Series(~gaps)).then(series).alias(name))[name]
    if zone and series.dtype == polars.Datetime:
        series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return series.reshape(values.shape) if values.ndim > 1 else series


def array_like(source: Array, values: Array, zone: str, name: str) -> Array:
    if _is_of_polars(source):
        return _polars_series(values, zone, name)
    array = pyarrow_array(values, zone)
    is_chunked = is_instance(source, "pyarrow", "ChunkedArray")
    return _pyarrow().chunked_array([array]) if is_chunked else array


def table_like(source: Array, columns: Sequence[tuple[Array, str, str]]) -> Array:
    """Each column comes with its time zone and its name."""
    if _is_of_polars(source):
        return sys.modules["polars"].DataFrame([_polars_series(*each) for each in columns])
    is_batch = is_instance(source, "pyarrow", "RecordBatch")
    kind = _pyarrow().RecordBatch if is_batch else _pyarrow().Table
    arrays = [pyarrow_array(values, zone) for values, zone, _ in columns]
    return kind.from_arrays(arrays, [name for _, _, name in columns])
