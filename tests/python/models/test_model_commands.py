"""`tenfold inspect` and `tenfold run`."""

import json
import resource
import subprocess
from pathlib import Path
from urllib.parse import quote

import numpy as np
import onnx
import pytest
from onnx import helper

import tenfold
from command import output_of, refusal_of, run
from onnx_tools import EXPORTS, build, load, parse, report

X = np.arange(6, dtype=np.float32).reshape(2, 3)
ODD_NAMES = [
    'a"b\\',
    "\\N <b>&amp;</b>",
    "x -> y; }",
    "/Add_output_0",
    "..",
    "naïve 名",
    "a=b",
    "100%",
]


@pytest.fixture(autouse=True)
def _in_a_folder_with_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)


def test_a_reduction_in_json_and_as_text():
    onnx.save(
        parse("(float16[n, 4, 5] x) => (y) { [pool] y = ReduceMean<axes = [-1, 1]>(x) }", 13),
        "m.onnx",
    )
    assert json.loads(output_of("inspect", "m.onnx", "--json")) == {
        "format": "onnx",
        "opset": 13,
        "nodes": 1,
        "inputs": [{"name": "x", "dtype": "float16", "shape": ["n", 4, 5]}],
        "outputs": [{"name": "y", "dtype": "float16", "shape": ["n", 1, 1]}],
        "faults": [],
        "reductions": [
            {
                "node": "pool",
                "scope": "",
                "op": "mean",
                "op_type": "ReduceMean",
                "input": "x",
                "output": "y",
                "dtype": "float16",
                "input_shape": ["n", 4, 5],
                "output_shape": ["n", 1, 1],
                "axes": [1, 2],
                "listed_axes": [-1, 1],
                "keepdims": True,
                "bytes_read": None,
                "bytes_read_formula": "40*n",
                "flags": ["unsorted_axes"],
                "pattern": None,
            }
        ],
    }
    table = output_of("inspect", "m.onnx")
    assert (
        "1 x ReduceMean, axes [1, 2], unsorted_axes\n    float16 [n, 4, 5] -> [n, 1, 1]\n"
        "    bytes read by each: 40*n\n    pool\n" in table
    )
    assert table == tenfold.load("m.onnx").inspect()


@pytest.mark.parametrize(
    ("body", "axes", "flags"),
    [
        ("a = Constant<value_ints = [0, -1]>()  y = ReduceSum(x, a)", [0, 1], []),
        ("a = Constant<value_ints = [1, -1]>()  y = ReduceSum(x, a)", [1], ["duplicate_axes"]),
        ("y = ReduceL1<noop_with_empty_axes = 1>(x)", [], ["noop_with_empty_axes"]),
        ("y = ReduceL1(x, none)", [0, 1], ["empty_axes"]),
        ("y = ReduceMax(x, given)", None, ["runtime_axes"]),
        ("s = Shape(given)  y = ReduceMax(x, s)", [1], ["runtime_axes"]),
        ("y = ArgMin<keepdims = 2>(x)", [0], ["odd_keepdims"]),
        ("y = GlobalLpPool<p = 3>(x)", [], []),
    ],
)
def test_flags(body, axes, flags):
    model = parse(f"(float[2, 3] x, int64[1] given) => (y) <int64[0] none = {{}}> {{ {body} }}")
    (found,) = report(model)["reductions"]
    assert (found["axes"], found["flags"], found["bytes_read"]) == (axes, flags, 24)


def test_normalisations_count_and_equal_reductions_are_shown_once():
    model = load(
        parse("""(float[2, 3] x, float[3] w) => (y) {
        [a] p = Softmax(x)  [b] q = Softmax(p)  [c] r = Softmax(q)
        [norm] y = LayerNormalization<axis = 0>(r, w) }""")
    )
    assert [(each["op"], each["axes"]) for each in report(model)["reductions"]] == [
        *[("softmax", [1])] * 3,
        ("layer_norm", [0, 1]),
    ]
    text = model.inspect()
    assert text.startswith("ONNX, opset 18: 4 nodes, 4 reductions")
    assert "3 x Softmax, axes [1]" in text
    assert "a and 2 more" in text


@pytest.mark.parametrize(
    ("name", "patterns"),
    [
        ("convnext_ln", ["layer_norm"] * 2),
        ("rmsnorm_f16", ["rms_norm"]),
        ("logsumexp_manual", ["logsumexp"] * 2),
        ("meanpool_l2", ["masked_mean", "masked_mean", "l2_normalize"]),
        ("se_mean", [None]),
    ],
)
def test_each_reduction_has_its_pattern(name, patterns):
    model = tenfold.load(next(path for path in EXPORTS if path.stem == f"{name}_opset13"))
    assert [each["pattern"] for each in report(model)["reductions"]] == patterns


def test_subgraphs_and_functions():
    model = load(
        parse("""(float[2, 3] x, bool c, int64 n) => (y, z) <int64[1] last = {1},
            int64[1] far = {7}> {
        [outer] y = Loop(n, c) <body = b (int64 i, bool go) => (go, v) {
            [inner] v = If(go) <then_branch = t () => (p) { p = ReduceSum(x, last) },
                                else_branch = e () => (q) { q = ReduceMin(x, far) }> }>
        z = custom.Top<along = 1>(x) }
        <domain: "custom", opset_import: ["": 13]> Top<along>(a) => (b, d) {
            b = ArgMax<axis: int = @along>(a)  d = ReduceMax<axes = [1]>(a) }""")
    )
    assert [
        (r["scope"], r["op"], r["output_shape"], r["flags"]) for r in report(model)["reductions"]
    ] == [
        ("outer/body/inner/then_branch", "sum", [2, 1], []),
        ("outer/body/inner/else_branch", "min", None, ["axis_out_of_range"]),
        ("function Top", "argmax", None, ["set_by_caller"]),
        ("function Top", "max", None, []),
    ]
    assert sum(vertex.get("style") == "filled" for vertex in drawn(model.inspect("dot"))) == 4


def drawn(dot):
    finished = subprocess.run(
        ["dot", "-Tjson"], input=dot, capture_output=True, text=True, check=True
    )
    assert finished.stderr == ""
    return json.loads(finished.stdout)["objects"]


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_exports_have_every_rank_known_and_draw(path):
    reductions = json.loads(output_of("inspect", path, "--json"))["reductions"]
    expected = [
        n for n in onnx.load(path).graph.node if n.op_type.startswith(("Reduce", "Arg", "Global"))
    ]
    assert [found["node"] for found in reductions] == [node.name for node in expected]
    assert all(
        found["axes"] and found["output_shape"] and found["bytes_read_formula"]
        for found in reductions
    )
    vertices = drawn(output_of("inspect", path, "--dot"))
    assert sum(vertex.get("style") == "filled" for vertex in vertices) == len(expected)


def test_names_stay_text():
    nodes = [helper.make_node("ReduceSum", ["i=n"], [name], name) for name in ODD_NAMES]
    onnx.save(build(nodes, {"i=n": X}, ODD_NAMES), "m.onnx")
    assert [
        r["node"] for r in json.loads(output_of("inspect", "m.onnx", "--json"))["reductions"]
    ] == ODD_NAMES
    vertices = drawn(output_of("inspect", "m.onnx", "--dot"))
    shown = {step.get("text") for vertex in vertices for step in vertex["_ldraw_"]}
    assert shown >= set(ODD_NAMES)
    output_of("run", "m.onnx", "--input", "i=n=x.npy", "-o", "out")
    assert {path.name for path in Path("out").iterdir()} == {
        quote(name, "") + ".npy" for name in ODD_NAMES
    }


def test_control_characters_broken_text_and_long_names():
    names = ["\x1b[2J\nBAD", "n" * 400, "n" * 401]
    nodes = [helper.make_node("ReduceSum", ["x"], [name]) for name in names]
    Path("m.onnx").write_bytes(
        build(nodes, {"x": X}, names).SerializeToString().replace(b"BAD", b"\xff\xc3(")
    )
    assert r"\x1b[2J\n\xff\xc3(" in output_of("inspect", "m.onnx")
    assert len(json.loads(output_of("inspect", "m.onnx", "--json"))["reductions"]) == 3
    assert len(drawn(output_of("inspect", "m.onnx", "--dot"))) == 7
    output_of("run", "m.onnx", "--input", "x.npy", "-o", "out")
    assert [np.load(path).item() for path in Path("out").iterdir()] == [15] * 3
    assert len(tenfold.load("m.onnx").run({"x": X})) == 3


@pytest.mark.parametrize("options", [[], ["--reference"], ["--threads", "1"]])
def test_run(options):
    onnx.save(
        parse(
            "(float[n, 3] x, float[3] w) => (y, i) { p "
            "= Mul(x, w)  y = ReduceL1(p)  i = ArgMin(p) }"
        ),
        "m.onnx",
    )
    np.save("x.npy", np.asfortranarray(X.astype(">f4")))
    np.save("w.npy", np.float32([1, -1, 1]))
    printed = output_of(
        "run", "m.onnx", "--input", "x=x.npy", "--input", "w=w.npy", "-o", "a/b", *options
    )
    assert printed == "a/b/y.npy: float32 [1, 1]\na/b/i.npy: int64 [1, 3]\n"
    assert (np.load("a/b/y.npy").tolist(), np.load("a/b/i.npy").tolist()) == ([[15]], [[0, 1, 0]])


def test_bfloat16_travels_as_float32():
    onnx.save(parse("(bfloat16[1] x) => (y) { y = ReduceSum(x) }"), "m.onnx")
    np.save("x.npy", np.float32([257]))
    output_of("run", "m.onnx", "--input", "x.npy", "-o", "out")
    np.testing.assert_array_equal(np.load("out/y.npy"), np.float32([256]), strict=True)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "m.onnx: input 'x' of node 'add' (Add): it is missing"),
        (
            ["x=x.npy", "w=x.npy"],
            "input 'w' of node 'add' (Add): it is float32 [2, 3], but the model takes float32 [3]",
        ),
        (["x=x.npy", "x=x.npy"], "'x' is given twice"),
        (["z=x.npy"], "it has no input 'z'; its inputs are 'x', 'w'"),
        (["x.npy"], "write NAME=FILE.npy"),
        (["x=absent.npy"], "absent.npy: cannot open it"),
    ],
)
def test_bad_inputs_write_nothing(inputs, message):
    onnx.save(parse("(float[n, 3] x, float[3] w) => (y) { [add] y = Add(x, w) }"), "m.onnx")
    assert message in refusal_of(
        "run", "m.onnx", *(f"--input={each}" for each in inputs), "-o", "out"
    )
    assert not Path("out").exists()


def test_a_network_is_refused_before_its_inputs_are_read():
    network = next(path for path in EXPORTS if path.name.startswith("se_"))
    line = refusal_of("run", network, "--input", "x=absent.npy", "-o", "out")
    assert "(Conv)" in line
    assert "whole networks run in ONNX Runtime" in line


def test_a_failed_write_replaces_no_output():
    onnx.save(
        parse("(float[2, 3] x) => (a, b) <int64[2] r = {99, 99}> { a = Neg(x)  b = Tile(x, r) }"),
        "m.onnx",
    )
    Path("out").mkdir()
    Path("out/a.npy").write_text("earlier")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "b.npy: cannot write it" in refusal_of(
        "run", "m.onnx", "--input", "x.npy", "-o", "out", preexec_fn=limit_files
    )
    assert [path.read_text() for path in Path("out").iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    "arguments", [["inspect"], ["inspect", "m.onnx", "--json", "--dot"], ["run", "m.onnx"]]
)
def test_bad_usage(arguments):
    assert run(*arguments).returncode == 2
