"""Reads what lies along a call's axis: the keys of `by=`, and the labels of `groups=`.

Afterwards both are NumPy's arrays of numbers, which every adapter can pass on untouched.
"""

from __future__ import annotations

import datetime
import sys
from collections.abc import Sequence

import numpy as np

from tenfold import _core
from tenfold._adapters.arrow.keys import numbered_array, numbered_column
from tenfold._adapters.labelled import numbering
from tenfold._arrays import (
    ARROW,
    PANDAS,
    TORCH,
    as_labels,
    as_masked,
    is_instance,
    is_lazy,
    kind_of,
)
from tenfold._arrays.arrow import read_arrow
from tenfold._call import durations
from tenfold._call.arguments import as_initial
from tenfold._call.call import Call, Sets, Within
from tenfold._types import Array, NumPyArray


def _computed(given: Array, name: str) -> Array:
    if is_lazy(given):
        raise TypeError(f"{name} cannot be a Dask array: compute() it")
    if isinstance(given, str):
        raise TypeError(
            f"{name} is the name {given!r}, but the input has no columns or coordinates"
        )
    return given


def _as_times(given: Array) -> Array:
    """Periods count from their starts, and Python's own times and dates are taken in UTC."""
    if is_instance(given, "pandas", "MultiIndex"):
        raise TypeError("a MultiIndex has several levels: name the one with the times in by=")
    if is_instance(getattr(given, "dtype", None), "pandas", "PeriodDtype"):
        return sys.modules["pandas"].PeriodIndex(given).to_timestamp()
    if not isinstance(given, Sequence) and getattr(given, "dtype", None) != np.dtype(object):
        return given
    items = list(given)
    if items and all(isinstance(each, datetime.timedelta) for each in items):
        return np.array([e.asm8 if hasattr(e, "asm8") else np.timedelta64(e) for e in items])
    if not items or not all(isinstance(each, datetime.date) for each in items):
        return given
    if len({getattr(each, "tzinfo", None) is None for each in items}) > 1:
        raise TypeError("by has times with a zone and times without one")
    return np.array([_as_datetime64(each) for each in items])


def _as_datetime64(time: Array) -> np.datetime64:
    if hasattr(time, "to_datetime64"):
        return np.datetime64(time.to_datetime64())
    if getattr(time, "tzinfo", None) is not None:
        time = time.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return np.datetime64(time)


def _with_numbers_for_keys(sets: Sets) -> Sets:
    role = "halflife" if sets.kind == "decays" else "window"
    if sets.by is None:
        raise TypeError(f"a {role} of {sets.width!r} needs by=, the time of each place")
    keys = as_masked(_as_times(_computed(sets.by, "by")))
    if np.ma.is_masked(keys):
        place = np.flatnonzero(np.ma.getmask(keys))[0]
        raise ValueError(f"the keys must all be there, but key {place} is missing")
    keys = np.asarray(keys)
    if keys.dtype.kind not in "iufmMV":
        raise TypeError(
            f"by must be numbers, or times of datetime64 or timedelta64, not {keys.dtype}"
        )
    if (keys.dtype.kind in "mM") != durations.is_duration(sets.width):
        wanted = 'a duration, such as "5min"' if keys.dtype.kind in "mM" else "a number"
        raise TypeError(f"beside keys of {keys.dtype}, the {role} must be {wanted}")
    if keys.dtype.kind not in "mM":
        return sets._replace(by=keys, width=as_initial(sets.width, f"the {role}"))
    ticks = durations.ticks_in(sets.width, keys.dtype)
    return sets._replace(
        by=keys.view(np.dtype(np.int64).newbyteorder(keys.dtype.byteorder)),
        width=float(ticks) if sets.kind == "decays" else durations.as_width(ticks),
    )


def numbered(labels: Array) -> numbering.Numbering:
    """By value, for one key of any kind."""
    if kind_of(labels) is ARROW:
        return numbered_column(read_arrow(labels).only_column("groups"))
    if kind_of(labels) is PANDAS:
        numbers, keys = sys.modules["pandas"].factorize(labels, sort=True)
        return numbers, keys
    return numbered_array(labels)


def within(call: Call, numbers: NumPyArray, size: int | None = None) -> Call:
    """Gives the call its groups' numbers, of which a negative one is no group."""
    assert call.within is not None
    low, high = _core.reduce_plainly("min_max", numbers, None, False) if numbers.size else (0, -1)
    if size is None and high > 4 * numbers.size:
        # The engine's tables have an entry for each number up to the largest.
        numbers, values = numbering.numbered(numbers.ravel(), numbers.ravel() < 0)
        size = len(values)
    size = max(int(high) + 1, 0) if size is None else size
    return call._replace(within=Within(numbers, size, call.within.fill_value, bool(low < 0)))


def within_keys(call: Call, keys: Sequence[numbering.Numbering]) -> Call:
    numbers, of_groups = numbering.combined(keys)
    return within(call, numbers, len(of_groups[0]))


def _are_integers(labels: Array) -> bool:
    if kind_of(labels) is ARROW:
        own = labels.only_column("groups").type
        return own.dictionary is None and own.element.format in tuple("bcCsSiIlL")
    dtype = labels.dtype if hasattr(labels, "dtype") else np.asarray(labels).dtype
    return getattr(dtype, "kind", "i") in "iu"


def _keys_in(given: Array) -> list[Array]:
    if is_instance(given, "pandas", "MultiIndex"):
        return [given.get_level_values(level) for level in range(given.nlevels)]
    if is_instance(given, "pandas", "DataFrame"):
        return [column for _, column in given.items()]
    is_several = isinstance(given, tuple) and given and all(np.ndim(each) == 1 for each in given)
    keys = [_computed(each, "groups") for each in given] if is_several else [given]
    return [read_arrow(each) if kind_of(each) is ARROW else each for each in keys]


def _as_numbers(labels: Array) -> NumPyArray:
    """Integers number their groups themselves. One that is negative or masked is in none."""
    if not np.ma.is_masked(labels):
        return as_labels(np.ma.getdata(labels) if np.ma.isMA(labels) else labels)
    return numbering.numbered(labels.data, labels.mask | (labels.data < 0))[0]


def _with_numbered_groups(call: Call, given: Array) -> Call:
    keys, found = _keys_in(given), []
    for key in keys:
        if np.ndim(key) != 1:
            raise ValueError(f"groups must have one axis, not {np.ndim(key)}")
        if not _are_integers(key):
            found.append(numbered(key))
        elif len(keys) == 1:
            return within(call, _as_numbers(key))
        else:
            found.append(numbering.numbered(numbers := _as_numbers(key), numbers < 0))
    return within_keys(call, found)


def settled(call: Call, keeps_tensors: bool = False) -> Call:
    """A tensor that PyTorch tracks is read only once the call runs."""

    def is_due(given: Array) -> bool:
        return not (keeps_tensors and kind_of(given) is TORCH)

    if call.sets is not None and call.sets.width is not None and is_due(call.sets.by):
        call = call._replace(sets=_with_numbers_for_keys(call.sets))
    if call.within is not None and call.within.size is None and is_due(call.within.labels):
        call = _with_numbered_groups(call, _computed(call.within.labels, "groups"))
    return call


def lacks_a_result(call: Call, rank: int) -> Array:
    """Which places are in no group and have no fill value, laid along the axis; or False."""
    fill_value = call.within and (call.sets or call.within).fill_value
    return False if fill_value is not None else strays(call, rank)


def strays(call: Call, rank: int) -> Array:
    if call.within is None or not call.within.has_strays:
        return False
    return np.reshape(call.within.labels < 0, (-1, *[1] * (rank - 1 - call.axes[0])))
