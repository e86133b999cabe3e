"""TFLite models give LiteRT's results, in Tenfold and, once converted, in ONNX Runtime."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_files import Tensor, describe, filled, open_litert, pack, run_litert

import tenfold
from onnx_tools import assert_close, random_inputs, report, run_and_convert

CONVERTED = Path(__file__).parents[1] / "data/tflite"
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-4, 4, (2, 3, 4)).astype(np.float32)
AXES = [[], 1, [-1], [2, 0], [1, -2, 1], [0, 1, 2]]


def fed(value, quantization=None):
    return Tensor(np.asarray(value), True, quantization)


def check(content, inputs, steps=0):
    results = run_and_convert(tenfold.Model.from_bytes(content), inputs)
    for got, expected in zip(results, run_litert(content, inputs), strict=True):
        if steps:
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
            assert np.abs(got.astype(int) - expected).max() <= steps
        else:
            assert_close(got, expected)


def check_op(*arguments, steps=0, **fields):
    model, inputs = describe(*arguments, **fields)
    check(pack(model), inputs, steps)


def reduced(x, axes, keep):
    unique = tuple({int(axis) % x.ndim for axis in np.ravel(axes)})
    return np.asarray(x.max(unique, keepdims=keep))


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *itertools.product(
            ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"],
            ["float32", "int32", "int64"],
        ),
        ("REDUCE_ANY", "bool"),
        ("REDUCE_ALL", "bool"),
    ],
)
def test_reductions(op, dtype):
    x = X > 0 if dtype == "bool" else (X + np.sign(X)).astype(dtype)
    for axes, keep, at_run_time in itertools.product(AXES, (False, True), (False, True)):
        listed = Tensor(np.array(axes, np.int32), at_run_time)
        check_op(op, [fed(x), listed], [reduced(x, axes, keep)], "ReducerOptions", keepDims=keep)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8", "int16", "int32", "int64"])
def test_top_k(dtype):
    x = (X.round() % 3).astype(dtype)
    quantization = (0.5, 1) if x.itemsize == 1 else None
    for k, integer, at_run_time in itertools.product((1, 3), (np.int32, np.int16), (False, True)):
        outputs = [Tensor(x[..., :k], False, quantization), x[..., :k].astype(integer)]
        check_op(
            "TOPK_V2", [fed(x, quantization), Tensor(np.array(k, integer), at_run_time)], outputs
        )


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
def test_cumsum(dtype):
    x = (4 * X).round().astype(dtype)
    for axis, exclusive, reverse, at_run_time in itertools.product((0, -1), *[(False, True)] * 3):
        inputs = [fed(x), Tensor(np.array(axis, np.int32), at_run_time)]
        check_op("CUMSUM", inputs, [x], "CumsumOptions", exclusive=exclusive, reverse=reverse)


def test_a_scalar_has_its_axes_ignored():
    check_op("SUM", [fed(np.float32(3)), np.int32([0])], [np.float32(0)], "ReducerOptions")


@pytest.mark.parametrize("op", ["Max", "Min"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8", "int32", "bool"])
def test_arg_ops(op, dtype):
    x = (X.round() % 3).astype(dtype)
    for axis, index, at_run_time in itertools.product(
        (0, 1, -1), (np.int32, np.int64), (False, True)
    ):
        code = getattr(schema.TensorType, index.__name__.upper())
        inputs = [fed(x), Tensor(np.array([axis], index), at_run_time)]
        check_op(
            f"ARG_{op.upper()}",
            inputs,
            [x.argmax(axis).astype(index)],
            f"Arg{op}Options",
            outputType=code,
        )


@pytest.mark.parametrize("op", ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"])
@pytest.mark.parametrize(("dtype", "zero"), [(np.int8, -5), (np.uint8, 131), (np.int16, 0)])
def test_quantized_reductions(op, dtype, zero):
    limits = np.iinfo(dtype)
    x = RANDOM.integers(limits.min, limits.max, (2, 5, 6, 4), dtype, endpoint=True)
    result = (0.02, zero) if "REDUCE" in op else (0.07 if op == "SUM" else 0.013, zero and zero - 9)
    for axes, keep in itertools.product([*AXES[1:], [1, 2]], (False, True)):
        output = Tensor(reduced(x, axes, keep), quantization=result)
        check_op(
            op,
            [fed(x, (0.02, zero)), np.int32(axes)],
            [output],
            "ReducerOptions",
            steps=1,
            keepDims=keep,
        )


@pytest.mark.parametrize("op", ["SUM", "MEAN"])
def test_the_scales_of_wide_integers_are_ignored(op):
    result = Tensor(np.int32(0), quantization=(2, 0))
    check_op(op, [fed(np.int32([100, 103]), (0.5, 0)), np.int32([0])], [result], "ReducerOptions")


def test_integers_without_a_scale_are_not_dequantized():
    model, _ = describe("DEQUANTIZE", [fed(X.astype(np.int8))], [X])
    with pytest.raises(NotImplementedError, match="one positive scale"):
        tenfold.Model.from_bytes(pack(model)).check_runnable()


def test_a_quantized_sum_is_exact_past_32_bits():
    x = np.full(1 << 17, 32767, np.int16)
    model, inputs = describe(
        "SUM", [fed(x, (1, 0)), np.int32([0])], [Tensor(x[0], quantization=(1 << 17, 0))]
    )
    assert run_and_convert(tenfold.Model.from_bytes(pack(model)), inputs) == [32767]


@pytest.mark.parametrize(
    ("op", "other", "scale"),
    [
        ("REDUCE_PROD", np.int32([0]), 1),
        ("ADD", fed(np.int8([1, 2]), (1, 0)), 1),
        ("SUM", np.int32([0]), [1, 2]),
    ],
)
def test_other_quantized_ops_are_refused_by_name(op, other, scale):
    x = np.int8([1, 2])
    model, inputs = describe(op, [fed(x, (scale, 0)), other], [Tensor(x, quantization=(1, 0))])
    loaded = tenfold.Model.from_bytes(pack(model))
    assert len(report(loaded)["reductions"]) == (op != "ADD")
    for attempt in (lambda: loaded.run(inputs), loaded.convert):
        with pytest.raises(NotImplementedError, match=rf"'t2' \({op}\): .*quantized {op}"):
            attempt()


@pytest.mark.parametrize(
    "op",
    [
        "ABS",
        "NEG",
        "SIGN",
        "EXP",
        "SIN",
        "COS",
        "FLOOR",
        "CEIL",
        "ROUND",
        "TANH",
        "LOGISTIC",
        "ELU",
        "HARD_SWISH",
        "LOG_SOFTMAX",
        "SQUARE",
        "RELU",
        "RELU6",
        "RELU_N1_TO_1",
        "RELU_0_TO_1",
        "ZEROS_LIKE",
        "LOG",
        "SQRT",
        "RSQRT",
    ],
)
def test_ops_of_one_operand(op):
    x = np.abs(X) if op in ("LOG", "SQRT", "RSQRT") else X * 2
    check_op(op, [fed(x)], [x])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_ops_of_two_operands(dtype):
    x, y = (X * 3).astype(dtype), np.array([[-3], [2], [5]], dtype)
    for op in ["MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD"]:
        check_op(op, [fed(x), y], [x])
    for op in ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]:
        check_op(op, [fed(x), y], [x > 0])
    for op, activation in itertools.product(("Add", "Sub", "Mul", "Div"), range(4)):
        check_op(op.upper(), [fed(x), y], [x], f"{op}Options", fusedActivationFunction=activation)


def ints(*values):
    return np.int32(values)


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "options", "fields"),
    [
        ("SOFTMAX", [fed(X)], [X], "SoftmaxOptions", {"beta": 1.0}),
        ("SOFTMAX", [fed(X)], [X], "SoftmaxOptions", {"beta": 0.3}),
        ("L2_NORMALIZATION", [fed(X * np.float32([[0], [1e-8], [1]]))], [X], "L2NormOptions", {}),
        ("LEAKY_RELU", [fed(X)], [X], "LeakyReluOptions", {"alpha": 0.3}),
        ("GELU", [fed(X)], [X], "GeluOptions", {"approximate": True}),
        ("POW", [fed(X), np.float32(3)], [X], None, {}),
        ("PRELU", [fed(X), X[0]], [X], None, {}),
        ("ADD_N", [fed(X), X, X], [X], None, {}),
        ("CAST", [fed(X)], [X.astype(np.int32)], None, {}),
        ("LOGICAL_OR", [fed(X > 0), X[0] > 1], [X > 0], None, {}),
        ("LOGICAL_AND", [fed(X > 0), X[0] > 1], [X > 0], None, {}),
        ("LOGICAL_NOT", [fed(X > 0)], [X > 0], None, {}),
        ("SELECT", [np.array([True, False]), fed(X), -X], [X], None, {}),
        ("SELECT_V2", [X[0] > 0, fed(X), -X], [X], None, {}),
        ("DEQUANTIZE", [fed(X.astype(np.float16))], [X], None, {}),
        ("DEQUANTIZE", [fed(X.astype(np.int8), (0.3, 2))], [X], None, {}),
        ("QUANTIZE", [fed(X)], [Tensor(X.astype(np.int8), quantization=(0.02, 9))], None, {}),
        ("SHAPE", [fed(X)], [ints(0, 0, 0)], "ShapeOptions", {"outType": 2}),
        ("FILL", [fed(ints(2, 3, 4)), np.float32(2)], [X], None, {}),
        ("RANGE", [fed(np.int32(1)), np.int32(6), np.int32(2)], [ints(0, 0, 0)], None, {}),
        ("RANGE", [fed(np.float32(0)), np.float32(0.3), np.float32(0.1)], [X[0, :, 0]], None, {}),
        ("FLOOR_DIV", [fed(np.int8([-128, 127])), np.int8(3)], [np.int8([0, 0])], None, {}),
        ("SELECT_V2", [X[0] > 0, fed(X > 1), X < 1], [X > 0], None, {}),
        ("MAXIMUM", [fed(X.astype(np.int16)), np.int16(1)], [X.astype(np.int16)], None, {}),
        ("RESHAPE", [fed(X), ints(-1, 4)], [X.reshape(6, 4)], None, {}),
        ("RESHAPE", [fed(X)], [X.reshape(6, 4)], "ReshapeOptions", {"newShape": [6, -1]}),
        (
            "RESHAPE",
            [fed(X), np.int64([4, 6])],
            [X.reshape(6, 4)],
            "ReshapeOptions",
            {"newShape": [6, 4]},
        ),
        ("SQUEEZE", [fed(X[:1, :1])], [X[0, :1]], "SqueezeOptions", {"squeezeDims": [-2]}),
        ("EXPAND_DIMS", [fed(X), np.int32(-1)], [X[..., None]], None, {}),
        ("TRANSPOSE", [fed(X), ints(-1, 1, 0)], [X.T], None, {}),
        ("BROADCAST_TO", [fed(X[0]), ints(2, 3, 4)], [X], None, {}),
        ("TILE", [fed(X[:1]), ints(2, 1, 1)], [X], None, {}),
        ("SLICE", [fed(X), ints(1, 0, 1), ints(1, -1, 2)], [X[1:, :, 1:3]], None, {}),
        ("GATHER", [fed(X), ints(2, 0)], [X[:, :2]], "GatherOptions", {"axis": 1}),
        (
            "PACK",
            [fed(X[0]), X[1]],
            [np.stack(X, -1)],
            "PackOptions",
            {"valuesCount": 2, "axis": -1},
        ),
        ("UNPACK", [fed(X)], [X[:, 0]] * 3, "UnpackOptions", {"num": 3, "axis": 1}),
        ("SPLIT", [np.int32(-1), fed(X)], [X[..., :2]] * 2, "SplitOptions", {"numSplits": 2}),
        ("CONCATENATION", [fed(X[:1]), X[1:]], [X], "ConcatenationOptions", {"axis": -3}),
        (
            "STRIDED_SLICE",
            [fed(X), ints(-1, 0, 0, 2), ints(0, 0, 0, 0), ints(1, 1, 1, -1)],
            [X[-1, None, ..., 2::-1]],
            "StridedSliceOptions",
            {"shrinkAxisMask": 1, "newAxisMask": 2, "ellipsisMask": 4, "endMask": 8},
        ),
    ],
)
def test_other_ops(op, inputs, outputs, options, fields):
    check_op(op, inputs, outputs, options, **fields)


@pytest.mark.parametrize("step", [1, 2, -1, -2])
def test_slices_with_bounds_at_run_time(step):
    x = Tensor(X[0, 0], fed=True, signature=[-1])
    for begin, end in itertools.product((-9, -4, -1, 0, 2, 9), repeat=2):
        inputs = [x, fed(ints(begin)), fed(ints(end)), ints(step)]
        model, feeds = describe("STRIDED_SLICE", inputs, [Tensor(x.value, signature=[-1])])
        (got,) = run_and_convert(tenfold.Model.from_bytes(pack(model)), feeds)
        np.testing.assert_array_equal(got, x.value[begin:end:step])


@pytest.mark.parametrize("op", ["FLOOR_DIV", "FLOOR_MOD"])
def test_a_float_quotient_just_below_a_whole_number(op):
    x = np.float32([[1], [0.5], [6], [3], [-1], [-6], [1e-30], [3e9]])
    y = np.float32([0.1, 0.2, 0.3, -0.1, -0.3, 7, 1e30])
    model, inputs = describe(op, [fed(x), y], [x * y[0] + y])
    (got,) = run_and_convert(tenfold.Model.from_bytes(pack(model)), inputs)
    np.testing.assert_array_equal(got, run_litert(pack(model), inputs)[0], strict=True)


@pytest.mark.parametrize("signature", [None, [-1, 3, 4], [-1, -1, -1]])
@pytest.mark.parametrize("at_run_time", [False, True])
def test_reshape_of_an_empty_batch(signature, at_run_time):
    for extents in ([0, -1], [-1, 0], [0, 2, -1], [-1, 6]):
        inputs = [Tensor(X[:0], True, signature=signature), Tensor(ints(*extents), at_run_time)]
        result = Tensor(np.zeros([0] * len(extents), np.float32), signature=[-1] * len(extents))
        check_op("RESHAPE", inputs, [result])


def test_the_options_give_the_type_of_an_index():
    result = X.argmax(0).astype(np.int32)
    check_op("ARG_MAX", [fed(X), ints(0)], [result], "ArgMaxOptions", outputType=4)
    check_op("SHAPE", [fed(X)], [ints(0, 0, 0)], "ShapeOptions", outType=4)


def custom_then_sum(reads=(0,), writes=(1,)):
    """Tensor 0 is the input, and 4 is free. A custom operator gives 1, which SUM reduces to 3."""
    model, _ = describe("SUM", [fed(X), X, ints(1)], [X[:, 0]], "ReducerOptions")
    graph = model.subgraphs[0]
    graph.tensors.append(filled(schema.TensorT(), name="scratch", shape=[64]))
    graph.tensors[1].buffer = 0
    graph.operators[0].inputs = [1, 2]
    custom = filled(schema.OperatorT(), opcodeIndex=1, inputs=list(reads), outputs=list(writes))
    graph.operators.insert(0, custom)
    code = schema.BuiltinOperator.CUSTOM
    model.operatorCodes.append(
        filled(
            schema.OperatorCodeT(), builtinCode=code, deprecatedBuiltinCode=code, customCode="npu"
        )
    )
    return model


@pytest.mark.parametrize(
    ("reads", "writes"), [([0, 4], [1]), ([0, 4], [1, 4]), ([0, -1], [1, 0]), ([0, 1], [1])]
)
def test_a_custom_op_with_scratch_tensors_is_inspected(reads, writes):
    content = pack(custom_then_sum(reads, writes))
    open_litert(content)
    model = tenfold.Model.from_bytes(content)
    assert report(model)["reductions"][0]["input_shape"] == [2, 3, 4]
    with pytest.raises(NotImplementedError, match=r"\(npu\)"):
        model.check_runnable()


@pytest.mark.parametrize("unstated", [None, []])
@pytest.mark.parametrize("marks_ranks", [False, True])
def test_a_shape_that_the_file_omits_is_unknown(unstated, marks_ranks):
    model = custom_then_sum()
    tensors = model.subgraphs[0].tensors
    for place, tensor in enumerate(tensors):
        tensor.hasRank = marks_ranks and place not in (1, 3)
    tensors[1].shape = tensors[3].shape = unstated
    open_litert(pack(model))
    loaded = tenfold.Model.from_bytes(pack(model))
    assert report(loaded)["reductions"][0]["input_shape"] is None
    assert loaded.outputs[0].shape is None


@pytest.mark.parametrize(("name", "shape"), [("npu", ()), ("TFLite_Detection_PostProcess", None)])
def test_a_marked_scalar_is_one_unless_it_stands_for_detections(name, shape):
    model, _ = describe("CUSTOM", [fed(X)], [np.float32(0)])
    model.operatorCodes[0].customCode = name
    assert tenfold.Model.from_bytes(pack(model)).outputs[0].shape == shape


@pytest.mark.parametrize(
    ("fields", "message"),
    [({}, "nothing gives the tensor 't1'"), ({"isVariable": True}, "'t1' is a variable")],
)
def test_a_tensor_without_a_value_is_named_by_the_run(fields, message):
    model, inputs = describe("ADD", [fed(X), X], [X])
    filled(model.subgraphs[0].tensors[1], buffer=0, **fields)
    open_litert(pack(model))
    loaded = tenfold.Model.from_bytes(pack(model))
    with pytest.raises(NotImplementedError, match=message):
        loaded.run(inputs)


def test_an_old_file_has_only_the_first_field_of_a_code():
    model, inputs = describe("MEAN", [fed(X), ints(0)], [X[0]], "ReducerOptions")
    model.operatorCodes[0].builtinCode = 0
    check(pack(model), inputs)


def test_a_buffer_stored_by_offset():
    model, inputs = describe("ADD", [fed(X), X], [X])
    model.buffers[1] = filled(schema.BufferT(), offset=4096, size=X.nbytes)
    content = pack(model).ljust(4096, b"\0") + (X * 2).tobytes()
    check(content, inputs)
    with pytest.raises(ValueError, match="tensor 't1': the file is truncated"):
        tenfold.Model.from_bytes(content[:-1])


def test_a_custom_op_is_opaque_whatever_its_name():
    model, inputs = describe("CUSTOM", [fed(X), ints(0)], [X[0]])
    model.operatorCodes[0].customCode = "SUM"
    with pytest.raises(NotImplementedError, match=r"'t2' \(SUM\)"):
        tenfold.Model.from_bytes(pack(model)).run(inputs)


@pytest.mark.parametrize(
    ("part", "fields", "message"),
    [
        ("operator", {"inputs": [0, 9]}, "operator 0: it refers to tensor 9"),
        ("operator", {"inputs": [2, 1]}, "nothing gives the tensor 't2'"),
        ("operator", {"inputs": [0]}, r"\(SUM\): its input number 2 is missing"),
        ("operator", {"opcodeIndex": 1}, "operator code 1"),
        ("axes", {"shape": [2]}, "its buffer has only 4 bytes"),
        ("axes", {"shape": [1] * 33}, "rank 33; the limit is 32"),
        ("axes", {"shape": [2**31 - 1] * 3}, "tensor 't1'.*has over 2.63"),
        ("model", {"version": 2}, "version 2 of TFLite's schema"),
    ],
)
def test_a_wrong_file_names_the_cause(part, fields, message):
    model, _ = describe("SUM", [fed(X), ints(0)], [X[0]])
    graph = model.subgraphs[0]
    filled(
        {"operator": graph.operators[0], "axes": graph.tensors[1], "model": model}[part], **fields
    )
    with pytest.raises(ValueError, match=message):
        tenfold.Model.from_bytes(pack(model))


@pytest.mark.parametrize("name", ["reductions", "formulas"])
@pytest.mark.parametrize("batch", [1, 5])
def test_the_converters_float_models(name, batch):
    path = CONVERTED / f"{name}.tflite"
    check(path.read_bytes(), random_inputs(tenfold.load(path), batch))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_the_converters_quantized_models(dtype):
    x = RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (1, 5, 6, 4), dtype)
    check((CONVERTED / f"quantized_{dtype}.tflite").read_bytes(), {"x": x}, steps=1)


def test_inspecting_a_whole_network():
    content = (CONVERTED / "mobilenet_v3.tflite").read_bytes()
    runtime = open_litert(content)
    runtime.allocate_tensors()
    shapes = {each["index"]: [None, *each["shape"][1:]] for each in runtime.get_tensor_details()}
    layers = runtime._get_ops_details()
    axes = {"MEAN": [1, 2], "SOFTMAX": [1]}
    expected = [
        (shapes[op["inputs"][0]], axes[op["op_name"]], shapes[op["outputs"][0]])
        for op in layers
        if op["op_name"] in axes
    ]
    model = tenfold.Model.from_bytes(content)
    assert report(model)["nodes"] == len(layers)
    assert [
        (each["input_shape"], each["axes"], each["output_shape"])
        for each in report(model)["reductions"]
    ] == expected
    assert len(expected) == 11
    with pytest.raises(NotImplementedError, match=r"\(CONV_2D\)"):
        model.convert()
