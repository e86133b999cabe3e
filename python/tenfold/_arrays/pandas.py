"""The Series, DataFrames, indexes and arrays of pandas."""

from __future__ import annotations

import numpy as np

from tenfold._arrays.arrow import read_arrow
from tenfold._arrays.columns import ColumnsKind, Zone, check_zones, in_one_dtype
from tenfold._arrays.meaning import check_arithmetic, is_instance
from tenfold._types import Array


def is_arrow_backed(dtype: Array) -> bool:
    return is_instance(dtype, "pandas", "ArrowDtype")


def time_zone_of(dtype: Array) -> Zone:
    return getattr(dtype.pyarrow_dtype if is_arrow_backed(dtype) else dtype, "tz", None)


def _of_categories(array: Array) -> Array:
    values, gaps = values_of(array.categories), array.codes < 0
    if values.dtype.kind == "O" or len(values) == 0 or np.ma.is_masked(values):
        return np.asarray(array)
    found = np.ma.getdata(values)[array.codes]
    return np.ma.MaskedArray(found, gaps) if gaps.any() else found


def values_of(column: Array) -> Array:
    """Those of a Series, an index or an array: masked if nullable, and in UTC if in a zone."""
    check_arithmetic(column)
    dtype, array = column.dtype, column.array if hasattr(column, "array") else column
    if is_arrow_backed(dtype):
        return read_arrow(array.__arrow_array__()).whole()
    if is_instance(dtype, "pandas", "CategoricalDtype"):
        return _of_categories(array)
    if time_zone_of(dtype) is not None:
        return array.asi8.view(f"M8[{dtype.unit}]")
    plain = getattr(dtype, "numpy_dtype", None)
    if plain is None or plain.kind not in "biuf":
        return np.asarray(column)
    if not (gaps := array.isna()).any():
        return np.ma.asanyarray(array.to_numpy(plain))
    return np.ma.MaskedArray(array.to_numpy(plain, na_value=plain.type(0).item()), gaps)


def dtypes_of(x: Array) -> list[Array]:
    return [x.dtype] if x.ndim == 1 else x.dtypes.tolist()


def has_one_plain_dtype(dtypes: list[Array]) -> bool:
    distinct = set(dtypes)
    return len(distinct) < 2 and all(isinstance(each, np.dtype) for each in distinct)


def whole_of(x: Array, may_round: bool = False) -> Array:
    """One array, or masked array, with all the columns."""
    if not is_instance(x, "pandas", "DataFrame"):
        return values_of(x)
    check_arithmetic(x)
    if has_one_plain_dtype(dtypes_of(x)):
        return np.asarray(x)
    columns = []
    for name, column in x.items():
        try:
            columns.append(values_of(column))
        except TypeError as error:
            raise TypeError(f"column {name!r}: {error}") from None
    whole = in_one_dtype(columns, x.columns, may_round)
    check_zones([time_zone_of(each) for each in dtypes_of(x)], x.columns)
    return whole


class PandasKind(ColumnsKind):
    def whole_of(self, x: Array) -> Array:
        return whole_of(x)
