"""ONNX's own tests of single ops, through `tenfold.backend`."""

import re
import unittest
import warnings

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper

import tenfold
from onnx_tools import as_array, load, node_cases, parse

REDUCTIONS = r"test_(reduce_|argmax_|argmin_|global(average|max|lp)pool)"
NORMALIZATIONS = (
    r"test_(softmax_|logsoftmax_|layer_normalization|rms_normalization|instancenorm|mvn"
    r"|l[12p]normalization)"
)


# These spell log(1 + tiny) in the input's own type, which is 0, yet expect the digits of tiny.
IMPOSSIBLE = r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?(_cpu)?$"


@pytest.mark.parametrize(
    ("pattern", "least"),
    [
        (REDUCTIONS, 184),
        (NORMALIZATIONS, 197),
        ("test_(top_k|gather_elements)", 10),
        ("test_cumsum", 9),
    ],
)
def test_onnx_runner_passes_and_skips_none(pattern, least):
    node_cases()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        suite = onnx.backend.test.BackendTest(tenfold.backend, __name__)
    cases = suite.test_cases["OnnxBackendNodeModelTest"]
    names = [name for name in dir(cases) if re.match(pattern, name) and name.endswith("_cpu")]
    names = [name for name in names if not re.match(IMPOSSIBLE, name)]
    result = unittest.TestResult()
    unittest.TestSuite(map(cases, names)).run(result)
    assert (result.errors, result.failures, result.skipped) == ([], [], [])
    assert result.testsRun >= least


@pytest.mark.parametrize("reference", [False, True])
def test_every_case_that_tenfold_accepts_is_right(reference):
    accepted = [case for case in node_cases().values() if tenfold.backend.is_compatible(case.model)]
    accepted = [case for case in accepted if not re.match(IMPOSSIBLE, case.name)]
    assert len(accepted) > 900
    wrong = []
    for case in accepted:
        for inputs, expected in case.data_sets:
            try:
                got = tenfold.backend.run_model(
                    case.model, [*map(as_array, inputs)], reference=reference
                )
                for mine, theirs in zip(got, map(as_array, expected), strict=True):
                    assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape)
                    if mine.dtype.kind in "biu":
                        np.testing.assert_array_equal(mine, theirs)
                    else:
                        # As ONNX's runner does, allow for bfloat16's coarse steps.
                        rtol = max(case.rtol, 2**-6 if mine.dtype.name == "bfloat16" else 0)
                        np.testing.assert_allclose(
                            mine.astype(float), theirs.astype(float), rtol, case.atol
                        )
            except (AssertionError, TypeError, ValueError) as error:
                wrong.append((case.name, str(error)))
    assert wrong == []


def test_every_case_round_trips():
    for case in node_cases().values():
        assert load(case.model).to_bytes() == case.model.SerializeToString(), case.name


def test_ways_to_give_inputs():
    model = parse("(float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Mul(x, w) }")
    prepared = tenfold.backend.prepare(model)
    x = np.float32([3, 4])
    for inputs in (x, [x], {"x": x}):
        assert prepared.run(inputs)["y"].tolist() == [3, 8]
    assert prepared.run([x, x])[0].tolist() == [9, 16]
    with pytest.raises(ValueError, match="3 inputs were given"):
        prepared.run([x, x, x])


def test_run_node():
    x = np.float32([[1, 2], [3, 4]])
    node = helper.make_node("ReduceMax", ["x"], ["y"], axes=[1], keepdims=0)
    assert tenfold.backend.run_node(node, [x], opset_version=13)[0].tolist() == [2, 4]
    node = helper.make_node("ReduceMax", ["x", "axes"], ["y"], keepdims=0)
    assert tenfold.backend.run_node(node, [x, np.array([0])])[0].tolist() == [3, 4]


def test_devices_and_compatibility():
    assert tenfold.backend.supports_device("CPU")
    assert not tenfold.backend.supports_device("CUDA")
    assert not tenfold.backend.is_compatible(node_cases()["test_matmul_2d"].model)
    with pytest.raises(ValueError, match="not on CUDA"):
        tenfold.backend.prepare(node_cases()["test_abs"].model, "CUDA")
