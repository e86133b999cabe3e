"""Lines up the chunks of a call's arrays, and joins those that its sets must not be split by."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import cast

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from tenfold._arrays import as_mask, is_lazy
from tenfold._call.call import Call
from tenfold._types import Array


def unchanged(partial: Array, **_: object) -> Array:
    return partial


def block_starts(x: Array, axis: int) -> list[int]:
    """Where each block starts along the axis, and then where the last one ends."""
    return cast("list[int]", np.cumsum((0, *x.chunks[axis])).tolist())


def reduced_chunks(x: Array, axes: Collection[int]) -> tuple[tuple[int, ...], ...]:
    """The chunks of `x` once each block has been reduced over these axes, which it keeps."""
    return tuple((1,) * len(own) if axis in axes else own for axis, own in enumerate(x.chunks))


def without_axes(x: Array, axes: Collection[int]) -> Array:
    return x[tuple(0 if axis in axes else slice(None) for axis in range(x.ndim))]


def without_stray_blocks(x: Array) -> Array:
    """Dask broadcasts an axis of extent 1 as one block, whatever empty ones slicing left on it."""
    for axis, own in enumerate(x.chunks):
        if len(own) > 1 and x.shape[axis] <= 1:
            x = x.blocks[(*[slice(None)] * axis, own.index(x.shape[axis]))]
    return x


def lined_up(x: Array, operand: Array, role: str) -> Array:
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


def with_whole_axes(x: Array, axes: list[int]) -> Array:
    if all(x.numblocks[axis] == 1 for axis in axes):
        return x
    whole = x.rechunk(dict.fromkeys(axes, -1))
    if math.isnan(x.size) or math.prod(whole.chunksize) * x.dtype.itemsize <= block_limit():
        return whole
    return x.rechunk({axis: -1 if axis in axes else "auto" for axis in range(x.ndim)})


def _with_unknown_axis_whole(x: Array, axis: int) -> Array:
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


def with_mask(x: Array, where: Array) -> list[Array]:
    if where is None or where is True:
        return [x]
    return [x, lined_up(x, where if is_lazy(where) else as_mask(where), "a mask")]
