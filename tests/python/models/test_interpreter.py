import concurrent.futures

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import exact
import tenfold
from command import run_in_little_memory
from onnx_tools import EXPORTS, assert_close, build, load, parse, random_inputs, session


def one(op_type, *operands, opset=18, **attributes):
    inputs = {f"x{i}": np.asarray(operand) for i, operand in enumerate(operands)}
    node = helper.make_node(op_type, inputs, ["y"], "it", **attributes)
    return load(build([node], inputs, opset=opset)).run(inputs)["y"]


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


def test_the_exports_are_there():
    assert len(EXPORTS) == 28


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_exports_agree_with_onnx_runtime(path):
    model = tenfold.load(path)
    assert model.to_bytes() == path.read_bytes()
    if path.name.startswith("se_"):
        with pytest.raises(NotImplementedError, match=r"node '.*' \(Conv\).*run in ONNX Runtime"):
            model.run({})
        return
    for extent, reference in [(1, True), (5, False)]:
        inputs = random_inputs(model, extent)
        outputs = model.run(inputs, reference=reference)
        assert list(outputs) == [port.name for port in model.outputs]
        for got, expected in zip(outputs.values(), session(path).run(None, inputs), strict=True):
            assert_close(got, expected)


def test_chains_of_views_agree_with_numpy():
    random = np.random.default_rng(0)
    for _ in range(400):
        x = expected = random.integers(0, 99, random.integers(1, 5, 3)).astype(np.int16)[::-1]
        nodes, constants = [], {}
        for step in range(5):
            axis = int(random.integers(expected.ndim))
            op_type = random.choice(
                ["Transpose", "Slice", "Reshape", "Expand", "Tile", "Gather", "Concat"]
            )
            attributes, operands = {}, []
            if op_type == "Transpose":
                attributes["perm"] = random.permutation(expected.ndim).tolist()
                expected = expected.transpose(attributes["perm"])
            elif op_type == "Slice":
                by = int(random.choice([-2, -1, 1, 2]))
                operands = [[0 if by > 0 else -1], [99 * by], [axis], [by]]
                expected = expected[(slice(None),) * axis + (slice(None, None, by),)]
            elif op_type == "Reshape":
                factor = random.choice([n for n in range(1, 7) if expected.size % n == 0])
                operands = [random.permutation([factor, -1, 1])]
                expected = expected.reshape(operands[0])
            elif op_type == "Expand":
                operands = [[2] + [3 if n == 1 else 1 for n in expected.shape]]
                expected = expected * np.ones(operands[0], np.int16)
            elif op_type == "Tile":
                operands = [random.integers(1, 3, expected.ndim)]
                expected = np.tile(expected, operands[0])
            elif op_type == "Gather":
                attributes["axis"] = axis
                operands = [random.integers(-1, expected.shape[axis], random.integers(1, 4))]
                expected = expected.take(operands[0], axis)
            else:
                attributes["axis"] = axis
                expected = np.concatenate([expected, expected], axis)
            named = {f"c{step}_{i}": np.int64(value) for i, value in enumerate(operands)}
            constants |= named
            names = [f"v{step}"] * (2 if op_type == "Concat" else 1) + list(named)
            nodes.append(helper.make_node(op_type, names, [f"v{step + 1}"], **attributes))
        model = load(build(nodes, {"v0": x}, ["v5"], constants))
        assert model.outputs[0].shape == expected.shape
        assert_same(model.run({"v0": x})["v5"], expected)


@pytest.mark.parametrize("dtype", exact.DTYPES[1:], ids=str)
def test_broadcasting_across_blocks_and_threads(dtype):
    random = np.random.default_rng(1)
    a = random.integers(0, 100, (7, 301, 131)).astype(dtype).transpose(2, 0, 1)
    b = random.integers(1, 100, (131, 1, 301)).astype(dtype)
    assert_same(one("Mul", a, b), a * b)
    assert_same(one("Sub", b[0, 0, :1], a), b[0, 0, :1] - a)
    assert_same(one("Less", a, b), a < b)


def test_integer_corners():
    lowest, highest = np.int64([-(2**63)]), np.int64([2**63 - 1])
    assert_same(one("Div", lowest, np.int64([-1])), lowest)
    assert_same(one("Mod", lowest, np.int64([-1])), np.int64([0]))
    assert_same(one("Div", np.int32([-7, 7]), np.int32([2, -2])), np.int32([-3, -3]))
    assert_same(one("Add", highest, np.int64([1])), lowest)
    assert_same(one("Pow", np.int64([3, -1, 2]), np.int64([39, -3, -1])), np.int64([3**39, -1, 0]))
    assert_same(one("Greater", highest, highest - 1), np.array([True]))
    assert_same(one("Max", np.uint64([2**64 - 1]), np.uint64([1])), np.uint64([2**64 - 1]))
    with pytest.raises(ValueError, match=r"node 'it' \(Div\): it divides an integer by zero"):
        one("Div", np.int32([1]), np.int32([0]))


def test_partial_sums_of_float16_do_not_overflow():
    x = np.float16([40000])
    assert one("Mean", x, x) == one("Sum", x, x, -x) == x


def test_nan_propagates():
    x, zeros = np.float32([np.nan, 1]), np.zeros(2, np.float32)
    for y in (one("Max", x, zeros), one("Max", zeros, x), one("Relu", x), one("Clip", x, zeros[0])):
        assert_same(y, x)


def test_casts_round_once_and_saturate():
    just_over_a_tie = np.array([1 + 2.0**-11 + 2.0**-40])
    assert_same(
        one("Cast", just_over_a_tie, to=onnx.TensorProto.FLOAT16), np.float16([1 + 2.0**-10])
    )
    wide = np.int64([2**60 + 2**36 + 1])
    assert_same(one("Cast", wide, to=onnx.TensorProto.FLOAT), np.float32([2.0**60 + 2.0**37]))
    floats = np.float32([-1.9, 1e20, np.nan])
    assert_same(one("Cast", floats, to=onnx.TensorProto.INT32), np.int32([-1, 2**31 - 1, 0]))
    assert one("Cast", floats, to=onnx.TensorProto.BFLOAT16).dtype == ml_dtypes.bfloat16


def test_attributes_of_old_opsets():
    x = np.arange(6, dtype=np.float64).reshape(1, 6)
    assert_same(one("Reshape", x, opset=1, shape=[3, 2]), x.reshape(3, 2))
    assert_same(one("Slice", x, opset=9, starts=[2], ends=[4], axes=[1]), x[:, 2:4])
    assert_same(one("Clip", x, opset=6, max=2.5), x.clip(max=2.5))
    assert_same(one("Squeeze", x, opset=11, axes=[0]), x[0])
    assert_same(one("Unsqueeze", x, opset=11, axes=[-1]), x[..., None])
    assert_same(one("Cast", x, opset=1, to="INT32"), x.astype(np.int32))
    assert_same(one("Add", x, x[0], opset=6, broadcast=1), 2 * x)
    with pytest.raises(NotImplementedError):
        one("Add", x, x[:, 0], opset=6, broadcast=1, axis=0)


def test_outputs_own_their_memory():
    model = load(
        parse(
            "(float[2] x) => (x, same, twin, w) <float[1] w "
            "= {7}> { same = Neg(x)  twin = Identity(same) }"
        )
    )
    x = np.array([1, 2], ">f4")
    for array in model.run({"x": x}).values():
        array += 100
    first = model.run({"x": x.astype(np.float32)})
    first["same"] += 100
    assert [array.tolist() for array in first.values()] == [[1, 2], [99, 98], [-1, -2], [7]]


def test_a_node_that_no_output_needs_is_not_run():
    model = load(parse("(float[2, 2] x) => (y) { unused = MatMul(x, x)  y = ReduceMax(x) }"))
    assert model.run({"x": np.eye(2, dtype=np.float32)})["y"] == 1


def test_runs_from_many_threads():
    model = tenfold.load(EXPORTS[0])
    inputs = random_inputs(model, 16)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(model.run, [inputs] * 8):
            assert_same(outputs["y0"], model.run(inputs)["y0"])


def test_intermediates_are_freed_and_shape_ops_are_views(tmp_path):
    chain = "  ".join(f"v{i + 1} = Neg(v{i})" for i in range(40))
    onnx.save(
        parse(f"""(float[n] v0) => (y) <int64[2] wide = {{50, 1}}> {{
            {chain}  e = Expand(v40, wide)  t = Transpose(e)  y = ReduceSum(t) }}"""),
        tmp_path / "chain.onnx",
    )
    code = "print(tenfold.load(path).run({'v0': np.ones(1 << 22, 'f')})['y'].item())"
    assert float(run_in_little_memory(code, tmp_path / "chain.onnx", megabytes=80)) == 50 << 22


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        (
            {},
            ValueError,
            r"input 'x' of node 'add' \(Add\): it is missing; the model takes float32 \[n, 3\]",
        ),
        (
            {"x": np.ones((2, 3))},
            TypeError,
            r"input 'x' of node 'add'.*is float64 \[2, 3\], but the model takes float32",
        ),
        (
            {"x": np.ones(3, np.float32)},
            ValueError,
            r"is float32 \[3\], but the model takes float32 \[n, 3\]",
        ),
        ({"z": np.ones(3)}, ValueError, "no input 'z'; its inputs are 'x'"),
        ({"x": np.ones(3, complex)}, TypeError, "input 'x'.*complex128"),
        ([np.ones(3)], TypeError, "a dict of arrays by name"),
        (
            {"x": np.ones((3, 3), np.float32)},
            ValueError,
            r"node 'add' \(Add\): shapes \[3, 3\] and \[2, 1\] do not broadcast",
        ),
    ],
)
def test_bad_inputs(inputs, error, message):
    model = load(parse("(float[n, 3] x) => (y) <float[2, 1] w = {1, 2}> { [add] y = Add(x, w) }"))
    with pytest.raises(error, match=message):
        model.run(inputs)


@pytest.mark.parametrize(
    ("op_type", "operands", "error", "message"),
    [
        ("Gather", [[1.0, 2], [2]], ValueError, "index 2 is out of range"),
        ("Reshape", [[1.0, 2], [3]], ValueError, r"cannot give shape \[3\]"),
        ("Reshape", [[1.0, 2], [-1, -1]], ValueError, "cannot give shape"),
        ("Squeeze", [[1.0, 2], [0]], ValueError, "cannot drop axis 0"),
        ("Unsqueeze", [[1.0], [0, 0]], ValueError, "twice"),
        ("Unsqueeze", [[1.0], range(32)], ValueError, "rank 33; the limit is 32"),
        ("Expand", [[1.0], [-2]], ValueError, "an extent of -2"),
        ("Expand", [[1.0], [2**40, 2**40]], ValueError, r"over 2\^63"),
        ("Tile", [[1.0, 2], [2**62]], ValueError, "overflows"),
        ("Tile", [[1.0, 2], [2**55]], MemoryError, "no memory"),
        ("Slice", [[1.0], [0], [1], [0], [0]], ValueError, "steps is 0"),
        ("ReduceSum", [[1.0], [0.0]], ValueError, "axes must be integers"),
        ("ReduceSum", [[1.0], [[0]]], ValueError, "axes must be a list"),
        ("ArgMax", [np.zeros(0)], ValueError, "empty"),
        ("Add", [[1.0], [1]], TypeError, "float64 and int64"),
        ("Add", [[1.0]], ValueError, "input number 2 is missing"),
        ("Sqrt", [[1]], TypeError, "takes floats"),
        ("Range", [0, 5, 0], ValueError, "delta is 0"),
    ],
)
def test_faults_name_the_node(op_type, operands, error, message):
    with pytest.raises(error, match=rf"node 'it' \({op_type}\): .*{message}"):
        one(op_type, *operands)
