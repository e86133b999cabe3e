"""The derivatives of the softmaxes and the norms."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tenfold._adapters.torch.point import Point, is_surely, zero_if_unused
from tenfold._adapters.torch.slopes import deviations_of


def _normalized(at: Point) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """A norm's result before its weight and bias, and the product with its symmetric Jacobian."""
    op, x, eps = at.call.op, at.x, at.call.request.eps or 0.0
    count = at.count()
    count = count.clamp(min=1) if isinstance(count, torch.Tensor) else torch.sym_max(count, 1)
    if op == "layer_norm":
        x = at.hidden(deviations_of(at))
    # Each set is measured in a unit near its largest element, so that no square overflows.
    least = eps if op == "l2_normalize" else math.sqrt(eps)
    unit = at.reduce("linf", x.detach()).clamp(min=least)
    unit = torch.where(unit.isfinite() & (unit > 0), unit, 1)
    x = x / unit
    if op == "l2_normalize":
        length = at.reduce("l2", x)
        scale, share = 1 / length.maximum(least / unit), length >= least / unit
    else:
        scale, share = (at.reduce("sum_square", x) / count + (least / unit) ** 2).rsqrt(), 1 / count
    z = x * scale

    def times_jacobian(v: Tensor) -> Tensor:
        along_z = z * (at.reduce("sum", v * z) * share)
        return (
            (v - along_z - (at.reduce("sum", v) / count if op == "layer_norm" else 0))
            * scale
            / unit
        )

    return z, times_jacobian


def _fused_layer_norm(
    at: Point, gradient: Tensor, needed: tuple[bool, ...]
) -> Sequence[Tensor | None] | None:
    """PyTorch's own kernel, for the usual layer: trailing axes, and parameters of their shape."""
    call, (own, weight, bias) = at.call, at.layouts.inputs
    inner = at.shape[len(at.shape) - len(at.axes) :]
    is_usual = (
        call.where is None
        and call.within is None
        and at.axes == tuple(range(len(at.shape)))[-len(at.axes) :]
        and all(each is None or each == (inner, at.dtype) for each in (weight, bias))
        and own is not None
        and own.dtype == at.dtype
        and math.prod(at.shape) > 0
    )
    if torch.is_grad_enabled() or not is_usual:
        return None
    mean, variance = at.reduce("mean_var", call.x)
    scale = (variance + call.request.eps).rsqrt()
    # The kernel cubes the scale, subtracts a rounded mean, and lets an unused set's NaN through.
    if not is_surely((scale > 2.0**-32) & (scale < 2.0**32) & (mean.abs() * scale < 16)):
        return None
    # The kernel reads only the shape of the bias.
    like_bias = None if bias is None else call.x.new_empty(inner)
    found: Sequence[Tensor | None] = torch.ops.aten.native_layer_norm_backward(
        gradient,
        call.x,
        inner,
        mean.contiguous(),
        scale.contiguous(),
        call.other,
        like_bias,
        needed,
    )
    return found


def _shares(at: Point) -> Tensor:
    """Those of a softmax. An element in no group has none."""
    result = at.results[0].to(at.dtype)
    result = result if at.call.within is None else at.hidden(result)
    return result if at.call.op == "softmax" else result.exp()


def _pulled(at: Point, gradient: Tensor, needed: tuple[bool, ...]) -> list[Tensor | None]:
    op = at.call.op
    if op in ("softmax", "log_softmax") and len(at.axes) == 1 and at.call.within is None:
        fused = getattr(torch, f"_{op}_backward_data")
        result = at.results[0]
        return [at.hidden(fused(at.hidden(gradient), result, at.axes[0], result.dtype)), None, None]
    gradient = at.hidden(gradient.to(at.dtype))
    if op == "softmax":
        shares = _shares(at)
        terms = shares * gradient
        return [at.hidden(terms.addcmul(shares, at.reduce("sum", terms), value=-1)), None, None]
    if op == "log_softmax":
        shares = _shares(at)
        return [at.hidden(gradient - shares * at.reduce("sum", gradient)), None, None]
    z, times_jacobian = _normalized(at)
    weighted = gradient if at.call.other is None else gradient * at.other
    return [
        at.hidden(times_jacobian(weighted)) if needed[0] else None,
        gradient * zero_if_unused(z, gradient != 0) if needed[1] else None,
        gradient if needed[2] else None,
    ]


def _mended(at: Point, found: Tensor | None, change: Tensor) -> Tensor | None:
    """A set whose gradient or tangent is all 0 passes on 0, whatever it holds."""
    if found is None or is_surely(found.sum().isfinite()):
        return found
    return zero_if_unused(found, at.reduce("any", change != 0))


def pulled(at: Point, gradient: Tensor, needed: tuple[bool, ...]) -> list[Tensor | None]:
    fused = _fused_layer_norm(at, gradient, needed) if at.call.op == "layer_norm" else None
    of_x, *others = fused or _pulled(at, gradient, needed)
    return [_mended(at, of_x, gradient), *others]


def pushed(at: Point, tangents: tuple[Tensor | None, ...]) -> Tensor:
    of_x, of_weight, of_bias = (each if each is None else each.to(at.dtype) for each in tangents)
    op = at.call.op
    if op in ("softmax", "log_softmax"):
        shares = _shares(at)
        centred = at.hidden(of_x - at.reduce("sum", shares * of_x))
        return _mended(at, shares * centred if op == "softmax" else centred, of_x)
    z, times_jacobian = _normalized(at)
    total = torch.zeros_like(z)
    if of_x is not None:
        total = _mended(at, times_jacobian(at.hidden(of_x)), of_x)
    if at.call.other is not None:
        total = total * at.other
    if of_weight is not None:
        total = total + of_weight * zero_if_unused(z, of_weight != 0)
    return at.hidden(total if of_bias is None else total + of_bias)
