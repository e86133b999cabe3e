import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import tenfold

BIG = 2**53 + 1
INDEX = pd.Index(list("abcd"), name="row")
MIXED = pd.DataFrame(
    {"flag": [True, False, True, True], "size": np.float32([1, 2, np.nan, 6]), "n": [1, 2, 3, 4]},
    INDEX,
)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_nullable_integers_stay_exact(dtype):
    s = pd.Series([BIG, None, 2, -1], INDEX, dtype, "s")
    assert (tenfold.nansum(s), tenfold.nanmax(s), tenfold.count(s)) == (BIG + 1, BIG, 3)
    assert tenfold.nanvar(s[:3] - pd.Series([0, 0, -BIG], INDEX[:3])) == 1
    assert (tenfold.argmin(s), tenfold.nanargmin(s), tenfold.all(s)) == (1, 3, True)
    assert tenfold.sum(s) is tenfold.sum(s, dim="row") is pd.NA
    assert tenfold.sum(s, where=s > 0) == BIG + 2
    assert_series_equal(tenfold.nancumsum(s, dim="index"), s.fillna(0).cumsum())
    assert tenfold.cumsum(s, dim="index").tolist() == [BIG, pd.NA, pd.NA, pd.NA]
    assert tenfold.moving("nanmax", s, 2, dim="index", min_count=1).tolist() == [BIG, BIG, 2, 2]
    assert tenfold.top_k(s, 1, mode="smallest", dim="index").values.tolist() == [-1]
    frame = pd.DataFrame({"s": s, "x": [0.5, 1, 2, 3]})
    assert tenfold.nanmax(frame, 0).tolist() == [BIG, 3]
    assert tenfold.nanmax(frame, dim="index").to_dict() == {"s": BIG, "x": 3}
    assert_series_equal(
        tenfold.nansum(frame[["s", "s"]], dim="columns"), (2 * s).fillna(0).rename(None)
    )
    assert_frame_equal(
        tenfold.nancumsum(frame, dim="index"), frame.fillna(0).cumsum(), check_dtype=True
    )


@pytest.mark.parametrize("op", ["sum", "mean", "var", "max", "median"])
@pytest.mark.parametrize("convert", [None, "numpy_nullable", "pyarrow"])
def test_columns_of_different_dtypes(op, convert):
    frame = MIXED if convert is None else MIXED.convert_dtypes(dtype_backend=convert)
    function = getattr(tenfold, f"nan{op}")
    for axis, dim in enumerate(["row", "columns"]):
        expected = getattr(np, f"nan{op}")(MIXED.astype(float).to_numpy(), axis)
        np.testing.assert_allclose(function(frame, axis), expected, 1e-6)
        found = function(frame, dim=dim)
        assert found.index.equals(frame.axes[1 - axis])
        np.testing.assert_allclose(found.astype(float), expected, 1e-6)
    assert function(frame, dim=...) == function(frame)


def test_results_with_two_axes():
    numbers = MIXED[["size", "n"]]
    found = tenfold.nanquantile(numbers, [0.25, 0.5], dim="index")
    assert_frame_equal(found, numbers.quantile([0.25, 0.5]).astype(float), check_names=False)
    keys = pd.Series(["y", "x", "y", None], INDEX, name="key")
    assert_frame_equal(
        tenfold.grouped("nansum", MIXED, keys, dim="index"),
        MIXED.groupby(keys).sum(),
        check_dtype=False,
    )
    found = tenfold.moving("mean", numbers.astype(float), 2, dim="index")
    assert_frame_equal(found, numbers.rolling(2).mean())
    weights = pd.Series([1, 1, 1, 5], INDEX)
    assert tenfold.nanaverage(MIXED, weights=weights, dim="index").tolist() == pytest.approx(
        [7 / 8, 33 / 7, 26 / 8]
    )


@pytest.mark.parametrize("arrow", [False, True])
def test_times(arrow):
    times = pd.Series(pd.to_datetime(["2020-01-01", None, "2020-01-03"]).tz_localize("Asia/Tokyo"))
    times = times.convert_dtypes(dtype_backend="pyarrow") if arrow else times
    assert tenfold.nanmean(times, dim="index") == pd.Timestamp("2020-01-02", tz="Asia/Tokyo")
    frame = pd.DataFrame({"zoned": times, "naive": times.dt.tz_localize(None), "n": [1, 2, 3]})
    assert tenfold.nanmax(frame, dim="index").tolist() == [times[2], pd.Timestamp("2020-01-03"), 3]


def test_a_missing_bool_decides_nothing():
    frame = pd.DataFrame({"no": [False, None], "yes": [True, None]}, dtype="boolean")
    assert tenfold.any(frame, dim="index").tolist() == [pd.NA, True]
    assert tenfold.all(frame, dim="index").tolist() == [False, pd.NA]


def test_groups_by_a_column():
    frame = pd.DataFrame({"station": [10**12, -5, -5], "rain": [1.0, 2, 4]})
    assert_frame_equal(
        tenfold.grouped("sum", frame, "station", dim="index"), frame.groupby("station").sum()
    )


def test_axis_gives_what_dim_gives():
    frame = pd.DataFrame({"a": np.float32([0.1, 0.2]), "b": [BIG, 2]}, ["p", "q"])
    assert_series_equal(tenfold.max(frame, 0), tenfold.max(frame, dim="index"))
    assert tenfold.max(frame, 0)["b"] == BIG
    assert_frame_equal(tenfold.cumsum(frame), frame.cumsum())
    assert_frame_equal(
        tenfold.moving("mean", frame[["a"]], 2), frame[["a"]].rolling(2).mean().astype("f4")
    )
    assert tenfold.min(frame, 0, out=np.zeros(2))[1] == 2
    for axis in (1, None):
        with pytest.raises(OverflowError, match="column 'b'"):
            tenfold.max(frame, axis)
    assert tenfold.count(frame, 1).tolist() == [2, 2]


def test_errors_name_their_cause():
    with pytest.raises(TypeError, match="column 'name'"):
        tenfold.sum(MIXED.assign(name=list("wxyz")), dim="index")
    with pytest.raises(TypeError, match="codes"):
        tenfold.max(pd.Series(pd.Categorical([3, 1], [3, 1], ordered=True)), dim="index")
    with pytest.raises(ValueError, match="only 'row', 'index', 'columns'"):
        tenfold.sum(MIXED, dim="time")
