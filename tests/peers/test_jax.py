import jax
import jax.numpy as jnp
import pytest

import tenfold
from child import check_script
from tenfold._arrays import as_numpy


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


def test_sharded_and_pinned_arrays_on_the_cpu():
    check_script("""
    os.environ.update(XLA_FLAGS="--xla_force_host_platform_device_count=4", JAX_PLATFORMS="cpu")
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
    for sharding in [
        NamedSharding(mesh, PartitionSpec("a", "b")),
        NamedSharding(mesh, PartitionSpec()),
        jax.sharding.SingleDeviceSharding(jax.devices()[1], memory_kind="pinned_host"),
    ]:
        for dtype in (np.float32, jax.numpy.bfloat16):
            plain = np.arange(8).reshape(2, 4).astype(dtype)
            x, mask = jax.device_put((plain, plain > 1), sharding)
            for got, expected in [
                (tenfold.sum(x, 0, where=mask), [4, 5, 8, 10]),
                (tenfold.vecdot(x, x), [14, 126]),
                (tenfold.Accumulator("max").update(x).result(), [4, 5, 6, 7]),
            ]:
                assert isinstance(got, jax.Array)
                assert (got.dtype, got.tolist()) == (dtype, expected)
    """)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_an_array_is_not_copied_and_can_still_be_donated(dtype):
    x = jnp.ones(1000, dtype)
    address = x.unsafe_buffer_pointer()
    assert as_numpy(x).ctypes.data == address
    assert tenfold.sum(x) == 1000
    assert jax.jit(lambda y: y + 1, donate_argnums=0)(x).unsafe_buffer_pointer() == address
