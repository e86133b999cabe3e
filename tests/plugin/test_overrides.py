"""A session's options may replace the constants that a pattern was matched on."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import tenfold
from onnx_tools import assert_close, parse

CONSTANTS = """<int64[1] axes = {2}, int64[1] again = {2}, float two = {2}, float eps = {0.01},
    float one = {1}, float[4] w = {1, 2, 3, 4}, double wide = {0.02}, int64[3] shape = {4, 4, 4}>"""
RMS = "q = Pow(x, two)  v = ReduceMean(q, axes)  u = Add(v, eps)  r = Sqrt(u)"
SOFTMAX = "m = ReduceMax(x, axes)  d = Sub(x, m)  e = Exp(d)  s = ReduceSum(e, again)"
X = np.random.default_rng(0).uniform(0.5, 2, (4, 4, 4)).astype(np.float32)


def session_of(model, replacements, plugin, method="add_initializer"):
    """Without `tenfold.ort.session`, as another host would make it."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # The runtime's own fusions take constants from the file, whatever the options say.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in replacements.values()]
    if method == "add_initializer":
        for name, value in zip(replacements, values, strict=True):
            options.add_initializer(name, value)
    else:
        options.add_external_initializers(list(replacements), values)
    if plugin:
        options.add_provider_for_devices(plugin, {})
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=0)
    session.replacements = values
    return session


@pytest.fixture(scope="module")
def devices():
    def registered():
        return [d for d in onnxruntime.get_ep_devices() if d.ep_name == tenfold.ort.PROVIDER]

    if not registered():
        library = tenfold.ort.library_path()
        onnxruntime.register_execution_provider_library(tenfold.ort.PROVIDER, library)
    return registered()


def check(model, replacements, devices, group_size, x=X, **options):
    plugin = session_of(model, replacements, devices, **options)
    assert max(map(len, tenfold.ort.placement(plugin))) == group_size
    (expected,) = session_of(model, replacements, None, **options).run(None, {"x": x})
    assert_close(plugin.run(None, {"x": x})[0], expected)
    return expected


@pytest.mark.parametrize(
    ("body", "group_size", "name", "value"),
    [
        (f"{RMS}  y = Div(x, r)", 5, "eps", np.array(3, "f4")),
        (f"{RMS}  y = Div(x, r)", 5, "two", np.array(3, "f4")),
        (f"{RMS}  y = Div(x, r)", 5, "axes", np.array([1])),
        (f"{RMS}  i = Div(one, r)  y = Mul(x, i)", 6, "one", np.array(5, "f4")),
        (f"{RMS}  z = Div(x, r)  y = Mul(z, w)", 6, "w", np.float32([4, 3, 2, 1])),
        (
            f"c = Cast<to = 1>(wide)  {RMS.replace('eps', 'c')}  y = Div(x, r)",
            5,
            "wide",
            np.array(3.0),
        ),
        (f"{SOFTMAX}  y = Div(e, s)", 5, "axes", np.array([0])),
        (f"{SOFTMAX}  y = Div(e, s)", 5, "again", np.array([0])),
        (f"{SOFTMAX}  l = Log(s)  y = Add(l, m)", 6, "again", np.array([1])),
        ("n = ReduceL2(x, axes)  f = Max(n, eps)  y = Div(x, f)", 3, "eps", np.array(9, "f4")),
        ("q = Pow(x, two)  s = ReduceSum(q, axes)  y = Sqrt(s)", 3, "two", np.array(1, "f4")),
        ("t = Abs(x)  y = ReduceMean(t, axes)", 2, "axes", np.array([0])),
        ("t = Abs(x)  y = ReduceMean(t, axes)", 2, "axes", np.array([0, 1])),
        (
            "t = Reshape(x, shape)  a = Abs(t)  y = ReduceSum(a, axes)",
            2,
            "shape",
            np.array([2, 4, 8]),
        ),
        (
            "v = ReduceMax(x, axes)  i = ArgMax<axis = 2>(x)  c = Cast<to = 1>(i)  y = Add(v, c)",
            2,
            "axes",
            np.array([1]),
        ),
        ("y = ReduceSum(x, axes)", 1, "axes", np.array([0])),
        ("y = ReduceSum(x, axes)", 1, "axes", np.zeros(0, np.int64)),
    ],
)
def test_a_replaced_constant_gives_the_stock_answer(devices, body, group_size, name, value):
    model = parse(f"(float[a, b, 4] x) => (y) {CONSTANTS} {{ {body} }}")
    replaced = check(model, {name: value}, devices, group_size)
    own = check(model, {}, devices, group_size)
    assert replaced.shape != own.shape or not np.allclose(replaced, own)


def test_a_replaced_external_constant(devices):
    model = parse(f"(float[a, b, c] x) => (y) {CONSTANTS} {{ {RMS}  y = Div(x, r) }}")
    eps = next(tensor for tensor in model.graph.initializer if tensor.name == "eps")
    eps.CopyFrom(numpy_helper.from_array(np.array(0.01, "f4"), "eps"))
    onnx.external_data_helper.set_external_data(eps, "absent.bin")
    eps.ClearField("raw_data")
    got = check(model, {"eps": np.array(3, "f4")}, devices, 5, method="add_external_initializers")
    assert_close(got, X / np.sqrt((X * X).mean(2, keepdims=True) + 3))


def test_float16_keeps_its_range_when_a_constant_is_replaced(devices):
    model = parse("""(float16[n, 2] x) => (y) <int64[1] axes = {0}>
        { q = Mul(x, x)  s = ReduceSum(q, axes)  y = Sqrt(s) }""")
    assert check(model, {"axes": np.array([1])}, devices, 3, np.float16([[300, 400]])) == 500
