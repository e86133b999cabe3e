"""Numbers the distinct values of labels in sorted order, so that the engine can group by them.

A missing label gets -1, and so is in no group.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tenfold import _core
from tenfold._call.call import Call, Key
from tenfold._types import Array, NumPyArray

#: The number of each label, and the distinct values.
Numbering: TypeAlias = tuple[NumPyArray, Array]

#: Labels in runs of this mean length, as times are once they are rounded, are numbered by the run.
_LONG_RUN = 8
#: So many labels at the start tell whether runs are worth looking for.
_SAMPLED = 4096
#: A table with an entry for each integer in the labels' range may always be this long.
_SMALL_TABLE = 1 << 16


def narrowest_for(count: int) -> np.dtype[np.signedinteger]:
    """The labels are read once more for each statistic, so narrow ones save time."""
    return np.dtype(np.int16 if count < 2**15 else np.int32 if count < 2**31 else np.int64)


def by_runs(ticks: NumPyArray, number: Callable[[NumPyArray], Numbering]) -> Numbering | None:
    """None unless the runs are long. `number` takes the places at which they start."""
    sample = ticks[:_SAMPLED]
    if len(ticks) <= _SAMPLED or np.count_nonzero(sample[1:] != sample[:-1]) > _SAMPLED / _LONG_RUN:
        return None
    starts = np.append(0, np.flatnonzero(ticks[1:] != ticks[:-1]) + 1)
    numbers, values = number(starts)
    lengths = np.diff(starts, append=len(ticks))
    return np.repeat(numbers.astype(narrowest_for(len(values))), lengths), values


def by_table(labels: NumPyArray) -> Numbering | None:
    """None unless they are integers in a range that is not much longer than they are."""
    if labels.dtype.kind not in "iu" or labels.size == 0:
        return None
    low, high = (_core.reduce_plainly(op, labels, None, False) for op in ("min", "max"))
    if (extent := int(high) - int(low) + 1) > max(_SMALL_TABLE, 2 * labels.size):
        return None
    # Both conversions may wrap, and then do so alike.
    places = np.subtract(labels, low, dtype=np.intp, casting="unsafe")
    is_there = np.zeros(extent, bool)
    is_there[places] = True
    values = np.add(np.flatnonzero(is_there), low, dtype=labels.dtype.type, casting="unsafe")
    if len(values) == extent:
        return places, values
    return (np.cumsum(is_there, dtype=narrowest_for(extent)) - 1).take(places), values


def _by_sorting(labels: NumPyArray) -> Numbering:
    values, numbers = np.unique(labels, return_inverse=True)
    return numbers, values


def numbered(labels: NumPyArray, gaps: NumPyArray | None = None) -> Numbering:
    """For labels along one axis, of any of NumPy's dtypes. NaN and NaT are missing too."""
    if labels.dtype.kind in "fmM":
        gaps = np.isnan(labels) if gaps is None else gaps | np.isnan(labels)
    if gaps is not None and gaps.any():
        present, values = numbered(labels[~gaps])
        numbers = np.full(len(labels), -1, narrowest_for(len(values)))
        numbers[~gaps] = present
        return numbers, values
    if labels.dtype.kind in "mM":
        numbers, ticks = numbered(labels.astype(np.int64))
        return numbers, ticks.astype(labels.dtype)
    found = by_runs(labels, lambda starts: _by_sorting(labels[starts]))
    return found or by_table(labels) or _by_sorting(labels)


def crossed(first: NumPyArray, second: NumPyArray, count: int) -> NumPyArray:
    """A number for each pair, where the second member is one of `count`."""
    return np.where((first < 0) | (second < 0), -1, first.astype(np.int64) * count + second)


def combined(keys: Sequence[Numbering]) -> tuple[NumPyArray, list[NumPyArray]]:
    """Numbers the combinations that occur. Also gives each key's number in each of those."""
    numbers, of_groups = keys[0][0], [np.arange(len(keys[0][1]))]
    for own, values in keys[1:]:
        pairs = crossed(numbers, own, len(values))
        flat, found = numbered(pairs.ravel(), pairs.ravel() < 0)
        earlier, later = np.divmod(found, max(len(values), 1))
        numbers, of_groups = flat.reshape(pairs.shape), [*(e[earlier] for e in of_groups), later]
    return numbers, of_groups


def with_groups(call: Call, labels: NumPyArray, size: int, keys: Sequence[Key]) -> Call:
    """Groups that follow one another, as the bars of a time series do, run faster as segments."""
    assert call.sets is not None
    sets, sample = call.sets._replace(size=size), labels[:_SAMPLED]
    has_runs = labels.ndim == 1 and len(labels) > max(_SAMPLED, _LONG_RUN * size)
    if has_runs and all(np.all(each[1:] >= each[:-1]) for each in (sample, labels)):
        offsets = np.searchsorted(labels, np.arange(size, dtype=labels.dtype))
        labels, sets = np.append(offsets, len(labels)), sets._replace(kind="segments", size=0)
    return call._replace(labels=labels, sets=sets, keys=tuple(keys))
