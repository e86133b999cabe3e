"""The way that CUDA arrays take to the engine and back, run on the same libraries' CPU arrays."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

from tenfold._adapters import cuda
from tenfold._arrays import kind_of
from tenfold._call.call import Request

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def reduce(x, op, axis, dtype=None, out=None):
    return cuda.reduce(Request(op, axis, dtype=kind_of(x).engine_dtype(dtype)), x, True, out)


def test_torch():
    view = torch.from_numpy(X).bfloat16().permute(2, 0, 1)[1:]
    torch.testing.assert_close(reduce(view, "max", (0, 1)), view.amax((0, 1)))
    out = torch.zeros(3, 6, dtype=torch.float64)
    reduce(view, "sum", 1, torch.float64, out[:, ::2])
    torch.testing.assert_close(out[:, ::2], view.double().sum(1))
    with pytest.raises(ValueError, match=r"out must be bfloat16 \[3, 3\]"):
        reduce(view, "sum", 1, out=out)
    with pytest.raises(ValueError, match="no identity"):
        reduce(torch.zeros(0), "max", 0)


def test_jax():
    array = jnp.asarray(X)
    np.testing.assert_array_equal(reduce(array, "mean", None), X.mean(), strict=True)
    np.testing.assert_array_equal(reduce(array, "argmax", 1), array.argmax(1), strict=True)
    with pytest.raises(OverflowError, match="64-bit types"):
        reduce(jnp.full(2, 2**31 - 1), "sum", 0)


def test_a_subclass_may_write_to_a_plain_tensor():
    frozen, out = torch.nn.Parameter(torch.ones(3), requires_grad=False), torch.zeros(())
    assert reduce(frozen, "sum", 0, out=out) == 3


def test_two_results_are_refused_by_name():
    with pytest.raises(NotImplementedError, match="min_max runs only on the CPU"):
        reduce(torch.ones(3), "min_max", 0)
