"""`tenfold.torch` against the functions that it stands in for."""

import pytest
import torch
from torch.testing import assert_close

import tenfold.torch

FLOATS = torch.randn(3, 4, 5, generator=torch.Generator().manual_seed(0))
BYTES = torch.randperm(60, generator=torch.Generator().manual_seed(0)).reshape(3, 4, 5).byte()
OVER_DIMS = [(), (1,), ((0, 2), True)]
OVER_ONE = [(), (1,), (-1, True)]
#: The arguments to try, and whether PyTorch takes integers.
CASES = {
    **dict.fromkeys(["sum", "nansum", "amin", "amax", "all", "any"], (OVER_DIMS, True)),
    **dict.fromkeys(["mean", "nanmean"], (OVER_DIMS, False)),
    **dict.fromkeys(
        ["min", "max", "argmin", "argmax", "median", "nanmedian", "prod"], (OVER_ONE, True)
    ),
    **dict.fromkeys(
        ["var", "std", "var_mean", "std_mean"], ([(), (False,), (1,), ((0, 2), False, True)], False)
    ),
    **dict.fromkeys(["cumsum", "cumprod", "cummin", "cummax"], ([(1,)], True)),
    **dict.fromkeys(["logcumsumexp", "softmax", "log_softmax"], ([(1,)], False)),
    **dict.fromkeys(
        ["quantile", "nanquantile"], ([(0.3,), (torch.tensor([0.1, 0.5]), 1, True)], False)
    ),
    "logsumexp": (OVER_DIMS[1:], True),
    "count_nonzero": ([(), (1,)], True),
    "aminmax": ([()], True),
    "topk": ([(2,), (2, 1, False)], True),
    "layer_norm": ([([5],), ([4, 5], FLOATS[0], FLOATS[1])], False),
    "rms_norm": ([([5], FLOATS[0, 0])], False),
    "normalize": ([(), (1, 2)], False),
    "vector_norm": ([(), (1, 0), (torch.inf, (1, 2), True)], False),
    "vecdot": ([(FLOATS[0],)], False),
}


def pytorchs(name):
    return next(
        getattr(each, name)
        for each in (torch, torch.linalg, torch.nn.functional)
        if hasattr(each, name)
    )


@pytest.mark.parametrize("name", tenfold.torch.__all__)
def test_results_and_gradients_are_pytorchs(name):
    ours, theirs = getattr(tenfold.torch, name), pytorchs(name)
    cases, takes_integers = CASES[name]
    for arguments in cases:
        for x in [FLOATS.clone().requires_grad_(), *[BYTES] * takes_integers]:
            found, expected = ours(x, *arguments), theirs(x, *arguments)
            assert type(found) is type(expected)
            assert_close(found, expected)
            firsts = [each[0] if isinstance(each, tuple) else each for each in (found, expected)]
            if firsts[1].requires_grad:
                assert_close(*(torch.autograd.grad(each.sin().sum(), x) for each in firsts))


def test_keywords():
    for name, options in [
        ("sum", {"dim": 1, "keepdim": True, "dtype": torch.float64}),
        ("sum", {"dim": (), "dtype": torch.int32}),
        ("var", {"dim": 0, "correction": 0.5}),
        ("aminmax", {"dim": 1, "keepdim": True}),
        ("quantile", {"q": 0.4, "dim": 1, "interpolation": "higher"}),
    ]:
        assert_close(
            getattr(tenfold.torch, name)(FLOATS, **options), pytorchs(name)(FLOATS, **options)
        )
    for name in ("sum", "cumsum", "max", "median", "softmax", "cummax"):
        assert_close(
            getattr(tenfold.torch, name)(FLOATS[0, 0, 0], 0), pytorchs(name)(FLOATS[0, 0, 0], 0)
        )


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_they_compile_into_one_graph():
    calls = [
        (getattr(tenfold.torch, name), cases[0 if "quantile" in name else -1])
        for name, (cases, _) in CASES.items()
    ]

    def everything(x):
        return [function(x, *arguments) for function, arguments in calls]

    assert_close(
        torch.compile(everything, fullgraph=True, backend="eager")(FLOATS), everything(FLOATS)
    )
