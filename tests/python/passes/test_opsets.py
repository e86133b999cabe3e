"""Raising a whole model's opset, and the reasons for what the optimizer leaves."""

import itertools
import re

import numpy as np
import onnx
import pytest
from onnx import helper

import tenfold
from command import output_of
from onnx_tools import EXPORTS, build, load, newest_runtime_opset, parse

#: At opset 9, with each op that Tenfold re-spells, a subgraph, and ops that it does not run.
OLD = """(float[2, 3, 4] x, bool c) => (float[?, ?] y, int64[?, ?, ?] i)
    <float[4, 4] w = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}> {
    m = MatMul(x, w)  d = Dropout<ratio = 0.3>(m)  k = Clip<min = -9.0>(d)
    p = Pad<pads = [0, 0, 1, 0, 0, 1], value = 2.0>(k)
    s = Slice<starts = [1], ends = [5], axes = [2]>(p)
    a, b = Split<axis = 2>(s)  e, f = Split<axis = 2, split = [1, 3]>(s)  v, i = TopK<k = 2>(f)
    g = Softmax<axis = 2>(a)  h = Sum(g, b, e, v)
    u = Unsqueeze<axes = [0]>(h)  q = Squeeze<axes = [0]>(u)
    y = If(c) <
        then_branch = t () => (float[?, ?] r) { r = ReduceSum<axes = [1], keepdims = 0>(q) },
        else_branch = o () => (float[?, ?] z) { z = ReduceMax<axes = [1], keepdims = 0>(q) }> }"""


@pytest.mark.parametrize("opset", [13, 17, 18, newest_runtime_opset()])
@pytest.mark.parametrize("ir_version", [3, 7])
def test_a_raised_model_is_valid_and_gives_the_same(opset, ir_version):
    model = parse(OLD, 9, ir_version)
    if ir_version == 3:
        model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [4, 4]))
    raised = onnx.load_from_string(load(model).optimize(opset=opset, check=True).to_bytes())
    onnx.checker.check_model(raised, full_check=True)
    assert {each.domain: each.version for each in raised.opset_import} == {"": opset, "custom": 1}
    assert [each.name for each in raised.graph.input] == ["x", "c"]


def breaking_changes():
    """Wherever ONNX's schemas show that a node of the version before may no longer be valid."""
    schemas = [each for each in onnx.defs.get_all_schemas_with_history() if each.domain == ""]
    schemas.sort(key=lambda each: (each.name, each.since_version))
    for old, new in itertools.pairwise(schemas):
        if old.name != new.name or not 7 < new.since_version <= 29:
            continue
        changed = [
            each
            for name, each in old.attributes.items()
            if name not in new.attributes
            or new.attributes[name].default_value != each.default_value
        ]
        if changed or new.deprecated or new.min_input > old.min_input:
            yield pytest.param(old, new, changed, id=f"{new.name}-{new.since_version}")


@pytest.mark.parametrize(("old", "new", "changed"), list(breaking_changes()))
def test_no_node_that_its_schema_outgrew_is_kept_as_it_was(old, new, changed):
    examples = {
        "INT": 1,
        "INTS": [0, 0] if old.name == "Pad" else [0],
        "FLOAT": 0.5,
        "FLOATS": [1.0],
        "STRING": "bilinear",
    }
    attributes = {each.name: examples[each.type.name] for each in changed}
    node = helper.make_node(
        old.name, ["x"] * old.min_input, ["y", "z"][: old.min_output], "old", **attributes
    )
    model = load(build([node], {"x": np.ones((2, 2, 2), np.float32)}, opset=new.since_version - 1))
    try:
        raised = onnx.load_from_string(
            model.optimize(opset=max(13, new.since_version), passes=[]).to_bytes()
        )
    except NotImplementedError as error:
        outcome = (
            "named" if f"node 'old' ({old.name}): its op changed" in str(error) else str(error)
        )
    else:
        outcome = "kept" if raised.graph.node[0] == node else "re-spelled"
    assert outcome in ("named", "re-spelled")


def test_what_cannot_be_raised():
    softmax = load(parse("(float[2, 3, 4] x) => (y) { [wide] y = Softmax<axis = 1>(x) }", 11))
    with pytest.raises(
        NotImplementedError, match=r"'wide' \(Softmax\): its op changed at opset 13"
    ):
        softmax.optimize(opset=13)
    dropout = parse("(float[2] x) => (y) { z, m = Dropout(x)  y = Mul(z, m) }", 9)
    with pytest.raises(NotImplementedError, match=r"Dropout.* changed at opset 10"):
        load(dropout).optimize(opset=13)
    head = parse("(float[n, 5, 1, 1] x) => (y) { y = Softmax(x) }", 9)
    assert load(head).optimize(opset=13, check=True).inspect().startswith("ONNX, opset 13")
    with pytest.raises(ValueError, match="only raises an opset"):
        load(parse("(float[2] x) => (y) { y = Abs(x) }")).optimize(opset=13)


@pytest.mark.parametrize(
    ("name", "messages"),
    [
        ("layernorm_manual", ["1 x layer_norm.*--opset 17 raises"]),
        ("rmsnorm", ["1 x rms_norm.*--opset 23 raises"]),
        ("convnext_ln", ["1 x layer_norm.*only the last axes"]),
        ("logsumexp_manual", ["1 x logsumexp.*the pass logsumexp would form it"]),
        ("softmax_manual", []),
    ],
)
def test_what_is_left_is_explained(name, messages, tmp_path):
    path = next(path for path in EXPORTS if path.stem == f"{name}_opset13")
    left = tenfold.load(path).optimize().optimization.left
    assert len(left) == len(messages)
    printed = output_of("optimize", path, "-o", tmp_path / "out.onnx")
    for found, expected in zip(left, messages, strict=True):
        assert re.match(expected, found)
        assert f"left: {found}\n" in printed


def test_the_advice_works(tmp_path):
    path = next(path for path in EXPORTS if path.stem == "layernorm_manual_opset13")
    printed = output_of("optimize", path, "-o", tmp_path / "out.onnx", "--opset", "17")
    assert "layer_norm: 1 rewrite" in printed
    assert "left" not in printed
