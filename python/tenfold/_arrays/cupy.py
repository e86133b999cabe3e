"""CuPy's arrays, which always lie on a GPU."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from tenfold._arrays.dlpack import DLPackKind
from tenfold._arrays.kind import Memory

if TYPE_CHECKING:
    import cupy


class CuPyKind(DLPackKind):
    def addressable(self, x: cupy.ndarray) -> cupy.ndarray:
        return x

    def memory(self, array: cupy.ndarray) -> Memory:
        return array.data.ptr, list(array.strides)

    def stream(self, device: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)

    def empty_beside(self, x: cupy.ndarray, shape: list[int], dtype: str) -> cupy.ndarray:
        with x.device:
            return sys.modules["cupy"].empty(shape, dtype)
