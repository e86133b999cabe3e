"""PyTorch's tensors."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from tenfold import _core
from tenfold._arrays.kind import (
    Kind,
    Memory,
    dtype_name,
    is_bfloat16,
    is_float8,
    is_instance,
    numpy_dtype,
)
from tenfold._types import NumPyArray

if TYPE_CHECKING:
    from torch import Tensor


def _is_recording(torch: ModuleType) -> bool:
    """Whether PyTorch is recording its operations as a graph, of which ours would be no part."""
    if torch.jit.is_tracing():
        return True
    return bool(torch._C._len_torch_dispatch_stack()) and (
        torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None
    )


def _check_has_memory(torch: ModuleType, x: Tensor) -> None:
    """Raises unless the elements of `x` lie at the address and the strides that it reports."""
    if x.is_nested:
        raise TypeError("Tenfold cannot read a nested tensor: pass each tensor of its unbind()")
    if x.layout is not torch.strided:
        raise TypeError(f"Tenfold cannot read a tensor of layout {x.layout}: use x.to_dense()")
    if x.is_quantized:
        raise TypeError("Tenfold cannot read a quantized tensor: use x.dequantize()")
    if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"Tenfold cannot read a {type(x).__name__}, whose values only its own operations know"
        )
    if x.is_meta:
        raise TypeError("a tensor on the meta device has a shape, but no data")
    # Code that shards parameters frees or shrinks a tensor's storage, and keeps its shape.
    if x.numel() and not x._is_zerotensor() and not _lies_in_its_storage(x):
        raise TypeError("the tensor has a shape, but no data: its storage was freed or shrunk")


def _lies_in_its_storage(x: Tensor) -> bool:
    storage = x.untyped_storage()
    if x.is_contiguous():
        span = x.numel()
    else:
        span = 1 + sum((n - 1) * step for n, step in zip(x.shape, x.stride(), strict=True))
    needed = (x.storage_offset() + span) * x.element_size()
    return bool(needed <= storage.nbytes() and storage.data_ptr())


def _resolved(torch: ModuleType, x: Tensor) -> Tensor:
    """PyTorch may note that a tensor is zero, negated or conjugated without writing it so."""
    if x._is_zerotensor():
        return torch.zeros((), dtype=x.dtype, device=x.device).expand(x.shape)
    return x.resolve_neg().resolve_conj() if x.is_neg() or x.is_conj() else x


def _is_tracked(torch: ModuleType, x: Tensor) -> bool:
    """Whether PyTorch must see what is done with `x`, to differentiate, transform or record it."""
    return bool(
        torch.compiler.is_compiling()
        or (x.requires_grad and torch.is_grad_enabled())
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or torch._C._functorch.is_functorch_wrapped_tensor(x)
        or torch._C._functorch.is_legacy_batchedtensor(x)
        or torch._is_functional_tensor(x)
        or x.is_meta
        or type(x) is torch._subclasses.FakeTensor
        or _has_tangent(torch, x)
    )


def _has_tangent(torch: ModuleType, x: Tensor) -> bool:
    forward_ad = torch.autograd.forward_ad
    if forward_ad._current_level < 0 or not forward_ad._is_fwd_grad_enabled():
        return False
    # The compiler may trace just this function, and its stand-in for `x` has lost any tangent.
    return torch.compiler.is_dynamo_compiling() or forward_ad.unpack_dual(x).tangent is not None


class TorchKind(Kind):
    library = "torch"

    def tracks_any(self, operands: Iterable[object]) -> bool:
        """If so, the call goes through the custom ops, and otherwise straight to the engine."""
        tensors = [each for each in operands if is_instance(each, "torch", "Tensor")]
        return any(_is_tracked(sys.modules["torch"], each) for each in tensors)

    def as_compiled_numbers(self, given: object) -> Tensor | None:
        """Under `torch.compile`, floats as a tensor, whose values the graph does not fix."""
        torch = sys.modules["torch"]
        if not torch.compiler.is_dynamo_compiling():
            return None
        if isinstance(given, torch.Tensor):
            return given.double() if given.is_floating_point() and not given.requires_grad else None
        # The compiler keeps a float symbolic in a product, but not in `torch.tensor`.
        one = torch.ones((), dtype=torch.float64)
        if isinstance(given, (list, tuple)) and given and all(type(e) is float for e in given):
            return torch.stack([one * each for each in given])
        return one * given if type(given) is float else None

    def plain_view(self, x: Tensor) -> NumPyArray | None:
        """None unless `x` is an untracked tensor of real numbers on the CPU."""
        torch = sys.modules["torch"]
        if _is_tracked(torch, x) or not x.is_cpu or x.is_complex():
            return None
        _check_has_memory(torch, x)
        return self._view(_resolved(torch, x), writable=False)

    def check_readable(self, x: Tensor) -> None:
        """A tracked tensor comes here only in a place that the custom ops do not have."""
        torch = sys.modules["torch"]
        if _is_recording(torch):
            raise TypeError(
                "a tensor in this place cannot be traced by torch.jit.trace or make_fx, which "
                "would record the result as a constant"
            )
        if torch._C._functorch.is_functorch_wrapped_tensor(x):
            raise TypeError(
                "a tensor in this place cannot be inside vmap, grad, jvp or another transform of "
                "torch.func"
            )
        if x.requires_grad and torch.is_grad_enabled():
            raise TypeError(
                "a tensor in this place gets no gradient, but requires grad: if none is needed, "
                "pass its detach()"
            )
        _check_has_memory(torch, x)
        if _has_tangent(torch, x):
            raise TypeError(
                "a tensor in this place passes on no tangent, but has one: if no derivative is "
                "needed, pass its detach()"
            )

    def check_writable(self, out: Tensor) -> None:
        self.check_readable(out)
        if out._is_zerotensor():
            raise TypeError("out cannot be an efficient zero tensor, which has no data: clone() it")
        if out.is_neg() or out.is_conj():
            raise TypeError(
                "out cannot be a lazily negated or conjugated view: copy_() the result into it"
            )

    def addressable(self, x: Tensor) -> Tensor:
        self.check_readable(x)
        return _resolved(sys.modules["torch"], x)

    def to_numpy(self, x: Tensor) -> NumPyArray:
        return self._view(self.addressable(x), writable=False)

    def to_mask(self, where: Tensor) -> NumPyArray:
        """Attention masks are integers."""
        mask = self.to_numpy(where)
        return mask != 0 if mask.dtype.kind in "iu" else mask

    def writable_view(self, out: Tensor) -> NumPyArray:
        self.check_writable(out)
        if not out.is_cpu:
            raise TypeError(f"the result is on the CPU, and out is on {out.device}")
        return self._view(out, writable=True)

    def view_of_new(self, made: Tensor) -> NumPyArray:
        """For a tensor that Tenfold has just made, and that so needs no checks."""
        return self._view(made, writable=True)

    def _view(self, x: Tensor, *, writable: bool) -> NumPyArray:
        if not x.is_cpu:
            raise TypeError(f"this runs on the CPU, and the tensor is on {x.device}: use x.cpu()")
        if x.is_complex() and x.element_size() > 4:
            parts = self._view(sys.modules["torch"].view_as_real(x), writable=writable)
            return parts.view(f"c{x.element_size()}")[..., 0]
        if x.element_size() == 1 and is_float8(x.dtype):
            # Not every release of PyTorch passes these through DLPack.
            codes = self._view(x.view(sys.modules["torch"].uint8), writable=writable)
            return codes.view(numpy_dtype(dtype_name(x.dtype)))
        # The tensor's own numpy() would forbid resizing it for the rest of its life.
        try:
            capsule = sys.modules["torch"].utils.dlpack.to_dlpack(x)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"Tenfold cannot read this tensor of {x.dtype}: {error}") from error
        return _core.from_dlpack(capsule, writable)

    def from_numpy(self, result: NumPyArray | np.generic) -> Tensor:
        torch = sys.modules["torch"]
        array = np.asarray(result)
        if is_bfloat16(array):
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)

    def written(self, result: Tensor) -> Tensor:
        # This lets autograd notice that a tensor which it saved has changed.
        sys.modules["torch"].autograd.graph.increment_version(result)
        return result

    def cuda_device(self, x: Tensor) -> int | None:
        return int(x.device.index) if x.is_cuda else None

    def memory(self, array: Tensor) -> Memory:
        return array.data_ptr(), [stride * array.element_size() for stride in array.stride()]

    def stream(self, device: int) -> int:
        return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)

    def empty_beside(self, x: Tensor, shape: list[int], dtype: str) -> Tensor:
        return x.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))
