"""The engine's backward passes, against PyTorch's own derivatives in float64."""

import numpy as np
import pytest
import torch

import tenfold
from tenfold import _core

REFERENCES = {
    "softmax": lambda x, axes: (x - x.logsumexp(axes, True)).exp(),
    "log_softmax": lambda x, axes: x - x.logsumexp(axes, True),
    "layer_norm": lambda x, axes: (
        (x - x.mean(axes, True)) / (x.var(axes, False, True) + 1e-5).sqrt()
    ),
    "rms_norm": lambda x, axes: x / (x.square().mean(axes, True) + 1e-5).sqrt(),
    "l2_normalize": lambda x, axes: x / x.norm(2, axes, True),
    "logsumexp": lambda x, axes: x.logsumexp(axes),
    "var": lambda x, axes: x.var(axes, False),
    "std": lambda x, axes: x.std(axes, False),
    "l1": lambda x, axes: x.abs().sum(axes),
    "l2": lambda x, axes: x.norm(2, axes),
    "sum_square": lambda x, axes: x.square().sum(axes),
}
ULPS = {torch.float64: 2.0**-42, torch.float32: 2.0**-19, torch.bfloat16: 2.0**-6}


@pytest.fixture(autouse=True)
def passes(monkeypatch):
    """What the engine's backward passes returned."""
    found, real = [], _core.backward
    monkeypatch.setattr(_core, "backward", lambda *args: found.append(real(*args)) or found[-1])
    return found


def leaves(dtype, *shapes, offset=0):
    generator = torch.Generator().manual_seed(0)
    values = (torch.randn(each, generator=generator, dtype=torch.float64) for each in shapes)
    return [(each + offset).to(dtype).requires_grad_() for each in values]


def assert_same_gradients(ours, theirs, tensors):
    result = ours(*tensors)
    seed = torch.randn(result.shape, generator=torch.Generator().manual_seed(1)).to(result.dtype)
    wide = [each.detach().double().requires_grad_() for each in tensors]
    expected = torch.autograd.grad(theirs(*wide), wide, seed.double())
    for own, right in zip(torch.autograd.grad(result, tensors, seed), expected, strict=True):
        assert own.dtype == tensors[0].dtype
        assert (own - right).abs().max() <= ULPS[own.dtype] * right.abs().max()


@pytest.mark.parametrize("op", REFERENCES)
@pytest.mark.parametrize("dtype", ULPS, ids=str)
@pytest.mark.parametrize(
    ("shape", "axes", "view"),
    [
        ((5, 77), (1,), lambda x: x),
        ((2, 20_001), (1,), lambda x: x),
        ((3, 4, 64), (0, 2), lambda x: x),
        ((6, 130), (0,), lambda x: x.T[:50]),
    ],
)
def test_each_op(op, dtype, shape, axes, view, passes):
    ours = lambda x: getattr(tenfold, op)(view(x), axes)  # noqa: E731
    assert_same_gradients(ours, lambda x: REFERENCES[op](view(x), axes), leaves(dtype, shape))
    assert passes == [True]


@pytest.mark.parametrize("dtype", ULPS, ids=str)
@pytest.mark.parametrize(
    "shape", [(67,), (5, 67), (3, 5, 1), (3, 1, 67), (), (40, 3, 5, 67)], ids=str
)
def test_the_gradients_of_a_weight_and_a_bias(dtype, shape, passes):
    assert_same_gradients(
        lambda x, w, b: tenfold.layer_norm(x, (2, 3), weight=w, bias=b),
        lambda x, w, b: REFERENCES["layer_norm"](x, (2, 3)) * w + b,
        leaves(dtype, (40, 3, 5, 67), shape, shape),
    )
    assert passes == [True]


@pytest.mark.parametrize("op", ["layer_norm", "var", "std", "logsumexp"])
def test_float32_far_from_zero(op):
    tensors = leaves(torch.float32, (4, 300), offset=1e5)
    assert_same_gradients(
        lambda x: getattr(tenfold, op)(x, 1), lambda x: REFERENCES[op](x, 1), tensors
    )


def test_the_bits_are_the_same_at_any_thread_count():
    tensors, before = leaves(torch.float32, (3000, 200), (200,), (200,)), tenfold.get_num_threads()
    found = []
    for threads in (1, 3, before):
        tenfold.set_num_threads(threads)
        result = tenfold.layer_norm(tensors[0], weight=tensors[1], bias=tensors[2])
        found.append(torch.autograd.grad(result, tensors, result.detach().sin()))
    assert all(map(torch.equal, found[0], found[1]))


@pytest.mark.parametrize("op", REFERENCES)
@pytest.mark.parametrize("intruder", [np.nan, np.inf])
def test_a_set_that_the_loss_does_not_use_gets_zeros(op, intruder):
    (x,) = leaves(torch.float32, (2, 64))
    x.data[0, 5] = intruder
    getattr(tenfold, op)(x, 1)[1].sum().backward()
    assert not x.grad[0].any()
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("op", ["sum", "mean"])
@pytest.mark.parametrize("dtype", ULPS, ids=str)
@pytest.mark.parametrize("shape", [(1, 9, 5), (2, 9, 1500)], ids=str)
def test_groups_and_segments(op, dtype, shape, passes):
    labels = torch.tensor([-1, 0, 0, 0, 2, 3, 3, -1, -1])
    shares = (labels == torch.tensor([0, 2, 3])[:, None]).double()
    shares = shares if op == "sum" else shares / shares.sum(1, keepdim=True)
    for ours in (
        lambda x: tenfold.grouped(op, x, labels, 1)[:, [0, 2, 3]],
        lambda x: tenfold.segmented(op, x, [1, 4, 5, 7], 1),
    ):
        assert_same_gradients(ours, lambda x: shares @ x, leaves(dtype, shape))
    assert passes == [True, True]


@pytest.mark.parametrize("op", ["layer_norm", "rms_norm", "l2_normalize", "softmax", "log_softmax"])
@pytest.mark.parametrize("labels", [[0, 0, 0, 1, 1], [1, 0, -1, 1, 0]])
def test_normalisations_within_groups(op, labels):
    def function(x):
        return getattr(tenfold, op)(x, 0, groups=torch.tensor(labels), fill_value=0)

    assert torch.autograd.gradcheck(function, leaves(torch.float64, (5, 2)))


def slopes_of(op, x, seed=None, **options):
    result = getattr(tenfold, op)(x := x.detach().requires_grad_(), 0, **options)
    seed = torch.arange(result.numel()).reshape(result.shape).cos() if seed is None else seed
    return torch.autograd.grad(result, x, seed.to(result.dtype))[0]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("length", [47, 48])
@pytest.mark.parametrize("op", ["layer_norm", "rms_norm", "l2_normalize", "l2", "std"])
@pytest.mark.parametrize(
    ("dtype", "power"),
    [(torch.float32, 70), (torch.float32, -70), (torch.float64, 600), (torch.float64, -600)],
)
def test_slopes_hold_at_any_scale(length, op, dtype, power):
    x, is_norm = leaves(dtype, length)[0], "norm" in op
    options = {"eps": 0} if is_norm else {}
    seed = None if is_norm else torch.tensor(2.0**100)
    found = slopes_of(op, x * 2.0**power, seed, **options) * (2.0**power if is_norm else 1)
    wanted = slopes_of(op, x.double(), seed, **options)
    assert (found - wanted).abs().max() <= ULPS[dtype] * wanted.abs().max()


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("dtype", "value"), [(torch.float16, 1e4), (torch.float32, 1e-40)])
@pytest.mark.parametrize("length", [47, 48])
def test_a_norm_at_the_end_of_its_dtypes_range(dtype, value, length):
    found = slopes_of("l2", torch.full((length,), value, dtype=dtype))
    torch.testing.assert_close(found, torch.full_like(found, length**-0.5))


@pytest.mark.parametrize("length", [47, 48])
@pytest.mark.parametrize("op", ["layer_norm", "var", "std"])
def test_slopes_of_float64_hold_at_any_offset(length, op):
    x = leaves(torch.float64, length, offset=1e14)[0]
    torch.testing.assert_close(slopes_of(op, x), slopes_of(op, x - 1e14), rtol=0, atol=1e-13)


@pytest.mark.parametrize("power", [-140, 120])
def test_the_norms_of_windows_at_the_ends_of_float32(power):
    def slopes(x):
        result = tenfold.moving("l2", x := x.requires_grad_(), 2, min_count=1)
        return torch.autograd.grad(result.sum(), x)[0]

    x = torch.tensor([3.0, 4, 1, 2])
    torch.testing.assert_close(slopes(x * 2.0**power), slopes(x))


@pytest.mark.parametrize("power", [-1060, -700, 1000])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: tenfold.moving("l2", x, 2, min_count=1),
        lambda x: tenfold.cumulative("l2", x),
        lambda x: tenfold.cumulative("std", x),
    ],
)
def test_overlapping_norms_and_deviations_at_the_ends_of_float64(function, power):
    def slopes(x):
        return torch.autograd.grad(function(x := x.requires_grad_())[:4].sum(), x)[0]

    x = torch.tensor([3.0, 4, 1, 2], dtype=torch.float64)
    # The last element is of another size, and in no set that is used.
    found = slopes(torch.cat([x * 2.0**power, x[:1]]))
    torch.testing.assert_close(found[:4], slopes(x), rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("power", [-700, -300, 300, 1000])
def test_fading_deviations_and_correlations_at_the_ends_of_float64(power):
    def slopes(scale):
        x, y = (torch.tensor(each).double() * scale for each in ([3, 4, 1, 2], [1, 4, 1, 3]))
        spread = tenfold.ewm("std", x.requires_grad_(), alpha=0.3)[1:]
        agreement = tenfold.ewm("correlation", x, other=y.requires_grad_(), alpha=0.3)[2:]
        of_agreement = torch.autograd.grad(agreement.sum(), (x, y))
        return *torch.autograd.grad(spread.sum(), x), *(each * scale for each in of_agreement)

    torch.testing.assert_close(slopes(2.0**power), slopes(1), rtol=1e-13, atol=1e-13)
