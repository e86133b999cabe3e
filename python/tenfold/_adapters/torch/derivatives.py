"""Gradients and tangents. They are made of differentiable ops, so each has its own in turn."""

from __future__ import annotations

import functools
import math

import torch
from torch import Tensor

from tenfold._adapters.torch import co_moments, decays, normalizations, overlapping
from tenfold._adapters.torch import slopes as of_one_series
from tenfold._adapters.torch.point import Point, is_surely, layouts_of, zero_if_unused
from tenfold._adapters.torch.rules import gives_its_index, has_co_moments, rule_of
from tenfold._adapters.torch.slopes import Factor, Slope
from tenfold._call.call import Call

__all__ = ["Point", "layouts_of", "pulled", "pushed", "reads_input", "results_read"]


def reads_input(call: Call) -> bool:
    # An op that passes over NaN must find them again.
    return rule_of(call).reads_input or call.row.skips_nan


def results_read(call: Call, results: tuple[Tensor, ...]) -> tuple[Tensor | None, ...]:
    if gives_its_index(call):
        return (None, results[1])
    is_filled = call.sets is not None and call.sets.has_quorum
    is_read = rule_of(call).reads_results and not (is_filled or call.slides)
    return results if is_read else ()


def slopes_at(at: Point) -> list[list[Slope]]:
    return co_moments.slopes_at(at) if has_co_moments(at.call) else of_one_series.slopes_at(at)


def _as_one_last_axis(at: Point, values: Tensor) -> Tensor:
    """An index counts through the reduced axes in row-major order."""
    rank, count = len(at.shape), len(at.axes)
    moved = values.movedim(list(at.axes), list(range(rank - count, rank)))
    return moved.flatten(rank - count) if count else moved[..., None]


def _indices(at: Point) -> Tensor:
    return at.results[1] if at.call.op == "top_k" else at.of_sets(at.results[1])


def _scattered(at: Point, gradient: Tensor) -> Tensor:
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


def _gathered(at: Point, tangent: Tensor) -> Tensor:
    if at.call.op == "top_k":
        return tangent.gather(at.axes[0], _indices(at))
    return _as_one_last_axis(at, tangent).gather(-1, _as_one_last_axis(at, _indices(at)))


def _times(values: Tensor, factor: Factor) -> Tensor:
    return values if factor is None else values * factor


def _scaled(change: Tensor, slope: Factor) -> Tensor:
    """A change of 0 stays 0, whatever the slope."""
    if not isinstance(slope, torch.Tensor):
        is_nan = isinstance(slope, float) and math.isnan(slope)
        return zero_if_unused(change * slope, change != 0) if is_nan else _times(change, slope)
    return change * zero_if_unused(slope, change != 0)


def _through_slopes(
    at: Point, gradients: tuple[Tensor, ...], needed: tuple[bool, ...]
) -> list[Tensor | None]:
    if at.call.quantiles.has_axis:
        gradients = gradients[0].unbind()
    totals: list[Tensor | None] = [None, None, None]
    for own, slopes in zip(gradients, slopes_at(at), strict=True):
        gradient = at.of_sets(own)
        for of_set, of_element, operand in slopes:
            if not needed[operand]:
                continue
            if of_element is not None and not is_surely(gradient != 0):
                of_element = _where_reached(at, of_element, gradient)
            term = _times(at.spread(_scaled(gradient, of_set)), of_element)
            totals[operand] = term if totals[operand] is None else totals[operand] + term
    return [each if each is None else at.hidden(each) for each in totals]


def _where_reached(at: Point, slopes: Tensor, gradient: Tensor) -> Tensor:
    if not slopes.is_floating_point() or is_surely(slopes.sum().isfinite()):
        return slopes
    return zero_if_unused(slopes, at.reached(gradient != 0))


def _cut_from_unused_sets(at: Point, gradients: tuple[Tensor, ...]) -> Point:
    """Keeps the NaN of a set that the loss does not use out of the second derivative too."""
    call = at.call
    if call.family == "normalization":
        is_used = at.reduce("any", gradients[0] != 0)
    else:
        parts = gradients[0].unbind() if call.quantiles.has_axis else gradients
        if not parts or is_surely(parts[0] != 0):
            return at
        is_used = functools.reduce(torch.logical_or, [at.of_sets(each != 0) for each in parts])
    operands = {
        name: each for name in ("x", "other", "third") if (each := getattr(call, name)) is not None
    }
    sources = [*operands.values()] or [at.results[0]]
    is_finite = functools.reduce(torch.logical_and, [each.isfinite() for each in sources])
    if is_surely(is_finite):
        return at
    if call.slides:
        # These sets share their finite elements with the used ones, so the others are replaced.
        stays = is_finite | at.reached(is_used)
        mended = {name: torch.where(stays, each, 1) for name, each in operands.items()}
        return Point(call.having(mended), (), at.layouts, at.run)
    stays = is_used | at.reduce("all", is_finite)
    reached = at.reached(stays)
    cut = {name: torch.where(reached, each, each.detach()) for name, each in operands.items()}
    if at.results and call.family != "normalization":
        stays = stays.reshape(at.results[0].shape)
    results = [torch.where(stays, each, each.detach()) for each in at.results]
    return Point(call.having(cut), tuple(results), at.layouts, at.run)


def _pulled(
    at: Point, gradients: tuple[Tensor, ...], needed: tuple[bool, ...]
) -> list[Tensor | None]:
    call = at.call
    if gives_its_index(call):
        return [_scattered(at, gradients[0]), None, None]
    if call.is_over("decays"):
        return decays.pulled(at, gradients[0])
    gradients = tuple(overlapping.unless_filled(at, each) for each in gradients)
    if call.slides:
        if overlapping.unfolds(call):
            found = _pulled(overlapping.unfolded_point(at), gradients, needed)
            return [e if e is None else at.hidden(overlapping.refolded(at, e)) for e in found]
        if overlapping.has_own_formula(call):
            return [overlapping.pulled(at, gradients[0]), None, None]
    if torch.is_grad_enabled() and (reads_input(call) or call.family == "normalization"):
        at = _cut_from_unused_sets(at, gradients)
    if call.family == "normalization":
        return normalizations.pulled(at, gradients[0], needed)
    return _through_slopes(at, gradients, needed)


def pulled(
    at: Point, gradients: tuple[Tensor, ...], needed: tuple[bool, ...]
) -> list[Tensor | None]:
    """The gradients of `x`, `other` and `third`."""
    found = _pulled(at, gradients, needed)
    fitted: list[Tensor | None] = []
    for gradient, layout in zip(found, at.layouts.inputs, strict=True):
        if gradient is None or layout is None:
            fitted.append(None)
        elif layout.shape == at.shape or gradient.shape == layout.shape:
            fitted.append(gradient.to(layout.dtype).expand(layout.shape))
        else:
            fitted.append(gradient.expand(at.shape).sum_to_size(layout.shape).to(layout.dtype))
    return fitted


def _along_slopes(at: Point, tangents: tuple[Tensor | None, ...]) -> list[Tensor]:
    totals = []
    for slopes in slopes_at(at):
        terms = []
        for of_set, of_element, operand in slopes:
            if (tangent := tangents[operand]) is not None:
                total = at.reduce("sum", _scaled(tangent.to(at.dtype), of_element))
                terms.append(zero_if_unused(_times(total, of_set), at.reduce("any", tangent != 0)))
        totals.append(sum(terms[1:], terms[0]) if terms else None)
    return [torch.stack(totals)] if at.call.quantiles.has_axis else totals


def _pushed(at: Point, tangents: tuple[Tensor | None, ...]) -> list[Tensor | None]:
    call = at.call
    if call.family == "normalization":
        return [normalizations.pushed(at, tangents)]
    if gives_its_index(call):
        return [_gathered(at, tangents[0]), None]
    if call.is_over("decays"):
        return [decays.pushed(at, tangents)]
    if not call.slides:
        totals = _along_slopes(at, tangents)
        return [each if each is None else overlapping.unless_filled(at, each) for each in totals]
    if overlapping.unfolds(call):
        whole = tuple(e if e is None else overlapping.unfolded(at, at.hidden(e)) for e in tangents)
        found = _along_slopes(overlapping.unfolded_point(at), whole)[0]
        found = found if found is None else found.squeeze(-1)
    elif overlapping.has_own_formula(call):
        found = overlapping.pushed(at, tangents[0])
    else:
        found = _along_slopes(at, tangents)[0]
    return [found if found is None else overlapping.unless_filled(at, found)]


def pushed(at: Point, tangents: tuple[Tensor | None, ...]) -> tuple[Tensor | None, ...]:
    """The tangents of the results, from those of `x`, `other` and `third`."""
    fitted: list[Tensor | None] = []
    for tangent, layout in zip(_pushed(at, tangents), at.layouts.results, strict=True):
        if not layout.dtype.is_floating_point:
            fitted.append(None)
        elif tangent is None:
            # A count or an index is a float where it needs room for NaN.
            fitted.append(torch.zeros(layout.shape, dtype=layout.dtype, device=at.layouts.device))
        else:
            fitted.append(tangent.reshape(layout.shape).to(layout.dtype))
    return tuple(fitted)
