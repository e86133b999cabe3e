"""What a call asks for."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tenfold._call.ops import OPS, SUMMARY, Op, op_named
from tenfold._types import Array, Axis, Dim, DTypeLike, Scalar

#: The fields of a `Call` that hold arrays to read, with their names in messages.
OPERANDS = {
    "x": "the input",
    "where": "the mask",
    "other": "the weights",
    "third": "the bias",
    "mean": "the mean",
    "labels": "the array of groups",
}


class Request(NamedTuple):
    """The extension reads these fields by their order, in `request.cpp`."""

    #: A tuple is the list of a `summarize`, whose results always come as one flat tuple.
    op: str | tuple[str, ...]
    axis: Axis
    keepdims: bool = False
    dtype: DTypeLike = None
    initial: Scalar | None = None
    last: bool = False
    correction: float = 0.0
    eps: float | None = None
    single_threaded: bool = False
    #: Whether an integer that does not fit may wrap. None leaves it to whether `dtype` is named.
    wrap: bool | None = None
    #: These are SciPy's `bias` and `fisher`, negated.
    unbiased: bool = False
    pearson: bool = False
    #: What int64 elements stand for: 0 for numbers, 1 for dates and 2 for durations.
    ticks: int = 0
    #: What a median absolute deviation is divided by.
    scale: float | None = None
    #: The array of a histogram's edges, or the number of `bincount`'s bins.
    bins: Array = None


class LinearFit(NamedTuple):
    """What `linear_fit` gives: y is about `slope * x + intercept`."""

    slope: Array
    intercept: Array


class Quantiles(NamedTuple):
    """What a median or a quantile asks beside its request. `request.cpp` reads these in order."""

    #: While PyTorch compiles the call it is a tensor, so that the graph serves any values.
    q: tuple[float, ...] | Array = ()
    #: Whether the result has a first axis along `q`.
    has_axis: bool = False
    method: str = "linear"
    #: The dtype that an array of q lends to an interpolated result, as in NumPy.
    lent_dtype: DTypeLike = None


class TopK(NamedTuple):
    """The same for `top_k`."""

    k: int = 0
    smallest: bool = False
    sorted: bool = True
    nan_is_greatest: bool = False


class Sets(NamedTuple):
    """A domain, apart from its labels or offsets. `request.cpp` reads these in order."""

    kind: Literal["groups", "segments", "windows", "prefixes", "boxes", "blocks", "decays"]
    #: The window, or the number of groups, for which None is the largest label plus 1.
    size: int | None = 0
    min_count: int | None = None
    center: bool = False
    reverse: bool = False
    include_initial: bool = False
    fill_value: Scalar | None = None
    #: Of a box or a block, along each of the named axes.
    sizes: tuple[int, ...] = ()
    boundary: str = "exact"
    #: The keys of windows or of a decay, and a window's width or the half-life. `along.py` turns
    #: times and durations into numbers.
    by: Array = None
    width: Array = None
    closed: str = "right"
    alpha: float = 0.0
    adjust: bool = True
    ignore_na: bool = False

    def unfilled(self) -> Sets:
        """The same sets, of which none is replaced by a fill value."""
        return self._replace(fill_value=None, min_count=0)

    @property
    def fewest(self) -> int:
        """How many elements must count for a set not to be filled."""
        if self.min_count is not None:
            return self.min_count
        if self.kind == "boxes":
            return math.prod(self.sizes)
        return (self.size or 0) if self.kind == "windows" and self.width is None else 1

    @property
    def has_quorum(self) -> bool:
        """Whether a set with too few elements is filled even if no fill value is given."""
        is_asked = self.kind in ("windows", "boxes", "decays") or self.min_count is not None
        return is_asked and self.fewest > 0

    def reach(self, size: int | None = None) -> tuple[int, int]:
        """How many places a window, or a box of this size, has before its own and after it."""
        others = (size or self.size or 1) - 1
        after = others // 2 if self.center else 0
        return others - after, after

    def count_of_blocks(self, length: int, size: int) -> int:
        return (length + (size - 1 if self.boundary == "pad" else 0)) // size


class Within(NamedTuple):
    """Groups that are each a series of their own. `request.cpp` reads these in order."""

    labels: Array
    #: It is None until the labels have been numbered.
    size: int | None = None
    #: For an element in no group, unless the call has `sets` to hold it.
    fill_value: Scalar | None = None
    has_strays: bool = False


class Key(NamedTuple):
    """One of the things that a labelled input is grouped by."""

    name: Hashable
    #: Its distinct values in sorted order, or None if the labels were the groups' numbers.
    values: Array = None
    #: Which of them each group has, if that is not the group's own number.
    of_groups: Array = None
    #: What the result's coordinate or column takes from the labels: attributes, or a type.
    like: Array = None


class Call(NamedTuple):
    """All the arguments of any function. Each adapter turns a call into simpler ones.

    The extension reads these fields by their order too.
    """

    request: Request
    x: Array
    where: Array = None
    out: Array = None
    dim: Dim = None
    #: The second operand, the weights, or a normalisation's weight.
    other: Array = None
    #: A normalisation's bias, or the weights of two series.
    third: Array = None
    #: The mean that a variance is given.
    mean: Array = None
    #: The labels of groups, or the offsets of segments.
    labels: Array = None
    sets: Sets | None = None
    quantiles: Quantiles = Quantiles()
    top_k: TopK = TopK()
    #: Whether a weighted mean gives the sum of the weights as well.
    returned: bool = False
    #: Whether nothing may warn. It travels with the call, since a compiled graph has no context.
    quiet: bool = False
    #: Whether there is one more result, of bools that are true where too few elements count.
    marks_missing: bool = False
    within: Within | None = None
    #: What the groups of a labelled input stand for, once its labels have been numbered.
    keys: tuple[Key, ...] = ()
    #: Whether a histogram is divided by its total and the widths of its bins.
    density: bool = False

    @property
    def op(self) -> str:
        return self.request.op if isinstance(self.request.op, str) else "summarize"

    @property
    def row(self) -> Op:
        return OPS.get(self.op, SUMMARY)

    @property
    def family(self) -> str:
        return self.row.family

    @property
    def broadcasts_both(self) -> bool:
        """Whether `other` is an operand that may have more axes than `x`."""
        return self.row.second == "partner"

    @property
    def field_of_weights(self) -> str:
        return "third" if self.broadcasts_both else "other"

    @property
    def weights(self) -> Array:
        """Those of the elements, or None. A normalisation's weight is another thing."""
        return None if self.family == "normalization" else getattr(self, self.field_of_weights)

    def role_of(self, field: str) -> str:
        """The name of an operand in messages."""
        if self.broadcasts_both and field in ("other", "third"):
            return "the second operand" if field == "other" else "the weights"
        return OPERANDS[field]

    def beside_a_chunk(self) -> tuple[Array, Array]:
        """An accumulator's second operand, and its weights. A weighted mean's are the first."""
        return (None, self.other) if self.row.second == "none" else (self.other, self.third)

    @property
    def axes(self) -> tuple[int, ...]:
        """The reduced axes, from 0. As in NumPy, a lone 0 or -1 of a scalar names none."""
        if self.x.ndim == 0 and self.request.axis in (0, -1):
            return ()
        return tuple(listed_axes(self.request.axis, self.x.ndim))

    def is_over(self, *kinds: str) -> bool:
        """Whether the call has a domain of one of these kinds."""
        return self.sets is not None and self.sets.kind in kinds

    @property
    def slides(self) -> bool:
        """Whether there is a set at each place, so that the sets overlap."""
        return self.is_over("windows", "prefixes", "boxes", "decays")

    @property
    def has_arrays_along(self) -> bool:
        """Whether keys or separate groups lie along the axis."""
        return self.within is not None or (self.sets is not None and self.sets.width is not None)

    def operands(self) -> dict[str, Array]:
        arrays = (self.x, self.where, self.other, self.third, self.mean, self.labels)
        needed = ("x", "other") if self.broadcasts_both else ("x",)
        named = zip(OPERANDS, arrays, strict=True)
        return {name: each for name, each in named if each is not None or name in needed}

    def having(self, operands: Mapping[str, Array]) -> Call:
        return self._replace(**operands)

    def asking(self, **changes: Any) -> Call:
        return self._replace(request=self.request._replace(**changes))

    def sibling(self, op: str, x: Array, where: Array = None, **changes: Any) -> Call:
        """Another op, of another array, over the same sets. None of them is filled."""
        request = Request(op, self.request.axis, self.request.keepdims)._replace(**changes)
        sets = None if self.sets is None else self.sets.unfilled()
        if self.is_over("decays") and "decays" not in OPS[op].domains:
            sets = Sets("prefixes")
        within = self.within and self.within._replace(fill_value=0)
        return Call(
            request, x, where, labels=self.labels, sets=sets, quiet=self.quiet, within=within
        )

    def parts(self) -> list[Call]:
        """A call for each result of a pair or a summary."""
        ops = (self.request.op,) if isinstance(self.request.op, str) else self.request.op
        singles = [part for op in ops for part in op_named(op).parts]
        return [self._replace(request=request_for(self.request, op), out=None) for op in singles]

    def has_parts(self) -> bool:
        """Whether it is several statistics, each of which could be a call of its own."""
        return len(self.row.parts) != 1 and self.family != "top_k"

    @property
    def result_count(self) -> int:
        return len(self.parts()) + self.returned + self.marks_missing


#: Gives a call's result, or a tuple of its results.
Runner: TypeAlias = Callable[[Call], Array]


def mapped(function: Callable[[Array], Array], results: Array) -> Array:
    return tuple(map(function, results)) if isinstance(results, tuple) else function(results)


def with_names(op: Op, results: Array) -> Array:
    """A fit's pair of results can be taken by name."""
    return LinearFit(*results) if op.plain == "linear_fit" else results


def as_tuple(results: Array) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


#: For each option that only some ops take, its field in a request.
_FIELDS = {
    **{name: name for name in ("dtype", "initial", "last", "correction", "scale")},
    "bias": "unbiased",
    "fisher": "pearson",
}


def request_for(request: Request, op: str) -> Request:
    """One op of several, with just the options that it reads."""
    row = op_named(op)
    unread = [field for name, field in _FIELDS.items() if name not in row.options]
    if not (row.is_extreme or isinstance(request.op, str)):
        unread.append("initial")
    return request._replace(op=op, **{field: Request._field_defaults[field] for field in unread})


def listed_axes(axis: Axis, rank: int) -> list[int]:
    """The axes in the order given, counted from 0."""
    given = range(rank) if axis is None else axis if isinstance(axis, (tuple, list)) else [axis]
    if any(isinstance(each, bool) for each in given):
        raise TypeError("an axis must be an integer, not a bool")
    axes = [operator.index(each) for each in given]
    for each in axes:
        if not -rank <= each < rank:
            raise np.exceptions.AxisError(each, rank)
    axes = [each % rank for each in axes]
    if len(set(axes)) < len(axes):
        raise ValueError(f"duplicate value in 'axis': {axis} names an axis twice")
    return axes
