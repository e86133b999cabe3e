"""Reductions of Dask arrays: an accumulator for each block, merged by Dask's tree reduction.

Each task computes on its own thread alone, since Dask already runs one task for each core.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple, cast

import dask
import dask.array as da
import numpy as np
from dask.core import flatten

from tenfold import _core
from tenfold._adapters.dask.chunks import (
    block_starts,
    call_with_whole_axes,
    lined_up,
    reduced_chunks,
    unchanged,
    without_axes,
)
from tenfold._arrays import NUMPY, as_mask, as_numpy, stands_for
from tenfold._call import engine
from tenfold._call.call import Call, as_tuple, listed_axes, request_for
from tenfold._call.ops import OPS
from tenfold._call.settings import quietly
from tenfold._types import Array

#: A block with at most this many bytes for each output is no larger than its state would be. It is
#: passed on as it is, so that one state takes in several such blocks.
_SHALLOW_BYTES = 16
#: If all the blocks are such, they are joined and reduced this many bytes at a time, in the cache.
_SLAB_BYTES = 1 << 21
_ROLES = {"x": "the input", "where": "a mask", "other": "the second operand", "third": "weights"}

#: The arguments of an accumulator's `update`: the values, their offset, their mask, the second
#: operand and the weights.
_Block = tuple[Array, list[int] | None, Array, Array, Array]


class _Partial:
    """The reduction of some blocks, as it passes from task to task."""

    def __init__(
        self, state: _core.Accumulator | bytes, waiting: _Block | None, empty_block: Array
    ) -> None:
        self.state = _core.Accumulator.from_bytes(state) if isinstance(state, bytes) else state
        #: A shallow block that the state has yet to take in.
        self.waiting = waiting
        #: One block of each operand if all are empty along the reduced axes, and otherwise None.
        self.empty_block = empty_block

    def __reduce__(self) -> tuple[Array, ...]:
        return _Partial, (self.state.to_bytes(), self.waiting, self.empty_block)

    def __sizeof__(self) -> int:
        """Dask spills and places its tasks' results by their size."""
        waiting_bytes = 0 if self.waiting is None else int(self.waiting[0].nbytes)
        return super().__sizeof__() + self.state.state_bytes() + waiting_bytes


class _Job(NamedTuple):
    """A call without its arrays, and the names of those, in the order in which a task gets them."""

    call: Call
    names: tuple[str, ...]

    def on(self, blocks: Sequence[Array]) -> Call:
        pairs = zip(self.names, blocks, strict=True)
        return self.call.having(
            {name: (as_mask if name == "where" else as_numpy)(each) for name, each in pairs}
        )

    def reduce(self, *blocks: Array) -> Array:
        return self.as_blocks(engine.run(self.on(blocks)))

    def as_blocks(self, result: Array) -> Array:
        """A histogram's bins take the place of the last axis, which `reduce` added for them."""
        if isinstance(result, tuple):
            return tuple(map(self.as_blocks, result))
        block = np.asarray(NUMPY.from_numpy(result))
        return block[..., 0, :] if self.call.family == "histogram" else block


def _partial_of_block(
    job: _Job, starts: dict[int, list[int]] | None, *blocks: Array, block_id: tuple[int, ...] = ()
) -> _Partial:
    """`starts` has each reduced axis' block boundaries, if the op needs places in the whole."""
    call = job.on(blocks)
    request, values = call.request, call.x
    if call.broadcasts_both and request.dtype is None:
        engine.check_mixed_signs(call.op, values, call.other)
    shape = offset = None
    if starts is not None:
        shape = [starts[axis][-1] if axis in starts else n for axis, n in enumerate(values.shape)]
        offset = [starts[axis][i] if axis in starts else 0 for axis, i in enumerate(block_id)]
    state = _core.Accumulator(request, shape)
    set_size = math.prod(values.shape[axis] for axis in listed_axes(request.axis, values.ndim))
    # A stand-in dtype does not survive pickling.
    is_shallow = 0 < set_size * values.itemsize <= _SHALLOW_BYTES
    # A block that waits is taken in out of turn, so its indices must not depend on its turn.
    may_wait = starts is not None or not call.row.order_matters
    block = (values, offset, call.where, *call.beside_a_chunk())
    if is_shallow and may_wait and not any(stands_for(a.dtype) for a in call.operands().values()):
        return _Partial(state, block, None)
    state.update(*block, request.single_threaded)
    return _Partial(state, None, [np.copy(each) for each in blocks] if set_size == 0 else None)


def _merged(partials: Array, computing_meta: bool = False, **_: object) -> Array:
    if computing_meta:
        return partials
    first, *others = flatten(partials) if isinstance(partials, list) else [partials]
    if not others and first.waiting is None:
        return first
    # A task may be run again, so it must leave its inputs as they are.
    state = first.state.copy()
    for other in others:
        state.merge(other.state)
    for each in (first, *others):
        if each.waiting is not None:
            state.update(*each.waiting, True)
    all_empty = all(other.empty_block is not None for other in others)
    return _Partial(state, None, first.empty_block if all_empty else None)


def _reduce_joined(job: _Job, blocks: list[Array], axis: int) -> Array:
    """Reduces blocks that follow one another along the one reduced axis, with no state at all."""
    extents = [-1 if i == axis else n for i, n in enumerate(blocks[0].shape)]
    longest = int(np.argmax(extents))
    all_bytes = sum(block.nbytes for block in blocks)
    step = max(1, extents[longest] * _SLAB_BYTES // max(all_bytes, 1))
    found = []
    for start in range(0, max(extents[longest], 1), step):
        slab = (slice(None),) * longest + (slice(start, start + step),)
        found.append(job.reduce(np.concatenate([each[slab] for each in blocks], axis)))
    if isinstance(found[0], tuple):
        return tuple(np.concatenate(each, longest) for each in zip(*found, strict=True))
    return np.concatenate(found, longest)


def _finished(job: _Job, partials: Array, computing_meta: bool = False, **_: object) -> Array:
    if computing_meta:
        return partials
    axes = cast("tuple[int, ...]", job.call.request.axis)
    waiting = [each.waiting for each in flatten([partials])]
    blocks = [each[0] for each in waiting if each is not None and job.names == ("x",)]
    joins = len(blocks) == len(waiting) and job.call.family != "histogram"
    if joins and len(axes) == 1 and blocks[0].ndim > 1:
        return _reduce_joined(job, blocks, axes[0])
    whole = _merged(partials)
    # An accumulator's rule for empty sets is not quite the functions', which one chunk would get.
    if whole.empty_block is not None:
        return job.reduce(*whole.empty_block)
    return job.as_blocks(whole.state.result(True, job.call.returned))


def _fan_in(x: Array, axes: tuple[int, ...]) -> int | None:
    """How many blocks one task takes. A state pays for itself only over many shallow blocks."""
    is_shallow = len(axes) == 1 and max(x.chunks[axes[0]]) * x.dtype.itemsize <= _SHALLOW_BYTES
    return dask.config.get("split_every", 16) if is_shallow else None


def reduce(call: Call) -> Array:
    row, asked, x = call.row, call.request, call.x
    if row.is_extreme and not call.has_parts() and call.where is not None and asked.initial is None:
        if row.skips_nan and x.dtype.kind not in "biu":
            # These pass over an initial value of NaN.
            return reduce(call.asking(initial=math.nan))
        # The pair can tell a set that is wholly hidden, and so needs no initial value.
        return reduce(call.asking(op="min_max"))[OPS["min_max"].parts.index(row.plain)]
    axes = tuple(sorted(listed_axes(asked.axis, x.ndim))) if x.ndim else ()
    # Chunks of unknown sizes have no places, so they are appended along the first axis in turn.
    appends = row.order_matters and any(math.isnan(x.shape[axis]) for axis in axes)
    if appends:
        call = call_with_whole_axes(call, list(axes[1:]))
    x, arrays = call.x, call.operands()
    operands = [lined_up(x, each, _ROLES[name]) for name, each in arrays.items()]
    if call.family == "histogram":
        operands = [each[..., None] for each in operands]
        x, call = operands[0], call.asking(axis=axes)
    bare = call.having(dict.fromkeys(arrays)).asking(keepdims=True, single_threaded=True)
    job = _Job(bare, tuple(arrays))
    # A trial on a tiny array reports bad arguments before `compute`, and gives the results' dtypes.
    # Its element is 0, so that the largest `initial` still fits.
    shape = [0 if n == 0 else 1 for n in x.shape]
    samples = [np.zeros(shape, x.dtype), *(np.ones(shape, each.dtype) for each in operands[1:])]
    with quietly():
        found = as_tuple(job.reduce(*samples))
    metas = [np.empty((0,) * x.ndim, each.dtype) for each in found]

    job = job._replace(call=bare.asking(axis=axes))
    chunks = reduced_chunks(x, axes)
    if call.family == "histogram":
        chunks = (*chunks[:-1], found[0].shape[-1:])
    common = {"chunks": chunks, "dtype": metas[0].dtype, "meta": metas[0], "token": call.op}
    # Make an accumulator even if none is needed, so that errors do not depend on the chunking.
    _core.Accumulator(job.call.request, None)
    if all(x.numblocks[each] == 1 for each in axes):
        blocks = da.map_blocks(job.reduce, *operands, **common)
    else:
        needs_places = row.order_matters and not appends
        starts = {axis: block_starts(x, axis) for axis in axes} if needs_places else None
        partials = da.map_blocks(
            functools.partial(_partial_of_block, job, starts), *operands, **common
        )
        blocks = da.reduction(
            partials,
            unchanged,
            functools.partial(_finished, job),
            axis=axes,
            keepdims=True,
            dtype=metas[0].dtype,
            combine=_merged,
            name=call.op,
            split_every=_fan_in(x, axes),
            concatenate=False,
            meta=metas[0],
        )

    results = [blocks]
    if len(metas) > 1:
        results = [
            blocks.map_blocks(operator.itemgetter(i), dtype=meta.dtype, meta=meta)
            for i, meta in enumerate(metas)
        ]
    if not asked.keepdims and axes:
        results = [without_axes(each, axes) for each in results]
    return tuple(results) if len(metas) > 1 else results[0]


def summarize(call: Call) -> tuple[Array, ...]:
    """Results that are computed together share their blocks, so each is still loaded once."""
    asked, x = call.request, call.x
    # A trial on a tiny array raises for any option that none of the ops takes.
    with quietly():
        engine.run(Call(asked, as_numpy(np.ones((1,) * x.ndim, x.dtype))))
    results = (reduce(call._replace(request=request_for(asked, op))) for op in asked.op)
    return tuple(each for result in results for each in as_tuple(result))
