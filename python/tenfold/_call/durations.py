"""Reads a length of time, however it is spelled, as an exact number of some unit's ticks."""

from __future__ import annotations

import datetime
import math
import re
from fractions import Fraction

import numpy as np

from tenfold._types import Array, NumPyDType

_SUBSECONDS = ("ms", "us", "ns", "ps", "fs", "as")
#: By NumPy's names for the units.
_SECONDS = {
    **{"W": Fraction(604800), "D": Fraction(86400), "h": Fraction(3600), "m": Fraction(60)},
    **{unit: Fraction(1, 1000**power) for power, unit in enumerate(("s", *_SUBSECONDS))},
}
_MONTHS = {"Y": Fraction(12), "M": Fraction(1)}
_SPELLINGS = {
    "W": "W w week weeks",
    "D": "D d day days",
    "h": "h H hr hour hours",
    "m": "min m T minute minutes",
    "s": "s S sec second seconds",
    "ms": "ms millisecond milliseconds",
    "us": "us \u00b5s \u03bcs microsecond microseconds",
    "ns": "ns nanosecond nanoseconds",
}
_UNITS = {name: unit for unit, names in _SPELLINGS.items() for name in names.split()}
_TERM = re.compile(r"\s*(?:(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})\s*)?([^\W\d]+)\s*")


def is_duration(value: object) -> bool:
    """pandas' offsets have a name that spells them."""
    is_known = isinstance(value, str | datetime.timedelta | np.timedelta64)
    return is_known or hasattr(value, "freqstr")


def _seconds_in_text(text: str) -> Fraction:
    total, end = Fraction(), 0
    while (term := _TERM.match(text, end)) and term[2] in _UNITS and (term[1] or not end):
        total, end = total + Fraction(term[1] or 1) * _SECONDS[_UNITS[term[2]]], term.end()
    if not 0 < end == len(text):
        raise ValueError(
            f'{text[:40]!r} is no fixed length of time, such as "5min" or "1h30min". The units are '
            "W, D, h, min, s, ms, us and ns"
        )
    return total


def _seconds_in(duration: Array) -> Fraction:
    if isinstance(duration, datetime.timedelta):
        # Only pandas' own subclass has nanoseconds.
        rest = getattr(duration, "nanoseconds", 0) * _SECONDS["ns"]
        whole = duration.days * _SECONDS["D"] + duration.seconds
        return Fraction(whole + duration.microseconds * _SECONDS["us"] + rest)
    if not isinstance(duration, np.timedelta64):
        return _seconds_in_text(str(getattr(duration, "freqstr", duration)))
    unit, count = np.datetime_data(duration.dtype)
    if unit not in _SECONDS or np.isnat(duration):
        raise ValueError(f"{duration!r} is no fixed length of time")
    return int(duration.astype(np.int64)) * count * _SECONDS[unit]


def ticks_in(duration: Array, dtype: NumPyDType) -> Fraction:
    """Times in months or years take a duration in one of those."""
    unit, count = np.datetime_data(dtype)
    if unit in _SECONDS:
        return _seconds_in(duration) / (count * _SECONDS[unit])
    own, each = np.datetime_data(getattr(duration, "dtype", "m8"))
    if unit not in _MONTHS or own not in _MONTHS:
        raise TypeError(f"keys of {dtype} take a numpy.timedelta64 of months or years")
    return int(duration.astype(np.int64)) * each * _MONTHS[own] / (count * _MONTHS[unit])


def as_width(ticks: Fraction) -> int | float:
    """Whole ticks are kept exact. Between two, any width holds the same keys."""
    is_exact = ticks.denominator == 1 or ticks > 2**51
    return min(math.ceil(ticks), 2**64 - 1) if is_exact else math.floor(ticks) + 0.5
