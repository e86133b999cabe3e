"""Where the runtime gives one answer to a corner case, the plugin gives the same."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import tenfold
from onnx_tools import REDUCE_OPS, build, parse, session

FLOATS = [np.float16, np.float32, np.float64]

pytestmark = pytest.mark.skipif(
    onnxruntime.__version__.startswith("1.24."), reason="that release has other conventions"
)


def plugged(model, options=None):
    plugin = tenfold.ort.session(model.SerializeToString(), options)
    assert len(tenfold.ort.placement(plugin)) == 1
    return plugin


def assert_same(plugin, stock, inputs):
    for got, expected in zip(plugin.run(None, inputs), stock.run(None, inputs), strict=True):
        np.testing.assert_array_equal(got, expected, str(inputs), strict=True)


def reduction(op_type, dtype):
    ports = {"x": (dtype, ["n", "m"]), "axes": (np.int64, [1])}
    return build([helper.make_node(op_type, ["x", "axes"], ["y"])], ports)


def as_rows_and_as_columns(values, dtype):
    rows = np.tile(np.array(values, dtype), (19, 1))
    return [{"x": rows, "axes": np.int64([1])}, {"x": rows.T.copy(), "axes": np.int64([0])}]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_ranks_nan_above_every_number(dtype, largest):
    x = np.array([[3, np.inf, np.nan, 3], [np.nan, -np.inf, 0, np.nan]], dtype)
    node = helper.make_node("TopK", ["x", "k"], ["v", "i"], largest=largest)
    model = build([node], {"x": x, "k": (np.int64, [1])}, ["v", "i"])
    plugin, stock = plugged(model), session(model)
    for k in range(1, 5):
        assert_same(plugin, stock, {"x": x, "k": np.int64([k])})


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("op", ["Sum", "Prod", "L1", "L2", "SumSquare", "LogSum"])
def test_integers_saturate(op, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    model = reduction(f"Reduce{op}", dtype)
    plugin, stock = plugged(model), session(model)
    for values in ([high, 5], [high, high, -high], [low, -5], [low], [high] * 40, [-3, 2], [0]):
        for inputs in as_rows_and_as_columns(values, dtype):
            assert_same(plugin, stock, inputs)


@pytest.mark.parametrize(
    ("op", "values", "exact"),
    [
        ("Sum", [2**62, 1], 2**62 + 1),
        ("Sum", [2**63 - 1, 2**63 - 1, 1, 1 - 2**63, 1 - 2**63], 1),
        ("Sum", [2**63 - 1, -1], 2**63 - 2),
        ("Sum", [2**63 - 1, 1], 2**63 - 1),
        ("Prod", [-3] * 39, -(3**39)),
        ("Prod", [2**62] * 40 + [0], 0),
        ("SumSquare", [2**31 + 1], (2**31 + 1) ** 2),
    ],
)
def test_an_integer_that_fits_stays_exact(op, values, exact):
    plugin = plugged(reduction(f"Reduce{op}", np.int64))
    for inputs in as_rows_and_as_columns(values, np.int64):
        assert set(plugin.run(None, inputs)[0].ravel().tolist()) == {exact}


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_cumsum_wraps(dtype):
    x = np.array([np.iinfo(dtype).max, 5, 1], dtype)
    model = build([helper.make_node("CumSum", ["x", "a"], ["y"])], {"x": x}, constants={"a": 0})
    assert_same(plugged(model), session(model), {"x": x})


@pytest.mark.parametrize("op_type", REDUCE_OPS)
def test_empty_sets(op_type):
    for dtype in (*FLOATS, np.int32, np.int64):
        model = reduction(op_type, dtype)
        for inputs in as_rows_and_as_columns([], dtype):
            assert_same(plugged(model), session(model), inputs)


@pytest.mark.parametrize("axis", [1, 0])
@pytest.mark.parametrize("terms", ["Abs(x)", "Mul(x, x)"])
def test_a_pattern_that_takes_the_mean_of_nothing(terms, axis):
    """With the other axis, the pattern's nodes run one by one."""
    model = parse(
        f"(float[n, m] x) => (y) <int64[1] a = {{1}}> {{ t = {terms}  y = ReduceMean(t, a) }}"
    )
    options = onnxruntime.SessionOptions()
    axes = onnxruntime.OrtValue.ortvalue_from_numpy(np.int64([axis]))
    options.add_initializer("a", axes)
    x = np.ones((3, 0) if axis else (0, 3), np.float32)
    assert plugged(model, options).run(None, {"x": x})[0].ravel().tolist() == [0, 0, 0]
