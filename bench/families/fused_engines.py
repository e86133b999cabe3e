"""Each engine's ordinary ways to run the statistics, the two-operand ops and the normalisations.

Where an engine can write a full-size result into memory that it already has, it does.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from axes import engines
from axes.engines import Calls
from harness.cases import NORMALIZATIONS, PAIRS, Array, Case, apply

NAN_FAMILY = tuple(
    f"nan{op}" for op in ("sum", "mean", "var", "std", "min", "max", "argmin", "argmax")
)
OPS = (
    "var",
    "std",
    *PAIRS,
    *NAN_FAMILY,
    "count_nonzero",
    "masked_sum",
    "masked_mean",
    "vecdot",
    "squared_distance",
    "average",
    *NORMALIZATIONS,
)


def tenfold_calls(case: Case, x: Array, threads: int) -> Calls:
    import tenfold

    tenfold.set_num_threads(threads)
    function, operands = getattr(tenfold, case.base_op), case.operands()
    if case.op in ("vecdot", "squared_distance"):
        yield functools.partial(function, x, *operands, case.axes)
        return
    names = (
        ("where",)
        if case.op != case.base_op
        else ("weights",)
        if case.op == "average"
        else ("weight", "bias")
    )
    options = dict(zip(names, operands, strict=False))
    if case.op in NORMALIZATIONS:
        options["out"] = np.empty_like(x)
    yield functools.partial(function, x, case.axes, **options)


def numpy_calls(case: Case, x: Array, threads: int) -> Calls:
    operands, (axis,) = case.operands(), case.axes
    yield lambda: apply(np, case.op, x, case.axes, *operands)
    spelled = "ij,ij->" + "ji"[axis]
    vecdot: Any = np.vecdot  # NumPy's stubs lack its axis argument.
    if case.op == "vecdot":
        yield lambda: vecdot(x, operands[0], axis=axis)
        yield lambda: np.einsum(spelled, x, operands[0])
    if case.op == "squared_distance":
        yield lambda: np.einsum(spelled, difference := x - operands[0], difference)
    if case.op == "average":
        weights = operands[0].ravel()
        yield lambda: (x @ weights if axis else weights @ x) / weights.sum()


def torch_calls(case: Case, stored: Array, threads: int) -> Calls:
    import torch
    from torch.nn import functional

    torch.set_num_threads(threads)
    x, (axis,) = torch.from_numpy(stored), case.axes
    y, z = (*map(torch.from_numpy, case.operands()), x, x)[:2]
    out = torch.empty_like(x) if case.op in NORMALIZATIONS else None
    infinity = float("inf")

    def filled(value: float) -> Any:
        return x.nan_to_num(value, infinity, -infinity)

    def nanvar() -> Any:
        return (x - x.nanmean(axis, keepdim=True)).square().nanmean(axis)

    def on_rows(function: Any, *parameters: Any) -> Any:
        rows = x if axis else x.T
        result = function(rows, rows.shape[1:], *(each.ravel() for each in parameters), eps=1e-5)
        return result if axis else result.T

    ways: dict[str, list[Callable[[], Any]]] = {
        "var": [
            lambda: x.var(axis, correction=0),
            lambda: (x - x.mean(axis, True)).square().mean(axis),
        ],
        "std": [
            lambda: x.std(axis, correction=0),
            lambda: (x - x.mean(axis, True)).square().mean(axis).sqrt(),
        ],
        "mean_var": [lambda: torch.var_mean(x, axis, correction=0)[::-1]],
        "min_max": [lambda: x.aminmax(dim=axis), lambda: (x.amin(axis), x.amax(axis))],
        "min_argmin": [lambda: x.min(axis)],
        "max_argmax": [lambda: x.max(axis)],
        "nansum": [lambda: x.nansum(axis)],
        "nanmean": [lambda: x.nanmean(axis)],
        "nanvar": [nanvar],
        "nanstd": [lambda: nanvar().sqrt()],
        "nanmin": [lambda: filled(infinity).amin(axis)],
        "nanmax": [lambda: filled(-infinity).amax(axis)],
        "nanargmin": [lambda: filled(infinity).argmin(axis)],
        "nanargmax": [lambda: filled(-infinity).argmax(axis)],
        "count_nonzero": [lambda: x.count_nonzero(axis)],
        "masked_sum": [lambda: x.where(y, 0).sum(axis)],
        "masked_mean": [lambda: x.where(y, 0).sum(axis) / y.sum(axis)],
        "vecdot": [lambda: torch.linalg.vecdot(x, y, dim=axis)],
        "squared_distance": [lambda: (x - y).square_().sum(axis)],
        "average": [lambda: (x @ y.ravel() if axis else y.ravel() @ x) / y.sum()],
        "softmax": [lambda: torch.softmax(x, axis, out=out)],
        "log_softmax": [lambda: torch.log_softmax(x, axis, out=out)],
        "layer_norm": [lambda: on_rows(functional.layer_norm, y, z)],
        "rms_norm": [lambda: on_rows(functional.rms_norm, y)],
        "l2_normalize": [lambda: functional.normalize(x, dim=axis, out=out)],
    }
    yield from ways[case.op]


def jax_calls(case: Case, stored: Array, threads: int) -> Calls:
    import jax

    compiled = jax.jit(lambda x, *operands: apply(jax.numpy, case.op, x, case.axes, *operands))
    on_device = jax.device_put((stored, *case.operands()))
    yield lambda: jax.block_until_ready(compiled(*on_device))


def _onnx_bodies(case: Case) -> list[str]:
    """From x, and p and q, to y and perhaps z. Each reduction has the axes `a`."""
    (axis,) = case.axes

    def over(op: str, source: str, keepdims: int = 0) -> str:
        return f"Reduce{op}<keepdims = {keepdims}>({source}, a)"

    centred = f"m = {over('Mean', 'x', 1)}  d = Sub(x, m)  s = Mul(d, d)"
    root = f"v = {over('Mean', 's', 1)}  e = Add(v, eps)  r = Sqrt(e)"
    exponentials = (
        f"m = {over('Max', 'x', 1)}  d = Sub(x, m)  e = Exp(d)  t = {over('Sum', 'e', 1)}"
    )
    numbers = "n = IsNaN(x)  f = Where(n, FILL, x)"
    counted = (
        "c = Cast<to = 1>(k)  t = "
        + over("Sum", "f")
        + "  u = "
        + over("Sum", "c")
        + "  y = Div(t, u)"
    )
    return {
        "var": [f"{centred}  y = {over('Mean', 's')}"],
        "std": [f"{centred}  v = {over('Mean', 's')}  y = Sqrt(v)"],
        "mean_var": [f"{centred}  y = Squeeze(m, a)  z = {over('Mean', 's')}"],
        "min_max": [f"y = {over('Min', 'x')}  z = {over('Max', 'x')}"],
        "min_argmin": [f"y = {over('Min', 'x')}  z = ArgMin<axis = {axis}, keepdims = 0>(x)"],
        "max_argmax": [f"y = {over('Max', 'x')}  z = ArgMax<axis = {axis}, keepdims = 0>(x)"],
        "nansum": [f"{numbers.replace('FILL', 'zero')}  y = {over('Sum', 'f')}"],
        "nanmean": [f"{numbers.replace('FILL', 'zero')}  k = Not(n)  {counted}"],
        "nanmin": [f"{numbers.replace('FILL', 'huge')}  y = {over('Min', 'f')}"],
        "nanmax": [f"low = Neg(huge)  {numbers.replace('FILL', 'low')}  y = {over('Max', 'f')}"],
        "masked_sum": [f"f = Where(p, x, zero)  y = {over('Sum', 'f')}"],
        "masked_mean": [f"f = Where(p, x, zero)  k = Identity(p)  {counted}"],
        "vecdot": [f"s = Mul(x, p)  y = {over('Sum', 's')}"],
        "squared_distance": [f"d = Sub(x, p)  s = Mul(d, d)  y = {over('Sum', 's')}"],
        "average": [
            f"s = Mul(x, p)  t = {over('Sum', 's')}  u = ReduceSum<keepdims = 0>(p)  y = Div(t, u)",
            (
                f"w = Reshape(p, flat)  t = MatMul({'x, w' if axis else 'w, x'}) "
                " u = ReduceSum<keepdims = 0>(p)  y = Div(t, u)"
            ),
        ],
        "softmax": [f"y = Softmax<axis = {axis}>(x)", f"{exponentials}  y = Div(e, t)"],
        "log_softmax": [
            f"y = LogSoftmax<axis = {axis}>(x)",
            f"{exponentials}  l = Log(t)  y = Sub(d, l)",
        ],
        "layer_norm": [
            f"{centred}  {root}  n = Div(d, r)  g = Mul(n, p)  y = Add(g, q)",
            *["w = Reshape(p, flat)  b = Reshape(q, flat)  y = LayerNormalization(x, w, b)"] * axis,
        ],
        "rms_norm": [f"s = Pow(x, two)  {root}  n = Div(x, r)  y = Mul(n, p)"],
        "l2_normalize": [
            f"y = LpNormalization<axis = {axis}>(x)",
            f"r = {over('L2', 'x', 1)}  y = Div(x, r)",
        ],
    }[case.op]


def _onnx_models(case: Case, x: Array) -> Iterator[tuple[bytes, dict[str, Array]]]:
    """Weights are initializers, as in a model; a second full-size operand is an input."""
    import onnx.parser
    from onnx import helper, numpy_helper

    operands = dict(zip("pq", case.operands(), strict=False))
    inputs = {"x": x} | {name: value for name, value in operands.items() if value.shape == x.shape}
    scalars = {"zero": 0, "two": 2, "eps": 1e-5, "huge": np.inf}
    constants: dict[str, Any] = {"a": np.array(case.axes), "flat": np.array([-1])}
    constants |= {name: np.array(value, np.float32) for name, value in scalars.items()} | operands
    for body in _onnx_bodies(case):
        outputs = "y, z" if case.op in PAIRS else "y"
        model = onnx.parser.parse_model(
            f'<ir_version: 9, opset_import: ["": 18]> g () => ({outputs}) {{ {body} }}'
        )
        for name, value in inputs.items():
            element = helper.np_dtype_to_tensor_dtype(value.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, element, value.shape))
        model.graph.initializer.extend(
            numpy_helper.from_array(v, k) for k, v in constants.items() if k not in inputs
        )
        yield model.SerializeToString(), inputs


def _results(case: Case, run: Callable[[], Any]) -> Any:
    results = run()
    return (results[0], results[1]) if case.op in PAIRS else results[0]


def onnxruntime_calls(case: Case, x: Array, threads: int) -> Calls:
    for model, inputs in _onnx_models(case, x):
        run = functools.partial(engines.runtime_session(model, threads).run, None, inputs)
        yield functools.partial(_results, case, run)


def openvino_calls(case: Case, x: Array, threads: int) -> Calls:
    for model, inputs in _onnx_models(case, x):
        request = engines.openvino_request(model, threads)
        for name, value in inputs.items():
            request.set_tensor(name, sys.modules["openvino"].Tensor(value, shared_memory=True))
        yield functools.partial(
            _results, case, functools.partial(request.infer, share_outputs=True)
        )


def _nan_calls(module: str, case: Case, x: Array, threads: int) -> Calls:
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    function = getattr(__import__(module), {op: op for op in NAN_FAMILY}[case.op])
    options = {"ddof": 0} if case.op in ("nanvar", "nanstd") else {}
    yield functools.partial(function, x, axis=case.axes[0], **options)


ENGINES: dict[str, Callable[[Case, Array, int], Calls]] = {
    "tenfold": tenfold_calls,
    "numpy": numpy_calls,
    "torch": torch_calls,
    "onnxruntime": onnxruntime_calls,
    "jax": jax_calls,
    "openvino": openvino_calls,
    "bottleneck": functools.partial(_nan_calls, "bottleneck"),
    "numbagg": functools.partial(_nan_calls, "numbagg"),
}
PEERS = tuple(ENGINES)[1:]
