"""Ties the derivatives to the ops.

A custom op can register only a backward formula. So outside a compiled or recorded graph, a call
goes through an `autograd.Function`, which adds forward mode and the transforms of `torch.func`.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import torch

from tenfold._request import FAMILIES, Call, as_tuple
from tenfold._torch import derivatives, ops


@dataclasses.dataclass(frozen=True)
class _Settings:
    """A call without its tensors. Unlike a tuple, the transforms do not look into this."""

    call: Call


def _without_tensors(call: Call) -> Call:
    return call.having(dict.fromkeys(ops.TENSORS))


def _with_tensors(call: Call, tensors: Any) -> Call:
    return call.having(dict(zip(ops.TENSORS, tensors, strict=False)))


def _remember(ctx: Any, call: Call, results: Any, for_tangents: bool) -> None:
    results = as_tuple(results)
    if any(each.is_complex() for each in call.operands().values()):
        raise TypeError("Tenfold has no derivatives of complex tensors: use torch.view_as_real")
    ctx.call = _without_tensors(call)
    ctx.layouts = derivatives.layouts_of(call, results)
    # Whatever is saved may no longer be changed in place, so nothing is saved without need.
    x = call.x if derivatives.reads_input(call) else None
    kept = derivatives.results_read(call, results)
    saved = (x, call.other, None, call.where, call.labels, *kept)
    ctx.save_for_backward(*saved)
    if for_tangents:
        ctx.save_for_forward(*saved)
    ctx.mark_non_differentiable(*(each for each in results if not each.is_floating_point()))


def _point_of(ctx: Any) -> derivatives.Point:
    saved, count = ctx.saved_tensors, len(ops.TENSORS)
    return derivatives.Point(_with_tensors(ctx.call, saved), saved[count:], ctx.layouts, apply)


def _set_up_op(op: str, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    _remember(ctx, ops.call_of(op, inputs), output, for_tangents=False)


def _backward_of_op(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
    needed = ctx.needs_input_grad
    return (*derivatives.pulled(_point_of(ctx), gradients, needed[:3]), *[None] * len(needed[3:]))


class _Eager(torch.autograd.Function):  # type: ignore[misc]
    """For tensors that have their own memory, which spares the time of PyTorch's dispatcher."""

    @staticmethod
    def forward(ctx: Any, settings: _Settings, *tensors: Any) -> Any:
        call = _with_tensors(settings.call, tensors)
        results = ops.compute(call)
        _remember(ctx, call, results, for_tangents=True)
        return results

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        needed = ctx.needs_input_grad[1:4]
        return (None, *derivatives.pulled(_point_of(ctx), gradients, needed), None, None)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        found = derivatives.pushed(_point_of(ctx), tangents[1:4])
        return found if len(found) > 1 else found[0]


class _Transformed(_Eager):
    generate_vmap_rule = True

    @staticmethod
    def forward(settings: _Settings, *tensors: Any) -> Any:  # type: ignore[override]
        return ops.through_dispatcher(_with_tensors(settings.call, tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _remember(ctx, _with_tensors(inputs[0].call, inputs[1:]), output, for_tangents=True)


def is_transforming() -> bool:
    """Whether a tensor may have a derivative although it does not require grad."""
    has_tangents = torch.autograd.forward_ad._current_level >= 0
    return bool(has_tangents or torch._C._are_functorch_transforms_active())


def _takes_no_function() -> bool:
    """These record the ops that they see, and would keep an `autograd.Function` as Python."""
    stack = torch._C._functorch.get_interpreter_stack() or ()
    functionalize = torch._C._functorch.TransformType.Functionalize
    return torch._C._is_tracing() or any(each.key() == functionalize for each in stack)


def apply(call: Call) -> Any:
    """The call's result or pair of results, with derivatives of any order."""
    tensors = (call.x, call.other, call.bias, call.where, call.labels)
    if torch.compiler.is_compiling():
        # In forward mode the op alone would give a tangent of zero, without a word.
        if torch.autograd.forward_ad._current_level < 0:
            return ops.through_dispatcher(call)
        return _uncompiled(call, tensors)
    if _takes_no_function():
        return ops.through_dispatcher(call)
    has_memory = not torch._C._len_torch_dispatch_stack() and all(
        type(each) in (torch.Tensor, torch.nn.Parameter)
        and not each.is_meta
        and not torch._C._functorch.is_functorch_wrapped_tensor(each)
        and not torch._C._functorch.is_legacy_batchedtensor(each)
        for each in tensors
        if each is not None
    )
    if not has_memory or torch._C._are_functorch_transforms_active():
        return _Transformed.apply(_Settings(_without_tensors(call)), *tensors)
    if not (torch.is_grad_enabled() or is_transforming()):
        return ops.compute(call)
    return _Eager.apply(_Settings(_without_tensors(call)), *tensors)


@torch._disable_dynamo  # type: ignore[untyped-decorator]
def _uncompiled(call: Call, tensors: tuple[Any, ...]) -> Any:
    return _Transformed.apply(_Settings(_without_tensors(call)), *tensors)


for _op in FAMILIES:
    torch.library.register_autograd(
        f"tenfold::{_op}",
        _backward_of_op,
        setup_context=functools.partial(_set_up_op, _op),
        lib=ops.LIBRARY,
    )
