"""Ties the derivatives to the ops.

Each op has an autograd kernel that works as those of PyTorch's own ops do: on one level of the
transforms, in both modes. So a recorded graph has every derivative that the call itself has. The
kernel from `torch.library.register_autograd` would drop a tangent without a word.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import FunctionCtx

from tenfold._adapters.torch import backward, derivatives, ops
from tenfold._call.call import Call, as_tuple
from tenfold._types import Tensors

#: So many of the saved tensors are the call's own. Its results follow.
_OPERANDS = len(ops.TENSORS) + 2


def _without_tensors(call: Call) -> Call:
    return ops.with_tensors_along(call.having(dict.fromkeys(ops.TENSORS)), None, None)


def _with_tensors(call: Call, tensors: Sequence[Tensor | None]) -> Call:
    by, labels = tensors[len(ops.TENSORS) :]
    call = call.having(dict(zip(ops.TENSORS, tensors, strict=False)))
    return ops.with_tensors_along(call, by, labels)


def _remember(ctx: FunctionCtx, call: Call, results: Tensors) -> None:
    results = as_tuple(results)
    if any(each.is_complex() for each in call.operands().values()):
        raise TypeError("Tenfold has no derivatives of complex tensors: use torch.view_as_real")
    ctx.call = _without_tensors(call)
    ctx.layouts = derivatives.layouts_of(call, results)
    # Whatever is saved may no longer be changed in place, so nothing is saved without need.
    x = call.x if derivatives.reads_input(call) else None
    kept = derivatives.results_read(call, results)
    saved = (
        x,
        call.other,
        call.third if call.broadcasts_both else None,
        call.where,
        call.labels,
        *ops.tensors_along(call),
        *kept,
    )
    ctx.save_for_backward(*saved)
    ctx.save_for_forward(*saved)
    if constants := [each for each in results if not each.is_floating_point()]:
        ctx.mark_non_differentiable(*constants)


def _point_of(ctx: FunctionCtx, saved: Sequence[Tensor]) -> derivatives.Point:
    run = functools.partial(ops.quietly, apply)
    return derivatives.Point(
        _with_tensors(ctx.call, saved[:_OPERANDS]), saved[_OPERANDS:], ctx.layouts, run
    )


def _primal(tensor: Tensor | None) -> Tensor | None:
    return tensor if tensor is None else forward_ad.unpack_dual(tensor).primal


class _Differentiated(torch.autograd.function._SingleLevelFunction):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: FunctionCtx, compute: Callable[[], Tensors], call: Call, *tensors: Tensor | None
    ) -> Tensors:
        results = compute()
        _remember(ctx, call, results)
        return results

    @staticmethod
    def backward(ctx: FunctionCtx, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad[2:5]
        call, results = _with_tensors(ctx.call, saved[:_OPERANDS]), saved[_OPERANDS:]
        found = backward.pulled(call, results, ctx.layouts, gradients[0], needed)
        return (
            None,
            None,
            *(found or derivatives.pulled(_point_of(ctx, saved), gradients, needed)),
        )

    @staticmethod
    def jvp(
        ctx: FunctionCtx, *tangents: Tensor | None
    ) -> Tensor | tuple[Tensor | None, ...] | None:
        # PyTorch turns forward mode off here, which would hide the formula from an outer `jvp`.
        # So it is turned on again, and only this level's tangents are taken off.
        with forward_ad._set_fwd_grad_enabled(True):
            at = _point_of(ctx, [_primal(each) for each in ctx.saved_tensors])
            found = derivatives.pushed(at, tangents[2:5])
        return found if len(found) > 1 else found[0]


def _has_derivative(tensor: Tensor | None) -> bool:
    if tensor is None or not (tensor.is_floating_point() or tensor.is_complex()):
        return False
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    in_forward_mode = forward_ad._current_level >= 0
    return in_forward_mode and forward_ad.unpack_dual(tensor).tangent is not None


def _with_derivatives(call: Call, compute: Callable[[], Tensors]) -> Tensors:
    inputs = (call.x, call.other, call.third)
    if not any(map(_has_derivative, inputs)):
        return compute()
    with enable_single_level_autograd_function():
        return _Differentiated.apply(compute, call, *inputs)


@torch._disable_dynamo  # type: ignore[untyped-decorator]
def _autograd_kernel(op: str, keys: torch.DispatchKeySet, *arguments: object) -> Tensors:
    backward, forward = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()

    def on_lower_levels() -> Tensors:
        # A function's `forward` runs with both modes off, but the outer transforms need them.
        with (
            torch.set_grad_enabled(backward),
            forward_ad._set_fwd_grad_enabled(forward),
            torch._C._AutoDispatchBelowAutograd(),
        ):
            lower = keys & torch._C._after_autograd_keyset
            return getattr(torch.ops.tenfold, op).default.redispatch(lower, *arguments)

    return _with_derivatives(ops.call_of(op, arguments), on_lower_levels)


def _needs_dispatcher(call: Call) -> bool:
    return bool(
        torch.compiler.is_compiling()
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or any(
            type(each) not in (torch.Tensor, torch.nn.Parameter)
            or each.is_meta
            or torch._is_functional_tensor(each)
            or torch._C._functorch.is_functorch_wrapped_tensor(each)
            or torch._C._functorch.is_legacy_batchedtensor(each)
            for each in (*call.operands().values(), *ops.tensors_along(call))
            if each is not None
        )
    )


def _apply(call: Call) -> Tensors:
    if _needs_dispatcher(call):
        return ops.through_dispatcher(call)
    return _with_derivatives(call, functools.partial(ops.compute, call))


_uncompiled: Callable[[Call], Tensors] = torch._disable_dynamo(_apply)


def apply(call: Call) -> Tensors:
    """The call's result or pair of results, with derivatives of any order."""
    # A compiled graph does not pass on the tangents of its inputs.
    return _uncompiled(call) if forward_ad._current_level >= 0 else _apply(call)


for _op in ops.REGISTERED:
    ops.LIBRARY.impl(_op, functools.partial(_autograd_kernel, _op), "Autograd", with_keyset=True)
