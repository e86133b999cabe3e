"""Arrays and tables that come through Arrow's C data interface, as views of their buffers."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tenfold import _core
from tenfold._arrays.columns import ColumnsKind, check_zones, in_one_dtype
from tenfold._arrays.meaning import check_arithmetic
from tenfold._types import Array, NumPyArray, NumPyDType

_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
#: The dtype for each format. What follows a colon, such as a time zone, is not part of the key.
_DTYPES = {
    **dict(zip("cCsSiIlL", ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), strict=True)),
    **{"b": "?", "e": "f2", "f": "f4", "g": "f8", "n": "f8", "tdD": "M8[D]", "tdm": "M8[D]"},
    **{f"ts{letter}": f"M8[{unit}]" for letter, unit in _UNITS.items()},
    **{f"tD{letter}": f"m8[{unit}]" for letter, unit in _UNITS.items()},
}
#: The letter by which the extension knows the layout of each format of text.
TEXT_LAYOUTS = {"u": "u", "U": "U", "vu": "v"}
#: What users call the types that are refused, by the start of their formats.
_REFUSED = {
    **dict.fromkeys(TEXT_LAYOUTS, "text"),
    **dict.fromkeys(("z", "Z", "vz", "w:"), "bytes"),
    **dict.fromkeys(("+l", "+L", "+v"), "lists of any length"),
    **{
        "d:": "decimals",
        "_pl": "integers of 128 bits",
        "tt": "times of day",
        "ti": "intervals",
        "+s": "structs",
    },
}
_IS_ORDERED = 1


class Type(NamedTuple):
    format: str
    name: str
    flags: int = 0
    extension: str = ""
    children: tuple[Type, ...] = ()
    #: The type of the values, if the format is that of indices into them.
    dictionary: Type | None = None

    @staticmethod
    def of(fields: _core._ArrowType) -> Type:
        *own, children, dictionary = fields
        return Type(*own, tuple(map(Type.of, children)), dictionary and Type.of(dictionary))  # type: ignore[arg-type, call-arg]

    @property
    def is_ordered(self) -> bool:
        return self.dictionary is not None and bool(self.flags & _IS_ORDERED)

    @property
    def element(self) -> Type:
        """That of one number, in a dictionary or in a list of a fixed size."""
        if self.dictionary is not None:
            return self.dictionary.element
        return self.children[0].element if self.format.startswith("+w") else self

    @property
    def row_shape(self) -> tuple[int, ...]:
        if not self.format.startswith("+w"):
            return ()
        return (int(self.format[3:]), *self.children[0].row_shape)

    @property
    def zone(self) -> str:
        own = self.element.format
        return own[4:] if own.startswith("ts") else ""

    @property
    def dtype(self) -> NumPyDType:
        """Raises for a type that is not read as numbers."""
        own = self.element
        if self.extension or own.extension:
            raise TypeError(
                f"the Arrow extension type {self.extension or own.extension} may mean more than "
                "its numbers: pass its storage"
            )
        if self.is_ordered:
            raise TypeError("ordered categories are not their values: reduce their indices")
        if (found := _DTYPES.get(own.format.partition(":")[0])) is None:
            names = (name for start, name in _REFUSED.items() if own.format.startswith(start))
            name = next(names, f"format {own.format!r}")
            raise TypeError(f"Tenfold does not support Arrow's {name}: cast them to numbers")
        return np.dtype(found)


def _bits(node: _core.ArrowNode, buffer: int, first: int, count: int) -> NumPyArray:
    packed = node.buffer(buffer, (first + count + 7) // 8)
    assert packed is not None
    return np.unpackbits(packed[first // 8 :], bitorder="little")[first % 8 :][:count].view(bool)


def _both(first: NumPyArray | None, second: NumPyArray | None) -> NumPyArray | None:
    return second if first is None else first if second is None else first & second


class Chunk(NamedTuple):
    """Some consecutive rows of one of a producer's arrays."""

    type: Type
    node: _core.ArrowNode
    #: The first row's place in the node's buffers.
    first: int
    length: int
    #: Which rows the struct that holds this one has, if it lacks any.
    outer_validity: NumPyArray | None = None

    @staticmethod
    def of(type: Type, node: _core.ArrowNode) -> Chunk:
        return Chunk(type, node, node.offset, node.length)

    def own_validity(self) -> NumPyArray | None:
        if self.type.format == "n":
            return np.zeros(self.length, bool)
        # A count of -1 is one that the producer has not made.
        if self.node.null_count == 0 or self.length == 0 or self.node.buffer(0, 0) is None:
            return self.outer_validity
        return _both(_bits(self.node, 0, self.first, self.length), self.outer_validity)

    def field(self, place: int) -> Chunk:
        child = self.node.child(place)
        first = child.offset + self.first
        return Chunk(self.type.children[place], child, first, self.length, self.own_validity())

    def dictionary(self) -> Chunk:
        assert self.type.dictionary is not None
        return Chunk.of(self.type.dictionary, self.node.dictionary())

    def stored(self, dtype: NumPyDType | str) -> NumPyArray:
        size = np.dtype(dtype).itemsize
        data = self.node.buffer(1, (self.first + self.length) * size) if self.length else None
        return (
            np.zeros(self.length, dtype) if data is None else data[self.first * size :].view(dtype)
        )

    def looked_up(self, table: NumPyArray) -> NumPyArray:
        """The entry for each of a dictionary's indices. The index of a null may be anything."""
        indices = self.stored(_DTYPES[self.type.format])
        if len(table) == 0:
            return np.zeros(self.length, table.dtype)
        return table.take(indices.astype(np.intp, copy=False), mode="clip")

    def read(self) -> tuple[NumPyArray, NumPyArray | None]:
        """The values, and which are there. Only bools, dates and dictionaries are copied."""
        own, validity = self.type, self.own_validity()
        if own.dictionary is not None:
            table, are_there = self.dictionary().read()
            inner = None if are_there is None else self.looked_up(are_there)
            return self.looked_up(table), _both(validity, inner)
        if own.row_shape:
            return self._read_lists(validity)
        if own.format == "n" or self.length == 0:
            return np.zeros(self.length, own.dtype), validity
        if own.format == "b":
            return _bits(self.node, 1, self.first, self.length), validity
        stored = {"tdD": "i4", "tdm": "M8[ms]"}.get(own.format, own.dtype)
        return self.stored(stored).astype(own.dtype, copy=False), validity

    def _read_lists(self, validity: NumPyArray | None) -> tuple[NumPyArray, NumPyArray | None]:
        shape, child = (self.length, *self.type.row_shape), self.node.child(0)
        first, count = child.offset + self.first * shape[1], self.length * shape[1]
        of_items = None if validity is None else np.repeat(validity, shape[1])
        values, inner = Chunk(self.type.children[0], child, first, count, of_items).read()
        return values.reshape(shape), None if inner is None else inner.reshape(shape)


class Column(NamedTuple):
    type: Type
    chunks: Sequence[Chunk]

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(each.length for each in self.chunks), *self.type.row_shape)

    def values(self) -> Array:
        """A masked array. It is a view if there is one chunk."""
        dtype = self.type.dtype
        parts = [each.read() for each in self.chunks if each.length]
        if len(parts) == 1:
            values, validity = parts[0]
        else:
            values = np.concatenate([np.empty((0, *self.shape[1:]), dtype), *(a for a, _ in parts)])
            validity = None
            if any(each is not None for _, each in parts):
                whole = (np.ones(a.shape, bool) if b is None else b for a, b in parts)
                validity = np.concatenate(list(whole))
        if validity is None or validity.all():
            return np.ma.asanyarray(values)
        return np.ma.MaskedArray(values, ~validity)


@dataclasses.dataclass(frozen=True)
class ArrowData:
    """All of an array or a table. A stream can be read only once, so this stands in for it."""

    #: The user's object, whose library makes the results.
    source: Array
    columns: tuple[Column, ...]
    is_table: bool
    rows: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, len(self.columns)) if self.is_table else self.columns[0].shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def names(self) -> list[str]:
        return [each.type.name for each in self.columns]

    def only_column(self, role: str) -> Column:
        if len(self.columns) != 1:
            raise ValueError(f"{role} must be one column, not {len(self.columns)}")
        return self.columns[0]

    def whole(self, may_round: bool = False) -> Array:
        """One masked array with all the columns."""
        if not self.is_table:
            return self.columns[0].values()
        values = []
        for name, column in zip(self.names, self.columns, strict=True):
            try:
                values.append(column.values())
                if column.type.row_shape:
                    raise TypeError("its lists can be reduced only with axis=0")
            except TypeError as error:
                raise TypeError(f"column {name!r}: {error}") from None
        whole = in_one_dtype(values, self.names, may_round) if values else np.empty(self.shape)
        check_zones([each.type.zone for each in self.columns], self.names)
        return whole


def read_arrow(x: Array) -> ArrowData:
    if isinstance(x, ArrowData):
        return x
    check_arithmetic(x)
    if any("__arrow_c_array__" in vars(each) for each in type(x).__mro__):
        fields, nodes = _core.read_arrow_array(*x.__arrow_c_array__())
    else:
        fields, nodes = _core.read_arrow_stream(x.__arrow_c_stream__())
    own = Type.of(fields)
    chunks, rows = [Chunk.of(own, each) for each in nodes], sum(each.length for each in nodes)
    if own.format != "+s" or own.extension:
        return ArrowData(x, (Column(own, chunks),), False, rows)
    columns = (
        Column(child, [each.field(place) for each in chunks])
        for place, child in enumerate(own.children)
    )
    return ArrowData(x, tuple(columns), True, rows)


class ArrowKind(ColumnsKind):
    def whole_of(self, x: Array) -> Array:
        return read_arrow(x).whole()
