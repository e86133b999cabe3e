"""CUDA arrays of each library. These need a GPU, so only `make gpu-check` runs them."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy
import jax
import numpy as np
import pytest
import torch

import tenfold

X = np.random.default_rng(0).uniform(0.5, 1.5, (7, 300, 5)).astype(np.float32)
OPS = "sum mean prod min max l1 l2 sum_square log_sum logsumexp all any argmin argmax var std"
LIBRARIES = {
    "torch": lambda x: torch.from_numpy(x).cuda(),
    "cupy": cupy.asarray,
    "jax": jax.device_put,
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("op", OPS.split())
def test_results_stay_on_the_device_and_agree_with_the_cpu(library, op):
    x, function = LIBRARIES[library](X)[:, ::2], getattr(tenfold, op)
    for axis in (None, 0, 1, (0, 2)):
        result = function(x, axis)
        assert (type(result), result.device) == (type(x), x.device)
        np.testing.assert_allclose(
            np.float64(result.tolist()), function(X[:, ::2], axis), 1e-6, 1e-44
        )


def test_the_current_stream_orders_the_work():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 28, device="cuda")
        for _ in range(50):
            x += 1
        assert tenfold.mean(x).item() == 50
    with cupy.cuda.Stream(non_blocking=True):
        y = cupy.zeros(1 << 28, np.float32)
        for _ in range(50):
            y += 1
        assert tenfold.mean(y).item() == 50
