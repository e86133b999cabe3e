import json
import os
import pty
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy

import exact
import tenfold
from command import PROGRAM, run

CUBE = np.random.default_rng(3).integers(1, 9, (3, 4, 5)).astype(np.float32)


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_cube(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", CUBE)


def reduced(*arguments):
    finished = run("reduce", *arguments, "-o", "out.npy")
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, "", "")
    return np.load("out.npy")


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def sparse_file(name, shape):
    array = npy.open_memmap(name, "w+", np.float32, shape)
    array[-1, -1] = 7
    array.flush()


@pytest.mark.parametrize("op", exact.OPS)
def test_every_op(op):
    got = reduced(op, "cube.npy", "--axis", "-1", "--axis", "0")
    assert_same(got, getattr(tenfold, op)(CUBE, (-1, 0)))


def test_options():
    assert_same(reduced("sum", "cube.npy"), np.asarray(CUBE.sum()))
    assert_same(reduced("sum", "--axis", "1", "cube.npy", "--keepdims"), CUBE.sum(1, keepdims=True))
    assert_same(reduced("sum", "cube.npy", "--axis=0,2", "--threads", "3"), CUBE.sum((0, 2)))
    assert_same(reduced("sum_square", "cube.npy", "--no-axes"), CUBE**2)
    assert_same(
        reduced("argmax", "cube.npy", "--axis", "2", "--last"), 4 - CUBE[..., ::-1].argmax(2)
    )
    assert reduced("mean", "cube.npy", "--dtype", "float64") == CUBE.mean(dtype=np.float64)
    rounded = tenfold.mean(CUBE, 0, dtype="bfloat16").astype(np.float32)
    assert_same(reduced("mean", "cube.npy", "--axis", "0", "--dtype", "bfloat16"), rounded)


def test_prints_the_whole_result():
    assert (
        json.loads(run("reduce", "sum", "cube.npy", "--axis", "1").stdout) == CUBE.sum(1).tolist()
    )
    assert np.float32(run("reduce", "mean", "cube.npy").stdout) == tenfold.mean(CUBE)
    assert run("reduce", "all", "cube.npy").stdout == "true\n"


@pytest.mark.parametrize("dtype", [d for d in exact.DTYPES if d.kind != "V"], ids=str)
def test_every_way_that_numpy_saves(dtype):
    for version, order, endian in [
        ((1, 0), "C", "<"),
        ((2, 0), "F", ">"),
        ((3, 0), "F", "<"),
        ((1, 0), "C", ">"),
    ]:
        with Path("x.npy").open("wb") as file:
            npy.write_array(file, CUBE.astype(dtype.newbyteorder(endian), order), version)
        assert_same(reduced("max", "x.npy", "--axis", "1"), CUBE.astype(dtype).max(1))


def test_scalars_empty_arrays_and_other_writers_headers():
    np.save("x.npy", -3.0)
    assert reduced("l1", "x.npy") == 3
    np.save("x.npy", np.zeros((0, 2)))
    assert_same(reduced("prod", "x.npy", "--axis", "0"), np.ones(2))
    assert reduced("prod", "x.npy", "--axis", "1").shape == (0,)
    header = '{"shape":(2L,1L),"fortran_order":False,"descr":"<i2"}\n'
    Path("x.npy").write_bytes(with_header(header, b"\x01\x00\x02\x01"))
    assert reduced("sum", "x.npy") == 259


def assert_refused(finished, name, cause):
    assert (finished.returncode, finished.stdout or "") == (1, "")
    assert finished.stderr.startswith(f"tenfold: {name}: ")
    assert cause in finished.stderr
    assert finished.stderr.count("\n") == 1


def header_for(descr, shape):
    return with_header(f"{{'descr': {descr!r}, 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"1,2,3\n", "not a .npy file"),
        (b"PK\x03\x04", ".npz"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\x93NUMPY\x04\x00\x00\x00", "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "the limit is"),
        (with_header("{'descr': '<f4'}"), "damaged"),
        (with_header("{'descr': '<f\n4'}"), "damaged"),
        (header_for("<c8", (0,)), "complex"),
        (header_for("|O", (0,)), "objects"),
        (header_for("<V2", (0,)), "bfloat16"),
        (header_for("<V1", (0,)), "8-bit floats"),
        (header_for("<f1", (0,)), "8-bit floats"),
        (header_for([("a", "<f4")], (0,)), "records"),
        (header_for("<f4", (-1,)), "damaged"),
        (header_for("<f4", (2**62, 4)), "over 2^63"),
        (header_for("<f4", (1,) * 33), "at most 32 axes"),
    ],
)
def test_a_foreign_file_gets_one_line(content, cause):
    Path("x.npy").write_bytes(content)
    assert_refused(run("reduce", "sum", "x.npy"), "x.npy", cause)


def test_every_truncation_gets_one_line():
    whole = Path("cube.npy").read_bytes()
    for length in [*range(1, 132), len(whole) - 1]:
        Path("x.npy").write_bytes(whole[:length])
        assert_refused(run("reduce", "sum", "x.npy"), "x.npy", "truncated")


def test_other_bad_input():
    os.mkfifo("pipe")
    Path("link").symlink_to("nowhere")
    assert_refused(run("reduce", "sum", "cube.npy", "-o", "link"), "link", "link to nothing")
    assert_refused(run("reduce", "sum", "gone.npy"), "gone.npy", "No such file")
    Path("empty").mkdir()
    assert_refused(run("reduce", "sum", "empty"), "empty", "folder")
    assert_refused(run("reduce", "sum", "pipe"), "pipe", "pipe or a device")
    assert_refused(run("reduce", "sum", "cube.npy", "--axis", "3"), "cube.npy", "axis 3 is out")
    assert_refused(run("reduce", "sum", "cube.npy", "--dtype", "int8"), "cube.npy", "cannot give")
    assert_refused(run("reduce", "sum", "cube.npy", "-o", "no/x.npy"), "no/x.npy", "No such file")
    assert_refused(run("reduce", "sum", "cube.npy", "-o", "pipe"), "pipe", "not an ordinary file")
    with Path("/dev/full").open("w") as full:
        assert_refused(run("reduce", "sum", "cube.npy", stdout=full), "standard output", "No space")


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "fold",
        "reduce sum",
        "reduce mode cube.npy",
        "reduce sum cube.npy --axis x",
        "reduce sum cube.npy --axis 0 --no-axes",
        "reduce sum cube.npy --dtype real",
        "reduce sum cube.npy --threads 0",
        "reduce sum cube.npy --last",
    ],
)
def test_bad_usage(arguments):
    finished = run(*arguments.split())
    assert (finished.returncode, finished.stdout) == (2, "")
    assert finished.stderr


def test_the_output_replaces_its_target_only_when_whole():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    arguments = ("reduce", "sum_square", "cube.npy", "--no-axes", "-o", "link.npy")
    Path("link.npy").symlink_to("cube.npy")
    Path("cube.npy").chmod(0o600)
    assert_refused(run(*arguments, preexec_fn=limit_file_size), "link.npy", "too large")
    assert_same(np.load("cube.npy"), CUBE)
    assert run(*arguments).returncode == 0
    assert_same(np.load("cube.npy"), CUBE**2)
    assert Path("cube.npy").stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in Path().iterdir()) == ["cube.npy", "link.npy"]


def test_a_file_larger_than_the_memory_allowed():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    sparse_file("big.npy", (1 << 14, 1 << 14))
    assert (
        run("reduce", "sum", "big.npy", "--threads", "2", preexec_fn=limit_memory).stdout == "7\n"
    )


def test_long_work_shows_progress_and_can_be_interrupted():
    """The file is a terabyte of holes, so the work outlasts the wait on any machine."""
    sparse_file("big.npy", (1 << 26, 1 << 12))
    terminal, theirs = pty.openpty()
    arguments = [PROGRAM, "reduce", "sum", "big.npy", "--axis", "0", "-o", "cube.npy"]
    with subprocess.Popen(arguments, stderr=theirs) as process:
        os.close(theirs)
        shown = os.read(terminal, 100)
        process.terminate()
    os.close(terminal)
    assert shown.startswith(b"\rsum: ")
    assert process.returncode == -signal.SIGTERM
    assert_same(np.load("cube.npy"), CUBE)
    assert sorted(path.name for path in Path().iterdir()) == ["big.npy", "cube.npy"]


def test_info():
    lines = dict(line.split(": ", 1) for line in run("info").stdout.splitlines())
    assert lines["version"] == tenfold.__version__
    assert lines["instruction set"].startswith(tenfold.instruction_set())
    assert lines["threads"] == str(tenfold.get_num_threads())
    assert lines["cuda"] == tenfold.cuda_status()
    assert lines[".npz reader"] == "built"
    has_plugin = Path(tenfold._core.__file__).with_name("libtenfold_onnxruntime.so").exists()
    assert lines["ONNX Runtime plugin"].startswith("built" if has_plugin else "left out; install")


@pytest.mark.parametrize("axes", [["--axis", "0"], ["--axis", "1"], [], ["--no-axes"]], ids=str)
@pytest.mark.parametrize("op", ["var", "nanargmax", "count_nonzero", "logsumexp"])
def test_shards_join_along_axis_0(op, axes):
    shards = [CUBE[:1], CUBE[:0], np.asfortranarray(CUBE[1:].astype(">f4"))]
    for i, shard in enumerate(shards):
        np.save(f"{i}.npy", shard)
    whole = reduced(op, "cube.npy", "--keepdims", *axes)
    np.testing.assert_allclose(
        reduced(op, "0.npy", "1.npy", "2.npy", "--keepdims", *axes), whole, 2e-7, strict=True
    )


@pytest.mark.parametrize("op", ["sum", "var", "argmax"])
def test_wide_shards_need_little_memory(op):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20))

    rows = np.random.default_rng(0).integers(0, 9, (2, 5_000_000)).astype(np.float32)
    np.save("0.npy", rows[:1])
    np.save("1.npy", rows[1:])
    arguments = ["0.npy", "1.npy", "--axis", "0", "--threads", "2", "-o", "out.npy"]
    assert run("reduce", op, *arguments, preexec_fn=limit_memory).returncode == 0
    assert_same(np.load("out.npy"), getattr(np, op)(rows, 0))


@pytest.mark.parametrize("files", [["small.npy"], ["first.npy", "second.npy"]])
def test_several_ops_at_once(files):
    small = np.float32([[1, -4], [3, np.nan]])
    for name, part in (("small", small), ("first", small[:1]), ("second", small[1:])):
        np.save(name, part)
    printed = run("reduce", "nanmean,count,nanprod,nanargmax", *files).stdout
    assert printed.splitlines() == ["nanmean: 0", "count: 3", "nanprod: -12", "nanargmax: 2"]
    assert (
        run("reduce", "linf,sum", *files, "--axis", "0", "-o", "a.npy", "-o", "b.npy").returncode
        == 0
    )
    assert_same(np.load("a.npy"), np.float32([3, np.nan]))
    assert_same(np.load("b.npy"), np.float32([4, np.nan]))
    assert "2 different" in run("reduce", "linf,sum", *files, "-o", "a.npy").stderr.replace(
        "two", "2"
    )


def test_shards_that_do_not_join():
    np.save("other.npy", CUBE[:, 1:])
    finished = run("reduce", "sum", "cube.npy", "other.npy")
    assert finished.returncode == 1
    assert (
        "other.npy: float32 [3, 3, 5] cannot be joined along axis 0 to float32 [3, 4, 5]"
        in finished.stderr
    )


@pytest.mark.parametrize("inputs", [["cube.npy"], ["cube.npy", "cube.npy"]])
def test_two_results(inputs):
    whole = np.concatenate([CUBE] * len(inputs))
    assert (
        run(
            "reduce",
            "mean_var",
            *inputs,
            "--axis",
            "0",
            "--correction",
            "1",
            "-o",
            "m.npy",
            "-o",
            "v.npy",
        ).returncode
        == 0
    )
    np.testing.assert_allclose(
        [np.load("m.npy"), np.load("v.npy")], [whole.mean(0), whole.var(0, ddof=1)], 1e-6
    )
    assert run("reduce", "max_argmax", *inputs).stdout.split() == ["8", str(whole.argmax())]


@pytest.mark.parametrize(
    "arguments", [["min_max", "-o", "one.npy"], ["softmax"], ["sum", "--correction", "1"]], ids=str
)
def test_usage_that_does_not_suit_the_op(arguments):
    assert run("reduce", arguments[0], "cube.npy", *arguments[1:]).returncode == 2


def test_two_results_refuse_one_file_under_two_names():
    finished = run("reduce", "mean_var", "cube.npy", "-o", "a.npy", "-o", "./a.npy")
    assert finished.returncode == 2
    assert "two different files" in finished.stderr


@pytest.mark.parametrize("wrong", ["mode", "softmax", "sum,rms_norm"])
def test_the_ops_that_an_error_lists_all_work(wrong):
    finished = run("reduce", wrong, "cube.npy")
    assert finished.returncode == 2
    offered = finished.stderr.splitlines()[0].split("the ops are ")[1].split(", ")
    assert set(offered) > set(exact.OPS)
    assert [op for op in offered if run("reduce", op, "cube.npy").returncode != 0] == []


@pytest.mark.parametrize("name", ["out.csv", "out.TXT", "out.npz", "out.npy.gz", "out.onnx"])
def test_an_output_named_as_another_format_is_refused(name):
    Path(name).write_text("earlier")
    finished = run("reduce", "sum", "cube.npy", "-o", name)
    assert finished.returncode == 2
    assert "end the name with .npy" in finished.stderr
    assert Path(name).read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "noted"),
    [("out", False), ("out.NPY", False), (".out", False), ("out.tmp", True), ("run.1", True)],
)
def test_other_output_names_are_written(name, noted):
    finished = run("reduce", "sum", "cube.npy", "-o", name)
    assert (finished.returncode, "written as NumPy's binary format" in finished.stderr) == (
        0,
        noted,
    )
    assert np.load(name) == CUBE.sum()


def test_the_output_may_be_a_redirected_standard_output():
    with Path("result.txt").open("wb") as file:
        finished = run("reduce", "sum", "cube.npy", "-o", "/dev/stdout", stdout=file)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert np.load("result.txt") == CUBE.sum()


@pytest.mark.parametrize("command", ["convert", "optimize"])
def test_onnx_is_not_written_under_another_formats_name(command):
    model = Path(__file__).parents[2] / "data/tflite/reductions.tflite"
    finished = run(command, model, "-o", "out.tflite")
    assert (finished.returncode, Path("out.tflite").exists()) == (2, False)
    assert "end the name with .onnx" in finished.stderr
    assert "written as binary ONNX" in run(command, model, "-o", "out.pb").stderr


def test_an_output_file_is_advised_where_it_saves_memory():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (32 << 20, 32 << 20))

    def outcome(*arguments):
        options = ("--axis", "0", "--threads", "1")
        return run("reduce", "sum", *arguments, *options, preexec_fn=limit_memory)

    np.save("wide.npy", np.zeros((0, 1 << 23)))
    assert "with -o" in outcome("wide.npy").stderr
    assert outcome("wide.npy", "-o", "out.npy").returncode == 0
    assert outcome("wide.npy", "wide.npy", "-o", "out.npy").returncode == 0


@pytest.mark.parametrize("arguments", ["describe", "describe --json", "reduce max --no-axes"])
def test_long_text_that_cannot_be_written_is_an_error(arguments):
    with Path("/dev/full").open("w") as full:
        finished = run(*arguments.split(), *["cube.npy"] * 300, stdout=full)
    assert_refused(finished, "standard output", "No space")


@pytest.mark.parametrize("arguments", ["--help", "reduce --help", "--version", "info"])
def test_help_that_cannot_be_written_is_an_error(arguments):
    with Path("/dev/full").open("w") as full:
        assert_refused(run(*arguments.split(), stdout=full), "standard output", "No space")


def test_many_deflated_shards_need_little_memory():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (80 << 20, 80 << 20))

    shard = np.zeros((500, 1000), ">f4", "F")
    for i in range(60):
        shard[:, 1] = np.arange(500 * i, 500 * (i + 1))
        np.savez_compressed(f"{i}.npz", x=shard)
    arguments = [*(f"{i}.npz" for i in range(60)), "--axis", "1", "--threads", "2"]
    finished = run("reduce", "sum", *arguments, preexec_fn=limit_memory)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert json.loads(finished.stdout) == list(range(30_000))


def test_a_real_number_is_read_as_python_reads_it():
    """Rounded first to a long double, this one ends on the wrong side."""
    np.save("x.npy", [0.0, 1.0])
    assert reduced("quantile", "x.npy", "-q", "0.002877") == 0.002877


@pytest.mark.parametrize(
    "arguments",
    [("quantile", "-q", ""), ("var", "--ddof", ""), ("max", "--initial", "+-1")],
    ids=str,
)
def test_what_is_no_number_is_refused(arguments):
    finished = run("reduce", arguments[0], "cube.npy", *arguments[1:])
    assert finished.returncode == 2
    assert "is not a number" in finished.stderr


def test_a_message_shows_any_name_as_one_line_of_text():
    folder = "é" * 101 + "/" + "x" * 200
    finished = run("reduce", "sum", f"{folder}/a\x1b[31m\n.npy")
    assert_refused(finished, rf"{folder}/a\x1b[31m\n.npy", "No such file")


def test_careless_names():
    np.savez("none.npz")
    Path("loop").symlink_to("loop")
    assert_refused(run("reduce", "sum", "none.npz"), "none.npz", "no tensors")
    assert_refused(run("reduce", "sum", "cube.npy", "--tensor", "a"), "cube.npy", "leave out")
    assert_refused(run("reduce", "sum", "cube.npy", "--where", "loop"), "loop", "symbolic links")
    assert_refused(run("reduce", "sum", "cube.npy", "-o", "a" * 300), "a" * 300, "too long")
    assert "not to standard output" in run("reduce", "sum", "cube.npy", "-o", "-").stderr
    assert "the path is empty" in run("reduce", "sum", "").stderr
    assert "the path is empty" in run("describe", "").stderr
    assert "median" in run("reduce", "medain", "cube.npy").stderr


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_nan_is_printed_without_a_sign(dtype):
    np.save("x.npy", np.array([-np.nan, np.nan], dtype))
    np.save("mean.npy", 0.0)
    assert run("reduce", "sum", "x.npy", "--no-axes").stdout == "[nan, nan]\n"
    assert run("reduce", "var", "x.npy", "--mean", "mean.npy").stdout == "nan\n"
