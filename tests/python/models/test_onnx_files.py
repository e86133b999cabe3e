"""Reading and writing: encodings, external data, and bad files."""

import struct
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import exact
import tenfold
from command import refusal_of, run_in_little_memory
from onnx_tools import EXPORTS, build, info, load, parse, report, session


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(tag, payload):
    return varint(tag << 3 | 2) + varint(len(payload)) + payload


def model_of(graph_bytes):
    header = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 18)])
    return header.SerializeToString() + field(7, graph_bytes)


def giving(tensor_bytes):
    """A model whose output is the initializer w."""
    return model_of(
        onnx.GraphProto(output=[info("w")]).SerializeToString() + field(5, tensor_bytes)
    )


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
def test_raw_and_typed_fields(dtype, raw):
    w = np.array([[0, 1, -2], [100, -100, 7]]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(dtype)
    tensor = helper.make_tensor("w", code, w.shape, w.tobytes() if raw else w.ravel(), raw)
    got = tenfold.Model.from_bytes(giving(tensor.SerializeToString())).run()["w"]
    np.testing.assert_array_equal(got, w, strict=True)


@pytest.mark.parametrize(
    ("code", "tag", "wire", "encode"),
    [
        (TensorProto.FLOAT, 4, 5, struct.Struct("<f").pack),
        (TensorProto.DOUBLE, 10, 1, struct.Struct("<d").pack),
        (TensorProto.INT64, 7, 0, varint),
        (TensorProto.INT8, 5, 0, varint),
    ],
)
def test_packed_and_unpacked_runs_mix(code, tag, wire, encode):
    alone = [varint(tag << 3 | wire) + encode(value) for value in (-1, 4)]
    tensor = TensorProto(name="w", data_type=code).SerializeToString() + field(1, varint(2) * 2)
    tensor += alone[0] + field(tag, encode(2) + encode(3)) + alone[1]
    assert numpy_helper.to_array(TensorProto.FromString(tensor)).tolist() == [[-1, 2], [3, 4]]
    assert tenfold.Model.from_bytes(giving(tensor)).run()["w"].tolist() == [[-1, 2], [3, 4]]


def test_unknown_fields_functions_and_metadata_survive():
    model = parse("""(float[2] x) => (y) { y = custom.Twice<k = 3>(x) }
        <domain: "custom", opset_import: ["": 18]> Twice<k>(a) => (b) { b = Add(a, a) }""")
    model.metadata_props.add(key="licence", value="ours")
    for message in (model, model.graph, model.graph.node[0], model.graph.input[0]):
        message.MergeFromString(field(999, b"from the future"))
    Path("in.onnx").write_bytes(model.SerializeToString())
    tenfold.load("in.onnx").save("out.onnx")
    assert Path("out.onnx").read_bytes() == model.SerializeToString()


def test_nodes_in_any_order():
    model = parse(
        "(float[2] x) => (y) { y = ReduceSum(b, axes)  b = "
        "Neg(a)  a = Abs(x)  axes = Constant<value_ints = [0]>() }"
    )
    assert load(model).run({"x": np.float32([1, -2])})["y"] == [-3]
    assert load(model).to_bytes() == model.SerializeToString()


def test_a_long_chain_written_backwards():
    nodes = [helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(100_001))]
    model = load(build(nodes, {"v0": np.ones(1)}, ["v100001"]))
    assert model.run({"v0": np.ones(1)})["v100001"] == [-1]


# External data.


def save_with_external_data(path, location="weights.bin", scale=1):
    weights = {"a": np.arange(300.0) * scale, "b": np.ones(300)}
    nodes = [
        helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(np.ones(300), "c")),
        helper.make_node("Sum", ["a", "b", "c"], ["s"]),
        helper.make_node("ReduceSum", ["s"], ["y"]),
    ]
    (Path(path).parent / (location or "")).parent.mkdir(parents=True, exist_ok=True)
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(
        build(nodes, {}, constants=weights),
        path,
        save_as_external_data=True,
        all_tensors_to_one_file=location is not None,
        location=location,
        convert_attribute=True,
    )


def pointing_at(location, count=2, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[count], data_location=1)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


@pytest.mark.parametrize("location", ["weights.bin", "data/weights.bin", None])
def test_saving_elsewhere_brings_external_data(location):
    save_with_external_data("from/model.onnx", location)
    model = tenfold.load("from/model.onnx")
    Path("to").mkdir()
    for target in ("from/model.onnx", "from/twin.onnx", "to/copy.onnx", "to/copy.onnx"):
        model.save(target)
    Path("from").rename("gone")
    assert (
        tenfold.load("to/copy.onnx").run()["y"] == session("to/copy.onnx").run(None, {})[0] == 45450
    )
    assert onnx.load("to/copy.onnx") == onnx.load("gone/model.onnx")


def test_saving_overwrites_no_other_models_weights():
    save_with_external_data("one/model.onnx")
    save_with_external_data("two/model.onnx", scale=2)
    with pytest.raises(OSError, match="a different file has that name"):
        tenfold.load("one/model.onnx").save("two/other.onnx")
    with pytest.raises(OSError, match="external data has that name"):
        tenfold.load("two/model.onnx").save("two/weights.bin")
    assert sorted(path.name for path in Path("two").iterdir()) == ["model.onnx", "weights.bin"]
    assert tenfold.load("two/model.onnx").run()["y"] == 90300


def test_saving_notices_weights_that_were_replaced():
    save_with_external_data("one/model.onnx")
    save_with_external_data("two/model.onnx", scale=2)
    model = tenfold.load("one/model.onnx")
    Path("two/weights.bin").replace("one/weights.bin")
    with pytest.raises(OSError, match="a different file has that name"):
        model.save("one/backup.onnx")
    assert model.run()["y"] == 45450


def test_a_download_cache_of_links():
    save_with_external_data("blobs/model.onnx")
    Path("snapshot").mkdir()
    for name in ("model.onnx", "weights.bin"):
        Path("snapshot", name).symlink_to(Path("../blobs", name))
    assert tenfold.load("snapshot/model.onnx").run()["y"] == 45450


def test_weights_over_two_gigabytes_stay_out_of_the_heap():
    count = 2**29 + 1000
    with Path("big.bin").open("wb") as file:
        file.seek(4 * count)
        file.write(np.float32(5).tobytes())
    model = build([helper.make_node("ArgMax", ["w"], ["y"])], {})
    model.graph.initializer.append(pointing_at("big.bin", count, offset=4))
    Path("big.onnx").write_bytes(model.SerializeToString())
    assert (
        int(run_in_little_memory("print(tenfold.load(path).run()['y'][0])", "big.onnx", 16))
        == count - 1
    )


def test_weights_in_the_file_stay_out_of_the_heap():
    model = build(
        [helper.make_node("ReduceSum", ["w"], ["y"])], {}, constants={"w": np.ones(1 << 23)}
    )
    model.graph.initializer.add(
        name="typed", data_type=TensorProto.INT64, dims=[1 << 22], int64_data=[1] * (1 << 22)
    )
    onnx.save(model, "model.onnx")
    code = "model = tenfold.load(path); model.save('copy.onnx'); print(model.run()['y'][0])"
    assert float(run_in_little_memory(code, "model.onnx", 16)) == 1 << 23


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("absent.bin", {}, "'absent.bin' is missing from the model's folder"),
        ("../outside.bin", {}, "lies outside the model's folder"),
        ("{outside}", {}, "lies outside the model's folder"),
        ("link.bin", {}, "lies outside the model's folder"),
        ("", {}, "no usable location"),
        (".", {}, "is a folder"),
        ("w.bin", {"offset": 4}, "needs 8 bytes from offset 4 .* has only 8"),
        ("w.bin", {"offset": 2**64 - 1}, "has only 8"),
        ("w.bin", {"offset": -1}, "offset of its external data is '-1'"),
        ("w.bin", {"length": 4}, "takes 8 bytes, but it has 4"),
        ("pointer.bin", {}, "Git LFS pointer"),
    ],
)
def test_bad_external_data(location, entries, message):
    Path("model").mkdir()
    for name in ("outside.bin", "model/w.bin"):
        Path(name).write_bytes(bytes(8))
    Path("model/link.bin").symlink_to("../outside.bin")
    Path("model/pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    tensor = pointing_at(location.format(outside=Path("outside.bin").resolve()), **entries)
    Path("model/m.onnx").write_bytes(giving(tensor.SerializeToString()))
    with pytest.raises((OSError, ValueError), match=f"m.onnx: tensor 'w': .*{message}"):
        tenfold.load("model/m.onnx")


# Bad files.


def nested(depth):
    """Protobuf's own writer is given only the outermost level."""
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"Wrap") + field(5, field(1, b"body") + field(6, graph)))
    return model_of(graph)


def text(*arguments, **options):
    return parse(*arguments, **options).SerializeToString()


BAD_FILES = {
    "it is empty": b"",
    "is a Git LFS pointer": (
        b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\nsize 9\r\n"
    ),
    "is not an ONNX model": b"\x89PNG\r\n\x1a\n" + bytes(40),
    "is truncated or damaged": EXPORTS[0].read_bytes()[:700],
    "which opset it uses; the file may be truncated": EXPORTS[0].read_bytes()[:-4],
    "two graphs": EXPORTS[0].read_bytes() * 2,
    "node 'b' (Neg): it is on a cycle": text(
        "(float x) => (y) { [a] y = Add(x, z)  [b] z = Neg(y) }"
    ),
    "the Neg node that gives 'y': it is on a cycle": text("(float x) => (y) { y = Neg(y) }"),
    "node 'a' (Neg): nothing in the model gives 'z'": text("(float x) => (y) { [a] y = Neg(z) }"),
    "node 'b' (Abs): 'y' is defined twice": text("(float x) => (y) { y = Neg(x)  [b] y = Abs(x) }"),
    "node 'r' (ReduceMax): axis -3 is out of range for rank 2": text(
        "(float[2, 2] x) => (y) { [r] y = ReduceMax<axes = [-3]>(x) }", 13
    ),
    "node 'r' (ArgMax): axis 0 is out of range for rank 0": text(
        "(float x) => (y) { [r] y = ArgMax(x) }"
    ),
    "at opset 18 they must be an input": text(
        "(float[2] x) => (y) { y = ReduceMax<axes = [0]>(x) }"
    ),
    "its axes as an input, which needs opset 18": text(
        "(float[2] x, int64[1] a) => (y) { y = ReduceL1(x, a) }", 17
    ),
    "the op takes no attribute 'axis'": text("(float[2] x) => (y) { y = ReduceSum<axis = 0>(x) }"),
    "its attribute 'keepdims' has the wrong type": text(
        "(float[2] x) => (y) { y = ReduceMax<keepdims = 1.0>(x) }"
    ),
    "the value 'x': shape [4294967296, 4294967296] has over 2^63": text(
        "(float[4294967296, 4294967296] x) => (x) {}"
    ),
    "node 'e' (Expand): shape [4294967296, 4294967296] has over 2^63": text(
        "(float x) => (y) <int64[2] s = {4294967296, 4294967296}> { [e] y = Expand(x, s) }"
    ),
    "tensor 'w': shape [2305843009213693952] takes over 2^63 bytes": giving(
        TensorProto(name="w", data_type=1, dims=[2**61]).SerializeToString()
    ),
    "tensor 'w': float32 [3] takes 12 bytes, but it has 8": giving(
        TensorProto(name="w", data_type=1, dims=[3], float_data=[1, 2]).SerializeToString()
    ),
    "the value 'x': its rank is 33; the limit is 32": text(f"(float{[1] * 33} x) => (x) {{}}"),
    "nested deeper than the limit of 32": nested(5000),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_files_get_one_message(message):
    Path("bad.onnx").write_bytes(BAD_FILES[message])
    line = refusal_of("inspect", "bad.onnx")
    assert line.startswith("tenfold: bad.onnx: ")
    assert message in line
    assert len(line) < 250


def test_nesting_up_to_the_limit():
    assert report(tenfold.Model.from_bytes(nested(32)))["nodes"] == 32


def test_paths_that_are_no_file():
    with pytest.raises(FileNotFoundError):
        tenfold.load("absent.onnx")
    with pytest.raises(OSError, match="is a folder"):
        tenfold.load(".")
    with pytest.raises(ValueError, match="must be loaded from a path"):
        tenfold.Model.from_bytes(giving(pointing_at("w.bin").SerializeToString()))


def test_damage_anywhere_is_an_error_or_a_model():
    random = np.random.default_rng(0)
    loaded = 0
    for path in EXPORTS:
        whole = np.frombuffer(path.read_bytes(), np.uint8)
        for _ in range(150):
            damaged = whole.copy()
            damaged[random.integers(min(whole.size, 4000))] = random.integers(256)
            try:
                model = tenfold.Model.from_bytes(damaged)
            except ValueError:
                continue
            assert report(model)["format"] == "onnx"
            assert model.inspect().startswith("ONNX")
            assert model.inspect("dot").endswith("}\n")
            loaded += 1
    assert 0 < loaded < 150 * len(EXPORTS)


def test_bytes_are_not_taken_for_a_path():
    with pytest.raises(TypeError, match="from_bytes"):
        tenfold.load(nested(1))
