"""Gradients, tangents and second derivatives against finite differences, and the ops' contracts."""

import io

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import tenfold
import tenfold.torch

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*torch.jit"),
    pytest.mark.filterwarnings("ignore:There is a performance drop"),
]

GENERATOR = torch.Generator().manual_seed(0)
X, Y = torch.rand(2, 3, 4, 2, dtype=torch.float64, generator=GENERATOR) + 0.25
KEEP = torch.tensor([[1, 1], [1, 0], [0, 1], [1, 1]])
HOLES = torch.where(KEEP > 0, 0.0, torch.nan)
LABELS = torch.tensor([2, -1, 0, 2])
OFFSETS = torch.tensor([1, 1, 3, 4])
FOLDS = [
    "sum",
    "mean",
    "prod",
    "l1",
    "l2",
    "linf",
    "sum_square",
    "log_sum",
    "logsumexp",
    "var",
    "std",
    "min",
    "max",
    "median",
]


def initial_for(op):
    return {"initial": {"min": 9, "max": 0.5}[op]} if op in ("min", "max") else {}


def calls_of(op):
    function, own = getattr(tenfold, op), initial_for(op)
    yield op, lambda x, _: function(x, (2, 0))
    yield f"masked {op}", lambda x, _: function(x + HOLES, 1, keepdims=True, where=KEEP, **own)
    yield (
        f"grouped {op}",
        lambda x, _: tenfold.grouped(op, x, LABELS, 1, size=3, fill_value=0)[:, 2],
    )
    yield (
        f"moving {op}",
        lambda x, _: tenfold.moving(op, x, 3, 1, min_count=2, where=KEEP, fill_value=0),
    )
    if op != "median":
        yield f"cumulative {op}", lambda x, _: tenfold.cumulative(op, x, 1, reverse=True)[:, :3]
    if hasattr(tenfold, f"nan{op}"):
        yield f"nan{op}", lambda x, _: getattr(tenfold, f"nan{op}")(x + HOLES, 1)


CALLS = {name: call for op in FOLDS for name, call in calls_of(op)} | {
    "product with zeros": lambda x, _: tenfold.prod(
        x - X * (KEEP == 0) - X * (X < 0.4), 1, initial=3
    ),
    "mean_var": lambda x, _: tenfold.mean_var(x, 1, ddof=1),
    "min_max": lambda x, _: tenfold.min_max(x),
    "max_argmax": lambda x, _: tenfold.max_argmax(x, 1)[0],
    "min_argmin of two axes": lambda x, _: tenfold.min_argmin(x, (0, 2))[0],
    "top_k": lambda x, _: tenfold.top_k(x, 2, axis=1).values,
    "summarize": lambda x, _: tuple(tenfold.summarize(x, ["std", "max", "median"], 1).values()),
    "quantiles": lambda x, _: tenfold.quantile(x, [0.0, 0.3, 0.8], (0, 1), method="hazen"),
    "segments": lambda x, _: tenfold.segmented("nanmean", x + HOLES, OFFSETS, 1, fill_value=0),
    "groups of two axes": lambda x, _: tenfold.grouped("var", x, KEEP[:3].T, (2, 0), size=2),
    "grouped weights": lambda x, y: tenfold.grouped(
        "average", x, LABELS.abs() // 2, 1, size=2, weights=y
    ),
    "centred window": lambda x, _: tenfold.moving(
        "nansum", x + HOLES, 2, 1, center=True, min_count=0
    ),
    "initial prefix": lambda x, _: tenfold.cumulative("sum", x, 1, include_initial=True),
    "flat cumsum": lambda x, _: tenfold.cumsum(x),
    "vecdot": lambda x, y: tenfold.vecdot(x[0], y),
    "all pairs": lambda x, y: tenfold.squared_distance(x[:, None], y[None], where=KEEP),
    "average": lambda x, y: tenfold.average(x, 1, y[0, :, 0], returned=True),
    "nanaverage": lambda x, y: tenfold.nanaverage(x + HOLES, 1, y),
    "softmax": lambda x, _: tenfold.softmax(x, 1, where=KEEP),
    "softmax of two axes": lambda x, _: tenfold.softmax(x, (0, 2)),
    "log_softmax": lambda x, _: tenfold.log_softmax(x, 1, where=KEEP).clamp(min=-99),
    "log_softmax of two axes": lambda x, _: tenfold.log_softmax(x, (0, 1)),
    "layer_norm": lambda x, y: tenfold.layer_norm(x, (1, 2), weight=y[0], bias=y[1]),
    "masked layer_norm": lambda x, y: tenfold.layer_norm(
        x + HOLES, 1, weight=y[0, 0], bias=y, where=KEEP
    ),
    "rms_norm": lambda x, y: tenfold.rms_norm(x, 0, weight=y[0], eps=0.1),
    "l2_normalize": lambda x, _: tenfold.l2_normalize(x, 1, eps=1.5),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def leaves():
    return X.clone().requires_grad_(), Y.clone().requires_grad_()


def total(call):
    def function(x, y):
        found = call(x, y)
        return sum(each.sin().sum() for each in (found if isinstance(found, tuple) else [found]))

    return function


@each_call
def test_derivatives(call):
    assert gradcheck(call, leaves(), check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(call, leaves(), check_fwd_over_rev=True, fast_mode=True)


@each_call
def test_vmap_of_values_and_gradients(call):
    both = torch.func.grad_and_value(total(call), (0, 1))
    xs, ys = torch.stack([X, X.flip(0)], 1), torch.stack([Y, X])
    for in_dims, inputs, second in [
        ((1, 0), (xs, ys), (xs[:, 1], X)),
        ((None, 0), (X, ys), (X, X)),
    ]:
        (of_x, of_y), value = torch.vmap(both, in_dims)(*inputs)
        assert_close(((of_x[1], of_y[1]), value[1]), both(*second))


class Recorded(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "tenfold":
            self.calls.append((function, args))
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(
    "name", [name for name in CALLS if name.split()[-1] not in FOLDS[1:] or name in FOLDS]
)
def test_opcheck(name):
    with Recorded() as recorded:
        CALLS[name](X, Y)
    op, arguments = recorded.calls[-1]
    inputs = [
        each.clone().requires_grad_() if each is not None and each.is_floating_point() else each
        for each in arguments[:3]
    ]
    torch.library.opcheck(
        op,
        (*inputs, *arguments[3:]),
        test_utils=("test_schema", "test_autograd_registration", "test_faketensor"),
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_everything_compiles_into_one_graph(dynamic):
    names = (
        list(CALLS)[::20]
        if dynamic
        else [name for name in CALLS if name.split()[-1] not in FOLDS[3:] or name in FOLDS]
    )
    functions = [total(CALLS[name]) for name in names]

    def everything(x, y):
        return torch.stack([function(x, y) for function in functions])

    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    (x, y), weights = leaves(), torch.arange(1.0, len(names) + 1).double()
    found, expected = compiled(x, y), everything(x, y)
    assert_close(found, expected)
    assert_close(
        *(
            torch.autograd.grad(each, (x, y), weights, allow_unused=True, materialize_grads=True)
            for each in (found, expected)
        )
    )


class Pooling(torch.nn.Module):
    def forward(self, x, mask):
        pooled = tenfold.mean(x, 1, where=mask[..., None])
        return (
            tenfold.l2_normalize(pooled),
            tenfold.torch.topk(pooled, 1).indices,
            tenfold.grouped("sum", x, mask[0], 1),
        )


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.filterwarnings("ignore")
def test_export(strict):
    batch = torch.export.Dim("batch")
    mask = KEEP[:, 0].repeat(3, 1)
    program = torch.export.export(
        Pooling(), (X, mask), dynamic_shapes=({0: batch}, {0: batch}), strict=strict
    )
    stored = io.BytesIO()
    torch.export.save(program, stored)
    loaded = torch.export.load(io.BytesIO(stored.getvalue())).module()
    assert_close(loaded(Y[:2], mask[:2]), Pooling()(Y[:2], mask[:2]))


@pytest.mark.parametrize(
    "record",
    [torch.jit.trace, lambda f, x: make_fx(f)(x), lambda f, _: torch.func.functionalize(f)],
)
def test_a_recorded_call_reads_each_new_input(record):
    assert_close(record(lambda x: tenfold.var(x, 1), X)(Y), Y.var(1, correction=0))


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_a_tangent_survives_compilation():
    compiled = torch.compile(lambda x: torch.func.jvp(tenfold.sum, (x,), (x,))[1], backend="eager")
    assert_close(compiled(X), X.sum())


def test_vmap_over_labels():
    labels = torch.stack([LABELS, LABELS.flip(0)])
    found = torch.vmap(lambda each: tenfold.grouped("sum", X, each, 1, size=3))(labels)
    assert_close(found[1], tenfold.grouped("sum", X, labels[1], 1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("op", ["mean", "std", "l2", "logsumexp", "max", "softmax", "layer_norm"])
def test_narrow_floats_have_gradients_of_their_own_precision(dtype, op):
    x = (torch.randn(70000, generator=torch.Generator().manual_seed(1)) + 100).to(dtype)
    gradients = []
    for leaf in (x.clone().requires_grad_(), x.double().requires_grad_()):
        found = getattr(tenfold, op)(leaf)
        ((found[x.argmax()] if found.ndim else found) * 1024).backward()
        gradients.append(leaf.grad.double())
    scale = gradients[1].abs().max()
    assert_close(
        gradients[0] / scale, gradients[1] / scale, rtol=0, atol=4 * torch.finfo(dtype).eps
    )


def test_ties_share_a_gradient_and_results_can_be_changed_in_place():
    x = torch.tensor([1.0, 3, 3], requires_grad=True)
    loss = tenfold.sum(x)
    loss += tenfold.max(x) + tenfold.top_k(x, 1).values.mul_(1)[0] + tenfold.l2(x * 0)
    loss.backward()
    assert x.grad.tolist() == [1, 2.5, 1.5]


def test_a_nan_spoils_no_gradient_outside_its_windows():
    x = torch.tensor([1.0, 2, torch.nan, 4, 8], requires_grad=True)
    tenfold.moving("var", x, 2)[[1, 4]].sum().backward()
    assert str(x.grad.tolist()) == "[-0.5, 0.5, 0.0, -2.0, 2.0]"


@pytest.mark.parametrize("op", ["max", "median", "cumprod", "l2"])
def test_a_result_of_nan_shows_in_the_gradient(op):
    x = torch.tensor([2.0, torch.nan, 3], requires_grad=True)
    getattr(tenfold, op)(x).sum().backward()
    assert x.grad[1].isnan()


def test_variances_of_windows_and_prefixes_keep_their_gradients_at_any_level():
    x = torch.cat([X.flatten(), X.flatten() + 1e9]).requires_grad_()
    for found, expected in [
        (tenfold.moving("std", x, 5)[[6, 40]], x.unfold(0, 5, 1).std(1, correction=0)[[2, 36]]),
        (tenfold.cumulative("var", x, reverse=True)[40], x[40:].var(correction=0)),
    ]:
        assert_close(
            *(torch.autograd.grad(each.sum(), x) for each in (found, expected)),
            rtol=1e-5,
            atol=1e-6,
        )


@pytest.mark.parametrize("op", ["layer_norm", "rms_norm", "cumprod", "sum", "softmax"])
def test_empty_tensors_have_empty_gradients(op):
    x = torch.ones(2, 0, requires_grad=True)
    getattr(tenfold, op)(x, 1).sum().backward()
    assert x.grad.shape == (2, 0)
