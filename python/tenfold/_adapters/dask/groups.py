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


class _Piece(NamedTuple):
    """A share's elements."""

    #: Those of the input, the mask and the weights, or None.
    blocks: list[Array]
    #: Its labels; None for segments.
    labels: Array
    #: Its places along the first labelled axis.
    places: slice


class _States:
    """The unrounded results of some pieces."""

    def __init__(self, groups: NumPyArray, states: bytes, empty: _Piece) -> None:
        self.groups, self.states = groups, states
        #: It has no elements, and tells the shapes and the dtypes.
        self.empty = empty

    def __sizeof__(self) -> int:
        """Dask spills and places its tasks' results by their size."""
        return super().__sizeof__() + self.groups.nbytes + len(self.states)


def _sliced(job: Job, blocks: list[Array], part: slice) -> list[Array]:
    """A mask or weights of extent 1 are left to broadcast."""
    axis, length = job.axes[0], blocks[0].shape[job.axes[0]]
    return [
        each if each is None or each.shape[axis] != length else as_numpy(each)[job.along(part)]
        for each in blocks
    ]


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


def _fold(job: Job, wanted: range, is_last: bool, items: list[_Piece | _States]) -> Array:
    """The states of the items' groups within the range or, if it is the last, all its results."""
    groups = np.arange(wanted.start, wanted.stop) if is_last else np.empty(0, np.int64)
    if not is_last:
        groups = np.unique(np.concatenate([_groups_in(job, each, wanted) for each in items]))
        if job.sets.kind == "segments" and len(groups):
            groups = np.arange(groups[0], groups[-1] + 1)
    # The engine merges states when it is next called, so a piece must come last.
    last = items[-1].empty if isinstance(items[-1], _States) else items[-1]
    sets, carry, found = job.sets._replace(size=len(groups)), _core.Carry(0, b""), None
    for item in items if last is items[-1] else [*items, last]:
        if isinstance(item, _States):
            carry.add_part(np.searchsorted(groups, item.groups).tobytes(), item.states)
            continue
        # A place counts through the later labelled axes first.
        row = math.prod(item.blocks[0].shape[axis] for axis in job.axes[1:])
        carry.first_index = item.places.start * row
        carry.skips_results = not (is_last and item is last)
        is_alone = is_last and len(items) == 1 and item is items[0]
        needs_carry = not is_alone or job.call.row.gives == "index"
        labels = _renumbered(job, item, groups)
        found = job.evaluate(item.blocks, labels, sets, carry if needs_carry else None)
    return found if is_last else _States(groups, carry.states(), _emptied(job, last))


def _select(job: Job, wanted: range, pieces: list[_Piece]) -> Array:
    """Quantiles, from the pieces laid end to end."""
    groups, axis = np.arange(wanted.start, wanted.stop), job.axes[0]
    labels = [_renumbered(job, each, groups) for each in pieces]
    sets = job.sets._replace(size=len(groups))
    if len(pieces) == 1:
        return job.evaluate(pieces[0].blocks, labels[0], sets)

    def joined(place: int) -> Array:
        if pieces[0].blocks[place] is None:
            return None
        parts = [np.broadcast_to(each.blocks[place], each.blocks[0].shape) for each in pieces]
        return np.concatenate(parts, axis)

    # The pieces of segments follow one another, so their offsets add up.
    whole = np.concatenate(labels) if job.sets.kind == "groups" else np.sum(labels, 0)
    return job.evaluate([*map(joined, range(3))], whole, sets)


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
