"""Float32 sums and means are rounded once, whatever the layout."""

from fractions import Fraction

import numpy as np
import pytest

import tenfold

HARD = np.float32([1e30, 1, 2**-24, 2**-100, -1e30])
AFTER_ONE = np.nextafter(np.float32(1), np.float32(2))


def nearest_float32(value):
    near = np.float32(float(value))
    around = [np.nextafter(near, np.float32(end)) for end in (-np.inf, np.inf)]
    return min([near, *around], key=lambda x: (abs(Fraction(float(x)) - value), x.view("u4") % 2))


@pytest.mark.parametrize("length", [5, 12, 40, 3000])
def test_any_layout_and_order_gives_the_nearest_float32(length):
    generator = np.random.default_rng(length)
    x = np.float32(generator.normal(size=(20, length)) * 10 ** generator.uniform(-12, 12, length))
    x[::2] = 0
    x[::2, :5] = HARD
    totals = [sum(map(Fraction, row.tolist())) for row in x]
    for function, divisor in ((tenfold.sum, 1), (tenfold.mean, length), (tenfold.nanmean, length)):
        expected = [nearest_float32(total / divisor) for total in totals]
        for each in (x, x[:, ::-1], np.asfortranarray(x), x.astype(">f4")):
            assert function(each, 1).tolist() == expected
        assert function(generator.permuted(x, axis=1).T.copy(), 0).tolist() == expected


def test_a_sum_beside_other_statistics_or_into_a_strided_output():
    x = np.tile(HARD, (300, 1))
    summary = tenfold.summarize(x, ["sum", "argmax", "mean"], 1)
    assert (summary["sum"] == AFTER_ONE).all()
    assert (summary["mean"] == tenfold.mean(HARD)).all()
    out = np.zeros(600, ">f4")
    tenfold.sum(x, 1, out=out[::-2])
    assert out.tolist() == [0, AFTER_ONE] * 300


def test_a_mean_of_so_many_elements_that_float64_would_round_it_twice():
    """The exact mean is 2^-53.6 past a tie, which is the float64 nearest to it."""
    rows, width = 3 * 2**16, 4096
    line = np.zeros(rows + width - 1, np.float32)
    # Each end of the line is in one window, and its middle in `width` of them.
    line[[0, -1, rows // 2]] = rows * width / 2**24, 2**-24, rows
    assert tenfold.mean(np.lib.stride_tricks.sliding_window_view(line, width)) == AFTER_ONE


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("length", [2, 7, 100])
def test_minus_zero_is_less_than_zero_to_the_extremes(dtype, length):
    mixed = np.where(np.eye(length), -0.0, 0.0).astype(dtype)
    for x in (mixed, -mixed):
        for axis in (0, 1):
            summary = tenfold.summarize(x, ["std", "min", "max"], axis)
            least, greatest = tenfold.min_max(x, axis)
            for each in (tenfold.min(x, axis), tenfold.nanmin(x, axis), least, summary["min"]):
                assert np.signbit(each).all()
            for each in (tenfold.max(x, axis), tenfold.nanmax(x, axis), greatest, summary["max"]):
                assert not np.signbit(each).any()
    assert np.signbit(tenfold.max(np.full(length, -0.0, dtype)))
    assert np.signbit(tenfold.nanmax(np.array([np.nan, -0.0] * length, dtype)))
