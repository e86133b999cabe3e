"""Boxes, blocks and windows by keys on Dask arrays. Each task is an ordinary call on one tile.

A tile of boxes or windows borrows a halo from its neighbours, and a tile of blocks has whole ones.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap_internal

from tenfold._adapters.dask.chunks import block_starts, lined_up
from tenfold._arrays import broadcast
from tenfold._call import engine
from tenfold._call.call import Call, Request
from tenfold._types import Array

#: Takes a call without its operands, and a block of each.
OnBlocks = Callable[..., Array]


def suits(call: Call) -> bool:
    """An arg op counts its places from the start of the whole series, and so needs all of it."""
    is_keyed = call.is_over("windows") and call.has_arrays_along
    is_tiled = is_keyed or call.is_over("boxes", "blocks")
    return is_tiled and call.within is None and call.row.gives != "index" and call.x.size > 0


def _halos(call: Call) -> dict[int, tuple[int, int]]:
    sets = call.sets
    assert sets is not None
    if sets.kind == "boxes":
        reaches = [sets.reach(size) for size in sets.sizes]
    else:
        everything = np.broadcast_to(True, sets.by.shape)
        closed = sets.unfilled()._replace(closed="both")
        others = int(engine.run(Call(Request("count", 0), everything, sets=closed)).max()) - 1
        reaches = [(others, others if sets.center else 0)]
    return {
        axis: (min(before, call.x.shape[axis]), min(after, call.x.shape[axis]))
        for axis, (before, after) in zip(call.axes, reaches, strict=True)
    }


def _of_tile(on_blocks: OnBlocks, call: Call, keys: Array, kept: Array, *blocks: Array) -> Array:
    if keys is not None and call.sets is not None:
        call = call._replace(sets=call.sets._replace(by=keys.ravel()))
    return on_blocks(call, *blocks)[(..., *kept.item())]


def _own_parts(x: Array, halos: dict[int, tuple[int, int]]) -> Array:
    """For each tile, the slices that leave out its halo."""
    parts = np.empty(x.numblocks, object)
    for index in np.ndindex(x.numblocks):
        starts = [halos[a][0] if a in halos and i > 0 else 0 for a, i in enumerate(index)]
        sizes = [own[i] for own, i in zip(x.chunks, index, strict=True)]
        parts[index] = tuple(slice(a, a + n) for a, n in zip(starts, sizes, strict=True))
    return da.from_array(parts, 1)


def _in_whole_blocks(x: Array, axis: int, size: int, is_trimmed: bool) -> tuple[int, ...]:
    length = x.shape[axis]
    last = length - length % size if is_trimmed else length
    ends = {start - start % size for start in block_starts(x, axis)[:-1]} - {last}
    return tuple(np.diff(sorted(ends | {0, length})).tolist())


def reduce(call: Call, on_blocks: OnBlocks, meta: Array) -> Array:
    x, sets = call.x, call.sets
    assert sets is not None
    halos = {} if sets.kind == "blocks" else _halos(call)
    if sets.kind == "blocks":
        sizes = dict(zip(call.axes, sets.sizes, strict=True))
        is_trimmed = sets.boundary == "trim"
        x = x.rechunk({a: _in_whole_blocks(x, a, size, is_trimmed) for a, size in sizes.items()})
        chunks = [
            tuple(sets.count_of_blocks(n, sizes.get(axis, 1)) for n in own)
            for axis, own in enumerate(x.chunks)
        ]
    else:
        least = {axis: max(*halo, 1) for axis, halo in halos.items()}
        x = x.rechunk({a: ensure_minimum_chunksize(n, x.chunks[a]) for a, n in least.items()})
        chunks = list(x.chunks)

    def with_halo(operand: Array, name: str) -> Array:
        own = lined_up(x, operand, call.role_of(name))
        if own is not x and own.chunks != x.chunks:
            shape = [x.shape[a] if a in call.axes else n for a, n in enumerate(own.shape)]
            own = lined_up(x, broadcast(own, tuple(shape)), call.role_of(name))
        return overlap_internal(own, halos) if halos else own

    operands = (call._replace(x=x)).operands()
    keys = None
    if sets.by is not None:
        laid = np.array(sets.by).reshape(-1, *[1] * (x.ndim - 1 - call.axes[0]))
        keys = with_halo(laid, "x")
    bare = call.asking(axis=call.axes, single_threaded=True).having(dict.fromkeys(operands))
    function = functools.partial(_of_tile, on_blocks, bare._replace(sets=sets._replace(by=None)))
    has_q = call.quantiles.has_axis
    return da.map_blocks(
        function,
        keys,
        _own_parts(x, halos),
        *(with_halo(each, name) for name, each in operands.items()),
        chunks=tuple([(len(call.quantiles.q),)] * has_q + chunks),
        new_axis=[0] if has_q else None,
        meta=meta,
        token=call.op,
    )
