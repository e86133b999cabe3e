"""What the tables of pandas and of Arrow share: columns that have dtypes of their own.

A column that can have missing values is a masked array. What lies under its mask means nothing.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from datetime import tzinfo
from typing import TypeAlias

import numpy as np

from tenfold._arrays.kind import Kind
from tenfold._types import Array, NumPyArray, NumPyDType

Zone: TypeAlias = tzinfo | str | None


def holds_exactly(dtype: NumPyDType, values: Array) -> bool:
    """False only where a float might round one of these integers."""
    if dtype.kind not in "fc" or values.dtype.kind not in "iu" or values.itemsize < 8:
        return True
    data = np.ma.filled(values, 0)
    return bool(data.max(initial=0) <= 2**53 and int(data.min(initial=0)) >= -(2**53))


def common_dtype(arrays: Sequence[Array]) -> NumPyDType:
    """NumPy's, except that a number is never taken for a duration."""
    dtypes = {each.dtype for each in arrays}
    kinds = {"f" if dtype.kind in "biufc" else dtype.kind for dtype in dtypes}
    return np.result_type(*dtypes or [float]) if len(kinds) < 2 else np.dtype(object)


def common_zone(zones: Iterable[Zone]) -> Zone:
    """That of times which come from columns in these zones."""
    distinct = set(zones)
    return distinct.pop() if len(distinct) == 1 else "UTC" if distinct and all(distinct) else None


def check_zones(zones: Sequence[Zone], names: Sequence[Hashable]) -> None:
    """Columns that are taken together must all have a zone, or none may."""
    if any(zones) and not all(zones):
        name = names[next(place for place, zone in enumerate(zones) if not zone)]
        raise TypeError(
            f"column {name!r} has no time zone, and so cannot be taken with one that has"
        )


def joined(arrays: Sequence[Array], dtype: NumPyDType) -> Array:
    """The arrays side by side, along a new second axis if they have a first."""
    whole = np.empty((len(arrays), *arrays[0].shape), dtype)
    for place, each in enumerate(arrays):
        data = np.ma.getdata(each)
        # Converting a time to an object would leave just its ticks.
        is_time = dtype.kind == "O" and data.dtype.kind in "mM"
        whole[place, ...] = (
            np.array(list(data.flat), object).reshape(data.shape) if is_time else data
        )
    axis = min(1, whole.ndim - 1)
    whole = np.moveaxis(whole, 0, axis)
    if not any(np.ma.is_masked(each) for each in arrays):
        return np.ma.asanyarray(whole) if any(map(np.ma.isMA, arrays)) else whole
    return np.ma.MaskedArray(whole, np.stack([np.ma.getmaskarray(each) for each in arrays], axis))


def in_one_dtype(columns: Sequence[Array], names: Sequence[Hashable], may_round: bool) -> Array:
    """The columns as one array. An error names the column at fault."""
    dtype = common_dtype(columns)
    for name, each in zip(names, columns, strict=True):
        if dtype.kind == "O" and each.dtype.kind not in "biufc":
            raise TypeError(
                f"column {name!r} is of {each.dtype}, and has no dtype in common with the others: "
                "leave it out, or reduce each column by itself with axis=0"
            )
        if not (may_round or holds_exactly(dtype, each)):
            raise OverflowError(
                f"column {name!r} has integers that {dtype}, the columns' common dtype, would "
                "round: convert it to floats, or take it by itself"
            )
    return joined(columns, dtype)


def with_nan(values: Array) -> Array:
    """A plain array, with NaN or NaT in the gaps. Integers that floats would round are objects."""
    if not np.ma.is_masked(values):
        return np.ma.getdata(values) if np.ma.isMA(values) else values
    if values.dtype.kind in "mM":
        return values.filled(np.array("NaT", values.dtype))
    if values.dtype.kind not in "fcO":
        values = values.astype(float if holds_exactly(np.dtype(float), values) else object)
    return values.filled(np.nan)


class ColumnsKind(Kind):
    """How a column or a table is read where it is not the input, such as in a mask."""

    def whole_of(self, x: Array) -> Array:
        raise NotImplementedError

    def to_numpy(self, x: Array) -> NumPyArray:
        whole = self.whole_of(x)
        if np.ma.is_masked(whole) and not holds_exactly(np.dtype(float), whole):
            raise OverflowError(
                "integers with missing values are read as float64 here, which would round these: "
                "fill or drop the missing values"
            )
        return np.asarray(with_nan(whole))

    def to_mask(self, where: Array) -> NumPyArray:
        """As in pandas' own indexing, a missing value selects nothing."""
        return np.asarray(np.ma.filled(self.whole_of(where), False))

    def to_labels(self, labels: Array) -> NumPyArray:
        """A missing label is in no group."""
        whole = self.whole_of(labels)
        if not np.ma.is_masked(whole) or whole.dtype.kind not in "biu":
            return np.asarray(with_nan(whole))
        if whole.dtype == np.uint64:
            # One that int64 lacks is still refused as too large.
            whole = np.ma.minimum(whole, np.uint64(2**62))
        return np.asarray(whole.astype(np.int64).filled(-1))
