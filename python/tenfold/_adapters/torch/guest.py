"""How the functions of `tenfold.torch` run, and when PyTorch's own run instead."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import torch
from torch import Tensor

from tenfold._adapters.torch import ops
from tenfold._call import dispatch
from tenfold._call.call import Call, as_tuple, mapped
from tenfold._types import Array

_Function = TypeVar("_Function", bound=Callable[..., object])
_REFUSALS = (TypeError, ValueError, IndexError, NotImplementedError, OverflowError)


def _is_pytorchs(own: Callable[..., object], input: object) -> bool:
    if not isinstance(input, torch.Tensor):
        return True
    device = input.device.type
    if device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
        # Autocast's lists differ by device and release. Only a dot product leaves float32.
        return input.dtype != torch.float32 or own is torch.linalg.vecdot
    if type(input) is torch.Tensor or torch.compiler.is_compiling():
        return False
    return input.__torch_function__ is not torch._C._disabled_torch_function_impl


def standing_in_for(own: Callable[..., object]) -> Callable[[_Function], _Function]:
    """A call that the function refuses goes to `own`, which gives PyTorch's answer or error."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def guest(*arguments: object, **options: object) -> object:
            input = arguments[0] if arguments else options.get("input", options.get("x"))
            if not _is_pytorchs(own, input):
                try:
                    return function(*arguments, **options)
                except _REFUSALS:
                    pass
            return own(*arguments, **options)

        return cast("_Function", guest)

    return decorate


def run(call: Call) -> Array:
    """As in PyTorch, nothing warns, and the results are contiguous."""
    return mapped(lambda each: each.contiguous(), ops.quietly(dispatch.run, call))


def written(found: Array, out: Tensor | Sequence[Tensor] | None) -> Array:
    """Each function of PyTorch's has its own rule for an `out` that is unlike its result."""
    if out is None:
        return found
    targets = tuple(out) if isinstance(out, (list, tuple)) else (out,)
    pairs = list(zip(targets, as_tuple(found), strict=True))
    for own, each in pairs:
        is_alike = isinstance(own, torch.Tensor) and own.dtype == each.dtype
        if not (
            is_alike and own.device == each.device and (own.shape == each.shape or not own.numel())
        ):
            raise TypeError("out is unlike the result")
        if torch.is_grad_enabled() and (own.requires_grad or each.requires_grad):
            raise TypeError("PyTorch has no derivatives through out")
    for own, each in pairs:
        (own if own.shape == each.shape else own.resize_(each.shape)).copy_(each)
    return targets if isinstance(found, tuple) else out
