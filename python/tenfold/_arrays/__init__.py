"""The kinds of array that Tenfold takes. Each has one adapter, a subclass of `Kind`.

No library is imported here: if one of its arrays has been made, it is already in `sys.modules`.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence

import numpy as np

from tenfold._arrays.arrow import ArrowData, ArrowKind
from tenfold._arrays.cupy import CuPyKind
from tenfold._arrays.dlpack import ArrayApiKind, DLPackKind
from tenfold._arrays.jax import JaxKind
from tenfold._arrays.kind import Kind, dtype_name, is_float8, numpy_dtype, read_as, stands_for
from tenfold._arrays.meaning import (
    check_arithmetic,
    has_masked_chunks,
    has_named_dims,
    is_instance,
    is_labelled,
    is_lazy,
    is_masked,
    is_of_pandas,
    is_of_xarray,
    values_and_mask,
    without_mask,
)
from tenfold._arrays.pandas import PandasKind
from tenfold._arrays.torch import TorchKind
from tenfold._types import Array, NumPyArray

__all__ = [
    "ARROW",
    "NUMPY",
    "PANDAS",
    "TORCH",
    "Kind",
    "as_labels",
    "as_mask",
    "as_masked",
    "as_numpy",
    "broadcast",
    "check_arithmetic",
    "dtype_name",
    "has_masked_chunks",
    "has_named_dims",
    "is_float8",
    "is_instance",
    "is_labelled",
    "is_lazy",
    "is_masked",
    "is_of_pandas",
    "is_of_xarray",
    "kind_named",
    "kind_of",
    "numpy_dtype",
    "permuted",
    "read_as",
    "stands_for",
]

_FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, range)
_SCALARS = (int, float, complex, str, bytes, np.generic, type(None))


class NumPyKind(Kind):
    """NumPy's arrays, and whatever has `__array__`. Only these can bring a mask."""

    def to_masked(self, x: Array) -> Array:
        return values_and_mask(x)

    def to_mask(self, where: Array) -> NumPyArray:
        return without_mask(
            where,
            "where cannot be a masked array: where.filled(False) leaves out its masked places",
        )


class SequenceKind(Kind):
    """Lists and the like, in which `numpy.asarray` would read arrays without our checks."""

    def to_numpy(self, x: Array) -> NumPyArray:
        return np.asarray(_with_items_read(x))


def _with_items_read(items: Array) -> Array:
    """Reads each array in a nested sequence as it would be read alone."""
    if type(items) not in (list, tuple):
        if type(items) is np.ndarray or isinstance(items, _SCALARS + _FLAT_SEQUENCES):
            return items
        if (kind := kind_of(items)) is not _SEQUENCE:
            array = NUMPY.from_numpy(kind.to_numpy(items))
            # NumPy would keep an array of one object as an array.
            return array[()] if array.dtype == object else array
        check_arithmetic(items)
    if all(each is np.ndarray or issubclass(each, _SCALARS) for each in set(map(type, items))):
        return items
    return [_with_items_read(item) for item in items]


ARROW, NUMPY, PANDAS, TORCH = ArrowKind(), NumPyKind(), PandasKind(), TorchKind()
_SEQUENCE, _DLPACK = SequenceKind(), DLPackKind()
_LIBRARIES = (
    ("torch", "Tensor", TORCH),
    ("jax", "Array", JaxKind()),
    ("cupy", "ndarray", CuPyKind()),
    # These offer Arrow's interface too, but as a table with their coordinates.
    ("xarray", "DataArray", NUMPY),
    ("xarray", "Dataset", NUMPY),
    ("pandas", "Series", PANDAS),
    ("pandas", "DataFrame", PANDAS),
    ("pandas", "Index", PANDAS),
    ("pandas.api.extensions", "ExtensionArray", PANDAS),
)
#: Those that have been seen. Polars is slow to say that it lacks an attribute.
_ARROW_CLASSES: set[type] = {ArrowData}


def kind_of(x: object) -> Kind:
    # This comes first because a NumPy array over CUDA's managed memory reports a GPU to DLPack.
    if isinstance(x, (np.ndarray, np.generic)):
        return NUMPY
    if type(x) in _ARROW_CLASSES:
        return ARROW
    for module, name, kind in _LIBRARIES:
        if is_instance(x, module, name):
            return kind
    # DLPack has no place for nulls, so Arrow's interface comes first.
    if any(hasattr(type(x), f"__arrow_c_{each}__") for each in ("array", "stream")):
        _ARROW_CLASSES.add(type(x))
        return ARROW
    if hasattr(x, "__dlpack__") and hasattr(x, "__array_namespace__"):
        return ArrayApiKind(x.__array_namespace__())
    if hasattr(x, "__dlpack__") or hasattr(x, "__dlpack_device__"):
        return _DLPACK
    return _SEQUENCE if isinstance(x, Sequence) and not hasattr(x, "__array__") else NUMPY


def kind_named(library: str) -> Kind:
    """The kind whose `library` this is. It imports the library, whose name a pickle may hold."""
    return kind_of(importlib.import_module(library).empty((0,)))


def permuted(array: Array, order: list[int]) -> Array:
    return array.permute(order) if kind_of(array) is TORCH else array.transpose(order)


def broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    if tuple(array.shape) == tuple(shape):
        return array
    if is_masked(array) or has_masked_chunks(array):
        # `broadcast_to` would drop the mask.
        ma = sys.modules["dask.array"].ma if is_lazy(array) else np.ma
        parts = (ma.getdata(array), ma.getmaskarray(array))
        return ma.masked_array(*(np.broadcast_to(each, shape) for each in parts))
    return array.expand(shape) if kind_of(array) is TORCH else np.broadcast_to(array, shape)


def _refuse_lazy(x: Array) -> None:
    if is_lazy(x):
        raise TypeError(
            "a Dask array is taken here only beside an input that is one too: compute() it, or "
            "make the input lazy with dask.array.from_array"
        )


def as_numpy(x: Array) -> NumPyArray:
    _refuse_lazy(x)
    return kind_of(x).to_numpy(x)


def as_masked(x: Array) -> Array:
    """Like `as_numpy`, but what has a mask gives a masked array."""
    _refuse_lazy(x)
    return kind_of(x).to_masked(x)


def as_labels(labels: Array) -> NumPyArray:
    _refuse_lazy(labels)
    return kind_of(labels).to_labels(labels)


def as_mask(where: Array) -> NumPyArray | None:
    if where is None or where is True:
        return None
    _refuse_lazy(where)
    mask = kind_of(where).to_mask(where)
    # As in NumPy, a list may hold any truth values, but an array must be of bools.
    if mask.dtype != bool and not isinstance(where, (list, tuple)):
        raise TypeError(f"a mask must be bool, not {mask.dtype}")
    return mask.astype(bool, copy=False)
