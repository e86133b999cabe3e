"""Settles the axes, the named columns and the groups of a call whose input is Arrow's."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable

from tenfold._adapters.arrow.keys import numbered_array, numbered_column
from tenfold._adapters.labelled import numbering
from tenfold._adapters.labelled.columns import naming
from tenfold._adapters.labelled.names import Names
from tenfold._arrays import ARROW, as_labels, as_mask, as_numpy, kind_of
from tenfold._arrays.arrow import ArrowData, Type, read_arrow
from tenfold._call import along
from tenfold._call.call import Call, Key, listed_axes
from tenfold._types import Array

_INTEGERS = tuple("bcCsSiIlL")


def _with_axes(call: Call) -> Call:
    data, axis = call.x, call.request.axis
    if call.dim is not None:
        names = ("index", "columns")[: data.ndim]
        given = names if call.dim is ... else call.dim
        dims = given if isinstance(given, list | tuple) else [given]
        if unknown := [each for each in dims if each not in names]:
            raise ValueError(f"there is no dimension {unknown[0]!r}, only {names}")
        axis = tuple(map(names.index, dims))
    elif axis is None and (call.sets is not None or call.within is not None):
        axis = (0, 1) if call.sets and len(call.sets.sizes) > 1 else 0
    return call._replace(dim=None).asking(axis=axis)


def _found_in(data: ArrowData, name: Hashable) -> ArrowData | None:
    found = [each for each in data.columns if data.is_table and each.type.name == name]
    if len(found) > 1:
        raise ValueError(f"several columns are named {name!r}")
    return ArrowData(data.source, tuple(found), False, data.rows) if found else None


def _key_of(given: Array, rows: int) -> tuple[Array, Key]:
    if kind_of(given) is ARROW:
        column = read_arrow(given).only_column("a key")
        with naming(column.type.name):
            (numbers, values), own = numbered_column(column), column.type
    else:
        numbers, values = numbered_array(given)
        zone = getattr(getattr(given, "dtype", None), "tz", None)
        own = Type(f"tsn:{zone or ''}", str(getattr(given, "name", None) or ""))
    if len(numbers) != rows:
        raise ValueError(f"there are {len(numbers)} labels, but the input has {rows} rows")
    return numbers, Key(own.name, values, like=own)


def _are_integers(keys: list[Array]) -> bool:
    if len(keys) != 1 or not isinstance(keys[0], ArrowData):
        return len(keys) == 1 and as_labels(keys[0]).dtype.kind in "biu"
    own = keys[0].columns[0].type
    return own.dictionary is None and own.element.format in _INTEGERS


def _with_groups(call: Call, names: Names) -> Call:
    """A table groups by value. An array's result has no place for integers but its own order."""
    assert call.sets is not None
    data, keys = call.x, [call.labels]
    if kind_of(call.labels) is ARROW:
        given = read_arrow(call.labels)
        keys = [ArrowData(given.source, (each,), False, given.rows) for each in given.columns]
    elif data.is_table:
        keys = names.keys(call.labels, 1, data.rows)
    is_downward = listed_axes(call.request.axis, data.ndim) == [0]
    if call.sets.size is not None or not (data.is_table and is_downward):
        if _are_integers(keys):
            return call._replace(labels=keys[0])
        if call.sets.size is not None or not is_downward:
            raise ValueError("with size, or along another axis than 0, labels must be integers")
    found = [_key_of(each, data.rows) for each in keys]
    labels, of_groups = numbering.combined([(numbers, key.values) for numbers, key in found])
    named = (key._replace(of_groups=own) for (_, key), own in zip(found, of_groups, strict=True))
    return numbering.with_groups(call, labels, len(of_groups[0]), list(named))


def _with_arrays_along(call: Call, names: Names) -> Call:
    data, sets, within = call.x, call.sets, call.within
    if sets is not None and sets.by is not None:
        call = call._replace(sets=sets._replace(by=names.taken_if_named(sets.by, "by")))
    if within is not None and within.size is None and data.is_table:
        keys = names.keys(within.labels, 1, data.rows)
        call = along.within_keys(call, [along.numbered(each) for each in keys])
    return along.settled(call)


def beside_a_table(call: Call, data: ArrowData, name: str, operand: Array) -> Array:
    """Another table is matched by its columns' names, and a mask or a series lies down rows."""
    if name in ("x", "labels") or kind_of(operand) is not ARROW:
        return operand
    own = read_arrow(operand)
    if own.is_table and own.names != data.names:
        found = [_found_in(own, each) for each in data.names]
        if None in found:
            raise ValueError(
                f"{call.role_of(name)} has no column {data.names[found.index(None)]!r}"
            )
        return dataclasses.replace(own, columns=tuple(e.columns[0] for e in found if e is not None))
    if name == "where" and own.ndim == 1 and (mask := as_mask(own)) is not None:
        if len(mask) != data.rows:
            raise ValueError(f"the mask has {len(mask)} rows, but the input has {data.rows}")
        return mask[:, None]
    is_series = call.broadcasts_both and call.sets is not None
    if is_series and own.ndim == 1 and listed_axes(call.request.axis, 2) == [0]:
        return as_numpy(own)[:, None]
    return own


def prepared(call: Call) -> Call:
    """A stream is read here, once."""
    call = _with_axes(call._replace(x=read_arrow(call.x)))
    data: ArrowData = call.x
    names = Names(functools.partial(_found_in, data))
    call = names.with_operands(call)
    if call.is_over("groups") and not call.keys:
        call = _with_groups(call, names)
    if call.has_arrays_along:
        call = _with_arrays_along(call, names)
    if not data.is_table:
        is_arrows = call.broadcasts_both and kind_of(call.other) is ARROW
        return call._replace(other=read_arrow(call.other)) if is_arrows else call
    others = tuple(each for each in data.columns if each.type.name not in names.used)
    data = dataclasses.replace(data, columns=others)
    operands = {
        name: beside_a_table(call, data, name, each) for name, each in call.operands().items()
    }
    return call.having(operands | {"x": data})
