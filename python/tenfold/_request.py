"""What a call asks for, and the checks on the arguments that are not arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np

from tenfold import _core
from tenfold._arrays import kind_of

Axis: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None
#: The name of a dimension of xarray's or pandas' objects, a list of names, or `...` for all.
Dim: TypeAlias = Any

TWO_RESULTS = frozenset(_core.pairs)
INDEX_OPS = frozenset(_core.index_ops)
#: For each op: "fold", "two_operands", "normalization", "quantiles" or "top_k".
FAMILIES = dict(_core.families)
#: For each op, which of `dtype`, `initial`, `last`, `correction`, `q` and `weights` it reads.
OPTIONS = {
    op: frozenset(name for name, is_read in _core.options_of(op).items() if is_read)
    for op in FAMILIES
}
#: The fields of a `Call` that hold arrays to read, with their names in messages.
OPERANDS = {
    "x": "the input",
    "where": "the mask",
    "other": "the weights",
    "bias": "the bias",
    "mean": "the mean",
    "labels": "the array of groups",
}


class Request(NamedTuple):
    """The extension reads these fields by their order, in `request.cpp`."""

    #: A tuple is the list of a `summarize`, whose results always come as one flat tuple.
    op: str | tuple[str, ...]
    axis: Axis
    keepdims: bool = False
    dtype: Any = None
    initial: Any = None
    last: bool = False
    correction: float = 0.0
    eps: float | None = None
    single_threaded: bool = False
    #: Whether an integer that does not fit may wrap. None leaves it to whether `dtype` is named.
    wrap: bool | None = None


class Quantiles(NamedTuple):
    """What a median or a quantile asks beside its request. `order.cpp` reads these in order."""

    q: tuple[float, ...] = ()
    #: Whether the result has a first axis along `q`.
    has_axis: bool = False
    method: str = "linear"
    #: The dtype that an array of q lends to an interpolated result, as in NumPy.
    lent_dtype: Any = None


class TopK(NamedTuple):
    """The same for `top_k`."""

    k: int = 0
    smallest: bool = False
    sorted: bool = True
    nan_is_greatest: bool = False


class Sets(NamedTuple):
    """A domain, apart from its labels or offsets. `domains.cpp` reads these in order."""

    kind: Literal["groups", "segments", "windows", "prefixes"]
    #: The window, or the number of groups, for which None is the largest label plus 1.
    size: int | None = 0
    min_count: int | None = None
    center: bool = False
    reverse: bool = False
    include_initial: bool = False
    fill_value: Any = None

    def unfilled(self) -> Sets:
        """The same sets, of which none is replaced by a fill value."""
        return self._replace(fill_value=None, min_count=0)

    def reach(self) -> tuple[int, int]:
        """How many places a window has before its own, and how many after."""
        others = (self.size or 1) - 1
        after = others // 2 if self.center else 0
        return others - after, after


class Call(NamedTuple):
    """All the arguments of any function. Each adapter turns a call into simpler ones."""

    request: Request
    x: Any
    where: Any = None
    out: Any = None
    dim: Dim = None
    #: The second operand, the weights, or a normalisation's weight.
    other: Any = None
    bias: Any = None
    #: The mean that a variance is given.
    mean: Any = None
    #: The labels of groups, or the offsets of segments.
    labels: Any = None
    sets: Sets | None = None
    quantiles: Quantiles = Quantiles()
    top_k: TopK = TopK()
    #: Whether a weighted mean gives the sum of the weights as well.
    returned: bool = False
    #: Whether nothing may warn. It travels with the call, since a compiled graph has no context.
    quiet: bool = False

    @property
    def op(self) -> str:
        return self.request.op if isinstance(self.request.op, str) else "summarize"

    @property
    def family(self) -> str:
        return FAMILIES.get(self.request.op, "fold")  # type: ignore[arg-type]

    @property
    def broadcasts_both(self) -> bool:
        """Whether `other` is an operand that may have more axes than `x`."""
        return self.request.op in ("vecdot", "squared_distance")

    @property
    def axes(self) -> tuple[int, ...]:
        """The reduced axes, from 0. As in NumPy, a lone 0 or -1 of a scalar names none."""
        if self.x.ndim == 0 and self.request.axis in (0, -1):
            return ()
        return tuple(listed_axes(self.request.axis, self.x.ndim))

    def is_over(self, *kinds: str) -> bool:
        """Whether the call has a domain of one of these kinds."""
        return self.sets is not None and self.sets.kind in kinds

    def operands(self) -> dict[str, Any]:
        arrays = (self.x, self.where, self.other, self.bias, self.mean, self.labels)
        needed = ("x", "other") if self.broadcasts_both else ("x",)
        named = zip(OPERANDS, arrays, strict=True)
        return {name: each for name, each in named if each is not None or name in needed}

    def having(self, operands: Mapping[str, Any]) -> Call:
        return self._replace(**operands)

    def asking(self, **changes: Any) -> Call:
        return self._replace(request=self.request._replace(**changes))

    def widened_to(self, dtype: Any) -> Call:
        """With a dtype for a partial result, which asks for no wrapping that the user did not."""
        wrap = self.request.dtype is not None if self.request.wrap is None else self.request.wrap
        return self.asking(dtype=dtype, wrap=wrap)

    def sibling(self, op: str, x: Any, where: Any = None, **changes: Any) -> Call:
        """Another op, of another array, over the same sets. None of them is filled."""
        request = Request(op, self.request.axis, self.request.keepdims)._replace(**changes)
        sets = None if self.sets is None else self.sets.unfilled()
        return Call(request, x, where, labels=self.labels, sets=sets, quiet=self.quiet)

    def parts(self) -> list[Call]:
        """A call for each result of a pair or a summary."""
        ops = (self.request.op,) if isinstance(self.request.op, str) else self.request.op
        singles = [part for op in ops for part in parts_of(op)]
        return [self._replace(request=request_for(self.request, op), out=None) for op in singles]

    def has_parts(self) -> bool:
        return self.op == "summarize" or len(parts_of(self.op)) > 1


#: Gives a call's result, or a tuple of its results.
Runner: TypeAlias = Callable[[Call], Any]


def mapped(function: Callable[[Any], Any], results: Any) -> Any:
    return tuple(map(function, results)) if isinstance(results, tuple) else function(results)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def parts_of(op: str) -> list[str]:
    return op.split("_") if op in TWO_RESULTS and op != "top_k" else [op]


def request_for(request: Request, op: str) -> Request:
    """One op of several, with just the options that it reads."""
    unread = {"dtype": None, "initial": None, "last": False, "correction": 0.0}
    changes = {name: default for name, default in unread.items() if name not in options_of(op)}
    return request._replace(op=op, **changes)  # type: ignore[arg-type]


def options_of(op: str) -> frozenset[str]:
    # The extension has the message for an unknown op.
    return OPTIONS[op] if op in OPTIONS else frozenset(_core.options_of(op))


def skips_nan(op: str) -> bool:
    return op.startswith("nan") or op == "count"


def plain(op: str) -> str:
    """The same op, but one to which NaN is an element like any other."""
    return op.removeprefix("nan")


class _NotGiven(int):
    """A default that shows as 0 in a signature, but can be told from a 0 that was passed."""


NO_CORRECTION = _NotGiven(0)


def op_name(op: object) -> str:
    if not isinstance(op, str):
        raise TypeError(f"op must be a reduction's name, such as 'sum', not {op!r}")
    return op


def as_real(value: Any, name: str) -> float:
    if type(value) is not int and type(value) is not float:
        # A tensor may stand for a number, but its tangent or its place in a trace would be lost.
        kind_of(value).check_readable(value)
        is_complex = "complex" in str(getattr(value, "dtype", type(value).__name__))
        if is_complex or isinstance(value, (str, bytes)):
            raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(value)


def as_initial(value: Any, name: str = "initial") -> int | float | None:
    """An integer stays one, since a float cannot hold every int64."""
    if value is None or type(value) is int:
        return value
    if type(value) is not float:
        kind_of(value).check_readable(value)
        try:
            return int(value) if type(value) is np.bool_ else operator.index(value)
        except TypeError:
            pass
    real = as_real(value, name)
    # Zero stays a float, which keeps its sign.
    return int(value) if real.is_integer() and real != 0 and int(value) == value else real


def as_count(value: Any, name: str) -> int:
    """An integer that the extension can take. Whether it is in range is decided there."""
    if type(value) is not int:
        if isinstance(value, (bool, np.bool_)) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        value = operator.index(value)
    if not -(2**63) < value < 2**63:
        raise ValueError(f"{name} is {value}, which is out of range")
    return int(value)


def correction_of(correction: SupportsFloat | None, ddof: SupportsFloat) -> float:
    """As in NumPy, any `correction` that is passed conflicts with a `ddof` other than 0."""
    if correction is NO_CORRECTION or correction is None:
        return float(ddof) if type(ddof) is int else as_real(ddof, "ddof")
    if ddof:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    return as_real(correction, "correction")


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
