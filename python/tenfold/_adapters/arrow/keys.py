"""Numbers the values of a column that rows are grouped by."""

from __future__ import annotations

import numpy as np

from tenfold._adapters.labelled import numbering
from tenfold._arrays.arrow import TEXT_LAYOUTS, Chunk, Column
from tenfold._types import NumPyArray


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
    values = column.values()
    return numbering.numbered(values.data, values.mask if np.ma.is_masked(values) else None)
