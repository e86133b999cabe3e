"""No rewrite makes an integer wrap where the runtime would have saturated it."""

import numpy as np
import pytest

from onnx_tools import load, parse, session


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "y = ReduceSumSquare(x, one)",
        "y = ReduceL1(x, one)",
        "y = ReduceSumSquare<noop_with_empty_axes = 1>(x)",
        "y = ReduceL1<noop_with_empty_axes = 1>(x)",
        "t = Expand(x, wide)  y = ReduceSum(t, one)",
    ],
)
def test_an_overflow_gives_what_it_gave(body, portable):
    constants = "<int64[1] one = {1}, int64[2] wide = {2, 3}>"
    model = parse(f"(int32[2, 1] x) => (y) {constants} {{ {body} }}")
    inputs = {"x": np.int32([[2**31 - 1], [-(2**31)]])}
    rewritten = load(model).optimize(portable=portable).to_bytes()
    np.testing.assert_array_equal(
        session(rewritten).run(None, inputs), session(model).run(None, inputs)
    )
