"""Times a model with and without Tenfold, in ONNX Runtime or OpenVINO."""

from __future__ import annotations

import collections
import contextlib
import functools
import json
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

import tenfold.openvino as openvino
import tenfold.ort as ort
from tenfold._arrays import as_numpy
from tenfold._models import agreement
from tenfold._models.model import Model, StrPath, load
from tenfold._models.placement import Declined, Node
from tenfold._models.port import Port
from tenfold._types import Array, NumPyArray

if TYPE_CHECKING:
    import onnxruntime
    from openvino import CompiledModel, ConstOutput, InferRequest
    from openvino import Model as OpenVinoModel

#: In the names that either runtime gives its ops.
_REDUCES = re.compile(r"Reduce|ArgM|Global|Soft[Mm]ax|MVN|RMS|(?<!Batch)Normaliz|TopK|CumSum")
#: The extent of a dynamic axis other than the first, which is most often a sequence.
_USUAL_LENGTH = 128
_TURNS = 9
_DTYPES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. It prints as a short report."""

    #: The median time of a run in the stock runtime, and with Tenfold.
    stock_seconds: float
    tenfold_seconds: float
    #: The share of the stock runtime's time in reductions, and in the patterns that Tenfold takes.
    reduction_share: float
    #: How each output differs by more than rounding, by its name. It is empty if all agree.
    differences: dict[str, str]
    taken: list[list[Node]]
    declined: list[Declined]
    input_shapes: dict[str, tuple[int, ...]]
    #: Why each of some other outputs cannot be judged: the model is random or chaotic.
    undecided: dict[str, str] = field(default_factory=dict)
    #: About how far `speedup` would move if it were measured again.
    margin: float = 0

    @property
    def speedup(self) -> float:
        return self.stock_seconds / self.tenfold_seconds

    def __str__(self) -> str:
        shapes = ", ".join(f"{name} {list(shape)}" for name, shape in self.input_shapes.items())
        reasons = collections.Counter((each.op_type, each.reason) for each in self.declined)
        outputs = [f"The output {name!r} {how}." for name, how in self.differences.items()]
        outputs += [f"The output {name!r} {why}." for name, why in self.undecided.items()]
        is_noise = abs(self.speedup - 1) <= self.margin
        lines = [
            f"Inputs: {shapes}",
            f"Stock {self.stock_seconds * 1e3:.3g} ms, with Tenfold "
            f"{self.tenfold_seconds * 1e3:.3g} ms: {self.speedup:.2f} times as fast, give or take "
            f"{self.margin:.2f}{', which is no difference' * is_noise}.",
            f"Reductions take {self.reduction_share:.0%} of the stock time.",
            *(outputs or ["The outputs agree."]),
            f"Tenfold runs {sum(map(len, self.taken))} nodes, in {len(self.taken)} calls.",
            *(f"Left {count} x {op_type}: {why}." for (op_type, why), count in reasons.items()),
        ]
        return "\n".join(lines)


class _OnnxRuntime:
    def __init__(self, model: str | bytes, threads: int) -> None:
        self._model, self._threads = model, threads
        self._own = ort.session(model, self._options())
        self._stock = self._session(self._options())
        self.taken, self.declined = ort.placement(self._own), ort.declined(self._own)
        self.outputs = [each.name for each in self._stock.get_outputs()]

    def _options(self) -> onnxruntime.SessionOptions:
        options = ort._runtime().SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self._threads, 3
        # Otherwise the idle session's threads would take a core from the one being timed.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return options

    def _session(self, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
        return ort._runtime().InferenceSession(self._model, options, ["CPUExecutionProvider"])

    def ports(self) -> Iterable[Port]:
        for each in self._stock.get_inputs():
            name = each.type.removeprefix("tensor(").removesuffix(")")
            yield Port(each.name, _DTYPES.get(name, name), tuple(each.shape), False)

    def calls(self, inputs: dict[str, NumPyArray]) -> list[Callable[[], Sequence[Array]]]:
        return [functools.partial(each.run, None, inputs) for each in (self._stock, self._own)]

    def profile(self, inputs: dict[str, NumPyArray]) -> Iterable[tuple[str, str, float]]:
        with tempfile.TemporaryDirectory() as folder:
            options = self._options()
            options.enable_profiling, options.profile_file_prefix = True, f"{folder}/run"
            session = self._session(options)
            for _ in range(3):
                session.run(None, inputs)
            events = json.loads(Path(session.end_profiling()).read_bytes())
        # The first run is slow.
        first = next(each for each in events if each["name"] == "model_run")
        for each in events:
            is_kernel = each["name"].endswith("_kernel_time")
            # The time of a node with a subgraph is also that of the nodes in it.
            is_leaf = is_kernel and each["args"]["op_name"] not in ("If", "Loop", "Scan")
            if is_leaf and each["ts"] > first["ts"] + first["dur"]:
                name = each["name"].removesuffix("_kernel_time")
                yield name, each["args"]["op_name"], each["dur"]


class _OpenVino:
    def __init__(
        self, model: str | bytes | OpenVinoModel, threads: int, take: Literal["faster", "all"]
    ) -> None:
        # OpenVINO forgets the names of axes, which tell that two have one extent.
        self._declared = {}
        if isinstance(model, str | bytes):
            with contextlib.suppress(ValueError, OSError, NotImplementedError):
                read = load(model) if isinstance(model, str) else Model.from_bytes(model)
                self._declared = {port.name: port.shape for port in read.inputs}
            model = openvino._runtime().Core().read_model(model)
        self._model, self._config = model, {"INFERENCE_NUM_THREADS": threads}
        self._own = openvino.compile_model(model, "CPU", self._config, take=take)
        self._stock = openvino._runtime().compile_model(model, "CPU", self._config)
        self.taken, self.declined = openvino.placement(self._own), openvino.declined(self._own)
        self.outputs = [self._name_of(each) for each in self._stock.outputs]

    @staticmethod
    def _name_of(port: ConstOutput) -> str:
        return str(port.any_name if port.names else port.node.friendly_name)

    def ports(self) -> Iterable[Port]:
        for each in self._stock.inputs:
            shape = [n.get_length() if n.is_static else None for n in each.partial_shape]
            name, dtype = self._name_of(each), each.element_type.to_dtype().name
            yield Port(name, dtype, self._declared.get(name) or tuple(shape), False)

    def _call(
        self, compiled: CompiledModel, inputs: dict[str, NumPyArray]
    ) -> tuple[InferRequest, Callable[[], Sequence[Array]]]:
        request = compiled.create_infer_request()
        listed = [inputs[port.name] for port in self.ports()]
        return request, lambda: request.infer(listed, True, True).to_tuple()

    def calls(self, inputs: dict[str, NumPyArray]) -> list[Callable[[], Sequence[Array]]]:
        return [self._call(each, inputs)[1] for each in (self._stock, self._own)]

    def profile(self, inputs: dict[str, NumPyArray]) -> Iterable[tuple[str, str, float]]:
        config = {**self._config, "PERF_COUNT": "YES"}
        request, call = self._call(
            openvino._runtime().compile_model(self._model, "CPU", config), inputs
        )
        for _ in range(5):
            call()
        for each in request.profiling_info:
            yield each.node_name, each.node_type, each.real_time.total_seconds()


def _made_up(port: Port, extents: dict[str, int]) -> NumPyArray:
    """`extents` has those that names have got so far."""
    if port.dtype in (None, "string", "str"):
        raise ValueError(f"compare cannot make up the input {port.name!r}: give inputs=")
    shape = []
    for axis, n in enumerate(port.shape or ()):
        usual = 1 if axis == 0 else _USUAL_LENGTH
        shape.append(n if isinstance(n, int) else extents.setdefault(n, usual) if n else usual)
    is_float = np.dtype(port.dtype).kind == "f"
    values = np.random.default_rng(0).uniform(0.5, 1.5, shape) if is_float else np.ones(shape)
    return values.astype(port.dtype)


def _median_seconds(call: Callable[[], object], budget: float) -> float:
    call()
    samples: list[float] = []
    while sum(samples) < budget:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def compare(
    model: StrPath | bytes | Model,
    inputs: Mapping[str, Array] | None = None,
    *,
    runtime: Literal["onnxruntime", "openvino"] = "onnxruntime",
    threads: int = 0,
    seconds: float = 2.0,
    take: Literal["faster", "all"] = "faster",
) -> Comparison:
    """Find out whether Tenfold helps a model: time it with and without, and compare the outputs.

    The result is a `Comparison`, which prints as a short report.

    >>> found = compare("model.onnx", seconds=0.1)
    >>> found.input_shapes, found.differences
    ({'x': (1, 1000)}, {})

    Parameters
    ----------
    model : path, bytes or tenfold.Model
        The model to time.
    inputs : dict of arrays by name, optional
        Any input that it lacks is made up: floats are random and integers are 1, a dynamic first
        axis has extent 1, and any other dynamic axis 128.
    runtime : str
        "onnxruntime" or "openvino".
    threads : int
        How many threads the runtime may use. 0 leaves the choice to it.
    seconds : float
        About how long to time the two, which take turns.
    take : str
        As for `tenfold.openvino.compile_model`. ONNX Runtime's plugin has no such choice.
    """
    if runtime not in ("onnxruntime", "openvino"):
        raise ValueError(f"runtime must be 'onnxruntime' or 'openvino', not {runtime!r}")
    if threads < 0:
        raise ValueError(f"threads must be 0 or more, not {threads}")
    if not seconds > 0:
        raise ValueError(f"seconds must be above 0, not {seconds}")
    if isinstance(model, os.PathLike):
        model = os.fspath(model)
    elif isinstance(model, Model):
        model = model.to_bytes()
    if runtime == "onnxruntime" and take != "faster":
        raise ValueError("take is for OpenVINO, so it needs runtime='openvino'")
    pair = (
        _OnnxRuntime(model, threads)
        if runtime == "onnxruntime"
        else _OpenVino(model, threads, take)
    )
    given, ports = dict(inputs or {}), {port.name: port for port in pair.ports()}
    if unknown := given.keys() - ports.keys():
        raise ValueError(f"the model has no input {unknown.pop()!r}, only {', '.join(ports)}")
    arrays, extents = {name: as_numpy(each) for name, each in given.items()}, dict[str, int]()
    for name, array in arrays.items():
        named = zip(ports[name].shape or (), array.shape, strict=False)
        extents |= {n: extent for n, extent in named if isinstance(n, str)}
    arrays |= {name: _made_up(port, extents) for name, port in ports.items() if name not in given}
    shapes = {name: array.shape for name, array in arrays.items()}
    calls = pair.calls(arrays)
    expected = agreement.run_or_explain(calls[0], arrays, ports.values())
    differences, undecided = agreement.judge(
        pair.outputs, arrays, expected, calls[1](), lambda own: pair.calls(own)[0]()
    )
    turns = [[_median_seconds(call, seconds / _TURNS / 2) for call in calls] for _ in range(_TURNS)]
    stock, own = map(statistics.median, zip(*turns, strict=True))
    # The extremes are left out, since one disturbed round would decide them.
    _, least, *_, most, _ = sorted(theirs / ours for theirs, ours in turns)
    margin = (most - least) / 2
    # A node without a name is known only by its type.
    taken = {node.name or node.op_type for group in pair.taken for node in group}
    costs = [
        (cost, name in taken or (op in taken and name.startswith(f"{op}_")) or _REDUCES.search(op))
        for name, op, cost in pair.profile(arrays)
    ]
    share = sum(cost for cost, reduces in costs if reduces) / (sum(cost for cost, _ in costs) or 1)
    return Comparison(
        stock, own, share, differences, pair.taken, pair.declined, shapes, undecided, margin
    )
