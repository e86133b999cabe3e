"""What the derivative of each op needs. An op that is not listed here has none, and says so."""

from __future__ import annotations

from typing import NamedTuple

from tenfold._call.call import Call
from tenfold._call.ops import OPS


class Rule(NamedTuple):
    reads_input: bool = True
    reads_results: bool = False
    #: An element's slope depends on its set in a way that no one factor for the set gives.
    is_entangled: bool = False
    #: Over windows and prefixes, the whole gradient of a set goes to one of its elements.
    picks_in_overlaps: bool = False
    needs_float64: bool = False


_OF_MOMENTS = Rule(is_entangled=True, needs_float64=True)
_RULES = {
    **dict.fromkeys(("sum", "mean"), Rule(reads_input=False)),
    **dict.fromkeys(("l1", "sum_square", "log_sum", "vecdot", "squared_distance"), Rule()),
    **dict.fromkeys(("layer_norm", "rms_norm", "l2_normalize"), Rule()),
    "l2": Rule(reads_results=True),
    **dict.fromkeys(
        ("average", "var", "median", "quantile", "percentile"), Rule(is_entangled=True)
    ),
    **dict.fromkeys(("std", "prod", "logsumexp"), Rule(reads_results=True, is_entangled=True)),
    **dict.fromkeys(("min", "max", "linf"), Rule(reads_results=True, picks_in_overlaps=True)),
    **dict.fromkeys(("first", "last"), Rule(picks_in_overlaps=True)),
    **dict.fromkeys(("skew", "kurtosis", "median_abs_deviation"), _OF_MOMENTS),
    **dict.fromkeys(("softmax", "log_softmax"), Rule(reads_input=False, reads_results=True)),
}


def gives_its_index(call: Call) -> bool:
    """As in PyTorch, the whole gradient then goes to the element that has it."""
    return len(call.row.parts) == 2 and call.row.gives == "index"


def has_co_moments(call: Call) -> bool:
    """Whether it is a statistic of two series, or a weighted variance."""
    if call.broadcasts_both:
        return "weights" in call.row.options
    return call.family == "one_operand" and call.weights is not None


def _rule_of_parts(names: tuple[str, ...]) -> Rule | None:
    parts = [OPS[name] for name in names]
    # A count or an index is a float where it needs room for NaN, but it never moves.
    rules = [_RULES.get(part.plain) if part.gives_a_quantity else Rule() for part in parts]
    return None if None in rules else Rule(*map(any, zip(*filter(None, rules), strict=True)))


_OF_OPS = {name: _rule_of_parts(row.parts) for name, row in OPS.items()}


def rule_of(call: Call) -> Rule:
    if has_co_moments(call):
        return _OF_MOMENTS
    if gives_its_index(call):
        return Rule(reads_input=False)
    if (rule := _OF_OPS[call.op]) is None:
        raise NotImplementedError(f"{call.op} has no derivative: detach its input")
    return rule
