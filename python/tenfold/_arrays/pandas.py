"""The Series and DataFrames of pandas, whose columns have dtypes of their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold._arrays.kind import Kind
from tenfold._arrays.meaning import check_arithmetic


def columns_of(x: Any) -> list[Any]:
    return [x] if x.ndim == 1 else [column for _, column in x.items()]


def time_zone_of(column: Any) -> Any:
    return column.dt.tz if column.dtype.kind == "M" else None


def values_of(column: Any) -> Any:
    """A masked array if the column has missing integers or bools, which then hold 1.

    Missing floats are NaN, and missing times NaT. Times with a zone are in UTC.
    """
    check_arithmetic(column)
    if time_zone_of(column) is not None:
        column = column.dt.tz_convert("UTC").dt.tz_localize(None)
    dtype = getattr(column.dtype, "numpy_dtype", None)
    if dtype is None or dtype.kind not in "biufmM":
        return np.asarray(column)
    if not column.hasnans:
        return column.to_numpy(dtype)
    if dtype.kind in "biu":
        values = column.fillna(dtype.type(1).item()).to_numpy(dtype)
        return np.ma.MaskedArray(values, column.isna().to_numpy())
    return column.to_numpy(
        dtype, na_value=np.nan if dtype.kind == "f" else np.array("NaT", dtype)[()]
    )


def holds_exactly(dtype: np.dtype[Any], values: Any) -> bool:
    """False only where a float might round one of these integers."""
    if dtype.kind not in "fc" or values.dtype.kind not in "iu" or values.itemsize < 8:
        return True
    data = np.ma.filled(values, 0)
    return bool(data.max(initial=0) <= 2**53 and int(data.min(initial=0)) >= -(2**53))


def common_dtype(arrays: Sequence[Any]) -> np.dtype[Any]:
    """NumPy's, except that a number is never taken for a duration."""
    dtypes = {each.dtype for each in arrays}
    kinds = {"f" if dtype.kind in "biufc" else dtype.kind for dtype in dtypes}
    return np.result_type(*dtypes or [float]) if len(kinds) < 2 else np.dtype(object)


def joined(arrays: Sequence[Any], dtype: np.dtype[Any]) -> Any:
    """The arrays side by side, along a new last axis."""
    whole = np.empty((len(arrays), *arrays[0].shape), dtype)
    for place, each in enumerate(arrays):
        data = np.ma.getdata(each)
        # Converting a time to an object would leave just its ticks.
        is_time = dtype.kind == "O" and data.dtype.kind in "mM"
        whole[place, ...] = (
            np.array(list(data.flat), object).reshape(data.shape) if is_time else data
        )
    whole = np.moveaxis(whole, 0, -1)
    if not any(np.ma.is_masked(each) for each in arrays):
        return whole
    gaps = np.stack([np.ma.getmaskarray(each) for each in arrays], -1)
    return np.ma.MaskedArray(whole, gaps) if dtype.kind in "biuO" else np.where(gaps, np.nan, whole)


def has_one_plain_dtype(x: Any) -> bool:
    dtypes = {x.dtype} if x.ndim == 1 else set(x.dtypes)
    return len(dtypes) < 2 and all(isinstance(each, np.dtype) for each in dtypes)


def whole_of(x: Any) -> Any:
    """One array, or masked array, with all the columns."""
    check_arithmetic(x)
    if has_one_plain_dtype(x):
        return np.asarray(x)
    columns = [values_of(each) for each in columns_of(x)]
    return columns[0] if x.ndim == 1 else joined(columns, common_dtype(columns))


class PandasKind(Kind):
    def to_numpy(self, x: Any) -> NDArray[Any]:
        whole = whole_of(x)
        if np.ma.isMA(whole) and not holds_exactly(np.dtype(float), whole):
            raise OverflowError(
                "integers with missing values are read as float64 here, which would round these: "
                "fill or drop the missing values"
            )
        return np.asarray(np.ma.filled(whole.astype(float), np.nan) if np.ma.isMA(whole) else whole)

    def to_mask(self, where: Any) -> NDArray[Any]:
        """As in pandas' own indexing, a missing value selects nothing."""
        return np.asarray(np.ma.filled(whole_of(where), False))
