"""The place at which a call is differentiated, and the two linear maps of its domain.

`reduce` takes elements to their sets. `spread` is its transpose, and takes a value of each set to
that set's elements. All else is written with these, so it serves every domain and every order.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tenfold._adapters.labelled.labels import laid_along
from tenfold._adapters.torch.ops import common_shape, tensors_along, with_tensors_along
from tenfold._adapters.torch.rules import rule_of
from tenfold._arrays import TORCH
from tenfold._call.call import Call, Request, Runner, Sets


class Layout(NamedTuple):
    shape: torch.Size
    dtype: torch.dtype


class Layouts(NamedTuple):
    """What is known of the tensors that were not saved."""

    #: Of `x`, `other` and `third`.
    inputs: list[Layout | None]
    results: list[Layout]
    common_shape: torch.Size
    device: torch.device


def layouts_of(call: Call, results: tuple[Tensor, ...]) -> Layouts:
    inputs = [
        None if each is None else Layout(each.shape, each.dtype)
        for each in (call.x, call.other, call.third)
    ]
    found = [Layout(each.shape, each.dtype) for each in results]
    return Layouts(inputs, found, common_shape(call), call.x.device)


def is_surely(truths: Tensor) -> bool:
    """Whether all are true. False if that cannot be asked, as in a graph, or would stall a GPU."""
    return bool(truths.is_cpu and not TORCH.tracks_any([truths]) and truths.all())


def zero_if_unused(values: Tensor, is_used: Tensor) -> Tensor:
    """Mends a product of 0 with NaN or infinity. Finite values keep their own derivatives."""
    return torch.where(is_used | values.isfinite(), values, 0)


class Point:
    """A tensor with a value for each set keeps the reduced axes, so that it can be spread."""

    def __init__(
        self, call: Call, results: Sequence[Tensor], layouts: Layouts, run: Runner
    ) -> None:
        self.call, self.results, self.layouts, self.run = call, results, layouts, run
        self.shape = layouts.common_shape
        self.axes: tuple[int, ...] = tuple(sorted(call.request.axis))  # type: ignore[arg-type]
        dtypes = [each.dtype for each in layouts.inputs if each is not None]
        #: A count or a square would overflow in 16 bits.
        self.dtype = functools.reduce(torch.promote_types, dtypes, torch.float32)
        rule = rule_of(call)
        if rule.needs_float64 or (rule.is_entangled and call.is_over("prefixes")):
            # These slopes are sums of terms that cancel, or that are far larger than the slopes.
            self.dtype = torch.float64

    @functools.cached_property
    def counted(self) -> Tensor | None:
        """The mask of the elements that are in some set, or None if all are."""
        call, masks = self.call, []
        if call.where is not None:
            masks.append(call.where)
        if call.row.skips_nan:
            masks.append(call.x == call.x)
            masks += [call.other == call.other] if call.broadcasts_both else []
        if call.labels is not None and not is_surely(placed := self._places < self._count_of_sets):
            masks.append(laid_along(placed, self.axes, len(self.shape)))
        if call.within is not None and not is_surely(grouped := call.within.labels >= 0):
            masks.append(self.along(grouped))
        if call.sets is not None and call.sets.boundary == "trim":
            masks += [self.along(own < n, axis) for axis, own, n in self._blocks()]
        return functools.reduce(torch.logical_and, masks) if masks else None

    def along(self, values: Tensor, axis: int | None = None) -> Tensor:
        """Lays a value for each place along its axis."""
        return laid_along(values, self.axes if axis is None else [axis], len(self.shape))

    def places_along(self, axis: int) -> Tensor:
        return torch.arange(self.shape[axis], device=self.layouts.device)

    def _blocks(self) -> list[tuple[int, Tensor, int]]:
        """For each axis: the block of each place, and how many blocks there are."""
        sets = self.call.sets
        assert sets is not None
        return [
            (axis, self.places_along(axis) // size, sets.count_of_blocks(self.shape[axis], size))
            for axis, size in zip(self.axes, sets.sizes, strict=True)
        ]

    @functools.cached_property
    def order(self) -> tuple[Tensor, Tensor, Tensor]:
        """The places, group by group; which of those start a group; and the first's inverse."""
        places = self.places_along(self.axes[0])
        if self.call.within is None:
            return places, places == 0, places
        labels, order = self.call.within.labels.long().sort(stable=True)
        return order, (places == 0) | (labels != labels.roll(1)), order.argsort()

    def flat(self, values: Tensor) -> Tensor:
        """The named axes become one, in the place of the first, along which the places count."""
        first, count = self.axes[0], len(self.axes)
        together = list(range(first, first + count))
        moved = values.movedim(list(self.axes), together)
        return moved.flatten(first, first + count - 1)

    def unflat(self, values: Tensor) -> Tensor:
        first, count = self.axes[0], len(self.axes)
        split = values.unflatten(first, [self.shape[axis] for axis in self.axes])
        return split.movedim(list(range(first, first + count)), list(self.axes))

    def over(self, request: Request, values: Tensor, where: Tensor | None, sets: Sets) -> Call:
        """A call over other sets, within the same groups. An element in none gets 0."""
        within = self.call.within and self.call.within._replace(fill_value=0)
        return Call(request, values, where, labels=self.call.labels, sets=sets, within=within)

    @functools.cached_property
    def x(self) -> Tensor:
        """Zero where it does not count, since a NaN there would spoil the second derivative."""
        return self.hidden(self.call.x.to(self.dtype))

    @functools.cached_property
    def other(self) -> Tensor:
        return self.hidden(self.call.other.to(self.dtype))

    @property
    def _count_of_sets(self) -> int | torch.SymInt:
        return self.layouts.results[0].shape[self.axes[0] + self.call.quantiles.has_axis]

    @functools.cached_property
    def _places(self) -> Tensor:
        """Each element's group or segment. One that has none gets the place after the last."""
        labels = self.call.labels.long()
        if self.call.sets is not None and self.call.sets.kind == "segments":
            places = torch.arange(self.shape[self.axes[0]], device=labels.device)
            labels = torch.searchsorted(labels.contiguous(), places, right=True) - 1
        return torch.where(labels < 0, self._count_of_sets, labels)

    def hidden(self, values: Tensor, neutral: float = 0) -> Tensor:
        return values if self.counted is None else torch.where(self.counted, values, neutral)

    def reduce(
        self, op: str, values: Tensor, where: Tensor | None = None, **options: Any
    ) -> Tensor:
        if self.counted is not None:
            where = self.counted if where is None else where & self.counted
        sets = self.call.sets and self.call.sets.unfilled()
        if sets is not None and sets.kind == "groups":
            sets = sets._replace(size=self._count_of_sets)
        request = Request(op, self.axes, keepdims=sets is None, **options)
        whole = values.expand(self.shape)
        if sets is not None:
            return self.run(self.over(request, whole, where, sets))
        if self.call.within is None:
            return self.run(Call(request, whole, where))
        labels, sets = self.call.within.labels.long().clamp(min=-1) + 1, Sets("groups", None)
        if not is_surely(labels <= len(labels)):
            # Numbering the groups anew keeps their results no longer than the axis.
            _, starts, inverse = self.order
            labels = (starts.cumsum(0) - 1)[inverse]
        found = self.run(
            Call(request._replace(keepdims=False), whole, where, labels=labels, sets=sets)
        )
        return found.index_select(self.axes[0], labels)

    def count(self) -> Tensor | int | torch.SymInt:
        if self.counted is None and self.call.sets is None and self.call.within is None:
            return functools.reduce(lambda n, axis: n * self.shape[axis], self.axes, 1)
        everything = torch.ones((), dtype=torch.bool, device=self.layouts.device)
        return self.reduce("sum", everything).to(self.dtype)

    def spread(self, values: Tensor) -> Tensor:
        sets, axis = self.call.sets, self.axes[0] if self.axes else 0
        if sets is None:
            return values
        if self.call.slides:
            return self.over_holders("sum", values)
        if sets.kind == "blocks":
            for axis, own, _ in self._blocks():
                pads = [0, 0] * (values.ndim - 1 - axis) + [0, 1]
                values = torch.nn.functional.pad(values, pads).index_select(axis, own)
            return values
        padded = torch.cat(
            [values, values.new_zeros(*values.shape[:axis], 1, *values.shape[axis + 1 :])], axis
        )
        taken = padded.index_select(axis, self._places.flatten()).unflatten(
            axis, self._places.shape
        )
        return taken.movedim(list(range(axis, axis + len(self.axes))), list(self.axes))

    def reached(self, marked: Tensor) -> Tensor:
        """Whether each element is in one of the marked sets."""
        return self.spread(marked).bool()

    def over_holders(self, op: str, values: Tensor) -> Tensor:
        """For each element, `op` over the windows or prefixes that hold it: the domain mirrored."""
        assert self.call.sets is not None
        sets, axis = self.call.sets.unfilled(), self.axes[0]
        request = Request(op, self.axes)
        if sets.kind != "prefixes":
            by, labels = (
                each if each is None else each.flip(0) for each in tensors_along(self.call)
            )
            if by is not None:
                by = -by if by.is_floating_point() else ~by.long()
            flipped = self.over(request, values.flip(self.axes), None, sets)
            return self.run(with_tensors_along(flipped, by, labels)).flip(self.axes)
        if sets.include_initial:
            values = values.narrow(axis, int(not sets.reverse), self.shape[axis])
        mirrored = sets._replace(reverse=not sets.reverse, include_initial=False)
        return self.run(self.over(request, values, None, mirrored))

    def of_sets(self, result: Tensor) -> Tensor:
        """A result or its gradient, with the reduced axes kept and in the working dtype."""
        if self.call.sets is None and not self.call.request.keepdims:
            for axis in self.axes:
                result = result.unsqueeze(axis)
        return result.to(self.dtype) if result.is_floating_point() else result
