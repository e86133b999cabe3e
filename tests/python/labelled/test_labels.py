"""Operands from xarray and pandas are matched by their labels."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import tenfold

VALUES = np.random.default_rng(0).random((3, 3, 3))
X = xr.DataArray(VALUES, {"lat": [10, 20, 30], "lon": [1, 2, 3]}, ("time", "lat", "lon"))
BY_LAT = xr.DataArray([1.0, 5, 2], {"lat": [10, 20, 30]}, "lat")
SWAPPED = X.isel(time=0, drop=True).transpose("lon", "lat")
OPERANDS = [BY_LAT, BY_LAT.variable, SWAPPED, X.transpose("lon", "time", "lat") ** 2]
FRAME = pd.DataFrame(VALUES[0], list("abc"), list("xyz"))

CALLS = {
    "mask": lambda x, y: tenfold.sum(x, 1, where=y > y.mean()),
    "weights": lambda x, y: tenfold.average(x, (1, 0), y),
    "vecdot": lambda x, y: tenfold.vecdot(x, y, 1),
    "distance": lambda x, y: tenfold.squared_distance(x, y),
    "distance from": lambda x, y: tenfold.squared_distance(y, x, None),
    "weight": lambda x, y: tenfold.rms_norm(x, weight=y),
    "bias": lambda x, y: tenfold.layer_norm(x, bias=y),
    "update": lambda x, y: tenfold.Accumulator("sum").update(x, where=y > y.mean()).result(),
}


def spread(operand):
    return xr.DataArray(operand).broadcast_like(X).transpose(*X.dims).to_numpy()


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("chunked", [False, True])
def test_dimensions_are_matched_by_name(call, chunked):
    for operand in OPERANDS:
        x, y = (X.chunk(2), operand.chunk(1)) if chunked else (X, operand)
        assert_allclose(call(x, y), call(VALUES, spread(operand)), 1e-13)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("operand", "message"),
    [
        (BY_LAT[::-1], "along 'lat' differ"),
        (BY_LAT[:1].drop_vars("lat"), "along 'lat' differ"),
        (BY_LAT.rename(lat="height"), "'height', which is not among"),
    ],
)
def test_labels_that_differ_are_refused(call, operand, message):
    with pytest.raises(ValueError, match=message):
        call(X, operand)


def test_vecdot_counts_its_axis_in_the_first_operand():
    assert_allclose(tenfold.vecdot(BY_LAT, X), (X * BY_LAT).sum("lat"))
    with pytest.raises(ValueError, match="no axis with the labels"):
        tenfold.vecdot(X, BY_LAT)


@pytest.mark.parametrize("chunked", [False, True])
def test_names_that_xarrays_reduce_drops_are_not_guessed(chunked):
    x = X.chunk(2) if chunked else X
    with pytest.raises(ValueError, match="the input has no names"):
        x.reduce(tenfold.sum, dim="time", where=BY_LAT > 1)
    uneven = x[:1, :2]
    got = uneven.reduce(tenfold.sum, dim="time", where=uneven[0] > 0.5)
    assert isinstance(got.data, da.Array) == chunked
    assert_allclose(got, uneven.where(uneven[0] > 0.5).sum("time"))


def test_weights_along_one_axis_need_no_names():
    got = X.reduce(tenfold.average, dim="lat", weights=BY_LAT)
    assert_allclose(got, X.weighted(BY_LAT).mean("lat"))


def test_a_plain_operand_is_matched_by_position():
    mask = np.array([True, False, False])
    assert tenfold.sum(X, where=mask) == tenfold.sum(VALUES, where=mask)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_pandas_labels_choose_the_axis(call):
    assert_allclose(call(FRAME, FRAME**2), call(VALUES[0], VALUES[0] ** 2))
    row = FRAME.loc["b"]
    assert_allclose(call(FRAME, row), call(VALUES[0], np.tile(row, (3, 1))))
    with pytest.raises(ValueError, match="differ"):
        call(FRAME, FRAME[["y", "x", "z"]])


def test_a_series_lies_along_the_axis_with_its_labels():
    column = FRAME["x"]
    mask = column > column.min()
    assert_allclose(tenfold.sum(FRAME, 0, where=mask), FRAME[mask].sum())
    assert_allclose(tenfold.sum(FRAME, 0, where=FRAME.T > 0.5), FRAME[FRAME > 0.5].sum())
    assert_allclose(tenfold.vecdot(column, FRAME), column @ FRAME)
    assert_allclose(tenfold.average(X, 1, BY_LAT.to_series()), X.weighted(BY_LAT).mean("lat"))
    with pytest.raises(ValueError, match="differ"):
        tenfold.average(column, weights=column[::-1])
    square = pd.DataFrame(VALUES[0])
    for axis in (0, 1):
        expected = np.average(VALUES[0], axis, square[0].to_numpy())
        assert_allclose(tenfold.average(square, axis, square[0]), expected)


@pytest.mark.parametrize(
    ("first", "fitting", "unfit", "message"),
    [
        (X, X[:2], X.transpose("time", "lon", "lat"), "transpose or rename"),
        (X, X.drop_vars("lon"), X[:, ::-1], "differ along axis 1"),
        (FRAME, FRAME.set_axis([4, 5, 6]), FRAME[["z", "y", "x"]], "differ along axis 1"),
    ],
)
def test_an_accumulators_chunks_must_agree_in_their_labels(first, fitting, unfit, message):
    total = tenfold.Accumulator("sum").update(first).update(fitting)
    with pytest.raises(ValueError, match=message):
        total.update(unfit)
    with pytest.raises(ValueError, match=message):
        total.merge(tenfold.Accumulator("sum").update(unfit))
    assert_allclose(total.result(), np.concatenate([first, fitting]).sum(0))


def test_boxes_may_have_their_own_coordinates():
    total = tenfold.Accumulator("sum", 0, (3, 4, 3))
    for start in (0, 2):
        total.update(X[:, :2].assign_coords(lat=[start, start + 1]), (0, start, 0))
    assert_allclose(total.result(), np.tile(VALUES[:, :2].sum(0), (2, 1)))
