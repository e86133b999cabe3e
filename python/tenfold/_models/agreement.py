"""Compares two models in ONNX Runtime."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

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


#: An output may differ by this many times what one ulp of the inputs makes it differ. A model has
#: many roundings, each of which may be worth an ulp.
_ULPS = 16

Inputs: TypeAlias = dict[str, NumPyArray]
Outputs: TypeAlias = Sequence[Array]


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


def run_or_explain(run: Callable[[], Outputs], inputs: Inputs, ports: Iterable[Port]) -> Outputs:
    """Names the cause if the stock runtime refuses the inputs."""
    try:
        return run()
    except Exception as error:  # The runtimes' errors have no base class of their own.
        for port in ports:
            own = inputs.get(port.name)
            if own is not None and port.dtype is not None and own.dtype.name != port.dtype:
                raise TypeError(
                    f"the input {port.name!r} is {own.dtype}, but the model takes {port.dtype}"
                ) from error
        shapes = {name: each.shape for name, each in inputs.items()}
        cause = " ".join(str(error).split())[-400:]
        raise ValueError(f"the model does not run on inputs of {shapes}: {cause}") from error


def _first_run(
    model: Model, session: onnxruntime.InferenceSession, given: Mapping[str, Array] | None
) -> tuple[Inputs, Outputs]:
    """Inputs that the model takes, and its outputs for them."""
    if given is not None:
        inputs = {name: as_numpy(value) for name, value in given.items()}
        return inputs, run_or_explain(lambda: session.run(None, inputs), inputs, model.inputs)
    failure = None
    for extents in _EXTENTS:
        for integers in _INTEGER_RANGES:
            inputs = _random_inputs(model, integers, extents)
            try:
                return inputs, session.run(None, inputs)
            except Exception as error:  # The runtime's errors have no base class of their own.
                failure = error
    raise ValueError("check found no random inputs that the model takes: give inputs=") from failure


def difference(before: Array, after: Array, margin: float = 0) -> str | None:
    """How two outputs differ by more than rounding and by more than `margin`, if they do."""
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
    allowed = max(_TOLERANCES[before.dtype.itemsize] * np.abs(old).max(initial=0), margin)
    error = np.abs(new - old).max(initial=0)
    return None if error <= allowed else f"differs by {error:.3g}, where {allowed:.3g} is allowed"


class Verdict(NamedTuple):
    """Each has a sentence for some outputs, by their names. The other outputs agree."""

    differences: dict[str, str]
    #: These differ too, but the stock runtime disagrees with itself about as much.
    undecided: dict[str, str]


def _explains(before: Array, control: Array, after: Array, times: int) -> bool:
    """Whether the control's output is about as far from the first as the changed model's is."""
    if isinstance(before, list | dict) or np.shape(before) != np.shape(control):
        return difference(before, control) is not None
    before, control = np.asarray(before), np.asarray(control)
    if before.dtype.kind != "f" or not np.array_equal(np.isfinite(before), np.isfinite(control)):
        return difference(before, control) is not None
    finite = np.isfinite(before)
    moved = np.abs(before[finite].astype(float) - control[finite]).max(initial=0)
    return difference(before, after, times * moved) is None


def _nudged(x: NumPyArray, ulps: int) -> NumPyArray:
    """Toward 0, so that no element changes its sign or overflows."""
    for _ in range(ulps if x.dtype.kind == "f" else 0):
        x = np.where(np.isfinite(x), np.nextafter(x, x.dtype.type(0)), x)
    return x


def judge(
    names: Sequence[str],
    inputs: Inputs,
    before: Outputs,
    after: Outputs,
    stock: Callable[[Inputs], Outputs],
) -> Verdict:
    """`stock` runs the model that gave `before`, as a control."""
    found = {
        i: how
        for i, pair in enumerate(zip(before, after, strict=True))
        if (how := difference(*pair))
    }
    chaos = "is chaotic: it changes about as much when the inputs move by"
    # One ulp can be lost in the first rounding, and then tells nothing.
    controls = [
        (0, "is random: it changes as much from one run of the stock runtime to the next"),
        (1, f"{chaos} one ulp"),
        (_ULPS, f"{chaos} {_ULPS} ulps"),
    ]
    undecided = {}
    for ulps, why in controls:
        control = stock({name: _nudged(x, ulps) for name, x in inputs.items()}) if found else ()
        times = _ULPS // max(ulps, 1)
        for i in [i for i in found if _explains(before[i], control[i], after[i], times)]:
            undecided[names[i]] = why
            del found[i]
    return Verdict({names[i]: how for i, how in found.items()}, undecided)


def check_same(before: Model, after: Model, given: Mapping[str, Array] | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        stock = _session(before, Path(folder, "before.onnx"))
        inputs, expected = _first_run(before, stock, given)
        got = _session(after, Path(folder, "after.onnx")).run(None, inputs)
        names = [port.name for port in before.outputs]
        verdict = judge(names, inputs, expected, got, lambda own: stock.run(None, own))
    for name, how in verdict.differences.items():
        raise RuntimeError(f"after optimizing, the output {name!r} {how}")
    for name, why in verdict.undecided.items():
        raise ValueError(f"check cannot judge this model, whose output {name!r} {why}")
