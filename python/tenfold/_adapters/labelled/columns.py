"""Reduces a table down its rows, each column in its own dtype."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import numpy as np

from tenfold._arrays import broadcast
from tenfold._call import operands as laying
from tenfold._call.call import Call, listed_axes
from tenfold._types import Array

#: Turns a call's operands into NumPy's arrays.
Reader = Callable[[Call], Call]


def is_downward(call: Call) -> bool:
    """Whether a table can be taken one column at a time."""
    # A second operand may add axes, and all of a histogram's sets lie along one further axis.
    is_apart = call.sets is not None if call.broadcasts_both else call.family != "histogram"
    return is_apart and call.x.ndim == 2 and listed_axes(call.request.axis, 2) == [0]


def may_round(call: Call) -> bool:
    """Whether large integers may become floats, so as to share a dtype with other columns."""
    if call.family == "histogram":
        return False
    return call.row.gives in ("bool", "count") or call.request.dtype is not None


def with_operands_spread(call: Call, shape: tuple[int, ...], read: Reader) -> Call:
    """All the operands but the labels then have the table's shape. The input is a stand-in."""
    call = laying.by_shapes(read(call._replace(x=np.broadcast_to(False, shape), out=None)))
    others = {name: each for name, each in call.operands().items() if name != "labels"}
    return call.having({name: broadcast(each, shape) for name, each in others.items()})


def on_columns(spread: Call, places: int | list[int], values: Array) -> Call:
    """The call for one column, or for several of one dtype."""
    lists = (None,) * (values.ndim - 1) if isinstance(places, int) else ()
    own = {
        name: operand[(slice(None), places, *lists)]
        for name, operand in spread.operands().items()
        if name not in ("x", "labels")
    }
    return spread.having({**own, "x": values}).asking(axis=0)


@contextmanager
def naming(column: Hashable) -> Iterator[None]:
    try:
        yield
    except (TypeError, OverflowError) as error:
        raise type(error)(f"column {column!r}: {error}") from None


def per_result(function: Callable[[list[Array]], Array], of_columns: list[Array]) -> Array:
    """Hands `function` the columns of each of an op's results in turn."""
    if isinstance(of_columns[0], tuple):
        return tuple(function(list(each)) for each in zip(*of_columns, strict=True))
    return function(of_columns)


def by_set_and_q(values: Array) -> Array:
    """Reshapes a result of [q, set, ...] to one row for each set and q, with q varying fastest."""
    turned = values.swapaxes(0, 1)
    return turned.reshape(turned.shape[0] * turned.shape[1], *turned.shape[2:])
