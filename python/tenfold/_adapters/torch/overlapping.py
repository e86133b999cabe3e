"""Derivatives over windows and prefixes, where an element is in many sets.

A slope that is a factor for the set times one for the element serves these domains as it is. This
module has the ops whose slopes are not.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from tenfold._adapters.torch.point import Point, layouts_of
from tenfold._adapters.torch.rules import has_co_moments, rule_of
from tenfold._adapters.torch.slopes import numbered
from tenfold._call.call import Call, Request

#: The exponential of minus this is 0 in float64.
_VANISHING = 750.0


def unless_filled(at: Point, change: Tensor) -> Tensor:
    """A window with too few elements has a constant for its result."""
    sets = at.call.sets
    if at.call.within is not None:
        change = torch.where(at.along(at.call.within.labels >= 0), change, 0)
    if sets is None or not sets.has_quorum:
        return change
    return torch.where(at.count() >= sets.fewest, change, 0)


def unfolds(call: Call) -> bool:
    """Whether each window becomes a set along a new axis, at a cost that grows with its length."""
    return call.is_over("windows", "boxes") and rule_of(call).is_entangled


def _is_regular(call: Call) -> bool:
    return call.is_over("windows") and not call.has_arrays_along


def _members(at: Point) -> Tensor:
    """The places of each window or box, padded with the place after the last."""
    sets, length = at.call.sets, math.prod(at.shape[axis] for axis in at.axes)
    assert sets is not None
    if sets.kind == "boxes":
        members = torch.zeros((1, 1), dtype=torch.long, device=at.layouts.device)
        for axis, size in zip(at.axes, sets.sizes, strict=True):
            before, after = (min(each, at.shape[axis]) for each in sets.reach(size))
            own = at.places_along(axis)[:, None] + torch.arange(-before, after + 1).to(members)
            own = torch.where((own < 0) | (own >= at.shape[axis]), length, own)
            members = members[:, None, :, None] * at.shape[axis] + own[:, None]
            members = members.flatten(2).flatten(0, 1).clamp(max=length)
        return members
    order, _, inverse = at.order
    first, count = (
        at.run(at.over(Request(op, (0,)), inverse.double(), None, sets.unfilled())).nan_to_num(0)
        for op in ("first", "count")
    )
    most = min(sets.size or 1, length) if sets.by is None else int(count.max()) if length else 0
    steps = torch.arange(max(most, 1), device=at.layouts.device)
    ranks = torch.where(steps < count[:, None], first.long()[:, None] + steps, length)
    return torch.cat([order, order.new_full([1], length)])[ranks]


def _with_one_more_place(at: Point, flat: Tensor) -> Tensor:
    return torch.nn.functional.pad(flat, [0, 0] * (flat.ndim - 1 - at.axes[0]) + [0, 1])


def unfolded(at: Point, values: Tensor) -> Tensor:
    assert at.call.sets is not None
    if not _is_regular(at.call):
        members, axis = _members(at), at.axes[0]
        taken = _with_one_more_place(at, at.flat(values.expand(at.shape))).index_select(
            axis, members.flatten()
        )
        return at.unflat(taken.unflatten(axis, members.shape).movedim(axis + 1, -1))
    axis, (before, after) = at.axes[0], at.call.sets.reach()
    # The one more place at the end lets an empty axis unfold too.
    pads = [0, 0] * (len(at.shape) - 1 - axis) + [before, after + 1]
    padded = torch.nn.functional.pad(values.expand(at.shape), pads)
    return padded.unfold(axis, before + after + 1, 1).narrow(axis, 0, at.shape[axis])


def refolded(at: Point, values: Tensor) -> Tensor:
    """The transpose of `unfolded`."""
    assert at.call.sets is not None
    if not _is_regular(at.call):
        members, axis = _members(at), at.axes[0]
        flat = at.flat(values.expand(*at.shape, members.shape[1]))
        totals = _with_one_more_place(at, flat.new_zeros(flat.shape[:-1]))
        totals = totals.index_add(
            axis, members.flatten(), flat.movedim(-1, axis + 1).flatten(axis, axis + 1)
        )
        return at.unflat(totals.narrow(axis, 0, len(members)))
    axis, (before, after) = at.axes[0], at.call.sets.reach()
    if at.shape[axis] == 0:
        return values.sum(-1)
    padded = [n + before + after if each == axis else n for each, n in enumerate(at.shape)]
    whole = values.expand(*at.shape, before + after + 1)
    summed = torch.ops.aten.unfold_backward(whole, padded, axis, before + after + 1, 1)
    return summed.narrow(axis, before, at.shape[axis])


def unfolded_point(at: Point) -> Point:
    # A float64 does not hold every int64, so `co_moments` takes those apart itself.
    is_wide = has_co_moments(at.call) and at.call.x.dtype == torch.int64
    x = unfolded(at, at.hidden(at.call.x) if is_wide else at.x)
    mask = unfolded(at, at.hidden(torch.ones_like(at.x, dtype=torch.bool), False))
    beside = {
        name: unfolded(at, at.hidden(each))
        for name in ("other", "third")
        if (each := getattr(at.call, name)) is not None
    }
    if not beside:
        # A window with too few elements has no derivative, so it may as well be whole and flat.
        is_short = mask.sum(-1, keepdim=True) <= at.call.request.correction
        x, mask = torch.where(is_short, 0, x), mask | is_short
    call = at.call._replace(x=x, where=mask, sets=None, within=None).having(beside)
    call = call.asking(op=call.row.plain, axis=(x.ndim - 1,), keepdims=False, dtype=None)
    shape = [len(call.quantiles.q)] * call.quantiles.has_axis + [*at.shape]
    return Point(call, (), layouts_of(call, (at.x.new_empty(()).expand(shape),)), at.run)


def has_own_formula(call: Call) -> bool:
    return rule_of(call).picks_in_overlaps or call.op == "logsumexp"


def _gathered(at: Point, values: Tensor, places: Tensor) -> Tensor:
    if len(at.axes) == 1:
        return values.gather(at.axes[0], places)
    return at.unflat(at.flat(values.expand(at.shape)).gather(at.axes[0], at.flat(places)))


def _chosen(at: Point) -> tuple[Tensor, Tensor]:
    """The place of each set's result, and its slope: 0 if it is `initial`, or there is none."""
    op, x, initial = at.call.row.plain, at.x.detach(), at.call.request.initial
    if at.call.row.order_matters:
        places = at.reduce(op, numbered(at))
        return places.nan_to_num(0).long(), ~places.isnan()
    keys = x.abs() if op == "linf" else x
    places = at.reduce("argmin" if op == "min" else "argmax", keys)
    moves, places = places >= 0, places.clamp(min=0)
    best = _gathered(at, x, places)
    if initial is not None:
        key = _gathered(at, keys, places)
        moves = moves & ~(key > initial if op == "min" else key < initial)
    return places, torch.where(best < 0, -1, (best != 0).long()) * moves if op == "linf" else moves


def _exponents(at: Point) -> tuple[Tensor, Tensor]:
    """Terms for the elements and the prefixes, whose sum is the logarithm of an element's share.

    Far from zero, a logsumexp has lost the digits that tell the shares. So the running maximum is
    moved to start at 0, and each step of it that leaves nothing of the earlier shares is shortened.
    """
    assert at.call.sets is not None
    axis, sets = at.axes[0], at.call.sets.unfilled()._replace(include_initial=False)

    def running(op: str, values: Tensor) -> Tensor:
        return at.run(at.over(Request(op, at.axes), values, None, sets))

    is_finite = at.hidden(at.x.isfinite(), False)
    top = running("max", torch.where(is_finite, at.x.detach(), -math.inf))
    order, starts, inverse = at.order
    previous = top.index_select(axis, order.roll(-1 if sets.reverse else 1)[inverse])
    is_first = (starts.roll(-1) if sets.reverse else starts)[inverse]
    previous = torch.where(at.along(is_first), -math.inf, previous)
    steps = torch.where(previous > -math.inf, (top - previous).clamp(0, _VANISHING), 0)
    x = torch.where(is_finite, at.x - top + running("sum", steps), -math.inf)
    totals = at.reduce("logsumexp", x)
    is_finite = (totals > -math.inf) & at.reduce("all", at.x < math.inf)
    return x, torch.where(is_finite, -totals, -math.inf)


def _weighted(
    at: Point, change: Tensor, inner: Tensor, scan: Callable[[Tensor], Tensor], outer: Tensor
) -> Tensor:
    """The sums of change * exp(inner + outer), taken in logarithms so that nothing overflows."""
    change = change.to(at.dtype)
    # As a difference of two positive numbers, a change has a logarithm with a slope even at 0.
    size = change.abs()
    largest = size.nan_to_num(0, 0).amax(at.axes[0], keepdim=True)
    slight = torch.where(largest > 0, largest * 2.0**-60, 1).clamp(min=torch.finfo(at.dtype).tiny)
    offset = torch.where(size > 0, 2 * size, slight)
    more, less = ((scan(each.log() + inner) + outer).exp() for each in (change + offset, offset))
    return more - less


def pulled(at: Point, gradient: Tensor) -> Tensor:
    if math.prod(at.shape) == 0:
        return gradient.new_zeros(at.shape)
    if rule_of(at.call).picks_in_overlaps:
        places, slope = _chosen(at)
        moved = torch.where(slope != 0, gradient.to(at.dtype) * slope, 0)
        zeros = at.flat(moved.new_zeros(at.shape))
        return at.unflat(zeros.scatter_add(at.axes[0], at.flat(places), at.flat(moved)))
    of_element, of_set = _exponents(at)
    scan = functools.partial(at.over_holders, "logsumexp")
    found = _weighted(at, gradient, of_set, scan, of_element)
    # As over axes, a NaN spoils the slopes of its whole set, and an infinity only its own.
    is_used = gradient != 0
    is_spoiled = at.reached(is_used & at.reduce("any", at.x.isnan()))
    is_spoiled = is_spoiled | (at.reached(is_used) & (at.x == math.inf))
    return at.hidden(torch.where(is_spoiled, math.nan, found))


def pushed(at: Point, tangent: Tensor) -> Tensor:
    if math.prod(at.shape) == 0:
        return tangent.new_zeros(at.layouts.results[0].shape)
    if rule_of(at.call).picks_in_overlaps:
        places, slope = _chosen(at)
        return torch.where(slope != 0, _gathered(at, tangent, places) * slope, 0)
    of_element, of_set = _exponents(at)
    scan = functools.partial(at.reduce, "logsumexp")
    found = _weighted(at, at.hidden(tangent), of_element, scan, of_set)
    is_used = tangent != 0
    is_spoiled = at.reduce("any", is_used) & at.reduce("any", at.x.isnan())
    is_spoiled = is_spoiled | at.reduce("any", is_used & (at.x == math.inf))
    return torch.where(is_spoiled, math.nan, found)
