"""Reduces a Series or a DataFrame, column by column in the columns' own dtypes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Hashable

import numpy as np

from tenfold._adapters import numpy as numpy_adapter
from tenfold._adapters.labelled import columns as by_columns
from tenfold._adapters.labelled import keys as keying
from tenfold._adapters.labelled import pandas_results
from tenfold._adapters.labelled.columns import Reader
from tenfold._adapters.labelled.names import Names
from tenfold._adapters.numpy import gaps
from tenfold._arrays import check_arithmetic, is_of_pandas
from tenfold._arrays.columns import with_nan
from tenfold._arrays.pandas import dtypes_of, has_one_plain_dtype, values_of, whole_of
from tenfold._call import operands as laying
from tenfold._call.call import Call, as_tuple, listed_axes, mapped
from tenfold._types import Array, Dim

#: From so many rows on, a call for each column costs less than copying columns into one array.
_TALL = 1 << 15
#: So many short columns of one dtype are taken together.
_MANY = 8


def _axes_named(x: Array, dim: Dim) -> list[int]:
    if dim is ...:
        return list(range(x.ndim))
    names = {index.name: axis for axis, index in enumerate(x.axes) if index.name is not None}
    names |= dict(zip(("index", "columns"), range(x.ndim), strict=False))
    given = dim if isinstance(dim, list | tuple) and tuple(dim) not in names else [dim]
    for each in given:
        if each not in names:
            raise ValueError(f"there is no dimension {each!r}, only {', '.join(map(repr, names))}")
    return [names[each] for each in given]


def _found_in(x: Array, axis: int, name: Hashable) -> Array:
    """A column or a level of the index, along that axis."""
    index = x.axes[axis]
    level = index.get_level_values(name) if name is not None and name in index.names else None
    if x.ndim == 1 or axis != 0 or name not in x.columns:
        return level
    if x[name].ndim > 1:
        raise ValueError(f"several columns are named {name!r}")
    if level is not None and not np.array_equal(level, x[name]):
        raise ValueError(f"{name!r} is both a column and a level of the index: rename one")
    return x[name]


def prepared(call: Call) -> Call:
    """Turns names into axes and columns, and numbers the groups."""
    x = call.x
    if call.dim is not None:
        like = call.other if call.broadcasts_both and np.ndim(call.other) > x.ndim else x
        axes = _axes_named(like if is_of_pandas(like) else x, call.dim)
        call = call._replace(dim=None).asking(axis=tuple(axes))
    elif call.request.axis is None and (call.sets is not None or call.within is not None):
        call = call.asking(axis=(0, 1) if call.sets and len(call.sets.sizes) > 1 else 0)
    has_keys = call.labels is not None or call.has_arrays_along
    is_across = has_keys and listed_axes(call.request.axis, x.ndim) == [1]
    names = Names(functools.partial(_found_in, x, int(is_across)))
    call = names.with_operands(call)
    if call.is_over("groups") and not call.keys:
        axes = listed_axes(call.request.axis, x.ndim)
        keys = names.keys(call.labels, len(axes), x.shape[axes[0]] if axes else None)
        call = keying.with_numbered_groups(call, keys, x, axes)
    if call.has_arrays_along:
        call = keying.with_arrays_along(call, names, x, listed_axes(call.request.axis, x.ndim))
    used = [each for each in names.used if x.ndim == 2 and not is_across and each in x.columns]
    return call._replace(x=x.drop(columns=used)) if used else call


def _is_one_array(frame: Array) -> bool:
    """Whether a frame of one dtype gives all its columns as an array without a copy."""
    head = frame.iloc[:1]
    return bool(np.may_share_memory(np.asarray(head), np.asarray(head.iloc[:, 0])))


def _of_columns(call: Call, dtypes: list[Array], read: Reader) -> list[Array]:
    frame = call.x
    spread = by_columns.with_operands_spread(call, frame.shape, read)
    of_dtypes: dict[Array, list[int]] = {}
    for place, dtype in enumerate(dtypes):
        of_dtypes.setdefault(dtype, []).append(place)
    found: dict[int, Array] = {}
    for dtype, places in of_dtypes.items():
        if isinstance(dtype, np.dtype) and len(places) >= _MANY and len(frame) < _TALL:
            own = by_columns.on_columns(spread, places, np.asarray(frame.iloc[:, places]))
            # An error is left to the loop below, which can name its column.
            with contextlib.suppress(TypeError, OverflowError):
                whole = gaps.of_column(own, numpy_adapter.run)
                parts = [np.moveaxis(each, -1, 0) for each in as_tuple(whole)]
                split = zip(*parts, strict=True) if isinstance(whole, tuple) else parts[0]
                found |= zip(places, split, strict=True)
                continue
        for place in places:
            with by_columns.naming(frame.columns[place]):
                values = values_of(frame.iloc[:, place])
                if values.dtype.kind == "O" and not isinstance(dtype, np.dtype):
                    raise TypeError(f"{call.op} has no meaning for {dtype}: leave it out")
                own = by_columns.on_columns(spread, place, values)
                found[place] = gaps.of_column(own, numpy_adapter.run)
    return [found[place] for place in range(len(dtypes))]


def _of_whole(call: Call, is_plain: bool, read: Reader) -> Array:
    if not call.broadcasts_both:
        x = np.asarray(call.x) if is_plain else whole_of(call.x, by_columns.may_round(call))
        call = call._replace(x=x)
    return gaps.of_column(laying.by_shapes(read(call)), numpy_adapter.run)


def run(call: Call, read: Reader) -> Array:
    """With `out`, the results are NumPy's arrays for the caller to copy."""
    like = call.other if call.broadcasts_both and np.ndim(call.other) > call.x.ndim else call.x
    check_arithmetic(like)
    dtypes = dtypes_of(like)
    if any(getattr(each, "ordered", False) for each in set(dtypes)):
        names = like.columns if like.ndim == 2 else [like.name]
        name = next(n for n, e in zip(names, dtypes, strict=True) if getattr(e, "ordered", False))
        with by_columns.naming(name):
            raise TypeError("ordered categories are not their values: reduce their cat.codes")
    wants_arrays, is_plain = call.out is not None, has_one_plain_dtype(dtypes)
    call = laying.by_labels(call._replace(out=None))

    def finished(result: Array) -> Array:
        if not wants_arrays:
            return pandas_results.labelled(result, call, like, dtypes, is_plain)
        return with_nan(pandas_results.joined_exactly(result) if type(result) is list else result)

    if like.ndim == 2 and dtypes and by_columns.is_downward(call):
        has_numbers = is_plain and dtypes[0].kind != "O"
        if not has_numbers or (len(like) >= _TALL and not _is_one_array(like)):
            return by_columns.per_result(finished, _of_columns(call, dtypes, read))
    return mapped(finished, _of_whole(call, is_plain, read))


def of_array(call: Call, read: Reader) -> Array:
    """An index or an array of pandas has no labels of its own, so it gives NumPy's arrays."""
    found = _of_whole(laying.by_labels(call._replace(out=None)), False, read)
    return mapped(lambda each: np.asarray(with_nan(each))[()], found)
