"""Windows over a span of times or numbers."""

import datetime
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import tenfold

CLOSED = ["right", "left", "both", "neither"]


def ticks(count, seed=0, mean_gap=3):
    """Seconds, of which some are equal and some far apart, and values with gaps."""
    rng = np.random.default_rng(seed)
    gaps = rng.poisson(mean_gap, count) * np.where(rng.random(count) < 0.002, 500, 1)
    values = np.where(rng.random(count) < 0.05, np.nan, rng.normal(size=count))
    return gaps.cumsum().astype("M8[s]"), values


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("window", ["1s", "7s", "10min", "3h"])
@pytest.mark.parametrize("op", ["sum", "mean", "max", "std", "median"])
def test_they_are_those_of_pandas(op, window, center, closed):
    times, values = ticks(20_000)
    series = pd.Series(values, pd.DatetimeIndex(times).as_unit("ns"))
    expected = getattr(series.rolling(window, center=center, closed=closed), op)()
    options = {"ddof": 1} if op == "std" else {}
    found = tenfold.moving(f"nan{op}", series, window, center=center, closed=closed, **options)
    pd.testing.assert_series_equal(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("closed", CLOSED)
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(
    ("keys", "width"),
    [
        (np.arange(30) * 0.1, 0.3),
        (np.array([-0.0, 0.0, 0.0, 5e-324, 1, 1e300, 1.7e308]), 1),
        (np.array([-1.7e308, -1, 1e17, 1e17, 1.7e308]), 1.5e308),
        (np.linspace(-3, 3, 25, dtype="f4"), 0.75),
        (np.array([-128, -127, 0, 1, 126, 127], "i1"), 2.5),
        (np.array([0, 1, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1], "u8"), 2),
        (np.array([1 - 2**63, 2 - 2**63, 0, 2**63 - 2, 2**63 - 1, 2**63 - 1]), 2**63),
        (np.arange(9, dtype=">i4")[::2], 4),
    ],
)
def test_distances_are_compared_exactly(keys, width, center, closed):
    exact = [Fraction(each.item()) for each in keys]
    back, ahead = (Fraction(width) / 2,) * 2 if center else (Fraction(width), 0)

    def holds(i, j):
        gap = exact[i] - exact[j]
        from_left = gap <= back if closed in ("left", "both") else gap < back
        from_right = -gap <= ahead if closed in ("right", "both") else -gap < ahead
        return from_left and from_right and (center or j <= i)

    places = range(len(keys))
    found = tenfold.moving(
        "sum", 2 ** np.array(places), width, by=keys, center=center, closed=closed, min_count=0
    )
    assert found.tolist() == [sum(2**j for j in places if holds(i, j)) for i in places]


@pytest.mark.parametrize(
    "window",
    [
        *("90s", "1.5min", "1min 30s", "90000ms", "90 seconds", "89.5s", "1m30s"),
        *(datetime.timedelta(seconds=90), pd.Timedelta("90s"), np.timedelta64(9, "10s")),
        pd.offsets.Second(90),
    ],
    ids=str,
)
def test_a_duration_may_be_spelled_in_many_ways(window):
    times, values = ticks(500)
    expected = tenfold.moving("nansum", values, 90, by=times.view("i8"))
    np.testing.assert_array_equal(tenfold.moving("nansum", values, window, by=times), expected)


def test_keys_may_come_in_any_container():
    """The clocks go back within these times, which changes no distance."""
    index = pd.date_range("2024-10-27", periods=9, freq="30min", tz="Europe/Paris", name="time")
    x, expected = np.arange(9.0), [0, 1, 3, 5, 7, 9, 11, 13, 15]
    frame = pd.DataFrame({"time": index, "x": x})
    array = xr.DataArray(x, {"time": index})
    found = [
        *(tenfold.moving("sum", x, "1h", by=by) for by in (index, frame.time, pa.array(index))),
        tenfold.moving("sum", x, "1h", by=pl.Series(index)),
        tenfold.moving("sum", x, "1h", by=index - index[0]),
        tenfold.moving("sum", frame, "1h", by="time")["x"],
        tenfold.moving("sum", frame.set_index("time"), "1h")["x"],
        tenfold.moving("sum", pl.from_pandas(frame), "1h", by="time")["x"],
        tenfold.moving("sum", array, "1h", dim="time"),
        tenfold.moving("sum", array.expand_dims(other=1), "1h", by="time")[0],
        tenfold.moving("sum", array.to_dataset(name="x").chunk(time=2), "1h", dim="time").x,
    ]
    assert [np.asarray(each).tolist() for each in found] == [expected] * len(found)


def test_months_are_counted_in_months():
    months = np.array(["2024-01", "2024-02", "2025-01"], "M8[M]")
    found = tenfold.moving("sum", [1, 2, 4], np.timedelta64(1, "Y"), by=months)
    assert found.tolist() == [1, 3, 6]


def test_a_spike_leaves_no_trace():
    times, values = ticks(30_000)
    spiked = values + 1e9
    expected = tenfold.moving("nanvar", spiked, "1min", by=times)
    spiked[[100, 9000]] = 1e200, np.inf
    found = tenfold.moving("nanvar", spiked, "1min", by=times)
    is_clear = np.ones(len(times), bool)
    for place in (100, 9000):
        is_clear[place:] &= times[place:] - times[place] >= np.timedelta64(60, "s")
    np.testing.assert_allclose(found[is_clear], expected[is_clear], rtol=1e-12)


def test_an_integer_sum_that_does_not_fit_is_an_error():
    x = np.array([2**62, 2**62, 1])
    assert tenfold.moving("sum", x, 2, by=[0, 5, 6], fill_value=0)[2] == 2**62 + 1
    with pytest.raises(OverflowError):
        tenfold.moving("sum", x, 2, by=[0, 1, 6], fill_value=0)


@pytest.mark.parametrize("place", [1, 8191, 8192, 8193, 19_999])
def test_a_fall_is_found_anywhere(place):
    keys = np.arange(20_000) * 10
    keys[place:] -= 11
    for call in (
        lambda: tenfold.moving("mean", keys, 3, by=keys),
        lambda: tenfold.moving("median", keys, 3, by=keys),
        lambda: tenfold.moving("mean", np.empty((0, 20_000)), 3, by=keys),
        lambda: tenfold.ewm("mean", keys, halflife=3, by=keys),
    ):
        with pytest.raises(ValueError, match=f"must not fall, but key {place} "):
            call()


@pytest.mark.parametrize(
    ("window", "options", "error", "message"),
    [
        (2, {"by": [0, np.nan, 2]}, ValueError, "key 1 is missing"),
        (2, {"by": [0, 1, np.inf]}, ValueError, "key 2 is missing or infinite"),
        (2, {"by": pa.array([0, None, 2])}, ValueError, "key 1 is missing"),
        ("1s", {"by": np.array(["NaT", 1, 2], "M8[s]")}, ValueError, "key 0 is missing"),
        (2, {"by": [0, 1]}, ValueError, "axis has 3 places"),
        (0, {"by": [0, 1, 2]}, ValueError, "more than 0"),
        (np.nan, {"by": [0, 1, 2]}, ValueError, "more than 0"),
        ("1s", {"by": [0, 1, 2]}, TypeError, "must be a number"),
        (2, {"by": np.arange(3).astype("M8[s]")}, TypeError, "must be a duration"),
        ("1mo", {"by": np.arange(3).astype("M8[s]")}, ValueError, "no fixed length of time"),
        ("5min", {}, TypeError, "needs by="),
        (2, {"by": ["a", "b", "c"]}, TypeError, "must be numbers"),
        (2, {"by": "time"}, TypeError, "no columns"),
        (2, {"by": [0, 1, 2], "closed": "open"}, ValueError, "closed is 'open'"),
        (2, {"closed": "left"}, TypeError, "windows by keys"),
    ],
)
def test_bad_arguments_are_named(window, options, error, message):
    with pytest.raises(error, match=message):
        tenfold.moving("mean", [1.0, 2, 3], window, **options)


DAYS = pd.to_datetime(["2024-03-01", "2024-03-02", "2024-03-05"])


@pytest.mark.parametrize(
    "keys",
    [
        DAYS.to_period("D"),
        pd.Series(DAYS.to_period("D")),
        list(DAYS.tz_localize("Asia/Tokyo")),
        list(DAYS.tz_localize("Asia/Tokyo").to_pydatetime()),
        DAYS.date,
        list((DAYS - DAYS[0]).to_pytimedelta()),
    ],
)
def test_periods_and_pythons_own_times_are_keys(keys):
    assert tenfold.moving("sum", [1.0, 2, 4], "2D", by=keys).tolist() == [1, 3, 4]


def test_a_level_with_the_times_must_be_named():
    series = pd.Series([1.0, 2, 4], pd.MultiIndex.from_arrays([[0, 0, 0], DAYS]))
    with pytest.raises(TypeError, match="name the one with the times"):
        tenfold.moving("sum", series, "2D")
