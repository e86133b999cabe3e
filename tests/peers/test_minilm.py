"""A real network. It is downloaded once, into the model hub's cache."""

from pathlib import Path

import onnx

import tenfold
from onnx_tools import report


def test_round_trip(minilm, tmp_path):
    tenfold.load(minilm).save(tmp_path / "copy.onnx")
    assert (tmp_path / "copy.onnx").read_bytes() == Path(minilm).read_bytes()


def test_every_reduction_has_its_shape(minilm):
    reductions = report(tenfold.load(minilm))["reductions"]
    assert (
        len(reductions) == sum(n.op_type == "ReduceMean" for n in onnx.load(minilm).graph.node) > 0
    )
    for found in reductions:
        assert found["input_shape"] == ["batch_size", "sequence_length", 384]
        assert (found["axes"], found["flags"]) == ([2], [])
