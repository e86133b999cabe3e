"""Derivatives over windows and prefixes, where an element is in many sets.

A sum has its own. Any other op takes its value from the engine and its derivatives from a *twin*:
the same statistic, written with sums and PyTorch's ops, whose own value is thrown away.
"""

from __future__ import annotations

import math
from typing import Any

import torch

from tenfold._numpy.gaps import fewest_elements
from tenfold._numpy.keywords import counted
from tenfold._request import INDEX_OPS, Call, Request, Runner, plain
from tenfold._torch import autograd

_WITHOUT_SLOPES = ("all", "any", "count", "count_nonzero")


def needs_twin(call: Call) -> bool:
    if call.sets is None or call.sets.kind not in ("windows", "prefixes"):
        return False
    if call.op in INDEX_OPS or call.op in _WITHOUT_SLOPES or not call.x.is_floating_point():
        return False
    return plain(call.op) != "sum" or (call.sets.kind == "windows" and fewest_elements(call) > 0)


def _root(squares: Any) -> Any:
    return torch.where(squares > 0, squares, 1).sqrt()


def _scanned(call: Call, scan: Any, neutral: float, where: Any) -> Any:
    assert call.sets is not None
    axis, x = call.axes[0], torch.where(where, call.x, neutral)
    x = x.flip(axis) if call.sets.reverse else x
    found = scan(x, axis)
    if call.sets.include_initial:
        found = torch.cat([x.detach().sum(axis, keepdim=True), found], axis)
    return found.flip(axis) if call.sets.reverse else found


def _of_unfolded(call: Call, where: Any, run: Runner) -> Any:
    """Each window becomes a set along a new axis, at a cost that grows with its length."""
    assert call.sets is not None
    axis, window = call.axes[0], call.sets.size or 1
    pads = [0, 0] * (call.x.ndim - 1 - axis) + [*call.sets.reach()]
    x, mask = (
        torch.nn.functional.pad(each, pads).unfold(axis, window, 1) for each in (call.x, where)
    )
    # A window in which too little counts has no derivative, so it may as well be whole.
    mask = mask | (mask.sum(-1, keepdim=True) <= call.request.correction)
    axes = call._replace(x=x, where=mask, sets=None)
    return run(axes.asking(op=plain(call.op), axis=(x.ndim - 1,), dtype=None))


def _from_sums(call: Call, where: Any, count: Any, run: Runner) -> Any:
    op, x = plain(call.op), call.x.double()

    def total(values: Any) -> Any:
        return run(call.sibling("sum", values, where))

    if op in ("var", "std"):
        # Each prefix holds the first element, so measured from that the two sums barely cancel.
        assert call.sets is not None
        first = run(Call(Request("argmax", call.axes, True, last=call.sets.reverse), where))
        x = x - x.detach().gather(call.axes[0], first)
        freedom = count - call.request.correction
        squares = total(x * x) - total(x) ** 2 / count.clamp(min=1)
        variance = squares / torch.where(freedom > 0, freedom, 1)
        return variance if op == "var" else _root(variance)
    found = total(x.abs() if op == "l1" else x * x if op in ("l2", "sum_square") else x)
    if op == "log_sum":
        return torch.where(found > 0, found, 1).log()
    return found / count.clamp(min=1) if op == "mean" else _root(found) if op == "l2" else found


def _twin(call: Call, where: Any, count: Any, run: Runner) -> Any:
    assert call.sets is not None
    op = plain(call.op)
    if op in ("min", "max", "linf"):
        x = call.x.abs() if op == "linf" else call.x
        places = run(call.sibling("argmin" if op == "min" else "argmax", x.detach(), where))
        return x.gather(call.axes[0], places.clamp(min=0))
    is_of_sums = op not in ("prod", "logsumexp") and call.family == "fold"
    if call.sets.kind == "windows" and (op in ("var", "std") or not is_of_sums):
        return _of_unfolded(call, where, run)
    if is_of_sums:
        return _from_sums(call, where, count, run)
    if op == "prod":
        return _scanned(call, torch.cumprod, 1, where)
    return _scanned(call, torch.logcumsumexp, torch.finfo(call.x.dtype).min, where)


def with_twin(call: Call, run: Runner) -> Any:
    value = autograd.apply(call._replace(x=call.x.detach()))
    if call.x.numel() == 0:
        return value + call.x.sum().to(value.dtype)
    where = counted(call)
    where = torch.ones_like(call.x, dtype=torch.bool) if where is None else where.expand_as(call.x)
    count = run(call.sibling("sum", where))
    # A NaN or an infinity must not reach the gradients of the sets that do not hold it. So the twin
    # goes without it, and its own gradient is NaN, which a check of the gradients then finds.
    is_finite = call.x.detach().isfinite()
    is_harmless = is_finite | ~where
    if call.op == "logsumexp":
        is_harmless = is_harmless | (call.x.detach() == -math.inf)
    marked = call.x * torch.where(is_harmless, 1, math.nan).to(call.x.dtype)
    finite = call._replace(x=torch.where(where & is_finite, marked, 0))
    is_extreme = plain(call.op) in ("min", "max", "linf")
    twin = _twin(call if is_extreme else finite, where & (is_finite | is_extreme), count, run)
    moves = count >= max(fewest_elements(call), 1)
    if call.request.initial is not None:
        moves = moves & (twin.detach() == value)
    zero = torch.where(moves, twin.detach() - twin, 0).nan_to_num(0, math.inf, -math.inf)
    return value - zero.to(value.dtype)
