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
from tenfold._adapters.torch.ops import common_shape
from tenfold._adapters.torch.rules import rule_of
from tenfold._arrays import TORCH
from tenfold._call.call import Call, Request, Runner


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
        if call.labels is not None:
            masks.append(laid_along(self._places < self._count_of_sets, self.axes, len(self.shape)))
        return functools.reduce(torch.logical_and, masks) if masks else None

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
        return self.run(Call(request, whole, where, labels=self.call.labels, sets=sets))

    def count(self) -> Tensor | int | torch.SymInt:
        if self.counted is None and self.call.sets is None:
            return functools.reduce(lambda n, axis: n * self.shape[axis], self.axes, 1)
        everything = torch.ones((), dtype=torch.bool, device=self.layouts.device)
        return self.reduce("sum", everything).to(self.dtype)

    def spread(self, values: Tensor) -> Tensor:
        sets, axis = self.call.sets, self.axes[0] if self.axes else 0
        if sets is None:
            return values
        if sets.kind in ("windows", "prefixes"):
            return self.over_holders("sum", values)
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
        if sets.kind == "windows":
            return self.run(Call(request, values.flip(axis), sets=sets)).flip(axis)
        if sets.include_initial:
            values = values.narrow(axis, int(not sets.reverse), self.shape[axis])
        mirrored = sets._replace(reverse=not sets.reverse, include_initial=False)
        return self.run(Call(request, values, sets=mirrored))

    def of_sets(self, result: Tensor) -> Tensor:
        """A result or its gradient, with the reduced axes kept and in the working dtype."""
        if self.call.sets is None and not self.call.request.keepdims:
            for axis in self.axes:
                result = result.unsqueeze(axis)
        return result.to(self.dtype) if result.is_floating_point() else result
