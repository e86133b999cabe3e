"""Chooses how a call on Dask arrays runs: by merging states, or set by set."""

from __future__ import annotations

import functools
import math
import operator

import dask.array as da
import numpy as np

from tenfold._adapters import numpy as numpy_adapter
from tenfold._adapters.dask import axes as dask_axes
from tenfold._adapters.dask import domains, order, tiles
from tenfold._adapters.dask.chunks import (
    call_with_whole_axes,
    lined_up,
    without_axes,
    without_stray_blocks,
)
from tenfold._adapters.numpy import complex_numbers
from tenfold._arrays import NUMPY, as_mask, as_numpy, has_masked_chunks, is_lazy, is_masked
from tenfold._call import engine
from tenfold._call.call import Call, as_tuple, mapped
from tenfold._call.settings import quietly
from tenfold._types import Array


def _on_blocks(call: Call, names: list[str], blocks: tuple[Array, ...]) -> Call:
    def read(name: str, block: Array) -> Array:
        return block if is_masked(block) else as_mask(block) if name == "where" else as_numpy(block)

    return call.having({name: read(name, each) for name, each in zip(names, blocks, strict=True)})


def _lined_up(call: Call) -> tuple[Call, list[str], list[Array]]:
    """The call without the operands that have blocks, their names, and the operands."""
    operands = {name: each for name, each in call.operands().items() if name != "labels"}
    arrays = [lined_up(call.x, each, f"the operand {name}") for name, each in operands.items()]
    bare = call.asking(axis=call.axes, single_threaded=True).having(dict.fromkeys(operands))
    return bare, list(operands), arrays


def _sample_of(call: Call, shape: list[int]) -> Array:
    """Runs the call on arrays of ones, so that bad arguments raise before `compute`."""
    ones = {
        name: np.broadcast_to(np.ones((), each.dtype), shape if name == "x" else [1] * len(shape))
        for name, each in call.operands().items()
        if name != "labels"
    }
    if is_masked(call.x._meta):
        ones["x"] = np.ma.asarray(ones["x"])
    with quietly():
        return mapped(NUMPY.from_numpy, numpy_adapter.run(call.asking(axis=call.axes).having(ones)))


def _of_whole_sets(
    names: list[str], dropped: list[int], has_mask: bool, call: Call, *blocks: Array
) -> Array:
    call = _on_blocks(call, names, blocks)
    # Dask may join masked blocks that hide nothing into a plain one, whose rules for gaps differ.
    found = numpy_adapter.run(call._replace(x=np.ma.asarray(call.x)) if has_mask else call)
    return mapped(lambda each: np.expand_dims(NUMPY.from_numpy(each), tuple(dropped)), found)


def _set_by_set(call: Call) -> Array:
    """Each block is made to hold its sets whole, and is then reduced as any NumPy array is."""
    if call.has_parts():
        return tuple(map(_set_by_set, call.parts()))
    if is_lazy(call.labels):
        raise TypeError(
            f"labels beside a Dask array of {call.x.dtype} cannot be one: compute() them"
        )
    axes, keepdims = sorted(call.axes), call.request.keepdims
    call = call_with_whole_axes(call, axes)
    x, has_q = call.x, call.quantiles.has_axis
    is_reduction = call.sets is None and call.family not in ("normalization", "top_k")
    call = call.asking(keepdims=is_reduction)
    # A further kept axis of extent 0 gives the result's extents with no work.
    extents = [n if axis in axes and not math.isnan(n) else 1 for axis, n in enumerate(x.shape)]
    sample = _sample_of(call, [*extents, 0])
    dropped = [] if call.sets is None or call.sets.sizes else [axis + has_q for axis in axes[1:]]
    samples = [np.expand_dims(each, tuple(dropped)) for each in as_tuple(sample)]
    shape = samples[0].shape[has_q:]
    chunks = [(len(call.quantiles.q),)] * has_q + [
        own if axis not in axes or call.family == "normalization" else (shape[axis],)
        for axis, own in enumerate(x.chunks)
    ]
    metas = [np.empty_like(x._meta, each.dtype, shape=(0,) * len(chunks)) for each in samples]
    bare, names, arrays = _lined_up(call)
    function = functools.partial(_of_whole_sets, names, dropped, is_masked(x._meta), bare)
    new_axis = [0] if has_q else None
    found = da.map_blocks(
        function, *arrays, chunks=tuple(chunks), new_axis=new_axis, meta=metas[0], token=call.op
    )
    if is_reduction and not keepdims:
        dropped = [axis + has_q for axis in axes]
    if len(metas) == 1:
        return without_axes(found, dropped)
    parts = (found.map_blocks(operator.itemgetter(i), meta=meta) for i, meta in enumerate(metas))
    return tuple(without_axes(each, dropped) for each in parts)


def _tile_by_tile(call: Call) -> Array:
    if call.has_parts():
        return tuple(map(run, call.parts()))
    x, names = call.x, list(call.operands())
    sample = _sample_of(call, [*(n if a in call.axes else 1 for a, n in enumerate(x.shape)), 0])
    meta = np.empty_like(x._meta, sample.dtype, shape=(0,) * (sample.ndim - 1))
    return tiles.reduce(
        call, functools.partial(_of_whole_sets, names, [], is_masked(x._meta)), meta
    )


def _with_own_arrays_along(call: Call) -> Call:
    """The caller may change the keys or the labels before the result is made."""
    if call.sets is not None and call.sets.by is not None:
        call = call._replace(sets=call.sets._replace(by=np.array(call.sets.by)))
    if call.within is not None:
        call = call._replace(within=call.within._replace(labels=np.array(call.within.labels)))
    return call


def _histogram(call: Call) -> Array:
    """Its counts are never missing, so the masks of masked arrays need only join its own."""
    for name in ("x", "other"):
        if is_masked(own := getattr(call, name)) or has_masked_chunks(own):
            kept = ~da.ma.getmaskarray(own)
            where = kept if call.where is None else kept & call.where
            data = da.ma.getdata(own).map_blocks(
                np.asarray, meta=np.empty([0] * own.ndim, own.dtype)
            )
            call = call.having({name: data, "where": where})
    adapter = numpy_adapter.adapter_for(call)
    return dask_axes.reduce(call) if adapter is None else adapter(call, _histogram)


def run(call: Call) -> Array:
    if call.out is not None:
        raise TypeError("a Dask array gives a lazy result, which cannot go to out")
    lazy = {name: each for name, each in call.operands().items() if is_lazy(each)}
    call = call.having({name: without_stray_blocks(each) for name, each in lazy.items()})
    if call.broadcasts_both:
        a, b = (each if is_lazy(each) else da.from_array(each, -1) for each in (call.x, call.other))
        a, b = (a, b) if a.chunks == b.chunks else da.broadcast_arrays(a, b)
        call = call._replace(x=a, other=b)
    if not is_lazy(call.x):
        call = call._replace(x=da.from_array(call.x, -1))
    if call.family == "histogram":
        return _histogram(call)
    if call.has_arrays_along or call.is_over("boxes", "blocks"):
        if any(math.isnan(call.x.shape[axis]) for axis in call.axes):
            raise ValueError(
                "these sets need the sizes of the chunks: call x.compute_chunk_sizes()"
            )
        is_tiled = tiles.suits(call) and not (call.marks_missing or call.returned)
        return _tile_by_tile(call) if is_tiled else _set_by_set(_with_own_arrays_along(call))
    x, adapter = call.x, numpy_adapter.adapter_for(call)
    is_masked_within = is_masked(x._meta) or is_masked(getattr(call.other, "_meta", None))
    # An accumulator takes no mean, and a complex `log_sum` must see its sums to mend an overflow.
    needs_whole_sets = is_masked_within or call.mean is not None or call.family == "normalization"
    # A deviation is selected twice, and only a pair's own state gives a weighted `mean_var`.
    needs_whole_sets |= "scale" in call.row.options and call.sets is None
    needs_whole_sets |= adapter is not None and call.has_parts() and call.weights is not None
    if adapter is complex_numbers.reduce and not needs_whole_sets and call.op != "log_sum":
        return tuple(map(run, call.parts())) if call.has_parts() else adapter(call, run)
    if adapter is not None or needs_whole_sets:
        return _set_by_set(call)
    call = engine.settled(call)
    request, where, other = call.request, call.where, call.other
    if call.sets is not None:
        return domains.over_sets(call)
    if call.family == "quantiles":
        return order.quantiles(request, call.quantiles, x, where, other)
    if call.family == "top_k":
        return tuple(order.top_k(request._replace(axis=call.axes[0]), call.top_k, x, where))
    return (dask_axes.summarize if call.op == "summarize" else dask_axes.reduce)(call)
