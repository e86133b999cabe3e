"""Turns what the objects of pandas and xarray are grouped by into the groups' numbers."""

from __future__ import annotations

import sys
from collections.abc import Sequence

import numpy as np

from tenfold._adapters.arrow.keys import numbered_column
from tenfold._adapters.labelled import numbering
from tenfold._adapters.labelled.labels import labels_of, places_in
from tenfold._adapters.labelled.names import Names
from tenfold._arrays import (
    ARROW,
    PANDAS,
    as_numpy,
    check_arithmetic,
    has_named_dims,
    is_lazy,
    kind_of,
)
from tenfold._arrays.arrow import read_arrow
from tenfold._call import along, durations
from tenfold._call import operands as laying
from tenfold._call.call import Call, Key
from tenfold._types import Array


def _of_pandas(labels: Array) -> numbering.Numbering:
    pandas = sys.modules["pandas"]
    index = pandas.Index(labels, dtype=labels.dtype, copy=False, tupleize_cols=False)
    found = None
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu":
        found = numbering.by_table(index.to_numpy())
    elif isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex | pandas.PeriodIndex):
        found = numbering.by_runs(index.asi8, lambda starts: index[starts].factorize(sort=True))
    numbers, values = found or index.factorize(sort=True)
    values = pandas.Index(values, dtype=values.dtype, tupleize_cols=False)
    is_mixed = values.dtype == object and values.inferred_type == "mixed-integer-float"
    return numbers, values if is_mixed else values.infer_objects()


def _as_array(key: Array) -> Array:
    """One of pandas' or NumPy's arrays, with any missing labels still missing."""
    check_arithmetic(key)
    if has_named_dims(key):
        is_index = key.ndim == 1 and not isinstance(key.data, np.ndarray)
        return key.to_index() if is_index else as_numpy(key)
    if kind_of(key) is PANDAS and key.ndim == 1:
        return key
    array = as_numpy(key)
    # NumPy would turn a NaN among text into text, and round integers to make room for it.
    is_mixed = isinstance(key, Sequence) and array.dtype.kind in "USf"
    return np.array(key, object) if is_mixed else array


def _by_value(key: Array) -> numbering.Numbering:
    """The numbers have the key's shape, and any labels that it has."""
    if is_lazy(key.data if has_named_dims(key) else key):
        # The result's shape depends on the values.
        key = key.compute()
    if kind_of(key) is ARROW:
        column = read_arrow(key).only_column("labels")
        numbers, values = numbered_column(column)
        index, zone = sys.modules["pandas"].Index(values), column.type.zone
        return numbers, index.tz_localize("UTC").tz_convert(zone) if zone else index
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
        # As in xarray, a combination that never occurs has no result.
        is_free = len(keys) > 1 and call.sets.min_count is None
        if is_free and len(numbering.numbered(labels.ravel(), labels.ravel() < 0)[1]) < size:
            call = call._replace(sets=call.sets._replace(min_count=1))
    elif len(keys) > 1:
        labels, of_groups = numbering.combined(found)
        named = [key._replace(of_groups=own) for key, own in zip(named, of_groups, strict=True)]
        size = len(of_groups[0])
    return numbering.with_groups(call, labels, size, named)


def with_arrays_along(call: Call, names: Names, like: Array, axes: Sequence[int]) -> Call:
    """Finds the keys of `by=` and numbers the groups of `groups=`, unless that has been done."""
    if len(axes) != 1:
        raise ValueError(f"by and groups lie along one axis, not {len(axes)}")
    sets = call.sets
    if sets is not None and sets.width is not None:
        keys: Array = None if sets.by is None else names.taken_if_named(sets.by, "by")
        if keys is None and durations.is_duration(sets.width):
            keys = like[like.dims[axes[0]]] if has_named_dims(like) else like.axes[axes[0]]
        if (own := labels_of(keys)) and places_in(own, labels_of(like), "by", axes) != list(axes):
            raise ValueError("by lies along another dimension than the windows do")
        keys = _as_array(keys.compute()) if has_named_dims(keys) else keys
        call = call._replace(sets=sets._replace(by=keys))
    if call.within is not None and call.within.size is None:
        given = names.keys(call.within.labels, 1, like.shape[axes[0]])
        found = [(_laid(numbers, like, axes), values) for numbers, values in map(_by_value, given)]
        call = along.within_keys(call, found)
    return along.settled(call)
