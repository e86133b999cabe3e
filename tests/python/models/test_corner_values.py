"""A model's own ops treat NaN and overflow as ONNX's reference does."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from onnx_tools import load, parse


def assert_as_in_the_reference(model, inputs):
    expected = ReferenceEvaluator(model).run(None, inputs)
    for reference in (False, True):
        found = load(model).run(inputs, reference=reference).values()
        for got, right in zip(found, expected, strict=True):
            np.testing.assert_array_equal(got, right)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_ranks_nan_above_every_number(largest):
    model = parse(
        f"(float[2, 4] x, int64[1] k) => (v, i) {{ v, i = TopK<largest = {largest}>(x, k) }}"
    )
    x = np.float32([[3, np.inf, np.nan, 3], [np.nan, -np.inf, 0, 1]])
    for k in range(1, 5):
        assert_as_in_the_reference(model, {"x": x, "k": np.int64([k])})


@pytest.mark.parametrize("node", ["ReduceSum(x)", "ReduceProd(x)", "CumSum(x, a)"])
def test_integers_wrap(node):
    model = parse(f"(int64[2] x) => (y) <int64 a = {{0}}> {{ y = {node} }}")
    assert_as_in_the_reference(model, {"x": np.int64([2**63 - 1, 5])})
