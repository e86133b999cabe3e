"""Sums and means are rounded once, whatever the dtype, the layout and the option."""

from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import exact
import tenfold

HARD = np.float32([1e30, 1, 2**-24, 2**-100, -1e30])
AFTER_ONE = np.nextafter(np.float32(1), np.float32(2))


@pytest.mark.parametrize("length", [5, 12, 40, 3000])
def test_any_layout_and_order_gives_the_nearest_float32(length):
    generator = np.random.default_rng(length)
    x = np.float32(generator.normal(size=(20, length)) * 10 ** generator.uniform(-12, 12, length))
    x[::2] = 0
    x[::2, :5] = HARD
    totals = [sum(map(Fraction, row.tolist())) for row in x]
    for function, divisor in ((tenfold.sum, 1), (tenfold.mean, length), (tenfold.nanmean, length)):
        expected = [exact.nearest(total / divisor, "f4") for total in totals]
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


@pytest.mark.parametrize("dtype", [*exact.FLOATS, "i1", "u2", "i4", "i8", "u8"], ids=str)
@pytest.mark.parametrize("result", exact.FLOATS, ids=str)
@pytest.mark.filterwarnings("ignore:overflow")
def test_every_dtype_and_option_in_every_domain(dtype, result):
    generator = np.random.default_rng(0)
    x = exact.hard_columns(generator, 400, dtype)
    columns = exact.sets_of(x, [0])
    labels = generator.integers(0, 2, 400)
    for op in ("sum", "mean", "l1", "nansum", "nanmean"):
        function = getattr(tenfold, op)
        expected = [exact.rounded_once(op, column, result) for column in columns]
        halves = [
            [exact.rounded_once(op, each, result) for each in exact.sets_of(x[labels == i], [0])]
            for i in (0, 1)
        ]
        stream = tenfold.Accumulator(op, 0, dtype=result).update(x[:150]).update(x[150:])
        for found, right in (
            (function(x, 0, dtype=result), expected),
            (function(x.T.copy(), 1, dtype=result), expected),
            (stream.result(), expected),
            (tenfold.segmented(op, x, [0, 400], axis=0, dtype=result)[0], expected),
            (tenfold.grouped(op, x, labels, axis=0, dtype=result), halves),
            (function(x, 0, dtype=result, where=labels[:, None] == 1), halves[1]),
        ):
            assert found.astype(float).tolist() == right, op
    found = tenfold.sum(x, 0, dtype=result, initial=0.375)
    assert found.astype(float).tolist() == [
        exact.rounded_once("sum", column, result, 0.375) for column in columns
    ]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mean_beside_a_variance_in_a_summary(dtype):
    x = exact.hard_columns(np.random.default_rng(1), 50, dtype)[:, :4]
    summary = tenfold.summarize(x, ["mean", "std", "nanmean", "nanvar"], 0)
    expected = [exact.rounded_once("mean", column, dtype) for column in exact.sets_of(x, [0])]
    assert summary["mean"].tolist() == summary["nanmean"].tolist() == expected


def test_a_long_mean_of_int32_whose_total_a_float64_would_round():
    count = 3 * 2**21 + 1
    for last in range(2**31 - 9, 2**31):
        x = np.full(count, 2**31 - 1, np.int32)
        x[-1] = last
        assert tenfold.mean(x) == ((count - 1) * (2**31 - 1) + last) / count


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("length", [12, 6000])
def test_infinities_in_groups_and_streams(dtype, length):
    x, labels = np.ones(length, dtype), np.arange(length) % 4
    x[[0, 1, 2, 6]] = np.inf, -np.inf, np.inf, -np.inf
    expected = [np.inf, -np.inf, np.nan, 1]
    np.testing.assert_array_equal(tenfold.grouped("mean", x, labels), expected)
    stream = tenfold.Accumulator("mean", 0)
    for rows in np.array_split(x.reshape(-1, 4), 3):
        stream.update(rows)
    np.testing.assert_array_equal(stream.result(), expected)


@pytest.mark.parametrize("dtype", exact.FLOATS, ids=str)
def test_a_sum_of_minus_zero_is_zero_however_many(dtype):
    for length in (1, 2, 100):
        x = np.full((length, 70), -0.0, dtype)
        assert not np.signbit(tenfold.sum(x, 0).astype(float)).any()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_the_moving_mean_of_equal_values_is_that_value(dtype):
    limits = np.finfo(dtype)
    values = [*np.random.default_rng(2).normal(size=12), limits.max, limits.smallest_subnormal * 3]
    flat = np.tile(np.array(values, dtype), (2500, 1))
    for x in (flat, *flat.T.copy()):
        for op in ("mean", "nanmean"):
            for window in (3, 7, 49, 1000):
                assert (tenfold.moving(op, x, window, axis=0, min_count=1) == x).all()
            assert (tenfold.cumulative(op, x, axis=0) == x).all()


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


@pytest.mark.parametrize("source", [np.array, np.ma.array, lambda x: x + 0j])
@pytest.mark.parametrize("target", [np.zeros, np.ma.zeros])
def test_any_out_is_rounded_to_just_once(source, target):
    for values, dtype, expected in (
        (np.array([1, 2**-24, 2**-80]), np.float32, AFTER_ONE),
        (np.float32([1, 2**-30]), np.float64, 1 + 2**-30),
        (np.float32([3e38, 3e38]), np.float64, 2 * float(np.float32(3e38))),
    ):
        x = source(values)
        for own in {np.result_type(dtype, 1j), np.result_type(dtype, x[0].item())}:
            assert tenfold.sum(x, out=target((), own)) == expected
            assert tenfold.grouped("sum", x, [0] * len(x), out=target(1, own)) == [expected]


@pytest.mark.parametrize(("large", "dtype"), [(2**62, "Int64"), (1e308, "Float64")])
def test_a_sum_that_is_missing_does_not_overflow(large, dtype):
    x = pd.Series([large, large, None, 1, 2], dtype=dtype)
    assert pd.isna(tenfold.sum(x))
    assert pd.isna(tenfold.sum(pa.array(x)))
    assert tenfold.grouped("sum", x, [0, 0, 0, 1, 1]).tolist() == [pd.NA, 3]
    with pytest.raises((OverflowError, RuntimeWarning)):
        tenfold.grouped("sum", x, [0, 0, 1, 1, 1])


def test_an_infinity_in_another_chunk_is_no_overflow():
    labels = da.zeros(3, dtype=int, chunks=1)
    for x in ([1e308, 1e308, -np.inf], [-np.inf, 1e308, 1e308]):
        lazy = tenfold.grouped("sum", da.from_array(np.array(x), 1), labels, size=1)
        assert lazy.compute(scheduler="sync") == [-np.inf]
    with pytest.warns(RuntimeWarning, match="overflow"):
        tenfold.grouped("sum", da.full(3, 1e308, chunks=1), labels, size=1).compute(
            scheduler="sync"
        )
