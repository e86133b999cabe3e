import jax
import jax.numpy as jnp
import pytest

import tenfold


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.float16, jnp.bfloat16, jnp.int32, jnp.uint8])
def test_arrays_come_back_in_kind(dtype):
    x = jnp.array([[1, 5], [7, 2]], dtype)
    for axis, expected in ((0, [7, 5]), (None, 7)):
        result = tenfold.max(x, axis)
        assert isinstance(result, jax.Array)
        assert (result.dtype, result.tolist()) == (dtype, expected)
    assert tenfold.argmax(x).item() == 2
    assert tenfold.mean(x, dtype=jnp.bfloat16).dtype == jnp.bfloat16


def test_a_result_that_jax_would_wrap_is_refused():
    with pytest.raises(OverflowError, match="64-bit"):
        tenfold.sum(jnp.full(4, 2**30, jnp.int32))
    with pytest.raises(OverflowError, match="64-bit"):
        tenfold.sum_square(jnp.array([1e-30]), dtype="float64")


def test_a_tracer_is_refused():
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(tenfold.sum)(jnp.ones(3))
