"""Every op of the table, in every domain, on a tensor: its values, and its derivatives."""

import numpy as np
import pytest
import torch

import tenfold
from every_op import GAPS, NUMBERS, WEIGHTS, assert_same, cases, outcome, plain_inputs
from tenfold._adapters.torch import rules


@cases()
def test_a_tensor_gives_what_an_array_gives(case):
    for x, options in plain_inputs():
        if "q" in case.op.options and x.dtype == np.float32:
            # A list of q widens NumPy's result, and not PyTorch's.
            options = options | {"dtype": "float32"}
        tensor = torch.tensor(x, requires_grad=x.dtype.kind == "f")
        found = outcome(
            lambda: case(tensor, torch.tensor, **options),  # noqa: B023
            lambda result: result.detach().numpy(),
        )
        assert_same(found, outcome(lambda: case(x, **options)))  # noqa: B023


@cases(lambda op: op.gives_a_quantity or len(op.parts) == 2)
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:.*torch.jit.script")
def test_derivatives_agree_with_differences(case):
    # No two elements tie, nor two distances from a median, and all are positive for `log_sum`.
    order = np.random.default_rng(0).permutation(NUMBERS.size).reshape(NUMBERS.shape)
    values = np.exp(order / 70)
    gaps = torch.tensor(GAPS[:, [0, 3, 4, 3, 0]] & case.op.skips_nan)

    def finite_results(x, moves):
        def convert(second):
            # The weights and the second operand each move in a way of their own.
            return torch.tensor(second / 3.7) + moves[int(second is WEIGHTS)]

        found = case(torch.where(gaps, np.nan, x), convert)
        reals = [
            a for a in (found if isinstance(found, tuple) else [found]) if a.is_floating_point()
        ]
        return tuple(each[each.isfinite()] for each in reals)

    x = torch.tensor(values, requires_grad=True)
    moves = torch.tensor(np.stack([values[::-1], values.T.reshape(x.shape)]), requires_grad=True)
    assert torch.autograd.gradcheck(
        finite_results, (x, moves), check_forward_ad=True, fast_mode=True
    )


@pytest.mark.parametrize("op", ["sum", "max", "std", "prod", "median", "mean_var"])
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_group_with_too_few_elements_has_no_slope(op):
    def results(x):
        return tenfold.grouped(op, x, [0, 0, 0, 1, 1], min_count=3, fill_value=2.5)

    x = torch.tensor([1.0, 4, 2, 8, 3], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(results, x, check_forward_ad=True)


@pytest.mark.parametrize("initial", [3.0, 0.0])
@pytest.mark.parametrize("first", [2.0, 0.0])
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_the_slope_of_a_product_has_its_initial(initial, first):
    def results(x):
        sliding = tenfold.moving("prod", x, 2, min_count=1, initial=initial)
        return sliding, tenfold.cumulative("prod", x, initial=initial)

    x = torch.tensor([first, 5, 3], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(results, x, check_forward_ad=True)


def test_an_op_without_a_rule_has_no_derivative(monkeypatch):
    monkeypatch.delitem(rules._RULES, "skew")
    monkeypatch.setitem(rules._OF_OPS, "nanskew", rules._rule_of_parts(("nanskew",)))
    with pytest.raises(NotImplementedError, match="nanskew has no derivative"):
        tenfold.moving("nanskew", torch.ones(5, requires_grad=True), 3)


@pytest.mark.parametrize("op", ["covariance", "correlation", "linear_fit"])
@pytest.mark.parametrize("window", [None, 4])
def test_second_derivatives_of_a_series_against_a_table(op, window):
    generator = torch.Generator().manual_seed(1)
    arrays = [
        torch.rand(shape, generator=generator, dtype=torch.float64).add(0.7).requires_grad_()
        for shape in ((7, 1), (7, 3), (7,))
    ]

    def results(x, y, weights):
        if window is None:
            return getattr(tenfold, op)(x, y, 0, weights=weights)
        found = tenfold.moving(op, x, window, 0, other=y, weights=weights)
        return tuple(each[window:] for each in (found if op == "linear_fit" else [found]))

    assert torch.autograd.gradcheck(results, arrays)
    assert torch.autograd.gradgradcheck(results, arrays)


def test_the_slopes_of_a_correlation_are_the_same_far_from_zero():
    x, y = torch.randint(99, (2, 50), generator=torch.Generator().manual_seed(2)).double()
    slopes = torch.func.grad(tenfold.correlation, (0, 1))
    torch.testing.assert_close(slopes(x + 2.0**44, y - 2.0**45), slopes(x, y), rtol=1e-11, atol=0)


def test_a_histogram_of_a_tensor_is_of_tensors():
    x = torch.tensor([[0.5, 1.5, 1.75], [3.0, 0.0, 0.25]], requires_grad=True)
    for own in (x, x.bfloat16()):
        counts, edges = tenfold.histogram(own, 3, axis=1)
        assert (counts.tolist(), edges.tolist()) == ([[1, 2, 0], [2, 0, 1]], [0, 1, 2, 3])
        assert (counts.dtype, edges.dtype) == (torch.int64, torch.float32)
    with pytest.raises(TypeError, match="detach its weights"):
        tenfold.histogram(x, 3, weights=x)
