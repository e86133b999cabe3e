"""Builds small ONNX models, and runs them in Tenfold and in ONNX Runtime."""

import functools
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

import tenfold

NEWEST_OPSET = onnx.defs.onnx_opset_version()
EXPORTS = sorted((Path(__file__).parents[2] / "data/models").glob("*.onnx"))
REDUCE_OPS = {
    "ReduceSum": "sum",
    "ReduceMean": "mean",
    "ReduceProd": "prod",
    "ReduceMin": "min",
    "ReduceMax": "max",
    "ReduceL1": "l1",
    "ReduceL2": "l2",
    "ReduceSumSquare": "sum_square",
    "ReduceLogSum": "log_sum",
    "ReduceLogSumExp": "logsumexp",
}


def axes_are_input(op_type, opset):
    return opset >= (13 if op_type == "ReduceSum" else 18)


def info(name, dtype=None, shape=None):
    if dtype is None:
        return helper.make_empty_tensor_value_info(name)
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def build(nodes, inputs, outputs=("y",), constants=None, opset=18):
    """`inputs` maps names to arrays, or to pairs of a dtype and a shape."""
    typed = [
        info(name, *(spec if isinstance(spec, tuple) else (spec.dtype, spec.shape)))
        for name, spec in inputs.items()
    ]
    tensors = [
        numpy_helper.from_array(np.asarray(v), name) for name, v in (constants or {}).items()
    ]
    graph = helper.make_graph(nodes, "graph", typed, [info(name) for name in outputs], tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def parse(text, opset=18, ir_version=10):
    """A graph in ONNX's own text syntax. The domain `custom` holds ops that nothing knows."""
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "custom": 1]> graph '
    return onnx.parser.parse_model(header + text)


def load(model):
    return tenfold.Model.from_bytes(model.SerializeToString())


def report(model):
    return json.loads((model if isinstance(model, tenfold.Model) else load(model)).inspect("json"))


def session(model, optimized=False):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options)


def random_inputs(model, symbolic_extent=3, seed=0):
    random = np.random.default_rng(seed)
    inputs = {}
    for port in model.inputs:
        shape = [extent if isinstance(extent, int) else symbolic_extent for extent in port.shape]
        is_float = "float" in port.dtype
        values = random.standard_normal(shape) if is_float else random.integers(0, 2, shape)
        inputs[port.name] = np.asarray(values).astype(port.dtype)
    return inputs


def assert_close(got, expected):
    """Integers exactly, and floats to a share of the largest magnitude."""
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype.kind in "biu":
        np.testing.assert_array_equal(got, expected)
        return
    share = {2: 1e-2, 4: 1e-4, 8: 1e-10}[got.dtype.itemsize]
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=share * largest)


@functools.cache
def node_cases():
    """ONNX's own tests of single ops, by name."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = load_model_tests(kind="node")
    return {case.name: case for case in cases}


def as_array(value):
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


@functools.cache
def newest_runtime_opset():
    for opset in range(NEWEST_OPSET, 0, -1):
        try:
            session(parse("(float x) => (float y) { y = Neg(x) }", opset))
        except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
            continue
        return opset
    raise AssertionError("ONNX Runtime loads no model")


def run_and_convert(model, inputs, opset=None):
    """A model's outputs, once its conversion has passed the checker and given the same ones."""
    outputs = model.run(inputs)
    converted = model.convert(opset=opset)
    onnx.checker.check_model(converted.to_bytes(), full_check=True)
    assert [port.name for port in converted.outputs] == list(outputs)
    for results in (
        converted.run(inputs).values(),
        session(converted.to_bytes()).run(None, inputs),
    ):
        for got, expected in zip(results, outputs.values(), strict=True):
            assert_close(np.asarray(got), np.asarray(expected))
    return [np.asarray(each) for each in outputs.values()]
