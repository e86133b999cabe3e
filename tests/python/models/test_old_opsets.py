"""Each spelling that a later opset changed is read as its own opset defines it."""

import numpy as np
import onnx
import pytest

from onnx_tools import load, parse, session

X = np.linspace(-3, 3, 24, dtype=np.float32).reshape(1, 2, 3, 4)
PORTS = "(float[1,2,3,4] x, float[2] v, float s, float[2,2,1,1] w, float[24,5] m)"


def model_of(opset, text):
    model = parse(f"{PORTS} => (float y) {{ {text} }}", opset, ir_version=3)
    del model.opset_import[1:]
    onnx.checker.check_model(model)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def inputs_of(model):
    return {port.name: np.ones(port.shape, np.float32) for port in model.inputs} | {"x": X}


@pytest.mark.parametrize(
    ("opset", "text", "shape"),
    [
        (1, "y = Pad<paddings = [0, 0, 1, 2, 0, 0, 3, 4]>(x)", (1, 2, 7, 10)),
        (2, "y = Pad<pads = [0, 0, 1, 2, 0, 0, 3, -1], value = 1.0>(x)", (1, 2, 7, 5)),
        (1, "y = Upsample<height_scale = 2.0, width_scale = 1.5>(x)", (1, 2, 6, 6)),
        (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)", (1, 2, 6, 6)),
        (1, "y = LpPool<kernel_shape = [2, 2], p = 1.5>(x)", (1, 2, 2, 3)),
        (1, "y, mask = Dropout<is_test = 1, ratio = 0.1>(x)", X.shape),
        (1, "y = BatchNormalization<consumed_inputs = [0, 0, 0, 1, 1]>(x, v, v, v, v)", X.shape),
        (1, "y = ConvTranspose<strides = [2, 2], output_shape = [1, 2, 6, 8]>(x, w)", (1, 2, 6, 8)),
        (1, "y = Gemm<broadcast = 1>(x, m, s)", None),
        (1, "y, z = Split<axis = 3>(x, v)", None),
        (1, "y = Tile(x, s, s)", None),
        (1, "y = Reshape(x)", None),
        (6, "y = PRelu(x, v)", None),
        (6, "y = Add<broadcast = 1, axis = 1>(x, v)", None),
    ],
)
def test_one_that_is_not_run_has_its_shape_or_none(opset, text, shape):
    model = load(model_of(opset, text))
    assert "fault" not in model.inspect()
    assert model.outputs[0].shape == shape
    with pytest.raises(NotImplementedError, match=text.split("= ")[1][:3]):
        model.check_runnable()


@pytest.mark.parametrize(
    ("opset", "text", "expected"),
    [
        (1, "y = Reshape<shape = [0, -1]>(x)", X.reshape(1, -1)),
        (1, 'y = Cast<to = "FLOAT">(x)', X),
        (1, "y = Concat(x, x)", np.concatenate([X, X], 1)),
        (1, "y, z = Split<axis = 3, split = [1, 3]>(x)", X[..., :1]),
        (1, "y = Slice<starts = [1], ends = [3], axes = [3]>(x)", X[..., 1:3]),
        (1, "y = Clip<min = -1.0, consumed_inputs = [0]>(x)", X.clip(-1)),
        (1, "y = Squeeze<axes = [0]>(x)", X[0]),
        (1, "y = Mul<broadcast = 1>(x, s)", X),
        (1, "y, i = TopK<k = 2>(x)", X[..., :1:-1]),
        (1, "y = Softmax(x)", np.exp(X) / np.exp(X).sum()),
        (1, "y = GlobalLpPool<p = 1.0>(x)", np.abs(X).sum((2, 3), keepdims=True)),
        (5, "y = Selu(x)", 1.0507 * np.where(X > 0, X, 1.6732 * np.expm1(X))),
        (6, "y = Selu(x)", 1.050701 * np.where(X > 0, X, 1.673263 * np.expm1(X))),
    ],
)
def test_one_that_is_run_and_converted(opset, text, expected):
    model = load(model_of(opset, text))
    inputs = inputs_of(model)
    converted = session(model.convert(opset=18).to_bytes())
    for got in (model.run(inputs)["y"], converted.run(None, inputs)[0]):
        np.testing.assert_allclose(got, np.float32(expected), rtol=2e-6, strict=True)
