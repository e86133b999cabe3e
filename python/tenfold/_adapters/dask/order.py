"""Order statistics of Dask arrays.

Short sets are brought whole into one block. Long ones are searched: each of a few readings computes
the chunks anew and counts them into a small tally, so no more than a few chunks are ever held.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.core import convert_legacy_graph, flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias, DataNode, Task, TaskRef
from dask.typing import Key

from tenfold import _core
from tenfold._adapters.dask.chunks import (
    block_limit,
    block_starts,
    lined_up,
    reduced_chunks,
    unchanged,
    with_mask,
    with_whole_axes,
    without_axes,
)
from tenfold._arrays import NUMPY, as_mask, as_numpy, read_as
from tenfold._call.call import Call, Quantiles, Request, TopK, listed_axes
from tenfold._call.settings import quietly
from tenfold._types import Array, NumPyDType

#: The counters in one block's tally, which its sets share.
_COUNTERS = 1 << 18
#: With more results than this in a block, a search would need too many readings.
_MOST_SEARCHED = 512


class _Job(NamedTuple):
    """The tasks' arrays have one more axis than the input, along a tally or along q."""

    request: Request
    asked: Quantiles
    has_mask: bool
    has_weights: bool
    counters: int = 0

    def call(self, values: Array, mask: Array = None, weights: Array = None) -> Call:
        # A search must know that the chunks have weights, even where it is given no chunk.
        weights = np.ones(()) if weights is None and self.has_weights else weights
        return Call(self.request, values, mask, other=weights, quantiles=self.asked)

    def on(self, blocks: tuple[Array, ...]) -> Call:
        own = (as_numpy(block)[..., 0] for block in blocks)
        return self.call(
            next(own),
            as_mask(next(own)) if self.has_mask else None,
            next(own) if self.has_weights else None,
        )

    def search(self, call: Call, tallies: tuple[Array, ...] = ()) -> _core.Search:
        # An array that came from another worker may lie at any address.
        aligned = [np.require(each, requirements=["C", "A"]) for each in tallies]
        return _core.Search(call, self.counters, aligned)

    def with_q_last(self, result: Array) -> Array:
        block = np.asarray(NUMPY.from_numpy(result))
        return np.moveaxis(block, 0, -1) if self.asked.has_axis else block[..., None]

    def select(self, *blocks: Array) -> Array:
        return self.with_q_last(_core.evaluate(self.on(blocks)))

    def tally(self, words: int, *blocks: Array) -> Array:
        """The blocks of the operands are followed by the tallies of the earlier readings."""
        call = self.on(blocks)
        sets = [1 if axis in call.axes else n for axis, n in enumerate(call.x.shape)]
        tally = np.zeros((*sets, words), np.uint64)
        earlier = blocks[1 + self.has_mask + self.has_weights :]
        self.search(call, earlier).count(tally)
        return tally

    def finish(self, dtype: NumPyDType, *tallies: Array) -> Array:
        like = np.broadcast_to(np.zeros((), dtype), tallies[0].shape[:-1])
        return self.with_q_last(self.search(self.call(like), tallies).result())


def _needs_search(x: Array, axes: list[int], sets: int, results: int) -> bool:
    if all(x.numblocks[axis] == 1 for axis in axes) or results * sets == 0:
        return False
    set_bytes = math.prod(x.shape[axis] for axis in axes) * x.dtype.itemsize
    # A size that is not known is NaN, and so does not fit.
    fits = set_bytes * (1 if results * sets > _MOST_SEARCHED else sets) <= block_limit()
    return not fits


def _first(value: Array, *_: object) -> Array:
    return value


def _repeatable(graph: Mapping[Key, Task], x: Array) -> set[Key]:
    """The tasks that can run again under other names.

    A cluster's P2P rechunk keeps its state outside the graph, and gives each chunk just once. So
    its chunks are kept, or spilled, for all the readings.
    """
    barriers = {key for key, node in graph.items() if getattr(node, "block_fusion", False)}
    found: set[Key] = set()
    waiting = list(flatten(x.__dask_keys__()))
    while waiting:
        node = graph.get(key := waiting.pop())
        if key in found or node is None or isinstance(node, DataNode):
            continue
        if barriers.isdisjoint(node.dependencies):
            found.add(key)
            waiting.extend(node.dependencies)
    return found


def _anew(x: Array, earlier: Array) -> Array:
    """A copy of `x` whose tasks start only after `earlier`, so that no chunk is kept until then.

    Dask's own `bind` is meant for this, but leaves the tasks' references to each other unchanged.
    """
    graph = convert_legacy_graph(dict(x.dask.cull(set(flatten(x.__dask_keys__())))))
    suffix = dask.base.tokenize(earlier.name)
    renamed = {
        key: (f"{key[0]}-{suffix}", *key[1:]) if isinstance(key, tuple) else f"{key}-{suffix}"
        for key in _repeatable(graph, x)
    }
    barrier = f"barrier-{suffix}"
    tallies = map(TaskRef, flatten(earlier.__dask_keys__()))
    tasks: dict[object, object] = {barrier: Task(barrier, _first, None, *tallies)}
    for key, new in renamed.items():
        node = graph[key]
        inner = {each: renamed[each] for each in node.dependencies if each in renamed}
        tasks[new] = (
            node.substitute(inner, key=new) if inner else Task(new, _first, node, TaskRef(barrier))
        )
    name = f"anew-{x.name}-{suffix}"
    for key in flatten(x.__dask_keys__()):
        tasks[(name, *key[1:])] = Alias((name, *key[1:]), renamed.get(key, key))
    whole = HighLevelGraph.from_collections(name, tasks, dependencies=[x, earlier])
    return da.Array(whole, name, x.chunks, meta=x)


def _searched(job: _Job, operands: list[Array], chunks: tuple[tuple[int, ...], ...]) -> list[Array]:
    """The tally of each reading."""
    x = operands[0]
    one_set = job.search(job.call(np.zeros((1,) * (x.ndim - 1), x.dtype)))
    words = one_set.tally_size()
    tallies: list[Array] = []
    for _ in range(one_set.readings()):
        again = [_anew(each, tallies[-1]) for each in operands] if tallies else operands
        parts = da.map_blocks(
            functools.partial(job.tally, words),
            *again,
            *tallies,
            chunks=(*chunks, (words,)),
            meta=np.empty((0,) * x.ndim, np.uint64),
            token=f"{job.request.op}-tally",
        )
        tallies.append(parts.sum(job.request.axis, keepdims=True))
    return tallies


def quantiles(request: Request, asked: Quantiles, x: Array, where: Array, weights: Array) -> Array:
    axes = sorted(listed_axes(request.axis, x.ndim))
    own = request._replace(axis=tuple(axes), keepdims=True, single_threaded=True)
    job = _Job(own, asked, where is not True and where is not None, weights is not None)
    count = len(asked.q) if asked.has_axis else 1
    sets = math.prod(n for axis, n in enumerate(x.chunksize) if axis not in axes)
    searches = not math.isnan(sets) and _needs_search(x, axes, sets, count)
    if not searches:
        x = with_whole_axes(x, axes)
    operands = with_mask(x, where) + ([] if weights is None else [lined_up(x, weights, "weights")])
    operands = [each[..., None] for each in operands]

    # A trial on a tiny array reports bad arguments before `compute`, and gives the result's dtype.
    with quietly():
        sample = job.select(*(np.ones((1,) * each.ndim, each.dtype) for each in operands))
    chunks = reduced_chunks(x, axes)
    function: Callable[..., Array] = job.select
    if searches:
        job = job._replace(counters=_COUNTERS // sets)
        operands, function = (
            _searched(job, operands, chunks),
            functools.partial(job.finish, x.dtype),
        )
    result = da.map_blocks(
        function,
        *operands,
        chunks=(*((1,) if axis in axes else n for axis, n in enumerate(chunks)), (count,)),
        meta=np.empty((0,) * sample.ndim, sample.dtype),
        token=str(request.op),
    )
    if not request.keepdims:
        result = without_axes(result, axes)
    return da.moveaxis(result, -1, 0) if asked.has_axis else result[..., 0]


def _best_of(request: Request, asked: TopK, values: Array, mask: Array = None) -> Array:
    found = _core.evaluate(Call(request, as_numpy(values), as_mask(mask), top_k=asked))
    return tuple(np.asarray(NUMPY.from_numpy(each)) for each in found)


def _candidates(
    request: Request, asked: TopK, starts: list[int], block: Array, block_id: tuple[int, ...] = ()
) -> Array:
    """They stay in the order of their indices, so that ties still go to the lower one."""
    (axis,) = listed_axes(request.axis, block.ndim)
    few = asked._replace(k=min(asked.k, block.shape[axis]), sorted=False)
    values, indices = _best_of(request, few, block)
    return values, indices + starts[block_id[axis]]


def _merged(
    request: Request, asked: TopK, parts: Array, computing_meta: bool = False, **_: object
) -> Array:
    if computing_meta:
        return parts
    parts = parts if isinstance(parts, list) else [parts]
    (axis,) = listed_axes(request.axis, parts[0][0].ndim)
    values, indices = (np.concatenate(each, axis) for each in zip(*parts, strict=True))
    best, places = _best_of(request, asked._replace(k=min(asked.k, values.shape[axis])), values)
    return best, np.take_along_axis(indices, places, axis)


def top_k(request: Request, asked: TopK, x: Array, where: Array) -> list[Array]:
    (axis,) = listed_axes(request.axis, x.ndim)
    length = x.shape[axis]
    if math.isnan(length):
        raise ValueError("top_k needs the sizes of the chunks: call x.compute_chunk_sizes()")
    if not 0 <= asked.k <= length:
        raise ValueError(f"k is {asked.k}, but must be from 0 to the axis' length, {length}")
    _core.check_dtype(np.zeros((), x.dtype))
    request = request._replace(single_threaded=True)
    meta = np.empty((0,) * x.ndim, x.dtype)
    # A block that the mask thins to under k elements would have no candidates to give.
    if x.numblocks[axis] == 1 or (where is not True and where is not None):
        operands = with_mask(with_whole_axes(x, [axis]), where)
        pairs = da.map_blocks(
            functools.partial(_best_of, request, asked), *operands, meta=meta, token="top_k"
        )
    else:
        starts = block_starts(x, axis)
        pairs = da.reduction(
            x.map_blocks(functools.partial(_candidates, request, asked, starts), meta=meta),
            unchanged,
            functools.partial(_merged, request, asked),
            axis=axis,
            keepdims=True,
            dtype=x.dtype,
            combine=functools.partial(_merged, request, asked._replace(sorted=False)),
            name="top_k",
            concatenate=False,
            meta=meta,
        )
    chunks = tuple((asked.k,) if i == axis else own for i, own in enumerate(pairs.chunks))
    return [
        pairs.map_blocks(operator.itemgetter(i), chunks=chunks, meta=meta.astype(dtype))
        for i, dtype in enumerate((read_as(x.dtype), np.dtype(np.int64)))
    ]
