"""Groups and segments of Dask arrays, reduced in a tree for each chunk of the result.

A task keeps states only for the groups that its inputs hold. Quantiles have no state, so the
elements of their groups are brought together instead.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import dask
import numpy as np
from dask.task_spec import List, Task, TaskRef

from tenfold import _core
from tenfold._adapters.dask.cohorts import Box, Cohort, Share, distinct_groups, segments_in
from tenfold._adapters.dask.graph import Graph, Index, Job
from tenfold._arrays import as_numpy
from tenfold._types import Array, NumPyArray

#: A share with at most this many bytes for each group is no larger than its states would be. It
#: goes to the merge as it is, so that one set of states takes in several such shares.
_SHALLOW_BYTES = 32
_FAN_IN = 8
_STATES_IN_A_SLAB = 1 << 15


class _Piece(NamedTuple):
    """A share's elements."""

    #: Those that `Job.evaluate` takes.
    blocks: list[Array]
    #: Its labels; None for segments.
    labels: Array
    #: Its places along the first labelled axis.
    places: slice


class _States:
    """The unrounded results of some pieces."""

    def __init__(self, groups: NumPyArray, states: list[bytes], empty: _Piece) -> None:
        #: There are states for each slab.
        self.groups, self.states = groups, states
        #: It has no elements, and tells the shapes and the dtypes.
        self.empty = empty

    def __sizeof__(self) -> int:
        """Dask spills and places its tasks' results by their size."""
        return super().__sizeof__() + self.groups.nbytes + sum(map(len, self.states))


def _sliced(job: Job, blocks: list[Array], part: slice) -> list[Array]:
    """A mask or weights of extent 1 are left to broadcast."""
    axis, length = job.axes[0], blocks[0].shape[job.axes[0]]
    arrays = [None if each is None else as_numpy(each) for each in blocks]
    return [a if a is None or a.shape[axis] != length else a[job.along(part)] for a in arrays]


def _piece(job: Job, blocks: list[Array], start: int, box: Box) -> _Piece:
    *own, labels = _sliced(job, blocks, slice(box[0].start - start, box[0].stop - start))
    if labels is not None:
        labels = labels[tuple(slice(None) if i in job.axes else 0 for i in range(labels.ndim))]
        if labels.size and (largest := labels.max()) >= (job.sets.size or 0):
            raise ValueError(f"a label is {largest}, but size is {job.sets.size}")
    elif job.sets.kind == "groups":
        labels = job.call.labels[box]
    return _Piece(own, labels, box[0])


def _emptied(job: Job, piece: _Piece) -> _Piece:
    def emptied(block: Array) -> Array:
        return None if block is None else as_numpy(block)[job.along(slice(0))].copy()

    labels = None if piece.labels is None else piece.labels[:0].copy()
    return _Piece([*map(emptied, piece.blocks)], labels, slice(0, 0))


def _groups_in(job: Job, item: _Piece | _States, wanted: range) -> NumPyArray:
    if isinstance(item, _States):
        return item.groups
    if item.labels is not None:
        return distinct_groups(item.labels, wanted)
    own = segments_in(job.call.labels, item.places)
    return np.arange(max(own.start, wanted.start), min(own.stop, wanted.stop))


def _renumbered(job: Job, piece: _Piece, groups: NumPyArray) -> Array:
    """The piece's labels or offsets, for a call that has just these groups."""
    if piece.labels is None:
        first = groups[0] if len(groups) else 0
        offsets = job.call.labels[first : first + len(groups) + 1]
        return np.clip(offsets, piece.places.start, piece.places.stop) - piece.places.start
    labels = piece.labels.astype(np.int64)
    if len(groups) == 0:
        return np.full(labels.shape, -1)
    is_range = groups[-1] - groups[0] == len(groups) - 1
    numbers = labels - groups[0] if is_range else np.searchsorted(groups, labels)
    return np.where((labels >= groups[0]) & (labels <= groups[-1]), numbers, -1)


def _joined(job: Job, pieces: list[_Piece]) -> list[Array]:
    """Their blocks, laid end to end."""

    def joined(place: int) -> Array:
        if pieces[0].blocks[place] is None:
            return None
        parts = [np.broadcast_to(each.blocks[place], each.blocks[0].shape) for each in pieces]
        return np.concatenate(parts, job.axes[0])

    return pieces[0].blocks if len(pieces) == 1 else [*map(joined, range(4))]


def _slabs(job: Job, shape: tuple[int, ...], wanted: range) -> tuple[int, list[slice]]:
    """Chooses a kept axis, and cuts it into slices whose states fit in the cache.

    Every task of one merge tree gets the same slices.
    """
    kept = [axis for axis in range(len(shape)) if axis not in job.axes]
    axis = next((each for each in kept if shape[each] > 1), None)
    if axis is None:
        return 0, [slice(None)]
    states = len(wanted) * math.prod(shape[each] for each in kept)
    step = max(1, shape[axis] * _STATES_IN_A_SLAB // max(states, 1))
    return axis, [slice(first, first + step) for first in range(0, shape[axis], step)]


def _in_slab(piece: _Piece, axis: int, slab: slice) -> _Piece:
    where = (*[slice(None)] * axis, slab)
    own = (each if each is None or each.shape[axis] == 1 else each[where] for each in piece.blocks)
    return piece._replace(blocks=list(own))


def _fold(job: Job, wanted: range, is_last: bool, items: list[_Piece | _States]) -> Array:
    """The states of the items' groups within the range or, if it is the last, all its results."""
    groups = np.arange(wanted.start, wanted.stop)
    if not is_last:
        groups = np.unique(np.concatenate([_groups_in(job, each, wanted) for each in items]))
        if job.sets.kind == "segments" and len(groups):
            groups = np.arange(groups[0], groups[-1] + 1)
    parts = [
        (np.searchsorted(groups, e.groups).tobytes(), e.states)
        for e in items
        if isinstance(e, _States)
    ]
    # The engine merges states when it is next called, so there must be a piece.
    pieces = [each for each in items if isinstance(each, _Piece)]
    pieces = pieces or [each.empty for each in items[:1] if isinstance(each, _States)]
    sets, labels = (
        job.sets._replace(size=len(groups)),
        [_renumbered(job, e, groups) for e in pieces],
    )
    if is_last and not parts and len(pieces) == 1 and job.call.row.gives != "index":
        return job.evaluate(pieces[0].blocks, labels[0], sets)
    # Each call passes over all the states, so pieces are joined unless their places matter.
    joins = job.sets.kind == "groups" and len(job.axes) == 1 and not job.call.row.order_matters
    batches = [pieces] if joins else [[each] for each in pieces]
    labels = [np.concatenate(labels)] if joins else labels
    axis, slabs = _slabs(job, pieces[0].blocks[0].shape, wanted)
    found = []
    for number, slab in enumerate(slabs):
        carry = _core.Carry(0, b"")
        for places, states in parts:
            carry.add_part(places, states[number])
        for batch, own in zip(batches, labels, strict=True):
            blocks = _joined(job, [_in_slab(each, axis, slab) for each in batch])
            # A place counts through the later labelled axes first.
            row = math.prod(blocks[0].shape[each] for each in job.axes[1:])
            carry.first_index = batch[0].places.start * row
            carry.skips_results = not (is_last and batch is batches[-1])
            result = job.evaluate(blocks, own, sets, carry)
        found.append(result if is_last else carry.states())
    if not is_last:
        return _States(groups, found, _emptied(job, pieces[0]))
    return np.concatenate(found, axis - sum(each < axis for each in job.axes[1:]))


def _select(job: Job, wanted: range, pieces: list[_Piece]) -> Array:
    """Quantiles, from the pieces laid end to end."""
    groups = np.arange(wanted.start, wanted.stop)
    labels = [_renumbered(job, each, groups) for each in pieces]
    # The pieces of segments follow one another, so their offsets add up.
    whole = np.concatenate(labels) if job.sets.kind == "groups" else np.sum(labels, 0)
    return job.evaluate(_joined(job, pieces), whole, job.sets._replace(size=len(groups)))


def _add_cohort(graph: Graph, indices: list[Index], number: int, cohort: Cohort) -> None:
    job, axis = graph.job, graph.job.axes[0]
    own = tuple(number if i == axis else each for i, each in enumerate(indices[0]))

    def piece_of(share: Share) -> Task:
        index = indices[share.block]
        start = graph.starts[index[axis]]
        return Task(None, _piece, graph.shared, graph.blocks_at(index), start, share.box)

    def states_of(items: list[Task | TaskRef], level: int, place: int) -> TaskRef:
        key = (f"states-{graph.name}", *own, level, place)
        return graph.add(key, _fold, graph.shared, cohort.groups, False, List(*items))

    if job.call.family == "quantiles":
        pieces = List(*map(piece_of, cohort.shares))
        graph.add_result(own, _select, graph.shared, cohort.groups, pieces)
        return
    # With one neighbour's states at most, the last task can read its own block itself.
    largest = max(cohort.shares, key=lambda each: each.length) if len(cohort.shares) < 3 else None
    items: list[Task | TaskRef] = []
    for place, share in enumerate(cohort.shares):
        size = math.prod(each.stop - each.start for each in share.box) * graph.x.dtype.itemsize
        is_raw = share is largest or size <= _SHALLOW_BYTES * share.groups
        items.append(piece_of(share) if is_raw else states_of([piece_of(share)], 0, place))
    fan_in, level = dask.config.get("split_every", _FAN_IN), 0
    while len(items) > max(fan_in, 2):
        level, step = level + 1, max(fan_in, 2)
        items = [states_of(items[i : i + step], level, i) for i in range(0, len(items), step)]
    graph.add_result(own, _fold, graph.shared, cohort.groups, True, List(*items))


def add_tasks(graph: Graph, cohorts: list[Cohort]) -> list[int]:
    """Gives the result's chunks along the axis of its groups."""
    for indices in graph.series():
        for number, cohort in enumerate(cohorts):
            _add_cohort(graph, indices, number, cohort)
    return [len(each.groups) for each in cohorts]
