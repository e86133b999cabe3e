"""Windows and blocks along several axes, against the plain reduction of each of their sets."""

import math
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

import tenfold

OPS = ["nansum", "nanmean", "nanmax", "nanargmin", "nanvar", "nanlast", "count", "nanskew"]


def in_some_layout(x, rng):
    order = rng.permutation(x.ndim)
    steps = tuple(slice(None, None, step) for step in rng.choice([1, 1, -1, 2], x.ndim))
    room = np.zeros([2 * x.shape[axis] for axis in order], x.dtype)[steps]
    own = room[tuple(slice(x.shape[axis]) for axis in order)].transpose(np.argsort(order))
    own[...] = x
    return own


def random_case(seed):
    rng = np.random.default_rng(seed)
    rank = rng.integers(2, 5)
    shape = rng.choice([1, 2, 3, 7, 12], rank)
    shape[rng.integers(rank)] = rng.choice([9, 45, 700 if rank < 4 else 70])
    axes = tuple(rng.permutation(rank)[: rng.integers(2, rank + 1)].tolist())
    sizes = tuple(rng.choice([1, 2, 3, 5, 40 if len(axes) == 2 else 4], len(axes)).tolist())
    x = np.where(rng.random(shape) < 0.1, np.nan, rng.permutation(shape.prod()).reshape(shape))
    return in_some_layout(x.astype(rng.choice(["f4", "f8"])), rng), sizes, axes, rng


def of_each_set(op, x, axes, sets_of):
    """`sets_of` lays each set along one more axis, with NaN for the places that it lacks."""
    extents = [n if axis in axes else 1 for axis, n in enumerate(x.shape)]
    places = np.broadcast_to(np.arange(math.prod(extents)).reshape(extents), x.shape)
    sets = sets_of(x)
    is_empty = np.isnan(sets).all(-1, keepdims=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        found = getattr(tenfold, op)(np.where(is_empty, 0, sets), -1, keepdims=True)
    if "arg" in op:
        found = np.take_along_axis(sets_of(places), found, -1)
    return np.where(is_empty, -7, found)[..., 0]


def windows_of(values, axes, sizes, pads):
    widths = [dict(zip(axes, pads, strict=True)).get(axis, (0, 0)) for axis in range(values.ndim)]
    padded = np.pad(values.astype(float), widths, constant_values=np.nan)
    in_order = [size for _, size in sorted(zip(axes, sizes, strict=True))]
    windows = sliding_window_view(padded, in_order, sorted(axes))
    return windows.reshape(*windows.shape[: values.ndim], -1)


@pytest.mark.parametrize("seed", range(60))
def test_each_box_gives_what_its_elements_give_alone(seed):
    x, sizes, axes, rng = random_case(seed)
    center = bool(rng.integers(2))
    pads = [(size - 1 - (size - 1) // 2 * center, (size - 1) // 2 * center) for size in sizes]
    for op in rng.choice(OPS, 3, replace=False).tolist():
        expected = of_each_set(op, x, axes, lambda own: windows_of(own, axes, sizes, pads))
        options = {"min_count": 1, "center": center, "fill_value": -7}
        found = tenfold.moving(op, x, sizes, axes, **options)
        np.testing.assert_allclose(found, expected, 1e-6, 1e-6)
    chunked = da.from_array(x, [max(n // 3, 1) if n > 3 else n for n in x.shape])
    lazy = tenfold.moving(op, chunked, sizes, axes, **options)
    np.testing.assert_allclose(lazy.compute(scheduler="sync"), found, 1e-6, 1e-6, strict=True)


@pytest.mark.parametrize("seed", range(60))
def test_each_block_gives_what_its_elements_give_alone(seed):
    x, sizes, axes, rng = random_case(seed)
    boundary = str(rng.choice(["trim", "pad"]))

    def sets_of(values):
        windows = windows_of(values, axes, sizes, [(0, size - 1) for size in sizes])
        for axis, size in zip(axes, sizes, strict=True):
            end = x.shape[axis] - (size - 1) * (boundary == "trim")
            windows = windows.take(np.arange(0, end, size), axis)
        return windows

    for op in rng.choice([*OPS, "nanmedian"], 3, replace=False).tolist():
        expected = of_each_set(op, x, axes, sets_of)
        found = tenfold.blocks(op, x, sizes, axes, boundary=boundary, fill_value=-7)
        np.testing.assert_allclose(found, expected, 1e-6, 1e-6)
        unfilled = tenfold.blocks(op, x, sizes, axes, boundary=boundary)
        np.testing.assert_allclose(np.where(expected == -7, -7, unfilled), expected, 1e-6, 1e-6)
    chunked = da.from_array(x, [max(n // 3, 1) if n > 3 else n for n in x.shape])
    lazy = tenfold.blocks(op, chunked, sizes, axes, boundary=boundary, fill_value=-7)
    assert lazy.shape == found.shape
    np.testing.assert_allclose(lazy.compute(scheduler="sync"), found, 1e-6, 1e-6, strict=True)


@pytest.mark.parametrize("intruder", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("op", ["mean", "std", "max"])
def test_an_intruder_touches_only_the_boxes_that_hold_it(op, intruder):
    x = np.random.default_rng(0).normal(1e9, 1, (90, 600))
    expected = tenfold.moving(op, x, (5, 7))
    x[40, 300] = intruder
    found = tenfold.moving(op, x, (5, 7))
    holds = np.zeros(x.shape, bool)
    holds[40:45, 300:307] = True
    assert not (abs(found[holds]) < 1e100).any()
    np.testing.assert_array_equal(found[~holds], expected[~holds])


def test_a_box_is_rounded_once():
    x = np.array([[2.0**24, 1], [1, 0]], "f4")
    assert tenfold.moving("sum", x, (2, 2))[1, 1] == 2**24 + 2
    assert (tenfold.moving("mean", np.full((40, 40), 0.1), (7, 3), min_count=1) == 0.1).all()


def test_the_sum_of_a_block_is_exact():
    x = np.tile([[1e16, 1], [1, -1e16]], (3, 4))
    assert (tenfold.blocks("sum", x, (2, 2)) == 2).all()
    assert (tenfold.blocks("sum", x, (2, 2), min_count=4) == 2).all()


def test_an_integer_sum_that_does_not_fit_is_an_error():
    x = np.zeros((20, 20), int)
    x[5, 5] = x[7, 7] = 2**62
    assert tenfold.moving("sum", x, (2, 9), fill_value=0).max() == 2**62
    for call in (tenfold.moving, tenfold.blocks):
        with pytest.raises(OverflowError):
            call("sum", x, (4, 4), fill_value=0)


def test_labelled_blocks_and_boxes_are_xarrays():
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-01-01", periods=7)
    coords = {"time": times, "x": np.arange(8), "depth": (("time", "x"), rng.random((7, 8)))}
    cube = xr.DataArray(rng.random((7, 8, 3)), coords, ("time", "x", "band"), "v", {"unit": "K"})
    data = xr.Dataset({"cube": cube, "row": cube[0, :, 0].reset_coords(drop=True), "one": 1})
    for own in (cube, data, cube.chunk(x=3)):
        for boundary in ("trim", "pad"):
            found = tenfold.blocks("nanmean", own, {"x": 4, "time": 2}, boundary=boundary)
            xr.testing.assert_allclose(found, own.coarsen(time=2, x=4, boundary=boundary).mean())
        found = tenfold.moving("nanmax", own, (3, 2), dim=("x", "time"), min_count=2)
        xr.testing.assert_allclose(found, own.rolling(time=2, x=3, min_periods=2).max())


def test_a_block_of_a_table_has_the_label_of_its_start():
    frame = pd.DataFrame({"a": [1, 2, 3, 4, 5], "b": [0.5] * 5}, list("vwxyz"))
    expected = pd.DataFrame({"a": [3, 7, 5], "b": [1, 1, 0.5]}, list("vxz"))
    pd.testing.assert_frame_equal(tenfold.blocks("sum", frame, 2, boundary="pad"), expected)


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (1, 1)])
def test_axes_shorter_than_the_sets(shape):
    x = np.ones(shape)
    np.testing.assert_array_equal(tenfold.moving("sum", x, (9, 2**40), min_count=1), x)
    assert tenfold.blocks("argmax", x, (2, 2), boundary="trim").shape == tuple(
        n // 2 for n in shape
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: tenfold.blocks("sum", x, (2, 4)), "blocks of 4 do not divide the 6 places of"),
        (lambda x: tenfold.blocks("sum", x, (2, 0)), "each must be at least 1"),
        (lambda x: tenfold.blocks("sum", x, (2, 2), 0), r"the sizes \(2, 2\), but the axes"),
        (lambda x: tenfold.blocks("sum", x, 2, boundary="wrap"), "boundary is 'wrap'"),
        (lambda x: tenfold.moving("median", x, (2, 2)), "does not work over boxes"),
        (lambda x: tenfold.moving("sum", x, (2, 2), min_count=5), "from 0 to the window, 4"),
        (lambda x: tenfold.moving("sum", x, (2**40, 2**40)), "too many places"),
        (lambda x: tenfold.moving("sum", x, (2, 2), groups=[0] * 4), "not with a box"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        call(np.ones((4, 6)))


@pytest.mark.parametrize("center", [(True, False), (False, False), {"x": False}])
def test_a_box_is_centred_along_all_its_axes_or_none(center):
    with pytest.raises(TypeError, match="one bool for all the axes"):
        tenfold.moving("sum", np.ones((3, 3)), (2, 2), center=center)
