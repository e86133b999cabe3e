"""`dim=` on xarray's objects, against xarray's own reductions."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.testing import assert_allclose, assert_identical

import tenfold

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(8, 3, 3))
VALUES[::3, 1, 2] = np.nan
COORDS = {
    "time": pd.date_range("2001-01-01", periods=8, freq="20D"),
    "lat": [10, 20, 30],
    "height": 2,
}
X = xr.DataArray(VALUES, COORDS, ("time", "lat", "lon"), "heat", {"units": "K"})
WEIGHTS = xr.DataArray([1.0, 2, 4], {"lat": X.lat.values}, "lat")


@pytest.fixture(params=["eager", "lazy"])
def x(request):
    with (
        dask.config.set(scheduler="synchronous"),
        xr.set_options(use_flox=False, use_numbagg=False),
    ):
        yield X if request.param == "eager" else X.chunk(time=3, lon=2)


def assert_same(found, expected, like):
    assert (found.chunks is None) == (like.chunks is None)
    assert (found.name, found.attrs, found.dims) == (X.name, X.attrs, expected.dims)
    assert_allclose(found.compute(), expected)


@pytest.mark.parametrize("op", ["sum", "mean", "std", "min", "prod", "median"])
@pytest.mark.parametrize("dim", ["time", ["lon", "time"], ...])
def test_reductions(x, op, dim):
    assert_same(getattr(tenfold, op)(x, dim=dim), getattr(X, op)(dim, skipna=False), x)
    assert_same(getattr(tenfold, f"nan{op}")(x, dim=dim), getattr(X, op)(dim), x)


def test_other_families(x):
    assert_same(tenfold.nanargmax(x, dim="time"), X.argmax("time"), x)
    assert_same(tenfold.nanmean(x, dim="lat", keepdims=True), X.mean("lat", keepdims=True), x)
    assert_same(
        tenfold.nanquantile(x, [0.1, 0.9], dim="time"),
        X.quantile([0.1, 0.9], "time").assign_coords(height=2),
        x,
    )
    assert tenfold.nanpercentile(x, 50, dim="time").percentile == 50
    assert_same(tenfold.min_max(x, dim="lat")[1], X.max("lat", skipna=False), x)
    assert_same(tenfold.summarize(x, ["count", "nanmedian"], dim="lat")["count"], X.count("lat"), x)
    assert_same(tenfold.softmax(x, dim="lat"), np.exp(X) / np.exp(X).sum("lat", skipna=False), x)
    best = tenfold.top_k(x, 2, dim="time").values
    assert_same(best.isel(time=0), X.max("time"), x)
    assert tenfold.mean(x.variable, dim="lon").dims == ("time", "lat")


def test_operands_align_by_name(x):
    mask = (X.isel(time=1, drop=True) > 0).T
    assert_same(tenfold.nansum(x, dim="time", where=mask), X.where(mask).sum("time"), x)
    assert_same(tenfold.nanmax(x, dim=..., where=mask), X.where(mask).max(), x)
    mean, total = tenfold.nanaverage(x, weights=WEIGHTS, returned=True, dim=["lon", "lat"])
    assert_same(mean, X.weighted(WEIGHTS).mean(["lat", "lon"]), x)
    assert_same(total, X.weighted(WEIGHTS).sum_of_weights(["lat", "lon"]), x)
    assert_same(tenfold.vecdot(x, WEIGHTS, dim="lat"), xr.dot(X, WEIGHTS, dim="lat"), x)
    regions = xr.DataArray(np.eye(3, dtype=bool)[:2], {"region": ["a", "b"]}, ("region", "lon"))
    assert_same(tenfold.nansum(x, dim="lon", where=regions), X.where(regions).sum("lon"), x)
    assert tenfold.sum(X, dim="time", where=mask.chunk()).chunks is not None
    with pytest.raises(ValueError, match="align the two first"):
        tenfold.average(x, weights=WEIGHTS[::-1], dim="lat")


def test_domains(x):
    assert_same(tenfold.nancumsum(x, dim="time"), X.cumsum("time").assign_coords(X.coords), x)
    found = tenfold.moving("nanmean", x, 4, dim="time", center=True, min_count=1)
    assert_same(found, X.rolling(time=4, center=True, min_periods=1).mean(), x)
    assert_same(
        tenfold.grouped("nanstd", x, "time.season", dim="time"), X.groupby("time.season").std(), x
    )
    months = tenfold.grouped("nansum", x, X.time.dt.month, dim="time")
    assert_same(months.sel(month=slice(1, None)), X.groupby("time.month").sum(), x)
    assert tenfold.grouped("count", x, "time.year", dim=["time", "lat"]).year.values.tolist() == [
        2001
    ]
    zones = xr.DataArray(
        [[1.5, 1.5, np.nan], [2.5, 1.5, 2.5], [2.5] * 3], dims=("lon", "lat"), name="zone"
    )
    found = tenfold.grouped("nanmax", x, zones, dim=["lat", "lon"])
    assert_same(
        found,
        xr.concat(
            [X.where(zones == z).max(["lat", "lon"]) for z in (1.5, 2.5)],
            pd.Index([1.5, 2.5], name="zone"),
        ).T,
        x,
    )
    found = tenfold.segmented("count", x, [0, 3, 8], dim="time")
    assert (found.dims, "time" in found.coords) == (X.dims, False)


def test_datasets():
    data = xr.Dataset(
        {
            "heat": X,
            "area": WEIGHTS,
            "when": X.time + pd.Timedelta("1h"),
            "note": ("time", list("abcdefgh")),
        },
        attrs={"title": "t"},
    )
    assert_allclose(tenfold.nanmean(data, dim="time"), data.mean("time"))
    found = tenfold.nansum(data, dim=["time", "lon"])
    assert (list(found), found.attrs) == (["heat", "area"], data.attrs)
    assert_identical(found.area, data.area)
    low, high = tenfold.min_max(data[["heat", "area"]], dim="lat")
    assert (low.area, high.area) == (1, 4)
    found = tenfold.nanaverage(data[["heat", "when"]].chunk(), weights=WEIGHTS, dim="lat")
    assert_allclose(found.heat, X.weighted(WEIGHTS).mean("lat"))
    assert tenfold.grouped("count", data, "time.season", dim="time").heat.dims[0] == "season"


def test_axis_gives_what_dim_gives():
    lazy = tenfold.nanmean(X.chunk(), 0)
    assert lazy.chunks is not None
    assert lazy.identical(tenfold.nanmean(X.chunk(), dim="time"))
    assert tenfold.nansum(X.to_dataset()).heat.identical(tenfold.nansum(X, dim=...))
    out = np.zeros((8, 3))
    assert tenfold.nansum(X.chunk(), dim="lat", out=out) is out
    np.testing.assert_array_equal(out, tenfold.nansum(X.values, 1))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tenfold.sum(X, dim="depth"), ValueError, "no dimension 'depth'"),
        (lambda: tenfold.sum(X, 0, dim="lat"), ValueError, "not both"),
        (lambda: tenfold.sum(X.to_dataset(), out=np.zeros(())), TypeError, "cannot go to out"),
        (lambda: tenfold.moving("sum", X, 2), TypeError, "name one of"),
        (lambda: tenfold.cumsum(X), TypeError, "name one of"),
        (lambda: tenfold.grouped("sum", X, "depth"), ValueError, "coordinate 'depth'"),
        (lambda: tenfold.sum(VALUES, dim="lat"), TypeError, "give axis"),
        (lambda: tenfold.sum(X.to_dataset(), 0), TypeError, "name them with dim"),
        (
            lambda: tenfold.quantile(X.rename(lon="quantile"), [0.5], dim="lat"),
            ValueError,
            "rename it",
        ),
        (lambda: tenfold.top_k(X, 1, dim=["lat", "lon"]), TypeError, "one dimension"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
