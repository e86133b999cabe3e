"""The optimizer as a whole: what survives, `portable`, `check` and the command."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import tenfold
from command import output_of, refusal_of, run, run_in_little_memory
from onnx_tools import EXPORTS, assert_close, build, load, parse, random_inputs, report, session
from tenfold._models.agreement import check_same

SUMS = """(float[n, 3, 4] x) => (float[n, 1, 1] y) <int64[1] a1 = {1}, int64[1] a2 = {2},
    float[n, 3, 1] t>
    { [inner] t = ReduceSum(x, a2)  [outer] y = ReduceSum(t, a1) }"""


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def proto_of(model):
    return onnx.load_from_string(model.to_bytes())


@pytest.mark.parametrize("options", [{}, {"passes": "all"}, {"portable": True}], ids=str)
@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: path.stem)
def test_exports(path, options):
    before = tenfold.load(path)
    written = before.optimize(check=True, **options).to_bytes()
    onnx.checker.check_model(written, full_check=True)
    assert tenfold.Model.from_bytes(written).optimize(**options).to_bytes() == written
    assert before.to_bytes() == path.read_bytes()
    inputs = random_inputs(before, 2)
    for got, expected in zip(
        session(written, True).run(None, inputs), session(path).run(None, inputs), strict=True
    ):
        assert_close(got, expected)


@pytest.mark.parametrize(
    ("name", "passes", "rewrites"),
    [
        ("layernorm_manual", None, {"layer_norm": 1}),
        ("softmax_manual", None, {"softmax": 1}),
        ("logsumexp_manual", "all", {"logsumexp": 2}),
        ("instnorm_var", None, {"share": 1, "layer_norm": 1}),
        ("meanpool_l2", None, {"expand": 1}),
        ("se_chained", None, {"merge": 1, "keepdims": 1, "average_pool": 1}),
        ("convnext_ln", "all", {}),
    ],
)
def test_what_is_found_in_exports(name, passes, rewrites):
    done = (
        tenfold.load(EXPORTS[0].with_name(f"{name}_opset18.onnx"))
        .optimize(passes=passes)
        .optimization
    )
    assert {name: count for name, count in done.rewrites.items() if count} == rewrites


def test_names_notes_and_unknown_nodes_survive():
    model = parse(SUMS)
    model.graph.node.append(helper.make_node("Log", ["x"], ["unread"], domain="custom", level=3))
    model.graph.node.append(helper.make_node("Neg", ["x"], ["tenfold_0"]))
    model.graph.node[1].doc_string = "the total"
    model.graph.node[1].metadata_props.add(key="scope", value="head")
    model.metadata_props.add(key="licence", value="ours")
    after = proto_of(load(model).optimize())
    merged, *others = after.graph.node
    assert (merged.name, merged.doc_string, merged.metadata_props[0].value) == (
        "outer",
        "the total",
        "head",
    )
    assert others == list(model.graph.node[2:])
    assert ([tensor.name for tensor in after.graph.initializer], list(after.graph.value_info)) == (
        ["tenfold_1"],
        [],
    )
    for message in (model.graph, after.graph):
        for field in ("node", "initializer", "value_info"):
            message.ClearField(field)
    assert after == model


def test_subgraphs_are_optimized_and_keep_what_they_capture():
    model = parse("""(float[2, 3, 1] x, bool c) => (float[?, ?, ?] y, float[?, ?, ?] z)
        <int64[1] a0 = {0}, int64[1] a1 = {1}, int64[1] a2 = {2}> {
        same = ReduceSum(x, a2)  t = ReduceMax(x, a1)  z = ReduceMax(t, a0)
        y = If(c) <then_branch = a () => (float[?, ?, ?] p) { u = ReduceSum(same, a0)
            p = ReduceSum(u, a1) },
                   else_branch = b () => (float[?, ?, ?] q) { q = Neg(t) }> }""")
    after = load(model).optimize(check=True)
    onnx.checker.check_model(after.to_bytes(), full_check=True)
    assert [
        (found["op"], found["axes"], bool(found["scope"])) for found in report(after)["reductions"]
    ] == [
        ("max", [1], False),
        ("max", [0], False),
        ("sum", [0, 1], True),
    ]


def test_stale_shapes_are_not_believed():
    """The batch was made dynamic after the shapes were written."""
    text = """(float[N, 4] x) => (y) <float[1, 4] r, float[1, 4] u, int64[1] a0 = {0}> {
        r = Relu(x)  u = custom.Same(r)  y = ReduceSum(u, a0) }"""
    assert load(parse(text)).optimize().optimization.rewrites["unit_axes"] == 0
    assert (
        load(parse(text.replace("N, 4", "1, 4"))).optimize().optimization.rewrites["unit_axes"] == 1
    )


def test_an_old_ir_version_gets_no_initializer_that_is_no_input():
    text = SUMS.replace("x) =>", "x, int64[1] a1, int64[1] a2) =>")
    after = load(parse(text, ir_version=3)).optimize(check=True)
    onnx.checker.check_model(after.to_bytes(), full_check=True)
    assert [node.op_type for node in proto_of(after).graph.node] == ["Constant", "ReduceSum"]


def test_a_long_chain_takes_one_sweep():
    nodes = [helper.make_node("ReduceMax", [f"v{i}"], [f"v{i + 1}"]) for i in range(50_000)]
    after = load(build(nodes, {"v0": np.ones((2, 2))}, ["v50000"])).optimize()
    assert after.optimization.nodes_after == 1


def test_weights_pass_through_without_entering_the_heap():
    model = parse(SUMS)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1 << 23), "weights"))
    onnx.save(model, "in.onnx")
    run_in_little_memory("tenfold.load(path).optimize().save('out.onnx')", "in.onnx", 16)
    assert len(onnx.load("out.onnx").graph.node) == 1
    onnx.save(model, "outside.onnx", save_as_external_data=True, location="weights.bin")
    Path("elsewhere").mkdir()
    tenfold.load("outside.onnx").optimize(check=True).save("elsewhere/out.onnx")
    assert len(onnx.load("elsewhere/out.onnx").graph.initializer[1].raw_data) == 1 << 26


def test_a_model_for_training_is_refused():
    model = parse(SUMS)
    model.training_info.add()
    with pytest.raises(NotImplementedError, match="training graphs"):
        load(model).optimize()


@pytest.mark.parametrize(
    ("x", "node", "opset", "expected"),
    [
        (
            "float[2, 3, 4]",
            "ReduceMean<axes = [-1, 0, 2]>(x)",
            13,
            "y = ReduceMean <keepdims: int = 1, axes: ints = [0, 2]> (x)",
        ),
        (
            "float[2, 3]",
            "ReduceMax<keepdims = 2>(x)",
            11,
            "y = ReduceMax <keepdims: int = 0, axes: ints = [0, 1]> (x)",
        ),
        (
            "float[2, 3]",
            "ArgMax<keepdims = 1>(x)",
            13,
            "y = ArgMax <keepdims: int = 1, axis: int = 0> (x)",
        ),
        (
            "float[2, 3]",
            "ReduceSum<noop_with_empty_axes = 1, keepdims = 0>(x, one)",
            13,
            "y = ReduceSum <keepdims: int = 0> (x, tenfold_0)",
        ),
        ("float[2, 3]", "ReduceL1<noop_with_empty_axes = 1>(x)", 18, "y = Abs (x)"),
        (
            "int32[2, 3]",
            "ReduceL2<noop_with_empty_axes = 1>(x)",
            18,
            "y = ReduceL2 <keepdims: int = 0> (tenfold_",
        ),
    ],
)
def test_portable(x, node, opset, expected):
    model = load(parse(f"({x} x) => (y) <int64[1] one = {{1}}> {{ y = {node} }}", opset))
    after = model.optimize(portable=True, check=True)
    assert expected in onnx.printer.to_text(proto_of(after))
    assert after.optimization.not_portable == []


def test_portable_reports_what_it_cannot_respell():
    onnx.save(
        parse("""(float[2, 3] x, int64[1] axes) => (y, z, w) <int64[1] last = {-1}> {
            [late] y = ReduceSum(x, axes)  u = custom.Mystery(x)  [blind] z = ReduceSum(u,
                last)  w = custom.F(x) }
            <domain: "custom", opset_import: ["": 18]> F(a) => (b)
                { [inside] b = ArgMax<axis = 0>(a) }"""),
        "in.onnx",
    )
    finished = run("optimize", "in.onnx", "-o", "out.onnx", "--portable")
    assert finished.returncode == 0
    late, blind, inside = finished.stderr.splitlines()
    assert late == (
        "tenfold: in.onnx: not re-spelled: node 'late' "
        "(ReduceSum): its axes are known only at run time"
    )
    assert blind.endswith("node 'blind' (ReduceSum): the rank of its input is unknown")
    assert "node 'inside' (ArgMax) in the function 'F'" in inside


@pytest.mark.parametrize(
    ("dtype", "within", "beyond"),
    [
        ("float", 1.00005, 1.0002),
        ("double", 1 + 5e-11, 1 + 2e-10),
        ("float16", 1.005, 1.02),
        ("int32", 1, 2),
    ],
)
def test_check_notices_a_difference(dtype, within, beyond):
    def scaled(factor):
        model = parse(f"({dtype}[n, 4] x) => (y) {{ f = CastLike(k, x)  y = Mul(x, f) }}")
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float64(factor), "k"))
        return load(model)

    check_same(scaled(1), scaled(within), None)
    with pytest.raises(RuntimeError, match="the output 'y'"):
        check_same(scaled(1), scaled(beyond), None)


def test_check_notices_a_lost_nan():
    logarithm, magnitude = (
        load(parse(f"(float[9] x) => (y) {{ y = {op}(x) }}")) for op in ("Log", "Abs")
    )
    with pytest.raises(RuntimeError, match="has lost an infinity or a NaN"):
        check_same(logarithm, magnitude, None)


def test_the_command():
    onnx.save(parse(SUMS), "m.onnx")
    assert (
        output_of("optimize", "m.onnx", "-o", "m.onnx", "--passes", "l1, keepdims")
        == "nodes: 2 before, 2 after\n"
    )
    assert (
        output_of("optimize", "m.onnx", "-o", "m.onnx")
        == "merge: 1 rewrite\nnodes: 2 before, 1 after\n"
    )
    assert len(onnx.load("m.onnx").graph.node) == 1
    assert "cannot write it" in refusal_of("optimize", "m.onnx", "-o", "absent/m.onnx")


@pytest.mark.parametrize("options", [["--passes", "merj"], ["--passes", "merge", "--portable"], []])
def test_bad_usage(options):
    assert (
        run("optimize", "m.onnx", *options, *(["-o", "out.onnx"] if options else [])).returncode
        == 2
    )


def test_the_help_and_the_manual_list_the_passes_and_their_defaults():
    model = load(parse(SUMS))
    default = model.optimize().optimization.rewrites
    lines = output_of("optimize", "--help").splitlines()
    manual = (Path(__file__).parents[3] / "docs/guides/optimizer.md").read_text(encoding="utf-8")
    for name in model.optimize(passes="all").optimization.rewrites:
        (line,) = (line for line in lines if line.startswith(f"  {name} "))
        assert line.endswith("(off by default)") == (name not in default)
        assert f"| `{name}` | {'on' if name in default else 'off'} |" in manual
    with pytest.raises(ValueError, match="unknown pass 'merj'; the passes are constants, share"):
        model.optimize(passes=["merj"])
