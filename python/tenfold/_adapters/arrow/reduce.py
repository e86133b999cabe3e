"""Reduces Arrow's arrays where they lie, and its tables column by column."""

from __future__ import annotations

import numpy as np

from tenfold import _core
from tenfold._adapters import numpy as numpy_adapter
from tenfold._adapters.arrow import results
from tenfold._adapters.labelled import columns as by_columns
from tenfold._adapters.labelled.columns import Reader
from tenfold._adapters.numpy import gaps
from tenfold._arrays.arrow import ArrowData, Column
from tenfold._arrays.columns import common_zone, with_nan
from tenfold._call import engine
from tenfold._call import operands as laying
from tenfold._call.call import Call, listed_axes, mapped
from tenfold._types import Array

#: No statistic lacks a result for more elements than this, beside its `correction`.
_ENOUGH = 4
_SAMPLED = 1 << 16


def _is_over_a_whole_column(call: Call, column: Column) -> bool:
    is_alone = call.sets is None and len(call.operands()) == 1 and call.op != "summarize"
    is_whole = len(column.shape) == 1 and listed_axes(call.request.axis, 1) == [0]
    is_real = column.type.dtype.kind in "biuf" and call.request.dtype is None
    return is_alone and is_whole and is_real and call.family == "one_operand"


def _chunk_by_chunk(call: Call, column: Column) -> Array:
    """The commonest calls, without joining the chunks. None if a result might be missing."""
    parts = [each.read() for each in column.chunks if each.length]
    has_nulls = any(b is not None and not b.all() for _, b in parts)
    # The start of each chunk nearly always shows that enough is there.
    count = sum(len(a) if b is None else np.count_nonzero(b[:_SAMPLED]) for a, b in parts)
    if count <= _ENOUGH + call.request.correction or (has_nulls and not call.row.skips_nan):
        return None
    call = call.asking(axis=(0,))
    if len(parts) == 1:
        return engine.run(call._replace(x=parts[0][0], where=parts[0][1] if has_nulls else None))
    if has_nulls and call.row.is_extreme and call.request.initial is None:
        # An accumulator cannot know that some element will count, so it is given one that does.
        values, validity = next((a, b) for a, b in parts if b is None or b.any())
        call = call.asking(initial=values[0 if validity is None else validity.argmax()])
    state = _core.Accumulator(engine.settled(call).request, None)
    for values, validity in parts:
        state.update(values, None, validity, None, None, False)
    return state.result(call.request.keepdims, False)


def _of_column(call: Call, column: Column) -> Array:
    """The call's operands have been read, but for its input."""
    if _is_over_a_whole_column(call, column):
        found = _chunk_by_chunk(call, column)
        if found is not None:
            return found
    return gaps.of_column(call._replace(x=column.values()), numpy_adapter.run)


def _table_of(call: Call, of_columns: list[Array]) -> Array:
    """The keys and any q come first, in columns of their own."""
    data, asked = call.x, call.quantiles
    copies = len(asked.q) if asked.has_axis else 1
    has_rows = call.sets is not None or call.request.keepdims
    if call.family not in ("normalization", "top_k") and not has_rows:
        of_columns = [np.expand_dims(each, int(asked.has_axis)) for each in of_columns]
    first = [
        (
            np.repeat(key.values[key.of_groups], copies),
            key.like.zone,
            str(key.name) or _unnamed(call, i),
        )
        for i, key in enumerate(call.keys)
    ]
    if asked.has_axis and of_columns:
        first.append((np.tile(asked.q, of_columns[0].shape[1]), "", call.row.plain))
        of_columns = [by_columns.by_set_and_q(each) for each in of_columns]
    own = [
        (values, column.type.zone, column.type.name or ("" if data.is_table else call.op))
        for values, column in zip(of_columns, data.columns, strict=True)
    ]
    # A key that is given as an array may have the name of a column that is reduced.
    taken = {name for _, _, name in own}
    first = [(a, zone, f"{name}_key" if name in taken else name) for a, zone, name in first]
    return results.table_like(data.source, [*first, *own])


def _unnamed(call: Call, place: int) -> str:
    return "group" if len(call.keys) == 1 else f"group_{place}"


def _of_whole(call: Call, found: Array) -> Array:
    if isinstance(call.other, ArrowData) and call.other.is_table and not call.x.is_table:
        call = call._replace(x=call.other)
    data = call.x
    if np.ndim(found) == 0:
        if np.ma.is_masked(found) and found.dtype.kind in "biu":
            return None
        return np.asarray(with_nan(found))[()]
    if call.keys:
        return _table_of(call, [found])
    has_own_axis = call.quantiles.has_axis or call.family == "histogram"
    is_of_columns = call.sets is None and listed_axes(call.request.axis, data.ndim) == [0]
    if data.is_table and is_of_columns and found.shape == data.shape[1:] and not has_own_axis:
        found = found[None]
    if data.is_table and found.shape[1:] == data.shape[1:] and not has_own_axis:
        return _table_of(call.asking(keepdims=True), [found[:, i] for i in range(found.shape[1])])
    zone = common_zone(each.type.zone for each in data.columns)
    name = "" if data.is_table else data.names[0]
    return results.array_like(data.source, found, str(zone or ""), name)


def run(call: Call, read: Reader) -> Array:
    """With `out`, the results are NumPy's arrays for the caller to copy."""
    data: ArrowData = call.x
    wants_arrays, call = call.out is not None, call._replace(out=None)
    if data.is_table and by_columns.is_downward(call) and not wants_arrays:
        spread = by_columns.with_operands_spread(call, data.shape, read)
        found = []
        for place, column in enumerate(data.columns):
            with by_columns.naming(column.type.name):
                stand_in = np.broadcast_to(False, column.shape)
                found.append(_of_column(by_columns.on_columns(spread, place, stand_in), column))
        if not found:
            keys = _table_of(call, [])
            return (keys,) * call.result_count if call.result_count > 1 else keys
        return by_columns.per_result(lambda each: _table_of(call, each), found)
    if call.broadcasts_both:
        whole = numpy_adapter.run(laying.by_shapes(read(call)))
    elif data.ndim == 1:
        own = laying.by_shapes(read(call._replace(x=np.broadcast_to(False, data.shape))))
        whole = _of_column(own, data.columns[0])
    else:
        own = read(call._replace(x=data.whole(by_columns.may_round(call))))
        whole = gaps.of_column(laying.by_shapes(own), numpy_adapter.run)
    return mapped(with_nan if wants_arrays else lambda each: _of_whole(call, each), whole)
