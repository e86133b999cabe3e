"""Every op of the table, in every domain, on a tensor: its values, and its derivatives."""

import numpy as np
import pytest
import torch

import tenfold
from every_op import GAPS, NUMBERS, assert_same, cases, outcome, plain_inputs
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
    # No two elements tie, and all are positive, for the sake of the extremes and of `log_sum`.
    values = 1 + np.random.default_rng(0).permutation(NUMBERS.size).reshape(NUMBERS.shape) / 40
    gaps = torch.tensor(GAPS[:, [0, 3, 4, 3, 0]] & case.op.skips_nan)

    def finite_results(x):
        found = case(torch.where(gaps, np.nan, x), lambda second: torch.tensor(second / 4))
        reals = [
            a for a in (found if isinstance(found, tuple) else [found]) if a.is_floating_point()
        ]
        return tuple(each[each.isfinite()] for each in reals)

    x = torch.tensor(values, requires_grad=True)
    assert torch.autograd.gradcheck(finite_results, x, check_forward_ad=True, fast_mode=True)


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
    with pytest.raises(NotImplementedError, match="nanskew has no derivative"):
        tenfold.moving("nanskew", torch.ones(5, requires_grad=True), 3)
