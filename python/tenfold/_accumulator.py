"""Reduces an array that comes in chunks."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, SupportsFloat, SupportsIndex

import numpy as np

from tenfold import _core, _labels
from tenfold._arrays import NUMPY, as_mask, as_numpy, kind_named, kind_of
from tenfold._calls import deliver
from tenfold._request import NO_CORRECTION, Axis, Request, as_initial, correction_of, op_name
from tenfold._state import Chunk, State

#: A handler that changes the accumulator on a timer could make a long call start over for ever.
_MOST_ATTEMPTS = 8

Indices = SupportsIndex | Iterable[SupportsIndex] | None


def _listed(indices: Indices) -> list[int] | None:
    if indices is None:
        return None
    several = isinstance(indices, Iterable) and np.ndim(indices) > 0  # type: ignore[arg-type]
    items: list[Any] = list(indices) if several else [indices]  # type: ignore[arg-type]
    if any(isinstance(each, bool) for each in items):
        raise TypeError("an integer is required, not a bool")
    return [operator.index(each) for each in items]


class _Contents(NamedTuple):
    """All of an accumulator that its chunks affect, so that one assignment replaces it."""

    state: State
    #: The module whose kind of array a result should be: that of the first chunk.
    library: str | None = None
    labels: _labels.Labels = ()


class Accumulator:
    """The state of a reduction of one array, which takes chunks and merges with others.

    The result has the bounds that hold for the whole array, whatever the chunks. It pickles, and
    any later release reads the pickle. A call that raises changes nothing, even if Ctrl-C ended
    it. Threads may share one.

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
        correction: float = NO_CORRECTION,
        ddof: float = 0,
    ) -> None:
        request = Request(
            op_name(op),
            _listed(axis),
            dtype=NUMPY.engine_dtype(dtype),
            initial=as_initial(initial),
            last=bool(last),
            correction=correction_of(correction, ddof),
        )
        self._start(_core.Accumulator(request, _listed(shape)), bool(keepdims), None)

    def _start(self, core: _core.Accumulator, keepdims: bool, library: str | None) -> None:
        self._contents = _Contents(State(core), library)
        self._keepdims = keepdims
        # Each process has a lock of its own, since the thread that held one at a fork is gone.
        self._locks: dict[int, threading.RLock] = {}

    def _change(self, changed: Callable[[_Contents], _Contents]) -> Accumulator:
        """Replaces the contents by `changed(contents)`, unless this call raises."""
        before, after = self._contents, None
        try:
            with self._locks.setdefault(os.getpid(), threading.RLock()):
                for _ in range(_MOST_ATTEMPTS):
                    before = self._contents
                    after = changed(before)
                    # The lock keeps out other threads, but not a signal handler on this one.
                    if self._contents is before:
                        self._contents = after
                        return self
            raise RuntimeError("a signal handler kept changing the accumulator during this call")
        except BaseException:
            # Ctrl-C may come after the assignment, while the lock is being released.
            if self._contents is after:
                self._contents = before
            raise

    def update(self, chunk: Any, offset: Indices = None, *, where: Any = True) -> Accumulator:
        """Takes in a chunk, and returns this accumulator.

        `offset` is the chunk's place in the whole: an index for each axis, or one for the first
        reduced axis. Without it, the chunk is appended along that axis.
        """
        mask = as_mask(_labels.aligned(where, chunk, "the mask"))
        piece = Chunk(as_numpy(chunk), _listed(offset), mask)
        library, labels = kind_of(chunk).library, _labels.labels_of(chunk)

        def updated(old: _Contents) -> _Contents:
            state, extents = old.state.updated(piece)
            shared = _labels.shared_by_chunks(labels, extents)
            return _Contents(state, old.library or library, _labels.joined(old.labels, shared))

        return self._change(updated)

    def merge(self, other: Accumulator) -> Accumulator:
        """Takes in another's chunks, and returns this accumulator. `other` is not changed.

        If they had offsets, the order of merges does not matter; otherwise they come after these.
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"can only merge an Accumulator, not {type(other).__name__}")
        if other._keepdims != self._keepdims:
            raise ValueError("cannot merge accumulators that differ in keepdims")
        theirs = other._contents
        return self._change(
            lambda old: _Contents(
                old.state.merged(theirs.state),
                old.library or theirs.library,
                _labels.joined(old.labels, theirs.labels),
            )
        )

    def result(self) -> Any:
        """The result of the chunks so far, as the first one's kind of array. More may follow."""
        state, library, _ = self._contents
        return deliver(state.read().result(self._keepdims), kind_named(library or "numpy"), None)

    def to_bytes(self) -> bytes:
        """The stored form, which every later release reads, in Python, C++ and C."""
        return self.__getstate__()[0]

    @classmethod
    def from_bytes(cls, data: bytes, *, keepdims: bool = False) -> Accumulator:
        """Reads what `to_bytes` gave. Its results are NumPy's arrays."""
        accumulator = cls.__new__(cls)
        stored = data if type(data) is bytes else bytes(memoryview(data))
        accumulator.__setstate__((stored, bool(keepdims), "numpy"))
        return accumulator

    def __getstate__(self) -> tuple[bytes, bool, str | None]:
        """The bytes begin with the format's version."""
        state, library, _ = self._contents
        return state.read().to_bytes(), self._keepdims, library

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._start(_core.Accumulator.from_bytes(state[0]), *state[1:])

    def __sizeof__(self) -> int:
        """Dask spills and places states by their size."""
        return super().__sizeof__() + self._contents.state.size()

    def __repr__(self) -> str:
        return f"<tenfold.Accumulator of {self._contents.state.op()}>"
