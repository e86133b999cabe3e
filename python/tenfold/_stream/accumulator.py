"""Reduces an array that comes in chunks."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple, SupportsFloat, SupportsIndex

import numpy as np

from tenfold import _core
from tenfold._adapters.arrow.arguments import beside_a_table
from tenfold._adapters.labelled import labels as labelling
from tenfold._arrays import ARROW, NUMPY, as_mask, as_numpy, kind_named, kind_of
from tenfold._arrays.arrow import ArrowData, read_arrow
from tenfold._call import operands as laying
from tenfold._call.arguments import NO_CORRECTION, as_count, as_initial, correction_for
from tenfold._call.bins import check_room_for, edges_for
from tenfold._call.call import Call, Request, with_names
from tenfold._call.dispatch import deliver
from tenfold._call.engine import check_mixed_signs
from tenfold._call.ops import OPS, Op, op_named
from tenfold._stream.state import Chunk, State
from tenfold._types import Array, Axis, DTypeLike

#: A handler that changes the accumulator on a timer could make a long call start over for ever.
_MOST_ATTEMPTS = 8

Indices = SupportsIndex | Iterable[SupportsIndex] | None


def _listed(indices: Indices) -> list[int] | None:
    if indices is None:
        return None
    several = isinstance(indices, Iterable) and np.ndim(indices) > 0  # type: ignore[arg-type]
    items: list[SupportsIndex] = list(indices) if several else [indices]  # type: ignore[arg-type, list-item]
    if any(isinstance(each, bool) for each in items):
        raise TypeError("an integer is required, not a bool")
    return [operator.index(each) for each in items]


def _bins_of(op: Op, bins: Array, limits: tuple[float, float] | None) -> Array:
    if op.family != "histogram":
        if bins is not None or limits is not None:
            raise TypeError(f"{op.name} takes no bins= or range=")
        return None
    if op.name == "bincount":
        if limits is not None:
            raise TypeError("bincount takes no range=")
        return check_room_for(as_count(bins, "the number of bins"))
    if isinstance(bins, str) or (limits is None and np.ndim(bins) == 0):
        raise ValueError("chunks must share their bins: give the edges, or a number and a range")
    return edges_for(np.empty(0), 10 if bins is None else bins, limits)


class _Contents(NamedTuple):
    """All of an accumulator that its chunks affect, so that one assignment replaces it."""

    state: State
    #: The module whose kind of array a result should be: that of the first chunk.
    library: str | None = None
    labels: labelling.Labels = ()


class Accumulator:
    """The state of a reduction, which takes chunks and merges with others.

    The result has the bounds that hold for the whole array, whatever the chunks. It pickles, and
    any later release reads the pickle. A call that raises changes nothing, even if Ctrl-C ended it.
    Threads may share one.

    >>> Accumulator("mean", axis=0).update([[1, 2]]).update([[3, 6]]).result()
    array([2., 4.])

    Parameters
    ----------
    op : str
        The name of the reduction, such as "mean", "argmax" or "mean_var".
    axis : int or tuple of ints, optional
        The axes to reduce; None for all of them.
    shape : tuple of ints, optional
        The whole array's shape. Without it, chunks stack along the lowest reduced axis.
    keepdims, dtype, initial, last, correction, ddof, bias, fisher
        As for the op's function.
    bins, range
        For "histogram": the edges, or the number of bins and their range, which give edges of
        float64. For "bincount": the number of bins.
    """

    def __init__(
        self,
        op: str,
        axis: Axis = 0,
        shape: Indices = None,
        *,
        keepdims: bool = False,
        dtype: DTypeLike = None,
        initial: SupportsFloat | None = None,
        last: bool = False,
        correction: float = NO_CORRECTION,
        ddof: float = NO_CORRECTION,
        bias: bool = True,
        fisher: bool = True,
        bins: Array = None,
        range: tuple[float, float] | None = None,
    ) -> None:
        row = op_named(op)
        request = Request(
            row.name,
            _listed(axis),
            dtype=NUMPY.engine_dtype(dtype),
            initial=as_initial(initial),
            last=bool(last),
            correction=correction_for(row, correction, ddof),
            unbiased=not bias,
            pearson=not fisher,
            bins=_bins_of(row, bins, range),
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

    def _request(self) -> Request:
        """Just the op and the axes, which decide where other operands lie."""
        op, axes = self._contents.state.op(), self._contents.state.listed_axes()
        return Request(op, axes[0] if len(axes) == 1 else tuple(axes) or None)

    def _beside_a_table(self, chunk: ArrowData, *operands: Array) -> tuple[Array, ...]:
        if not chunk.is_table:
            return operands
        call = Call(self._request(), chunk)
        named = zip(("where", "other", call.field_of_weights), operands, strict=True)
        return tuple(beside_a_table(call, chunk, name, each) for name, each in named)

    def _beside(self, chunk: Array, other: Array, weights: Array) -> tuple[Array, Array]:
        """One with fewer axes than the chunk lies where it would in the op's own function."""
        row = OPS[self._contents.state.op()]
        if (other is None) == (row.second == "partner"):
            raise TypeError(f"{row.name} {'needs' if other is None else 'takes no'} other=")
        if row.second == "weights" if weights is None else "weights" not in row.options:
            raise TypeError(f"{row.name} {'needs' if weights is None else 'takes no'} weights=")
        if other is None and weights is None:
            return None, None
        shape, axes = np.shape(chunk), self._contents.state.listed_axes()
        call = Call(self._request(), np.broadcast_to(False, shape), other=other)
        call = call.having({call.field_of_weights: weights})
        given = {
            name: as_numpy(labelling.aligned(each, chunk, call.role_of(name)))
            for name, each in call.operands().items()
        }
        ranks = [each.ndim for each in given.values()]
        if axes and max(ranks) == len(shape) and any(0 < rank < len(shape) for rank in ranks):
            return laying.by_shapes(call.having(given)).beside_a_chunk()
        return call.having(given).beside_a_chunk()

    def update(
        self,
        chunk: Array,
        offset: Indices = None,
        *,
        where: Array = True,
        other: Array = None,
        weights: Array = None,
    ) -> Accumulator:
        """Take in a chunk, and return this accumulator.

        >>> int(Accumulator("argmax").update([5, 9], offset=100).result())
        101

        Parameters
        ----------
        chunk : array
            A part of the whole array, with the same number of axes.
        offset : int or tuple of ints, optional
            The chunk's place in the whole: an index for each axis, or one for the first reduced
            axis. Without it, the chunk is appended along that axis.
        where : array of bool, optional
            Only elements where it is true count. It broadcasts to the chunk.
        other, weights : array, optional
            The same part of the second operand, or of the weights. It broadcasts to the chunk.
        """
        if kind_of(chunk) is ARROW:
            chunk = read_arrow(chunk)
            where, other, weights = self._beside_a_table(chunk, where, other, weights)
        mask = as_mask(labelling.aligned(where, chunk, "the mask"))
        piece = Chunk(as_numpy(chunk), _listed(offset), mask, *self._beside(chunk, other, weights))
        if other is not None and piece.other is not None:
            check_mixed_signs(self._contents.state.op(), piece.values, piece.other)
        library, labels = kind_of(chunk).library, labelling.labels_of(chunk)

        def updated(old: _Contents) -> _Contents:
            state, extents = old.state.updated(piece)
            shared = labelling.shared_by_chunks(labels, extents)
            return _Contents(state, old.library or library, labelling.joined(old.labels, shared))

        return self._change(updated)

    def merge(self, other: Accumulator) -> Accumulator:
        """Take in another accumulator's chunks, and return this one.

        If those chunks had offsets, the order of merges does not matter. Otherwise they come after
        this accumulator's own.

        >>> first, second = Accumulator("sum").update([1, 2]), Accumulator("sum").update([4])
        >>> int(first.merge(second).result())
        7

        Parameters
        ----------
        other : Accumulator
            One with the same op, axes, shape, dtype and options. It is not changed.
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
                labelling.joined(old.labels, theirs.labels),
            )
        )

    def result(self) -> Array:
        """Give the result so far, as the first chunk's kind of array. More chunks may follow.

        >>> Accumulator("max").update([[1, 8], [3, 6]]).result()
        array([3, 8])
        """
        state, library, _ = self._contents
        core, kind = state.read(), kind_named(library or "numpy")
        found = core.result(self._keepdims, False)
        if edges := core.edges():
            found = (
                found,
                np.array(
                    edges,
                    np.uint64
                    if min(edges) >= 0 and type(edges[-1]) is int and edges[-1] >= 2**63
                    else None,
                ),
            )
        return with_names(OPS[core.op()], deliver(found, kind, None))

    def to_bytes(self) -> bytes:
        """Give the stored form, which every later release reads, in Python, C++ and C.

        >>> Accumulator("sum").update([1, 2]).to_bytes()[:8]
        b'TENFOLDA'
        """
        return self.__getstate__()[0]

    @classmethod
    def from_bytes(cls, data: bytes, *, keepdims: bool = False) -> Accumulator:
        """Make an accumulator from its stored form. Its results are NumPy's arrays.

        >>> stored = Accumulator("sum").update([1, 2]).to_bytes()
        >>> int(Accumulator.from_bytes(stored).update([4]).result())
        7

        Parameters
        ----------
        data : bytes
            What `to_bytes` gave.
        keepdims : bool
            Keep the reduced axes, with extent 1. The stored form does not record this.
        """
        accumulator = cls.__new__(cls)
        stored = data if type(data) is bytes else bytes(memoryview(data))
        accumulator.__setstate__((stored, bool(keepdims), "numpy"))
        return accumulator

    def __getstate__(self) -> tuple[bytes, bool, str | None]:
        """The bytes begin with the format's version."""
        state, library, _ = self._contents
        return state.read().to_bytes(), self._keepdims, library

    def __setstate__(self, state: tuple[bytes, bool, str | None]) -> None:
        self._start(_core.Accumulator.from_bytes(state[0]), *state[1:])

    def __sizeof__(self) -> int:
        """Dask spills and places states by their size."""
        return super().__sizeof__() + self._contents.state.size()

    def __repr__(self) -> str:
        return f"<tenfold.Accumulator of {self._contents.state.op()}>"
