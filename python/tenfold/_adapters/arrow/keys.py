"""Numbers the values of a column that rows are grouped by."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from tenfold._adapters.labelled import numbering
from tenfold._arrays import PANDAS, as_numpy, kind_of
from tenfold._arrays.arrow import TEXT_LAYOUTS, Chunk, Column
from tenfold._arrays.pandas import values_of
from tenfold._types import Array, NumPyArray


def _texts_of(chunk: Chunk) -> tuple[NumPyArray, list[bytes]]:
    """The chunk's own number for each row, and the text that each number stands for."""
    if chunk.length == 0:
        return np.empty(0, np.int64), []
    if chunk.type.dictionary is None:
        layout = TEXT_LAYOUTS[chunk.type.format]
        numbers, texts = chunk.node.number_strings(layout, chunk.first, chunk.length)
        validity = chunk.outer_validity
    else:
        entries, texts = _texts_of(chunk.dictionary())
        numbers, validity = chunk.looked_up(entries), chunk.own_validity()
    return numbers if validity is None else np.where(validity, numbers, -1), texts


def _numbered_texts(column: Column) -> numbering.Numbering:
    chunks = [_texts_of(each) for each in column.chunks]
    distinct = list(dict.fromkeys(text for _, texts in chunks for text in texts))
    # The order of UTF-8's bytes is that of the characters.
    texts = distinct if column.type.is_ordered else sorted(distinct)
    places = {text: place for place, text in enumerate(texts)}
    dtype = numbering.narrowest_for(len(texts))
    parts = [np.array([*map(places.get, own), -1], dtype)[numbers] for numbers, own in chunks]
    numbers = np.concatenate([np.empty(0, dtype), *parts])
    values = np.array([text.decode() for text in texts], object)
    if column.type.dictionary is None and all(c.outer_validity is None for c in column.chunks):
        return numbers, values
    # A dictionary may have entries that no row uses.
    numbers, used = numbering.numbered(numbers, numbers < 0)
    return numbers, values[used]


def numbered_column(column: Column) -> numbering.Numbering:
    if column.type.row_shape:
        raise TypeError("lists cannot be the labels of groups")
    if column.type.element.format in TEXT_LAYOUTS:
        return _numbered_texts(column)
    # Ordered categories are no numbers to reduce, but they are as good as any to group by.
    return _numbered_values(column._replace(type=column.type._replace(flags=0)).values())


def _numbered_values(values: Array) -> numbering.Numbering:
    gaps = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    return numbering.numbered(np.ma.getdata(values), gaps)


def numbered_array(labels: Array) -> numbering.Numbering:
    """For labels from another library, or in a list."""
    if np.ma.isMA(labels):
        return _numbered_values(labels)
    values = values_of(labels) if kind_of(labels) is PANDAS else as_numpy(labels)
    if values.ndim != 1:
        raise ValueError(f"labels beside a table have one axis, not {values.ndim}")
    if values.dtype.kind not in ("USOf" if isinstance(labels, Sequence) else "USO"):
        return _numbered_values(values)
    # NumPy would turn a NaN among text into text, and round integers to make room for it.
    items = [each.item() if isinstance(each, np.generic) else each for each in labels]
    # Neither NaN nor pandas' missing value is equal to itself.
    gaps = np.array([each is None or (each == each) is not True for each in items], bool)
    present = [each for each, is_gap in zip(items, gaps, strict=True) if not is_gap]
    if all(isinstance(each, int) for each in present):
        dtype = "u8" if max(present, default=0) >= 2**63 else "i8"
    else:
        kinds = ((str, "O"), (date, "M8"), (timedelta, "m8"), (int | float, "f8"))
        dtype = next((b for a, b in kinds if all(isinstance(each, a) for each in present)), "")
    if not dtype:
        raise TypeError("the labels must be all text, all numbers or all times")
    numbers = np.full(len(items), -1)
    numbers[~gaps], distinct = numbering.numbered(np.array(present, dtype))
    return numbers, distinct
