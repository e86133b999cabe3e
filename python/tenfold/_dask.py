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

from tenfold import _core, _interop
from tenfold._accumulator import Accumulator
from tenfold._calls import Axis, as_mask, as_numpy, is_lazy
from tenfold._interop import TWO_RESULTS

#: initial, last and correction.
Options = tuple[int | float | None, bool, float]


def _reduce_block(
    op: str, axis: Axis, dtype: Any, options: Options, block: Any, mask: Any = None
) -> Any:
    return _core.reduce(op, as_numpy(block), axis, True, dtype, None, *options, as_mask(mask), True)


def _state_of_block(
    make: Any,
    starts: dict[int, list[int]] | None,
    block: Any,
    mask: Any = None,
    block_id: tuple[int, ...] = (),
) -> Accumulator:
    """`starts` has each reduced axis' block boundaries, if the op needs indices in the whole."""
    shape = offset = None
    if starts is not None:
        shape = [starts[axis][-1] if axis in starts else n for axis, n in enumerate(block.shape)]
        offset = [starts[axis][i] if axis in starts else 0 for axis, i in enumerate(block_id)]
    state: Accumulator = make(shape)
    state._core.update(as_numpy(block), offset, as_mask(mask), True)
    return state


def _same(state: Any, **_: Any) -> Any:
    return state


def _merged(states: Any, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:
        return states
    first, *others = flatten(states) if isinstance(states, list) else [states]
    # A task may be run again, so it must leave its inputs as they are.
    merged = Accumulator.__new__(Accumulator)
    merged._start(first._core.copy(), True, None)
    return functools.reduce(Accumulator.merge, others, merged)


def _finished(states: Any, computing_meta: bool = False, **_: Any) -> Any:
    if computing_meta:
        return states
    result = _merged(states).result()
    return result if isinstance(result, tuple) else np.asarray(result)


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
    # It stays small: each task broadcasts its own part.
    mask = mask[(None,) * max(0, x.ndim - mask.ndim)]
    if mask.ndim != x.ndim or any(
        n not in (1, whole) for n, whole in zip(mask.shape, x.shape, strict=True)
    ):
        unknown = "; call compute_chunk_sizes()" if math.isnan(x.size + mask.size) else ""
        raise ValueError(f"a mask of shape {mask.shape} does not broadcast to {x.shape}{unknown}")
    cuts = {axis: -1 if n == 1 else x.chunks[axis] for axis, n in enumerate(mask.shape)}
    return [x, mask.rechunk(cuts)]


def reduce(
    op: str, x: Any, axis: Axis, keepdims: bool, dtype: Any, where: Any, options: Options
) -> Any:
    operands = _with_mask(x, where)
    dtype = None if dtype is None else _interop.NumPyKind().numpy_dtype(dtype)
    # A tiny array raises now what the arguments would raise later, and gives the results' dtypes.
    samples = [
        np.ones([min(1, n) if n == n else 1 for n in x.shape], each.dtype) for each in operands
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sample = _reduce_block(op, axis, dtype, options, *samples)
    metas = [
        np.empty((0,) * x.ndim, each.dtype) for each in (sample if op in TWO_RESULTS else [sample])
    ]

    listed = range(x.ndim) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    axes = tuple(sorted(operator.index(each) % x.ndim for each in listed)) if x.ndim else ()
    chunks = tuple((1,) * len(own) if i in axes else own for i, own in enumerate(x.chunks))
    common = {"chunks": chunks, "dtype": metas[0].dtype, "meta": metas[0], "token": op}
    initial, last, correction = options
    make = functools.partial(
        Accumulator,
        op,
        axes,
        keepdims=True,
        dtype=dtype,
        initial=initial,
        last=last,
        correction=correction,
    )
    # What an accumulator refuses is refused whatever the chunks.
    make(None)
    if all(x.numblocks[each] == 1 for each in axes):
        blocks = da.map_blocks(
            functools.partial(_reduce_block, op, axes, dtype, options), *operands, **common
        )
    else:
        starts = _starts_of(x, axes) if "arg" in op else None
        states = da.map_blocks(
            functools.partial(_state_of_block, make, starts), *operands, **common
        )
        blocks = da.reduction(
            states,
            _same,
            _finished,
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
    if not keepdims and axes:
        results = [
            each[tuple(0 if i in axes else slice(None) for i in range(x.ndim))] for each in results
        ]
    return tuple(results) if op in TWO_RESULTS else results[0]
