"""`accelerate` against the libraries to which xarray hands its work."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import tenfold

with warnings.catch_warnings():
    # flox makes a NaT with no unit, which NumPy deprecates.
    warnings.simplefilter("ignore", DeprecationWarning)
    import flox.xarray

VALUES = np.random.default_rng(1).integers(1, 5, (6, 4, 3)).astype(np.float32)
VALUES[0, 1] = np.nan
X = xr.DataArray(VALUES, {"t": np.arange(6), "k": ("t", [0, 0, 2, 2, 1, 2])}, ("t", "a", "b"), "x")
BINS = X.groupby_bins("t", [-1, 1, 1.5, 9])


def assert_unchanged(call):
    """Gives the names of the calls that were taken."""
    with tenfold.accelerate(threshold=0) as report:
        found = call()
    expected = call()
    assert (found.dtype, report.unhooked) == (expected.dtype, {})
    xr.testing.assert_allclose(found, expected)
    assert found.data.strides == expected.data.strides
    return report.taken


@pytest.mark.parametrize("use_numbagg", [False, True])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("xarray.median", lambda: X.median("t")),
        ("xarray.quantile", lambda: X.quantile([0.2, 0.7], "t")),
        ("xarray.quantile", lambda: X.T.quantile([0.2, 0.7], "t", method="lower")),
        ("xarray.argmax", lambda: X.T.argmax("t")),
        ("xarray.groupby", lambda: X.groupby("k").mean()),
        ("xarray.groupby", lambda: BINS.prod()),
    ],
)
def test_dtype_and_layout_are_the_back_ends(name, call, use_numbagg):
    with xr.set_options(use_numbagg=use_numbagg, use_bottleneck=False):
        assert name in assert_unchanged(call)


@pytest.mark.parametrize("op", ["sum", "prod"])
@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("min_count", [None, 1])
def test_an_empty_bin(op, skipna, min_count):
    assert_unchanged(lambda: getattr(BINS, op)(skipna=skipna, min_count=min_count))


def test_bottleneck_keeps_its_rolling_variance():
    with xr.set_options(use_numbagg=False, use_bottleneck=True):
        assert_unchanged(lambda: X.rolling(t=3, min_periods=1).var(ddof=1))


def test_xarray_obeys_errstate():
    x = xr.DataArray(np.full(4, 3e38, np.float32))
    with tenfold.accelerate(threshold=0), np.errstate(over="raise"):  # noqa: SIM117
        with pytest.raises(FloatingPointError):
            x.sum()


@pytest.mark.parametrize("groups", [None, np.arange(5), pd.RangeIndex(2), pd.RangeIndex(5)])
def test_flox_can_be_called_directly(groups):
    options = {"func": "sum", "engine": "numpy", "expected_groups": groups}
    assert_unchanged(lambda: flox.xarray.xarray_reduce(X, "k", **options))
    taken = assert_unchanged(
        lambda: xr.DataArray(flox.groupby_reduce(VALUES.T, X.k.data, **options)[0])
    )
    assert "xarray.groupby" not in taken


@pytest.mark.parametrize("use_numbagg", [False, True])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("coarsen", lambda: X.coarsen(t=2, a=2).mean()),
        ("coarsen", lambda: X.coarsen(b=2, t=4, boundary="pad").std()),
        ("coarsen", lambda: X.coarsen(t=4, boundary="trim").median(keep_attrs=False)),
        ("coarsen", lambda: X.to_dataset().coarsen(a=4).sum(min_count=4).x),
        ("rolling", lambda: X.rolling(t=3, a=2).mean()),
        ("rolling", lambda: X.rolling(b=2, t=4, center=True, min_periods=2).var(ddof=1)),
        ("rolling_exp.mean", lambda: X.rolling_exp(t=3).mean()),
        ("rolling_exp.sum", lambda: X.to_dataset().rolling_exp(a=2, window_type="com").sum().x),
        ("rolling_exp.std", lambda: X.rolling_exp(t=0.3, window_type="alpha").std()),
        ("rolling_exp.cov", lambda: X.rolling_exp(t=5).cov(X.t * 1.5)),
    ],
)
def test_blocks_boxes_and_decays_are_xarrays(name, call, use_numbagg):
    with xr.set_options(use_numbagg=use_numbagg), warnings.catch_warnings():
        with tenfold.accelerate(threshold=0) as report:
            found = call()
        # NumPy warns of the sets with too few elements.
        warnings.simplefilter("ignore", RuntimeWarning)
        expected = call()
    assert (report.taken[f"xarray.{name}"], found.dtype) == (1, expected.dtype)
    xr.testing.assert_allclose(found, expected, atol=1e-5)
    xr.testing.assert_identical(found.copy(data=expected.data), expected)
