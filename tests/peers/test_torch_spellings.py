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


def both(name, *arguments, **options):
    return [each(*arguments, **options) for each in (getattr(tenfold.torch, name), pytorchs(name))]


def firsts_of(results):
    return [each[0] if isinstance(each, tuple) else each for each in results]


def ties_and_nans():
    generator = torch.Generator().manual_seed(0)
    x = torch.randint(0, 4, (40, 9), generator=generator).float()
    return x.masked_fill(torch.rand(x.shape, generator=generator) < 0.1, torch.nan)


@pytest.mark.parametrize(
    "name", ["median", "nanmedian", "cummax", "cummin", "max", "min", "argmax", "argmin"]
)
def test_ties_and_nans_have_pytorchs_indices_and_gradients(name):
    x = ties_and_nans().requires_grad_()
    for arguments in [(1,)] if "cum" in name else [(1,), (0,), ()]:
        results = both(name, x, *arguments)
        assert_close(*results, equal_nan=True)
        if "arg" not in name:
            assert_close(*(torch.autograd.grad(each.sum(), x) for each in firsts_of(results)))


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_topk_ranks_nan_as_the_greatest(largest, requires_grad):
    x = ties_and_nans().requires_grad_(requires_grad)
    for k in (1, 3, 9):
        for found in (
            tenfold.torch.topk(x, k, 1, largest),
            torch.vmap(tenfold.torch.topk, (0, None, None, None))(x, k, 0, largest),
        ):
            assert_close(found.values, x.topk(k, 1, largest).values, equal_nan=True)
            assert_close(x.gather(1, found.indices), found.values, equal_nan=True)


@pytest.mark.parametrize("name", ["sum", "nansum", "prod", "cumsum", "cumprod"])
def test_integers_wrap(name):
    assert_close(*both(name, torch.full((5,), 2**62 + 1), 0))
    assert_close(*both(name, torch.full((5,), 101), 0, dtype=torch.int8))


@pytest.mark.parametrize("name", ["sum", "prod", "cumsum", "cumprod"])
@pytest.mark.filterwarnings("error")
def test_overflow_does_not_warn(name):
    x = torch.full((4,), 3e38, requires_grad=True)
    assert_close(*both(name, x.detach(), 0))
    getattr(tenfold.torch, name)(x, 0).sum().backward()


@pytest.mark.parametrize("name", ["nanmean", "nanmedian"])
@pytest.mark.filterwarnings("error")
def test_too_few_elements_do_not_warn(name):
    assert_close(*both(name, torch.full((3,), torch.nan)), equal_nan=True)


@pytest.mark.parametrize("name", tenfold.torch.__all__)
@pytest.mark.filterwarnings("ignore:Mismatch dtype between input and weight")
def test_autocast_gives_pytorchs_dtypes(name):
    for x in (FLOATS, FLOATS.bfloat16()):
        with torch.autocast("cpu"):
            found, expected = firsts_of(both(name, x, *CASES[name][0][0]))
        assert found.dtype == expected.dtype


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"normalize", "rms_norm"}))
def test_a_result_is_contiguous_where_pytorchs_is(name):
    x = FLOATS.permute(2, 1, 0).contiguous().permute(2, 1, 0)
    for arguments in CASES[name][0]:
        found, expected = firsts_of(both(name, x, *arguments))
        assert found.is_contiguous() or not expected.is_contiguous()


@pytest.mark.parametrize("name", ["sum", "mean", "amax", "var", "cumsum", "logsumexp"])
@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
def test_out_is_resized(name):
    expected = pytorchs(name)(FLOATS, 1)
    for out in (torch.empty(0), torch.empty(2), torch.empty_like(expected)):
        assert getattr(tenfold.torch, name)(FLOATS, 1, out=out) is out
        assert_close(out, expected)


def test_a_pair_of_outs_is_resized():
    out = (torch.empty(0), torch.empty(0, dtype=torch.int64))
    assert tenfold.torch.max(FLOATS, 1, out=out).indices is out[1]
    assert_close(out, tuple(FLOATS.max(1)))


def test_what_tenfold_refuses_is_left_to_pytorch():
    assert_close(*both("vector_norm", FLOATS, 3))
    assert_close(*both("sum", FLOATS.to_sparse()))
    assert_close(*both("sum", FLOATS, axis=1, keepdims=True))
    assert_close(*both("median", torch.ones(0)), equal_nan=True)
    assert_close(*both("quantile", torch.arange(11.0), torch.tensor(0.1), interpolation="higher"))
    q = torch.tensor(0.3, requires_grad=True)
    assert_close(*(torch.autograd.grad(each, q) for each in both("quantile", FLOATS, q)))
    with pytest.raises(RuntimeError, match="out of range"):
        tenfold.torch.topk(FLOATS, 9)


def test_a_subclass_keeps_its_type():
    class Tagged(torch.Tensor):
        pass

    assert type(tenfold.torch.sum(FLOATS.as_subclass(Tagged))) is Tagged
