"""CuPy's arrays, which always lie on a GPU."""

from __future__ import annotations

import sys
from typing import Any

from tenfold._arrays.dlpack import DLPackKind
from tenfold._arrays.kind import Memory


class CuPyKind(DLPackKind):
    def addressable(self, x: Any) -> Any:
        return x

    def memory(self, array: Any) -> Memory:
        return array.data.ptr, list(array.strides)

    def stream(self, device: int) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)

    def empty_beside(self, x: Any, shape: list[int], dtype: str) -> Any:
        with x.device:
            return sys.modules["cupy"].empty(shape, dtype)
