"""What is in a file or an array, and whether any of it is NaN."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tenfold import _core
from tenfold._arrays import TORCH, as_numpy, dtype_name, kind_of

_FLOAT8 = ("float8_e4m3fn", "float8_e5m2")


def _describe_array(x: Any) -> bytes:
    name = dtype_name(getattr(x, "dtype", ""))
    if kind_of(x) is TORCH:
        x = x.detach().view(sys.modules["torch"].uint8) if name in _FLOAT8 else x.detach()
    array = as_numpy(x)
    if name in _FLOAT8:
        return _core.describe_array(array.view(np.uint8), name)
    return _core.describe_array(array, "")


def describe(source: Any, *, match: str = "*") -> dict[str, list[dict[str, Any]]]:
    """Tell the dtype, the shape and the statistics of an array, or of each tensor in a file.

    Parameters
    ----------
    source : path or array
        A .npy, .npz or .safetensors file, the index of a sharded checkpoint, or a model.
    match : str
        Only the tensors whose names fit this pattern, such as "*.bias".

    Returns
    -------
    What `tenfold describe --json` prints: {"tensors": [...]}. Each entry has `file`, `name`,
    `dtype` and `shape`; the counts `nan`, `inf` and `zeros`; and, of the finite elements, `min`,
    `max`, `mean`, `std` and `median`. What there is none of is None.

    >>> describe([1.0, 3.0, float("nan")])["tensors"][0]["mean"]
    2.0
    """
    is_masked = isinstance(source, np.ma.MaskedArray)
    if isinstance(source, str | os.PathLike):
        Path(source).stat()  # Raises the subclass of OSError that callers expect.
        text = _core.describe_file(os.fsencode(source), match)
    else:
        text = _describe_array(source.compressed() if is_masked else source)
    found: dict[str, list[dict[str, Any]]] = json.loads(text)
    if is_masked:
        found["tensors"][0]["shape"] = list(source.shape)
    return found
