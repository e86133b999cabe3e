"""Tenfold inside OpenVINO. Each test says what was taken, since the rest runs there anyway."""

import concurrent.futures
import subprocess
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from onnx import numpy_helper
from test_hard_cases import CASES, numbers

import exact
import tenfold
from models import networks
from onnx_tools import EXPORTS, REDUCE_OPS, assert_close, parse, random_inputs, report, session

FLOAT32 = {"INFERENCE_PRECISION_HINT": "f32"}
REDUCE = {
    "sum": ops.reduce_sum,
    "mean": ops.reduce_mean,
    "prod": ops.reduce_prod,
    "min": ops.reduce_min,
    "max": ops.reduce_max,
    "l1": ops.reduce_l1,
    "l2": ops.reduce_l2,
    "all": ops.reduce_logical_and,
    "any": ops.reduce_logical_or,
}
SOFTMAX = next(path for path in EXPORTS if path.stem == "softmax_manual_opset18")


@pytest.fixture(scope="module", autouse=True)
def _a_cache_of_its_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def with_all(model, **config):
    return tenfold.openvino.compile_model(model, config=FLOAT32 | config, take="all")


def taken(compiled):
    groups = tenfold.openvino.placement(compiled)
    custom = [
        op
        for op in compiled.get_runtime_model().get_ops()
        if op.rt_info["layerType"].astype(str) == "Reference"
    ]
    assert len(custom) >= len(groups)
    return sorted(" ".join(sorted(node.op_type for node in group)) for group in groups)


@pytest.mark.parametrize("op", REDUCE)
def test_every_reduce_op_with_any_axes_and_shapes(op):
    for dtype in (
        [bool] if op in ("all", "any") else [np.float32, np.int32, np.uint8, np.float16, np.int64]
    ):
        for keeps, is_fixed in ((False, True), (True, False)):
            data, axes = ops.parameter([-1, 3, -1], dtype), ops.parameter([2], np.int64)
            model = ov.Model(
                [REDUCE[op](data, np.int8([-1, 0]) if is_fixed else axes, keeps)], [data, axes]
            )
            compiled = with_all(model)
            assert len(taken(compiled)) == 1
            assert not any(each.get_type_name() == "Tenfold" for each in model.get_ops())
            for shape, listed in (((2, 3, 2), [2, 0]), ((1, 3, 3), [0, 2] if is_fixed else [1, 0])):
                x = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
                found = compiled([x, np.array(listed)])[0]
                assert found.dtype == dtype
                exact.check(op, x, sorted(listed), found.squeeze(tuple(listed)) if keeps else found)


#: OpenVINO narrows the others before the op sees them.
KEPT_DTYPES = ("float32", "int32", "int8", "uint8", "bool")
#: Here the op keeps OpenVINO's convention, which is tested below.
FINITE_IN_OPENVINO = "max-empty"


@pytest.mark.parametrize(
    "case",
    [
        each
        for each in CASES
        if each["op"] in REDUCE
        and each["dtype"] in KEPT_DTYPES
        and each["id"] != FINITE_IN_OPENVINO
    ],
    ids=lambda case: case["id"],
)
def test_hard_cases(case):
    dtype = np.dtype(bool if case["op"] in ("all", "any") else case["dtype"])
    values = numbers([case["fill"]] if "fill" in case else case["data"], dtype)
    x = np.full(case["shape"], values[0]) if "fill" in case else values.reshape(case["shape"])
    data = ops.parameter([-1] * x.ndim, dtype)
    axes = np.int64(range(x.ndim) if case["axes"] is None else case["axes"])
    compiled = with_all(ov.Model([REDUCE[case["op"]](data, axes, case["keepdims"])], [data]))
    assert len(taken(compiled)) == 1
    found = compiled([x])[0]
    assert list(found.shape) == case["expect_shape"]
    np.testing.assert_allclose(found.ravel(), numbers(case["expect"], dtype), case.get("rtol", 0))


#: How many layers each of Tenfold's calls stands for, by default and with "all".
GROUPS = {
    "convnext_grn": ([1], [1, 1]),
    "convnext_ln": ([9], [9]),
    "instnorm_var": ([], [9]),
    "layernorm_manual": ([], [9]),
    "logsumexp_manual": ([7], [7]),
    "meanpool_l2": ([8], [5, 8]),
    "pairwise": ([3], [1, 3]),
    "rmsnorm": ([], [7]),
    "rmsnorm_f16": ([], [9]),
    "se_chained": ([], [1, 1]),
    "se_mean": ([], [1]),
    "se_pool": ([], [1]),
    "softmax_manual": ([5], [5]),
    "yolo_post": ([2], [2]),
}


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_exports(path):
    by_default, everything = tenfold.openvino.compile_model(path, config=FLOAT32), with_all(path)
    sizes = [
        sorted(map(len, tenfold.openvino.placement(each))) for each in (by_default, everything)
    ]
    assert tuple(sizes) == GROUPS[path.stem.split("_opset")[0]]
    for extent in (1, 7):
        inputs = random_inputs(tenfold.load(path), extent)
        for compiled in (by_default, everything):
            for found, expected in zip(
                compiled(inputs).to_tuple(), session(path).run(None, inputs), strict=True
            ):
                assert_close(found, expected)


@pytest.mark.parametrize("make", networks.NETWORKS.values())
def test_whole_networks(make):
    model = make()
    inputs = random_inputs(tenfold.Model.from_bytes(model), 2)
    read = ov.Core().read_model(model)
    compiled = with_all(read)
    assert taken(compiled)
    assert_close(compiled(inputs)[0], ov.compile_model(read, "CPU", FLOAT32)(inputs)[0])


def test_top_k_and_cumsum():
    data = ops.parameter([-1, 9], np.float32)
    three, one = (ops.topk(data, k, 1, "min", "value", "i32") for k in (3, 1))
    scan = ops.cum_sum(data, np.int64(1), exclusive=True)
    model = ov.Model([*three.outputs(), one.output(1), scan.output(0)], [data])
    compiled, x = with_all(model), np.random.default_rng(0).random((4, 9), np.float32)
    assert taken(compiled) == ["CumSum", "TopK", "TopK"]
    for found, expected in zip(
        compiled([x]).to_tuple(),
        ov.compile_model(model, "CPU", FLOAT32)([x]).to_tuple(),
        strict=True,
    ):
        assert_close(found, expected)


def test_neither_a_top_one_nor_an_argmax_hides_a_nan():
    data = ops.parameter([3], np.float32)
    best, place = (ops.topk(data, 1, 0, "max", "value") for _ in range(2))
    compiled = with_all(ov.Model([*best.outputs(), place.output(1)], [data]))
    found = [each[0] for each in compiled([np.float32([1, np.nan, 2])]).to_tuple()]
    np.testing.assert_array_equal(found, [np.nan, 1, 1])


def assert_as_in_openvino(model, *arrays):
    compiled, stock = with_all(model), ov.compile_model(model, "CPU", FLOAT32)
    assert len(taken(compiled)) == 1
    for x in arrays:
        np.testing.assert_array_equal(compiled([x])[0], stock([x])[0], strict=True)


def along_rows(op, dtype):
    data = ops.parameter([-1, -1], dtype)
    layer = ops.cum_sum(data, np.int64(1)) if op == "cumsum" else REDUCE[op](data, np.int64([1]))
    return ov.Model([layer], [data])


@pytest.mark.parametrize("op", ["sum", "mean", "prod", "min", "max", "l1", "l2"])
def test_empty_sets_give_what_openvino_gives(op):
    for dtype in (np.float32, np.float16, np.int32, np.int8, np.uint8):
        assert_as_in_openvino(along_rows(op, dtype), np.ones((3, 0), dtype))


@pytest.mark.parametrize("op", ["sum", "prod", "l1", "cumsum"])
def test_bytes_overflow_as_in_openvino(op):
    assert_as_in_openvino(along_rows(op, np.int8), np.int8([[127, 5], [-128, -5], [127, -3]]))
    assert_as_in_openvino(along_rows(op, np.uint8), np.uint8([[255, 5], [2, 3]]))


@pytest.mark.parametrize("op", ["prod", "cumsum"])
def test_int32_wraps_where_openvino_does(op):
    assert_as_in_openvino(along_rows(op, np.int32), np.int32([[2**31 - 1, 5]]))


def test_an_int32_sum_saturates():
    x = np.int32([[2**31 - 1, 5], [-(2**31), -5], [2**31 - 1, -3]])
    assert with_all(along_rows("sum", np.int32))([x])[0].tolist() == [
        2**31 - 1,
        -(2**31),
        2**31 - 4,
    ]


def assert_as_in_tenfold(folder, model, inputs):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    compiled = with_all(path)
    found, expected = compiled(inputs)[0], tenfold.load(path).run(inputs)["y"]
    np.testing.assert_allclose(found, expected, 1e-6, strict=True)
    return compiled


@pytest.mark.parametrize("op_type", REDUCE_OPS)
@pytest.mark.parametrize("noop", [0, 1])
def test_the_formula_applies_over_no_axes(tmp_path, op_type, noop):
    x = np.float32([[2, 3], [0.5, 4]]) * (1 if op_type == "ReduceLogSum" else np.float32([-1, 1]))
    for operands in ("x", "x, none", "x, raw", "x, last"):
        model = parse(f"""(float[n, 2] x) => (y) <int64[0] none = {{}}, int64[1] last = {{-1}}> {{
            y = {op_type}<noop_with_empty_axes = {noop}>({operands}) }}""")
        model.graph.initializer.append(numpy_helper.from_array(np.zeros(0, np.int64), "raw"))
        assert_as_in_tenfold(tmp_path, model, {"x": x})


@pytest.mark.parametrize("node", ["ReduceL1<axes = [0], keepdims = 0>(x)", 'ReduceL2(x, "")'])
def test_the_other_ways_to_give_axes(tmp_path, node):
    model = parse(f"(float[n, 2] x) => (y) {{ y = {node} }}", 13 if "axes" in node else 18)
    assert_as_in_tenfold(tmp_path, model, {"x": np.float32([[-2, 3], [1, 4]])})


@pytest.mark.parametrize("op_type", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("shape", ["4, 4", "n, m"])
def test_a_last_index_arg_op_finds_the_first_nan_and_the_last_tie(tmp_path, op_type, shape):
    x = np.float32([[1, np.nan, np.nan, 1], [2, 0, 2, 0], [np.nan, 1, 5, np.nan], [2, 0, 2, 0]])
    for options in ("axis = -1, keepdims = 0", "axis = 0"):
        node = f"{op_type}<{options}, select_last_index = 1>"
        model = parse(f"(float[{shape}] x) => (y) {{ y = {node}(x) }}")
        compiled = assert_as_in_tenfold(tmp_path, model, {"x": x})
        assert (taken(compiled), tenfold.openvino.declined(compiled)) == (["TopK"], [])


def test_reasons_and_what_inspect_shows_of_an_mvn(tmp_path):
    data, axes = ops.parameter([-1, 4, 8, 8], np.float32), np.int64([2, 3])
    convolved = ops.convolution(
        data, np.ones((4, 4, 1, 1), np.float32), [1, 1], [0, 0], [0, 0], [1, 1]
    )
    small = ops.parameter([4], np.float32)
    results = [
        ops.reduce_mean(ops.relu(convolved), axes, name="pool"),
        ops.mvn(data, axes, True, 1e-5, "inside_sqrt", name="norm"),
        ops.reduce_sum(small, np.int64([0]), name="small"),
    ]
    model = ov.Model(results, [data, small])
    reasons = {
        each.name: each.reason
        for each in tenfold.openvino.declined(tenfold.openvino.compile_model(model))
    }
    assert reasons.keys() == {"pool", "norm", "small"}
    for name, part in (("pool", "convolution"), ("norm", "fused kernel"), ("small", "too small")):
        assert part in reasons[name]
    assert [each.name for each in tenfold.openvino.declined(with_all(model))] == ["norm"]
    ov.save_model(model, tmp_path / "model.xml")
    assert [
        each["op_type"] for each in report(tenfold.load(tmp_path / "model.xml"))["reductions"]
    ].count("MVN") == 1


def test_a_cached_model_and_many_streams(tmp_path):
    inputs = [random_inputs(tenfold.load(SOFTMAX), 50 + n) for n in range(12)]
    expected = [session(SOFTMAX).run(None, each)[0] for each in inputs]
    for is_cached in (False, True):
        compiled = with_all(SOFTMAX, CACHE_DIR=str(tmp_path), PERFORMANCE_HINT="THROUGHPUT")
        assert compiled.get_property("LOADED_FROM_CACHE") == is_cached
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            found = pool.map(
                lambda each, own=compiled: own.create_infer_request().infer(each)[0], inputs
            )
            for pair in zip(found, expected, strict=True):
                assert_close(*pair)


def test_a_fault_is_an_error_that_names_the_node():
    data, axes = ops.parameter([2], np.float32), ops.parameter([1], np.int32)
    compiled = with_all(ov.Model([ops.reduce_sum(data, axes, True, name="total")], [data, axes]))
    with pytest.raises(RuntimeError, match=r"Tenfold: node 'total' \(ReduceSum\): axis 5 is out"):
        compiled([np.ones(2, np.float32), np.int32([5])])


def test_a_compiled_extension_is_found_again_whatever_the_compiler(monkeypatch):
    built = tenfold.openvino.library_path()
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert tenfold.openvino.library_path() == built


def test_a_relative_cache_folder_is_ignored(monkeypatch, tmp_path):
    (tmp_path / ".cache").symlink_to(Path(tenfold.openvino.library_path()).parents[2])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "here")
    assert Path(tenfold.openvino.library_path()).is_relative_to(tmp_path / ".cache")


def test_without_a_compiler_it_says_what_to_do(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ImportError, match="apt install g"):
        tenfold.openvino.compile_model(SOFTMAX)


def test_compare_gives_a_named_axis_one_extent():
    model = parse(
        "(float[b, s] x, float[s] w) => (float[1, 1] y) { t = Mul(x, w) y = ReduceSum(t) }"
    )
    found = tenfold.compare(model.SerializeToString(), runtime="openvino", seconds=0.02)
    assert found.input_shapes == {"x": (1, 128), "w": (128,)}


def test_compare():
    found = tenfold.compare(
        SOFTMAX.read_bytes(),
        {"x": np.ones((99, 1000), np.float32)},
        runtime="openvino",
        seconds=0.02,
    )
    assert (found.differences, len(found.taken)) == ({}, 1)
    assert 0 < found.reduction_share <= 1


def test_the_example_of_a_cpp_host(tmp_path):
    root, library = Path(ov.__file__).parent, Path(tenfold.openvino.library_path())
    source = Path(__file__).parents[2] / "plugins/openvino/example/host.cpp"
    headers = [f"-I{root / 'include'}", f"-I{source.parents[1] / 'extension'}"]
    libraries = [library, *root.glob("libs/libopenvino.so.*"), f"-Wl,-rpath,{root / 'libs'}"]
    subprocess.run(
        ["c++", "-std=c++17", "-w", *headers, source, *libraries, "-o", tmp_path / "host"],
        check=True,
    )
    assert '"taken"' in subprocess.check_output([tmp_path / "host", SOFTMAX], text=True)
