"""What the graphs of all four domains share: the job, and the names of the tasks."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from tenfold import _core
from tenfold._adapters.dask.chunks import block_starts
from tenfold._arrays import NUMPY, as_mask, as_numpy
from tenfold._call.call import Call, Sets
from tenfold._call.engine import check_mixed_signs
from tenfold._types import Array, NumPyArray, NumPyDType

#: The number of a block along each axis.
Index = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Job:
    #: It has no arrays, but for the labels or offsets of the whole axis if those are in memory.
    call: Call
    axes: list[int]

    @property
    def sets(self) -> Sets:
        assert self.call.sets is not None
        return self.call.sets

    def along(self, part: slice) -> tuple[slice, ...]:
        return (*[slice(None)] * self.axes[0], part)

    def evaluate(
        self, blocks: Sequence[Array], labels: Array, sets: Sets, carry: _core.Carry | None = None
    ) -> Array:
        """The blocks start with those of `x`, `where`, `other` and `third`, or None."""
        x, mask, other, third = (None if each is None else as_numpy(each) for each in blocks[:4])
        call = self.call._replace(
            x=x, where=as_mask(mask), other=other, third=third, labels=labels, sets=sets
        )
        if call.broadcasts_both and call.request.dtype is None:
            check_mixed_signs(call.op, call.x, call.other)
        found = _core.evaluate(call, carry)
        return None if found is None else np.asarray(NUMPY.from_numpy(found))


class Graph:
    """The tasks of one result. Its operands are those of `Job.evaluate`, and then the labels."""

    def __init__(self, job: Job, operands: list[Array]) -> None:
        self.job, self.operands, self.x = job, operands, operands[0]
        self.name = f"{job.call.op}-{job.sets.kind}-{dask.base.tokenize(job, *operands)}"
        #: The job is stored once, since its labels may be many.
        self.shared = TaskRef(f"job-{self.name}")
        self.tasks: dict[object, object] = {self.shared.key: DataNode(self.shared.key, job)}
        self.starts = block_starts(self.x, job.axes[0])

    def add(
        self, key: tuple[object, ...], function: Callable[..., object], *arguments: object
    ) -> TaskRef:
        self.tasks[key] = Task(key, function, *arguments)
        return TaskRef(key)

    def add_result(self, index: Index, function: Callable[..., object], *arguments: object) -> None:
        """`index` has an entry for each axis of the input."""
        own = (i for axis, i in enumerate(index) if axis not in self.job.axes[1:])
        self.add((self.name, *[0] * self.job.call.quantiles.has_axis, *own), function, *arguments)

    def blocks_at(self, index: Index) -> List:
        def block_of(array: Array) -> TaskRef:
            return TaskRef(
                (array.name, *(i % n for i, n in zip(index, array.numblocks, strict=True)))
            )

        return List(*(None if each is None else block_of(each) for each in self.operands))

    def series(self) -> Iterator[list[Index]]:
        """The blocks along the named axes, for each block of the others."""
        counts, named = self.x.numblocks, self.job.axes
        for kept in itertools.product(
            *(range(1 if i in named else n) for i, n in enumerate(counts))
        ):
            ranges = (range(n) if i in named else [kept[i]] for i, n in enumerate(counts))
            yield list(itertools.product(*ranges))

    def as_array(self, along: Sequence[int], dtype: NumPyDType) -> Array:
        """`along` has the result's chunks along the axis of its sets."""
        axes, asked = self.job.axes, self.job.call.quantiles
        own = [tuple(along) if i == axes[0] else each for i, each in enumerate(self.x.chunks)]
        chunks: list[tuple[int, ...]] = [(len(asked.q),)] * asked.has_axis
        chunks += [each for i, each in enumerate(own) if i not in axes[1:]]
        needed = [each for each in self.operands if each is not None]
        whole = HighLevelGraph.from_collections(self.name, self.tasks, dependencies=needed)
        return da.Array(whole, self.name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def copy_of(block: Array, part: tuple[slice, ...]) -> NumPyArray:
    """A view would keep the whole block in memory, and send all of it to another worker."""
    return as_numpy(block)[part].copy()
