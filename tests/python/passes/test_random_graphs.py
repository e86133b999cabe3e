"""TENFOLD_RANDOM_GRAPHS=20000 makes this a long run."""

import collections
import os

import onnx

import tenfold
from onnx_tools import assert_close, load, newest_runtime_opset, report, session
from random_graphs import RandomGraph

COUNT = int(os.environ.get("TENFOLD_RANDOM_GRAPHS", "1000"))


def check(graph, options, rewrites):
    before = load(graph.model())
    optimized = before.optimize(**options)
    rewrites.update(optimized.optimization.rewrites)
    written = optimized.to_bytes()
    onnx.checker.check_model(written, full_check=True)
    after = tenfold.Model.from_bytes(written)
    assert after.optimize(**options).to_bytes() == written
    assert [port.name for port in after.outputs] == graph.outputs

    def in_tenfold(model):
        return model.run(graph.inputs, reference=True).values()

    def in_runtime(model):
        return session(model.to_bytes()).run(None, graph.inputs)

    for run in (in_tenfold, in_runtime):
        for got, expected in zip(run(after), run(before), strict=True):
            assert_close(got, expected)
    if "portable" in options:
        assert optimized.optimization.not_portable == []
        for found in report(after)["reductions"]:
            assert found["flags"] == []
            assert found["listed_axes"] == found["axes"] != []


def test_meaning_survives():
    rewrites = collections.Counter()
    failures = []
    for seed in range(COUNT):
        graph = RandomGraph(seed, newest_runtime_opset())
        for options in ({}, {"passes": "all"}, {"portable": True}):
            try:
                check(graph, options, rewrites)
            except Exception as error:
                failures.append((seed, options, str(error)[:400]))
    assert failures == []
    # Only this one needs a Conv.
    assert {name for name, count in rewrites.items() if count == 0} == {"average_pool"}
