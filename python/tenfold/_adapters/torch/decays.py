"""The derivatives of the statistics whose weights fade.

Each statistic is a recurrence y[i] = k[i] * y[i - 1] + b[i], in which k depends only on which
elements count. So its derivative is one too, and the transpose of that runs backward.
"""

from __future__ import annotations

import torch
from torch import Tensor

from tenfold._adapters.torch.point import Point, zero_if_unused
from tenfold._adapters.torch.slopes import reciprocal


def _earlier(values: Tensor, places: int = 1) -> Tensor:
    return torch.nn.functional.pad(values, (places, 0))[..., : values.shape[-1]]


def _later(values: Tensor) -> Tensor:
    return torch.nn.functional.pad(values, (0, 1))[..., 1:]


def _times(factor: Tensor, values: Tensor) -> Tensor:
    """A factor of 0 lets nothing through, so a NaN stays within its group."""
    return factor * zero_if_unused(values, factor != 0)


def _scanned(factors: Tensor, terms: Tensor) -> Tensor:
    """It doubles the reach at each step, so its ops are few and can be differentiated in turn."""
    reach = 1
    while reach < terms.shape[-1]:
        terms = terms + _times(factors, _earlier(terms, reach))
        factors, reach = factors * _earlier(factors, reach), 2 * reach
    return terms


def _scanned_back(factors: Tensor, terms: Tensor) -> Tensor:
    return _scanned(_later(factors).flip(-1), terms.flip(-1)).flip(-1)


class _Recurrence:
    """Its tensors have the axis last, with the places in the order of their groups."""

    def __init__(self, at: Point) -> None:
        self.at, sets, (order, starts, _) = at, at.call.sets, at.order
        assert sets is not None
        one = torch.ones((), dtype=torch.float64, device=at.layouts.device)
        counts = self.laid(one)
        if sets.by is None:
            fading = one * (1 - sets.alpha)
        else:
            keys = sets.by[order]
            keys = keys.double() if keys.is_floating_point() else keys.long()
            fading = torch.exp2((_earlier(keys) - keys).clamp(max=0).double() / sets.width)
        goes_on = (~starts).double()
        fading = (torch.where(counts > 0, fading, 1) if sets.ignore_na else fading) * goes_on
        self.is_filled = _scanned(goes_on, counts) < sets.fewest
        #: What is kept of the last result, and the share of the place's own element.
        self.kept, self.share = fading, counts
        if at.call.row.plain == "sum":
            return
        if sets.adjust:
            earlier, fresh = fading * _earlier(_scanned(fading, counts)), one
        else:
            earlier = _scanned(fading * (1 - _earlier(counts)), fading * _earlier(counts))
            fresh = one * sets.alpha if sets.by is None else 1 - earlier
        self.kept = torch.where(counts > 0, earlier / (earlier + fresh), goes_on)
        self.share = counts * fresh / (earlier + fresh)

    def laid(self, values: Tensor, hides: bool = True) -> Tensor:
        own = (self.at.hidden(values) if hides else values).double().expand(self.at.shape)
        return own.movedim(self.at.axes[0], -1).index_select(-1, self.at.order[0])

    def restored(self, values: Tensor) -> Tensor:
        return values.index_select(-1, self.at.order[2]).movedim(-1, self.at.axes[0])

    def mean(self, values: Tensor) -> Tensor:
        return _scanned(self.kept, self.share * values)

    def mean_back(self, values: Tensor) -> Tensor:
        return self.share * _scanned_back(self.kept, values)

    def gaps(self, values: Tensor) -> Tensor:
        """From the mean before each element to that element, where there is both."""
        return torch.where(self.kept * self.share != 0, values - _earlier(self.mean(values)), 0)

    def gaps_back(self, values: Tensor) -> Tensor:
        return values - self.mean_back(_later(values))

    def products(self, terms: Tensor) -> Tensor:
        return _scanned(self.kept, self.kept * self.share * terms)

    def products_back(self, values: Tensor) -> Tensor:
        return self.kept * self.share * _scanned_back(self.kept, values)

    def operands(self) -> tuple[list[Tensor], list[Tensor | float]]:
        """Each operand's gaps, in a unit that keeps their squares in range, and what divides its
        slopes for that. A deviation has the same slopes in any unit."""
        call, op = self.at.call, self.at.call.row.plain
        laid = [self.laid(e) for e in ([call.x, call.other] if call.broadcasts_both else [call.x])]
        units = [_unit_of(each) if op in ("std", "correlation") else 1.0 for each in laid]
        gaps = [self.gaps(each / unit) for each, unit in zip(laid, units, strict=True)]
        return gaps, [1.0] if op == "std" else units

    def partials(self, gaps: list[Tensor]) -> dict[tuple[int, int], Tensor]:
        """How the result moves with each mean product of deviations."""
        call, op = self.at.call, self.at.call.row.plain
        if op == "correlation":
            xx, yy, xy = (self.products(gaps[a] * gaps[b]) for a, b in ((0, 0), (1, 1), (0, 1)))
            factor = _inverse_root(xx) * _inverse_root(yy)
            half = xy * factor / 2
            return {
                (0, 1): factor,
                (0, 0): -half * reciprocal(xx),
                (1, 1): -half * reciprocal(yy),
            }
        distinct = _scanned(self.kept**2, 2 * self.kept * self.share)
        correction = call.request.correction
        factor = reciprocal((1 - correction + correction * distinct).clamp(min=0))
        if op == "std":
            factor = factor * _inverse_root(self.products(gaps[0] ** 2) * factor) / 2
        return {(0, len(gaps) - 1): factor}


def _unit_of(series: Tensor) -> Tensor:
    """A power of 2 for each series, which is 1 unless its largest number is tiny or huge."""
    sizes = torch.nn.functional.pad(series.detach().abs().nan_to_num(0, 0), (0, 1))
    exponent = sizes.amax(-1, keepdim=True).log2().nan_to_num(neginf=0).round()
    return (exponent - exponent.clamp(-100, 480)).exp2()


def _inverse_root(values: Tensor) -> Tensor:
    """That of 0 is 0, as for the slope of a norm at the origin."""
    return torch.where(values <= 0, 0, torch.where(values <= 0, 1, values).rsqrt())


def pulled(at: Point, gradient: Tensor) -> list[Tensor | None]:
    own = _Recurrence(at)
    change = torch.where(own.is_filled, 0, own.laid(gradient, hides=False))
    if at.call.row.plain in ("sum", "mean"):
        return [at.hidden(own.restored(own.mean_back(change))), None, None]
    gaps, units = own.operands()
    totals = [torch.zeros_like(change) for _ in gaps]
    for (a, b), factor in own.partials(gaps).items():
        weights = own.products_back(_times(change, factor))
        totals[a] = totals[a] + _times(weights, gaps[b])
        totals[b] = totals[b] + _times(weights, gaps[a])
    found = [own.gaps_back(each) / unit for each, unit in zip(totals, units, strict=True)]
    return [*(at.hidden(own.restored(each)) for each in found), None, None][:3]


def pushed(at: Point, tangents: tuple[Tensor | None, ...]) -> Tensor:
    own = _Recurrence(at)
    changes = [torch.zeros_like(own.share) if e is None else own.laid(e) for e in tangents[:2]]
    if at.call.row.plain in ("sum", "mean"):
        return own.restored(torch.where(own.is_filled, 0, own.mean(changes[0])))
    gaps, units = own.operands()
    moves = [own.gaps(each / unit) for each, unit in zip(changes, units, strict=False)]
    found = sum(
        _times(own.products(_times(moves[a], gaps[b]) + _times(moves[b], gaps[a])), factor)
        for (a, b), factor in own.partials(gaps).items()
    )
    return own.restored(torch.where(own.is_filled, 0, found))
