"""How each result of a reduction moves with each element of its set."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from tenfold._adapters.torch.point import Layout, Point, is_surely
from tenfold._arrays import TORCH
from tenfold._call.call import Call, Request
from tenfold._call.ops import OPS

Factor: TypeAlias = Tensor | float | None


class Slope(NamedTuple):
    """A product of a factor for the set and one for the element. None stands for 1."""

    of_set: Factor = None
    of_element: Tensor | None = None
    #: Which of `x`, `other` and `third` it is for.
    operand: int = 0


def reciprocal(values: Tensor | float) -> Tensor | float:
    """0 for 0: as in PyTorch, that is the subgradient of a norm at the origin."""
    if not isinstance(values, torch.Tensor):
        return 1 / torch.sym_max(values, 1)
    is_zero = values == 0
    return torch.where(is_zero, 0, 1 / torch.where(is_zero, 1, values))


def _result(at: Point, op: str, part: int) -> Tensor:
    """It is found again if it was not saved, or was rounded to a narrower type than the slopes'."""
    if at.results:
        saved = at.results[part]
        if saved.dtype == at.dtype or OPS[op].is_extreme or at.call.request.dtype is None:
            return at.of_sets(saved)
    asked = at.call.request
    return at.reduce(op, at.x, correction=asked.correction, initial=asked.initial)


def _shared_by_ties(at: Point, values: Tensor, best: Tensor) -> Slope:
    """A result of NaN has no ties, and gives its whole set a slope of NaN."""
    ties = values == at.spread(best)
    share = reciprocal(at.reduce("sum", ties).to(at.dtype))
    return Slope(torch.where(best.isnan(), math.nan, share), ties)


def _of_product(at: Point, product: Tensor) -> Slope:
    x = at.hidden(at.x, 1)
    if not torch.is_grad_enabled() and is_surely(product.isfinite() & (product != 0)):
        return Slope(None, at.spread(product) / x)
    is_zero = x == 0
    zeros, factors = torch.where(is_zero, x, 0), torch.where(is_zero, 1, x)
    other_zeros = at.spread(at.reduce("sum", is_zero)) - is_zero.long()
    # This is 0 in value, but has the slope that the second derivative needs.
    only_other_zero = at.spread(at.reduce("sum", zeros)) - zeros
    scale = torch.where(other_zeros == 0, 1, torch.where(other_zeros == 1, only_other_zero, 0))
    initial = at.call.request.initial
    return Slope(at.reduce("prod", factors, initial=initial), scale / factors)


def _of_running_product(at: Point) -> list[Slope]:
    """As for one product, but an element is in many sets, so no factor may depend on both."""
    x = at.hidden(at.x, 1)
    is_zero = x == 0
    zeros, factors = torch.where(is_zero, x, 0), torch.where(is_zero, 1, x)
    product = at.reduce("prod", factors, initial=at.call.request.initial)
    if is_surely(~is_zero):
        return [Slope(product, 1 / factors)]
    count, with_zeros = at.reduce("sum", is_zero), product * at.reduce("sum", zeros)

    def beside(own_zeros: int) -> Tensor:
        with_one_more = torch.where(count == own_zeros + 1, with_zeros, 0)
        return torch.where(count == own_zeros, product, with_one_more)

    return [
        Slope(beside(0), ~is_zero / factors),
        Slope(beside(1), is_zero),
        Slope(torch.where(count == 2, -product, 0), zeros),
    ]


def _of_logsumexp(at: Point, result: Tensor) -> Slope:
    if at.call.sets is None and is_surely(result.isfinite()):
        return Slope(None, at.reduce("softmax", at.x))
    # Far from zero the result has lost the digits that tell the shares, and the maximum has not.
    top = at.reduce("max", at.x.detach(), initial=-math.inf)
    shifted = at.x - at.spread(torch.where(top == -math.inf, 0, top))
    terms = at.hidden(shifted, -math.inf).exp()
    return Slope(reciprocal(torch.where(top == math.inf, 1, at.reduce("sum", terms))), terms)


def _of_log_sum(at: Point) -> Slope:
    total, count = at.reduce("sum", at.x, dtype="float64"), at.count()
    if isinstance(count, torch.Tensor):
        total = torch.where(count > 0, total, 1)
    return Slope((1 / total).to(at.dtype))


def from_first(at: Point, values: Tensor) -> Tensor:
    """Each prefix holds the first element, so measured from that a slope's terms barely cancel."""
    assert at.call.sets is not None
    if at.shape[at.axes[0]] == 0:
        return values
    values = values.expand(at.shape)
    if at.call.within is not None:
        return at.hidden(
            values - at.reduce("last" if at.call.sets.reverse else "first", values.detach())
        )
    counted = at.hidden(torch.ones_like(values, dtype=torch.bool), False)
    first = at.run(Call(Request("argmax", at.axes, True, last=at.call.sets.reverse), counted))
    return values - values.detach().gather(at.axes[0], first)


def _over_overlapping_results(
    at: Point, values: Tensor, op: str, result: Tensor
) -> list[tuple[Tensor | float, Tensor]]:
    """Values over the norm or deviation of each set that holds them, as a sum of products.

    An element is in many sets, so it cannot be divided first. The reciprocal of a tiny result would
    overflow, so those sets get a product of their own, of values that are raised by a power of 2.
    """
    is_tiny = result < 2.0**-600
    if values.dtype != torch.float64 or is_surely(~is_tiny | (result == 0)):
        return [(reciprocal(result), values)]
    raised = torch.where(values.abs() < 2.0**-500, values, 0) * 2.0**600
    raised_result = at.reduce(op, raised, correction=at.call.request.correction)
    return [
        (reciprocal(torch.where(is_tiny, 0, result)), values),
        (reciprocal(torch.where(is_tiny, raised_result, 0)), raised),
    ]


def _of_running_variance(at: Point, op: str) -> list[Slope]:
    moved, count = from_first(at, at.x), at.count()
    freedom = count - at.call.request.correction
    products = (
        [(2.0, moved)]
        if op == "var"
        else _over_overlapping_results(at, moved, op, _result(at, op, 0))
    )
    slopes = []
    for share, x in products:
        scale = torch.where(freedom > 0, share / torch.where(freedom > 0, freedom, 1), 0)
        slopes += [Slope(scale, x), Slope(-scale * (at.reduce("sum", x) * reciprocal(count)))]
    return slopes


def deviations_of(at: Point) -> Tensor:
    """The mean is subtracted in two parts, so that the slopes are as accurate at any offset."""
    share = reciprocal(at.count())

    def mean_of(values: Tensor) -> Tensor:
        return at.reduce("sum", values, dtype="float64") * share

    mean = mean_of(at.x)
    high = mean.to(at.dtype)
    near = at.x - at.spread(high)
    rest = at.spread(mean_of(near) if at.dtype == torch.float64 else (mean - high).to(at.dtype))
    # Writing in place saves a tensor, but not every nesting of derivatives allows it.
    return near - rest if TORCH.tracks_any([near, rest]) else near.sub_(rest)


def _over_result(at: Point, values: Tensor, op: str, part: int) -> list[Slope]:
    """Values over their set's norm or deviation, whose reciprocal may not fit their dtype."""
    result = _result(at, op, part)
    if is_surely((result > 2.0**-32) & (result < 2.0**32)):
        return [Slope(reciprocal(result), values)]
    wide = at.reduce(op, at.x, correction=at.call.request.correction, dtype="float64")
    if at.call.slides:
        return [Slope(*each) for each in _over_overlapping_results(at, values, op, wide)]
    wide = at.spread(wide)
    quotients = torch.where(wide == 0, 0, values / torch.where(wide == 0, 1, wide))
    return [Slope(None, quotients.to(at.dtype))]


def _of_variance(at: Point, op: str, part: int) -> Slope:
    freedom = at.count() - at.call.request.correction
    if isinstance(freedom, torch.Tensor) or freedom > 0:
        scale = 1 / (freedom if at.call.sets is None else torch.where(freedom > 0, freedom, 1))
    else:
        scale = math.nan
    if op == "var":
        return Slope(2 * scale, deviations_of(at))
    ((share, deviations, _),) = _over_result(at, deviations_of(at), op, part)
    return Slope(scale if share is None else scale * share, deviations)


def _of_shape(at: Point, op: str) -> list[Slope]:
    """The slope is a cubic in an element's z-score, which is here expanded in powers of u.

    u is the element less a constant near the set's mean, over a constant near its spread. So the
    terms neither cancel nor overflow, and each is a factor for the set times one for the element.
    """
    x, count = at.x, torch.as_tensor(at.count(), dtype=at.dtype)
    if at.call.is_over("prefixes"):
        u = at.hidden(from_first(at, at.x))
        size = u.detach().abs().nan_to_num(0, 0)
        unit = size.amax(at.axes[0], keepdim=True) if size.numel() else size
    else:
        u = at.hidden(x - at.spread(at.reduce("mean", x.detach()).nan_to_num(0)))
        unit = at.spread(at.reduce("linf", u.detach()).nan_to_num(0, 0))
    unit = torch.where(unit > 0, unit, 1)
    u = u / unit
    deviation = at.reduce("std", u)
    # Equal elements have no skewness or kurtosis to move, and nor has a set of none.
    moves = (deviation != 0) & (count > 0)

    def kept(values: Tensor) -> Tensor:
        return torch.where(moves, values, 1)

    skew, step = kept(at.reduce("skew", u)), 1 / kept(deviation)
    if op == "skew":
        cubic, least = [-3, -3 * skew, 3], 2
        correction = (count * (count - 1)).sqrt() / (count - 2).clamp(min=1)
    else:
        cubic, least = [-4 * skew, -4 * kept(at.reduce("kurtosis", u) + 3), 0, 4], 3
        correction = (count * count - 1) / ((count - 2) * (count - 3)).clamp(min=1)
    factor = torch.where(moves, step / kept(count), 0)
    if at.call.request.unbiased:
        factor = factor * torch.where(count > least, correction, 1)
    shift = -kept(at.reduce("mean", u)) * step
    slopes = []
    for j in range(len(cubic)):
        total = sum(cubic[k] * math.comb(k, j) * shift ** (k - j) for k in range(j, len(cubic)))
        slopes.append(Slope(factor * total * step**j, u**j / unit))
    return slopes


def numbered(at: Point) -> Tensor:
    """Each element's place, as a float64."""
    extents = [n if axis in at.axes else 1 for axis, n in enumerate(at.shape)]
    count = math.prod(extents)
    return torch.arange(count, dtype=torch.float64, device=at.layouts.device).reshape(extents)


def _of_statistic(at: Point, op: str, part: int) -> list[Slope]:
    match op:
        case "sum":
            return [Slope()]
        case "mean":
            return [Slope(reciprocal(at.count()))]
        case "l1":
            return [Slope(None, at.x.sign())]
        case "sum_square":
            return [Slope(2, at.x)]
        case "l2":
            return _over_result(at, at.x, op, part)
        case "log_sum":
            return [_of_log_sum(at)]
        case "logsumexp":
            return [_of_logsumexp(at, _result(at, op, part))]
        case "prod" if at.call.is_over("prefixes"):
            return _of_running_product(at)
        case "var" | "std" if at.call.is_over("prefixes"):
            return _of_running_variance(at, op)
        case "prod":
            return [_of_product(at, _result(at, op, part))]
        case "var" | "std":
            return [_of_variance(at, op, part)]
        case "min" | "max":
            return [_shared_by_ties(at, at.x, _result(at, op, part))]
        case "first" | "last":
            return [Slope(None, numbered(at) == at.spread(at.reduce(op, numbered(at))))]
        case "skew" | "kurtosis":
            return _of_shape(at, op)
        case "linf":
            share, ties, _ = _shared_by_ties(at, at.x.abs(), _result(at, op, part))
            return [Slope(share, ties * at.x.sign())]
        case "vecdot":
            return [Slope(None, at.other), Slope(None, at.x, 1)]
        case "squared_distance":
            difference = at.x - at.other
            return [Slope(2, difference), Slope(-2, difference, 1)]
        case "average":
            share = reciprocal(at.reduce("sum", at.other))
            if at.call.is_over("prefixes"):
                x = from_first(at, at.x)
                mean = at.reduce("sum", x * at.other) * share
                return [Slope(share, at.other), Slope(share, x, 1), Slope(-share * mean, None, 1)]
            mean = at.reduce("sum", at.x * at.other) * share
            return [Slope(share, at.other), Slope(share, at.x - at.spread(mean), 1)]
    raise NotImplementedError(f"{op} has no derivative: detach its input")


def _of_quantiles(at: Point) -> list[list[Slope]]:
    """A quantile lies between two elements, which its own value tells for any method."""
    # A value between a number and an infinity would not tell how far along it lies.
    call, x = at.call, at.call.x.detach().to(at.dtype).nan_to_num(math.nan)
    wide = call._replace(x=x).asking(dtype="float64", keepdims=call.sets is None)
    if call.other is not None:
        wide = wide._replace(other=call.other.detach())
    found = at.run(wide).detach()
    slopes = []
    for value in found if call.quantiles.has_axis else [found]:
        below = at.reduce("max", x, x.double() <= at.spread(value), initial=-math.inf)
        above = at.reduce("min", x, x.double() >= at.spread(value), initial=math.inf)
        halves = torch.where((above.double() - below).isinf(), 0.5, 1).double()
        share = ((value * halves - below * halves) / (above * halves - below * halves)).nan_to_num(
            0
        )
        share = torch.where(value.isnan(), math.nan, share).to(at.dtype)
        low, high = _shared_by_ties(at, x, below), _shared_by_ties(at, x, above)
        low, high = (
            low._replace(of_set=low.of_set * (1 - share)),
            high._replace(of_set=high.of_set * share),
        )
        slopes.append([low, high])
    return slopes


def _of_median_deviation(at: Point) -> list[Slope]:
    """The distances in the middle move with their own elements, and against the median."""
    name, scale = "nanmedian" if at.call.row.skips_nan else "median", at.call.request.scale or 1

    def median_of(values: Tensor) -> list[tuple[Tensor, Tensor]]:
        call = at.call._replace(x=values).asking(op=name, scale=None)
        inputs = [Layout(at.shape, at.dtype), None, None]
        (slopes,) = _of_quantiles(Point(call, (), at.layouts._replace(inputs=inputs), at.run))
        return [each[:2] for each in slopes]

    x = at.call.x.detach().to(at.dtype)
    distances = x - at.spread(at.reduce("median", x))
    own = [
        (share / scale, ties * at.hidden(distances.sign()))
        for share, ties in median_of(distances.abs())
    ]
    pull = sum(share * at.reduce("sum", signs) for share, signs in own)
    against = [(-pull * share, ties) for share, ties in median_of(x)]
    return [Slope(*each) for each in own + against]


def slopes_at(at: Point) -> list[list[Slope]]:
    """Those of each result or, if there is an axis of q, of each q."""
    if at.call.row.plain == "median_abs_deviation":
        return [_of_median_deviation(at)]
    if at.call.family == "quantiles":
        return _of_quantiles(at)
    parts = enumerate(OPS[name] for name in at.call.row.parts)
    return [_of_statistic(at, op.plain, i) if op.gives_a_quantity else [] for i, op in parts]
