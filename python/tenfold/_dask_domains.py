"""Groups, segments, windows and prefixes of Dask arrays.

A window's block borrows a halo from its neighbours. Groups and prefixes pass their states from each
block to the next along the axis. Quantiles of groups have no state, so their axes are made whole.
"""

from __future__ import annotations

import bisect
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from tenfold import _core
from tenfold._arrays import NUMPY, as_mask, as_numpy, is_lazy
from tenfold._dask import lined_up, request_for, with_mask, with_whole_axes
from tenfold._request import TWO_RESULTS, Quantiles, Request, Sets, listed_axes

_Index = tuple[int, ...]


class _Job(NamedTuple):
    request: Request
    sets: Sets
    quantiles: Quantiles
    axes: list[int]

    def along(self, part: slice) -> tuple[slice, ...]:
        return (*[slice(None)] * self.axes[0], part)

    def run(self, blocks: list[Any], carry: _core.Carry | None, **changes: Any) -> Any:
        """The blocks are those of the input, the mask, the weights and the labels, or None."""
        values, mask, weights, labels = (
            None if each is None else as_numpy(each) for each in blocks
        )
        if labels is not None:
            labels = labels[tuple(slice(None) if i in self.axes else 0 for i in range(labels.ndim))]
        arrays, sets = (values, as_mask(mask), weights, labels), self.sets._replace(**changes)
        (found,) = _core.over_sets(self.request, sets, self.quantiles, arrays, (None,), carry)
        return np.asarray(NUMPY.from_numpy(found))

    def whole(self, blocks: list[Any]) -> Any:
        return self.run(blocks, None)

    def step(self, blocks: list[Any], first_index: int, states: bytes, is_first: bool) -> Any:
        """A block's results, and the states for the next."""
        carry = _core.Carry(first_index, states)
        found = self.run(blocks, carry, include_initial=self.sets.include_initial and is_first)
        return found, carry.states()

    def slide(self, parts: list[list[Any]], first_index: int, own: slice) -> Any:
        """Each operand comes as the parts of a block with its halo."""
        blocks = [np.concatenate([*map(as_numpy, each)], self.axes[0]) for each in parts]
        carry = _core.Carry(first_index, b"") if self.request.op in _core.index_ops else None
        found = self.run([*blocks, None, None, None][:4], carry)
        return found[(*[slice(None)] * self.quantiles.has_axis, *self.along(own))]


class _Graph:
    """The tasks of one result."""

    def __init__(self, job: _Job, operands: list[Any]) -> None:
        self.job, self.operands, self.x = job, operands, operands[0]
        self.name = f"{job.request.op}-{job.sets.kind}-{dask.base.tokenize(job, *operands)}"
        self.tasks: dict[Any, Task] = {}
        self.starts = np.cumsum((0, *self.x.chunks[job.axes[0]])).tolist()

    def add(self, key: tuple[Any, ...], function: Any, *arguments: Any) -> TaskRef:
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def add_result(self, index: _Index, function: Any, *arguments: Any) -> None:
        """`index` is that of a block of the input."""
        own = (i for axis, i in enumerate(index) if axis not in self.job.axes[1:])
        self.add((self.name, *[0] * self.job.quantiles.has_axis, *own), function, *arguments)

    def blocks_at(self, index: _Index) -> List:
        def block_of(array: Any) -> TaskRef:
            return TaskRef(
                (array.name, *(i % n for i, n in zip(index, array.numblocks, strict=True)))
            )

        return List(*(None if each is None else block_of(each) for each in self.operands))

    def series(self) -> Iterator[list[_Index]]:
        """The blocks along the named axes, for each block of the others."""
        counts, named = self.x.numblocks, self.job.axes
        for kept in itertools.product(
            *(range(1 if i in named else n) for i, n in enumerate(counts))
        ):
            ranges = (range(n) if i in named else [kept[i]] for i, n in enumerate(counts))
            yield list(itertools.product(*ranges))

    def add_chain(self, indices: list[_Index]) -> None:
        job, axis = self.job, self.job.axes[0]
        places_in_a_row = math.prod(self.x.shape[each] for each in job.axes[1:])
        states: Any = b""
        for number, index in enumerate(indices[::-1] if job.sets.reverse else indices):
            first_index = self.starts[index[axis]] * places_in_a_row
            arguments = (self.blocks_at(index), first_index, states, number == 0)
            step = self.add((f"step-{self.name}", *index), job.step, *arguments)
            if job.sets.kind == "prefixes":
                self.add_result(index, operator.itemgetter(0), step)
            if number + 1 < len(indices):
                states = self.add((f"states-{self.name}", *index), operator.itemgetter(1), step)
            elif job.sets.kind == "groups":
                self.add_result(indices[0], operator.itemgetter(0), step)

    def add_windows(self, indices: list[_Index]) -> None:
        job, starts = self.job, self.starts
        after = (job.sets.size - 1) // 2 if job.sets.center else 0
        for own, index in enumerate(indices):
            first = max(starts[own] - (job.sets.size - 1 - after), 0)
            end = min(starts[own + 1] + after, starts[-1])
            lowest = min(bisect.bisect_right(starts, first) - 1, own)
            near = range(lowest, max(bisect.bisect_left(starts, end), own + 1))
            parts = [
                List(*(self.part_of(each, indices[i], first, end) for i in near))
                for each in self.operands
                if each is not None
            ]
            kept = slice(starts[own] - first, starts[own + 1] - first)
            self.add_result(index, job.slide, List(*parts), first, kept)

    def part_of(self, array: Any, index: _Index, first: int, end: int) -> TaskRef:
        """What a block has of these places. A halo is a task of its own, so that only it is sent."""
        start, stop = self.starts[index[self.job.axes[0]] :][:2]
        block = TaskRef((array.name, *index))
        if first <= start and stop <= end:
            return block
        part = (max(first, start) - start, min(end, stop) - start)
        key = (f"halo-{array.name}-{self.name}", *index, *part)
        return self.add(key, _copy_of, block, self.job.along(slice(*part)))

    def chunks(self) -> list[tuple[int, ...]]:
        sets, axes = self.job.sets, self.job.axes
        along = [sets.size] if sets.kind == "groups" else list(self.x.chunks[axes[0]])
        along[-1 if sets.reverse else 0] += sets.include_initial
        own = [tuple(along) if i == axes[0] else each for i, each in enumerate(self.x.chunks)]
        first = [(len(self.job.quantiles.q),)] * self.job.quantiles.has_axis
        return first + [each for i, each in enumerate(own) if i not in axes[1:]]


def _copy_of(block: Any, part: tuple[slice, ...]) -> Any:
    return as_numpy(block)[part].copy()


def _as_labels(offsets: Any, length: int) -> Any:
    """Counting the segments' elements checks the offsets too."""
    arrays = (np.broadcast_to(False, length), None, None, offsets)
    (counts,) = _core.over_sets(
        Request("count", 0), Sets("segments"), Quantiles(), arrays, (None,), None
    )
    labels = np.full(length, -1)
    labels[int(offsets[0]) : int(offsets[-1])] = np.repeat(np.arange(counts.size), counts)
    return labels


def over_sets(
    request: Request,
    sets: Sets,
    quantiles: Quantiles,
    x: Any,
    where: Any,
    weights: Any,
    labels: Any,
) -> Any:
    op, axes = str(request.op), sorted(listed_axes(request.axis, x.ndim))
    if op in TWO_RESULTS and op != "top_k":
        others = (sets, quantiles, x, where, weights, labels)
        return tuple(over_sets(request_for(request, part), *others) for part in op.split("_"))
    named = tuple(x.shape[axis] for axis in axes)
    if any(map(math.isnan, named)):
        raise ValueError(f"{sets.kind} need the sizes of the chunks: call x.compute_chunk_sizes()")
    if sets.kind == "segments" and len(axes) == 1:
        labels, sets = (
            _as_labels(labels, *named),
            sets._replace(kind="groups", size=len(labels) - 1),
        )
    if labels is not None and labels.shape != named:
        raise ValueError(
            f"the labels have shape {labels.shape}, but the axes that they label have {named}"
        )
    selects = _core.extras_of(op)["selects"]
    if sets.kind == "groups":
        # An index counts through the later axes first, so a block must have all of those.
        x = with_whole_axes(x, axes if selects else axes[1:] if op in _core.index_ops else [])

    job = _Job(request._replace(axis=tuple(axes), single_threaded=True), sets, quantiles, axes)
    mask = [*with_mask(x, where), None][1]
    if mask is not None and sets.kind == "windows":
        mask = da.broadcast_to(mask, x.shape, x.chunks)
    spread = tuple(slice(None) if axis in axes else None for axis in range(x.ndim))
    operands = [
        x,
        mask,
        None if weights is None else lined_up(x, weights, "weights"),
        None if labels is None else lined_up(x, labels[spread], "labels"),
    ]

    # A tiny array raises now what the arguments would raise later, and gives the result's dtype.
    one = (1,) * x.ndim
    samples = [None if each is None else np.ones(one, each.dtype) for each in operands]
    if labels is None:
        dtype = job.whole(samples).dtype
    else:
        dtype = job.run(
            [*samples[:3], np.zeros(one, int)], None, size=1 if sets.size >= 0 else sets.size
        ).dtype
        if not is_lazy(labels) and labels.size and int(labels.max()) >= sets.size:
            job.whole([*samples[:3], np.full(one, labels.max())])

    graph = _Graph(job, operands)
    for indices in graph.series():
        if len(indices) == 1:
            graph.add_result(indices[0], job.whole, graph.blocks_at(indices[0]))
        else:
            (graph.add_windows if sets.kind == "windows" else graph.add_chain)(indices)
    needed = [each for each in operands if each is not None]
    chunks = graph.chunks()
    whole = HighLevelGraph.from_collections(graph.name, graph.tasks, dependencies=needed)
    return da.Array(whole, graph.name, chunks, meta=np.empty((0,) * len(chunks), dtype))
