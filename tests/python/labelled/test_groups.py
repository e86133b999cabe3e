"""Groups by value, against the groups of pandas and xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pandas.testing import assert_frame_equal, assert_series_equal

import tenfold
from tenfold._adapters.labelled import keys, numbering

RNG = np.random.default_rng(30)
ROWS = 6000
TIMES = pd.date_range("2024-03-09", periods=ROWS, freq="min")
FRAME = pd.DataFrame(
    {
        "side": RNG.choice([-1, 1, 10**12], ROWS),
        "shop": RNG.choice(np.array(["b", "a", None]), ROWS),
        "v": RNG.integers(0, 99, ROWS).astype(float),
        "w": RNG.integers(1, 9, ROWS),
    },
    pd.MultiIndex.from_arrays([TIMES, RNG.integers(0, 3, ROWS)], names=["time", "lane"]),
)
SERIES = pd.Series(FRAME.v.to_numpy(), TIMES, name="v")
LABELS = {
    "years": TIMES.year,
    "negative": RNG.integers(-3, 3, ROWS),
    "int8": RNG.choice(np.int8([-128, 0, 127]), ROWS),
    "uint64": RNG.choice(np.uint64([2**64 - 1, 2**64 - 3]), ROWS),
    "bools": RNG.random(ROWS) < 0.5,
    "floats": RNG.choice([0.5, np.nan, -2], ROWS),
    "zoned": TIMES.tz_localize("UTC").tz_convert("America/New_York").floor("h"),
    "with NaT": TIMES.floor("D").where(TIMES.hour > 3),
    "periods": TIMES.to_period("h"),
    "durations": (TIMES - TIMES[0]).floor("h").to_numpy(),
    "categories": pd.Categorical(RNG.choice(list("xz"), ROWS), list("zyx")),
    "intervals": pd.cut(FRAME.v.to_numpy(), [10, 50, 90]),
    "nullable": pd.array(RNG.choice([2**53 + 1, 2**53, None], ROWS), "Int64"),
    "text and NaN": ["a", np.nan, "b"] * (ROWS // 3),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_group_by_value(labels):
    expected = SERIES.groupby(labels).sum()
    assert_series_equal(tenfold.grouped("sum", SERIES, labels), expected, check_index_type=False)


@pytest.mark.parametrize("by", ["side", "lane", ["side", "shop"], ["lane", "shop", "side"]])
def test_keys_by_name(by):
    names = [by] if isinstance(by, str) else by
    frame = FRAME.drop(columns=[each for each in ("side", "shop") if each not in names])
    grouping = frame.groupby(by)
    found = tenfold.grouped(["sum", "max", "quantile"], frame, by, q=[0.25, 0.5])
    assert_frame_equal(found["sum"], grouping.sum())
    assert_frame_equal(found["max"], grouping.max())
    assert_frame_equal(found["quantile"], grouping.quantile([0.25, 0.5]), check_names=False)
    weighted = grouping.apply(lambda each: np.average(each.v, weights=each.w)).rename("v")
    assert_frame_equal(tenfold.grouped("average", frame, by, weights="w"), weighted.to_frame())


def test_keys_as_arrays():
    expected = FRAME.v.groupby([FRAME.side, FRAME.shop]).sum()
    for by in ([FRAME.side, FRAME.shop], FRAME[["side", "shop"]]):
        assert_series_equal(tenfold.grouped("sum", FRAME.v, by), expected)
    by_index = tenfold.grouped("sum", FRAME.v, FRAME.index)
    assert_series_equal(by_index, FRAME.v.groupby(["time", "lane"]).sum())
    found = tenfold.grouped("quantile", FRAME.v, FRAME.side, q=[0.5, 1.0])
    assert_series_equal(found, FRAME.v.groupby(FRAME.side).quantile([0.5, 1.0]), check_names=False)


def test_size_keeps_labels_as_numbers():
    assert tenfold.grouped("sum", pd.Series([1, 2, 4]), [2, -1, 2], size=3).tolist() == [0, 0, 5]
    with pytest.raises(ValueError, match="size goes with"):
        tenfold.grouped("sum", FRAME, "shop", size=3)


def test_min_count():
    frame = pd.DataFrame({"k": [1, 1, 2, 2, 3], "v": [1, 2, np.nan, 4, np.nan]})
    for table in (frame, frame.convert_dtypes()):
        for least in range(3):
            found = tenfold.grouped("nansum", table, "k", min_count=least)
            assert_frame_equal(found, table.groupby("k").sum(min_count=least))
    found = tenfold.segmented("max", [1, 2, 3], [0, 1, 3], min_count=2, fill_value=-1)
    assert found.tolist() == [-1, 3]
    with pytest.raises(ValueError, match="min_count is -1"):
        tenfold.grouped("sum", [1], [0], min_count=-1)


def test_a_list_of_ops_numbers_the_labels_once(monkeypatch):
    calls, original = [], keys._by_value
    monkeypatch.setattr(keys, "_by_value", lambda key: calls.append(key) or original(key))
    bars = tenfold.grouped(["first", "max", "min", "last"], SERIES, TIMES.floor("h"))
    expected = SERIES.resample("h").ohlc().set_axis(list(bars), axis=1)
    assert_frame_equal(pd.DataFrame(bars), expected, check_freq=False)
    assert len(calls) == 1


def test_lists_of_ops_in_every_domain():
    x = np.array([1.0, 5, 2, 8])
    for function, sets in [
        (tenfold.grouped, [[0, 1, 0, 1]]),
        (tenfold.segmented, [[0, 2, 4]]),
        (tenfold.moving, [2]),
        (tenfold.cumulative, []),
    ]:
        found = function(["max", "var", "min_max"], x, *sets, ddof=1)
        np.testing.assert_equal(found["var"], function("var", x, *sets, ddof=1))
        np.testing.assert_equal(found["max"], found["min_max"][1])
        with pytest.raises(TypeError, match="max or sum has no option 'ddof'"):
            function(["max", "sum"], x, *sets, ddof=1)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_dimension_for_each_key(chunked):
    days = pd.date_range("2000-11-01", periods=120)
    zone = ("x", [7, -1, 7], {"long_name": "zone"})
    a = xr.DataArray(RNG.random((120, 3)), {"time": days, "zone": zone}, ("time", "x"))
    x = a.chunk(time=25) if chunked else a
    found = tenfold.grouped("mean", x, ["time.month", "zone"])
    assert found.dims == ("month", "zone")
    assert found.zone.attrs == {"long_name": "zone"}
    for month in (1, 2, 11, 12):
        wanted = a.sel(time=a.time.dt.month == month).isel(x=[0, 2]).mean()
        np.testing.assert_allclose(found.sel(month=month, zone=7), wanted)
    years = tenfold.grouped("mean", x, x.time.dt.year, dim="time")
    xr.testing.assert_allclose(years, a.groupby("time.year").mean())


def test_a_variable_that_lacks_the_dimension_is_a_set_of_one():
    data = xr.Dataset({"t": (("time", "x"), np.ones((3, 2))), "height": ("x", [100.0, 200])})
    for op in ("std", "mean", "count"):
        function = getattr(tenfold, op)
        xr.testing.assert_equal(function(data, dim="time"), getattr(data, op)("time"))
    assert tenfold.moving("std", data, 2, dim="time").height.values.tolist() == [0, 0]


def test_indexes_of_set_xindex_are_compared():
    def indexed(values, names):
        return xr.DataArray(values, {"id": ("s", list(names))}, "s").set_xindex("id")

    assert tenfold.average(indexed([1.0, 2], "ab"), weights=indexed([0, 1], "ab")) == 2
    with pytest.raises(ValueError, match="align the two first"):
        tenfold.average(indexed([1.0, 2], "ab"), weights=indexed([0, 1], "ba"))


def test_a_mask_of_a_square_frame_goes_where_it_came_from():
    frame = pd.DataFrame(np.arange(9.0).reshape(3, 3))
    assert_series_equal(tenfold.sum(frame, 0, where=frame[0] > 2), frame[frame[0] > 2].sum())
    assert tenfold.sum(frame, 0, where=frame.iloc[0] > 0).tolist() == [0, 12, 15]
    with pytest.raises(ValueError, match="fit several axes"):
        tenfold.sum(frame, 0, where=pd.Series([True, False, True]))


def test_wide_and_tall_frames_of_several_dtypes():
    wide = pd.DataFrame(RNG.random((4, 40))).assign(n=[2**53 + 1, 0, 1, 2]).iloc[:, ::-1]
    assert tenfold.max(wide, 0).tolist() == [2**53 + 1, *wide.iloc[:, 1:].max()]
    assert_frame_equal(tenfold.cumulative("max", wide), wide.cummax())
    assert_frame_equal(
        tenfold.min_max(wide, 0, keepdims=True)[0], wide.cummin()[3:].reset_index(drop=True)
    )
    tall = pd.concat([pd.Series(np.arange(40_000.0) * k, name=k) for k in (1, 2)], axis=1)
    assert_series_equal(tenfold.sum(tall, 0), tall.sum())


def test_arrays_and_indexes_of_pandas_keep_their_integers():
    big = pd.array([2**53 + 1, None, 2], "Int64")
    for x in (big, pd.Index(big), pd.Categorical(big)):
        assert tenfold.nanmax(x) == 2**53 + 1
        assert tenfold.nancumsum(x).tolist() == [2**53 + 1, 2**53 + 1, 2**53 + 3]


@pytest.mark.parametrize("dtype", ["i1", "u8", "i8", "f4", "M8[s]"])
def test_numbering_agrees_with_sorting(dtype):
    for spread in (3, 10**9):
        for run in (1, 50):
            labels = np.repeat(RNG.integers(-spread, spread, 9000 // run), run).astype(dtype)
            numbers, values = numbering.numbered(labels)
            np.testing.assert_array_equal(values, np.unique(labels), strict=True)
            np.testing.assert_array_equal(values[numbers], labels)


def test_names_that_are_not_text():
    names = pd.MultiIndex.from_tuples([("a", "x"), ("a", "y"), ("b", "x")])
    frame = pd.DataFrame([[1, 1, 3], [1, 3, 7]], columns=names)
    for by in (("a", "x"), [("a", "x"), ("a", "y")]):
        assert_frame_equal(tenfold.grouped("sum", frame, by), frame.groupby(by).sum())
    for own in (frame, frame.set_axis([0, 1, 2], axis=1)):
        found = tenfold.grouped("average", own, own.columns[0], weights=own.columns[1])
        assert found.to_numpy().tolist() == [[6]]
    with pytest.raises(TypeError, match="the weights, 'shop', are not"):
        tenfold.grouped("average", FRAME, "side", weights="shop")


def test_a_combination_that_never_occurs_is_missing_in_xarray():
    x = xr.DataArray([1, 2], {"a": ("t", [0, 1]), "b": ("t", [0, 1])}, "t")
    np.testing.assert_array_equal(tenfold.grouped("max", x, ["a", "b"]), [[1, np.nan], [np.nan, 2]])


def test_columns_that_went_into_xarray():
    times = pd.to_datetime([2, 1], unit="s", utc=True).tz_convert("Asia/Tokyo")
    data = xr.Dataset({"n": ("t", pd.array([2**53 + 1, None], "Int64")), "when": ("t", times)})
    found = tenfold.nanmax(data)
    assert (found.n.item(), found.when.item()) == (2**53 + 1, times[0])


def test_columns_of_times_in_several_units():
    frame = pd.DataFrame({"a": np.array(["3000"], "M8[s]"), "b": np.array(["2000"], "M8[ns]")})
    assert [each.year for each in tenfold.max(frame, 0)] == [3000, 2000]
