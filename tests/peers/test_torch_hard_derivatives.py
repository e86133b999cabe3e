"""Derivatives in nested and recorded transforms, far from zero, and beside NaN and infinity."""

import math

import pytest
import torch
from torch.autograd import forward_ad
from torch.func import functionalize, grad, hessian, jacfwd, jacrev, jvp
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import tenfold

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*torch.jit"),
    pytest.mark.filterwarnings("ignore:There is a performance drop"),
]

INF, NAN = math.inf, math.nan
X, V = torch.rand(2, 6, dtype=torch.float64, generator=torch.Generator().manual_seed(0)) + 0.5
LABELS = torch.tensor([0, 0, 0, 1, 1, 1])
FOLDS = ["sum", "mean", "prod", "l1", "l2", "linf", "sum_square", "log_sum", "logsumexp"]
FOLDS += ["var", "std", "min", "max", "median"]
NORMALIZATIONS = ["softmax", "log_softmax", "layer_norm", "rms_norm", "l2_normalize"]
#: Each gives the statistic of the first three of six elements, beside other sets that it drops.
DOMAINS = {
    "axes": lambda op, x: getattr(tenfold, op)(x.reshape(2, 3), 1)[0],
    "groups": lambda op, x: tenfold.grouped(op, x, LABELS, size=2)[0],
    "segments": lambda op, x: tenfold.segmented(op, x, torch.tensor([0, 3, 6]))[0],
    "windows": lambda op, x: tenfold.moving(op, x, 3)[2],
    "prefixes": lambda op, x: tenfold.cumulative(op, x)[2],
    "suffixes": lambda op, x: tenfold.cumulative(
        op, x.flip(0), reverse=True, include_initial=op == "logsumexp"
    )[3],
}
each_op_and_domain = pytest.mark.parametrize(
    ("op", "domain"),
    [(op, name) for op in FOLDS for name in DOMAINS if not (op == "median" and "fixes" in name)]
    + [(op, "axes") for op in NORMALIZATIONS],
)
#: A function of Tenfold's, and the same in PyTorch's own ops.
PAIRS = {
    "sum_square": (tenfold.sum_square, lambda x: (x * x).sum()),
    "sum of sines": (lambda x: tenfold.sum(x.sin()), lambda x: x.sin().sum()),
    "std": (tenfold.std, lambda x: x.std(correction=0)),
    "vecdot": (lambda x: tenfold.vecdot(x, x.exp()), lambda x: x @ x.exp()),
    "softmax": (tenfold.softmax, lambda x: x.exp() / x.exp().sum()),
    "top_k": (lambda x: tenfold.top_k(x**3, 2).values, lambda x: (x**3).topk(2).values),
    "moving median": (
        lambda x: tenfold.moving("median", x**3, 3)[2:],
        lambda x: (x**3).unfold(0, 3, 1).median(1).values,
    ),
    "moving mean": (
        lambda x: tenfold.moving("mean", x**3, 3)[2:],
        lambda x: (x**3).unfold(0, 3, 1).mean(1),
    ),
    "cumulative logsumexp": (
        lambda x: tenfold.cumulative("logsumexp", x),
        lambda x: x.exp().cumsum(0).log(),
    ),
}
each_pair = pytest.mark.parametrize(("ours", "theirs"), PAIRS.values(), ids=PAIRS)


def gradient(function, x):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(function(x).sum(), x)[0]


@each_pair
def test_modes_nest_in_any_order(ours, theirs):
    for nested in (
        lambda f: jacfwd(jacfwd(f)),
        lambda f: jacrev(jacfwd(f)),
        lambda f: jacfwd(jacfwd(jacfwd(f))),
        lambda f: jacfwd(jacfwd(jacrev(f))),
    ):
        assert_close(nested(ours)(X), nested(theirs)(X))


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


RECORDERS = {
    "functionalize": functionalize,
    "trace": lambda f: torch.jit.trace(lambda x: f(x), V),
    "make_fx": lambda f: make_fx(lambda x: f(x))(V),
    "export": lambda f: torch.export.export(Wrapped(f), (V,)).module(),
}


@each_pair
@pytest.mark.parametrize("record", RECORDERS.values(), ids=RECORDERS)
def test_a_recorded_call_has_its_derivatives(ours, theirs, record):
    recorded, expected = record(ours), jvp(theirs, (X,), (V,))
    assert_close(jvp(recorded, (X,), (V,)), expected)
    assert_close(gradient(recorded, X), gradient(theirs, X))
    assert_close(grad(lambda x: recorded(x).sum())(X), gradient(theirs, X))
    if record is not functionalize:
        with forward_ad.dual_level():
            found = forward_ad.unpack_dual(recorded(forward_ad.make_dual(X, V)))
        assert_close(tuple(found), expected)


@each_pair
def test_a_tangent_can_be_recorded(ours, theirs):
    def tangent(x):
        return jvp(ours, (x,), (V,))[1]

    assert_close(make_fx(tangent)(V.clone())(X), jvp(theirs, (X,), (V,))[1])


def test_a_function_that_was_compiled_without_tangents_passes_them_on():
    compiled = torch.compile(lambda x: tenfold.sum_square(x), backend="aot_eager")
    compiled(X)
    with forward_ad.dual_level():
        found = forward_ad.unpack_dual(compiled(forward_ad.make_dual(X, V))).tangent
    assert_close(found, 2 * X @ V)


def test_a_tangent_is_seen_where_only_the_test_for_it_is_compiled():
    """That happens once the compiler has given up on the functions around it."""

    @torch.compile(backend="eager")
    def marked(x):
        return x + tenfold._arrays.torch._has_tangent(torch, x)

    with forward_ad.dual_level():
        assert torch.equal(marked(forward_ad.make_dual(X, V)), X + 1)


@each_pair
def test_the_functional_interface_agrees(ours, theirs):
    functional = torch.autograd.functional
    assert_close(functional.jvp(ours, X, V), functional.jvp(theirs, X, V))
    for strategy in ("forward-mode", "reverse-mode"):
        found = functional.jacobian(ours, X, vectorize=True, strategy=strategy)
        assert_close(found, jacrev(theirs)(X))


@pytest.mark.parametrize("op", [*FOLDS, "nansum", "nanvar", "nanprod", "nanmax", "nanquantile"])
def test_windows_and_prefixes_have_the_derivatives_of_their_sets(op):
    generator = torch.Generator().manual_seed(1)
    x = torch.rand(14, dtype=torch.float64, generator=generator) + 0.5
    keep = torch.tensor([0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 1, 1, 1]).bool()
    x = x.masked_fill(~keep, NAN)
    options = {"q": [0.2, 0.7]} if op == "nanquantile" else {}
    masked = options if op.startswith("nan") else {**options, "where": keep}
    cases = [
        (
            lambda x, n=n: tenfold.moving(op, x, 4, center=True, min_count=n, **masked),
            [range(max(i - 2, 0), min(i + 2, 14)) for i in range(14)],
            max(n, 1),
        )
        for n in (0, 2)
    ]
    if op not in ("median", "nanquantile"):
        suffixes = [range(i, 14) for i in range(14)]
        cases.append((lambda x: tenfold.cumulative(op, x, reverse=True, **masked), suffixes, 1))
    for function, sets, fewest in cases:
        rows = []
        for places in ([i for i in each if keep[i]] for each in sets):
            own = jacrev(lambda x, at=places or [1]: getattr(tenfold, op)(x[at], **options))(x)
            rows.append(own * (len(places) >= fewest))
        assert_close(jacrev(function)(x), torch.stack(rows, -2))
        assert_close(jacfwd(function)(x), torch.stack(rows, -2))


@each_op_and_domain
@pytest.mark.parametrize("bad", [NAN, INF, -INF])
def test_a_set_that_the_loss_does_not_use_changes_no_derivative(op, domain, bad):
    def loss(x):
        return DOMAINS[domain](op, x).sin().sum()

    def alone(x):
        return getattr(tenfold, op)(x[:3]).sin().sum()

    x = X.clone()
    x[4] = bad
    expected = gradient(alone, X)
    for found in (gradient(loss, x), grad(loss)(x), jacfwd(loss)(x)):
        assert_close(found, expected)
        assert not found[3:].any()
    expected = hessian(alone)(X)
    assert_close(hessian(loss)(x), expected)
    assert_close(jacrev(grad(loss))(x), expected)


def test_an_unused_set_spoils_no_second_operand():
    x = torch.stack([X, torch.full_like(X, NAN)])
    for function in (
        lambda x, y: tenfold.vecdot(x, y),
        lambda x, y: tenfold.squared_distance(x, y),
        lambda x, y: tenfold.average(x, -1, y),
        lambda x, y: tenfold.layer_norm(x, weight=y, bias=y),
        lambda x, y: tenfold.rms_norm(x, weight=y),
    ):
        found, expected = (
            gradient(lambda y: function(each, y)[0], V)  # noqa: B023
            for each in (x, x[:1])
        )
        assert_close(found, expected)


def test_an_unused_result_of_a_pair_spoils_nothing():
    x = torch.tensor([1, INF])
    assert gradient(lambda x: tenfold.mean_var(x)[0], x).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
@pytest.mark.parametrize(
    ("level", "dtype"),
    [(-1e9, torch.float32), (300, torch.bfloat16), (-3e38, torch.float32), (1e300, torch.float64)],
)
def test_logsumexp_has_its_shares_far_from_zero(domain, level, dtype):
    x = torch.tensor([-2 * abs(level), level, level, 0, 1, 2], dtype=dtype)
    expected = torch.tensor([0, 0.5, 0.5, 0, 0, 0], dtype=dtype)
    assert_close(gradient(lambda x: domain("logsumexp", x), x), expected)
    assert_close(jacfwd(lambda x: domain("logsumexp", x))(x), expected)


def test_prefixes_of_logsumexp_keep_their_shares_across_levels():
    x = torch.cat([X - 1e15, X, X + 1e12, V])
    weights = torch.cat([V, -V, V, -V])
    expected = sum(
        weights[n] * x.masked_fill(torch.arange(24) > n, -INF).softmax(0) for n in range(24)
    )
    found = gradient(lambda x: tenfold.cumulative("logsumexp", x) * weights, x)
    assert_close(found, expected, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)
def test_a_set_of_only_minus_infinity_has_a_gradient_of_zero(domain):
    x = torch.tensor([-INF, -INF, -INF, 1, 2, 3])
    assert gradient(lambda x: domain("logsumexp", x), x).tolist() == [0] * 6


@pytest.mark.parametrize(
    ("op", "values", "expected"),
    [
        ("median", [1, 2, INF], [0, 1, 0]),
        ("median", [-INF, 2, 3], [0, 1, 0]),
        ("max", [1, INF, 2], [0, 1, 0]),
        ("min", [1, INF, 2], [1, 0, 0]),
        ("linf", [1, -INF, 2], [0, -1, 0]),
        ("mean", [1, INF, 2], [1 / 3] * 3),
        ("l1", [1, -INF, 2], [1, -1, 1]),
        ("sum_square", [1, INF, 2], [2, INF, 4]),
        ("logsumexp", [1, -INF, 1], [0.5, 0, 0.5]),
        ("logsumexp", [1, INF, 1], [0, NAN, 0]),
        ("logsumexp", [1, NAN, 1], [NAN] * 3),
        ("std", [1, NAN, 1], [NAN] * 3),
    ],
)
def test_every_domain_has_the_gradient_beside_an_infinity(op, values, expected):
    x = torch.tensor([*values, 4, 5, 6])
    for name, domain in DOMAINS.items():
        if not (op == "median" and "fixes" in name):
            found = gradient(lambda x: domain(op, x), x)  # noqa: B023
            assert_close(found, torch.tensor([*expected, 0, 0, 0.0]), equal_nan=True)


def test_a_quantile_between_a_number_and_an_infinity_keeps_its_weights():
    for dtype in (torch.float32, torch.float64):
        for values in ([1, INF], [-INF, 1], [-INF, INF]):
            found = gradient(lambda x: tenfold.quantile(x, 0.25), torch.tensor(values, dtype=dtype))
            assert found.tolist() == pytest.approx([0.75, 0.25])


def test_a_running_product_with_zeros_has_two_derivatives():
    x = torch.tensor([2, 0, 3, 0, 5, 0], dtype=torch.float64)

    def theirs(x):
        return torch.stack([math.prod(x[: n + 1]) for n in range(6)])

    assert_close(jacrev(tenfold.cumprod)(x), jacrev(theirs)(x))
    assert_close(hessian(tenfold.cumprod)(x), hessian(theirs)(x))


@pytest.mark.parametrize("op", FOLDS)
def test_empty_windows_and_prefixes_have_empty_gradients(op):
    x = torch.ones(2, 0)
    assert gradient(lambda x: tenfold.moving(op, x, 3), x).shape == (2, 0)
    if op != "median":
        assert gradient(lambda x: tenfold.cumulative(op, x), x).shape == (2, 0)


@pytest.mark.parametrize("op", ["argmax", "count", "any"])
def test_a_moving_count_or_index_has_a_tangent_of_zero(op):
    assert jvp(lambda x: tenfold.moving(op, x, 2), (X,), (V,))[1].tolist() == [0] * 6
