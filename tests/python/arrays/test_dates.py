import math
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import tenfold

RNG = np.random.default_rng(0)
#: Far more digits than a float64 has.
TICKS = RNG.integers(-(2**62), 2**62, (6, 7))
GAPS = RNG.random(TICKS.shape) < 0.15
NAT = np.iinfo(np.int64).min
DATES = np.where(GAPS, NAT, TICKS).view("M8[ns]")


def of_columns(function, skips):
    columns = (
        TICKS[~gaps, i].tolist() if skips or not gaps.any() else None
        for i, gaps in enumerate(GAPS.T)
    )
    return np.array([NAT if each is None else function(each) for each in columns])


def middle(ticks):
    ordered = sorted(ticks)
    return Fraction(ordered[len(ticks) // 2] + ordered[(len(ticks) - 1) // 2], 2)


@pytest.mark.parametrize("prefix", ["", "nan"])
@pytest.mark.parametrize(("unit", "cut"), [("M8[ns]", math.floor), (">m8[s]", math.trunc)])
def test_results_are_exact(prefix, unit, cut):
    x = DATES.view(np.int64).astype(unit)
    for op, function in {
        "min": min,
        "max": max,
        "mean": lambda each: cut(Fraction(sum(each), len(each))),
        "median": lambda each: cut(middle(each)),
    }.items():
        found = getattr(tenfold, prefix + op)(x, 0)
        assert found.dtype == np.dtype(unit).newbyteorder("=")
        assert_array_equal(found.view(np.int64), of_columns(function, prefix))


def test_quantiles_are_numpys_where_its_floats_suffice():
    x = (TICKS >> 30).view("m8[us]")
    for method in ("linear", "midpoint", "nearest", "hazen", "weibull", "averaged_inverted_cdf"):
        q = [0, 0.25, 0.5, 0.875]
        assert_array_equal(
            tenfold.quantile(x, q, 0, method=method), np.quantile(x, q, 0, method=method)
        )
    far = np.array([-(2**62) - 1, 2**62 + 7], "M8[ns]")
    assert tenfold.percentile(far, 25).astype(int) == -(2**61) + 1


def test_nat_is_nan():
    x = np.array([3, "NaT", 1, "NaT"], "m8[D]")
    assert (tenfold.argmax(x), tenfold.argmin(x, last=True), tenfold.nanargmin(x)) == (1, 1, 2)
    assert (tenfold.count(x), tenfold.nansum(x), tenfold.nanstd(x)) == (2, x[0] + x[2], x[2])
    assert np.isnat(tenfold.sum(x))
    assert tenfold.sum(x, where=~np.isnat(x), initial=np.timedelta64(24, "h")).astype(int) == 5
    assert tenfold.top_k(x, 3, mode="smallest").indices.tolist() == [2, 0, 1]
    assert tenfold.top_k(x, 3).indices.tolist() == [0, 2, 1]
    assert tenfold.nansum(x[1::2]).astype(int) == 0
    for op in ("nanmax", "nanmean", "nanmedian"):
        with pytest.warns(RuntimeWarning, match="slice"):
            assert np.isnat(getattr(tenfold, op)(x[1::2]))
    with pytest.warns(RuntimeWarning, match="empty slice"):
        assert np.isnat(tenfold.median(x[:0]))
    with pytest.raises(ValueError, match="All-NaN"):
        tenfold.nanargmax(x[1::2])


def test_domains():
    def days(*ticks):
        return np.array(ticks, "m8[D]")

    x = days(3, "NaT", 1, 4)
    assert_array_equal(tenfold.cumsum(x), days(3, "NaT", "NaT", "NaT"))
    assert_array_equal(tenfold.nancumsum(x), days(3, 3, 4, 8))
    assert_array_equal(tenfold.moving("max", x, 2), days("NaT", "NaT", "NaT", 4))
    assert_array_equal(tenfold.moving("nanmedian", x, 2, min_count=1), days(3, 3, 1, 2))
    assert_array_equal(tenfold.grouped("nanmean", x, [0, 1, 3, 3]), days(3, "NaT", "NaT", 2))
    assert_array_equal(tenfold.grouped("nanmean", x, [0, 1, 2, 2], fill_value=x[3]), days(3, 4, 2))
    assert tenfold.grouped("nanargmin", x, [0, 1, 2, 2]).tolist() == [0, -1, 2]


def test_dask():
    lazy = da.from_array(DATES, (2, 3))
    assert_array_equal(tenfold.nanmean(lazy, 0).compute(), tenfold.nanmean(DATES, 0))
    assert_array_equal(
        tenfold.nanquantile(lazy, [0.1, 1.0], 1).compute(),
        tenfold.nanquantile(DATES, [0.1, 1.0], 1),
    )
    found = tenfold.grouped("nanmax", lazy, GAPS.astype(int), (0, 1))
    assert_array_equal(found.compute(), tenfold.grouped("nanmax", DATES, GAPS.astype(int), (0, 1)))


def test_nothing_wraps_or_is_rounded_in_silence():
    with pytest.raises(OverflowError, match="longer one"):
        tenfold.sum(np.array([2**62] * 3, "m8[ns]"))
    with pytest.raises(ValueError, match="does not hold"):
        tenfold.max(np.array([1], "m8[D]"), initial=np.timedelta64(25, "h"))
    for op in ("sum", "var", "softmax"):
        with pytest.raises(TypeError, match="no meaning for datetime64"):
            getattr(tenfold, op)(DATES)


def test_a_time_that_is_given_keeps_its_kind_and_its_nanoseconds():
    durations, days = np.array([1], "m8[ns]"), np.array(["2020-01-01"], "M8[D]")
    assert tenfold.sum(durations, initial=pd.Timedelta(7, "ns")) == np.timedelta64(8, "ns")
    assert np.isnat(tenfold.moving("max", days, 2, fill_value=pd.NaT)).all()
    for x, initial in ((days, durations[0]), (durations, days[0]), (days, pd.Timedelta(1, "D"))):
        with pytest.raises(TypeError, match="not of the same kind"):
            tenfold.max(x, initial=initial)
