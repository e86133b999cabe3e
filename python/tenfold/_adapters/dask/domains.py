"""Groups, segments, windows and prefixes of Dask arrays.

A window's block borrows a halo from its neighbours. Groups and prefixes pass their states from each
block to the next along the axis. Quantiles of groups have no state, so their axes are made whole.
"""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from tenfold import _core
from tenfold._adapters.dask.chunks import block_starts, lined_up, with_mask, with_whole_axes
from tenfold._arrays import NUMPY, as_mask, as_numpy, is_lazy
from tenfold._call.call import Call, Quantiles, Request, Sets, listed_axes, request_for
from tenfold._call.ops import op_named
from tenfold._call.settings import quietly

_Index = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class _Job:
    request: Request
    sets: Sets
    quantiles: Quantiles
    axes: list[int]
    #: Those of segments, in the whole axis.
    offsets: Any = None

    def along(self, part: slice) -> tuple[slice, ...]:
        return (*[slice(None)] * self.axes[0], part)

    def call(self, x: Any, weights: Any, labels: Any) -> Call:
        own = Call(self.request, x, sets=self.sets, quantiles=self.quantiles)
        return own._replace(other=weights, labels=labels)

    def run(
        self, blocks: list[Any], carry: _core.Carry | None = None, start: int = 0, **changes: Any
    ) -> Any:
        """The blocks are those of the input, the mask, the weights and the labels, or None."""
        values, mask, weights, labels = (
            None if each is None else as_numpy(each) for each in blocks
        )
        if labels is not None:
            labels = labels[tuple(slice(None) if i in self.axes else 0 for i in range(labels.ndim))]
        if self.offsets is not None:
            labels = np.clip(
                self.offsets.astype(np.int64) - start, 0, np.shape(blocks[0])[self.axes[0]]
            )
        call = self.call(values, weights, labels)._replace(where=as_mask(mask))
        found = _core.evaluate(call._replace(sets=self.sets._replace(**changes)), carry)
        return np.asarray(NUMPY.from_numpy(found))

    def step(self, blocks: list[Any], first_index: int, states: bytes, is_first: bool) -> Any:
        """A block's results, and the states for the next."""
        carry = _core.Carry(first_index, states)
        found = self.run(
            blocks, carry, first_index, include_initial=self.sets.include_initial and is_first
        )
        return found, carry.states()

    def step_unseen(self, blocks: list[Any], *arguments: Any) -> Any:
        """The same, for results that are thrown away, and so need not fit their dtype."""
        has_nan_fill = self.sets.fill_value != self.sets.fill_value
        job = (
            self
            if has_nan_fill
            else dataclasses.replace(self, request=self.request._replace(wrap=True))
        )
        with quietly():
            return job.step(blocks, *arguments)

    def slide(self, parts: list[list[Any]], first_index: int, own: slice) -> Any:
        """Each operand comes as the parts of a block with its halo."""
        blocks = [np.concatenate([*map(as_numpy, each)], self.axes[0]) for each in parts]
        carry = (
            _core.Carry(first_index, b"") if op_named(self.request.op).gives == "index" else None
        )
        found = self.run([*blocks, None, None, None][:4], carry)
        return found[(*[slice(None)] * self.quantiles.has_axis, *self.along(own))]


class _Graph:
    """The tasks of one result."""

    def __init__(self, job: _Job, operands: list[Any]) -> None:
        self.job, self.operands, self.x = job, operands, operands[0]
        self.name = f"{job.request.op}-{job.sets.kind}-{dask.base.tokenize(job, *operands)}"
        #: The job is stored once, since its offsets may be many.
        self.shared = TaskRef(f"job-{self.name}")
        self.tasks: dict[Any, Any] = {self.shared.key: DataNode(self.shared.key, job)}
        self.starts = block_starts(self.x, job.axes[0])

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
            is_used = job.sets.kind == "prefixes" or number + 1 == len(indices)
            method = _Job.step if is_used else _Job.step_unseen
            step = self.add((f"step-{self.name}", *index), method, self.shared, *arguments)
            if job.sets.kind == "prefixes":
                self.add_result(index, operator.itemgetter(0), step)
            if number + 1 < len(indices):
                states = self.add((f"states-{self.name}", *index), operator.itemgetter(1), step)
            elif job.sets.kind != "prefixes":
                self.add_result(indices[0], operator.itemgetter(0), step)

    def add_windows(self, indices: list[_Index]) -> None:
        job, starts = self.job, self.starts
        before, after = job.sets.reach()
        for own, index in enumerate(indices):
            first = max(starts[own] - before, 0)
            end = min(starts[own + 1] + after, starts[-1])
            lowest = min(bisect.bisect_right(starts, first) - 1, own)
            near = range(lowest, max(bisect.bisect_left(starts, end), own + 1))
            parts = [
                List(*(self.part_of(each, indices[i], first, end) for i in near))
                for each in self.operands
                if each is not None
            ]
            kept = slice(starts[own] - first, starts[own + 1] - first)
            self.add_result(index, _Job.slide, self.shared, List(*parts), first, kept)

    def part_of(self, array: Any, index: _Index, first: int, end: int) -> TaskRef:
        """What a block has of these places. A halo is its own task, so that only it is sent."""
        start, stop = self.starts[index[self.job.axes[0]] :][:2]
        block = TaskRef((array.name, *index))
        if first <= start and stop <= end:
            return block
        part = (max(first, start) - start, min(end, stop) - start)
        key = (f"halo-{array.name}-{self.name}", *index, *part)
        return self.add(key, _copy_of, block, self.job.along(slice(*part)))

    def chunks(self) -> list[tuple[int, ...]]:
        sets, axes = self.job.sets, self.job.axes
        along: list[Any] = (
            [sets.size] if sets.kind in ("groups", "segments") else list(self.x.chunks[axes[0]])
        )
        along[-1 if sets.reverse else 0] += sets.include_initial
        own = [tuple(along) if i == axes[0] else each for i, each in enumerate(self.x.chunks)]
        first = [(len(self.job.quantiles.q),)] * self.job.quantiles.has_axis
        return first + [each for i, each in enumerate(own) if i not in axes[1:]]


def _copy_of(block: Any, part: tuple[slice, ...]) -> Any:
    return as_numpy(block)[part].copy()


def _broadcast_like(block: Any, mask: Any) -> Any:
    return np.broadcast_to(as_numpy(mask), block.shape)


def _lined_up_labels(x: Any, labels: Any, axes: list[int]) -> Any:
    """Unlike a mask, labels of extent 1 do not broadcast: they too have any empty chunks of `x`."""
    own = labels if is_lazy(labels) else da.from_array(labels, chunks=-1)
    own = own.rechunk(tuple(x.chunks[axis] for axis in axes))
    return own[tuple(slice(None) if axis in axes else None for axis in range(x.ndim))]


def _dtype_after_checks(job: _Job, x: Any, weights: Any, labels: Any) -> Any:
    """A call on no series at all raises now what the arguments would raise later."""
    shape = [n if axis in job.axes else 1 for axis, n in enumerate(x.shape)]
    if is_lazy(labels):
        if labels.shape != (named := tuple(shape[axis] for axis in job.axes)):
            raise ValueError(
                f"the labels have shape {labels.shape}, but the axes that they label have {named}"
            )
        shape, labels = [1] * x.ndim, np.full([1] * labels.ndim, -1)
    weight = None if weights is None else np.ones((), weights.dtype)
    found = _core.evaluate(job.call(np.empty([*shape, 0], x.dtype), weight, labels))
    return NUMPY.from_numpy(found).dtype


def over_sets(
    request: Request,
    sets: Sets,
    quantiles: Quantiles,
    x: Any,
    where: Any,
    weights: Any,
    labels: Any,
) -> Any:
    row, axes = op_named(request.op), sorted(listed_axes(request.axis, x.ndim))
    if len(row.parts) > 1 and sets.kind in row.domains:
        others = (sets, quantiles, x, where, weights, labels)
        return tuple(over_sets(request_for(request, part), *others) for part in row.parts)
    if any(math.isnan(x.shape[axis]) for axis in axes):
        raise ValueError(f"{sets.kind} need the sizes of the chunks: call x.compute_chunk_sizes()")
    job = _Job(request._replace(axis=tuple(axes), single_threaded=True), sets, quantiles, axes)
    dtype = _dtype_after_checks(job, x, weights, labels)
    if sets.kind == "segments":
        job, labels = (
            dataclasses.replace(job, sets=sets._replace(size=len(labels) - 1), offsets=labels),
            None,
        )
    if sets.kind in ("groups", "segments"):
        # A place counts through the later axes first, so a block must have all of those.
        selects = row.family == "quantiles"
        x = with_whole_axes(x, axes if selects else axes[1:] if row.order_matters else [])

    mask = [*with_mask(x, where), None][1]
    if mask is not None and sets.kind == "windows":
        mask = da.map_blocks(
            _broadcast_like, x, mask, chunks=x.chunks, meta=np.empty((0,) * x.ndim, mask.dtype)
        )
    operands = [
        x,
        mask,
        None if weights is None else lined_up(x, weights, "weights"),
        None if labels is None else _lined_up_labels(x, labels, axes),
    ]
    graph = _Graph(job, operands)
    for indices in graph.series():
        if len(indices) == 1:
            graph.add_result(indices[0], _Job.run, graph.shared, graph.blocks_at(indices[0]))
        else:
            (graph.add_windows if sets.kind == "windows" else graph.add_chain)(indices)
    needed = [each for each in operands if each is not None]
    chunks = graph.chunks()
    whole = HighLevelGraph.from_collections(graph.name, graph.tasks, dependencies=needed)
    return da.Array(whole, graph.name, chunks, meta=np.empty((0,) * len(chunks), dtype))
