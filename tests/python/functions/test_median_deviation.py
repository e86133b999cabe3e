"""The median absolute deviation, against exact arithmetic, on each route of selection."""

import statistics
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import tenfold

DTYPES = ["f8", "f4", "f2", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
DTYPES += ["i1", "u2", "i4", "u4", "i8", "u8", bool]


def data_of(dtype, shape):
    generator, dtype = np.random.default_rng(5), np.dtype(dtype)
    if dtype.kind in "iu":
        x = generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
        x[generator.random(shape) < 0.2] = np.iinfo(dtype).max
        return x
    return (
        (generator.normal(size=shape).round(3) * 3 + (dtype == "f8") * 1e12).astype(dtype)
        if dtype.kind != "b"
        else generator.random(shape) < 0.5
    )


def check(found, values):
    """Each distance is rounded to a float of 4 bytes or, for a float64, of 8."""
    is_real = values.dtype.kind in "fV"
    # Every value here is a whole multiple of this, which keeps the arithmetic in integers.
    unit = 2**40 if is_real else 1
    own = [2 * int(each * unit) for each in (values.astype(float) if is_real else values).tolist()]
    centre = (statistics.median_low(own) + statistics.median_high(own)) // 2
    distances = [abs(each - centre) for each in own]
    right = Fraction(statistics.median_low(distances) + statistics.median_high(distances), 4 * unit)
    assert abs(Fraction(float(found)) - right) <= right / 2 ** (
        23 if is_real and values.itemsize < 8 else 51
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 3), (2, 40), (15, 70), (100, 33), (3000, 3), (70_001, 2)])
def test_over_axes(dtype, shape):
    x = data_of(dtype, shape)
    kept = np.random.default_rng(6).random(shape) < 0.7
    kept[0] = True
    for where in (True, kept):
        values = x[:, -1] if where is True else x[kept[:, -1], -1]
        check(tenfold.median_abs_deviation(x, 0, where=where, dtype=float)[-1], values)
        rows = np.ascontiguousarray(x.T)
        check(
            tenfold.median_abs_deviation(rows, 1, where=np.transpose(where), dtype=float)[-1],
            values,
        )


@pytest.mark.parametrize("dtype", ["f4", "f2", "i8"])
def test_groups_and_long_segments(dtype):
    x = data_of(dtype, (40_100,))
    short, long = tenfold.segmented("median_abs_deviation", x, [0, 100, 40_100], dtype=float)
    check(short, x[:100])
    check(long, x[100:])
    check(
        tenfold.grouped("median_abs_deviation", x, np.arange(len(x)) % 3, dtype=float)[1], x[1::3]
    )


def test_a_long_set_that_defeats_its_sample():
    """Few distinct values make the bands overflow, so the digits of the gaps are counted."""
    x = np.tile(np.float16([0.001, 7, 7.5, 300, np.nan, -2]), 200_000)
    check(tenfold.nanmedian_abs_deviation(x, dtype=float), x[x == x])
    columns = np.random.default_rng(7).normal(size=(12_000, 64)).astype("f2")
    check(tenfold.median_abs_deviation(columns, 0, dtype=float)[5], columns[:, 5])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_ends_of_the_range(dtype):
    top = np.finfo(dtype).max
    for values, right in [
        ([-top, top], top),
        ([-top, -top, top], 0),
        ([1, 2, 4, np.inf, -np.inf], 2),
        ([-np.inf, 1, np.inf], np.inf),
        ([1, np.inf, np.inf], np.nan),
        ([1, 2, np.nan], np.nan),
    ]:
        np.testing.assert_equal(tenfold.median_abs_deviation(np.array(values, dtype)), right)


def test_scale():
    x = [1, 2, 4, 8, 1000]
    assert tenfold.median_abs_deviation(x, scale=2) == 1.5
    normal = 3 / statistics.NormalDist().inv_cdf(0.75)
    assert tenfold.median_abs_deviation(x, scale="normal") == pytest.approx(normal, 1e-15)
    assert tenfold.segmented("median_abs_deviation", x, [0, 5], scale=3) == [1]
    for bad, error in ((0, ValueError), (np.nan, ValueError), ("wide", TypeError)):
        with pytest.raises(error, match="scale"):
            tenfold.median_abs_deviation(x, scale=bad)


def test_a_long_segment_of_dates_passes_over_nat():
    x = np.arange(40_001).astype("M8[s]")
    x[:20_000] = "NaT"
    assert tenfold.segmented("nanmedian", x, [0, len(x)])[0] == x[30_000]
    assert np.isnat(tenfold.segmented("median", x, [0, len(x)])[0])
