"""Compares two models in ONNX Runtime."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tenfold._arrays import as_numpy
from tenfold._models.port import Port
from tenfold._types import Array, NumPyArray

if TYPE_CHECKING:
    import onnxruntime

#: By the bytes in a float: the share of an output's largest magnitude by which it may differ.
_TOLERANCES = {2: 1e-2, 4: 1e-4, 8: 1e-10}
#: Integer inputs may be indices, so narrower ranges are tried until the model takes one.
_INTEGER_RANGES = ((-9, 10), (0, 2), (0, 1), (1, 2))
#: Symbols get different extents, unless the model needs them equal or larger.
_EXTENTS = ((3, 5, 4, 7, 6), (4,), (64,), (1,))


class Model(Protocol):
    """What the check uses of a `tenfold.Model`."""

    @property
    def inputs(self) -> Sequence[Port]: ...
    @property
    def outputs(self) -> Sequence[Port]: ...
    def save(self, path: Path) -> None: ...


def _random_inputs(
    model: Model, integers: tuple[int, int], extents: tuple[int, ...]
) -> dict[str, NumPyArray]:
    random = np.random.default_rng(0)
    chosen: dict[str | None, int] = {}
    inputs = {}
    for port in model.inputs:
        if port.has_default:
            continue
        if port.dtype == "bfloat16":
            raise ValueError(f"check cannot pass the bfloat16 input {port.name!r} to ONNX Runtime")
        if port.dtype is None or port.shape is None:
            raise ValueError(f"check cannot make up the input {port.name!r}: give inputs=")
        shape = [
            extent
            if isinstance(extent, int)
            else chosen.setdefault(extent, extents[len(chosen) % len(extents)])
            for extent in port.shape
        ]
        dtype = np.dtype(port.dtype)
        low, high = (0, 2) if dtype.kind == "b" else integers
        values = (
            random.standard_normal(shape)
            if dtype.kind == "f"
            else random.integers(max(low, 0) if dtype.kind == "u" else low, high, shape)
        )
        inputs[port.name] = np.asarray(values).astype(dtype)
    return inputs


def _session(model: Model, path: Path) -> onnxruntime.InferenceSession:
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError("check needs onnxruntime: pip install 'tenfold[onnx]'") from error
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    model.save(path)
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _first_run(
    model: Model, session: onnxruntime.InferenceSession, given: Mapping[str, Array] | None
) -> tuple[dict[str, NumPyArray], list[Array]]:
    """Inputs that the model takes, and its outputs for them."""
    if given is not None:
        inputs = {name: as_numpy(value) for name, value in given.items()}
        return inputs, session.run(None, inputs)
    failure = None
    for extents in _EXTENTS:
        for integers in _INTEGER_RANGES:
            inputs = _random_inputs(model, integers, extents)
            try:
                return inputs, session.run(None, inputs)
            except Exception as error:  # The runtime's errors have no base class of their own.
                failure = error
    raise ValueError("check found no random inputs that the model takes: give inputs=") from failure


def difference(before: Array, after: Array) -> str | None:
    """How two outputs differ by more than rounding, if they do."""
    if isinstance(before, list | dict):
        if len(before) != len(after):
            return f"has {len(after)} items instead of {len(before)}"
        keys = before if isinstance(before, dict) else range(len(before))
        return next(filter(None, (difference(before[key], after[key]) for key in keys)), None)
    before, after = np.asarray(before), np.asarray(after)
    if (before.dtype, before.shape) != (after.dtype, after.shape):
        return f"is {after.dtype} {after.shape} instead of {before.dtype} {before.shape}"
    if before.dtype.kind != "f":
        return None if np.array_equal(before, after) else "has other values"
    finite = np.isfinite(before)
    if not np.array_equal(before[~finite], after[~finite], equal_nan=True):
        return "has lost an infinity or a NaN"
    if not np.isfinite(after[finite]).all():
        return "has a new infinity or NaN"
    old, new = before[finite].astype(np.float64), after[finite].astype(np.float64)
    allowed = _TOLERANCES[before.dtype.itemsize] * np.abs(old).max(initial=0)
    error = np.abs(new - old).max(initial=0)
    return None if error <= allowed else f"differs by {error:.3g}, where {allowed:.3g} is allowed"


def check_same(before: Model, after: Model, given: Mapping[str, Array] | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        inputs, expected = _first_run(before, _session(before, Path(folder, "before.onnx")), given)
        got = _session(after, Path(folder, "after.onnx")).run(None, inputs)
    for port, old, new in zip(before.outputs, expected, got, strict=True):
        if how := difference(old, new):
            raise RuntimeError(f"after optimizing, the output {port.name!r} {how}")
