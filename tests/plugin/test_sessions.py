"""Sessions that are saved, large or odd, the reasons for what is left, and `compare`."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from test_plugin import CONSTANTS, assert_agrees, plugged, taken

import tenfold
from onnx_tools import EXPORTS, build, info, load, parse, random_inputs, session

SOFTMAX = next(path for path in EXPORTS if path.stem == "softmax_manual_opset18")
INPUTS = random_inputs(tenfold.load(SOFTMAX))


def quiet_options():
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return options


@pytest.mark.parametrize("suffix", [".onnx", ".ort"])
def test_a_session_can_be_saved(suffix, tmp_path):
    options = quiet_options()
    options.optimized_model_filepath = saved = str(tmp_path / f"saved{suffix}")
    assert taken(plugged(SOFTMAX, options)) == ["ReduceMax", "ReduceSum"]
    assert_agrees(plugged(saved), session(SOFTMAX), INPUTS)
    assert_agrees(session(saved), session(SOFTMAX), INPUTS)
    options.optimized_model_filepath = ""
    assert taken(plugged(SOFTMAX, options)) == ["Div Exp ReduceMax ReduceSum Sub"]


def test_placement_in_the_runtimes_own_format(tmp_path):
    options = quiet_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = saved = str(tmp_path / "stock.ort")
    onnxruntime.InferenceSession(SOFTMAX, options)
    plugin = plugged(saved)
    assert taken(plugin) == ["Div Exp ReduceMax ReduceSum Sub"]
    assert_agrees(plugin, session(SOFTMAX), INPUTS)


def test_a_context_model_can_be_asked_for(tmp_path):
    options = quiet_options()
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", str(tmp_path / "context.onnx"))
    plugin = plugged(SOFTMAX, options)
    assert taken(plugin) == ["ReduceMax", "ReduceSum"]
    assert_agrees(plugin, session(SOFTMAX), INPUTS)


def test_patterns_past_the_limit_are_taken_node_by_node():
    steps = (
        f"a{i} = Abs(x{i})  s{i} = ReduceMean(a{i})  x{i + 1} = Sub(x{i}, s{i})" for i in range(130)
    )
    model = parse(f"(float[n] x0) => (x130) {{ {' '.join(steps)} }}")
    plugin = plugged(model)
    assert taken(plugin) == ["Abs ReduceMean"] * 128 + ["ReduceMean"] * 2
    assert_agrees(plugin, session(model), random_inputs(load(model)))


@pytest.mark.parametrize("shape", ["0, 0", "n, m"])
def test_no_indices_of_nothing(shape):
    model = parse(f"(float[{shape}] x) => (y) {{ y = ArgMax<axis = 1>(x) }}")
    assert_agrees(plugged(model), session(model), {"x": np.zeros((0, 0), np.float32)})


@pytest.mark.parametrize("rank", [1, 2, 4])
@pytest.mark.parametrize(
    "body",
    [
        "y = ReduceSum(t, two)",
        "a = Abs(t)  y = ReduceSum(a, last)",
        "a = Abs(t)  y = ReduceMean(a)",
    ],
)
def test_a_stale_rank(rank, body):
    model = parse(f"""(float[n] x, int64[k] shape) => (y, z)
        <int64[1] two = {{2}}, int64[1] last = {{-1}}>
        {{ t = Reshape(x, shape)  {body}  z = ReduceMax(x) }}""")
    model.graph.value_info.append(info("t", np.float32, [None] * rank))
    inputs = {"x": np.arange(24, dtype=np.float32), "shape": np.array([2, 3, 4])}
    try:
        stock = session(model)
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
        with pytest.raises(onnxruntime.capi.onnxruntime_pybind11_state.Fail):
            plugged(model)
        return
    plugin = plugged(model)
    assert "ReduceMax" in taken(plugin)
    assert_agrees(plugin, stock, inputs)


def test_a_node_that_can_never_run_leaves_the_others_to_be_taken():
    model = parse("""(float[2, 3] x) => (y, z) <int64[1] far = {4}> {
        s = Shape(x)  r = Size(s)  axes = Add(far, r)
        y = ReduceSum(x, axes)  z = ReduceMax(x) }""")
    options = quiet_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    assert "ReduceMax" in taken(plugged(model, options))


@pytest.mark.parametrize("opset", [9, 11, 18])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_top_k_and_cumsum(opset, dtype):
    x = np.random.default_rng(0).integers(0, 9, (5, 40)).astype(dtype if opset > 9 else np.float32)
    if opset == 9:
        nodes = [
            helper.make_node("TopK", ["x"], ["v", "i"], k=3),
            helper.make_node("Neg", ["v"], ["y"]),
        ]
    else:
        nodes = [
            helper.make_node("TopK", ["x", "k"], ["v", "i"], axis=0, largest=0),
            helper.make_node("CumSum", ["v", "last"], ["y"], reverse=1, exclusive=1),
        ]
    model = build(nodes, {"x": x}, ["y", "i"], {"k": [3], "last": -1} if opset > 9 else {}, opset)
    plugin = plugged(model)
    assert taken(plugin) == ["CumSum", "TopK"][opset == 9 :]
    assert_agrees(plugin, session(model), {"x": x})


@pytest.mark.parametrize(
    ("body", "op_types", "reason"),
    [
        ("y = Softmax(x)", ["Softmax"], "fused kernel"),
        ("y = GlobalMaxPool(x)", ["GlobalMaxPool"], "convolutions' layout"),
        ("y = CumSum(x, a1)", ["CumSum"], "the last"),
        ("s = Shape(x)  y = ReduceProd(s)", ["ReduceProd"], "on a shape"),
        ("h = Cast<to = 10>(x)  e = Exp(h)  y = ReduceSum(e)", ["ReduceSum"], "float16"),
        ("y = ReduceSum(x)", [], ""),
    ],
)
def test_each_reduction_that_is_left_has_a_reason(body, op_types, reason):
    left = tenfold.ort.declined(
        plugged(parse(f"(float[n, 3, 4] x) => (y) {CONSTANTS} {{ {body} }}"))
    )
    assert [each.op_type for each in left] == op_types
    assert all(reason in each.reason for each in left)


def test_compare(tmp_path):
    found = tenfold.compare(SOFTMAX, {"x": np.ones((4, 1000), np.float32)}, threads=1, seconds=0.02)
    assert (found.differences, found.input_shapes) == ({}, {"x": (4, 1000)})
    assert found.reduction_share == 1
    assert "Tenfold runs 5 nodes, in 1 calls." in str(found)
    onnx.save(parse("(float[n, m] x) => (y) { y = ReduceMax(x) }"), tmp_path / "max.onnx")
    assert tenfold.compare(tmp_path / "max.onnx", seconds=0.02).input_shapes == {"x": (1, 128)}
    product = load(parse("(float[n, k] x, float[k, 8] z) => (y) { y = MatMul(x, z) }"))
    assert tenfold.compare(product, seconds=0.02).input_shapes == {"x": (1, 128), "z": (128, 8)}
    with pytest.raises(ValueError, match="no input 'z', only x"):
        tenfold.compare(SOFTMAX, {"z": 1})
