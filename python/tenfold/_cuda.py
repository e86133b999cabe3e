"""Reduces the CUDA arrays of PyTorch, CuPy and JAX where they lie."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tenfold import _core, _interop

#: An address, and strides in bytes.
Memory = tuple[int, list[int]]

# DLPack's codes for CUDA's memory and its managed memory.
_CUDA_DEVICES = (2, 13)
# cudaStreamPerThread
_OWN_STREAM = 2


def holds(x: Any) -> bool:
    if _interop.is_torch(x, "Tensor"):
        return bool(x.is_cuda)
    return hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] in _CUDA_DEVICES


class Library:
    """An input, and how its library makes a result beside it."""

    #: Its arrays carry no stream, so a call must be finished when it returns.
    waits = False

    def __init__(self, x: Any) -> None:
        self.x = x
        #: None on the CPU, where all but the kernels can be tested.
        self.device: int | None = int(x.__dlpack_device__()[1]) if holds(x) else None

    def dtype_name(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def memory(self, array: Any) -> Memory:
        raise NotImplementedError

    def stream(self) -> int:
        raise NotImplementedError

    def empty(self, shape: list[int], dtype: str) -> Any:
        raise NotImplementedError

    def check_out(self, out: Any) -> None:
        if _adapter_of(out) is not type(self) or out.device != self.x.device:
            raise TypeError("out must be an array of the input's library, on its device")

    def finished(self, result: Any) -> Any:
        return result


class Torch(Library):
    def __init__(self, x: Any) -> None:
        _interop.refuse_autograd(x)
        super().__init__(x.resolve_neg())

    def memory(self, array: Any) -> Memory:
        return array.data_ptr(), [stride * array.element_size() for stride in array.stride()]

    def stream(self) -> int:
        return int(sys.modules["torch"].cuda.current_stream(self.device).cuda_stream)

    def empty(self, shape: list[int], dtype: str) -> Any:
        return self.x.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))

    def check_out(self, out: Any) -> None:
        super().check_out(out)
        _interop.refuse_autograd(out)
        _interop.refuse_negated(out)

    def finished(self, result: Any) -> Any:
        _interop.note_write(result)
        return result


class CuPy(Library):
    def memory(self, array: Any) -> Memory:
        return array.data.ptr, list(array.strides)

    def stream(self) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(self.device).ptr)

    def empty(self, shape: list[int], dtype: str) -> Any:
        with self.x.device:
            return sys.modules["cupy"].empty(shape, dtype)


class Jax(Library):
    waits = True

    def memory(self, array: Any) -> Memory:
        if array.format.layout.major_to_minor != tuple(range(array.ndim)):
            raise TypeError("Tenfold takes JAX's arrays only in their default layout")
        return array.block_until_ready().unsafe_buffer_pointer(), []

    def stream(self) -> int:
        return _OWN_STREAM

    def empty(self, shape: list[int], dtype: str) -> Any:
        jax = sys.modules["jax"]
        with jax.enable_x64(True):
            return jax.numpy.zeros(shape, dtype, device=self.x.device).copy()

    def check_out(self, out: Any) -> None:
        raise TypeError("JAX's arrays are immutable, so there is no out")

    def finished(self, result: Any) -> Any:
        """Unless its 64-bit types are turned on, JAX cannot go on with one."""
        jax = sys.modules["jax"]
        held = jax.dtypes.canonicalize_dtype(result.dtype)
        if held == result.dtype:
            return result
        with jax.enable_x64(True):
            narrow = result.astype(held)
            _interop.check_survives(jax.numpy, result, narrow, "jax")
        return narrow


def _adapter_of(x: Any) -> type[Library] | None:
    for module, array, library in (
        ("torch", "Tensor", Torch),
        ("cupy", "ndarray", CuPy),
        ("jax", "Array", Jax),
    ):
        if module in sys.modules and isinstance(x, getattr(sys.modules[module], array)):
            return library
    return None


def library_of(x: Any) -> Library:
    _core.require_cuda()
    if adapter := _adapter_of(x):
        return adapter(x)
    raise TypeError(f"Tenfold takes CUDA arrays of PyTorch, CuPy and JAX, not {type(x).__name__}")


def reduce(
    library: Library,
    op: str,
    axis: Any,
    keepdims: bool,
    dtype: Any,
    out: Any,
    where: Any,
    options: tuple[float | None, bool, float],
) -> Any:
    if where is not True and where is not None:
        raise NotImplementedError(f"{op} with a mask runs only on the CPU")
    if op in _interop.TWO_RESULTS:
        raise NotImplementedError(f"{op} runs only on the CPU")
    x, name = library.x, library.dtype_name(library.x)
    like = np.broadcast_to(
        np.zeros((), _core.raw_bfloat16 if name == "bfloat16" else name), tuple(x.shape)
    )
    result = out

    def allocate(shape: list[int], dtype: str) -> Memory:
        nonlocal result
        if out is None:
            result = library.empty(shape, dtype)
            return library.memory(result)
        library.check_out(out)
        if (list(out.shape), library.dtype_name(out)) != (shape, dtype):
            raise ValueError(
                f"out must be {dtype} {shape}, not {library.dtype_name(out)} {list(out.shape)}"
            )
        return library.memory(out)

    asked = None if dtype is None else _interop.TorchKind().numpy_dtype(dtype)
    stream = 0 if library.device is None else library.stream()
    _core.reduce_at(
        op,
        like,
        axis,
        keepdims,
        asked,
        *options,
        library.memory(x),
        allocate,
        library.device,
        stream,
        library.waits,
    )
    return library.finished(result)
