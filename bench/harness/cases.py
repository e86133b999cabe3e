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

PAIRS = {
    "mean_var": ("mean", "var"),
    "min_max": ("min", "max"),
    "min_argmin": ("min", "argmin"),
    "max_argmax": ("max", "argmax"),
}
NORMALIZATIONS = ("softmax", "log_softmax", "layer_norm", "rms_norm", "l2_normalize")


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
        holes = self.op.startswith("nan")
        return _random(self.dtype, 1 << (count - 1).bit_length(), holes)[:count].reshape(
            self.stored_shape
        )

    @property
    def base_op(self) -> str:
        """An op that begins with `masked_` takes `where=`."""
        return self.op.removeprefix("masked_")

    def operands(self) -> tuple[Array, ...]:
        """What the op takes beside the input: a mask, a second operand, or weights."""
        count = math.prod(self.shape)
        along = [n if axis in self.axes else 1 for axis, n in enumerate(self.shape)]
        if self.op.startswith("masked_"):
            return (_random("mask", 1 << (count - 1).bit_length())[:count].reshape(self.shape),)
        if self.op in ("vecdot", "squared_distance"):
            return (
                _random(self.dtype, 1 << (count - 1).bit_length(), seed=1)[:count].reshape(
                    self.shape
                ),
            )
        many = {"average": 1, "rms_norm": 1, "layer_norm": 2}.get(self.op, 0)
        return tuple(
            _random(self.dtype, math.prod(along), seed=i).reshape(along) for i in range(many)
        )

    def view(self, stored: Any) -> Any:
        if self.layout == "F":
            return stored.T
        return stored[..., ::2] if self.layout == "step2" else stored

    def expected(self) -> Array:
        x = self.view(self.stored())
        if x.dtype.kind in "fV":
            x = x.astype(np.float64)
        return np.asarray(apply(np, self.op, x, self.axes, *self.operands()))


def apply(xp: Any, op: str, x: Any, axes: tuple[int, ...], *operands: Any) -> Any:
    """The op in the words of NumPy, or of a library that follows it."""
    if op in PAIRS:
        return tuple(apply(xp, part, x, axes) for part in PAIRS[op])
    if op in NORMALIZATIONS:
        return _normalized(xp, op, x, axes, *operands)
    if op.startswith("masked_"):
        return getattr(xp, op.removeprefix("masked_"))(x, axis=axes, where=operands[0])
    if op == "squared_distance":
        return xp.square(x - operands[0]).sum(axis=axes)
    if operands:
        total = (x * operands[0]).sum(axis=axes)
        return total / operands[0].sum(dtype=x.dtype) if op == "average" else total
    if "arg" in op:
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
    return getattr(x, op)(axis=axes) if hasattr(x, op) else getattr(xp, op)(x, axis=axes)


def _normalized(xp: Any, op: str, x: Any, axes: tuple[int, ...], *parameters: Any) -> Any:
    over = {"axis": axes, "keepdims": True}
    if op.endswith("softmax"):
        shifted = x - x.max(**over)
        weights = xp.exp(shifted)
        return (
            weights / weights.sum(**over)
            if op == "softmax"
            else shifted - xp.log(weights.sum(**over))
        )
    if op == "l2_normalize":
        return x / xp.maximum(xp.sqrt(xp.square(x).sum(**over)), 1e-12)
    x = x - x.mean(**over) if op == "layer_norm" else x
    scaled = x / xp.sqrt(xp.square(x).mean(**over) + 1e-5) * parameters[0]
    return scaled + parameters[1] if op == "layer_norm" else scaled


@functools.lru_cache(maxsize=4)
def _random(dtype_name: str, count: int, holes: bool = False, seed: int = 0) -> Array:
    """Aligned to 64 bytes, which lets each engine take it without a copy.

    A mask is true nine times in ten, and holes make one element in ten NaN.
    """
    dtype = np.dtype({"bfloat16": ml_dtypes.bfloat16, "mask": bool}.get(dtype_name, dtype_name))
    raw = np.empty(count * dtype.itemsize + 64, np.uint8)
    data = raw[-raw.ctypes.data % 64 :][: count * dtype.itemsize].view(dtype)
    generator = np.random.default_rng(2 if dtype_name == "mask" else seed)
    for start in range(0, count, 1 << 20):
        part = data[start : start + (1 << 20)]
        unit = generator.random(part.size, dtype=np.float32)
        if dtype.kind == "b":
            part[:] = unit < (0.9 if dtype_name == "mask" else 1 / 60_000)
        else:
            part[:] = unit * 100 if dtype.kind in "iu" else unit + 0.5
        if holes:
            part[generator.random(part.size, dtype=np.float32) < 0.1] = np.nan
    return np.asarray(data)


def rows_of(table: str) -> list[dict[str, str]]:
    with (Path(__file__).parents[1] / table).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def usual_fields(row: dict[str, str]) -> tuple[str, str, str, tuple[int, ...], tuple[int, ...]]:
    """The first five of a `Case`. A table that names no axis means the first."""
    shape, axes = row["shape"].split("x"), row.get("axes", row.get("axis", "0")).split(",")
    return row["name"], row["op"], row["dtype"], tuple(map(int, shape)), tuple(map(int, axes))


def workloads() -> list[Case]:
    return [Case(*usual_fields(row), row["layout"]) for row in rows_of("axes/workloads.tsv")]
