"""Divides the groups or segments of a Dask array among the chunks of the result.

Each chunk of the result has a range of groups, and needs only the blocks that hold some of them.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from tenfold._adapters.dask.chunks import block_starts
from tenfold._adapters.dask.graph import Job
from tenfold._types import Array, NumPyArray

#: The result's chunks are joined until the mean block has groups of no more than this many.
_MOST_CHUNKS_FOR_A_BLOCK = 2.5

#: A block's extent along each labelled axis.
Box = tuple[slice, ...]


class Share(NamedTuple):
    """What one block has of the groups in one chunk of the result."""

    #: Its number among the blocks along the labelled axes, in row-major order.
    block: int
    #: The part of the block that has them. It is whole along all but the first labelled axis.
    box: Box
    #: How many of the groups it has.
    groups: int

    @property
    def length(self) -> int:
        return int(self.box[0].stop - self.box[0].start)


class Cohort(NamedTuple):
    groups: range
    shares: list[Share]


def distinct_groups(labels: NumPyArray, groups: range) -> NumPyArray:
    """Those in the range that occur, in order."""
    own = labels[(labels >= groups.start) & (labels < groups.stop)].astype(np.int64)
    if own.size and int(own.max()) - (low := int(own.min())) < 8 * own.size:
        return np.flatnonzero(np.bincount(own - low)) + low
    return np.unique(own)


def segments_in(offsets: NumPyArray, part: slice) -> range:
    """From the first segment that has one of these places to the last."""
    if part.start >= part.stop:
        return range(0)
    first = max(int(np.searchsorted(offsets, part.start, "right")) - 1, 0)
    return range(first, min(int(np.searchsorted(offsets, part.stop, "left")), len(offsets) - 1))


def _boxes(job: Job, x: Array) -> list[Box]:
    edges = (itertools.pairwise(block_starts(x, axis)) for axis in job.axes)
    return [tuple(slice(*each) for each in box) for box in itertools.product(*edges)]


def _held_by(job: Job, box: Box) -> NumPyArray:
    if job.sets.kind == "groups":
        return distinct_groups(job.call.labels[box], range(job.sets.size or 0))
    found = segments_in(job.call.labels, box[0])
    return np.arange(found.start, found.stop)


def _cuts(held: list[NumPyArray]) -> NumPyArray:
    """The first group of each of the result's chunks. They follow the blocks as far as they can."""
    cuts = np.unique([each[0] for each in held if len(each)] or [0])
    cuts[0] = 0
    while len(cuts) > 1:
        chunks = (np.searchsorted(cuts, each, "right") for each in held if len(each))
        shares = sum(1 + np.count_nonzero(np.diff(each)) for each in chunks)
        if shares <= _MOST_CHUNKS_FOR_A_BLOCK * len(held):
            break
        cuts = cuts[::2]
    return cuts


def _part_with(job: Job, box: Box, groups: range) -> slice:
    """From the block's first place that is in one of the groups to its last."""
    labels, whole = job.call.labels, box[0]
    if job.sets.kind == "segments":
        first, end = np.clip(labels[[groups.start, groups.stop]], whole.start, whole.stop).tolist()
        return slice(first, end)
    own = labels[box]
    is_in = ((own >= groups.start) & (own < groups.stop)).any(tuple(range(1, own.ndim)))
    return slice(whole.start + int(is_in.argmax()), whole.stop - int(is_in[::-1].argmax()))


def cohorts_of(job: Job, x: Array) -> list[Cohort]:
    """One for each chunk of the result. Each has a share, if only an empty one."""
    boxes, size = _boxes(job, x), job.sets.size or 0
    if job.call.labels is None:
        # Lazy labels are not yet known, so any block may hold any group.
        return [Cohort(range(size), [Share(i, box, 0) for i, box in enumerate(boxes)])]
    if len(boxes) == 1:
        return [Cohort(range(size), [Share(0, boxes[0], size)])]
    held = [_held_by(job, box) for box in boxes]
    cuts = _cuts(held)
    found = [Cohort(range(*each), []) for each in itertools.pairwise([*cuts.tolist(), size])]
    for block, (box, own) in enumerate(zip(boxes, held, strict=True)):
        chunks, counts = np.unique(np.searchsorted(cuts, own, "right") - 1, return_counts=True)
        for chunk, count in zip(chunks.tolist(), counts.tolist(), strict=True):
            part = _part_with(job, box, found[chunk].groups)
            found[chunk].shares.append(Share(block, (part, *box[1:]), count))
    if not found[0].shares:
        found[0].shares.append(Share(0, (slice(0, 0), *boxes[0][1:]), 0))
    return found
