"""What is in a file or an array, and whether any of it is NaN."""

from __future__ import annotations

import json
import math
import os
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tenfold import _core
from tenfold._arrays import TORCH, as_masked, dtype_name, is_masked, kind_of
from tenfold._arrays.meaning import is_instance
from tenfold._types import Array, NumPyArray

Source: TypeAlias = "str | os.PathLike[str] | Mapping[str, Array] | Array"

#: The 8-bit floats that only `describe` reads. The extension is given their bytes.
_SMALL_FLOATS = ("float8_e8m0fnu", "float8_e4m3fnuz", "float8_e5m2fnuz")


class _Loaded(NamedTuple):
    dtype: str
    shape: list[int]
    #: None if Tenfold cannot read it.
    elements: NumPyArray | None = None
    #: It is no array and holds none, so a check misses nothing by passing over it.
    is_note: bool = False


_Named: TypeAlias = tuple[str, Callable[[], _Loaded]]


def _read(x: Array) -> _Loaded:
    is_torch = kind_of(x) is TORCH
    x = x.detach() if is_torch else x
    name = dtype_name(getattr(x, "dtype", ""))
    is_small = name in _SMALL_FLOATS
    array = as_masked(
        x.view(sys.modules["torch"].uint8 if is_torch else np.uint8) if is_small else x
    )
    elements = array
    if is_masked(array):
        elements = array.compressed() if np.ma.is_masked(array) else array.data
    return _Loaded(name if is_small else _core.check_dtype(elements), list(array.shape), elements)


def _listing_of(x: Array) -> _Loaded:
    if hasattr(x, "dtype") and hasattr(x, "shape"):
        return _Loaded(dtype_name(x.dtype), list(x.shape))
    return _Loaded(type(x).__name__, [], is_note=_is_plain(x))


def _is_plain(x: object) -> bool:
    """Whether it is surely no more than a setting or a counter, with nothing that is not finite."""
    if isinstance(x, Mapping | list | tuple | set):
        return all(map(_is_plain, x.values() if isinstance(x, Mapping) else x))
    if isinstance(x, types.SimpleNamespace) or is_instance(x, "argparse", "Namespace"):
        return _is_plain(vars(x))
    if isinstance(x, float):
        return math.isfinite(x)
    if is_instance(x, "torch", "dtype") or is_instance(x, "torch", "device"):
        return True
    return x is None or isinstance(x, str | bytes | int | os.PathLike | type | np.dtype)


def _holds_arrays(x: object) -> bool:
    if isinstance(x, Mapping | list | tuple):
        return any(map(_holds_arrays, x.values() if isinstance(x, Mapping) else x))
    return getattr(x, "ndim", 0) > 0


def _read_alone(x: Array) -> _Loaded:
    """As in a file, an array of a dtype that Tenfold lacks is listed without its statistics."""
    try:
        return _read(x)
    except TypeError as error:
        if "does not support" not in str(error):
            raise
    if not hasattr(x, "dtype"):
        raise TypeError(f"describe takes a path, an array or a mapping, not a {type(x).__name__}")
    return _listing_of(x)


def _read_value(source: Mapping[Any, Array], key: object) -> _Loaded:
    x = source[key]
    try:
        return _read(x)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return _listing_of(x)


def _values_of(source: Mapping[Any, Array], prefix: str = "") -> Iterator[_Named]:
    for key in source:
        # Another kind of mapping, such as an open .npz, may read a value when asked for it.
        value = source[key] if isinstance(source, dict) else None
        if isinstance(value, list | tuple) and _holds_arrays(value):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            yield from _values_of(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", partial(_read_value, source, key)


def _for_extension(source: Source) -> bytes | list[tuple[str, Callable[[], object]]]:
    if isinstance(source, str | os.PathLike):
        Path(source).stat()  # Raises the subclass of OSError that callers expect.
        return os.fsencode(source)
    if isinstance(source, Mapping):
        try:
            return [*_values_of(source)]
        except RecursionError:
            raise ValueError("the mapping holds itself, or is nested too deeply") from None
    if isinstance(source, list | tuple) and any(isinstance(x, str | os.PathLike) for x in source):
        raise TypeError("describe takes one path at a time: call it for each")
    return [("", partial(_read_alone, source))]


def describe(
    source: Source, *, match: str = "*", check: bool = False, against: Source | None = None
) -> dict[str, list[Any]]:
    """Tell the dtype, the shape and the statistics of an array, or of each tensor in a file.

    Parameters
    ----------
    source : path, array or mapping
        A .npy, .npz or .safetensors file, the index or the folder of a checkpoint, or a model; or
        an array; or arrays by name, such as a PyTorch `state_dict()`. The keys of nested dicts,
        and the places in lists of arrays, are joined with dots.
    match : str
        Only the tensors whose names fit this pattern, such as "*.bias". It is an error if none
        does. A single array is always described.
    check : bool
        Raise ValueError if a tensor has a NaN or an infinity, or cannot be read.
    against : path, array or mapping, optional
        Another checkpoint. Each tensor that both have gets `max_abs_diff` and `relative_l2`, and
        the lists `only_here` and `only_in_other` name the rest.

    Returns
    -------
    What `tenfold describe --json` prints: {"tensors": [...]}. Each entry has `file`, `name`,
    `dtype` and `shape`; the counts `nan`, `inf` and `zeros`; and, of the finite elements, `min`,
    `max`, `mean`, `std` and `median`. What there is none of is None.

    >>> describe([1.0, 3.0, float("nan")])["tensors"][0]["mean"]
    2.0
    """
    if not isinstance(match, str):
        raise TypeError(f"match must be a str, such as '*.bias', not {match!r}")
    other = None if against is None else _for_extension(against)
    report: dict[str, list[Any]] = json.loads(
        _core.describe_tensors(_for_extension(source), other, match, bool(check))
    )
    return report
