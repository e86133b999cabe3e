"""Views other libraries' arrays as NumPy's, without a copy, and gives results back in kind.

No library is imported here: if an array of one has been made, it is already in `sys.modules`.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenfold import _core

TWO_RESULTS = frozenset({"mean_var", "min_max", "min_argmin", "max_argmax"})

# DLPack's codes for ordinary memory, and for memory that CUDA has pinned.
_HOST_DEVICES = (1, 3)
_FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, range)


def is_torch(value: object, type_name: str) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, getattr(torch, type_name))


def _refuse_masks(value: object, masked_array: type) -> None:
    """`numpy.asarray` would drop the mask, also of an array inside a sequence."""
    if isinstance(value, masked_array):
        raise TypeError(
            "Tenfold does not support masked arrays: use x.filled(value) or x.compressed()"
        )
    if isinstance(value, Sequence) and not isinstance(value, _FLAT_SEQUENCES):
        suspects = (Sequence, masked_array)
        if any(issubclass(item_type, suspects) for item_type in set(map(type, value))):
            for item in value:
                _refuse_masks(item, masked_array)


def refuse_autograd(tensor: Any) -> None:
    if tensor.requires_grad:
        raise TypeError("Tenfold has no autograd, and a tensor requires grad: pass its detach()")


def refuse_negated(out: Any) -> None:
    if out.is_neg():
        raise TypeError("out is a lazily negated view: use out.resolve_neg()")


class NumPyKind:
    """NumPy's arrays, and whatever `numpy.asarray` takes."""

    def to_numpy(self, x: Any) -> NDArray[Any]:
        if masked := sys.modules.get("numpy.ma"):
            _refuse_masks(x, masked.MaskedArray)
        return np.asarray(x)

    def from_numpy(self, result: Any) -> Any:
        return result

    def numpy_dtype(self, dtype: Any) -> Any:
        if is_torch(dtype, "dtype"):
            dtype = str(dtype).removeprefix("torch.")
        if isinstance(dtype, str) and dtype == "bfloat16":
            return self.bfloat16()
        return dtype

    def bfloat16(self) -> Any:
        try:
            import ml_dtypes
        except ImportError:
            raise TypeError("a bfloat16 NumPy array needs the package ml_dtypes") from None
        return ml_dtypes.bfloat16


class TorchKind(NumPyKind):
    """PyTorch's tensors. Their own `numpy()` is several times quicker than DLPack."""

    def to_numpy(self, x: Any) -> NDArray[Any]:
        torch = sys.modules["torch"]
        refuse_autograd(x)
        if not x.is_cpu:
            raise TypeError(f"this runs on the CPU, and the tensor is on {x.device}: use x.cpu()")
        if x.is_neg() or x.is_conj():
            x = x.resolve_neg().resolve_conj()
        try:
            if x.dtype is torch.bfloat16:
                array = x.view(torch.int16).numpy().view(_core.raw_bfloat16)
            else:
                array = x.numpy()
        except (TypeError, RuntimeError) as error:
            raise TypeError(
                f"Tenfold cannot read this {type(x).__name__} of {x.dtype} and {x.layout}: convert "
                "it to a plain, dense tensor of bool, an integer, or a float of 16, 32 or 64 bits"
            ) from error
        return np.asarray(array)

    def from_numpy(self, result: Any) -> Any:
        torch = sys.modules["torch"]
        array = np.asarray(result)
        if array.dtype.kind == "V":
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)

    def bfloat16(self) -> Any:
        return _core.raw_bfloat16


class DLPackKind(NumPyKind):
    """DLPack arrays whose library has no way to take a result back."""

    def to_numpy(self, x: Any) -> NDArray[Any]:
        if not hasattr(x, "__dlpack_device__"):
            raise TypeError("Tenfold needs an array with data: call it outside jit, grad and vmap")
        if x.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise TypeError("this runs on the CPU, and the array is on another device: copy it")
        return _core.from_dlpack(x)

    def from_numpy(self, result: Any) -> Any:
        if result.dtype is _core.raw_bfloat16:
            return result.view(self.bfloat16())[()]
        return result


class ArrayApiKind(DLPackKind):
    """Arrays of the array API standard, such as JAX's."""

    _DTYPE_NAMES = tuple(np.dtype(code).name for code in "bhiqBHIQefd")

    def __init__(self, namespace: Any) -> None:
        self._namespace = namespace

    def from_numpy(self, result: Any) -> Any:
        array = np.asarray(result, order="C")
        if array.dtype is _core.raw_bfloat16:
            return self._namespace.from_dlpack(_core.to_dlpack(array))
        with np.errstate(over="ignore"):
            converted = self._namespace.asarray(array)
        # JAX, unless its 64-bit types are turned on, narrows without a word.
        held = _core.from_dlpack(converted)
        if held.dtype != array.dtype:
            check_survives(np, array, held, self._namespace.__name__)
        return converted

    def numpy_dtype(self, dtype: Any) -> Any:
        for name in (*self._DTYPE_NAMES, "bfloat16"):
            own = getattr(self._namespace, name, None)
            if type(own) is type(dtype) and own == dtype:
                return super().numpy_dtype(name)
        return super().numpy_dtype(dtype)

    def bfloat16(self) -> Any:
        return _core.raw_bfloat16


def check_survives(xp: Any, wide: Any, narrow: Any, library: str) -> None:
    """A float may be rounded to its library's widest type, but must stay in its range."""
    if wide.dtype.kind == "f":
        kept = (xp.isfinite(wide) == xp.isfinite(narrow)) & ((wide == 0) == (narrow == 0))
    else:
        kept = wide == narrow
    if not xp.all(kept):
        raise OverflowError(
            f"the {wide.dtype} result does not fit the {narrow.dtype} that {library} turns it "
            "into: enable its 64-bit types, or pass numpy.asarray(x)"
        )


_NUMPY, _TORCH, _DLPACK = NumPyKind(), TorchKind(), DLPackKind()


def kind_of(x: object) -> NumPyKind:
    if is_torch(x, "Tensor"):
        return _TORCH
    if isinstance(x, np.ndarray | np.generic) or not hasattr(x, "__dlpack__"):
        return _NUMPY
    if hasattr(x, "__array_namespace__"):
        return ArrayApiKind(x.__array_namespace__())
    return _DLPACK


def writable_view(out: Any) -> NDArray[Any]:
    if isinstance(out, np.ndarray):
        return _NUMPY.to_numpy(out)
    if not is_torch(out, "Tensor"):
        raise TypeError(f"out must be a NumPy array or a PyTorch tensor, not {type(out).__name__}")
    refuse_negated(out)
    return _TORCH.to_numpy(out)


def note_write(out: Any) -> None:
    """Lets autograd notice that a tensor which it saved has changed."""
    if is_torch(out, "Tensor"):
        sys.modules["torch"].autograd.graph.increment_version(out)
