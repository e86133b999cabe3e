"""What is measured: a reduction, its seeded data and its right answer."""

from __future__ import annotations

import csv
import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Case:
    name: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    #: C, F (column-major), or step2 (every second element of the last axis).
    layout: str = "C"

    @property
    def stored_shape(self) -> tuple[int, ...]:
        if self.layout == "F":
            return self.shape[::-1]
        return (*self.shape[:-1], self.shape[-1] * (2 if self.layout == "step2" else 1))

    def stored(self) -> Array:
        """The dense row-major array of which the input is a view."""
        count = math.prod(self.stored_shape)
        return _random(self.dtype, 1 << (count - 1).bit_length())[:count].reshape(self.stored_shape)

    def view(self, stored: Any) -> Any:
        if self.layout == "F":
            return stored.T
        return stored[..., ::2] if self.layout == "step2" else stored

    def expected(self) -> Array:
        x = self.view(self.stored())
        if x.dtype.kind in "fV":
            x = x.astype(np.float64)
        return np.asarray(apply(np, self.op, x, self.axes))


def apply(xp: Any, op: str, x: Any, axes: tuple[int, ...]) -> Any:
    """The op in the words of NumPy, or of a library that follows it."""
    if op in ("argmin", "argmax"):
        return getattr(xp, op)(x, axis=axes[0])
    if op == "l1":
        return xp.abs(x).sum(axis=axes)
    if op in ("l2", "sum_square"):
        total = xp.square(x).sum(axis=axes)
        return xp.sqrt(total) if op == "l2" else total
    if op == "log_sum":
        return xp.log(x.sum(axis=axes))
    if op == "logsumexp":
        top = x.max(axis=axes, keepdims=True)
        return xp.log(xp.exp(x - top).sum(axis=axes)) + top.squeeze(axes)
    return getattr(x, op)(axis=axes)


@functools.lru_cache(maxsize=2)
def _random(dtype_name: str, count: int) -> Array:
    """Aligned to 64 bytes, which lets each engine take it without a copy."""
    dtype = np.dtype(ml_dtypes.bfloat16 if dtype_name == "bfloat16" else dtype_name)
    raw = np.empty(count * dtype.itemsize + 64, np.uint8)
    data = raw[-raw.ctypes.data % 64 :][: count * dtype.itemsize].view(dtype)
    generator = np.random.default_rng(0)
    for start in range(0, count, 1 << 20):
        part = data[start : start + (1 << 20)]
        unit = generator.random(part.size, dtype=np.float32)
        if dtype.kind == "b":
            part[:] = unit < 1 / 60_000
        else:
            part[:] = unit * 100 if dtype.kind in "iu" else unit + 0.5
    return data


def workloads() -> list[Case]:
    with Path(__file__).with_name("workloads.tsv").open(encoding="utf-8", newline="") as file:
        return [
            Case(
                row["name"],
                row["op"],
                row["dtype"],
                tuple(map(int, row["shape"].split("x"))),
                tuple(map(int, row["axes"].split(","))),
                row["layout"],
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]
