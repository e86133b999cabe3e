"""`tenfold describe`, and the files of tensors that it and `tenfold reduce` read."""

import contextlib
import io
import json
import os
import pickle
import pty
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy

import tenfold
from command import PROGRAM, output_of, refusal_of, run, run_in_little_memory
from onnx_tools import EXPORTS

RNG = np.random.default_rng(0)
SPOILED = np.float32([[1, np.nan, 0], [np.inf, -np.inf, 4], [0, 2, np.inf]])
TENSORS = {
    "weight": RNG.normal(size=(30, 70)).astype(np.float32),
    "spoiled": SPOILED,
    "ids": np.int64([2**62 + 1, -3, 0]),
    "half": RNG.normal(size=9).astype(np.float16),
    "flag": np.array(True),
    "none": np.zeros((0, 2), np.uint8),
    "lost": np.array([np.nan, np.inf]),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected_of(x):
    wide = x.astype(np.float64)
    finite = wide[np.isfinite(wide)]
    found = {
        "dtype": x.dtype.name,
        "shape": list(x.shape),
        "nan": np.isnan(wide).sum(),
        "inf": np.isinf(wide).sum(),
        "zeros": (wide == 0).sum(),
    }
    for op in ("min", "max", "mean", "std", "median"):
        found[op] = pytest.approx(getattr(np, op)(finite), rel=1e-9) if finite.size else None
    return found


def checkpoint(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def save_as_zip64(path, **tensors):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        np.savez_compressed(path, **tensors)


def save_sharded(path, **tensors):
    places = {name: f"part-{i % 2}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(places.values()):
        safetensors.numpy.save_file(
            {name: x for name, x in tensors.items() if places[name] == shard}, shard
        )
    Path(path).write_text(json.dumps({"weight_map": places}), encoding="utf-8-sig")


@pytest.mark.parametrize(
    ("path", "save"),
    [
        ("a.npz", np.savez),
        ("a.npz", np.savez_compressed),
        ("a.npz", save_as_zip64),
        (
            "a.safetensors",
            lambda path, **tensors: safetensors.numpy.save_file(tensors, path, {"format": "np"}),
        ),
        ("a.safetensors.index.json", save_sharded),
    ],
)
def test_files_of_several_tensors(path, save):
    save(path, **TENSORS)
    found = tenfold.describe(path)
    assert found == json.loads(output_of("describe", path, "--json"))
    entries = {each.pop("name"): each for each in found["tensors"]}
    assert all(Path(each.pop("file")).exists() for each in entries.values())
    assert entries == {name: expected_of(x) for name, x in TENSORS.items()}
    assert entries["ids"]["max"] == 2**62 + 1
    assert [each["name"] for each in tenfold.describe(path, match="w*t")["tensors"]] == ["weight"]
    assert output_of("reduce", "sum", path, path, "--tensor", "ids") == f"{(2**63 - 4)}\n"
    assert float(output_of("reduce", "median", path, "--tensor", "flag")) == 1
    assert "--tensor NAME" in refusal_of("reduce", "sum", path)
    assert "tenfold describe" in refusal_of("inspect", path)


def test_the_index_says_where_a_tensor_is():
    safetensors.numpy.save_file({"a": np.int8([5]), "b": np.int8([7])}, "1.safetensors")
    safetensors.numpy.save_file({"a": np.int8([100])}, "2.safetensors")
    places = {"b": "1.safetensors", "a": "2.safetensors"}
    Path("a.json").write_text(json.dumps({"weight_map": places}))
    assert output_of("reduce", "sum", "a.json", "--tensor", "a") == "100\n"
    Path("a.json").write_text(json.dumps({"weight_map": {**places, "z": "2.safetensors"}}))
    assert "'2.safetensors' lacks 'z'" in refusal_of("describe", "a.json")


def test_a_tensor_that_the_index_forgets_is_described():
    safetensors.numpy.save_file({"a": np.int8([5]), "b": SPOILED}, "1.safetensors")
    Path("a.json").write_text(json.dumps({"weight_map": {"a": "1.safetensors"}}))
    found = tenfold.describe("a.json")["tensors"]
    assert {each["name"]: each["nan"] for each in found} == {"a": 0, "b": 1}


def test_a_name_that_occurs_twice_is_not_guessed():
    np.savez("a.npz", a=[1])
    np.save("a.npy", [2])
    with zipfile.ZipFile("a.npz", "a") as opened, pytest.warns(UserWarning, match="Duplicate"):
        opened.write("a.npy")
    assert [each["max"] for each in tenfold.describe("a.npz")["tensors"]] == [1, 2]
    assert "several tensors are named 'a'" in refusal_of("reduce", "sum", "a.npz", "--tensor", "a")


def test_masked_elements_are_left_out():
    found = tenfold.describe(np.ma.masked_greater(SPOILED, 3))["tensors"][0]
    assert (found["shape"], found["nan"], found["inf"], found["max"]) == ([3, 3], 1, 1, 2)


def test_npy_files_and_arrays():
    for x in (
        SPOILED,
        np.asfortranarray(SPOILED.astype(">f8")),
        np.tile(SPOILED, (200, 150))[::-1, ::2],
    ):
        np.save("x.npy", x)
        assert tenfold.describe("x.npy")["tensors"] == [
            {"file": "x.npy", "name": None, **expected_of(x)}
        ]
        assert tenfold.describe(x)["tensors"] == [{"file": None, "name": None, **expected_of(x)}]


@pytest.mark.parametrize(
    ("dtype", "code"),
    [
        ("float8_e4m3fn", "F8_E4M3"),
        ("float8_e5m2", "F8_E5M2"),
        ("float8_e8m0fnu", "F8_E8M0"),
        ("float8_e4m3fnuz", "F8_E4M3FNUZ"),
        ("float8_e5m2fnuz", "F8_E5M2FNUZ"),
    ],
)
def test_every_float_of_8_bits(dtype, code):
    x = np.arange(256, dtype=np.uint8).view(getattr(ml_dtypes, dtype))
    Path("a.safetensors").write_bytes(
        checkpoint({"x": {"dtype": code, "shape": [256], "data_offsets": [0, 256]}}, x.tobytes())
    )
    assert tenfold.describe(x[::-1])["tensors"][0] == {"file": None, "name": None, **expected_of(x)}
    output_of("reduce", "max", "a.safetensors", "--no-axes", "-o", "wide.npy")
    np.testing.assert_array_equal(np.load("wide.npy"), x.astype(np.float32))
    weight = onnx.numpy_helper.from_array(x, "x")
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [weight])), "m.onnx")
    for path in ("a.safetensors", "m.onnx"):
        assert tenfold.describe(path)["tensors"] == [{"file": path, "name": "x", **expected_of(x)}]


def test_what_tenfold_lacks_is_listed_and_the_rest_go_on():
    np.savez(
        "a.npz",
        z=np.ones(2, complex),
        o=np.array([{}]),
        r=np.zeros(3, [("a)'", "i4", (2,))]),
        x=[1, 2],
    )
    Path("a.safetensors").write_bytes(
        checkpoint({"q": {"dtype": "F4", "shape": [2], "data_offsets": [0, 1]}}, b"x")
    )
    found = json.loads(output_of("describe", "a.npz", "a.safetensors", "--json"))["tensors"]
    assert [(each["dtype"], each["shape"], each["max"]) for each in found] == [
        ("complex128", [2], None),
        ("|O", [1], None),
        ("records", [3], None),
        ("int64", [2], 2),
        ("F4", [2], None),
    ]
    assert output_of("describe", "a.npz").count("not read: ") == 3
    assert "complex" in refusal_of("reduce", "sum", "a.npz", "--tensor", "z")


def test_the_weights_of_a_model():
    path = next(path for path in EXPORTS if path.stem == "se_mean_opset18")
    found = {each.pop("name"): each for each in tenfold.describe(path)["tensors"]}
    weights = onnx.load(path).graph.initializer
    assert len(weights) > 2
    for each in weights:
        assert found[each.name] == {
            "file": str(path),
            **expected_of(onnx.numpy_helper.to_array(each)),
        }


def test_the_table_is_aligned_marks_faults_and_keeps_names_as_text():
    np.savez("a.npz", **{"名前": SPOILED, "\x1b[2J\nb": np.arange(4)})
    assert output_of("describe", "a.npz").splitlines() == [
        "name        dtype    shape   min  max  mean    std  median  zeros",
        "名前        float32  [3, 3]    0    4   1.4  1.497       1      2  ! 1 NaN  ! 3 inf",
        "\\x1b[2J\\nb  int64    [4]       0    3   1.5  1.118     1.5      1",
        "2 tensors: 1 with NaN, 1 with an infinity",
    ]


def test_a_pattern_that_fits_nothing_is_an_error():
    np.savez("a.npz", a=[1], b=[2])
    assert "no name fits 'z', among 2 tensors" in refusal_of("describe", "a.npz", "--match", "z")
    for source in ("a.npz", {"a": [1]}):
        with pytest.raises(ValueError, match="no name fits 'z'"):
            tenfold.describe(source, match="z")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("bias*", ["run/bias.npy"]), ("run/w*", ["run/weight.npy"])],
)
def test_a_npy_file_is_matched_by_its_own_name(pattern, expected):
    Path("run").mkdir()
    files = ["run/bias.npy", "run/weight.npy"]
    for file in files:
        np.save(file, SPOILED)
    printed = json.loads(output_of("describe", *files, "--json", "--match", pattern))
    assert [each["file"] for each in printed["tensors"]] == expected
    assert [each["file"] for each in tenfold.describe("run", match=pattern)["tensors"]] == expected


def test_each_row_comes_under_its_own_file():
    np.savez("a.npz", a=[1])
    np.savez("b.npz", b=[1])
    np.save("x.npy", [1])

    def first_column(*arguments):
        return [line.split()[0] for line in output_of("describe", *arguments).splitlines()[1:-1]]

    assert first_column("a.npz") == ["a"]
    assert first_column("a.npz", "x.npy") == ["a.npz:", "a", "x.npy:", "x.npy"]
    assert first_column("a.npz", "b.npz", "--match", "b") == ["b.npz:", "b"]
    assert first_column("a.npz", "x.npy", "--match", "x*") == ["x.npy"]


def test_a_terminal_gets_a_histogram():
    np.save("x.npy", [0.0] * 8 + [12.0] * 4)
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "describe", "x.npy"], stdout=theirs, check=True)
    assert "█          ▄" in os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)


def archive(stated=None):
    file = io.BytesIO()
    np.savez_compressed(file, x=np.zeros(5000))
    with zipfile.ZipFile(file) as opened:
        size = opened.infolist()[0].file_size
    data = file.getvalue()
    return (
        data if stated is None else data.replace(struct.pack("<I", size), struct.pack("<I", stated))
    )


def with_its_member_twice():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as opened:
        opened.writestr("x.npy", "bytes")
        opened.filelist.append(opened.filelist[0])
    return file.getvalue()


def archive_of(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as opened:
        opened.writestr(name, pickle.dumps({}))
    return file.getvalue()


def npy_of(x):
    file = io.BytesIO()
    np.save(file, x)
    return file.getvalue()


def entry(start, end, shape=None):
    return {
        "dtype": "U8",
        "shape": [end - start] if shape is None else shape,
        "data_offsets": [start, end],
    }


BAD_FILES = [
    ("a.safetensors", b"", "truncated"),
    ("a.safetensors", struct.pack("<Q", 2**40) + b"{}", "claims 1099511627776 bytes"),
    ("a.safetensors", checkpoint({"x": entry(0, 4)}, b"abc"), "truncated: 'x' ends at byte 4"),
    ("a.safetensors", checkpoint({"x": entry(0, 3), "y": entry(2, 4)}, b"abcd"), "overlaps"),
    ("a.safetensors", checkpoint({"x": entry(1, 2)}, b"ab"), "bytes of no tensor"),
    ("a.safetensors", checkpoint({"x": entry(0, 0, [2**32, 2**32])}), "do not fit its 0 bytes"),
    ("a.safetensors", checkpoint({"x": entry(0, 1, [-1])}, b"a"), "list of counts"),
    ("a.safetensors", checkpoint({"x": 3}), "no dtype"),
    ("a.npy", npy_of([1.0]) + npy_of([np.nan]), "several arrays"),
    ("a.safetensors", struct.pack("<Q", 10**5) + b"[" * 10**5, "nested over"),
    ("a.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ("a.json", b'{"weight_map": {"x": "../a.safetensors"}}', "beside it"),
    ("a.json", b'{"weight_map": {"x": "a.json"}}', "cannot be a shard"),
    ("a.json", b'{"weight_map": {"x": "b.safetensors"}}', "b.safetensors: cannot open"),
    ("a.npz", archive()[:-30], "truncated"),
    ("a.npz", archive(stated=300), "its stated 300 bytes"),
    ("a.npz", archive(stated=2**31), "size for 'x.npy' that cannot be"),
    ("a.npz", with_its_member_twice(), "overlap"),
    ("a.pt", archive_of("model/data.pkl"), "never loads"),
    ("a.zip", archive_of("a.safetensors"), "unpack it first"),
    ("a.pkl", pickle.dumps([1]), "never loads"),
    ("a.json", b'{"weight_map": {\n"x": "a",\n"y" "b"\n}}', "a fault in line 3"),
    ("a.gguf", b"GGUF\3\0\0\0" + bytes(16), "it is a GGUF file"),
    ("a.csv", b"1,2\n", "it is text"),
]


@pytest.mark.parametrize(
    ("name", "contents", "message"), BAD_FILES, ids=[each[2] for each in BAD_FILES]
)
def test_bad_files(name, contents, message):
    Path(name).write_bytes(contents)
    assert message in refusal_of("describe", name)
    with pytest.raises((ValueError, OSError), match=name):
        tenfold.describe(name)


FORMAT_DTYPES = """BOOL U8 I8 U16 I16 U32 I32 U64 I64 F16 BF16 F32 F64 C64 F4 F6_E2M3 F6_E3M2
    F8_E4M3 F8_E5M2 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ"""
OTHER_SPELLINGS = "bool uint8 int64 float16 bfloat16 float32 float64 float8_e5m2 f32 <f4"


@pytest.mark.parametrize("dtype", [*FORMAT_DTYPES.split(), *OTHER_SPELLINGS.split()])
def test_a_size_is_accepted_only_if_the_formats_own_reader_accepts_it(dtype):
    for size in (0, 1, 2, 3, 4, 8, 16, 32, 33):
        contents = checkpoint({"x": entry(0, size, [4]) | {"dtype": dtype}}, bytes(size))
        Path("a.safetensors").write_bytes(contents)
        try:
            safetensors.deserialize(contents)
        except safetensors.SafetensorError:
            with pytest.raises(ValueError, match="the dtype of 'x'"):
                tenfold.describe("a.safetensors")
        else:
            assert tenfold.describe("a.safetensors")["tensors"][0]["shape"] == [4]


@pytest.mark.parametrize("dtype", ["c8", ">c16", "g", "S3", "U3", "V2", "M8[s]"])
def test_an_array_that_tenfold_cannot_read_is_still_known_to_be_truncated(dtype):
    np.save("a.npy", np.zeros((2, 3), dtype))
    assert tenfold.describe("a.npy")["tensors"][0]["nan"] is None
    Path("a.npy").write_bytes(Path("a.npy").read_bytes()[:-1])
    assert "truncated" in refusal_of("describe", "a.npy")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed, save_as_zip64])
def test_no_damaged_byte_of_an_archive_changes_the_answer(save):
    save("a.npz", bad=np.float32([np.nan, 2]), good=[1])
    sound, expected = Path("a.npz").read_bytes(), tenfold.describe("a.npz")
    for at in range(len(sound)):
        for damaged in (sound[at] ^ 1, sound[at] ^ 0x40, 0):
            Path("a.npz").write_bytes(sound[:at] + bytes([damaged]) + sound[at + 1 :])
            with contextlib.suppress(ValueError):
                assert tenfold.describe("a.npz") == expected, at


@pytest.mark.parametrize("place", range(3))
def test_a_member_that_the_directory_lacks(place):
    with zipfile.ZipFile("a.npz", "w") as opened:
        for name in "abc":
            opened.writestr(f"{name}.npy", npy_of([1]))
        del opened.filelist[place]
    assert f"its member '{'abc'[place]}.npy'" in refusal_of("describe", "a.npz")


def test_reduce_tests_the_checksum_of_a_stored_member():
    np.savez("a.npz", x=np.ones(10**6, np.uint8))
    Path("a.npz").write_bytes(Path("a.npz").read_bytes().replace(b"\1\1PK", b"\1\2PK"))
    assert "checksum" in refusal_of("reduce", "max", "a.npz")


def test_members_are_known_by_their_contents():
    with zipfile.ZipFile("a.npz", "w") as opened:
        opened.writestr("folder/", "")
        opened.writestr("folder/bare", npy_of([3, 4]))
        opened.writestr("__MACOSX/._bare.npy", "notes")
        opened.writestr("README", "text")
        opened.writestr("empty", "")
    found = tenfold.describe("a.npz")["tensors"]
    assert [(each["name"], each["max"]) for each in found] == [
        ("folder/bare", 4),
        ("README", None),
        ("empty", None),
    ]
    assert output_of("reduce", "sum", "a.npz") == "7\n"


def test_an_archive_that_was_written_to_a_pipe():
    """Its members are followed by their sizes and checksums."""
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as pipe:
        np.savez(pipe, a=[1], b=[2])
    with os.fdopen(reading, "rb") as pipe:
        Path("a.npz").write_bytes(pipe.read())
    assert [each["max"] for each in tenfold.describe("a.npz")["tensors"]] == [1, 2]


def test_an_archive_that_gives_a_name_again_in_unicode():
    member = zipfile.ZipInfo("_.npy")
    field = struct.pack("<BI", 1, zlib.crc32(b"_.npy")) + "é.npy".encode()
    member.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile("a.npz", "w") as opened:
        opened.writestr(member, npy_of([1]))
    assert tenfold.describe("a.npz")["tensors"][0]["name"] == "é"


def test_a_member_larger_than_the_heap():
    x = np.zeros(2**24, np.float32)
    x[5] = np.inf
    np.savez_compressed("a.npz", x=x)
    code = "print(tenfold.describe(path)['tensors'][0]['zeros'])"
    assert run_in_little_memory(code, "a.npz", 40) == f"{2**24 - 1}\n"


def test_initial():
    np.save("x.npy", np.int64([1, 2]))
    for shards in (["x.npy"], ["x.npy"] * 2):
        assert output_of("reduce", "max", *shards, "--initial", str(2**62 + 1)) == f"{2**62 + 1}\n"
    assert run("reduce", "mean", "x.npy", "--initial", "1").returncode == 2
    assert "not a number" in run("reduce", "max", "x.npy", "--initial", "big").stderr


def test_arrays_by_name():
    np.savez("a.npz", z=np.ones(2, np.complex64), **TENSORS)
    of_file = [{**each, "file": None} for each in tenfold.describe("a.npz")["tensors"]]
    with np.load("a.npz") as arrays:
        assert tenfold.describe(arrays)["tensors"] == of_file
    assert [each["name"] for each in tenfold.describe(TENSORS, match="*t")["tensors"]] == [
        "weight",
        "lost",
    ]
    with pytest.raises(TypeError, match="one path at a time"):
        tenfold.describe(["a.npz", "a.npz"])


def test_a_training_checkpoint():
    saved = {"model": {"layer": {"weight": SPOILED}}, "epoch": 3, "tag": "best", "groups": [{}]}
    found = tenfold.describe(saved)["tensors"]
    assert [(each["name"], each["dtype"], each["nan"]) for each in found] == [
        ("model.layer.weight", "float32", 1),
        ("epoch", "int64", 0),
        ("tag", "str", None),
        ("groups", "list", None),
    ]
    assert tenfold.describe(saved, match="*.weight")["tensors"] == found[:1]


def test_careless_calls():
    with pytest.raises(TypeError, match="a path, an array or a mapping, not a BytesIO"):
        tenfold.describe(io.BytesIO())
    with pytest.raises(TypeError, match="match must be a str"):
        tenfold.describe(SPOILED, match=None)


def test_a_sparse_weight_is_listed_with_the_reason():
    values = onnx.numpy_helper.from_array(np.float32([1]), "w")
    sparse = onnx.helper.make_sparse_tensor(
        values, onnx.numpy_helper.from_array(np.int64([2])), [4]
    )
    graph = onnx.helper.make_graph([], "g", [], [], sparse_initializer=[sparse])
    onnx.save(onnx.helper.make_model(graph), "m.onnx")
    assert "not read: it is sparse" in output_of("describe", "m.onnx")
