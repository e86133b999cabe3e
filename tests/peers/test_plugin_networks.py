import collections

import numpy as np
import pytest

import networks
import tenfold
from onnx_tools import assert_close, random_inputs, session


@pytest.mark.parametrize(
    ("make", "calls"),
    [(networks.minilm_embedder, {4: 1, 7: 1}), (networks.convnext_v2, {1: 25, 9: 4})],
)
def test_whole_networks_give_the_same_outputs(make, calls):
    model = make()
    plugin = tenfold.ort.session(model)
    assert collections.Counter(map(len, tenfold.ort.placement(plugin))) == calls
    inputs = random_inputs(tenfold.Model.from_bytes(model), 6)
    (got,), (expected,) = plugin.run(None, inputs), session(model, optimized=True).run(None, inputs)
    assert np.isfinite(expected).all()
    assert_close(got, expected)
