"""The runtime falls back to its own kernels without a word, so each test says what Tenfold took."""

import concurrent.futures
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import exact
import tenfold
from onnx_tools import (
    EXPORTS,
    REDUCE_OPS,
    as_array,
    assert_close,
    axes_are_input,
    build,
    load,
    newest_runtime_opset,
    node_cases,
    parse,
    random_inputs,
    session,
)
from random_graphs import RandomGraph

CONSTANTS = """<int64[1] a1 = {1}, int64[1] last = {-1}, float two = {2}, float eps = {0.01},
    float[4] w = {1, 2, 3, 4}>"""
NORM = """m = ReduceMean(t, last)  d = Sub(t, m)  q = Pow(d, two)  v = ReduceMean(q, last)
    u = Add(v, eps)  r = Sqrt(u)  z = Div(d, r)"""


def plugged(model, options=None):
    return tenfold.ort.session(
        model.SerializeToString() if isinstance(model, onnx.ModelProto) else model, options
    )


def taken(plugin):
    return sorted(
        " ".join(sorted(node.op_type for node in group)) for group in tenfold.ort.placement(plugin)
    )


def assert_agrees(plugin, stock, inputs):
    for got, expected in zip(plugin.run(None, inputs), stock.run(None, inputs), strict=True):
        assert_close(got, expected)


def spell_out_log1p(graph):
    """Some expanded cases have it, and it is newer than the runtime."""
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Log1p":
            x, y = node.input[0], node.output[0]
            node.op_type, node.input[0] = "Log", f"{y}+"
            graph.node.insert(place, helper.make_node("Add", [x, f"{y}1"], [f"{y}+"]))
            graph.node.insert(place, helper.make_node("CastLike", [f"{y}f", x], [f"{y}1"]))
            graph.node.insert(place, helper.make_node("Constant", [], [f"{y}f"], value_float=1.0))


def test_onnx_backend_cases():
    cases = [
        case
        for name, case in node_cases().items()
        if re.match("test_(reduce|argmax|argmin)_", name)
    ]
    assert len(cases) >= 163
    for case in cases:
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        # No Reduce op has changed its meaning in the opsets that the runtime does not know yet.
        model.opset_import[0].version = min(model.opset_import[0].version, newest_runtime_opset())
        model.ir_version = min(model.ir_version, 10)
        spell_out_log1p(model.graph)
        plugin = plugged(model)
        reductions = [
            node for node in model.graph.node if node.op_type.startswith(("Reduce", "Arg"))
        ]
        assert len(re.findall("Reduce|Arg", " ".join(taken(plugin)))) == len(reductions) > 0, (
            case.name
        )
        for inputs, (expected,) in case.data_sets:
            (got,) = plugin.run(
                None,
                {port.name: as_array(x) for port, x in zip(model.graph.input, inputs, strict=True)},
            )
            np.testing.assert_allclose(
                got, as_array(expected), case.rtol, case.atol, err_msg=case.name, strict=True
            )


@pytest.mark.parametrize("op_type", [*REDUCE_OPS, "ArgMin", "ArgMax"])
def test_every_opset_and_dtype(op_type):
    for opset in (7, 11, 12, 13, 18, 20, newest_runtime_opset()):
        for name in onnx.defs.get_schema(op_type, opset).type_constraints[0].allowed_type_strs:
            code = getattr(onnx.TensorProto, name[7:-1].upper())
            as_input = op_type in REDUCE_OPS and axes_are_input(op_type, opset)
            axes = {} if as_input else {"axes": [1]} if op_type in REDUCE_OPS else {"axis": 1}
            # NumPy has no bfloat16 that the runtime takes, so casts stand on both sides.
            nodes = [
                helper.make_node("Cast", ["x"], ["t"], to=code),
                helper.make_node(op_type, ["t", "axes"][: 1 + as_input], ["r"], **axes),
                helper.make_node("Cast", ["r"], ["y"], to=onnx.TensorProto.DOUBLE),
            ]
            ports = {"x": (np.float32, ["n", "m"])} | (
                {"axes": (np.int64, [1])} if as_input else {}
            )
            plugin = plugged(build(nodes, ports, opset=opset))
            assert taken(plugin) == [op_type]
            dtype = helper.tensor_dtype_to_np_dtype(code)
            for shape in ((2, 3), (5, 2)):
                x = np.random.default_rng(0).integers(1, 4, shape).astype(np.float32)
                (y,) = plugin.run(None, {"x": x} | ({"axes": np.array([-1])} if as_input else {}))
                result = y.astype(dtype if op_type in REDUCE_OPS else np.int64)
                exact.check(REDUCE_OPS.get(op_type, op_type.lower()), x.astype(dtype), [1], result)


@pytest.mark.parametrize(
    ("op_type", "x", "y"),
    [
        ("ReduceMax", np.float32([1, np.nan, 2]), np.nan),
        ("ReduceMax", np.int64([1, 3000000000, 2, 3]), 3000000000),
        ("ReduceMean", np.int32([2147483647] * 2), 2147483647),
        ("ReduceLogSumExp", np.float32([-np.inf, -np.inf]), -np.inf),
        ("ReduceSum", np.broadcast_to(np.float32(1), (20_000_000, 2)), 20_000_000),
    ],
)
def test_what_the_stock_runtime_has_got_wrong(op_type, x, y):
    plugin = plugged(
        build([helper.make_node(op_type, ["x", "a"], ["y"])], {"x": x}, constants={"a": [0]})
    )
    assert taken(plugin) == [op_type]
    np.testing.assert_array_equal(plugin.run(None, {"x": np.ascontiguousarray(x)})[0], y)


#: How many nodes each of Tenfold's calls stands for, at opsets 13 and 18.
GROUPS = {
    "convnext_grn": ([1, 1],) * 2,
    "convnext_ln": ([9],) * 2,
    "instnorm_var": ([7],) * 2,
    "layernorm_manual": ([9], []),
    "logsumexp_manual": ([7],) * 2,
    "meanpool_l2": ([4, 7],) * 2,
    "pairwise": ([1, 3],) * 2,
    "rmsnorm": ([6],) * 2,
    "rmsnorm_f16": ([8],) * 2,
    "se_chained": ([1, 1],) * 2,
    "se_mean": ([1],) * 2,
    "se_pool": ([],) * 2,
    "softmax_manual": ([5],) * 2,
    "yolo_post": ([2],) * 2,
}


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_exports(path):
    name, opset = path.stem.split("_opset")
    plugin = plugged(path)
    assert sorted(map(len, tenfold.ort.placement(plugin))) == GROUPS[name][opset == "18"]
    for extent in (1, 7):
        assert_agrees(
            plugin, session(path, optimized=True), random_inputs(tenfold.load(path), extent)
        )


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        ("t = Abs(x)  y = ReduceMean(t, a1)", ["Abs ReduceMean"]),
        ("t = Mul(x, w)  y = ReduceSum<keepdims = 0>(t, last)", ["Mul ReduceSum"]),
        ("d = Sub(w, x)  t = Mul(d, d)  y = ReduceMean(t)", ["Mul ReduceMean Sub"]),
        ("t = Pow(x, two)  s = ReduceSum(t, a1)  y = Sqrt(s)", ["Pow ReduceSum Sqrt"]),
        ("n = ReduceL2(x, a1)  f = Max(n, eps)  y = Div(x, f)", ["Div Max ReduceL2"]),
        (
            "v = ReduceMin(x, a1)  i = ArgMin<axis = 1>(x)  c = Cast<to = 1>(i)  y = Add(v, c)",
            ["ArgMin ReduceMin"],
        ),
        ("t = Abs(x)  s = ReduceSum(t, a1)  y = Add(t, s)", ["ReduceSum"]),
        ("s = Shape(x)  p = ReduceProd(s)  c = Cast<to = 1>(p)  y = Div(x, c)", []),
        (f"t = Add(x, x)  {NORM}  g = Mul(z, w)  y = Add(g, w)", []),
        ("p = GlobalMaxPool(x)  y = Neg(p)", []),
    ],
)
def test_what_is_taken_and_what_is_left(body, groups):
    model = parse(f"(float[n, 3, 4] x) => (y) {CONSTANTS} {{ {body} }}")
    plugin = plugged(model)
    assert taken(plugin) == groups
    assert_agrees(plugin, session(model), random_inputs(load(model)))


def test_subgraphs():
    model = parse(f"""(float[n, 4] x, bool c) => (y) {CONSTANTS} {{ y = If(c) <
        then_branch = a () => (float[?, ?] p) {{ p = ReduceSum(x, a1) }},
        else_branch = b () => (float[?, ?] p) {{ p = ReduceMax(x, a1) }}> }}""")
    plugin = plugged(model)
    assert taken(plugin) == (
        [] if onnxruntime.__version__.startswith("1.24.") else ["ReduceMax", "ReduceSum"]
    )
    for condition in (True, False):
        assert_agrees(
            plugin, session(model), random_inputs(load(model)) | {"c": np.array(condition)}
        )


def test_random_graphs():
    groups = 0
    for seed in range(400):
        graph = RandomGraph(seed, newest_runtime_opset())
        # The runtime's own optimizer gets one of these graphs wrong.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        plugin = plugged(graph.model(), options)
        groups += len(taken(plugin))
        for got, name in zip(plugin.run(None, graph.inputs), graph.outputs, strict=True):
            assert_close(got, graph.values[name])
    assert groups > 1000


def test_concurrent_runs_over_more_shapes_than_are_cached_start_no_pool():
    def own_threads():
        return sum(
            path.read_text() == "tenfold\n" for path in Path("/proc/self/task").glob("*/comm")
        )

    before = own_threads()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    options.log_severity_level = 3
    path = next(path for path in EXPORTS if path.name.startswith("convnext_ln"))
    plugged(path, options)
    plugin, stock = plugged(path, options), session(path)
    assert len(taken(plugin)) == 1
    batches = [random_inputs(tenfold.load(path), 1 + 13 * (i % 20)) for i in range(60)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda inputs: assert_agrees(plugin, stock, inputs), batches))
    assert own_threads() == before


def test_a_fault_is_an_error_that_names_the_node():
    plugin = plugged(parse("(float[2] x, int64[1] a) => (y) { [total] y = ReduceSum(x, a) }"))
    assert tenfold.ort.placement(plugin) == [[("total", "ReduceSum")]]
    with pytest.raises(
        Exception, match=r"Tenfold: node 'total' \(ReduceSum\): axis 5 is out of range"
    ):
        plugin.run(None, {"x": np.ones(2, np.float32), "a": np.array([5])})


def test_a_build_without_the_plugin_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setattr(tenfold._core, "__file__", str(tmp_path / "_core.so"))
    with pytest.raises(ImportError, match="tenfold info"):
        tenfold.ort.session(EXPORTS[0])


def test_float16_keeps_the_range_that_the_runtime_gives_it():
    model = parse(
        "(float16[2] x, float16[2] z) => (y){ d = Sub(x, z)  s = ReduceSumSquare(d)  y = Sqrt(s) }"
    )
    plugin = plugged(model)
    assert taken(plugin) == []
    assert plugin.run(None, {"x": np.float16([300, 400]), "z": np.float16([0, 0])}) == [500]


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean"])
@pytest.mark.parametrize(
    ("x", "mask"), [("n, 5, 4", "n, 5, 1"), ("5, 1", "n, 5, 4"), ("n, 5, 4", "4")]
)
def test_a_sum_of_what_a_where_keeps(op, x, mask):
    def model(hidden):
        return parse(
            f"""(float[{x}] x, bool[{mask}] m) => (float[n, 1, 4] y)
            <int64[1] axes = {{1}}, float hidden = {{{hidden}}}>
            {{ t = Where(m, x, hidden)  y = {op}(t, axes) }}"""
        )

    plugin, random = plugged(model(0)), np.random.default_rng(0)
    assert (taken(plugin), taken(plugged(model(1)))) == ([f"{op} Where"], [op])
    for n in (3, 1):
        shapes = ([int(e) for e in each.replace("n", str(n)).split(",")] for each in (x, mask))
        values, kept = random.random(next(shapes), np.float32), random.random(next(shapes)) < 0.6
        values.flat[:2] = np.nan
        assert_agrees(plugin, session(model(0)), {"x": values, "m": kept})
