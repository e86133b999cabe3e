"""The kinds of array that Tenfold takes. Each has one adapter, a subclass of `Kind`.

No library is imported here: if one of its arrays has been made, it is already in `sys.modules`.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold._arrays.cupy import CuPyKind
from tenfold._arrays.dlpack import ArrayApiKind, DLPackKind
from tenfold._arrays.jax import JaxKind
from tenfold._arrays.kind import (
    Kind,
    dtype_name,
    is_float8,
    is_instance,
    numpy_dtype,
    read_as,
    stands_for,
)
from tenfold._arrays.pandas import PandasKind
from tenfold._arrays.torch import TorchKind

__all__ = [
    "NUMPY",
    "PANDAS",
    "TORCH",
    "Kind",
    "as_mask",
    "as_numpy",
    "broadcast",
    "dtype_name",
    "is_float8",
    "is_instance",
    "is_lazy",
    "is_masked",
    "kind_named",
    "kind_of",
    "numpy_dtype",
    "permuted",
    "read_as",
    "stands_for",
]

_FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, range)


class SequenceKind(Kind):
    """Lists and the like, in which `numpy.asarray` would read arrays without our checks."""

    def to_numpy(self, x: Any) -> NDArray[Any]:
        return np.asarray(_with_items_read(x))


def _with_items_read(items: Any) -> Any:
    """Replaces the tensors in a nested sequence by views, and refuses its masked arrays."""
    suspects = tuple(
        getattr(sys.modules[module], name)
        for module, name in (("numpy.ma", "MaskedArray"), ("torch", "Tensor"))
        if sys.modules.get(module)
    )
    if isinstance(items, suspects):
        return NUMPY.from_numpy(as_numpy(items))
    if not suspects or not isinstance(items, Sequence) or isinstance(items, _FLAT_SEQUENCES):
        return items
    if any(issubclass(each, (Sequence, *suspects)) for each in set(map(type, items))):
        return [_with_items_read(item) for item in items]
    return items


NUMPY, PANDAS, TORCH = Kind(), PandasKind(), TorchKind()
_SEQUENCE, _DLPACK = SequenceKind(), DLPackKind()
_LIBRARIES = (
    ("torch", "Tensor", TORCH),
    ("jax", "Array", JaxKind()),
    ("cupy", "ndarray", CuPyKind()),
    ("pandas", "Series", PANDAS),
    ("pandas", "DataFrame", PANDAS),
)


def kind_of(x: object) -> Kind:
    # This comes first because a NumPy array over CUDA's managed memory reports a GPU to DLPack.
    if isinstance(x, (np.ndarray, np.generic)):
        return NUMPY
    for module, name, kind in _LIBRARIES:
        if is_instance(x, module, name):
            return kind
    if hasattr(x, "__dlpack__") and hasattr(x, "__array_namespace__"):
        return ArrayApiKind(x.__array_namespace__())
    if hasattr(x, "__dlpack__") or hasattr(x, "__dlpack_device__"):
        return _DLPACK
    return _SEQUENCE if isinstance(x, Sequence) else NUMPY


def kind_named(library: str) -> Kind:
    """The kind whose `library` this is. It imports the library, whose name a pickle may hold."""
    return kind_of(importlib.import_module(library).empty((0,)))


def is_lazy(x: object) -> bool:
    return is_instance(x, "dask.array", "Array")


def is_masked(x: object) -> bool:
    return x is not None and type(x) is not np.ndarray and is_instance(x, "numpy.ma", "MaskedArray")


def permuted(array: Any, order: list[int]) -> Any:
    return array.permute(order) if kind_of(array) is TORCH else array.transpose(order)


def broadcast(array: Any, shape: tuple[int, ...]) -> Any:
    if tuple(array.shape) == tuple(shape):
        return array
    return array.expand(shape) if kind_of(array) is TORCH else np.broadcast_to(array, shape)


def _refuse_lazy(x: Any) -> None:
    if is_lazy(x):
        raise TypeError(
            "a Dask array is taken here only beside an input that is one too: compute() it, or "
            "make the input lazy with dask.array.from_array"
        )


def as_numpy(x: Any) -> NDArray[Any]:
    _refuse_lazy(x)
    return kind_of(x).to_numpy(x)


def as_mask(where: Any) -> NDArray[Any] | None:
    if where is None or where is True:
        return None
    if is_masked(where):
        raise TypeError(
            "where cannot be a masked array: where.filled(False) leaves out its masked places"
        )
    _refuse_lazy(where)
    mask = kind_of(where).to_mask(where)
    # As in NumPy, a list may hold any truth values, but an array must be of bools.
    if mask.dtype != bool and not isinstance(where, (list, tuple)):
        raise TypeError(f"a mask must be bool, not {mask.dtype}")
    return mask.astype(bool, copy=False)
