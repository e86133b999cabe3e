"""Windows and prefixes of Dask arrays.

A window's block borrows a halo from its neighbours. Prefixes pass their states from each block to
the next along the axis.
"""

from __future__ import annotations

import bisect
import itertools
import operator

import numpy as np
from dask.task_spec import List, TaskRef

from tenfold import _core
from tenfold._adapters.dask.graph import Graph, Index, Job, copy_of
from tenfold._arrays import as_numpy
from tenfold._types import Array


def _step(job: Job, blocks: list[Array], start: int, states: bytes, is_first: bool) -> Array:
    """A block's results, and the states for the next."""
    carry = _core.Carry(start, states)
    sets = job.sets._replace(include_initial=job.sets.include_initial and is_first)
    return job.evaluate(blocks, None, sets, carry), carry.states()


def _whole(job: Job, blocks: list[Array]) -> Array:
    return job.evaluate(blocks, None, job.sets)


def _add_prefixes(graph: Graph, indices: list[Index]) -> None:
    axis = graph.job.axes[0]
    states: bytes | TaskRef = b""
    for number, index in enumerate(indices[::-1] if graph.job.sets.reverse else indices):
        arguments = (graph.blocks_at(index), graph.starts[index[axis]], states, number == 0)
        step = graph.add((f"step-{graph.name}", *index), _step, graph.shared, *arguments)
        graph.add_result(index, operator.itemgetter(0), step)
        if number + 1 < len(indices):
            states = graph.add((f"states-{graph.name}", *index), operator.itemgetter(1), step)


def _along_results(job: Job, part: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * job.call.quantiles.has_axis, *job.along(part))


def _slide(job: Job, parts: list[list[Array] | None], first: int, own: slice) -> Array:
    """Each operand comes as the parts of some blocks with their halo."""
    blocks = [each and np.concatenate([*map(as_numpy, each)], job.axes[0]) for each in parts]
    carry = _core.Carry(first, b"") if job.call.row.gives == "index" else None
    return job.evaluate(blocks, None, job.sets, carry)[_along_results(job, own)]


def _part_of(graph: Graph, array: Array, index: Index, first: int, end: int) -> TaskRef:
    """Refers to the part of a block that lies between the places `first` and `end`.

    Less than a whole block is cut out by its own task, so that workers send only that part.
    """
    number = index[graph.job.axes[0]]
    start, stop = graph.starts[number], graph.starts[number + 1]
    block = TaskRef((array.name, *index))
    if first <= start and stop <= end:
        return block
    part = (max(first, start) - start, min(end, stop) - start)
    key = (f"halo-{array.name}-{graph.name}", *index, *part)
    return graph.add(key, copy_of, block, graph.job.along(slice(*part)))


def _spans(starts: list[int], halo: int) -> list[int]:
    """The blocks that begin the tasks. Each task but the last has as many places as its halo.

    So a block is read by a few tasks, however long the window is.
    """
    firsts = [0]
    for block in range(1, len(starts) - 1):
        if starts[block] - starts[firsts[-1]] >= halo:
            firsts.append(block)
    return [*firsts, len(starts) - 1]


def _add_windows(graph: Graph, indices: list[Index]) -> None:
    job, starts = graph.job, graph.starts
    before, after = job.sets.reach()
    for low, high in itertools.pairwise(_spans(starts, before + after)):
        first, end = max(starts[low] - before, 0), min(starts[high] + after, starts[-1])
        lowest = min(bisect.bisect_right(starts, first) - 1, low)
        near = range(lowest, max(bisect.bisect_left(starts, end), high))
        parts = [
            None
            if each is None
            else List(*(_part_of(graph, each, indices[i], first, end) for i in near))
            for each in graph.operands
        ]
        kept = slice(starts[low] - first, starts[high] - first)
        arguments = (graph.shared, List(*parts), first, kept)
        if high - low == 1:
            graph.add_result(indices[low], _slide, *arguments)
            continue
        span = graph.add((f"span-{graph.name}", *indices[low]), _slide, *arguments)
        for block in range(low, high):
            own = slice(starts[block] - starts[low], starts[block + 1] - starts[low])
            graph.add_result(indices[block], copy_of, span, _along_results(job, own))


def add_tasks(graph: Graph) -> list[int]:
    """Gives the result's chunks along the axis."""
    sets = graph.job.sets
    for indices in graph.series():
        if len(indices) == 1:
            graph.add_result(indices[0], _whole, graph.shared, graph.blocks_at(indices[0]))
        else:
            (_add_windows if sets.kind == "windows" else _add_prefixes)(graph, indices)
    along = list(graph.x.chunks[graph.job.axes[0]])
    along[-1 if sets.reverse else 0] += sets.include_initial
    return along
