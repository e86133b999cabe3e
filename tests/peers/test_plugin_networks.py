import collections

import numpy as np
import pytest

import tenfold
from models import networks
from onnx_tools import assert_close, random_inputs, session


@pytest.mark.parametrize(
    ("make", "calls"),
    [
        (networks.minilm_embedder, {4: 1, 7: 1}),
        (networks.convnext_v2, {1: 25, 9: 4}),
        (networks.dgcnn, {1: 10, 2: 4}),
    ],
)
def test_whole_networks_give_the_same_outputs(make, calls):
    model = make()
    plugin = tenfold.ort.session(model)
    assert collections.Counter(map(len, tenfold.ort.placement(plugin))) == calls
    inputs = random_inputs(tenfold.Model.from_bytes(model), 6)
    (got,), (expected,) = plugin.run(None, inputs), session(model, optimized=True).run(None, inputs)
    assert np.isfinite(expected).all()
    assert_close(got, expected)


def test_minilm_is_told_why_it_gains_nothing(minilm):
    left = collections.Counter(
        (each.op_type, "fuses with the Add" in each.reason)
        for each in tenfold.ort.declined(tenfold.ort.session(minilm))
    )
    assert left == {("ReduceMean", True): 26, ("Softmax", False): 6}
    model = tenfold.load(minilm)
    text = model.inspect()
    assert max(map(len, text.splitlines())) <= 80
    assert "26 x ReduceMean, axes [2], part of layer_norm" in text
    (message,) = model.optimize().optimization.left
    assert message.startswith("13 x layer_norm")
    assert "--opset 17" in message
    raised = model.optimize(opset=17, check=True).optimization
    assert (raised.rewrites["layer_norm"], raised.left) == (13, [])
