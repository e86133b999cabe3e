"""Each engine's ordinary ways to run a case. The harness keeps the fastest one that is right.

Each imports its library when it is called, since each runs in a process of its own.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from harness.cases import Array, Case, apply

Calls: TypeAlias = Iterator[Callable[[], Any]]


def _dense_axes(case: Case) -> tuple[int, ...]:
    """An engine that has no strides reduces the stored array, and so transposes nothing."""
    if case.layout == "F":
        return tuple(len(case.shape) - 1 - axis for axis in case.axes)
    return case.axes


def tenfold_calls(case: Case, stored: Array, threads: int) -> Calls:
    import tenfold

    tenfold.set_num_threads(threads)
    function, x, axes = getattr(tenfold, case.op), case.view(stored), case.axes
    if case.op == "prod" and x.dtype.kind in "iu":
        # Products of the random integers do not fit, and the peers wrap them.
        function = functools.partial(function, dtype=f"{x.dtype.kind}8")
    yield lambda: function(x, axes)


def plain_reads(stored: Array, threads: int) -> Iterator[Callable[..., Any]]:
    read = ctypes.CDLL(os.environ["TENFOLD_READ_CEILING"]).read_ceiling
    address, size = ctypes.c_void_p(stored.ctypes.data), ctypes.c_size_t(stored.nbytes)
    for streams in (4, 8):
        yield functools.partial(read, address, size, threads, streams)


def ceiling_calls(case: Case, stored: Array, threads: int) -> Calls:
    for read in plain_reads(stored, threads):
        yield functools.partial(read, None, ctypes.c_size_t(0))


def floor_calls(case: Case, stored: Array, threads: int) -> Calls:
    """The plain read, which also fills a new array as large as Tenfold's result."""
    size = np.asarray(next(tenfold_calls(case, stored, threads))()).nbytes

    def read_and_write(read: Callable[..., Any]) -> None:
        result = np.empty(size, np.uint8)
        read(ctypes.c_void_p(result.ctypes.data), ctypes.c_size_t(size))

    for read in plain_reads(stored, threads):
        yield functools.partial(read_and_write, read)


def numpy_calls(case: Case, stored: Array, threads: int) -> Calls:
    x, axes, op = case.view(stored), case.axes, case.op
    every = list(range(x.ndim))
    kept = [axis for axis in every if axis not in axes]
    yield lambda: apply(np, op, x, axes)
    if op == "sum":
        yield lambda: np.add.reduce(x, axes)
    if case.dtype not in ("float32", "float64"):
        return
    if op in ("sum", "mean"):
        count = np.prod([x.shape[axis] for axis in axes]).astype(x.dtype)
        yield (
            (lambda: np.einsum(x, every, kept))
            if op == "sum"
            else (lambda: np.einsum(x, every, kept) / count)
        )
    if op == "l2":
        yield lambda: np.sqrt(np.einsum(x, every, x, every, kept))
        if len(axes) == 1:
            vecdot: Any = np.vecdot  # NumPy's stubs lack its axis argument.
            yield lambda: np.sqrt(vecdot(x, x, axis=axes[0]))


def torch_calls(case: Case, stored: Array, threads: int) -> Calls:
    import torch

    torch.set_num_threads(threads)
    if case.dtype == "bfloat16":
        x = case.view(torch.from_numpy(stored.view(np.int16)).view(torch.bfloat16))
    else:
        x = case.view(torch.from_numpy(stored))
    axes, norm = case.axes, torch.linalg.vector_norm
    whole = len(axes) == x.ndim
    ways: dict[str, list[Callable[[], Any]]] = {
        "sum": [lambda: x.sum(axes)],
        "mean": [lambda: x.mean(axes)],
        "prod": [lambda: x.prod(axes[0])],
        "min": [x.min] if whole else [lambda: x.amin(axes)],
        "max": [lambda: x.amax(axes)],
        "l1": [lambda: norm(x, 1, axes), lambda: x.abs().sum(axes)],
        "l2": [lambda: norm(x, 2, axes), lambda: x.square().sum(axes).sqrt()],
        "sum_square": [lambda: x.square().sum(axes), lambda: norm(x, 2, axes).square()],
        "log_sum": [lambda: x.sum(axes).log()],
        "logsumexp": [lambda: x.logsumexp(axes)],
        "any": [lambda: x.any(axes), lambda: x.amax(axes)],
        "argmax": [lambda: x.argmax(axes[0]), lambda: x.max(axes[0]).indices],
    }
    yield from ways[case.op]
    if case.op == "sum" and case.dtype == "int32":
        yield lambda: x.sum(axes, dtype=torch.int32)


def jax_calls(case: Case, stored: Array, threads: int) -> Calls:
    import jax

    jax.config.update("jax_enable_x64", stored.itemsize == 8)
    axes = _dense_axes(case)

    def reduce(x: Any) -> Any:
        x = x if case.layout == "F" else case.view(x)
        if case.op == "logsumexp":
            return jax.nn.logsumexp(x, axis=axes)
        return apply(jax.numpy, case.op, x, axes)

    compiled, on_device = jax.jit(reduce), jax.device_put(stored)
    yield lambda: compiled(on_device).block_until_ready()


def _onnx_models(case: Case, stored: Array) -> Iterator[bytes]:
    from onnx import helper, numpy_helper

    axes = _dense_axes(case)
    constants = {"axes": axes, "start": [0], "end": [2**62], "last": [-1], "step": [2]}
    first = []
    x = "x"
    if case.layout == "step2":
        first, x = [helper.make_node("Slice", [x, "start", "end", "last", "step"], ["s"])], "s"

    def reduce(op: str, source: str) -> Any:
        name = "Reduce" + {"any": "Max", "logsumexp": "LogSumExp"}.get(
            op, op.title().replace("_", "")
        )
        return helper.make_node(name, [source, "axes"], ["y"], keepdims=0)

    if case.op == "argmax":
        spellings = [[helper.make_node("ArgMax", [x], ["y"], axis=axes[0], keepdims=0)]]
    else:
        spellings = [[reduce(case.op, x)]]
    if case.op == "sum_square":
        spellings.append([helper.make_node("Mul", [x, x], ["m"]), reduce("sum", "m")])
    if case.op == "l1":
        spellings.append([helper.make_node("Abs", [x], ["m"]), reduce("sum", "m")])

    element = helper.np_dtype_to_tensor_dtype(stored.dtype)
    for nodes in spellings:
        graph = helper.make_graph(
            first + nodes,
            case.name,
            [helper.make_tensor_value_info("x", element, stored.shape)],
            [helper.make_empty_tensor_value_info("y")],
            [numpy_helper.from_array(np.array(v, np.int64), k) for k, v in constants.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        yield model.SerializeToString()


def _without_bool(case: Case, stored: Array) -> Array:
    """`any` is the maximum of the bytes, which these engines do faster than that of bools."""
    return stored.view(np.uint8) if stored.dtype == bool and case.op != "sum" else stored


def runtime_session(model: bytes, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxruntime_calls(case: Case, stored: Array, threads: int) -> Calls:
    stored = _without_bool(case, stored)
    for model in _onnx_models(case, stored):
        session = runtime_session(model, threads)
        yield functools.partial(_first_output, session.run, None, {"x": stored})


def openvino_request(model: bytes, threads: int) -> Any:
    # With this module missing, OpenVINO uses a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = _once(openvino.Core)
    settings = {"INFERENCE_NUM_THREADS": threads, "EXECUTION_MODE_HINT": "ACCURACY"}
    return core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()


def openvino_calls(case: Case, stored: Array, threads: int) -> Calls:
    stored = _without_bool(case, stored)
    for model in _onnx_models(case, stored):
        request = openvino_request(model, threads)
        openvino = sys.modules["openvino"]
        if case.dtype == "bfloat16":
            tensor = openvino.Tensor(stored.view(np.uint16), stored.shape, openvino.Type.bf16)
        else:
            tensor = openvino.Tensor(stored, shared_memory=True)
        request.set_input_tensor(tensor)
        infer = functools.partial(_first_output, request.infer, share_outputs=True)
        yield functools.partial(_viewed, infer, stored.dtype) if case.dtype == "bfloat16" else infer


@functools.cache
def _once(make: Callable[[], Any]) -> Any:
    return make()


def _first_output(run: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    return run(*arguments, **keywords)[0]


def _viewed(run: Callable[[], Array], dtype: Any) -> Array:
    """OpenVINO labels bfloat16 results as float16."""
    result = run()
    return result.view(dtype) if result.dtype == np.float16 else result


ENGINES: dict[str, Callable[[Case, Array, int], Calls]] = {
    "tenfold": tenfold_calls,
    "ceiling": ceiling_calls,
    "floor": floor_calls,
    "numpy": numpy_calls,
    "torch": torch_calls,
    "onnxruntime": onnxruntime_calls,
    "jax": jax_calls,
    "openvino": openvino_calls,
}
#: These compute nothing.
LIMITS = ("ceiling", "floor")
PEERS = tuple(ENGINES)[3:]
