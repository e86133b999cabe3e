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
        (layer("Tile"), "layer", "a positive number of tiles"),
        (layer("Scale", bottoms="xx"), "layer", "no part of [2, 3, 4, 5] from axis 1"),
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


NORM = layer("Reduction", "reduction_param { operation: SUMSQ axis: 1 }", tops="n") + layer(
    "Power", "power_param { power: -0.5 shift: 1e-12 }", "n", "n"
)
UNIT = X / np.sqrt((X * X).sum((1, 2, 3), keepdims=True))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (layer("Scale", "scale_param { axis: 0 }", "xn"), UNIT),
        (
            layer("Reshape", "reshape_param { shape { dim: 1 } axis: -1 num_axes: 0 }", "n", "c")
            + layer("Tile", "tile_param { tiles: 60 }", "c", "t")
            + layer("Flatten", "", "x", "f")
            + layer("Eltwise", "eltwise_param { operation: PROD }", "ft"),
            UNIT.reshape(2, 60),
        ),
    ],
)
def test_l2_normalization(text, expected):
    check(INPUT + NORM + text, X, expected)


@pytest.mark.parametrize(("kind", "op"), [("Scale", np.multiply), ("Bias", np.add)])
def test_a_second_bottom_is_aligned_at_the_axis(kind, op):
    for first, end in itertools.combinations_with_replacement(range(5), 2):
        other = np.asarray(np.random.default_rng(end).random(X.shape[first:end], np.float32))
        start = INPUT + layer(
            "Input", f"input_param {{ shape {{ dim: {list(other.shape)} }} }}", "", "s"
        )
        expected = op(X, other.reshape(other.shape + (1,) * (4 - end)))
        for axis in (first, first - 4):
            model = load(start + layer(kind, f"{kind.lower()}_param {{ axis: {axis} }}", "xs"))
            assert_close(run_and_convert(model, {"x": X, "s": other})[0], expected)


def test_tile_repeats_the_whole_axis():
    check(INPUT + layer("Tile", "tile_param { axis: -2 tiles: 3 }"), X, np.tile(X, (1, 1, 3, 1)))


def test_a_power_with_no_scale_ignores_its_bottom():
    power = layer("Power", "power_param { scale: 0 shift: 3 power: 2 }")
    check(INPUT + power, X * np.inf, np.full(X.shape, 9))


def test_an_empty_batch_is_flattened():
    check(INPUT.replace("[2,", "[0,") + layer("Flatten"), X[:0], np.zeros((0, 60)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (layer("Scale"), "learned weights"),
        (layer("Bias", "bias_param { filler { value: 1 } }"), "learned weights"),
        (layer("Scale", "scale_param { axis: 0 bias_term: true }", "xx"), "learned weights"),
        (layer("Dropout", "phase: TRAIN"), "at random"),
        (layer("ReLU", "relu_param { relu6: true }"), "line 2, .* no field 'relu6'"),
        (layer("ReLU", "quantization_param { bw_layer_out: 8 }"), "no field 'quantization_param'"),
        (layer("Split", "forward_type: FLOAT16"), "no field 'forward_type'"),
        ("default_forward_type: FLOAT16 " + layer("ReLU"), "no field 'default_forward_type'"),
        (layer("Input", "input_param { swap: true }", "", "y"), "no field 'swap'"),
        ('layers { type: DROPOUT bottom: "x" top: "y" gate: 1 }', "no field 'gate'"),
    ],
)
def test_a_layer_that_is_not_run_keeps_its_shape_and_names_the_cause(text, message):
    model = load(INPUT + text + layer("Reduction", "", "x" if "Input" in text else "y", "z"))
    assert report(model)["reductions"][0]["input_shape"] == [2, 3, 4, 5]
    for attempt in (model.check_runnable, model.convert):
        with pytest.raises(NotImplementedError, match=message):
            attempt()


@pytest.mark.parametrize(
    ("text", "reductions", "message"),
    [
        (layer("Reduction", "reduction_param { end_axis: 2 }"), 1, "no field 'end_axis'"),
        (layer("Reduction", "reduction_param { operation: MAX }"), 0, "its operation is 'MAX'"),
        (layer("Eltwise", "eltwise_param { operation: DIV }", "xx"), 0, "its operation is 'DIV'"),
        ('layers { type: NORMALIZE bottom: "x" top: "y" }', 0, r"\(NORMALIZE\)"),
        ('layers { layer { name: "c" type: "conv" } bottom: "x" top: "y" }', 0, r"'c' \(conv\)"),
    ],
)
def test_what_a_fork_may_have_changed_is_unknown(text, reductions, message):
    model = load(INPUT + text)
    assert (len(report(model)["reductions"]), model.outputs[0].shape) == (reductions, None)
    with pytest.raises(NotImplementedError, match=message):
        model.check_runnable()


@pytest.mark.parametrize(
    "rest",
    [
        "loss_param { normalize: true }",
        "transform_param { scale: 2 } softmax_param { axis: 1 }",
        "blobs { data: 1 } param { lr_mult: 0 } loss_weight: 2 phase: TRAIN",
    ],
)
def test_standard_fields_that_the_type_ignores(rest):
    check(INPUT + layer("Reduction", rest), X, X.sum())


@pytest.mark.parametrize(
    ("rule", "title"),
    [
        ("include { phase: TEST }", "Caffe"),
        ("include { phase: TRAIN }", "Caffe, training phase"),
        ("exclude { phase: TEST }", "Caffe, training phase"),
        ('include { stage: "deploy" }', "Caffe, stage deploy"),
    ],
)
def test_the_state_is_one_that_has_a_network(rule, title):
    for text in (
        INPUT.replace("top", f"{rule} top") + SUM,
        INPUT + SUM.replace("top", f"{rule} top"),
    ):
        assert load(text).inspect().startswith(f"{title}: 1 node, 1 reduction")
        check(text, X, X.sum((2, 3)))


def test_a_field_for_another_axis_is_no_misspelling():
    model = load(INPUT + layer("Pooling", "pooling_param { global_pooling: true pad_d: 1 }"))
    with pytest.raises(NotImplementedError, match="no field 'pad_d'"):
        model.check_runnable()


def test_dropout_is_not_run_in_a_training_network():
    with pytest.raises(NotImplementedError, match="at random"):
        load(INPUT + layer("Dropout", "include { phase: TRAIN }")).check_runnable()


@pytest.mark.parametrize(
    ("settings", "extents"),
    [
        # With no padding, the third window across starts past the image, and still counts.
        ("kernel_h: 2 kernel_w: 1 stride: 3", (2, 3)),
        ("kernel_h: 2 kernel_w: 1 stride: 3 pad_h: 1 pad_w: 0", (2, 2)),
        ("kernel_h: 1 kernel_w: 2 stride: 2 pad_h: 0 pad_w: 1", (2, 3)),
        ("kernel_size: 5 stride: 2", (1, 1)),
        ("kernel_size: 2 stride: 2", (2, 3)),
        ("kernel_size: 2 stride: 2 round_mode: FLOOR", (2, 2)),
        ("kernel_size: 2 stride: 2 ceil_mode: false", (2, 2)),
        ("kernel_size: 2 stride: 2 pad_r: 1", (None, None)),
    ],
)
def test_the_number_of_pooling_windows(settings, extents):
    model = load(INPUT + layer("Pooling", f"pooling_param {{ {settings} }}"))
    assert model.outputs[0].shape == (2, 3, *extents)
