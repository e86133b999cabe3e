"""Turns what the objects of pandas and xarray are grouped by into the groups' numbers."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from tenfold._adapters.arrow.keys import numbered_column
from tenfold._adapters.labelled import numbering
from tenfold._adapters.labelled.labels import labels_of
from tenfold._arrays import (
    ARROW,
    PANDAS,
    as_numpy,
    check_arithmetic,
    has_named_dims,
    is_instance,
    is_labelled,
    is_lazy,
    kind_of,
)
from tenfold._arrays.arrow import read_arrow
from tenfold._call import operands as laying
from tenfold._call.call import Call, Key
from tenfold._types import Array

#: Gives the column, the level or the coordinate of a name, or None if there is none.
Finder = Callable[[Hashable], Array]


_OF_ARRAYS = ("__len__", "__array__", "__arrow_c_array__", "__arrow_c_stream__", "__dlpack__")


def is_name(given: object) -> bool:
    """Whether it is no array, and so can only name one."""
    return isinstance(given, str | bytes | np.generic) or not any(
        hasattr(given, each) for each in _OF_ARRAYS
    )


def found_by(find: Finder, name: Hashable, role: str) -> Array:
    if (found := find(name)) is None:
        raise ValueError(f"{role}: the input has no column, level or coordinate {name!r}")
    return found


def listed_keys(given: Array, find: Finder, rank: int, length: int | None) -> list[Array]:
    """Each key, as a name or as an array. One key has `rank` axes, and `length` along the first.

    As in pandas, a list is of keys if it can be, and otherwise has the labels themselves.
    """
    if is_instance(given, "pandas", "MultiIndex"):
        return [given.get_level_values(level) for level in range(given.nlevels)]
    if is_instance(given, "pandas", "DataFrame") and rank == 1:
        return [column for _, column in given.items()]
    if isinstance(given, tuple) and all(map(is_name, given)) and find(given) is not None:
        return [find(given)]
    if not isinstance(given, list | tuple) or not given:
        return [given]

    def is_key(each: Array) -> bool:
        if not is_name(each):
            return is_labelled(each) or len(getattr(each, "shape", None) or np.shape(each)) == rank
        # A list of numbers has labels, even where columns bear those numbers.
        is_like_a_label = len(given) == length and not isinstance(each, str)
        return not is_like_a_label and find(each) is not None

    if all(map(is_key, given)):
        return list(given)
    if len(given) != length and any(isinstance(each, str) and is_key(each) for each in given):
        # Some name is misspelt, and looking it up will say which.
        return list(given)
    return [given]


def _of_pandas(labels: Array) -> numbering.Numbering:
    pandas = sys.modules["pandas"]
    index = pandas.Index(labels, dtype=labels.dtype, copy=False, tupleize_cols=False)
    found = None
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu":
        found = numbering.by_table(index.to_numpy())
    elif isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex | pandas.PeriodIndex):
        found = numbering.by_runs(index.asi8, lambda starts: index[starts].factorize(sort=True))
    numbers, values = found or index.factorize(sort=True)
    return numbers, pandas.Index(values, dtype=values.dtype, tupleize_cols=False)


def _as_array(key: Array) -> Array:
    """One of pandas' or NumPy's arrays, with any missing labels still missing."""
    check_arithmetic(key)
    if has_named_dims(key):
        is_index = key.ndim == 1 and not is_lazy(key.data) and not isinstance(key.data, np.ndarray)
        return key.to_index() if is_index else as_numpy(key)
    if kind_of(key) is PANDAS and key.ndim == 1:
        return key
    array = as_numpy(key)
    # NumPy would turn a NaN or a number among text into text.
    is_mixed = isinstance(key, Sequence) and array.dtype.kind in "US"
    return np.array(key, object) if is_mixed else array


def _by_value(key: Array) -> numbering.Numbering:
    """The numbers have the key's shape, and any labels that it has."""
    if is_lazy(key.data if has_named_dims(key) else key):
        # The result's shape depends on the values.
        key = key.compute()
    if kind_of(key) is ARROW:
        numbers, values = numbered_column(read_arrow(key).only_column("labels"))
        return numbers, sys.modules["pandas"].Index(values)
    labels = _as_array(key)
    if isinstance(labels, np.ndarray):
        flat = labels.ravel()
        if flat.dtype.kind in "USO" or flat.dtype == np.float16:
            flat = flat.astype(np.float32 if flat.dtype == np.float16 else object, copy=False)
        if flat.dtype.kind in "mM":
            flat = sys.modules["pandas"].Index(flat, copy=False)
        numbers, values = _of_pandas(flat)
        numbers = numbers.reshape(labels.shape)
    else:
        numbers, values = _of_pandas(labels)
    if has_named_dims(key):
        coords = getattr(key, "coords", None)
        return sys.modules["xarray"].DataArray(numbers, coords, key.dims), values
    if labels_of(key):
        return type(key)(numbers, *key.axes, copy=False), values
    return numbers, values


def _laid(numbers: Array, like: Array, axes: Sequence[int]) -> Array:
    if labels_of(numbers):
        return laying.groups_by_labels(numbers, like, tuple(axes), lazily=False)
    if numbers.shape != (named := tuple(like.shape[each] for each in axes)):
        raise ValueError(
            f"the labels have shape {numbers.shape}, but the axes that they label have {named}"
        )
    return numbers


def with_numbered_groups(call: Call, keys: list[Array], like: Array, axes: Sequence[int]) -> Call:
    """`like` has the input's labels, and the keys lie along its `axes`.

    In pandas the groups are the combinations of keys that occur. In xarray each key has a
    dimension, so every combination is a group.
    """
    assert call.sets is not None
    named = [Key(getattr(each, "name", None), like=each) for each in keys]
    if call.sets.size is not None:
        dtype = keys[0].dtype if hasattr(keys[0], "dtype") else as_numpy(keys[0]).dtype
        if len(keys) > 1 or getattr(dtype, "kind", "i") not in "iu":
            raise ValueError(
                "size goes with one array of the groups' numbers, not with other labels"
            )
        return call._replace(labels=keys[0], keys=tuple(named))
    found = [(_laid(numbers, like, axes), values) for numbers, values in map(_by_value, keys)]
    named = [key._replace(values=values) for key, (_, values) in zip(named, found, strict=True)]
    labels, size = found[0][0], len(found[0][1])
    if has_named_dims(like):
        for numbers, values in found[1:]:
            labels, size = numbering.crossed(labels, numbers, len(values)), size * len(values)
    elif len(keys) > 1:
        labels, of_groups = numbering.combined(found)
        named = [key._replace(of_groups=own) for key, own in zip(named, of_groups, strict=True)]
        size = len(of_groups[0])
    return numbering.with_groups(call, labels, size, named)
