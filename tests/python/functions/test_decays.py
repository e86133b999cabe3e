"""Statistics whose weights fade."""

import decimal
import itertools

import numpy as np
import pandas as pd
import pytest

import tenfold

PANDAS_NAMES = {"covariance": "cov", "correlation": "corr"}
OPS = ["sum", "mean", "var", "std", *PANDAS_NAMES]


def with_gaps(shape, seed):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(shape) < 0.2, np.nan, rng.normal(size=shape))
    x[:2] = x[len(x) // 3 : len(x) // 3 + 40] = np.nan
    return x


@pytest.mark.parametrize("shape", [(50, 1), (3001, 1), (2000, 3), (150, 19)], ids=str)
@pytest.mark.parametrize("ignore_na", [False, True])
@pytest.mark.parametrize(
    ("op", "adjust"), [*itertools.product(OPS[1:], [True, False]), ("sum", True)]
)
def test_they_are_those_of_pandas(op, adjust, ignore_na, shape):
    x, y = (pd.DataFrame(with_gaps(shape, seed)) for seed in (0, 1))
    options = {"span": 20, "adjust": adjust, "ignore_na": ignore_na}
    others = [y] if op in PANDAS_NAMES else []
    expected = getattr(x.ewm(**options, min_periods=3), PANDAS_NAMES.get(op, op))(*others)
    options |= {"other": y} if others else {}
    found = tenfold.ewm(f"nan{op}", x, **options, min_count=3)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("decay", [{"alpha": 0.3}, {"com": 4.5}, {"halflife": 7}, {"span": 1}])
def test_each_way_to_give_the_decay(decay):
    x = pd.Series(np.random.default_rng(0).normal(size=300))
    pd.testing.assert_series_equal(tenfold.ewm("mean", x, **decay), x.ewm(**decay).mean())
    biased = tenfold.ewm("var", x, **decay, correction=0)
    pd.testing.assert_series_equal(biased, x.ewm(**decay).var(bias=True))


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("ignore_na", [False, True])
def test_irregular_times_are_those_of_pandas(adjust, ignore_na):
    times = pd.DatetimeIndex(np.random.default_rng(2).poisson(2, 5000).cumsum().astype("M8[s]"))
    x = pd.Series(with_gaps(5000, 3), times.as_unit("ns"))
    options = {"halflife": "45s", "adjust": adjust, "ignore_na": ignore_na}
    expected = x.ewm(**options, times=x.index).mean()
    pd.testing.assert_series_equal(tenfold.ewm("nanmean", x, **options), expected, rtol=1e-9)


def deviations_in_decimals(x, alpha):
    """The raw sums, in so many digits that nothing cancels or leaves the range."""
    with decimal.localcontext(prec=900):
        kept, weight, squares, first, second = decimal.Decimal(1 - alpha), 0, 0, 0, 0
        for each in map(decimal.Decimal, x.tolist()):
            weight, squares = weight * kept + 1, squares * kept * kept + 1
            first, second = first * kept + each, second * kept + each * each
            if weight > 1:
                yield float(((second * weight - first * first) / (weight**2 - squares)).sqrt())


NOISE = np.random.default_rng(4).normal(size=1500)


@pytest.mark.parametrize(
    "x",
    [
        NOISE + 1e12,
        NOISE * 1e300,
        NOISE * 1e-300,
        np.where(np.arange(1500) == 30, 1e100, NOISE),
        (NOISE * 100).astype(int) + 2**62,
        (NOISE + 1e5).astype("f4"),
    ],
    ids=["far", "huge", "tiny", "spike", "int64", "float32"],
)
@pytest.mark.parametrize("alpha", [0.01, 0.4])
def test_a_deviation_holds_wherever_the_data_lies(x, alpha):
    expected = list(deviations_in_decimals(x, alpha))
    for found in (
        tenfold.ewm("std", x, alpha=alpha, dtype=float),
        tenfold.ewm("std", np.tile(x[:, None], 9), 0, alpha=alpha, dtype=float)[:, 8],
    ):
        np.testing.assert_allclose(found[1:], expected, rtol=2.0**-40)


@pytest.mark.parametrize("adjust", [True, False])
def test_equal_values_have_that_mean_and_no_spread(adjust):
    x = np.full(5000, 0.1)
    assert (tenfold.ewm("mean", x, span=7, adjust=adjust) == 0.1).all()
    assert (tenfold.ewm("std", x, span=7, adjust=adjust)[1:] == 0).all()


def test_the_last_result_lasts_through_any_gap():
    x = np.full(50_000, np.nan)
    x[:3] = 1, 2, 6
    for op in ("nanmean", "nanvar"):
        found = tenfold.ewm(op, x, alpha=0.5)
        assert (found[2:] == found[2]).all()


def test_what_is_not_finite_stays():
    x = np.ones(4000)
    x[[1000, 3000]] = np.inf, -np.inf
    for op in ("sum", "mean"):
        found = tenfold.ewm(op, x, alpha=0.9)
        assert np.isfinite(found[:1000]).all()
        assert (found[1000:3000] == np.inf).all()
        assert np.isnan(found[3000:]).all()
    assert np.isnan(tenfold.ewm("var", x, alpha=0.9)[1000:]).all()


def test_the_largest_floats_have_a_mean_and_a_sum():
    signs = np.resize([1.0, -1], 3000)
    for op in ("sum", "mean"):
        found = tenfold.ewm(op, signs * 2.0**1023, alpha=0.25)
        np.testing.assert_allclose(found / 2.0**1023, tenfold.ewm(op, signs, alpha=0.25), 1e-12)


@pytest.mark.parametrize(
    ("op", "options", "error", "message"),
    [
        ("mean", {}, ValueError, "none is given"),
        ("mean", {"alpha": 0.5, "span": 3}, ValueError, "not alpha and span"),
        ("mean", {"alpha": 0}, ValueError, r"\(0, 1\]"),
        ("mean", {"alpha": 1.5}, ValueError, r"\(0, 1\]"),
        ("mean", {"alpha": np.nan}, ValueError, r"\(0, 1\]"),
        ("mean", {"span": 0.5}, ValueError, "at least 1"),
        ("mean", {"com": -1}, ValueError, "at least 0"),
        ("mean", {"halflife": 0}, ValueError, "more than 0"),
        ("mean", {"halflife": -1, "by": [0, 1]}, ValueError, "more than 0"),
        ("mean", {"span": 3, "by": [0, 1]}, ValueError, "given as halflife"),
        ("mean", {"halflife": "1s"}, TypeError, "needs by="),
        ("max", {"span": 3}, NotImplementedError, "does not work over decays"),
        ("sum", {"span": 3, "adjust": False}, ValueError, "needs adjust"),
        ("var", {"span": 3, "weights": [1, 2]}, TypeError, "weights of its own"),
    ],
)
def test_bad_arguments_are_named(op, options, error, message):
    with pytest.raises(error, match=message):
        tenfold.ewm(op, [1.0, 2], **options)
