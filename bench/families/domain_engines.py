"""The cases of the domains, and each engine's ordinary ways to run them."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from axes import engines
from axes.engines import Calls
from families.order_engines import OrderCase
from harness.cases import Array


@dataclass(frozen=True)
class DomainCase(OrderCase):
    """A window needs one number. Groups are of equal size, and segments of random lengths."""

    #: scan, moving, grouped or segmented.
    family: str = "scan"
    #: The window, or the number of groups or segments.
    size: int = 0
    is_sorted: bool = False

    @property
    def axis(self) -> int:
        return self.axes[0]

    def labels(self) -> Array:
        length = self.shape[self.axis]
        if self.family == "segmented":
            return np.repeat(np.arange(self.size), np.diff(self.offsets()))
        ordered = np.arange(length) * self.size // length
        return ordered if self.is_sorted else np.random.default_rng(1).permutation(ordered)

    def offsets(self) -> Array:
        """No segment is empty, since the peers differ on what that gives."""
        length = self.shape[self.axis]
        inner = np.random.default_rng(1).choice(length - 1, self.size - 1, replace=False) + 1
        return np.concatenate([[0], np.sort(inner), [length]])

    def expected(self) -> Array:
        """By a peer in float64, on data too tame to bring out its faults."""
        x = self.stored().astype(np.float64)
        peer = bottleneck_calls if self.family == "moving" else numpy_calls
        return np.asarray(next(peer(self, x, 1))())


def tenfold_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    import tenfold

    tenfold.set_num_threads(threads)
    if case.family == "scan":
        yield functools.partial(tenfold.cumulative, case.op, x, case.axis)
    elif case.family == "moving":
        yield functools.partial(tenfold.moving, case.op, x, case.size, case.axis, min_count=1)
    elif case.family == "grouped":
        yield functools.partial(
            tenfold.grouped, case.op, x, case.labels(), case.axis, size=case.size
        )
    else:
        yield functools.partial(tenfold.segmented, case.op, x, case.offsets(), case.axis)


def floor_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    """A read of the input and any labels, which also fills a new array as large as the result."""
    size = next(tenfold_calls(case, x, threads))().nbytes
    if case.family == "grouped":
        x = np.concatenate([x.view(np.uint8).ravel(), case.labels().view(np.uint8)])
    yield from read_and_write(x, size, threads)


def read_and_write(x: Array, size: int, threads: int) -> Calls:
    """A plain read, which also fills a new array of so many bytes."""

    def run(read: Callable[..., Any], kept_alive: Array) -> None:
        result = np.empty(size, np.uint8)
        read(ctypes.c_void_p(result.ctypes.data), ctypes.c_size_t(size))

    for read in engines.plain_reads(x, threads):
        yield functools.partial(run, read, x)


def _by_runs(op: str, x: Array, starts: Array) -> Any:
    if op in ("sum", "max"):
        return {"sum": np.add, "max": np.maximum}[op].reduceat(x, starts)
    counts = np.add.reduceat(x == x, starts, dtype=x.dtype)
    mean = np.add.reduceat(np.nan_to_num(x) if op == "nanmean" else x, starts) / counts
    return np.add.reduceat(x * x, starts) / counts - mean**2 if op == "var" else mean


def numpy_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    if case.family == "moving":
        raise NotImplementedError("its windows take time in proportion to their width")
    if case.family == "scan":
        ufunc: Any = {"sum": np.add, "max": np.maximum, "logsumexp": np.logaddexp}[case.op]
        yield lambda: ufunc.accumulate(x, case.axis)
        return
    if case.family == "segmented":
        yield functools.partial(_by_runs, case.op, x, case.offsets()[:-1])
        return
    labels, groups = case.labels(), np.arange(case.size)
    if case.op == "sum" and x.ndim == 1:
        yield lambda: np.bincount(labels, x, case.size)
        if not case.is_sorted:
            return
    if case.is_sorted:
        yield lambda: _by_runs(case.op, x, np.searchsorted(labels, groups))
        return

    def after_sorting() -> Any:
        order = np.argsort(labels.astype(np.min_scalar_type(case.size)), kind="stable")
        return _by_runs(case.op, x[order], np.searchsorted(labels[order], groups))

    yield after_sorting
    if case.size < 50 and x.ndim > 1:
        yield lambda: np.stack([getattr(np, case.op)(x[labels == each], 0) for each in groups])


def torch_calls(case: DomainCase, stored: Array, threads: int) -> Calls:
    import torch

    torch.set_num_threads(threads)
    x = torch.from_numpy(stored)
    if case.family == "scan":
        scan = {"sum": x.cumsum, "logsumexp": x.logcumsumexp}.get(case.op)
        yield lambda: scan(case.axis) if scan else x.cummax(case.axis).values
        return
    if case.family == "moving" or case.op not in ("sum", "mean", "max"):
        raise NotImplementedError("it has no such op")
    if case.family == "segmented":
        offsets, rows = torch.from_numpy(case.offsets()), torch.arange(len(x))
        yield lambda: torch.segment_reduce(x, case.op, offsets=offsets, unsafe=True)
        if x.ndim == 2:
            yield lambda: torch.nn.functional.embedding_bag(rows, x, offsets[:-1], mode=case.op)
        return
    labels, shape = torch.from_numpy(case.labels()), (case.size, *x.shape[1:])
    index = labels.view(-1, *[1] * (x.ndim - 1)).expand_as(x)
    name = case.op.replace("max", "amax")
    yield lambda: x.new_empty(shape).scatter_reduce_(0, index, x, name, include_self=False)
    if case.op == "sum":
        yield lambda: x.new_zeros(shape).index_add_(0, labels, x)
    if case.op == "mean" and x.ndim == 2:
        yield lambda: x.new_zeros(shape).scatter_add_(0, index, x) / labels.bincount()[:, None]


def jax_calls(case: DomainCase, stored: Array, threads: int) -> Calls:
    import jax

    jax.config.update("jax_enable_x64", stored.itemsize == 8)
    operands = [jax.device_put(stored)]
    if case.family == "scan":
        scan = getattr(jax.lax, f"cum{case.op}")
        compiled = jax.jit(lambda x: scan(x, case.axis))
    elif case.family != "moving":
        fold = getattr(jax.ops, f"segment_{case.op}")
        is_sorted = case.is_sorted or case.family == "segmented"
        compiled = jax.jit(lambda x, labels: fold(x, labels, case.size, is_sorted))
        operands.append(jax.device_put(case.labels()))
    else:
        raise NotImplementedError("its windows take time in proportion to their width")
    yield lambda: compiled(*operands).block_until_ready()


def onnxruntime_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    import onnx.parser

    if (case.family, case.op) != ("scan", "sum"):
        raise NotImplementedError("ONNX has only CumSum")
    element = "float" if x.dtype == np.float32 else "double"
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> g ({element}{list(x.shape)} x) => (y) '
        f"<int64 axis = {{{case.axis}}}> {{ y = CumSum(x, axis) }}"
    )
    session = engines.runtime_session(model.SerializeToString(), threads)
    yield lambda: session.run(None, {"x": x})[0]


def scipy_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    from scipy import ndimage

    if (case.family, case.op) != ("moving", "nanmax"):
        raise NotImplementedError("its other filters do not pass over NaN")
    shift = (case.size - 1) // 2
    yield lambda: ndimage.maximum_filter1d(x, case.size, case.axis, mode="nearest", origin=shift)


def bottleneck_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    if case.family != "moving":
        raise NotImplementedError("it has only windows")
    move = getattr(__import__("bottleneck"), f"move_{case.op.removeprefix('nan')}")
    yield functools.partial(move, x, case.size, min_count=1, axis=case.axis)


def numbagg_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    numbagg, op = __import__("numbagg"), case.op.removeprefix("nan")
    if case.family == "moving":
        move = getattr(numbagg, f"move_{op}")
        yield functools.partial(move, x, window=case.size, min_count=1, axis=case.axis)
    elif case.family == "grouped":
        group, labels = getattr(numbagg, f"group_nan{op}"), case.labels()
        options = {"ddof": 0} if op == "var" else {}
        yield lambda: np.moveaxis(group(x, labels, axis=0, num_labels=case.size, **options), -1, 0)


def groupies_calls(case: DomainCase, x: Array, threads: int) -> Calls:
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    import numpy_groupies

    if case.family in ("grouped", "segmented"):
        along = {"axis": 0} if x.ndim > 1 else {}
        size = {} if x.ndim > 1 else {"size": case.size}
        yield functools.partial(
            numpy_groupies.aggregate, case.labels(), x, case.op, **along, **size
        )


ENGINES: dict[str, Callable[[Any, Array, int], Calls]] = {
    "tenfold": tenfold_calls,
    "floor": floor_calls,
    "numpy": numpy_calls,
    "torch": torch_calls,
    "onnxruntime": onnxruntime_calls,
    "jax": jax_calls,
    "scipy": scipy_calls,
    "bottleneck": bottleneck_calls,
    "numbagg": numbagg_calls,
    "numpy_groupies": groupies_calls,
}
