"""What is in a file or an array, and whether any of it is NaN."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from tenfold import _core
from tenfold._arrays import TORCH, as_masked, dtype_name, is_masked, kind_of
from tenfold._types import Array

#: What the extension's JSON says of one tensor.
_Entry: TypeAlias = dict[str, Any]


def _entry_of(x: Array, name: str | None) -> _Entry:
    array = as_masked(x.detach() if kind_of(x) is TORCH else x)
    if is_masked(array):
        return _entry_of(array.compressed(), name) | {"shape": list(array.shape)}
    entry: _Entry = json.loads(_core.describe_array(array))["tensors"][0]
    return entry | {"name": name}


def _entry_or_listing(x: Array, name: str | None) -> _Entry:
    """As in a file, what Tenfold cannot read is listed without its statistics."""
    try:
        return _entry_of(x, name)
    except TypeError as error:
        if "does not support" not in str(error):
            raise
    if hasattr(x, "dtype"):
        known = {"dtype": dtype_name(x.dtype), "shape": list(x.shape)}
    elif name is not None:
        known = {"dtype": type(x).__name__, "shape": []}
    else:
        raise TypeError(f"describe takes a path, an array or a mapping, not a {type(x).__name__}")
    return dict.fromkeys(_entry_of(0, name)) | {"name": name} | known


def _matching(
    source: Mapping[str, Array], match: str, prefix: str = ""
) -> Iterator[tuple[str, Array]]:
    for key in source:
        name = f"{prefix}{key}"
        # Another kind of mapping, such as an open .npz, may read a value when asked for it.
        if isinstance(source, dict) and isinstance(source[key], Mapping):
            yield from _matching(source[key], match, f"{name}.")
        elif _core.name_matches(name, match):
            yield name, source[key]


def describe(
    source: str | os.PathLike[str] | Mapping[str, Array] | Array, *, match: str = "*"
) -> dict[str, list[_Entry]]:
    """Tell the dtype, the shape and the statistics of an array, or of each tensor in a file.

    Parameters
    ----------
    source : path, array or mapping
        A .npy, .npz or .safetensors file, the index of a sharded checkpoint, or a model; or an
        array; or arrays by name, such as a PyTorch `state_dict()`. The keys of nested dicts
        are joined with dots.
    match : str
        Only the tensors whose names fit this pattern, such as "*.bias". A single array is always
        described.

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
    if isinstance(source, str | os.PathLike):
        Path(source).stat()  # Raises the subclass of OSError that callers expect.
        text = _core.describe_file(os.fsencode(source), match)
        return {"tensors": json.loads(text)["tensors"]}
    if isinstance(source, Mapping):
        return {"tensors": [_entry_or_listing(x, name) for name, x in _matching(source, match)]}
    if isinstance(source, list | tuple) and any(isinstance(x, str | os.PathLike) for x in source):
        raise TypeError("describe takes one path at a time: call it for each")
    return {"tensors": [_entry_or_listing(source, None)]}
