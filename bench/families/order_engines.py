"""The cases of order statistics, and each engine's ordinary ways to run them."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from axes import engines
from axes.engines import Calls
from harness.cases import Array, Case

OPS = ("median", "nanmedian", "quantile", "nanquantile", "top_k")
#: Each makes a kind of data from standard normal floats.
KINDS: dict[str, Callable[[Array], Array]] = {
    "normal": lambda x: x,
    "sorted": np.sort,
    "two values": np.sign,
    "zeros": lambda x: x * 0,
    "near 1e-200": lambda x: x * 1e-200,
    "log-normal": lambda x: np.exp(3 * x),
}


@dataclass(frozen=True)
class OrderCase(Case):
    """Floats are standard normal, and integers uniform below 4095."""

    q: tuple[float, ...] = (0.5,)
    k: int = 0
    nan_share: float = 0
    #: A key of `KINDS`.
    kind: str = "normal"

    def stored(self) -> Array:
        """The input itself, in its layout."""
        count = math.prod(self.stored_shape)
        data = _random(self.dtype, 1 << (count - 1).bit_length(), self.nan_share)
        return np.asarray(self.view(KINDS[self.kind](data[:count]).reshape(self.stored_shape)))

    def expected(self) -> Array:
        """Of `top_k`, only the values are checked, since peers break ties in their own ways."""
        (axis,) = self.axes
        ordered = np.sort(self.stored(), axis)
        if self.op == "top_k":
            return np.flip(ordered, axis).take(range(self.k), axis)
        return np.asarray(_from_ordered(self, ordered.astype(np.float64)))


@functools.lru_cache(maxsize=1)
def _random(dtype: str, count: int, nan_share: float) -> Array:
    generator = np.random.default_rng(0)
    if np.dtype(dtype).kind != "f":
        return generator.integers(0, 4095, count, np.uint16).astype(dtype)
    data = generator.standard_normal(count, np.float32).astype(dtype, copy=False)
    if nan_share:
        data[generator.random(count, np.float32) < nan_share] = np.nan
    return data


def _shaped(case: OrderCase, results: list[Any]) -> Any:
    return results[0] if case.op.endswith("median") else np.stack(results)


def _from_ordered(case: OrderCase, ordered: Array) -> Any:
    (axis,) = case.axes
    results = []
    if not case.op.startswith("nan"):
        for q in case.q:
            rank, fraction = divmod((ordered.shape[axis] - 1) * q, 1)
            by_rank = np.moveaxis(ordered, axis, 0)
            low = by_rank[int(rank)]
            high = by_rank[int(rank) + 1] if fraction else low
            results.append(low + (high - low) * fraction if fraction else low.copy())
        return _shaped(case, results)
    last = ordered.shape[axis] - 1 - np.count_nonzero(np.isnan(ordered), axis, keepdims=True)
    for q in case.q:
        rank = (last * q).astype(np.intp)
        low = np.take_along_axis(ordered, rank, axis)
        high = np.take_along_axis(ordered, np.minimum(rank + 1, last), axis)
        results.append((low + (high - low) * (last * q - rank)).squeeze(axis))
    return _shaped(case, results)


def _by_partition(case: OrderCase, x: Array) -> Any:
    """One rank at a time, which is when NumPy uses vectors."""
    (axis,) = case.axes
    results = []
    for q in case.q:
        rank, fraction = divmod((x.shape[axis] - 1) * q, 1)
        parts = np.moveaxis(np.partition(x, int(rank), axis), axis, 0)
        low = parts[int(rank)]
        results.append(low + (parts[int(rank) + 1 :].min(0) - low) * fraction if fraction else low)
    return _shaped(case, results)


def _function_of(module: Any, case: OrderCase, x: Any) -> Callable[[], Any]:
    q = () if case.op.endswith("median") else (list(case.q),)
    return functools.partial(getattr(module, case.op), x, *q, axis=case.axes[0])


def tenfold_calls(case: OrderCase, x: Array, threads: int) -> Calls:
    import tenfold

    tenfold.set_num_threads(threads)
    if case.op == "top_k":
        yield lambda: tenfold.top_k(x, case.k, axis=case.axes[0]).values
    else:
        yield _function_of(tenfold, case, x)


def numpy_calls(case: OrderCase, x: Array, threads: int) -> Calls:
    (axis,) = case.axes

    def top_k() -> Any:
        places = np.argpartition(x, -case.k, axis).take(range(-case.k, 0), axis)
        order = np.flip(np.argsort(np.take_along_axis(x, places, axis), axis), axis)
        return np.take_along_axis(x, np.take_along_axis(places, order, axis), axis)

    if case.op == "top_k":
        yield top_k
        return
    yield lambda: _from_ordered(case, np.sort(x, axis))
    if case.op != "nanquantile":
        yield _function_of(np, case, x)
    if not case.op.startswith("nan"):
        yield lambda: _by_partition(case, x)


def torch_calls(case: OrderCase, stored: Array, threads: int) -> Calls:
    import torch

    torch.set_num_threads(threads)
    (axis,) = case.axes
    x = torch.from_numpy(stored.view(np.int16) if stored.dtype == np.uint16 else stored)
    if case.op == "top_k":
        yield lambda: x.topk(case.k, axis).values
    elif case.op.endswith("median"):
        yield lambda: getattr(x, case.op)(axis).values
    else:
        q = torch.tensor(case.q, dtype=x.dtype)
        yield lambda: getattr(x, case.op)(q, axis)


def jax_calls(case: OrderCase, stored: Array, threads: int) -> Calls:
    import jax

    if case.op != "top_k":
        raise NotImplementedError("its quantiles sort, many times slower than NumPy does")
    compiled = jax.jit(lambda x: jax.lax.top_k(x, case.k, axis=case.axes[0]))
    on_device = jax.device_put(stored)
    yield lambda: jax.block_until_ready(compiled(on_device))[0]


def onnxruntime_calls(case: OrderCase, x: Array, threads: int) -> Calls:
    import onnx.parser

    if case.op != "top_k":
        raise NotImplementedError("ONNX has no quantile")
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> g (float{list(x.shape)} x) => (y, i) '
        f"<int64[1] k = {{{case.k}}}> {{ y, i = TopK<axis = {case.axes[0]}>(x, k) }}"
    )
    session = engines.runtime_session(model.SerializeToString(), threads)
    yield lambda: session.run(None, {"x": x})[0]


def bottleneck_calls(case: OrderCase, x: Array, threads: int) -> Calls:
    yield _function_of(__import__("bottleneck"), case, x)


def numbagg_calls(case: OrderCase, x: Array, threads: int) -> Calls:
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    if case.op == "top_k":
        raise NotImplementedError("it has no top-k")
    q = 0.5 if case.op.endswith("median") else case.q
    yield functools.partial(__import__("numbagg").nanquantile, x, q, axis=case.axes[0])


ENGINES: dict[str, Callable[[Any, Array, int], Calls]] = {
    "tenfold": tenfold_calls,
    "ceiling": engines.ceiling_calls,
    "numpy": numpy_calls,
    "torch": torch_calls,
    "onnxruntime": onnxruntime_calls,
    "jax": jax_calls,
    "bottleneck": bottleneck_calls,
    "numbagg": numbagg_calls,
}
