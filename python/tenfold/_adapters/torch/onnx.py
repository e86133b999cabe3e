"""Spells a call in PyTorch's own ops while it is exported, so that ONNX gets standard ones.

These are the spellings that Tenfold's plugins recognise, and run as one call again.
"""

from __future__ import annotations

import math
from typing import NoReturn

import torch
from torch import Tensor

from tenfold._arrays import dtype_name
from tenfold._call.call import Call
from tenfold._types import Tensors


def is_exporting() -> bool:
    is_traced = torch.jit.is_tracing() or torch.compiler.is_exporting()
    return bool(is_traced and torch.onnx.is_in_onnx_export())


def _refuse(call: Call, how: str = "") -> NoReturn:
    how = how or (f" over {call.sets.kind}" if call.sets else "")
    raise NotImplementedError(f"{call.op}{how} has no spelling in ONNX's standard ops")


class _Sets:
    """A tensor with a value for each set keeps the reduced axes."""

    def __init__(self, call: Call) -> None:
        self.call, self.axes, self.kept = call, list(call.axes), call.where
        if call.row.skips_nan and call.x.is_floating_point():
            self.kept = ~call.x.isnan() if self.kept is None else self.kept & ~call.x.isnan()
        is_real = call.x.is_floating_point() or call.row.gives not in ("real", "total")
        self.x = (
            call.x if is_real else call.x.double() if call.row.gives == "real" else call.x.long()
        )

    def hidden(self, values: Tensor, neutral: float = 0) -> Tensor:
        """A product would let a hidden NaN or infinity through."""
        return values if self.kept is None else torch.where(self.kept, values, neutral)

    def sum(self, values: Tensor) -> Tensor:
        return self.hidden(values).sum(self.axes, keepdim=True)

    def count(self, like: Tensor) -> Tensor:
        """It has an extent of 1 wherever the mask has."""
        extents = [extent if axis in self.axes else 1 for axis, extent in enumerate(like.shape)]
        ones = like.new_ones(extents)
        return (ones if self.kept is None else ones * self.kept).sum(self.axes, keepdim=True)

    def mean(self, values: Tensor) -> Tensor:
        if self.kept is None:
            return values.mean(self.axes, keepdim=True)
        return self.sum(values) / self.count(values)

    def extreme(self, values: Tensor, is_least: bool) -> Tensor:
        """ONNX leaves open what a NaN does to its extremes, so that is spelled out."""
        is_real = values.is_floating_point()
        limit = math.inf if is_real else torch.iinfo(values.dtype).max
        own = self.hidden(values, limit if is_least else -limit)
        found = (own.amin if is_least else own.amax)(self.axes, keepdim=True)
        if not is_real:
            return found
        is_nan = (
            self.count(own) == 0 if self.call.row.skips_nan else self.sum(own.isnan().long()) > 0
        )
        return torch.where(is_nan, math.nan, found)


def _statistic(sets: _Sets, op: str) -> Tensor:
    x, call = sets.x, sets.call
    match op:
        case "sum" | "mean":
            return sets.sum(x) if op == "sum" else sets.mean(x)
        case "l1":
            return sets.sum(x.abs())
        case "sum_square" | "l2":
            return sets.sum(x * x).sqrt() if op == "l2" else sets.sum(x * x)
        case "log_sum":
            return sets.sum(x).log()
        case "logsumexp":
            return sets.hidden(x, -math.inf).logsumexp(sets.axes, keepdim=True)
        case "min" | "max":
            return sets.extreme(x, op == "min")
        case "linf":
            return sets.extreme(sets.hidden(x.abs()), False).clamp(min=0)
        case "count" | "count_nonzero":
            return sets.sum(
                torch.ones_like(x, dtype=torch.long) if op == "count" else (x != 0).long()
            )
        case "any" | "all":
            return sets.sum((x != 0).long()) > 0 if op == "any" else sets.sum((x == 0).long()) == 0
        case "var" | "std":
            deviations = x - sets.mean(x)
            variance = sets.mean(deviations * deviations)
            if correction := call.request.correction:
                variance = variance * (sets.count(x) / (sets.count(x) - correction).clamp(min=0))
            return variance if op == "var" else variance.sqrt()
        case "vecdot":
            return sets.sum(x * call.other)
        case "squared_distance":
            return sets.sum((x - call.other) ** 2)
        case "average":
            return sets.sum(x * call.other) / sets.sum(call.other.expand_as(x))
    _refuse(call)


def _normalized(sets: _Sets) -> Tensor:
    x, call, op = sets.x, sets.call, sets.call.op
    if op in ("softmax", "log_softmax"):
        own = sets.hidden(x, -math.inf)
        if len(sets.axes) == 1:
            found = getattr(own, op)(sets.axes[0])
        else:
            own = own - own.amax(sets.axes, keepdim=True)
            total = own.exp().sum(sets.axes, keepdim=True)
            found = own.exp() / total if op == "softmax" else own - total.log()
        return sets.hidden(found, 0 if op == "softmax" else -math.inf)
    if op == "l2_normalize":
        return sets.hidden(x / sets.sum(x * x).sqrt().clamp(min=call.request.eps))
    x = x - sets.mean(x) if op == "layer_norm" else x
    found = x / (sets.mean(x * x) + call.request.eps).sqrt()
    found = found if call.other is None else found * call.other
    return sets.hidden(found if call.third is None else found + call.third)


def _of_groups(sets: _Sets) -> Tensor:
    call, axis = sets.call, sets.axes[0]
    assert call.sets is not None
    if call.row.plain not in ("sum", "mean") or len(sets.axes) > 1 or call.sets.size is None:
        _refuse(call, " over groups, but for sums and means along one axis with a size,")
    size, x = call.sets.size, sets.x
    # Elements that are in no group go to an extra group, which is dropped afterwards.
    labels = torch.where(call.labels < 0, size, call.labels).long()
    places = labels.reshape(-1, *[1] * (x.ndim - 1 - axis)).expand_as(x)

    def total(values: Tensor) -> Tensor:
        zeros = values.new_zeros([size + 1 if a == axis else n for a, n in enumerate(x.shape)])
        return zeros.scatter_add(axis, places, sets.hidden(values)).narrow(axis, 0, size)

    return total(x) if call.row.plain == "sum" else total(x) / total(torch.ones_like(x))


def _whole_result(call: Call) -> Tensors:
    sets, op, request = _Sets(call), call.row.plain, call.request
    is_filled = call.sets is not None and (call.sets.has_quorum or call.sets.fill_value is not None)
    has_weights = call.weights is not None and op != "average"
    if request.initial is not None or has_weights or call.within or is_filled or not sets.axes:
        _refuse(call, " with initial, weights, groups=, a fill value or no axes")
    if call.family == "normalization":
        return _normalized(sets)
    if call.is_over("groups"):
        return _of_groups(sets)
    if call.sets is not None:
        if (op, call.sets.kind) != ("sum", "prefixes") or call.sets.include_initial:
            _refuse(call)
        flipped = sets.axes if call.sets.reverse else []
        own = sets.hidden(sets.x)
        return (
            own.flip(flipped).cumsum(sets.axes[0]).flip(flipped)
            if flipped
            else own.cumsum(sets.axes[0])
        )
    if op in ("argmin", "argmax", "top_k"):
        if len(sets.axes) > 1 or sets.kept is not None or request.last or not call.top_k.sorted:
            _refuse(call, " with a mask, several axes or another order")
        if op == "top_k":
            return tuple(call.x.topk(call.top_k.k, sets.axes[0], not call.top_k.smallest))
        return getattr(call.x, op)(sets.axes[0], request.keepdims)
    found = _statistic(sets, op)
    for axis in () if request.keepdims else sorted(sets.axes, reverse=True):
        # Unlike `squeeze`, this needs no proof that the extent is 1.
        found = found.select(axis, 0)
    return found


def spelled(call: Call) -> Tensors:
    if call.has_parts():
        return tuple(spelled(part) for part in call.parts())
    own, dtype = call.x.dtype, call.request.dtype
    # The runtimes lack some of these ops in 16 bits, and the exporters widen others unasked.
    if call.sets is not None and own in (torch.float16, torch.bfloat16):
        call = call._replace(x=call.x.float())
    found = _whole_result(call)
    keeps_dtype = own.is_floating_point and (
        call.sets is not None or call.family == "normalization"
    )
    dtype = dtype_name(own) if dtype is None and keeps_dtype else dtype
    if dtype is None or not isinstance(found, Tensor):
        return found
    return found.to(getattr(torch, str(dtype)))
