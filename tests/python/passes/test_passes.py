"""What each pass rewrites, and the near misses that it must leave."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper

import exact
import tenfold
from onnx_tools import REDUCE_OPS, assert_close, build, load, parse, random_inputs, session

CONSTANTS = """<int64[1] a0 = {0}, int64[1] a1 = {1}, int64[1] a2 = {2}, int64[1] a3 = {3},
    int64[1] last = {-1}, int64[2] a23 = {2, 3}, int64[2] a12 = {1, 2}, int64[3] wide = {2, 3, 4},
    float one = {1}, float two = {2}, float four = {4}, float quarter = {0.25}, float eps = {0.001},
    float[4] w = {1, 2, 3, 4}, float[3, 1] column = {1, 2, 3}, float[2, 2] table = {1, 2, 3, 4},
    float[1, 1, 1, 1] deep_two = {2}, float[8, 8, 1, 1] kernel = {ONES}>""".replace(
    "ONES", ",".join("1" * 64)
)
CUBE, SQUARE, IMAGE = "float[n, 3, 4]", "float[4, 4]", "float[n, 8, 5, 5]"
SHIFTED = "m = ReduceMax(x, last)  s = Sub(x, m)  e = Exp(s)  t = ReduceSum(e, last)"
SOFTMAX = f"{SHIFTED}  y = Div(e, t)"
ROOT = "q = Pow(d, two)  v = ReduceMean(q, last)  u = Add(v, eps)  r = Sqrt(u)"
CENTRED = f"m = ReduceMean(x, last)  d = Sub(x, m)  {ROOT}"
LAYER_NORM = f"{CENTRED}  z = Div(d, r)  g = Mul(w, z)  y = Add(g, w)"
RMS_NORM = f"d = Neg(x)  {ROOT}  i = Div(one, r)  z = Mul(d, i)  y = Mul(z, w)"
OLD_SOFTMAX = "e = Exp(x)  t = ReduceSum<axes = AXES>(e)  y = Div(e, t)"
SUMS = "t = ReduceSum(x, last)  y = ReduceSum(t, a1)"


def optimized(passes, x, body, opset=23, outputs="y"):
    """The ops that are left, once both runtimes have agreed on the two models."""
    before = load(parse(f"({x} x) => ({outputs}) {CONSTANTS} {{ {body} }}", opset))
    after = before.optimize(passes=passes, check=True)
    if "Conv" not in body:
        inputs = random_inputs(before)
        reread = tenfold.Model.from_bytes(after.to_bytes())
        for model in (after, reread):
            for got, expected in zip(
                model.run(inputs).values(), before.run(inputs).values(), strict=True
            ):
                assert_close(got, expected)
    if after.to_bytes() == before.to_bytes():
        return "unchanged"
    return " ".join(node.op_type for node in onnx.load_from_string(after.to_bytes()).graph.node)


@pytest.mark.parametrize(
    ("passes", "x", "body", "left"),
    [
        ("unit_axes", "float[2, 1]", "y = ReduceSum<keepdims = 0>(x, last)", "Squeeze"),
        ("unit_axes", "float[2, 1]", "t = ReduceMax(x, a1)  y = Neg(t)", "Neg"),
        ("unit_axes", "float[2, 1]", "y = ReduceMean(x, a1)", "Identity"),
        ("unit_axes", "float[1, 1]", "y = ReduceL2<keepdims = 0>(x)", "Abs Squeeze"),
        ("unit_axes", "float", "y = ReduceL1(x)", "Abs"),
        ("unit_axes", CUBE, "y = ReduceSumSquare<noop_with_empty_axes = 1>(x)", "Mul"),
        ("unit_axes", "float[n, 1]", "y = ReduceLogSum(x, a1)", "Log"),
        ("unit_axes", "float[n, 1]", "y = ReduceLogSumExp(x, a1)", "Identity"),
        (
            "unit_axes",
            "float[n, 1]",
            "y = ArgMax<axis = 1, keepdims = 0>(x)",
            "Shape ConstantOfShape Squeeze",
        ),
        ("unit_axes", "float[1, 1, 1]", "y = GlobalMaxPool(x)", "Identity"),
        ("merge", CUBE, SUMS, "ReduceSum"),
        (
            "merge",
            "int32[n, 3, 4]",
            SUMS.replace("ReduceSum(x", "ReduceSumSquare(x"),
            "ReduceSumSquare",
        ),
        (
            "merge",
            CUBE,
            "t = ReduceL2<keepdims = 0>(x, last)  y = ReduceL2(t, last)",
            "ReduceL2 Squeeze",
        ),
        (
            "merge_any",
            CUBE,
            "t = ReduceMean<keepdims = 0>(x, a0)  y = ReduceMean<keepdims = 0>(t, a1)",
            "ReduceMean",
        ),
        (
            "keepdims",
            CUBE,
            "t = ReduceSum<keepdims = 0>(x, a12)  u = Unsqueeze(t, a1)  y = Unsqueeze(u, a2)",
            "ReduceSum",
        ),
        ("keepdims", CUBE, "t = ArgMin<axis = 1>(x)  y = Squeeze(t, a1)", "ArgMin"),
        ("keepdims", CUBE, "t = ReduceMax(x, a12)  y = Reshape(t, last)", "ReduceMax"),
        (
            "transpose",
            CUBE,
            "t = Transpose<perm = [0, 2, 1]>(x)  y = ReduceMax<keepdims = 0>(t, a2)",
            "ReduceMax",
        ),
        (
            "transpose",
            CUBE,
            "t = Transpose(x)  y = ArgMax<axis = 1, keepdims = 0>(t)",
            "ArgMax Transpose",
        ),
        ("l1", CUBE, "t = Abs(x)  y = ReduceSum(t, a1)", "ReduceL1"),
        ("l2", CUBE, "t = Pow(x, two)  u = ReduceSum(t, a1)  y = Sqrt(u)", "ReduceL2"),
        ("sum_square", CUBE, "t = Mul(x, x)  y = ReduceSum(t)", "ReduceSumSquare"),
        ("log_sum", CUBE, "a = Abs(x)  t = ReduceSum(a, a1)  y = Log(t)", "Abs ReduceLogSum"),
        ("logsumexp", CUBE, f"{SHIFTED}  l = Log(t)  y = Add(m, l)", "ReduceLogSumExp"),
        ("mean", CUBE, "t = ReduceSum(x, last)  y = Div(t, four)", "ReduceMean"),
        ("mean", CUBE, "t = ReduceSum(x, last)  y = Mul(quarter, t)", "ReduceMean"),
        ("softmax", CUBE, SOFTMAX, "Softmax"),
        ("softmax", CUBE, f"{SHIFTED}  l = Log(t)  y = Sub(s, l)", "LogSoftmax"),
        ("softmax_any", CUBE, SOFTMAX.replace("last", "a1"), "Softmax"),
        ("layer_norm", CUBE, LAYER_NORM, "LayerNormalization"),
        (
            "layer_norm",
            CUBE,
            LAYER_NORM.replace("Mul(w", "Mul(column"),
            "LayerNormalization Mul Add",
        ),
        ("rms_norm", CUBE, RMS_NORM, "Neg RMSNormalization"),
        (
            "average_pool",
            IMAGE,
            "c = Conv(x, kernel)  r = Relu(c)  y = ReduceMean(r, a23)",
            "Conv Relu GlobalAveragePool",
        ),
        (
            "average_pool_any",
            IMAGE,
            "y = ReduceMean<keepdims = 0>(x, a23)",
            "GlobalAveragePool Squeeze",
        ),
        ("max_pool", IMAGE, "y = ReduceMax(x, a23)", "GlobalMaxPool"),
        (
            "expand",
            "float[3, 1]",
            "e = Expand(x, wide)  y = ReduceSum(e, a12)",
            "Unsqueeze ReduceSum Mul Expand",
        ),
        ("expand", "float[2, 3, 1]", "e = Expand(x, wide)  y = ReduceMax(e, a12)", "ReduceMax"),
        ("constants", "float[2]", "t = ReduceL1(table, a0)  y = Add(x, t)", "Add"),
        (
            "share",
            CUBE,
            "t = ReduceSum(x, a2)  u = ReduceSum(x, last)  y = Add(t, u)",
            "ReduceSum Add",
        ),
    ],
)
def test_rewrites(passes, x, body, left):
    assert optimized(passes, x, body) == left


@pytest.mark.parametrize(
    ("passes", "x", "body"),
    [
        ("unit_axes", "float[2, n]", "y = ReduceSum(x, a1)"),
        ("unit_axes", "float[2, 1]", "y = ReduceSum(x)"),
        ("unit_axes", "int32[2, 1]", "y = ReduceL2(x, a1)"),
        ("unit_axes", "int32[2, 1]", "y = ReduceLogSumExp(x, a1)"),
        ("merge_any", CUBE, SUMS.replace("Sum", "SumSquare")),
        ("merge_any", CUBE, SUMS.replace("y = ReduceSum", "y = ReduceL1")),
        ("merge_any", CUBE, "t = ReduceMax(x, last)  y = ReduceMin(t, a1)"),
        ("merge_any", "int32[n, 3, 4]", SUMS.replace("Sum", "Mean")),
        ("merge_any", "int64[n, 3, 4]", SUMS.replace("Sum", "L2")),
        ("merge_any", CUBE, "t = ReduceSum(x, last)  u = ReduceSum(t, a1)  y = Add(t, u)"),
        ("merge", CUBE, "t = ReduceSum(x, last)  y = ReduceSum(t, a0)"),
        ("keepdims", SQUARE, "t = ReduceSum<keepdims = 0>(x, a1)  y = Unsqueeze(t, a0)"),
        ("keepdims", CUBE, "t = ReduceSum(x, a12)  y = Squeeze(t, a1)"),
        ("keepdims", IMAGE, "t = GlobalAveragePool(x)  y = Flatten(t)"),
        ("transpose", CUBE, "t = Transpose(x)  u = ReduceSum(t, a1)  y = Add(t, u)"),
        ("l1", CUBE, "t = Abs(x)  y = ReduceMean(t, a1)"),
        ("l2", CUBE, "t = Pow(x, four)  u = ReduceSum(t, a1)  y = Sqrt(u)"),
        ("sum_square", CUBE, "n = Neg(x)  t = Mul(x, n)  y = ReduceSum(t)"),
        ("sum_square", CUBE, "t = Pow(x, deep_two)  y = ReduceSum(t, a1)"),
        ("log_sum", CUBE, "a = Abs(x)  t = ReduceMean(a, a1)  y = Log(t)"),
        ("logsumexp", CUBE, "e = Exp(x)  t = ReduceMean(e, a1)  y = Log(t)"),
        ("mean", CUBE, "t = ReduceSum(x, a1)  y = Div(t, four)"),
        ("mean", CUBE, "t = ReduceSum(x, a0)  y = Div(t, four)"),
        ("mean", CUBE, "t = ReduceSum(x, last)  y = Div(four, t)"),
        ("softmax_any", SQUARE, SOFTMAX.replace("ReduceSum", "ReduceSum<keepdims = 0>")),
        ("softmax_any", CUBE, SOFTMAX.replace("last", "a12")),
        ("softmax", CUBE, SOFTMAX.replace("last", "a1")),
        (
            "layer_norm",
            SQUARE,
            LAYER_NORM.replace("m = ReduceMean", "m = ReduceMean<keepdims = 0>"),
        ),
        (
            "layer_norm",
            SQUARE,
            LAYER_NORM.replace("v = ReduceMean", "v = ReduceMean<keepdims = 0>"),
        ),
        ("layer_norm", CUBE, LAYER_NORM.replace("two", "four")),
        ("layer_norm", CUBE, LAYER_NORM.replace("last", "a1")),
        ("layer_norm", CUBE, LAYER_NORM.replace("(x, last)", "(x, a12)")),
        ("layer_norm", CUBE, LAYER_NORM.replace("Add(v, eps)", "Add(v, w)")),
        ("layer_norm", CUBE, LAYER_NORM.replace("Sub(x, m)", "Sub(m, x)")),
        (
            "layer_norm",
            "double[n, 4]",
            (
                "m = ReduceMean(x, last)  d = Sub(x, m)  q = Mul(d, d) "
                " v = ReduceMean(q, last)  r = Sqrt(v)  y = Div(d, r)"
            ),
        ),
        ("rms_norm", CUBE, RMS_NORM.replace("Div(one", "Div(two")),
        ("rms_norm", CUBE, RMS_NORM.replace("Mul(d, i)", "Mul(x, i)")),
        ("average_pool", IMAGE, "y = ReduceMean(x, a23)"),
        ("average_pool_any", IMAGE, "y = ReduceMean(x, a12)"),
        ("average_pool_any", CUBE, "y = ReduceMean(x, last)"),
        ("average_pool_any", IMAGE.replace("float", "double"), "y = ReduceMean(x, a23)"),
        ("average_pool_any", IMAGE, f"{CENTRED}  y = Div(d, r)".replace("last", "a23")),
        ("default", IMAGE, "c = Conv(x, kernel)  y = ReduceMax(c, a23)"),
        ("expand", "float[3, 1]", "e = Expand(x, wide)  y = ReduceProd(e, a2)"),
        (
            "expand",
            "float[3, 1]",
            "e = Expand(x, wide)  y = ArgMax<axis = 2, select_last_index = 1>(e)",
        ),
        ("expand", "float[n, 1]", "s = Shape<end = 1>(x)  e = Expand(x, s)  y = ReduceSum(e, a1)"),
        ("constants", "float[2, 2] table, float[2]", "t = ReduceL1(table, a0)  y = Add(x, t)"),
        (
            "share",
            SQUARE,
            "t = ReduceSum(x, a1)  u = ReduceSum<keepdims = 0>(x, a1)  y = Add(t, u)",
        ),
        ("share", SQUARE, "t = ArgMax(x)  u = ArgMax<select_last_index = 1>(x)  y = Add(t, u)"),
        ("all", "int64[1] a1, float[2, 1]", "y = ReduceSum(x, a1)"),
    ],
)
def test_near_misses(passes, x, body):
    assert optimized(passes, x, body) == "unchanged"


@pytest.mark.parametrize(
    ("body", "inner"),
    [
        (SUMS, "t"),
        (SOFTMAX, "e"),
        (SOFTMAX, "t"),
        (LAYER_NORM, "v"),
        (RMS_NORM, "r"),
        ("t = Abs(x)  y = ReduceSum(t)", "t"),
    ],
)
def test_an_inner_result_that_is_an_output_stops_the_rewrite(body, inner):
    assert optimized("all", CUBE, body, outputs=f"y, {inner}") == "unchanged"


@pytest.mark.parametrize(
    ("axes", "left"), [("[1]", "unchanged"), ("[2]", "Softmax"), ("[1, 2]", "Softmax")]
)
def test_softmax_before_opset_13(axes, left):
    assert optimized("all", CUBE, OLD_SOFTMAX.replace("AXES", axes), opset=11) == left


def test_an_op_waits_for_its_opset():
    assert optimized("all", CUBE, RMS_NORM, opset=22) == "unchanged"
    old = LAYER_NORM.replace("ReduceMean", "ReduceMean<axes = [-1]>").replace(", last", "")
    assert optimized("all", CUBE, old, opset=16) == "unchanged"
    assert optimized("all", CUBE, old, opset=17) == "LayerNormalization"


def test_float16_between_casts():
    body = f"d = Cast<to = 1>(x)  {ROOT}  z = Div(d, r)  h = Cast<to = 10>(z)  y = Mul(h, gain)"
    assert optimized("rms_norm", "float16[4] gain, float16[n, 4]", body) == "RMSNormalization"


def test_shapes_that_other_optimizers_got_wrong():
    model = load(
        parse(f"(float[2, 1] x) => (y) {CONSTANTS} {{ y = ReduceSum<keepdims = 0>(x, last) }}")
    ).optimize()
    assert session(model.to_bytes()).run(None, {"x": np.ones((2, 1), np.float32)})[0].shape == (2,)
    sums = "t = ReduceSum<keepdims = 0>(x, last)  y = ReduceSum<keepdims = 0>(t, last)"
    model = load(parse(f"(float[1, 256, 64, 16] x) => (y) {CONSTANTS} {{ {sums} }}")).optimize()
    (y,) = session(model.to_bytes()).run(None, {"x": np.ones((1, 256, 64, 16), np.float32)})
    assert (model.optimization.nodes_after, y.shape, y[0, 0]) == (1, (1, 256), 1024)


def loads(model):
    try:
        return session(model)
    except Exception:  # The runtime's errors have no base class of their own.
        return None


@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
def test_no_pass_writes_what_onnx_runtime_cannot_load(dtype):
    constants = {"one": np.int64([1]), "wide": np.int64([2, 3, 4])}
    for op_type, opset, shape in itertools.product(
        [*REDUCE_OPS, "ArgMax"], (7, 11, 13, 20), [(3, 1), (3, 4)]
    ):
        as_input = op_type != "ArgMax" and opset >= (13 if op_type == "ReduceSum" else 18)
        axes = {} if as_input else {"axis": 1} if op_type == "ArgMax" else {"axes": [1]}
        reduction = helper.make_node(
            op_type, ["t", "one"][: 1 + as_input], ["y"], keepdims=0, **axes
        )
        for first in (
            helper.make_node("Transpose", ["x"], ["t"], perm=[0, 1]),
            helper.make_node("Expand", ["x", "wide"], ["t"]),
        ):
            model = build(
                [first, reduction], {"x": (dtype, shape)}, constants=constants, opset=opset
            )
            written = load(model).optimize(passes="all").to_bytes()
            if written != model.SerializeToString() and loads(model):
                assert loads(written), (op_type, opset)


@pytest.mark.parametrize(
    "body", [SOFTMAX, f"{SHIFTED}  l = Log(t)  y = Sub(s, l)", LAYER_NORM, RMS_NORM]
)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_fused_ops_keep_nan_and_infinities(body, special):
    x = np.ones((1, 5, 4), np.float32)
    x[0, range(4), range(4)] = special
    model = load(parse(f"(float[n, 5, 4] x) => (y) {CONSTANTS} {{ {body} }}", 23))
    assert model.optimize(check=True, inputs={"x": x}).optimization.nodes_after <= 2


@pytest.mark.parametrize(
    ("passes", "text"),
    [
        ("constants", "() => (y) <int32[2] c = {2147483647, 5}> { y = ReduceSum(c) }"),
        (
            "expand",
            "(float16[1] x) => (y) <int64[1] n = {4096}>"
            "{ t = Expand(x, n)  y = ReduceSumSquare(t) }",
        ),
        (
            "layer_norm",
            f"(float[n, k] x, float[k] g) => (y) {CONSTANTS}"
            f"{{ {CENTRED}  z = Div(d, r)  y = Mul(z, g) }}",
        ),
    ],
)
def test_what_would_overflow_underflow_or_be_refused_is_left(passes, text):
    assert sum(load(parse(text)).optimize(passes=passes).optimization.rewrites.values()) == 0
