"""Chooses how a call on Dask arrays runs: by merging states, by partial sums, or set by set."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import dask.array as da
import numpy as np

from tenfold import _core, _dask, _dask_domains, _dask_order, _numpy
from tenfold._arrays import NUMPY, as_mask, as_numpy, is_lazy, is_masked
from tenfold._numpy import complex_numbers, engine, keywords
from tenfold._request import Call, Request, as_tuple, mapped
from tenfold._settings import quietly


def _on_blocks(call: Call, names: list[str], blocks: tuple[Any, ...]) -> Call:
    def read(name: str, block: Any) -> Any:
        return block if is_masked(block) else as_mask(block) if name == "where" else as_numpy(block)

    return call.having({name: read(name, each) for name, each in zip(names, blocks, strict=True)})


def _lined_up(call: Call) -> tuple[Call, list[str], list[Any]]:
    """The call without the operands that have blocks, their names, and the operands."""
    operands = {name: each for name, each in call.operands().items() if name != "labels"}
    arrays = [
        _dask.lined_up(call.x, each, f"the operand {name}") for name, each in operands.items()
    ]
    bare = call.asking(axis=call.axes, single_threaded=True).having(dict.fromkeys(operands))
    return bare, list(operands), arrays


def _sample_of(call: Call, shape: list[int]) -> Any:
    """A call on ones, which raises now what the arguments would raise later."""
    ones = {
        name: np.broadcast_to(np.ones((), each.dtype), shape if name == "x" else [1] * len(shape))
        for name, each in call.operands().items()
        if name != "labels"
    }
    if is_masked(call.x._meta):
        ones["x"] = np.ma.asarray(ones["x"])
    with quietly():
        return mapped(NUMPY.from_numpy, _numpy.run(call.asking(axis=call.axes).having(ones)))


def _of_whole_sets(
    call: Call, names: list[str], dropped: list[int], has_mask: bool, *blocks: Any
) -> Any:
    call = _on_blocks(call, names, blocks)
    # Dask may join masked blocks that hide nothing into a plain one, whose rules for gaps differ.
    found = _numpy.run(call._replace(x=np.ma.asarray(call.x)) if has_mask else call)
    return mapped(lambda each: np.expand_dims(NUMPY.from_numpy(each), tuple(dropped)), found)


def _set_by_set(call: Call) -> Any:
    """Each block is made to hold its sets whole, and is then reduced as any NumPy array is."""
    if call.has_parts():
        return tuple(map(_set_by_set, call.parts()))
    if is_lazy(call.labels):
        raise TypeError(
            f"labels beside a Dask array of {call.x.dtype} cannot be one: compute() them"
        )
    axes, keepdims = sorted(call.axes), call.request.keepdims
    call = _dask.call_with_whole_axes(call, axes)
    x, has_q = call.x, call.quantiles.has_axis
    is_reduction = call.sets is None and call.family not in ("normalization", "top_k")
    call = call.asking(keepdims=is_reduction)
    # A further kept axis of extent 0 gives the result's extents with no work.
    extents = [n if axis in axes and not math.isnan(n) else 1 for axis, n in enumerate(x.shape)]
    sample = _sample_of(call, [*extents, 0])
    dropped = [] if call.sets is None else [axis + has_q for axis in axes[1:]]
    samples = [np.expand_dims(each, tuple(dropped)) for each in as_tuple(sample)]
    shape = samples[0].shape[has_q:]
    chunks = [(len(call.quantiles.q),)] * has_q + [
        own if axis not in axes or call.family == "normalization" else (shape[axis],)
        for axis, own in enumerate(x.chunks)
    ]
    metas = [np.empty_like(x._meta, each.dtype, shape=(0,) * len(chunks)) for each in samples]
    bare, names, arrays = _lined_up(call)
    function = functools.partial(_of_whole_sets, bare, names, dropped, is_masked(x._meta))
    new_axis = [0] if has_q else None
    found = da.map_blocks(
        function, *arrays, chunks=tuple(chunks), new_axis=new_axis, meta=metas[0], token=call.op
    )
    if call.family == "top_k":
        return tuple(found.map_blocks(operator.itemgetter(i), meta=metas[i]) for i in range(2))
    if is_reduction and not keepdims:
        dropped = [axis + has_q for axis in axes]
    return _dask.without_axes(found, dropped)


def _partial_sums(call: Call, names: list[str], *blocks: Any) -> Any:
    """Along a new last axis: the block's sum and, for a weighted mean, that of its weights."""
    call = _on_blocks(call, names, blocks)
    if call.broadcasts_both:
        return np.asarray(_numpy.run(call))[..., None]
    where, weights = keywords.counted(call), np.broadcast_to(call.other, call.x.shape)
    products = _numpy.run(call._replace(where=where).asking(op="vecdot"))
    total = _numpy.run(call._replace(x=weights, other=None, where=where).asking(op="sum"))
    return np.stack([products, total], -1)


def _quotient(op: str, dtype: Any, sums: Any) -> Any:
    if not sums[..., 1].all():
        _core.report_too_few_elements(op)
    with np.errstate(all="ignore"):
        return np.asarray(sums[..., 0] / sums[..., 1]).astype(dtype)


def _of_two_operands(call: Call) -> Any:
    """The blocks' sums are kept in 64 bits, and added as one more array."""
    x, axes = call.x, call.axes
    dtype = _sample_of(call, [1] * x.ndim).dtype
    wide = dtype if dtype.kind in "iu" else np.dtype(np.float64)
    bare, names, arrays = _lined_up(call.widened_to(wide).asking(keepdims=True))
    partials = da.map_blocks(
        functools.partial(_partial_sums, bare, names),
        *arrays,
        chunks=(*_dask.reduced_chunks(x, axes), (1 if call.broadcasts_both else 2,)),
        new_axis=x.ndim,
        meta=np.empty((0,) * (x.ndim + 1), wide),
        token=call.op,
    )
    request = Request("sum", axes, call.request.keepdims, dtype if call.broadcasts_both else wide)
    sums = _dask.reduce(request._replace(wrap=bare.request.wrap), partials, None)
    if call.broadcasts_both:
        return sums[..., 0]
    finish = functools.partial(_quotient, call.op, dtype)
    return sums.map_blocks(
        finish, drop_axis=sums.ndim - 1, meta=np.empty((0,) * (sums.ndim - 1), dtype)
    )


def _with_initial_term(call: Call) -> Any:
    widened, finish = keywords.without_initial_term(call, _numpy.run)
    total = run(widened)
    meta = np.asarray(finish(np.zeros((1,) * total.ndim, total.dtype)))
    return total.map_blocks(finish, meta=meta)


def run(call: Call) -> Any:
    if call.out is not None:
        raise TypeError("a Dask array gives a lazy result, which cannot go to out")
    if call.broadcasts_both:
        a, b = (each if is_lazy(each) else da.from_array(each, -1) for each in (call.x, call.other))
        a, b = (a, b) if a.chunks == b.chunks else da.broadcast_arrays(a, b)
        call = call._replace(x=a, other=b)
    if not is_lazy(call.x):
        call = call._replace(x=da.from_array(call.x, -1))
    x, adapter = call.x, _numpy.adapter_for(call)
    if call.returned:
        if is_masked(x._meta):
            # The weights of masked elements are no part of the total.
            kept = ~da.ma.getmaskarray(x)
            call = call._replace(where=kept if call.where is None else kept & call.where)
        return keywords.with_total_weight(call, run)
    is_masked_within = is_masked(x._meta) or is_masked(getattr(call.other, "_meta", None))
    if adapter is keywords.with_initial_term and not is_masked_within:
        return _with_initial_term(call)
    if adapter is complex_numbers.reduce and not is_masked_within:
        return tuple(map(run, call.parts())) if call.has_parts() else adapter(call, run)
    if adapter is not None or is_masked_within or call.family == "normalization":
        return _set_by_set(call)
    call = engine.settled(call)
    request, where, other = call.request, call.where, call.other
    if call.sets is not None:
        others = (call.quantiles, x, where, other, call.labels)
        return _dask_domains.over_sets(request, call.sets, *others)
    if call.family == "two_operands":
        is_whole = all(x.numblocks[axis] == 1 for axis in call.axes)
        return _set_by_set(call) if is_whole else _of_two_operands(call)
    if call.family == "quantiles":
        return _dask_order.quantiles(request, call.quantiles, x, where, other)
    if call.family == "top_k":
        return tuple(_dask_order.top_k(request._replace(axis=call.axes[0]), call.top_k, x, where))
    return (_dask.summarize if call.op == "summarize" else _dask.reduce)(request, x, where)
