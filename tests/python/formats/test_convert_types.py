"""Each op that Tenfold runs converts to valid ONNX at every dtype and opset, or says why not."""

import functools
import itertools
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import exact
from onnx_tools import NEWEST_OPSET, build, load, parse, run_and_convert

TARGETS = range(13, NEWEST_OPSET + 1)
#: No target is the source's own opset, at which a model would come back untouched.
SOURCE_OPSET = NEWEST_OPSET + 1


def samples(dtype):
    """Two operands with both signs, a zero remainder, and results that wrap in narrow types."""
    if dtype in exact.FLOATS:
        x, y = [-6, -0.75, 0, 0.5, 7, 300], [3, 0.5, -2, -np.inf, -2, 7]
    else:
        x, y = [-128, -7, 0, 6, 100, 127], [-1, 3, 2, -3, 100, 2]
    return (np.array(each).astype(dtype).reshape(1, 2, 3) for each in (x, y))


def uses(schema, dtype):
    """The ways to call an op: its operands, and its attributes."""
    x, y = samples(dtype)
    row, one = y[0, 0], np.ones((), dtype)
    lists = {
        "Reshape": [[3, 2]],
        "Expand": [[2, 2, 3]],
        "Tile": [[1, 2, 1]],
        "Squeeze": [[0]],
        "Unsqueeze": [[1]],
        "Slice": [[1], [3], [2]],
        "Gather": [[0, 0]],
        "TopK": [[2]],
    }
    if schema.name in lists:
        return [([x, *lists[schema.name]], {})]
    return {
        "Cast": [([x], {"to": to}) for to in (TensorProto.BFLOAT16, TensorProto.BOOL)],
        "Clip": [([x, one, np.array(5).astype(dtype)], {})],
        "Concat": [([x, y], {"axis": 1})],
        "CumSum": [([x, [2]], {}), ([x, [-2]], {"exclusive": 1, "reverse": 1})],
        "ConstantOfShape": [([[300]], {"value": numpy_helper.from_array(one[None])})],
        "GatherElements": [([x, [[[2, 0], [1, 1]]]], {"axis": 2})],
        "GlobalLpPool": [([np.ones_like(x)], {"p": 3})],
        "InstanceNormalization": [([x, row[:2], row[1:]], {})],
        "LayerNormalization": [([x, row, row], {}), ([x, np.float32([1, 2, 3])], {})],
        "Mean": [([x, y, x], {})],
        "MeanVarianceNormalization": [([x], {"axes": [2]}), ([x], {"axes": [2], "epsilon": 0.5})],
        "Mod": [([x, y], {"fmod": fmod}) for fmod in (0, 1)],
        "Pow": [([x, y], {}), ([x, np.array(3, "f4")], {}), ([np.float32([2]), x[0, 1, :1]], {})],
        "Range": [([one, np.array(9).astype(dtype), np.array(2).astype(dtype)], {})],
        "RMSNormalization": [([x, row], {}), ([x, np.float32([1, 2, 3])], {})],
        "Shape": [([x], {}), ([x], {"start": 1})],
        "Split": [([x], {"axis": 1, "num_outputs": 1}), ([x, [2]], {"axis": 1})],
        "Sum": [([x, y, x], {})],
        "Transpose": [([x], {"perm": [-1, 0, 1]})],
        "Where": [([np.array([True, False, True]), x, y], {})],
    }.get(schema.name, [([x, y, x][: schema.min_input], {})])


def model_of(op_type, operands, attributes):
    """Arrays become inputs, with symbolic extents so that nothing folds. Lists are constants."""
    named = dict(zip("abcd", operands, strict=False))
    inputs = {name: each for name, each in named.items() if not isinstance(each, list)}
    ports = {
        name: (x.dtype, [n if n == 1 else f"n{n}" for n in x.shape]) for name, x in inputs.items()
    }
    constants = {name: each for name, each in named.items() if name not in inputs}
    outputs = ["y", "indices"] if op_type == "TopK" else ["y"]
    node = helper.make_node(op_type, list(named), outputs, "layer", **attributes)
    return load(build([node], ports, constants=constants, opset=SOURCE_OPSET)), inputs


@functools.cache
def ops_that_run():
    names = []
    for schema in onnx.defs.get_all_schemas():
        if schema.domain or schema.name == "Constant" or schema.min_input > 3:
            continue
        try:
            model_of(schema.name, *uses(schema, np.dtype("f4"))[0])[0].check_runnable()
        except NotImplementedError:
            continue
        names.append(schema.name)
    return sorted(names)


def assert_same_result(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if got.dtype not in exact.FLOATS:
        np.testing.assert_array_equal(got, expected)
        return
    # A result that is computed in a wider type is rounded twice.
    step = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "float64": 2**-52}
    got, expected, step = got.astype("f8"), expected.astype("f8"), step[got.dtype.name]
    np.testing.assert_allclose(got, expected, rtol=step)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


def check_targets(model, inputs):
    """The first opset that takes the model, if any does, and whether Tenfold runs it."""
    try:
        expected = model.run(inputs)["y"]
    except TypeError:
        expected = None
    first, refusals, graphs = None, set(), set()
    for opset in TARGETS:
        try:
            converted = model.convert(opset=opset)
        except NotImplementedError as error:
            assert first is None, opset
            refusals.add(re.fullmatch(r"the model: node 'layer' \(\w+\): (.*)", str(error))[1])
            continue
        first = first or opset
        written = converted.to_bytes()
        onnx.checker.check_model(written, full_check=True)
        graph = onnx.load_from_string(written).graph.SerializeToString()
        if expected is not None and graph not in graphs:
            graphs.add(graph)
            assert_same_result(converted.run(inputs)["y"], expected)
    if first is None:
        assert all(refusal.endswith("in any opset") for refusal in refusals)
    else:
        assert refusals <= {f"it needs opset {first} or later"}
    return first, expected is not None


#: What Tenfold runs, but no opset has a type for.
UNWRITTEN = {("Pow", "uint64"), ("Range", "uint64")} | {
    ("GlobalLpPool", dtype.name) for dtype in exact.DTYPES if dtype not in exact.FLOATS
}


def test_the_ops_are_found():
    assert len(ops_that_run()) > 100


@pytest.mark.parametrize("op_type", ops_that_run())
def test_every_dtype_at_every_opset(op_type):
    schema, checked = onnx.defs.get_schema(op_type), 0
    for dtype in exact.DTYPES:
        for operands, attributes in uses(schema, dtype):
            model, inputs = model_of(op_type, operands, attributes)
            try:
                model.check_runnable()
            except TypeError:
                continue
            try:
                first, runs = check_targets(model, inputs)
                assert first or not runs or (op_type, dtype.name) in UNWRITTEN
            except (AssertionError, onnx.shape_inference.InferenceError) as error:
                raise AssertionError(f"{dtype}, {attributes}") from error
            checked += runs
    assert checked > 0


@pytest.mark.parametrize(
    ("op_type", "dtype"),
    [
        *itertools.product(["Add", "Sub", "Mul", "Div", "Relu"], ["i1", "u1", "i2", "u2"]),
        *itertools.product(["Mod"], ["f2", "f4", "f8"]),
        ("Relu", "i4"),
    ],
)
def test_onnx_runtime_agrees_with_what_is_widened(op_type, dtype):
    operands, attributes = uses(onnx.defs.get_schema(op_type), np.dtype(dtype))[0]
    run_and_convert(*model_of(op_type, operands, attributes), 13)


@pytest.mark.parametrize("dtype", exact.INTEGERS, ids=str)
@pytest.mark.parametrize(
    "op_type", ["Reshape", "Expand", "Tile", "Squeeze", "Unsqueeze", "Slice", "Gather"]
)
def test_lists_and_indices_of_any_integer_type(op_type, dtype):
    (((x, *lists), _),) = uses(onnx.defs.get_schema(op_type), np.dtype("f4"))
    constants = {f"list{i}": np.array(each) for i, each in enumerate(lists)}
    constants["list0"] = constants["list0"].astype("i1" if op_type == "Gather" else dtype)
    node = helper.make_node(op_type, ["x", *constants], ["y"])
    run_and_convert(load(build([node], {"x": x}, constants=constants)), {"x": x}, 13)


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (6, "y = Add<axis = 0>(x, x)"),
        (18, "y = Relu<alpha = 0.5>(x)"),
        (24, 'y = Cast<to = 11, saturate = 0, round_mode = "down">(x)'),
        (27, "s = ReduceMax<keepdims = 0>(x)  y = Range<stash_type = 1>(s, s, s)"),
        (18, "m = ReduceMin(x)  y = Clip(x, m)"),
    ],
)
def test_attributes_and_shapes_that_the_target_lacks(opset, body):
    model = load(parse(f"(float[3] x) => (y) {{ {body} }}", opset))
    run_and_convert(model, {"x": np.float32([1, -2, 3])}, 13)


def test_the_statistics_of_a_layer_norm():
    text = """(float[2, 3] x, float[3] w) => (y, m)
        {{ [norm] y, m = LayerNormalization<stash_type = {}>(x, w) }}"""
    inputs = {"x": np.float32([[1, 2, 6], [0, 1, 2]]), "w": np.ones(3, "f4")}
    run_and_convert(load(parse(text.format(TensorProto.FLOAT16))), inputs, 17)
    with pytest.raises(NotImplementedError, match=r"'norm'.*statistics as float64"):
        load(parse(text.format(TensorProto.DOUBLE))).convert(opset=17)


def test_the_opset_that_is_advised_suits_every_layer():
    text = "(float[2] x) => (y) { a = HardSwish(x)  [last] b = Gelu(a)  y = Mish(b) }"
    with pytest.raises(NotImplementedError, match=r"'last' \(Gelu\): it needs opset 20"):
        load(parse(text, 22)).convert(opset=13)
