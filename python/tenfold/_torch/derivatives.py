"""Gradients and tangents. They are made of differentiable ops, so each has its own in turn."""

from __future__ import annotations

from typing import Any

import torch

from tenfold._request import Call, parts_of, plain
from tenfold._torch import normalizations
from tenfold._torch.point import Point, layouts_of
from tenfold._torch.slopes import slopes_at

__all__ = ["Point", "layouts_of", "pulled", "pushed", "reads_input", "results_read"]

#: As in PyTorch, where there is an index, the whole gradient goes to its element.
_PICKING = ("top_k", "min_argmin", "max_argmax")
_READING_RESULTS = ("l2", "linf", "log_sum", "logsumexp", "prod", "std", "min", "max")


def reads_input(call: Call) -> bool:
    return call.op not in ("sum", "mean", "log_sum", "softmax", "log_softmax", *_PICKING)


def results_read(call: Call, results: tuple[Any, ...]) -> tuple[Any, ...]:
    if call.op in _PICKING:
        return (None, results[1])
    is_read = plain(parts_of(call.op)[0]) in _READING_RESULTS or call.op.endswith("softmax")
    return results if is_read else ()


def _as_one_last_axis(at: Point, values: Any) -> Any:
    """An index counts through the reduced axes in row-major order."""
    rank, count = len(at.shape), len(at.axes)
    moved = values.movedim(list(at.axes), list(range(rank - count, rank)))
    return moved.flatten(rank - count) if count else moved[..., None]


def _indices(at: Point) -> Any:
    return at.results[1] if at.call.op == "top_k" else at.of_sets(at.results[1])


def _scattered(at: Point, gradient: Any) -> Any:
    indices = _indices(at)
    gradient = gradient.reshape(indices.shape)
    if len(at.axes) == 1:
        zeros = gradient.new_zeros(at.shape)
        is_plain = not torch.is_grad_enabled() and type(gradient) is torch.Tensor
        is_plain = is_plain and not torch._C._are_functorch_transforms_active()
        return (zeros.scatter_ if is_plain else zeros.scatter)(at.axes[0], indices, gradient)
    extents = [n if axis in at.axes else 1 for axis, n in enumerate(at.shape)]
    places = torch.arange(torch.Size(extents).numel(), device=indices.device).reshape(extents)
    return torch.where(places == indices, gradient, 0)


def _gathered(at: Point, tangent: Any) -> Any:
    if at.call.op == "top_k":
        return tangent.gather(at.axes[0], _indices(at))
    return _as_one_last_axis(at, tangent).gather(-1, _as_one_last_axis(at, _indices(at)))


def _times(values: Any, factor: Any) -> Any:
    return values if factor is None else values * factor


def _through_slopes(at: Point, gradients: tuple[Any, ...], needed: tuple[bool, ...]) -> list[Any]:
    if at.call.quantiles.has_axis:
        gradients = gradients[0].unbind()
    totals: list[Any] = [None, None, None]
    for gradient, slopes in zip(gradients, slopes_at(at), strict=True):
        for of_set, of_element, operand in slopes:
            if needed[operand]:
                term = _times(at.spread(_times(at.of_sets(gradient), of_set)), of_element)
                totals[operand] = term if totals[operand] is None else totals[operand] + term
    return [each if each is None else at.hidden(each) for each in totals]


def pulled(at: Point, gradients: tuple[Any, ...], needed: tuple[bool, ...]) -> list[Any]:
    """The gradients of `x`, `other` and `bias`."""
    if at.call.family == "normalization":
        found = normalizations.pulled(at, gradients[0], needed)
    elif at.call.op in _PICKING:
        found = [_scattered(at, gradients[0]), None, None]
    else:
        found = _through_slopes(at, gradients, needed)
    fitted: list[Any] = []
    for gradient, layout in zip(found, at.layouts.inputs, strict=True):
        if gradient is None or layout is None:
            fitted.append(None)
        elif layout.shape == at.shape or gradient.shape == layout.shape:
            fitted.append(gradient.to(layout.dtype).expand(layout.shape))
        else:
            fitted.append(gradient.expand(at.shape).sum_to_size(layout.shape).to(layout.dtype))
    return fitted


def _along_slopes(at: Point, tangents: tuple[Any, ...]) -> list[Any]:
    totals = []
    for slopes in slopes_at(at):
        terms = [
            _times(at.fold("sum", _times(tangents[operand].to(at.dtype), of_element)), of_set)
            for of_set, of_element, operand in slopes
            if tangents[operand] is not None
        ]
        totals.append(sum(terms[1:], terms[0]) if terms else None)
    return [torch.stack(totals)] if at.call.quantiles.has_axis else totals


def pushed(at: Point, tangents: tuple[Any, ...]) -> tuple[Any, ...]:
    """The tangents of the results, from those of `x`, `other` and `bias`."""
    if at.call.family == "normalization":
        found = [normalizations.pushed(at, tangents)]
    elif at.call.op in _PICKING:
        found = [_gathered(at, tangents[0]), None]
    else:
        found = _along_slopes(at, tangents)
    return tuple(
        None if each is None else each.reshape(layout.shape).to(layout.dtype)
        for each, layout in zip(found, at.layouts.results, strict=True)
    )
