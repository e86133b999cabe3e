"""Reductions of Dask arrays: an accumulator for each block, merged by Dask's tree reduction.

Each task computes on its own thread alone, since Dask already runs one task for each core.
"""

from __future__ import annotations

import functools
import math
import operator
import warnings
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten

from tenfold import _core
from tenfold._arrays import NUMPY, as_mask, as_numpy, is_lazy
from tenfold._request import TWO_RESULTS, Request, listed_axes


class _Partial:
    """The reduction of some blocks, as it passes from task to task."""

    def __init__(self, state: _core.Accumulator | bytes, empty_block: Any) -> None:
        self.state = _core.Accumulator.from_bytes(state) if isinstance(state, bytes) else state
        #: One of the blocks if all are empty along the reduced axes, and otherwise None.
        self.empty_block = empty_block

    def __reduce__(self) -> tuple[Any, ...]:
        return _Partial, (self.state.to_bytes(), self.empty_block)

    def __sizeof__(self) -> int:
        """Dask spills and places its tasks' results by their size."""
        return super().__sizeof__() + self.state.state_bytes()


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
    state.update(values, offset, as_mask(mask), request.single_threaded)
    is_empty = any(values.shape[axis] == 0 for axis in listed_axes(request.axis, values.ndim))
    return _Partial(state, values.copy() if is_empty else None)


def _same(partial: Any, **_: Any) -> Any:
    return partial


def _merged(partials: Any, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:
        return partials
    first, *others = flatten(partials) if isinstance(partials, list) else [partials]
    if not others:
        return first
    # A task may be run again, so it must leave its inputs as they are.
    state = first.state.copy()
    for other in others:
        state.merge(other.state)
    all_empty = all(other.empty_block is not None for other in others)
    return _Partial(state, first.empty_block if all_empty else None)


def _finished(request: Request, partials: Any, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:
        return partials
    whole = _merged(partials)
    # An accumulator's rule for empty sets is not quite the functions', which one chunk would get.
    if whole.empty_block is not None:
        return _reduce_block(request, whole.empty_block)
    return _as_blocks(whole.state.result(True))


def _starts_of(x: Any, axes: tuple[int, ...]) -> dict[int, list[int]]:
    if any(math.isnan(x.shape[axis]) for axis in axes):
        raise ValueError("an arg op needs the sizes of the chunks: call x.compute_chunk_sizes()")
    return {axis: np.cumsum((0, *x.chunks[axis])).tolist() for axis in axes}


def _with_mask(x: Any, where: Any) -> list[Any]:
    if where is None or where is True:
        return [x]
    mask = where if is_lazy(where) else da.from_array(as_mask(where), chunks=-1)
    if mask.chunks == x.chunks:
        return [x, mask]
    # The mask is not broadcast here, so it stays small: each task broadcasts its own part.
    mask = mask[(None,) * max(0, x.ndim - mask.ndim)]
    if mask.ndim != x.ndim or any(
        n not in (1, whole) for n, whole in zip(mask.shape, x.shape, strict=True)
    ):
        unknown = "; call compute_chunk_sizes()" if math.isnan(x.size + mask.size) else ""
        raise ValueError(f"a mask of shape {mask.shape} does not broadcast to {x.shape}{unknown}")
    cuts = {axis: -1 if n == 1 else x.chunks[axis] for axis, n in enumerate(mask.shape)}
    return [x, mask.rechunk(cuts)]


def reduce(asked: Request, x: Any, where: Any) -> Any:
    op, operands = asked.op, _with_mask(x, where)
    request = asked._replace(keepdims=True, single_threaded=True)
    # A tiny array raises now what the arguments would raise later, and gives the results' dtypes.
    samples = [np.ones([0 if n == 0 else 1 for n in x.shape], each.dtype) for each in operands]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sample = _reduce_block(request, *samples)
    metas = [
        np.empty((0,) * x.ndim, each.dtype) for each in (sample if op in TWO_RESULTS else [sample])
    ]

    axes = tuple(sorted(listed_axes(asked.axis, x.ndim))) if x.ndim else ()
    request = request._replace(axis=axes)
    chunks = tuple((1,) * len(own) if i in axes else own for i, own in enumerate(x.chunks))
    common = {"chunks": chunks, "dtype": metas[0].dtype, "meta": metas[0], "token": op}
    # What an accumulator refuses is refused whatever the chunks.
    _core.Accumulator(request, None)
    if all(x.numblocks[each] == 1 for each in axes):
        blocks = da.map_blocks(functools.partial(_reduce_block, request), *operands, **common)
    else:
        starts = _starts_of(x, axes) if "arg" in op else None
        partials = da.map_blocks(
            functools.partial(_partial_of_block, request, starts), *operands, **common
        )
        blocks = da.reduction(
            partials,
            _same,
            functools.partial(_finished, request),
            axis=axes,
            keepdims=True,
            dtype=metas[0].dtype,
            combine=_merged,
            name=op,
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
        results = [
            each[tuple(0 if i in axes else slice(None) for i in range(x.ndim))] for each in results
        ]
    return tuple(results) if op in TWO_RESULTS else results[0]
