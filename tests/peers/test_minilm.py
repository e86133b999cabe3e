"""A real network. It is downloaded once, into the model hub's cache."""

from pathlib import Path

import onnx
import pytest

import tenfold
from onnx_tools import load, report


def test_round_trip(minilm, tmp_path):
    tenfold.load(minilm).save(tmp_path / "copy.onnx")
    assert (tmp_path / "copy.onnx").read_bytes() == Path(minilm).read_bytes()


def test_every_reduction_has_its_shape(minilm):
    reductions = report(tenfold.load(minilm))["reductions"]
    expected = {
        "ReduceMean": (["batch_size", "sequence_length", 384], [2], []),
        "Softmax": (["batch_size", 12, "sequence_length", "sequence_length"], [3], []),
    }
    nodes = [node for node in onnx.load(minilm).graph.node if node.op_type in expected]
    assert len(reductions) == len(nodes) > 0
    for found in reductions:
        assert (found["input_shape"], found["axes"], found["flags"]) == expected[found["op_type"]]


@pytest.mark.parametrize(
    ("opset", "options", "least"), [(11, {}, 0), (11, {"portable": True}, 26), (17, {}, 13)]
)
def test_optimizing_keeps_the_outputs(minilm, opset, options, least):
    model = load(onnx.version_converter.convert_version(onnx.load(minilm), opset))
    written = model.optimize(check=True, **options)
    assert sum(written.optimization.rewrites.values()) >= least
    onnx.checker.check_model(written.to_bytes(), full_check=True)
