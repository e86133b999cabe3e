"""Reductions of Dask arrays: an accumulator for each block, merged by Dask's tree reduction.

Each task computes on its own thread alone, since Dask already runs one task for each core.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Collection
from typing import Any, cast

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from dask.utils import parse_bytes

from tenfold import _core
from tenfold._arrays import NUMPY, as_mask, as_numpy, is_lazy, stands_for
from tenfold._request import (
    INDEX_OPS,
    TWO_RESULTS,
    Call,
    Request,
    as_tuple,
    listed_axes,
    plain,
    request_for,
)
from tenfold._settings import quietly

#: A block with at most this many bytes for each output is no larger than its state would be. It is
#: passed on as it is, so that one state takes in several such blocks.
_SHALLOW_BYTES = 16
#: If all the blocks are such, they are joined and reduced this many bytes at a time, in the cache.
_SLAB_BYTES = 1 << 21

#: The arguments of an accumulator's `update`: the values, their offset and their mask.
_Block = tuple[Any, list[int] | None, Any]


class _Partial:
    """The reduction of some blocks, as it passes from task to task."""

    def __init__(
        self, state: _core.Accumulator | bytes, waiting: _Block | None, empty_block: Any
    ) -> None:
        self.state = _core.Accumulator.from_bytes(state) if isinstance(state, bytes) else state
        #: A shallow block that the state has yet to take in.
        self.waiting = waiting
        #: One of the blocks if all are empty along the reduced axes, and otherwise None.
        self.empty_block = empty_block

    def __reduce__(self) -> tuple[Any, ...]:
        return _Partial, (self.state.to_bytes(), self.waiting, self.empty_block)

    def __sizeof__(self) -> int:
        """Dask spills and places its tasks' results by their size."""
        waiting_bytes = 0 if self.waiting is None else int(self.waiting[0].nbytes)
        return super().__sizeof__() + self.state.state_bytes() + waiting_bytes


def _as_blocks(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_as_blocks, result))
    return np.asarray(NUMPY.from_numpy(result))


def _reduce_block(request: Request, block: Any, mask: Any = None) -> Any:
    return _as_blocks(_core.reduce(request, as_numpy(block), as_mask(mask), None))


def _partial_of_block(
    request: Request,
    starts: dict[int, list[int]] | None,
    block: Any,
    mask: Any = None,
    block_id: tuple[int, ...] = (),
) -> _Partial:
    """`starts` has each reduced axis' block boundaries, if the op needs indices in the whole."""
    values = as_numpy(block)
    shape = offset = None
    if starts is not None:
        shape = [starts[axis][-1] if axis in starts else n for axis, n in enumerate(values.shape)]
        offset = [starts[axis][i] if axis in starts else 0 for axis, i in enumerate(block_id)]
    state = _core.Accumulator(request, shape)
    set_size = math.prod(values.shape[axis] for axis in listed_axes(request.axis, values.ndim))
    # A stand-in dtype does not survive pickling.
    is_shallow = 0 < set_size * values.itemsize <= _SHALLOW_BYTES
    # A block that waits is taken in out of turn, so its indices must not depend on its turn.
    may_wait = starts is not None or request.op not in INDEX_OPS
    if is_shallow and may_wait and not stands_for(values.dtype):
        return _Partial(state, (values, offset, as_mask(mask)), None)
    state.update(values, offset, as_mask(mask), request.single_threaded)
    return _Partial(state, None, values.copy() if set_size == 0 else None)


def unchanged(partial: Any, **_: Any) -> Any:
    return partial


def _merged(partials: Any, computing_meta: bool = False, **_: Any) -> Any:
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


def _reduce_joined(request: Request, blocks: list[Any], axis: int) -> Any:
    """Reduces blocks that follow one another along the one reduced axis, with no state at all."""
    extents = [-1 if i == axis else n for i, n in enumerate(blocks[0].shape)]
    longest = int(np.argmax(extents))
    all_bytes = sum(block.nbytes for block in blocks)
    step = max(1, extents[longest] * _SLAB_BYTES // max(all_bytes, 1))
    found = []
    for start in range(0, max(extents[longest], 1), step):
        slab = (slice(None),) * longest + (slice(start, start + step),)
        found.append(_reduce_block(request, np.concatenate([each[slab] for each in blocks], axis)))
    if isinstance(found[0], tuple):
        return tuple(np.concatenate(each, longest) for each in zip(*found, strict=True))
    return np.concatenate(found, longest)


def _finished(request: Request, partials: Any, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:
        return partials
    axes = cast("tuple[int, ...]", request.axis)
    waiting = [each.waiting for each in flatten([partials])]
    blocks = [each[0] for each in waiting if each is not None and each[2] is None]
    if len(blocks) == len(waiting) and len(axes) == 1 and blocks[0].ndim > 1:
        return _reduce_joined(request, blocks, axes[0])
    whole = _merged(partials)
    # An accumulator's rule for empty sets is not quite the functions', which one chunk would get.
    if whole.empty_block is not None:
        return _reduce_block(request, whole.empty_block)
    return _as_blocks(whole.state.result(True))


def block_starts(x: Any, axis: int) -> list[int]:
    """Where each block starts along the axis, and then where the last one ends."""
    return cast("list[int]", np.cumsum((0, *x.chunks[axis])).tolist())


def reduced_chunks(x: Any, axes: Collection[int]) -> tuple[tuple[int, ...], ...]:
    """The chunks of `x` once each block has been reduced over these axes, which it keeps."""
    return tuple((1,) * len(own) if axis in axes else own for axis, own in enumerate(x.chunks))


def without_axes(x: Any, axes: Collection[int]) -> Any:
    return x[tuple(0 if axis in axes else slice(None) for axis in range(x.ndim))]


def _fan_in(x: Any, axes: tuple[int, ...]) -> int | None:
    """How many blocks one task takes. A state pays for itself only over many shallow blocks."""
    is_shallow = len(axes) == 1 and max(x.chunks[axes[0]]) * x.dtype.itemsize <= _SHALLOW_BYTES
    return dask.config.get("split_every", 16) if is_shallow else None


def lined_up(x: Any, operand: Any, role: str) -> Any:
    """A Dask array whose blocks broadcast to those of `x`."""
    own = operand if is_lazy(operand) else da.from_array(operand, chunks=-1)
    if own.chunks == x.chunks:
        return own
    # It is not broadcast here, so it stays small: each task broadcasts its own part.
    own = own[(None,) * max(0, x.ndim - own.ndim)]
    if own.ndim != x.ndim or any(
        n not in (1, whole) for n, whole in zip(own.shape, x.shape, strict=True)
    ):
        unknown = "; call compute_chunk_sizes()" if math.isnan(x.size + own.size) else ""
        raise ValueError(f"{role} of shape {own.shape} does not broadcast to {x.shape}{unknown}")
    return own.rechunk({axis: -1 if n == 1 else x.chunks[axis] for axis, n in enumerate(own.shape)})


def block_limit() -> int:
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def with_whole_axes(x: Any, axes: list[int]) -> Any:
    if all(x.numblocks[axis] == 1 for axis in axes):
        return x
    whole = x.rechunk(dict.fromkeys(axes, -1))
    if math.isnan(x.size) or math.prod(whole.chunksize) * x.dtype.itemsize <= block_limit():
        return whole
    return x.rechunk({axis: -1 if axis in axes else "auto" for axis in range(x.ndim)})


def _with_unknown_axis_whole(x: Any, axis: int) -> Any:
    """Rechunking needs the sizes, but joining all the blocks along an axis does not."""
    own = list(range(x.ndim))
    joined = [x.ndim if each == axis else each for each in own]
    return da.blockwise(
        unchanged, joined, x, own, new_axes={x.ndim: (np.nan,)}, concatenate=True, meta=x._meta
    )


def call_with_whole_axes(call: Call, axes: list[int]) -> Call:
    for axis in axes:
        if math.isnan(call.x.shape[axis]) and call.x.numblocks[axis] > 1:
            alike = {
                name: _with_unknown_axis_whole(each, axis)
                for name, each in call.operands().items()
                if is_lazy(each) and each.ndim == call.x.ndim and each.numblocks[axis] > 1
            }
            call = call.having(alike)
    return call._replace(x=with_whole_axes(call.x, axes))


def with_mask(x: Any, where: Any) -> list[Any]:
    if where is None or where is True:
        return [x]
    return [x, lined_up(x, where if is_lazy(where) else as_mask(where), "a mask")]


def reduce(asked: Request, x: Any, where: Any) -> Any:
    op = str(asked.op)
    if plain(op) in ("min", "max") and where is not None and asked.initial is None:
        if op != plain(op) and x.dtype.kind not in "biu":
            # These pass over an initial value of NaN.
            return reduce(asked._replace(initial=math.nan), x, where)
        # The pair can tell a set that is wholly hidden, and so needs no initial value.
        return reduce(asked._replace(op="min_max"), x, where)[plain(op) == "max"]
    axes = tuple(sorted(listed_axes(asked.axis, x.ndim))) if x.ndim else ()
    # Chunks of unknown sizes have no places, so they are appended along the first axis in turn.
    appends = op in INDEX_OPS and any(math.isnan(x.shape[axis]) for axis in axes)
    if appends:
        whole = call_with_whole_axes(Call(asked, x, where), list(axes[1:]))
        x, where = whole.x, whole.where
    operands = with_mask(x, where)
    request = asked._replace(keepdims=True, single_threaded=True)
    # A tiny array raises now what the arguments would raise later, and gives the results' dtypes.
    samples = [np.ones([0 if n == 0 else 1 for n in x.shape], each.dtype) for each in operands]
    with quietly():
        sample = _reduce_block(request, *samples)
    metas = [
        np.empty((0,) * x.ndim, each.dtype) for each in (sample if op in TWO_RESULTS else [sample])
    ]

    request = request._replace(axis=axes)
    chunks = reduced_chunks(x, axes)
    common = {"chunks": chunks, "dtype": metas[0].dtype, "meta": metas[0], "token": op}
    # What an accumulator refuses is refused whatever the chunks.
    _core.Accumulator(request, None)
    if all(x.numblocks[each] == 1 for each in axes):
        blocks = da.map_blocks(functools.partial(_reduce_block, request), *operands, **common)
    else:
        needs_places = op in INDEX_OPS and not appends
        starts = {axis: block_starts(x, axis) for axis in axes} if needs_places else None
        partials = da.map_blocks(
            functools.partial(_partial_of_block, request, starts), *operands, **common
        )
        blocks = da.reduction(
            partials,
            unchanged,
            functools.partial(_finished, request),
            axis=axes,
            keepdims=True,
            dtype=metas[0].dtype,
            combine=_merged,
            name=op,
            split_every=_fan_in(x, axes),
            concatenate=False,
            meta=metas[0],
        )

    results = [blocks]
    if op in TWO_RESULTS:
        results = [
            blocks.map_blocks(operator.itemgetter(i), dtype=meta.dtype, meta=meta)
            for i, meta in enumerate(metas)
        ]
    if not asked.keepdims and axes:
        results = [without_axes(each, axes) for each in results]
    return tuple(results) if op in TWO_RESULTS else results[0]


def summarize(asked: Request, x: Any, where: Any) -> tuple[Any, ...]:
    """Results that are computed together share their blocks, so each is still loaded once."""
    # A tiny array raises now what an option that no op reads would raise.
    with quietly():
        _reduce_block(asked, np.ones((1,) * x.ndim, x.dtype))
    results = (reduce(request_for(asked, op), x, where) for op in asked.op)
    return tuple(each for result in results for each in as_tuple(result))
