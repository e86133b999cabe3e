"""Caffe has no runtime on PyPI, so the expected values are worked out from its definitions."""

import itertools
import re

import numpy as np
import pytest

import tenfold
from onnx_tools import assert_close, report, run_and_convert, session

X = np.random.default_rng(0).uniform(0.5, 2, (2, 3, 4, 5)).astype(np.float32)
SIGNED = X - 1
INPUT = 'layer { type: "Input" top: "x" input_param { shape { dim: [2, 3, 4, 5] } } }\n'


def load(text):
    return tenfold.Model.from_bytes(text.encode())


def layer(kind, rest="", bottoms="x", tops="y"):
    ends = [f'bottom: "{name}"' for name in bottoms] + [f'top: "{name}"' for name in tops]
    return f'layer {{ name: "{kind}" type: "{kind}" {" ".join(ends)} {rest} }}\n'


def check(text, x, *expected):
    for got, own in zip(run_and_convert(load(text), {"x": x}), expected, strict=True):
        assert_close(got, np.float32(own))


@pytest.mark.parametrize(("number", "name"), [(1, "SUM"), (2, "ASUM"), (3, "SUMSQ"), (4, "MEAN")])
def test_reduction(number, name):
    terms = {"ASUM": np.abs(SIGNED), "SUMSQ": SIGNED**2}.get(name, SIGNED)
    for axis, spelling in itertools.product(range(-4, 4), (number, name)):
        text = layer(
            "Reduction", f"reduction_param {{ operation: {spelling} axis: {axis} coeff: -2.5 }}"
        )
        axes = tuple(range(axis % 4, 4))
        check(
            INPUT + text, SIGNED, -2.5 * (terms.mean(axes) if name == "MEAN" else terms.sum(axes))
        )


@pytest.mark.parametrize(
    ("kind", "rest", "x", "expected"),
    [
        ("Reduction", "", X, X.sum()),
        ("Pooling", "pooling_param { global_pooling: true }", X, X.max((2, 3), keepdims=True)),
        (
            "Pooling",
            "pooling_param { pool: AVE global_pooling: 1 stride: 1 }",
            X,
            X.mean((2, 3), keepdims=True),
        ),
        ("ArgMax", "argmax_param { axis: -2 }", np.ones_like(X), np.full((2, 3, 1, 5), 3)),
        ("ArgMax", "argmax_param { axis: 1 out_max_val: true }", X, X.max(1, keepdims=True)),
        ("ArgMax", "", X, X.reshape(2, -1).argmax(1).reshape(2, 1, 1, 1)),
        (
            "ArgMax",
            "argmax_param { out_max_val: true top_k: 1 }",
            X,
            np.stack([X.reshape(2, -1).argmax(1), X.max((1, 2, 3))], 1)[..., None, None],
        ),
        ("ReLU", "", SIGNED, np.maximum(SIGNED, 0)),
        ("ReLU", "relu_param { negative_slope: .1f }", SIGNED, np.maximum(SIGNED, SIGNED / 10)),
        (
            "ELU",
            "elu_param { alpha: 2 }",
            SIGNED,
            np.where(SIGNED > 0, SIGNED, 2 * np.expm1(SIGNED)),
        ),
        ("AbsVal", "", SIGNED, np.abs(SIGNED)),
        ("BNLL", "", SIGNED, np.log1p(np.exp(SIGNED))),
        ("Sigmoid", "", X, 1 / (1 + np.exp(-X))),
        ("Swish", "swish_param { beta: 2 }", X, X / (1 + np.exp(-2 * X))),
        ("TanH", "", X, np.tanh(X)),
        ("Dropout", "dropout_param { dropout_ratio: 0.3 }", X, X),
        ("Threshold", "threshold_param { threshold: 1 }", X, X > 1),
        ("Clip", "clip_param { min: 1 max: 1.5 }", X, X.clip(1, 1.5)),
        ("Power", "power_param { power: 3 scale: 2 shift: -1 }", X, (2 * X - 1) ** 3),
        ("Exp", "exp_param { base: 2 scale: 3 shift: 1 }", X, 2 ** (3 * X + 1)),
        ("Log", "log_param { base: 10 shift: 1e0 }", X, np.log10(X + 1)),
        ("Log", "", X, np.log(X)),
        ("Softmax", "", X, np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        ("Flatten", "flatten_param { end_axis: -2 }", X, X.reshape(2, 12, 5)),
        (
            "Reshape",
            "reshape_param { shape { dim: 0 dim: -1 dim: 2 } axis: 1 num_axes: 2 }",
            X,
            X.reshape(2, 3, 2, 2, 5),
        ),
    ],
)
def test_layers(kind, rest, x, expected):
    check(INPUT + layer(kind, rest), x, expected)


def test_layers_with_several_bottoms_or_tops():
    start = INPUT + layer("Split", tops="ab") + layer("TanH", "", "b", "b")
    for rest, expected in {
        "coeff: 2 coeff: -1": 2 * X - np.tanh(X),
        "operation: PROD": X * np.tanh(X),
        "operation: 2": X,
    }.items():
        check(start + layer("Eltwise", f"eltwise_param {{ {rest} }}", "ab"), X, expected)
    check(start + layer("Concat", "", "ab"), X, np.concatenate([X, np.tanh(X)], 1))
    check(start + layer("Silence", "", "b", ""), X, X)
    pooled = layer("Pooling", "pooling_param { global_pooling: true }", tops="ym")
    check(
        INPUT + pooled,
        X,
        X.max((2, 3), keepdims=True),
        X.reshape(2, 3, 1, -1).argmax(3, keepdims=True),
    )


def test_in_place_layers_leave_the_name_to_the_last():
    model = load(INPUT + layer("AbsVal") + layer("Log", "", "y", "y") + layer("ReLU", "", "y", "y"))
    assert_close(model.run({"x": X})["y"], np.maximum(np.log(X), 0))
    assert list(load(INPUT + layer("ReLU", tops="x")).run({"x": X})) == ["x_2"]


SUM = layer("Reduction", "reduction_param { axis: 2 }")


@pytest.mark.parametrize(
    "text",
    [
        'input: "x" input_dim: 2 input_dim: 3 input_dim: 4 input_dim: 5\n' + SUM,
        'input: "x"\ninput_shape { dim: 2 dim: 0x3 dim: 04 dim: 5 }\n' + SUM,
        "input: 'x'\n" + SUM,
        "\ufeff# 'a' {comment} é\n" + INPUT + SUM + "# the end",
        (INPUT + SUM).replace(" ", " # why\r\n"),
        (INPUT + SUM).replace(" ", " # why\r"),
        (INPUT + SUM).replace('"', "'").replace(" {", ":{").replace(" ", "\t"),
        (INPUT + SUM).replace("{", "<").replace("}", ">;"),
        INPUT
        + """layer{type:"Re" 'duction',bottom:"\\170",top:["\\x79"]reduction_param{axis:- 2}}""",
        INPUT
        + SUM
        + layer("Log", "include { phase: TRAIN }", "y", "z")
        + layer("Log", "exclude { phase: 1 }", "y", "z"),
        INPUT
        + SUM
        + 'layers { type: DROPOUT bottom: "y" top: "y" } layers { type: 6 bottom: "y" top: "y" }',
    ],
)
def test_text_as_people_type_it(text):
    assert_close(load(text).run({"x": X})["y"], X.sum((2, 3)))


@pytest.mark.parametrize(
    ("text", "at", "message"),
    [
        (layer("Reduction", "reduction_param { axes: 1 }"), "axes", "has no field 'axes'"),
        (layer("Reduction", "reduction_params { axis: 1 }"), "reduction_params", "has no field"),
        (layer("Reduction", "reduction_param { axis: 4 }"), "axis", "axis 4 is out of range"),
        (layer("Reduction", "reduction_param { axis: 1.5 }"), "axis", "must be an integer"),
        (layer("Reduction", "reduction_param { coeff: 1 coeff: 2 }"), "coeff: 2", "given twice"),
        (layer("Reduction", "reduction_param { coeff: 1,5 }"), "} }", "a colon or a brace"),
        (layer("Reduction", "reduction_param { operation: 0 }"), "operation", "SUM, ASUM, SUMSQ"),
        (layer("Reduction", "reduction_param { axis = 1 }"), "=", "a colon or a brace"),
        (layer("Reduction", "reduction_param {"), "layer", "never closed"),
        (layer("Reduction", bottoms="é"), "bottom", "no earlier layer or input gives"),
        (layer("Reduction", bottoms="xx"), "layer", "one bottom"),
        (layer("Reduction", tops="yz"), "layer", "one top"),
        (layer("Split", tops="yx"), 'top: "x"', "already exists"),
        (layer("Pooling", "pooling_param { global_pooling: true pad: 1 }"), "pad", "no kernel"),
        ('layer { name: "é" type: \u201cReLU\u201d }', "\u201c", "plain ASCII"),
        ('layer { name: "open }', '"', "not closed"),
        ("layer { type: ReLU }", "type", "a string in quotes"),
        ("input_dim: 3", "input_dim", "four input_dim"),
        ("base_lr: 0.1", "base_lr", "a network has no field"),
        ("a {" * 33 + "!", "!", "nested over 32 deep"),
    ],
)
def test_an_error_gives_the_line_and_the_column(text, at, message):
    place = f"line 2, column {text.index(at) + 1}: "
    with pytest.raises(ValueError, match=f"{place}.*{re.escape(message)}"):
        load(INPUT.replace("\n", "\r\n") + text)


def test_a_whole_network_is_inspected_but_not_run():
    model = load(
        'input: "x" input_shape { dim: [1, 3, 224, 224] }'
        + layer(
            "Convolution", "convolution_param { num_output: 64 kernel_size: 7 pad: 3 stride: 2 }"
        )
        + layer("BatchNorm", "", "y", "y")
        + layer("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", "y", "p")
        + layer("Pooling", "pooling_param { pool: AVE global_pooling: true }", "p", "g")
        + layer("InnerProduct", "inner_product_param { num_output: 10 }", "g", "f")
        + layer("ArgMax", "argmax_param { top_k: 5 }", "f", "k")
        + layer("Reduction", "reduction_param { axis: 1 }", "f", "r")
    )
    assert [(each["input_shape"], each["axes"]) for each in report(model)["reductions"]] == [
        ([1, 64, 56, 56], [2, 3]),
        ([1, 10], [1]),
    ]
    with pytest.raises(NotImplementedError, match=r"\(Convolution\)"):
        model.convert()
    with pytest.raises(NotImplementedError, match="top_k of 1"):
        load(INPUT + layer("ArgMax", "argmax_param { top_k: 5 }")).check_runnable()


@pytest.mark.parametrize("axis", [2, -2])
def test_an_input_without_a_shape_converts(axis):
    model = load(
        "# <net>\n" * 999 + 'input: "x"' + layer("Reduction", f"reduction_param {{ axis: {axis} }}")
    )
    assert_close(session(model.to_bytes()).run(None, {"x": X})[0], X.sum((2, 3)))
