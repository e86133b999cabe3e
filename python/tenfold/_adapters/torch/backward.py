"""Hands a first derivative to the engine's own backward pass, where it has one that suits.

Any other, and one that must itself be differentiated or traced, is made of ops in `derivatives.py`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from tenfold import _core
from tenfold._adapters.torch.point import Layouts
from tenfold._arrays import TORCH
from tenfold._call.call import Call

_OF_RESULTS = ("softmax", "log_softmax")
_OVER_AXES = frozenset(
    (*_OF_RESULTS, "layer_norm", "rms_norm", "l2_normalize", "logsumexp", "var", "std", "l2")
) | {"l1", "sum_square"}
#: The engine takes one set at a time, which pays if its lines of adjacent elements are this long.
_LEAST_LINE = 48


def _has_long_lines(x: Tensor, axes: Sequence[int]) -> bool:
    line, strides = 1, x.stride()
    for axis in sorted(axes, key=strides.__getitem__):
        line *= x.shape[axis] if strides[axis] == line else 1
    return line >= _LEAST_LINE


def _over_sets(call: Call, layouts: Layouts, gradient: Tensor) -> list[Tensor | None] | None:
    own, sets, axes = layouts.inputs[0], call.sets, cast("tuple[int, ...]", call.request.axis)
    assert own is not None
    assert sets is not None
    is_plain = sets.fill_value is None and not sets.has_quorum and call.labels.ndim == 1
    # The engine copies a row for each place.
    if not is_plain or math.prod(own.shape[axes[0] + 1 :]) < 4 or 0 in gradient.stride():
        return None
    found = torch.empty(own.shape, dtype=own.dtype)
    target, size = TORCH.view_of_new(found), gradient.shape[axes[0]]
    call = call._replace(
        x=target, labels=TORCH.to_numpy(call.labels), sets=sets._replace(size=size)
    )
    _core.backward(call, TORCH.to_numpy(gradient), target, None, None)
    return [found, None, None]


def pulled(
    call: Call,
    results: Sequence[Tensor],
    layouts: Layouts,
    gradient: Tensor,
    needed: Sequence[bool],
) -> list[Tensor | None] | None:
    """The gradients of `x`, `other` and `third`, or None to leave them to the ops."""
    op, (own, weight, bias) = call.op, layouts.inputs
    is_plain = call.where is None and call.within is None and call.request.initial is None
    if (
        not (is_plain and needed[0])
        or own is None
        or torch.is_grad_enabled()
        or not gradient.is_cpu
    ):
        return None
    if type(gradient) is not Tensor or call.weights is not None:
        return None
    if call.sets is not None:
        is_known = op in ("sum", "mean") and call.is_over("groups", "segments")
        is_known = is_known and not TORCH.tracks_any([gradient, call.labels])
        return _over_sets(call, layouts, gradient) if is_known else None
    if op not in _OVER_AXES:
        return None
    saved = results[0] if op in _OF_RESULTS else call.x
    if not _has_long_lines(saved, call.request.axis):  # type: ignore[arg-type]
        return None
    if weight is not None and bias is not None and weight.shape != bias.shape:
        return None
    # A tensor that PyTorch tracks has no plain view.
    read = [
        each if each is None else TORCH.plain_view(each) for each in (saved, gradient, call.other)
    ]
    if read[0] is None or read[1] is None or (read[2] is None) != (call.other is None):
        return None
    found = [torch.empty_like(saved, dtype=own.dtype)] + [
        torch.empty(each.shape, dtype=each.dtype) if each is not None and is_needed else None
        for each, is_needed in zip((weight, bias), needed[1:], strict=True)
    ]
    is_finite = _core.backward(
        call._replace(x=read[0], other=read[2], third=None),
        read[1],
        *(None if each is None else TORCH.view_of_new(each) for each in found),
    )
    # The ops keep the NaN of a set that the loss does not use out of the gradients.
    return found if is_finite else None
