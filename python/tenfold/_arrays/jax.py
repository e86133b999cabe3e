"""JAX's arrays."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from tenfold._arrays.dlpack import DLPackKind
from tenfold._arrays.kind import Memory, check_survives, is_bfloat16
from tenfold._types import Array, NumPyArray

if TYPE_CHECKING:
    import jax

# CUDA's handle for the calling thread's own stream, cudaStreamPerThread.
_OWN_STREAM = 2


def _is_on_host(x: jax.Array) -> bool:
    return x.sharding.memory_kind in ("pinned_host", "unpinned_host") or all(
        device.platform == "cpu" for device in x.devices()
    )


class JaxKind(DLPackKind):
    library = "jax.numpy"
    waits = True

    def check_readable(self, x: jax.Array) -> None:
        if isinstance(x, sys.modules["jax"].core.Tracer):
            raise TypeError(
                "Tenfold needs an array with data: call it outside jit, grad and vmap, or through "
                "jax.pure_callback"
            )

    def to_numpy(self, x: jax.Array) -> NumPyArray:
        self.check_readable(x)
        if not _is_on_host(x):
            raise TypeError(
                "this runs on the CPU, and the array is on another device: use jax.device_get(x)"
            )
        # JAX gives a view of an array that is in one piece, and gathers the shards of any other.
        return np.asarray(x)

    def from_numpy(self, result: NumPyArray | np.generic) -> jax.Array:
        jax = sys.modules["jax"]
        array = np.asarray(result)
        if is_bfloat16(array):
            array = array.view(jax.numpy.bfloat16)
        return jax.numpy.asarray(self._narrowed(np, array))

    def written(self, result: jax.Array) -> jax.Array:
        return self._narrowed(sys.modules["jax"].numpy, result)

    def _narrowed(self, xp: ModuleType, result: Array) -> Array:
        """Unless its 64-bit types are turned on, JAX cannot compute with an array of one."""
        jax = sys.modules["jax"]
        held = jax.dtypes.canonicalize_dtype(result.dtype)
        if held == result.dtype:
            return result
        with np.errstate(all="ignore") if xp is np else jax.enable_x64(True):
            narrow = result.astype(held)
            check_survives(xp, result, narrow, "JAX")
        return narrow

    def cuda_device(self, x: jax.Array) -> int | None:
        self.check_readable(x)
        if _is_on_host(x):
            return None
        if len(x.devices()) > 1:
            raise TypeError(
                "the array is sharded over several accelerators: gather it on one with "
                "jax.device_put, or on the host with jax.device_get"
            )
        return super().cuda_device(x)

    def addressable(self, x: jax.Array) -> jax.Array:
        if x.format.layout.major_to_minor != tuple(range(x.ndim)):
            raise TypeError("Tenfold takes JAX's arrays only in their default layout")
        return x

    def memory(self, array: jax.Array) -> Memory:
        return array.block_until_ready().unsafe_buffer_pointer(), []

    def stream(self, device: int) -> int:
        return _OWN_STREAM

    def empty_beside(self, x: jax.Array, shape: list[int], dtype: str) -> jax.Array:
        jax = sys.modules["jax"]
        with jax.enable_x64(True):
            # The copy has a buffer of its own, where JAX may share one among arrays of zeros.
            return jax.numpy.zeros(shape, dtype, device=x.device).copy()

    def check_writable(self, out: jax.Array) -> None:
        raise TypeError("JAX's arrays are immutable, so there is no out")
