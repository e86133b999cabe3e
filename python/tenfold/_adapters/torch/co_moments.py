"""The slopes of the statistics of two series, and of the weighted variances.

Each is a function of a set's weight, its two means, and its sums of the products of deviations. An
element moves each of those by a product of powers of its own two deviations.
"""

from __future__ import annotations

import itertools
import math

import torch
from torch import Tensor

from tenfold._adapters.torch.point import Point
from tenfold._adapters.torch.slopes import Slope, from_first, reciprocal
from tenfold._call.ops import OPS

#: Powers of the deviations of x and y, which name a weighted sum over a set. Those that add to 1
#: stand for a mean times the weight.
Powers = tuple[int, int]
_WEIGHT, _X, _Y, _XX, _YY, _XY = (0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)

#: The powers of the units of x and y in the unit of each result.
_DEGREES = {
    "mean": (1, 0),
    "var": (2, 0),
    "std": (1, 0),
    "covariance": (1, 1),
    "correlation": (0, 0),
    "slope": (-1, 1),
    "intercept": (0, 1),
}
#: The fourth power of a deviation within this many doublings of 1 is still a float64.
_ORDINARY_EXPONENT = 200


class _Moments:
    """Elements are measured from a constant near their set's mean, so that little cancels."""

    def __init__(self, at: Point) -> None:
        self.at, given = at, at.call.weights
        self.weights = None if given is None else at.hidden(given.to(at.dtype))
        self.weight = self.total(torch.ones((), dtype=at.dtype, device=at.layouts.device))
        self.series = [at.x, at.other] if at.call.broadcasts_both else [at.x]
        operands = zip(self.series, (at.call.x, at.call.other), strict=False)
        near = [at.hidden(self._deviations(*each)) for each in operands]
        #: Each series is measured in a unit of 2 to this power, so that no product overflows.
        self.exponents = [self._exponent_of(each) for each in near]
        self.near = [
            values * self._of_elements(torch.exp2(-exponent))
            for values, exponent in zip(near, self.exponents, strict=True)
        ]
        self.shifts = [self.mean_of(each) for each in self.near]

    def total(self, values: Tensor) -> Tensor:
        return self.at.reduce("sum", values if self.weights is None else values * self.weights)

    def mean_of(self, values: Tensor) -> Tensor:
        return self.total(values) * reciprocal(self.weight)

    def _from_centre(self, values: Tensor) -> Tensor:
        if self.at.call.is_over("prefixes"):
            return from_first(self.at, values)
        # The second step leaves exactly 0 of equal elements.
        for _ in range(2):
            values = values - self.at.spread(self.mean_of(values).detach().nan_to_num(0, 0, 0))
        return values

    def _deviations(self, values: Tensor, given: Tensor) -> Tensor:
        if given.dtype != torch.int64:
            return self._from_centre(values)
        # A float64 holds each of these parts, but not always their sum.
        high, low = (
            self.at.hidden(each.to(values.dtype)) for each in (given & -2048, given & 2047)
        )
        return self._from_centre(self.at.hidden(self._from_centre(high)) + low)

    def _exponent_of(self, near: Tensor) -> Tensor:
        """It is 0 for all but extreme data. Prefixes overlap, so those of a series share one."""
        at, sizes = self.at, near.detach().abs().nan_to_num(0, 0, 0)
        if at.call.is_over("prefixes"):
            padded = torch.nn.functional.pad(sizes.expand(at.shape).movedim(at.axes[0], -1), [0, 1])
            largest = padded.amax(-1).unsqueeze(at.axes[0])
        else:
            largest = at.reduce("max", sizes, initial=0)
        exponent = torch.where(largest > 0, largest, 1).log2().round().clamp(-1000, 1000)
        return torch.where(exponent.abs() > _ORDINARY_EXPONENT, exponent, 0)

    def _of_elements(self, of_sets: Tensor) -> Tensor:
        return of_sets if self.at.call.is_over("prefixes") else self.at.spread(of_sets)

    def in_true_units(self, slope: Slope, op: str) -> Slope:
        """A slope has the result's unit, divided by that of its own operand."""
        degrees = [degree - (k == slope.operand) for k, degree in enumerate(_DEGREES[op])]
        exponent = sum(a * b for a, b in zip(degrees, self.exponents, strict=False))
        return slope._replace(of_set=slope.of_set * torch.exp2(exponent))

    def product(self, a: int, b: int) -> Tensor:
        return (
            self.total(self.near[a] * self.near[b]) - self.weight * self.shifts[a] * self.shifts[b]
        )

    def expanded(self, factor: Tensor, powers: Powers, operand: int, weighs: bool) -> list[Slope]:
        """A factor times these powers of the deviations, as terms that each suit every domain."""
        slopes = []
        for own in itertools.product(*(range(each + 1) for each in powers)):
            of_set, of_element = factor, self.weights if weighs else None
            for k, near in enumerate(self.near):
                if own[k] < powers[k]:
                    of_set = (
                        of_set
                        * math.comb(powers[k], own[k])
                        * (-self.shifts[k]) ** (powers[k] - own[k])
                    )
                if own[k] > 0:
                    of_element = (
                        near ** own[k] if of_element is None else of_element * near ** own[k]
                    )
            slopes.append(Slope(of_set, of_element, operand))
        return slopes


def _root(values: Tensor) -> Tensor:
    """That of 0 has no slope, as for a norm at the origin."""
    is_flat = values <= 0
    return torch.where(is_flat, 0, torch.where(is_flat, 1, values).sqrt())


def _partials(sums: _Moments, op: str) -> dict[Powers, Tensor]:
    """A result that is NaN for want of weight or spread does not move."""
    share = reciprocal(sums.weight)
    if op == "mean":
        return {_X: share}
    if op in ("var", "std", "covariance"):
        per_freedom = reciprocal((sums.weight - sums.at.call.request.correction).clamp(min=0))
        is_of_both = op == "covariance"
        spread = sums.product(0, int(is_of_both)) * per_freedom
        factor = per_freedom * reciprocal(2 * _root(spread)) if op == "std" else per_freedom
        return {_XY if is_of_both else _XX: factor, _WEIGHT: -factor * spread}
    xx, xy = sums.product(0, 0), sums.product(0, 1)
    if op == "correlation":
        yy = sums.product(1, 1)
        factor = reciprocal(_root(xx) * _root(yy))
        half = xy * factor / 2
        return {_XY: factor, _XX: -half * reciprocal(xx), _YY: -half * reciprocal(yy)}
    slope = xy * reciprocal(xx)
    of_slope = {_XY: reciprocal(xx), _XX: -slope * reciprocal(xx)}
    if op == "slope":
        return of_slope
    mean = sums.mean_of(sums.series[0]) * torch.exp2(-sums.exponents[0])
    share = torch.where(xx == 0, 0, share)
    return {_Y: share, _X: -slope * share} | {key: -mean * each for key, each in of_slope.items()}


def _slopes_of(sums: _Moments, op: str) -> list[Slope]:
    slopes = []
    for (of_x, of_y), factor in _partials(sums, op).items():
        if of_x > 0:
            slopes += sums.expanded(of_x * factor, (of_x - 1, of_y), 0, weighs=True)
        if of_y > 0:
            slopes += sums.expanded(of_y * factor, (of_x, of_y - 1), 1, weighs=True)
        if sums.weights is not None:
            slopes += sums.expanded(factor, (of_x, of_y), len(sums.series), weighs=False)
    return [sums.in_true_units(each, op) for each in slopes]


def slopes_at(at: Point) -> list[list[Slope]]:
    sums = _Moments(at)
    return [_slopes_of(sums, OPS[part].plain) for part in at.call.row.parts]
