"""Every spelling of a reduction has one meaning."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import exact
from onnx_tools import NEWEST_OPSET, REDUCE_OPS, axes_are_input, build, load, parse

AXES = [None, [], [1], [-1], [2, 0], [0, -3, 1], [0, 1, 2]]
SOURCES = ["initializer", "node", "value_ints", "input"]


def dtypes_of(op_type, opset):
    allowed = onnx.defs.get_schema(op_type, opset).type_constraints[0].allowed_type_strs
    codes = (getattr(onnx.TensorProto, name[7:-1].upper()) for name in allowed)
    return [helper.tensor_dtype_to_np_dtype(code) for code in codes]


def data(dtype, random, shape=(2, 3, 2)):
    if dtype in exact.FLOATS:
        return random.uniform(-1, 3, shape).astype(dtype)
    return random.integers(
        -2 if dtype.kind == "i" else 0, 2 if dtype.kind == "b" else 9, shape
    ).astype(dtype)


def reduction(op_type, opset, x, axes, source="initializer", **attributes):
    """The model and its inputs."""
    inputs, constants, nodes, names = {"x": x}, {}, [], ["x"]
    listed = np.array(axes or [], np.int64)
    if axes is None:
        names += [""] if source == "node" and axes_are_input(op_type, opset) else []
    elif axes_are_input(op_type, opset):
        names.append("axes")
        if source == "node":
            nodes.append(
                helper.make_node("Constant", [], ["axes"], value=numpy_helper.from_array(listed))
            )
        elif source == "value_ints":
            nodes.append(helper.make_node("Constant", [], ["axes"]))
            nodes[0].attribute.add(name="value_ints", ints=axes, type=onnx.AttributeProto.INTS)
        else:
            (inputs if source == "input" else constants)["axes"] = listed
    nodes.append(helper.make_node(op_type, names, ["y"], "fold", **attributes))
    if axes is not None and not axes_are_input(op_type, opset):
        nodes[-1].attribute.add(name="axes", ints=axes, type=onnx.AttributeProto.INTS)
    return build(nodes, inputs, constants=constants, opset=opset), inputs


def result(op_type, x, axes=None, opset=18, **attributes):
    model, inputs = reduction(op_type, opset, np.asarray(x), axes, **attributes)
    return load(model).run(inputs)["y"]


def kept_shape(shape, axes, keepdims):
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keepdims or i not in axes)


def check_spelling(op_type, opset, x, axes, source, keepdims, noop):
    attributes = {"keepdims": keepdims, "noop_with_empty_axes": noop}
    model, inputs = reduction(op_type, opset, x, axes, source, **attributes)
    loaded = load(model)
    meant = {axis % x.ndim for axis in axes} if axes else set(() if noop else range(x.ndim))
    shape = kept_shape(x.shape, meant, keepdims != 0)
    for reference in (False, True):
        y = loaded.run(inputs, reference=reference)["y"]
        assert (y.dtype, y.shape) == (x.dtype, shape)
        exact.check(REDUCE_OPS[op_type], x, meant, y)
    (port,) = loaded.outputs
    assert port.dtype == x.dtype.name
    if "axes" not in inputs or not axes:
        assert port.shape == shape
    elif port.shape is not None:
        assert all(told in (None, real) for told, real in zip(port.shape, shape, strict=True))


@pytest.mark.parametrize("op_type", REDUCE_OPS)
def test_every_spelling(op_type):
    """At the opsets where something changed. The dtypes take turns."""
    random = np.random.default_rng(0)
    for opset in (1, 11, 12, 13, 17, 18, 20, NEWEST_OPSET):
        dtypes = itertools.cycle(dtypes_of(op_type, opset))
        modern = axes_are_input(op_type, opset)
        for spelling in itertools.product(
            AXES,
            SOURCES if modern else SOURCES[:1],
            (None, 0, 1),
            (None, 0, 1) if modern else [None],
        ):
            check_spelling(op_type, opset, data(next(dtypes), random), *spelling)


@pytest.mark.parametrize("op_type", REDUCE_OPS)
def test_every_opset_and_dtype(op_type):
    random = np.random.default_rng(1)
    for opset in range(1, NEWEST_OPSET + 1):
        for dtype in dtypes_of(op_type, opset):
            check_spelling(op_type, opset, data(dtype, random), [2, 0], "initializer", 0, None)
            check_spelling(op_type, opset, data(dtype, random, ()), None, "node", None, None)


@pytest.mark.parametrize("op_type", ["ArgMin", "ArgMax"])
def test_arg_ops(op_type):
    random = np.random.default_rng(2)
    for opset in range(1, NEWEST_OPSET + 1):
        dtypes = itertools.cycle(dtypes_of(op_type, opset))
        lasts = (None, 0, 1) if opset >= 12 else [None]
        for axis, keepdims, last in itertools.product((None, 1, -1, -3), (None, 0, 1), lasts):
            x = random.integers(0, 3, (3, 4, 5)).astype(next(dtypes))
            node = helper.make_node(
                op_type, ["x"], ["y"], axis=axis, keepdims=keepdims, select_last_index=last
            )
            model = load(build([node], {"x": x}, opset=opset))
            y = model.run({"x": x})["y"]
            meant = {(axis or 0) % 3}
            assert y.dtype == model.outputs[0].dtype == "int64"
            assert y.shape == model.outputs[0].shape == kept_shape(x.shape, meant, keepdims != 0)
            exact.check(op_type.lower(), x, meant, y, last=bool(last))


@pytest.mark.parametrize("shape", [(2, 3), (1, 1, 2), (2, 3, 4, 5), (1, 2, 3, 2, 2)])
@pytest.mark.parametrize(
    ("op_type", "attributes", "opset", "op"),
    [
        ("GlobalAveragePool", {}, 1, "mean"),
        ("GlobalMaxPool", {}, 22, "max"),
        ("GlobalLpPool", {}, 2, "l2"),
        ("GlobalLpPool", {"p": 1}, 22, "l1"),
        ("GlobalLpPool", {"p": 1.0}, 1, "l1"),
    ],
)
def test_global_pools(shape, op_type, attributes, opset, op):
    x = data(np.dtype(np.float32), np.random.default_rng(3), shape)
    node = helper.make_node(op_type, ["x"], ["y"], **attributes)
    y = load(build([node], {"x": (np.float32, None)}, opset=opset)).run({"x": x})["y"]
    assert y.shape == shape[:2] + (1,) * (len(shape) - 2)
    exact.check(op, x, range(2, len(shape)), y)


def test_a_pool_of_another_power_keeps_its_range():
    x = np.array([[[3e200, -4e200, 5e200], [0, 0, 0], [np.inf, 1, 1]]])
    model = load(build([helper.make_node("GlobalLpPool", ["x"], ["y"], p=3)], {"x": x}))
    np.testing.assert_allclose(model.run({"x": x})["y"].ravel(), [6e200, 0, np.inf], rtol=1e-15)


def test_empty_sets_give_the_identity():
    nothing = np.zeros((2, 0), np.float32)
    identities = [0, np.nan, 1, np.inf, -np.inf, 0, 0, 0, -np.inf, -np.inf]
    for op_type, identity in zip(REDUCE_OPS, identities, strict=True):
        np.testing.assert_array_equal(result(op_type, nothing, [1]), [[identity]] * 2)
    assert result("ReduceMax", nothing.astype(bool), [1], 20).tolist() == [[False], [False]]


def test_keepdims_of_two_drops_the_axis_as_onnx_runtime_does():
    assert result("ReduceSum", np.ones((2, 3)), [1], keepdims=2).shape == (2,)


# What other engines have got wrong.


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(
    ("shape", "axes", "expected"),
    [((2, 3), [1, 0], ()), ((2, 3), [0], (3,)), ((2,), [-1], ()), ((2,), [0, 0], ())],
    ids=["unsorted", "leading", "negative", "duplicate"],
)
def test_lists_of_axes(shape, axes, expected, opset):
    y = result("ReduceMean", np.ones(shape), axes, opset, keepdims=0)
    np.testing.assert_array_equal(y, np.ones(expected), strict=True)


def test_axes_as_an_input_are_not_lost():
    assert result("ReduceMin", [[1.0, 2], [3, 4]], [1]).tolist() == [[1], [3]]


def test_the_no_op_flag_counts():
    x = np.ones((2, 1))
    assert result("ReduceMin", x, keepdims=0, noop_with_empty_axes=1).shape == (2, 1)
    assert result("ReduceMin", x, keepdims=0, noop_with_empty_axes=0).shape == ()
    assert result("ReduceMin", x, noop_with_empty_axes=0).shape == (1, 1)


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("source", SOURCES)
def test_axes_are_not_narrowed(opset, source):
    with pytest.raises(
        ValueError, match=r"node 'fold' \(ReduceMin\): axis 4294967296 is out of range"
    ):
        result("ReduceMin", [1.0, 2], [2**32], opset, source=source)


@pytest.mark.parametrize("opset", [7, 19])
def test_opsets_outside_the_usual_range(opset):
    assert result("ReduceMin", [[1.0, 2], [3, 4]], [0], opset).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("op_type", "x", "y"),
    [("ReduceSumSquare", -3.0, 9), ("ReduceL1", -3.0, 3), ("ReduceLogSum", 1.0, 0)],
)
def test_the_no_op_flag_keeps_the_element_wise_steps(op_type, x, y):
    assert result(op_type, [x], noop_with_empty_axes=1).tolist() == [y]


def test_integer_identities():
    assert result("ReduceMax", np.int32([])).tolist() == [-(2**31)]
    assert result("ReduceMin", np.uint8([])).tolist() == [255]


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.float32([-np.inf, -np.inf]), -np.inf),
        (np.float32([np.inf, 1]), np.inf),
        (np.int32([5, 4, 4, 4, 4, 4, 4]), 6),
        (np.float32(-3), -3),
    ],
)
def test_logsumexp_corners(x, y):
    assert result("ReduceLogSumExp", x, keepdims=0) == y


@pytest.mark.parametrize(("opset", "each"), [(1, 0.25), (11, 0.25), (13, 0.5)])
def test_softmax_flattens_before_opset_13(opset, each):
    model = parse("(float[1,2,2] x) => (y) { y = Softmax<axis = 1>(x) }", opset)
    assert (load(model).run({"x": np.zeros((1, 2, 2), np.float32)})["y"] == each).all()


def test_l1_normalization_takes_magnitudes():
    model = load(parse("(float[2] x) => (y) { y = LpNormalization<p = 1>(x) }"))
    assert model.run({"x": np.float32([-1, 3])})["y"].tolist() == [-0.25, 0.75]
    assert model.run({"x": np.float32([0, 0])})["y"].tolist() == [0, 0]
