"""Derivatives of keys, boxes, blocks, decays and separate groups, in every way of asking."""

import numpy as np
import pandas as pd
import pytest
import torch

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")
GROUPS = torch.tensor([2, 0, -1, 2, 0, 2, 5, 0])
KEYS = torch.tensor([0, 0.1, 0.1, 0.3, 0.4, 0.6, 0.7, 2], dtype=torch.float64)
WITHIN = {"groups": GROUPS, "fill_value": 0}
BOX = {"min_count": 2, "fill_value": 0}
CALLS = {
    "left": lambda x: tenfold.moving("sum", x, 0.3, 0, by=KEYS, closed="left", min_count=0),
    "centred": lambda x: tenfold.moving("mean", x, 0.6, 0, by=KEYS, center=True),
    "timed": lambda x: tenfold.moving("l2", x, 4, 0, by=(KEYS * 10).long(), **WITHIN),
    "box": lambda x: tenfold.moving("mean", x, (2, 4), (2, 0), center=True, **BOX),
    "box std": lambda x: tenfold.moving("std", x, (3, 2), (0, 2), **BOX),
    "box max": lambda x: tenfold.moving("max", x, (3, 2), (0, 2), **BOX),
    "blocks": lambda x: tenfold.blocks("var", x, (3, 2), (0, 2), boundary="trim"),
    "padded": lambda x: tenfold.blocks("max", x, (3, 2), (0, 2), boundary="pad"),
    "moving": lambda x: tenfold.moving("var", x, 2, 0, center=True, **WITHIN),
    "running": lambda x: tenfold.cumulative("logsumexp", x, 0, **WITHIN),
    "ewm": lambda x: tenfold.ewm("std", x, 0, span=3, adjust=False, **BOX),
    "ewm by": lambda x: tenfold.ewm("mean", x, 0, halflife=0.2, by=KEYS, adjust=False, **WITHIN),
    **{
        op: lambda x, op=op: getattr(tenfold, op)(x, 0, **WITHIN)
        for op in ("softmax", "log_softmax", "layer_norm", "rms_norm", "l2_normalize")
    },
}


def sample():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(8, 2, 3, dtype=torch.float64, generator=generator).requires_grad_()


@pytest.mark.parametrize("name", CALLS)
def test_first_and_second_derivatives(name):
    assert torch.autograd.gradcheck(CALLS[name], sample(), check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(CALLS[name], sample(), fast_mode=True)


@pytest.mark.parametrize("name", CALLS)
def test_transforms_agree_with_plain_calls(name):
    call, x = CALLS[name], sample()
    (expected,) = torch.autograd.grad(call(x).square().sum(), x)
    slopes = torch.func.grad(lambda own: call(own).square().sum())
    torch.testing.assert_close(torch.vmap(slopes)(torch.stack([x, x]))[1], expected)


@pytest.mark.parametrize("name", ["centred", "box std", "padded", "ewm by", "softmax", "moving"])
def test_they_compile_whole(name):
    call, x = CALLS[name], sample()
    found = torch.compile(call, fullgraph=True, backend="aot_eager")(x)
    torch.testing.assert_close(found, call(x))
    slopes = (torch.autograd.grad(each.square().sum(), x) for each in (found, call(x)))
    torch.testing.assert_close(*slopes)


def test_times_and_labels_need_not_be_tensors():
    times = pd.date_range("2024-01-01", periods=3, freq="1min", tz="UTC")
    x = torch.ones(3, requires_grad=True)
    tenfold.moving("sum", x, "3min", by=times, groups=["a", "b", "a"]).sum().backward()
    assert x.grad.tolist() == [2, 1, 1]


def test_a_nan_stays_within_its_group():
    x = torch.tensor([np.nan, 1, 2, 3, 5, 4], requires_grad=True)
    tenfold.ewm("var", x, span=3, groups=[0, 1, 0, 1, 0, 1], correction=0)[1::2].sum().backward()
    assert x.grad.isfinite().all()


PAIRS = {
    "axis": lambda op, x, y: getattr(tenfold, op)(x, y),
    "groups": lambda op, x, y: tenfold.grouped(op, x, torch.zeros(5, dtype=int), other=y),
    "prefixes": lambda op, x, y: tenfold.cumulative(op, x, other=y)[-1],
    "windows": lambda op, x, y: tenfold.moving(op, x, 5, other=y)[-1],
}
STEPS, LEVELS = [0, 1, 3, 4, 9], torch.tensor([2, 1, 5, 4, 7], dtype=torch.float64)


def slopes_in_second(call, op, x, y):
    y = y.clone().requires_grad_()
    return torch.autograd.grad(call(op, x, y).sum(), y)[0]


@pytest.mark.parametrize("call", PAIRS.values(), ids=PAIRS)
@pytest.mark.parametrize("op", ["covariance", "correlation"])
def test_slopes_hold_beside_large_integers_and_at_extreme_scales(call, op):
    x = torch.tensor(STEPS)
    wanted = slopes_in_second(call, op, x.double(), LEVELS)
    torch.testing.assert_close(slopes_in_second(call, op, x + 2**60, LEVELS), wanted)
    # The covariance itself must stay finite.
    for unit in (2.0**-650, 2.0 ** (500 if op == "covariance" else 650)):
        found = slopes_in_second(call, op, x.double() * unit, LEVELS * unit)
        torch.testing.assert_close(found / unit if op == "covariance" else found * unit, wanted)
