"""Checks a call over groups, segments, windows or prefixes, and lines up its Dask arrays."""

from __future__ import annotations

import math

import dask.array as da
import numpy as np

from tenfold._adapters.dask import groups, sliding
from tenfold._adapters.dask.chunks import block_limit, lined_up, with_mask, with_whole_axes
from tenfold._adapters.dask.cohorts import Cohort, cohorts_of
from tenfold._adapters.dask.graph import Graph, Job
from tenfold._arrays import NUMPY, as_numpy, is_lazy
from tenfold._call.call import Call, Request, request_for
from tenfold._types import Array, NumPyArray, NumPyDType


def _broadcast_like(block: Array, own: Array) -> Array:
    return np.broadcast_to(NUMPY.from_numpy(as_numpy(own)), block.shape)


def _broadcast_to(x: Array, operand: Array) -> Array:
    """A window's halo is cut from the same places of each operand."""
    if operand.chunks == x.chunks:
        return operand
    meta = np.empty((0,) * x.ndim, operand.dtype)
    return da.map_blocks(_broadcast_like, x, operand, chunks=x.chunks, meta=meta)


def _lined_up_labels(x: Array, labels: Array, axes: list[int]) -> Array:
    """Unlike a mask, labels of extent 1 do not broadcast: they too have any empty chunks of `x`."""
    own = labels.rechunk(tuple(x.chunks[axis] for axis in axes))
    return own[tuple(slice(None) if axis in axes else None for axis in range(x.ndim))]


def _dtype_after_checks(job: Job, call: Call) -> NumPyDType:
    """Finds the result's dtype by a trial on no series, which also reports bad arguments early."""
    x, labels = call.x, call.labels
    shape = [n if axis in job.axes else 1 for axis, n in enumerate(x.shape)]
    if is_lazy(labels):
        if labels.shape != (named := tuple(shape[axis] for axis in job.axes)):
            raise ValueError(
                f"the labels have shape {labels.shape}, but the axes that they label have {named}"
            )
        shape, labels = [1] * x.ndim, np.full([1] * labels.ndim, -1)
    ones = [None if e is None else np.ones((), e.dtype) for e in (call.other, call.third)]
    found: NumPyArray = job.evaluate(
        [np.empty([*shape, 0], x.dtype), None, *ones], labels, job.sets
    )
    return found.dtype


def _chunked_for_groups(job: Job, x: Array) -> tuple[Array, list[Cohort]]:
    row, axes = job.call.row, job.axes
    selects = row.family == "quantiles"
    # A place counts through the later axes first, so a block must have all of those.
    x = with_whole_axes(x, axes[1:] if row.order_matters or selects else [])
    cohorts = cohorts_of(job, x)
    if selects:
        longest = max(sum(share.length for share in each.shares) for each in cohorts)
        row_size = math.prod(n for axis, n in enumerate(x.chunksize) if axis != axes[0])
        if not longest * row_size * x.dtype.itemsize <= block_limit() and len(cohorts) == 1:
            x = with_whole_axes(x, axes)
            cohorts = cohorts_of(job, x)
    return x, cohorts


def _job_of(call: Call, request: Request, axes: list[int]) -> Job:
    """It has its own copy of the labels, which the caller may change before the result is made."""
    assert call.sets is not None
    labels, sets = None if is_lazy(call.labels) else call.labels, call.sets
    if labels is not None:
        labels = np.array(labels, np.int64 if sets.kind == "segments" else None)
        sets = sets._replace(size=len(labels) - 1) if sets.kind == "segments" else sets
    return Job(Call(request, None, labels=labels, sets=sets, quantiles=call.quantiles), axes)


def over_sets(call: Call) -> Array:
    assert call.sets is not None
    x, kind, row, axes = call.x, call.sets.kind, call.row, sorted(call.axes)
    if len(row.parts) > 1 and kind in row.domains:
        parts = (request_for(call.request, part) for part in row.parts)
        return tuple(over_sets(call._replace(request=each)) for each in parts)
    if any(math.isnan(x.shape[axis]) for axis in axes):
        raise ValueError(f"{kind} need the sizes of the chunks: call x.compute_chunk_sizes()")
    request = call.request._replace(axis=tuple(axes), single_threaded=True)
    checked = Job(Call(request, None, sets=call.sets, quantiles=call.quantiles), axes)
    dtype, job, cohorts = _dtype_after_checks(checked, call), _job_of(call, request, axes), None
    if call.labels is not None:
        x, cohorts = _chunked_for_groups(job, x)
    beside = [[*with_mask(x, call.where), None][1]]
    for name in ("other", "third"):
        own = getattr(call, name)
        beside.append(None if own is None else lined_up(x, own, call.role_of(name)))
    if kind == "windows":
        beside = [each if each is None else _broadcast_to(x, each) for each in beside]
    labels = _lined_up_labels(x, call.labels, axes) if is_lazy(call.labels) else None
    graph = Graph(job, [x, *beside, labels])
    along = sliding.add_tasks(graph) if cohorts is None else groups.add_tasks(graph, cohorts)
    return graph.as_array(along, dtype)
