"""`initial`, `mean`, `returned` and the marks of missing results keep the engine's promises."""

import tracemalloc
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenfold

TOP = 2**63 - 1


@pytest.mark.parametrize(
    ("op", "x", "initial", "expected"),
    [
        ("sum", [1e308, 1e308], -1e308, 1e308),
        ("prod", [2.0**-700, 2.0**-700], 2.0**700, 2.0**-700),
        ("nansum", [TOP, TOP], -TOP, TOP),
        ("sum", np.uint8([1, 2]), 2**64 - 4, 2**64 - 1),
        ("prod", [2**40, 2**40], 0, 0),
        ("sum", np.float32([2**25, 1]), -(2.0**25), 1),
    ],
)
def test_initial_is_one_more_element(op, x, initial, expected):
    x, function = np.asarray(x), getattr(tenfold, op)
    assert function(x, initial=initial) == expected
    assert function(da.from_array(x, 1), initial=initial).compute() == expected
    assert tenfold.grouped(op, x, [0, 0], initial=initial) == [expected]
    assert tenfold.moving(op, x, 2, initial=initial, fill_value=0)[1] == expected
    stream = tenfold.Accumulator(op, initial=initial).update(x[:1]).update(x[1:])
    assert stream.result() == expected


def test_initial_can_make_a_result_too_large():
    for call in (tenfold.sum, lambda x, initial: tenfold.cumulative("sum", x, initial=initial)):
        with pytest.raises(OverflowError):
            call(np.int8([0, 1]), initial=TOP)
    assert tenfold.grouped("sum", [1], [1], initial=5, fill_value=-1).tolist() == [-1, 6]


@pytest.mark.parametrize(("size", "mean"), [(1e200, 1.0), (1e-200, 1e-250), (1e308, 0.0)])
def test_a_deviation_from_a_given_mean_stays_in_range(size, mean):
    assert tenfold.std([size, -size], mean=mean) == pytest.approx(size, rel=1e-15, abs=0)


def test_a_deviation_fits_though_a_difference_does_not():
    found = tenfold.std([1.5e308, -1.5e308, -1.5e308, -1.5e308], mean=-1.5e308)
    assert found == pytest.approx(1.5e308, rel=1e-15)


@pytest.mark.parametrize(("x", "w"), [(1e200, 1e200), (1e-30, 1e-300), (1e308, 1.0)])
def test_a_lazy_weighted_mean_stays_in_range(x, w):
    mean, total = tenfold.average(da.full(6, x, chunks=3), weights=np.full(6, w), returned=True)
    assert (mean.compute(), total.compute()) == pytest.approx((x, 6 * w), rel=1e-15, abs=0)


def test_a_lazy_product_of_integers_fits_though_a_chunk_does_not():
    a, b = np.array([TOP, TOP, -TOP, -TOP, 7]), np.array([TOP, 3, TOP, 3, -6])
    assert tenfold.vecdot(da.from_array(a, 2), b).compute() == -42
    with pytest.raises(OverflowError):
        tenfold.vecdot(da.from_array(a[:3], 2), b[:3]).compute()
    wide = np.uint64([2**64 - 1, 0])
    assert (
        tenfold.squared_distance(da.from_array(wide, 1), wide + np.uint64([0, 9])).compute() == 81
    )


def test_an_accumulator_needs_just_the_operands_of_its_op():
    with pytest.raises(TypeError, match="average needs weights="):
        tenfold.Accumulator("average").update([1.0])
    with pytest.raises(TypeError, match="sum takes no other="):
        tenfold.Accumulator("sum").update([1.0], other=[1.0])
    stream = tenfold.Accumulator("vecdot").update([1, 2], other=[3, 4])
    with pytest.raises(TypeError, match="cannot follow"):
        stream.update([1], other=[0.5])
    assert stream.result() == 11


def test_complex_numbers_stay_in_range():
    assert tenfold.log_sum([1e308 + 0j, 1e308]) == pytest.approx(709.889355822726, rel=1e-15)
    assert tenfold.l1(np.complex64([3e38 + 3e38j]), dtype="f8") == pytest.approx(4.2426407e38)
    assert tenfold.sum([1e308j, 1e308j], initial=1 - 1e308j) == 1 + 1e308j


def test_a_masked_array_that_hides_nothing_still_masks_its_empty_groups():
    found = tenfold.grouped("min", np.ma.array([1, 2, 3, 4], dtype="i4"), [0, 0, 2, 2])
    assert found.tolist() == [1, None, 3]


@pytest.mark.parametrize("unit", ["M8[ns]", "m8[ns]"])
def test_means_of_ticks_are_exact(unit):
    ticks = np.random.default_rng(3).integers(-TOP, TOP, 400) >> np.repeat([0, 30, 61, 0], 100)
    ticks[-9:], ticks[:9] = TOP, -TOP
    cut = Fraction.__floor__ if unit[0] == "M" else Fraction.__trunc__
    numbers = ticks.tolist()
    expected = [cut(Fraction(sum(numbers[i : i + 7]), 7)) for i in range(len(numbers) - 6)]
    assert tenfold.moving("mean", ticks.view(unit), 7)[6:].view(np.int64).tolist() == expected
    assert tenfold.mean(ticks.view(unit)).view(np.int64) == cut(Fraction(sum(numbers), 400))


def test_the_last_tick_is_no_nat():
    x = np.array([TOP, -TOP - 1, TOP - 1, TOP, 5]).view("M8[ns]")
    kept = np.arange(5) != 4
    assert tenfold.nanmax(x) == tenfold.nanmedian(x, where=kept) == x[0]
    assert tenfold.moving("nanquantile", x, 4, q=1, min_count=3)[3] == x[0]
    assert tenfold.top_k(x, 5, mode="smallest").indices.tolist() == [4, 2, 0, 3, 1]
    long = np.tile(x, 100_000)
    assert_array_equal(tenfold.nanquantile(long, [0.3, 0.9], method="lower"), x[[2, 0]])


@pytest.mark.parametrize(("span", "percent", "days"), [(10, 30, 3), (20, 55, 11)])
def test_a_percentile_of_durations_can_fall_on_a_whole_day(span, percent, days):
    assert tenfold.percentile(np.array([0, span], "m8[D]"), percent) == np.timedelta64(days, "D")


def test_one_duration_has_no_sample_deviation():
    assert np.isnat(tenfold.grouped("std", np.array([5, 7, 9], "m8[D]"), [0, 0, 1], ddof=1)[1])


@pytest.mark.parametrize("op", ["mean", "nanmax", "median", "std"])
def test_dates_take_no_more_memory_than_their_result(op):
    x = np.arange(500_000).view("M8[ns]")
    tracemalloc.start()
    found = tenfold.moving(op, x, 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - found.nbytes < 50_000


def test_an_unknown_op_lists_only_those_that_work_there():
    with pytest.raises(ValueError, match="nanskew") as error:
        tenfold.moving("mode", np.ones(5), 3)
    assert not {"softmax,", "histogram,", "median_abs_deviation,", "top_k,"} & set(
        str(error.value).split()
    )
