"""Reduces an array that comes in chunks."""

from __future__ import annotations

import importlib
import operator
import threading
from collections.abc import Iterable
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np

from tenfold import _core, _interop
from tenfold._calls import Axis, as_mask, as_number, as_numpy, correction_of

Indices = SupportsIndex | Iterable[SupportsIndex] | None


def _listed(indices: Indices) -> list[int] | None:
    if indices is None:
        return None
    several = isinstance(indices, Iterable) and np.ndim(indices) > 0  # type: ignore[arg-type]
    items: list[Any] = list(indices) if several else [indices]  # type: ignore[arg-type]
    if any(isinstance(each, bool) for each in items):
        raise TypeError("an integer is required, not a bool")
    return [operator.index(each) for each in items]


def _library_of(chunk: Any) -> str:
    """The module whose kind of array a result should be."""
    kind = _interop.kind_of(chunk)
    if isinstance(kind, _interop.ArrayApiKind):
        return str(chunk.__array_namespace__().__name__)
    return "torch" if isinstance(kind, _interop.TorchKind) else "numpy"


def _in_kind(result: Any, library: str) -> Any:
    if isinstance(result, tuple):
        return tuple(_in_kind(each, library) for each in result)
    kind = _interop.kind_of(importlib.import_module(library).empty((0,)))
    if result.dtype is _core.raw_bfloat16 and library == "numpy":
        return result.view(kind.bfloat16())[()]
    return kind.from_numpy(result)


class Accumulator:
    """The state of a reduction of one array, which takes chunks and merges with others.

    The result has the bounds that hold for the whole array, whatever the chunks. It pickles, and
    any later release reads the pickle. A call that raises changes nothing.

    Parameters
    ----------
    op : str
        Such as "mean", "argmax" or "mean_var".
    axis : int or tuple of ints, optional
        The axes to reduce; None for all of them.
    shape : tuple of ints, optional
        The whole array's. Without it, chunks stack along the lowest reduced axis.
    keepdims, dtype, initial, last, correction, ddof
        As for the op's function.
    """

    def __init__(
        self,
        op: str,
        axis: Axis = 0,
        shape: Indices = None,
        *,
        keepdims: bool = False,
        dtype: Any = None,
        initial: SupportsFloat | None = None,
        last: bool = False,
        correction: float = 0,
        ddof: float = 0,
    ) -> None:
        if not isinstance(op, str):
            raise TypeError(f"op must be a reduction's name, such as 'sum', not {op!r}")
        result_dtype = None if dtype is None else _interop.TorchKind().numpy_dtype(dtype)
        options = (bool(last), as_number(initial), correction_of(correction, ddof))
        self._start(
            _core.Accumulator(op, _listed(axis), _listed(shape), result_dtype, *options),
            bool(keepdims),
            None,
        )

    def _start(self, core: _core.Accumulator, keepdims: bool, library: str | None) -> None:
        self._core, self._keepdims, self._library = core, keepdims, library
        self._lock = threading.Lock()

    def update(self, chunk: Any, offset: Indices = None, *, where: Any = True) -> Accumulator:
        """Takes in a chunk, and returns this accumulator.

        `offset` is the chunk's place in the whole: an index for each axis, or one for the first
        reduced axis. Without it, the chunk is appended along that axis.
        """
        arguments = (as_numpy(chunk), _listed(offset), as_mask(where))
        with self._lock:
            self._core.update(*arguments, False)
            self._library = self._library or _library_of(chunk)
        return self

    def merge(self, other: Accumulator) -> Accumulator:
        """Takes in another's chunks, and returns this accumulator. `other` is not changed.

        If they had offsets, the order of merges does not matter; otherwise they come after these.
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"can only merge an Accumulator, not {type(other).__name__}")
        if other._keepdims != self._keepdims:
            raise ValueError("cannot merge accumulators that differ in keepdims")
        # Holding both locks could deadlock against a merge the other way.
        with other._lock:
            theirs = other._core.copy()
        with self._lock:
            self._core.merge(theirs)
            self._library = self._library or other._library
        return self

    def result(self) -> Any:
        """The result of the chunks so far, as the first one's kind of array. More may follow."""
        with self._lock:
            result = self._core.result(self._keepdims)
        return _in_kind(result, self._library or "numpy")

    def to_bytes(self) -> bytes:
        """The stored form, which every later release reads, in Python, C++ and C."""
        return self.__getstate__()[0]

    @classmethod
    def from_bytes(cls, data: bytes, *, keepdims: bool = False) -> Accumulator:
        """Reads what `to_bytes` gave. Its results are NumPy's arrays."""
        accumulator = cls.__new__(cls)
        accumulator.__setstate__((bytes(memoryview(data)), bool(keepdims), "numpy"))
        return accumulator

    def __getstate__(self) -> tuple[bytes, bool, str | None]:
        """The bytes begin with the format's version."""
        with self._lock:
            return self._core.to_bytes(), self._keepdims, self._library

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._start(_core.Accumulator.from_bytes(state[0]), *state[1:])

    def __sizeof__(self) -> int:
        """Dask spills and places states by their size."""
        with self._lock:
            return super().__sizeof__() + self._core.state_bytes()

    def __repr__(self) -> str:
        return f"<tenfold.Accumulator of {self._core.op()}>"
