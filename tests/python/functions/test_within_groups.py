"""With `groups=`, each group gives what it gives as a series of its own."""

import functools

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import tenfold

CALLS = {
    "cumsum": tenfold.cumsum,
    "backward": functools.partial(tenfold.cumulative, "nanmax", reverse=True),
    "moving": functools.partial(tenfold.moving, "std", window=4, center=True, min_count=2),
    "quantiles": functools.partial(tenfold.moving, "quantile", window=3, q=[0.2, 0.9]),
    "ewm": functools.partial(tenfold.ewm, "var", span=5, adjust=False),
    **{op: getattr(tenfold, op) for op in ("softmax", "log_softmax", "l2_normalize")},
    "layer_norm": functools.partial(tenfold.layer_norm, weight=2.0, bias=1.0),
}
RNG = np.random.default_rng(0)
LABELS = {
    "many": RNG.integers(-1, 150, 900),
    "few": RNG.integers(0, 2, 5000),
    "sorted": np.repeat([3, -1, 0, 7], [2500, 2, 1, 30]),
    "sparse": RNG.choice([5, 10**15], 40),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("others", [((), ()), ((), (11,)), ((3,), ()), ((2,), (3,))], ids=str)
def test_each_group_is_a_series_of_its_own(name, labels, others):
    call, labels, axis = CALLS[name], LABELS[labels], -1 - len(others[1])
    x = np.random.default_rng(1).normal(size=(*others[0], len(labels), *others[1]))
    found = call(x, axis=axis, groups=labels)
    for label in np.unique(labels):
        places = np.flatnonzero(labels == label)
        expected = call(x.take(places, axis), axis=axis) * (1 if label >= 0 else np.nan)
        np.testing.assert_allclose(found.take(places, axis), expected, 1e-11, 1e-13)


@pytest.mark.parametrize("labels", LABELS)
def test_an_index_counts_in_the_whole_series(labels):
    labels = LABELS[labels]
    x = np.random.default_rng(1).normal(size=(len(labels), 2))
    best, places = tenfold.moving("max_argmax", x, 3, 0, groups=labels, fill_value=1)
    is_filled = best == 1
    assert is_filled.any()
    assert (places[is_filled] == 1).all()
    np.testing.assert_array_equal(np.take_along_axis(x, places, 0)[~is_filled], best[~is_filled])


def test_integers_stay_integers_unless_nan_is_needed():
    x = np.array([1, 2, 3, 4])
    for groups, options, expected in [
        ([0, 1, 0, 1], {}, [1, 2, 4, 6]),
        ([0, -1, 0, 1], {}, [1, np.nan, 4, 4]),
        ([0, -1, 0, 1], {"fill_value": -9}, [1, -9, 4, 4]),
        (["a", None, "a", "b"], {}, [1, np.nan, 4, 4]),
        (([0, 0, 0, 1], ["a", "b", "a", "a"]), {}, [1, 2, 4, 4]),
    ]:
        found = tenfold.cumulative("sum", x, groups=groups, **options)
        np.testing.assert_array_equal(found, np.array(expected), strict=True)
    with pytest.raises(OverflowError):
        tenfold.cumsum([2**60 + 1, 1], groups=[0, -1])
    with pytest.raises(OverflowError):
        tenfold.cumsum([2**62, 1, 2**62], groups=[0, 1, 0])


def test_an_element_in_no_group_is_missing_in_every_container():
    groups = [0, -1, 0]
    masked = tenfold.cumsum(np.ma.array([1, 2, 3]), groups=groups)
    assert masked.tolist() == [1, None, 4]
    assert tenfold.cumsum(pl.Series([1, 2, 3]), groups=groups).to_list() == [1, None, 4]
    nullable = tenfold.cumsum(pd.Series([1, 2, 3], dtype="Int64"), groups=[0, None, 0])
    pd.testing.assert_series_equal(nullable, pd.Series([1, None, 4], dtype="Int64"))
    times = tenfold.cumulative("max", np.array([5, 6, 2], "M8[s]"), groups=groups)
    np.testing.assert_array_equal(times, np.array([5, "NaT", 5], "M8[s]"))
    filled = tenfold.cumulative("sum", [1j, 2, 3], groups=groups, fill_value=7)
    assert filled.tolist() == [1j, 7, 3 + 1j]
    assert tenfold.softmax([1, 2, 1], groups=groups, fill_value=0).tolist() == [0.5, 0, 0.5]
    lazy = tenfold.cumsum(da.from_array([1, 2, 3], 2), groups=groups)
    np.testing.assert_array_equal(lazy.compute(), [1, np.nan, 4])
    shares = tenfold.softmax(pl.Series([1.0, 2, None, 1]), groups=[0, 1, 1, 0])
    assert shares.to_list() == [0.5, None, None, 0.5]


def test_tables_are_those_of_pandas():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {
            "time": rng.poisson(20, 3000).cumsum().astype("M8[s]").astype("M8[ns]"),
            "ticker": rng.choice(list("ABCDEFG"), 3000),
            "price": rng.normal(size=3000),
        }
    )
    # The keys need only keep from falling within each group.
    frame = frame.sort_values("ticker", kind="stable", ascending=False)
    prices, by_ticker = frame[["ticker", "price"]], frame.groupby("ticker")
    timed = by_ticker.rolling("5min", on="time").mean().droplevel(0).price.loc[frame.index]
    for call, expected in [
        (lambda x: tenfold.cumsum(x, groups="ticker"), by_ticker.price.cumsum()),
        (
            lambda x: tenfold.layer_norm(x, eps=0, groups="ticker"),
            by_ticker.price.transform(lambda own: (own - own.mean()) / own.std(ddof=0)),
        ),
        (
            lambda x: tenfold.ewm("mean", x, span=9, groups="ticker"),
            by_ticker.price.transform(lambda own: own.ewm(span=9).mean()),
        ),
        (lambda x: tenfold.moving("mean", x, "5min", by=frame.time, groups="ticker"), timed),
    ]:
        pd.testing.assert_frame_equal(call(prices), expected.to_frame())
        np.testing.assert_allclose(call(pl.from_pandas(prices))["price"], expected, 1e-9)
        array = xr.DataArray(prices.price, {"ticker": ("row", list(frame.ticker))}, "row")
        np.testing.assert_allclose(call(array.expand_dims(copy=2))[1], expected, 1e-9)


def test_a_normalization_may_work_in_place():
    x = np.random.default_rng(0).normal(size=(900, 8))
    expected = tenfold.softmax(x, 0, groups=LABELS["many"])
    np.testing.assert_array_equal(tenfold.softmax(x, 0, groups=LABELS["many"], out=x), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: tenfold.cumsum(x, 0, groups=[0, 1, 0]), ValueError, "labels have shape"),
        (lambda x: tenfold.softmax(x, None, groups=[0, 1]), ValueError, "one axis"),
        (lambda x: tenfold.softmax(x, fill_value=0), TypeError, "needs groups="),
        (lambda x: tenfold.cumsum(x, 0, groups="key"), TypeError, "no columns"),
        (lambda x: tenfold.cumsum(x, 0, groups=da.zeros(2, dtype=int)), TypeError, "compute"),
        (lambda x: tenfold.cumsum(x, 0, int, groups=[0, -1]), TypeError, "fill_value"),
        (
            lambda x: tenfold.cumulative("sum", x, groups=[0, 1], include_initial=True),
            ValueError,
            "or include_initial",
        ),
        (
            lambda x: tenfold.moving("sum", x, 2, by=[1, 0], groups=[0, 0]),
            ValueError,
            "one in a group is under",
        ),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((2, 2), int))


@pytest.mark.parametrize(
    "labels",
    [
        (np.array([0, -1, 0, 1]), np.array([7, 7, 7, 7])),
        np.ma.array([0, 0, 0, 1], mask=[0, 1, 0, 0]),
        np.ma.array(["a", "a", "a", "b"], mask=[0, 1, 0, 0]),
        pd.cut([1, 9, 1, 3], [0, 2, 4]),
        pd.PeriodIndex(["2020-01", None, "2020-01", "2020-02"], freq="M"),
        pd.MultiIndex.from_arrays([["a", None, "a", "a"], [1, 1, 1, 2]]),
        pd.DataFrame({"p": ["a", None, "a", "a"], "q": [1, 1, 1, 2]}),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_labels_of_any_kind_serve_a_plain_array(labels):
    found = tenfold.cumsum(np.array([1, 2, 4, 8]), groups=labels, fill_value=-1)
    np.testing.assert_array_equal(found, [1, -1, 5, 8], strict=True)
