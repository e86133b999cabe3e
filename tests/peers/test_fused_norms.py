"""A norm is left to a runtime just if that runtime's own optimized graph has it fused."""

import itertools

import numpy as np
import onnx
import onnxruntime
import openvino as ov
import pytest

import tenfold.openvino
import tenfold.ort
from onnx_tools import parse

PARAMETERS = {"none": None, "scale": (256,), "both": (256,), "channels": (64, 1)}


def norm(is_centred, square, parameters, axes, last, opset=13):
    """It follows an Add, as in a transformer or in Kokoro's AdaIN."""
    mean, shape = f"ReduceMean<axes = {axes}>", PARAMETERS[parameters]
    lines = [
        f"s = Add(x, r) m = {mean}(s) d = Sub(s, m)" if is_centred else "d = Add(x, r)",
        "q = Pow(d, two)" if square == "Pow" else "q = Mul(d, d)",
        f"v = {mean}(q) e = Add(v, eps) t = Sqrt(e) n = Div(d, t)",
        "y = Relu(n)" if shape is None else "g = Mul(n, w)",
        "" if shape is None else "y = Relu(g)" if parameters == "scale" else "y = Add(g, b)",
    ]
    tensor = f"float[a, 64, {last}]"
    model = parse(
        f"({tensor} x, {tensor} r) => ({tensor} y) <float two = {{2}}, float eps = {{1e-5}}> "
        f"{{ {' '.join(lines)} }}",
        opset,
    )
    for name in "wb" if shape else "":
        values = np.random.default_rng(0).random(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    for place, node in enumerate(model.graph.node):
        node.name = f"n{place}"
    return model.SerializeToString()


CASES = list(
    itertools.product([True, False], ["Pow", "Mul"], PARAMETERS, [[-1], [1, 2]], [256, "k"])
)


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("opset", [13, 17])
def test_onnx_runtime(case, opset, tmp_path):
    model, options = norm(*case, opset), onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "own.onnx"), 4
    onnxruntime.InferenceSession(model, options)
    types = [node.op_type for node in onnx.load(tmp_path / "own.onnx").graph.node]
    left = tenfold.ort.declined(tenfold.ort.session(model))
    if any(each.op_type == "ReduceMean" for each in left):
        assert "ReduceMean" not in types
    elif not left and case[-1] != "k":
        # With an unknown extent, the scale may broadcast, so Tenfold takes the norm without it.
        assert "SkipLayerNormalization" not in types


@pytest.mark.parametrize("case", CASES, ids=str)
def test_openvino(case):
    model = ov.Core().read_model(norm(*case))
    nodes = ov.compile_model(model, "CPU").get_runtime_model().get_ops()
    types = {node.get_rt_info()["layerType"].astype(str) for node in nodes}
    left = tenfold.openvino.declined(tenfold.openvino.compile_model(model))
    assert bool(left) == bool(types & {"MVN", "RMS"})
