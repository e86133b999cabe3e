"""Arrays of any other library that speaks DLPack."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from tenfold import _core
from tenfold._arrays.kind import Kind, check_survives, is_bfloat16
from tenfold._arrays.meaning import check_arithmetic
from tenfold._types import Array, DTypeLike, NumPyArray

# DLPack's codes for ordinary memory, and for the host memory that CUDA or ROCm has pinned.
_HOST_DEVICES = (1, 3, 11)
# DLPack's codes for CUDA's memory and its managed memory.
_CUDA_DEVICES = (2, 13)


def _capsule_of(x: Array) -> object:
    try:
        return x.__dlpack__(max_version=(1, 0))
    except (TypeError, BufferError):
        # A library from before DLPack 1.0 does not know the keyword.
        return x.__dlpack__()


class DLPackKind(Kind):
    """Their library has no standard way to take a result back, so results are NumPy's."""

    def to_numpy(self, x: Array) -> NumPyArray:
        if hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise TypeError(
                "this runs on the CPU, and the array is on another device: copy it to the host"
            )
        check_arithmetic(x)
        try:
            capsule = _capsule_of(x)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise TypeError(
                f"this {type(x).__name__} cannot be read through DLPack: {error}"
            ) from error
        return _core.from_dlpack(capsule, False)

    def cuda_device(self, x: Array) -> int | None:
        if not hasattr(x, "__dlpack_device__"):
            return None
        device, index = x.__dlpack_device__()
        return int(index) if device in _CUDA_DEVICES else None


class ArrayApiKind(DLPackKind):
    """Arrays of the array API standard, whose namespace makes results of their own kind."""

    _DTYPE_NAMES = (*(np.dtype(code).name for code in "bhiqBHIQefd"), "bfloat16")

    def __init__(self, namespace: ModuleType) -> None:
        self._namespace = namespace
        self.library = getattr(namespace, "__name__", "numpy")

    def engine_dtype(self, dtype: DTypeLike) -> DTypeLike:
        for name in () if dtype is None else self._DTYPE_NAMES:
            own = getattr(self._namespace, name, None)
            if type(own) is type(dtype) and own == dtype:
                return name
        return super().engine_dtype(dtype)

    def from_numpy(self, result: NumPyArray | np.generic) -> Array:
        array = np.asarray(result, order="C")
        if is_bfloat16(array):
            return self._namespace.from_dlpack(_core.to_dlpack(array))
        with np.errstate(over="ignore"):
            converted = self._namespace.asarray(array)
        # A library without 64-bit types may narrow the result without a word.
        if self.cuda_device(converted) is None:
            held = self.to_numpy(converted)
            if held.dtype != array.dtype:
                check_survives(np, array, held, self.library)
        return converted
