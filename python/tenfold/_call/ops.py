"""The engine's table of ops. What is true of an op is read from its row, never from its name."""

from __future__ import annotations

from typing import Literal, NamedTuple

from tenfold import _core


class Op(NamedTuple):
    """One row. `src/core/op_table.hpp` says more of each field."""

    name: str
    family: Literal[
        "one_operand", "two_operands", "normalization", "quantiles", "top_k", "histogram"
    ]
    #: The same op, but one to which NaN is an element like any other.
    plain: str
    #: The ops whose results it gives: itself, or the two of a pair.
    parts: tuple[str, ...] = ()
    skips_nan: bool = False
    is_extreme: bool = False
    order_matters: bool = False
    needs_an_element: bool = False
    #: What its result is. That of a pair is its second part's.
    gives: Literal["total", "real", "element", "bool", "index", "count"] = "real"
    second: Literal["none", "partner", "weights"] = "none"
    of_times: Literal["nothing", "number", "time", "duration", "total"] = "nothing"
    #: What `correction` is when none is given.
    usual_correction: int = 0
    #: The arguments that it takes, of those that only some ops do.
    options: frozenset[str] = frozenset()
    domains: frozenset[str] = frozenset()

    @property
    def gives_a_quantity(self) -> bool:
        """Whether the result moves with the elements' values, as no count, truth or index does."""
        return self.gives in ("total", "real", "element")


OPS = {row["name"]: Op(**row) for row in _core.ops}
#: It stands for a list of ops.
SUMMARY = Op("summarize", "one_operand", "summarize")


def op_named(name: object, domain: str = "axes") -> Op:
    """Looks an op up by name. The error for an unknown name lists the ops of `domain`."""
    if not isinstance(name, str):
        raise TypeError(f"op must be a reduction's name, such as 'sum', not {name!r}")
    if name not in OPS:
        known = ", ".join(op.name for op in OPS.values() if domain in op.domains)
        raise ValueError(f"unknown op {name!r}; the ops are {known}")
    return OPS[name]


def unweighted(op: Op) -> Op:
    """What a weighted mean is without weights."""
    return OPS["nanmean" if op.skips_nan else "mean"]
