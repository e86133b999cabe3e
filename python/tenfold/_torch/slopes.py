"""How each result of a reduction moves with each element of its set."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch

from tenfold._arrays import TORCH
from tenfold._request import parts_of, plain
from tenfold._torch.point import Point


class Slope(NamedTuple):
    """A product of a factor for the set and one for the element. None stands for 1."""

    of_set: Any = None
    of_element: Any = None
    #: Which of `x` and `other` it is for.
    operand: int = 0


def _reciprocal(values: Any) -> Any:
    """0 for 0: as in PyTorch, that is the subgradient of a norm at the origin."""
    if not isinstance(values, torch.Tensor):
        return 1 / torch.sym_max(values, 1)
    is_zero = values == 0
    return torch.where(is_zero, 0, 1 / torch.where(is_zero, 1, values))


def _result(at: Point, op: str, part: int) -> Any:
    """It is found again if it was rounded to a narrower type than the slopes have."""
    saved = at.results[part]
    if saved.dtype == at.dtype or op in ("min", "max") or at.call.request.dtype is None:
        return at.of_sets(saved)
    return at.fold(op, at.x, correction=at.call.request.correction)


def _shared_by_ties(at: Point, values: Any, best: Any) -> Slope:
    """A result of NaN has no ties, and gives its whole set a slope of NaN."""
    ties = values == at.spread(best)
    share = _reciprocal(at.fold("sum", ties).to(at.dtype))
    return Slope(torch.where(best.isnan(), math.nan, share), ties)


def _of_product(at: Point, product: Any) -> Slope:
    x = at.hidden(at.x, 1)
    # Only plain tensors can be asked whether there is any zero.
    if not torch.is_grad_enabled() and not TORCH.tracks_any([product.detach()]) and product.all():
        return Slope(None, at.spread(product) / x)
    is_zero = x == 0
    zeros, factors = torch.where(is_zero, x, 0), torch.where(is_zero, 1, x)
    other_zeros = at.spread(at.fold("sum", is_zero)) - is_zero.long()
    # This is 0 in value, but has the slope that the second derivative needs.
    only_other_zero = at.spread(at.fold("sum", zeros)) - zeros
    scale = torch.where(other_zeros == 0, 1, torch.where(other_zeros == 1, only_other_zero, 0))
    initial = at.call.request.initial
    return Slope(at.fold("prod", factors, initial=initial), scale / factors)


def _of_logsumexp(at: Point, result: Any) -> Slope:
    if at.call.sets is None and at.x.is_cpu:
        return Slope(None, at.fold("softmax", at.x))
    return Slope(None, at.hidden(at.x - at.spread(result), -math.inf).exp())


def _of_variance(at: Point, op: str, part: int) -> Slope:
    freedom = at.count() - at.call.request.correction
    if isinstance(freedom, torch.Tensor) or freedom > 0:
        scale = 1 / (freedom if at.call.sets is None else torch.where(freedom > 0, freedom, 1))
    else:
        scale = math.nan
    mean = at.fold("sum", at.x, dtype="float64") * _reciprocal(at.count())
    # The mean is subtracted in two parts, so that the slopes are as accurate at any offset.
    high = mean.to(at.dtype)
    deviations = at.x - at.spread(high)
    if at.dtype != torch.float64:
        deviations -= at.spread((mean - high).to(at.dtype))
    return Slope(
        2 * scale if op == "var" else scale * _reciprocal(_result(at, op, part)), deviations
    )


def _of_fold(at: Point, op: str, part: int) -> list[Slope]:
    match op:
        case "sum":
            return [Slope()]
        case "mean":
            return [Slope(_reciprocal(at.count()))]
        case "l1":
            return [Slope(None, at.x.sign())]
        case "sum_square":
            return [Slope(2, at.x)]
        case "l2":
            return [Slope(_reciprocal(_result(at, op, part)), at.x)]
        case "log_sum":
            return [Slope((-_result(at, op, part)).exp())]
        case "logsumexp":
            return [_of_logsumexp(at, _result(at, op, part))]
        case "prod":
            return [_of_product(at, _result(at, op, part))]
        case "var" | "std":
            return [_of_variance(at, op, part)]
        case "min" | "max":
            return [_shared_by_ties(at, at.x, _result(at, op, part))]
        case "linf":
            share, ties, _ = _shared_by_ties(at, at.x.abs(), _result(at, op, part))
            return [Slope(share, ties * at.x.sign())]
        case "vecdot":
            return [Slope(None, at.other), Slope(None, at.x, 1)]
        case "squared_distance":
            difference = at.x - at.other
            return [Slope(2, difference), Slope(-2, difference, 1)]
        case "average":
            share = _reciprocal(at.fold("sum", at.other))
            mean = at.fold("sum", at.x * at.other) * share
            return [Slope(share, at.other), Slope(share, at.x - at.spread(mean), 1)]
    return []


def _of_quantiles(at: Point) -> list[list[Slope]]:
    """A quantile lies between two elements, which its own value tells for any method."""
    call, x = at.call, at.x.detach()
    wide = call._replace(x=call.x.detach()).asking(dtype="float64", keepdims=call.sets is None)
    if call.other is not None:
        wide = wide._replace(other=call.other.detach())
    found = at.run(wide).detach()
    slopes = []
    for value in found if call.quantiles.has_axis else [found]:
        below = at.fold("max", x, x.double() <= at.spread(value), initial=-math.inf)
        above = at.fold("min", x, x.double() >= at.spread(value), initial=math.inf)
        share = ((value - below) / (above.double() - below)).nan_to_num(0)
        share = torch.where(value.isnan(), math.nan, share).to(at.dtype)
        low, high = _shared_by_ties(at, x, below), _shared_by_ties(at, x, above)
        low, high = (
            low._replace(of_set=low.of_set * (1 - share)),
            high._replace(of_set=high.of_set * share),
        )
        slopes.append([low, high])
    return slopes


def slopes_at(at: Point) -> list[list[Slope]]:
    """Those of each result or, if there is an axis of q, of each q."""
    if at.call.family == "quantiles":
        return _of_quantiles(at)
    return [_of_fold(at, plain(op), part) for part, op in enumerate(parts_of(at.call.op))]
