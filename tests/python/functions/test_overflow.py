"""A result that does not fit is an error if it is an integer, and a warning if it is a float."""

import itertools
import math
import pickle
import warnings

import dask.array as da
import ml_dtypes
import numpy as np
import pandas
import pytest
from numpy.testing import assert_array_equal

import command
import tenfold

EXACT = {
    "sum": sum,
    "l1": lambda values: sum(map(abs, values)),
    "sum_square": lambda values: sum(each * each for each in values),
    "prod": math.prod,
}
WIDE = ["int32", "uint32", "int64", "uint64"]
BIG = 2**62


def near_the_limit(random, op, dtype, shape, terms):
    """Elements of which `terms` give about as much as 64 bits hold, so both outcomes are common."""
    bits = 63.5 - math.log2(terms) / (2 if op == "sum" and dtype[0] == "i" else 1)
    bits = {"prod": 66 / terms + 1, "sum_square": bits / 2}.get(op, bits) + random.uniform(-2, 1.5)
    limits = np.iinfo(dtype)
    x = random.integers(max(limits.min, -int(2**bits)), min(limits.max, int(2**bits)), shape, dtype)
    return np.where(x == 0, np.ones_like(x), x)


def check(call, expected, dtype):
    """Returns whether all fit."""
    wide = np.dtype("uint64" if dtype[0] == "u" else "int64")
    expected, limits = np.array(expected, object), np.iinfo(wide)
    wrapped = (expected - limits.min) % 2**64 + limits.min
    assert np.asarray(call(dtype=wide)).tolist() == np.asarray(wrapped, object).tolist()
    if np.array_equal(wrapped, expected):
        assert np.asarray(call()).tolist() == expected.tolist()
        return True
    with pytest.raises(OverflowError, match="does not fit"):
        np.asarray(call())
    return False


def over_axis(op, x, axis):
    lines = np.moveaxis(x, axis, -1)
    found = [EXACT[op](line) for line in lines.reshape(-1, lines.shape[-1]).tolist()]
    return np.array(found, object).reshape(lines.shape[:-1])


@pytest.mark.parametrize("op", EXACT)
def test_over_axes_in_chunks_and_on_dask(op):
    random, outcomes = np.random.default_rng(0), set()
    shapes = [((3,), 0), ((2, 41), 1), ((5, 3), 1), ((70, 2), 0), ((3, 37), 0), ((2, 3, 2), 1)]
    for dtype, (shape, axis), _ in itertools.product(WIDE, shapes, range(3)):
        x = near_the_limit(random, op, dtype, shape, shape[axis])
        expected = over_axis(op, x, axis)

        def accumulated(x=x, axis=axis, **options):
            halves = np.array_split(x, 2, axis)
            a, b = (tenfold.Accumulator(op, axis, **options).update(each) for each in halves)
            return pickle.loads(pickle.dumps(a)).merge(b).result()

        for call in (
            lambda x=x, axis=axis, **options: getattr(tenfold, op)(x, axis, **options),
            lambda x=x, axis=axis, **options: tenfold.summarize(x, [op, "max"], axis, **options)[
                op
            ],
            lambda x=x, axis=axis, **options: getattr(tenfold, op)(
                da.from_array(x, 20 if x.size > 20 else 2), axis, **options
            ).compute(scheduler="sync"),
            accumulated,
        ):
            outcomes.add(check(call, expected, dtype))
    assert outcomes == {True, False}


@pytest.mark.parametrize("op", EXACT)
@pytest.mark.parametrize("columns", [1, 3, 9])
@pytest.mark.parametrize("lazy", [False, True])
def test_in_every_domain(op, columns, lazy):
    random, outcomes, n = np.random.default_rng(1), set(), 70
    labels, offsets = np.arange(n) % 7, range(0, n + 1, 10)
    domains = [
        (tenfold.grouped, [labels], {}, [np.flatnonzero(labels == i) for i in range(7)]),
        (tenfold.segmented, [offsets], {}, [range(i, i + 10) for i in offsets[:-1]]),
        (tenfold.moving, [10], {"min_count": 0}, [range(max(i - 9, 0), i + 1) for i in range(n)]),
        (tenfold.cumulative, [], {}, [range(i + 1) for i in range(n)]),
    ]
    for dtype, (function, arguments, fixed, sets), _ in itertools.product(WIDE, domains, range(2)):
        x = near_the_limit(random, op, dtype, (n, columns), len(sets[-1]))
        given = da.from_array(x, (32, -1)) if lazy else x

        def call(bound=(function, given, arguments, fixed), **options):
            return bound[0](op, bound[1], *bound[2], axis=0, **bound[3], **options)

        outcomes.add(check(call, [over_axis(op, x[list(each)], 0) for each in sets], dtype))
    assert outcomes == {True, False}


@pytest.mark.parametrize("op", ["vecdot", "squared_distance"])
def test_of_two_operands(op):
    random, outcomes = np.random.default_rng(2), set()
    for dtype, n, _ in itertools.product(WIDE, [1, 3, 50], range(4)):
        a, b = near_the_limit(random, "sum_square", dtype, (2, 2, n), n)
        terms = a.astype(object) * b if op == "vecdot" else (a.astype(object) - b) ** 2

        def call(a=a, b=b, **options):
            return getattr(tenfold, op)(a, b, **options)

        outcomes.add(check(call, terms.sum(1), dtype))
    assert outcomes == {True, False}
    with pytest.raises(OverflowError):
        getattr(tenfold, op)(da.full(8, 2**31, chunks=1), np.full(8, -(2**31))).compute()


def test_what_is_too_large_on_the_way_does_not_matter():
    assert tenfold.sum([BIG] * 3 + [-BIG] * 3 + [5]) == 5
    assert tenfold.prod([BIG, BIG, 0]) == 0
    assert tenfold.prod([BIG, 2, -1]) == -(2**63)
    assert tenfold.vecdot([BIG, 7, BIG], [BIG, 1, -BIG]) == 7
    assert tenfold.sum([BIG] * 2, where=[True, False]) == BIG
    x = np.tile([-BIG, BIG, BIG], 100)
    assert set(tenfold.moving("sum", x, 3, fill_value=BIG).tolist()) == {BIG}
    lazy = da.from_array(np.array([BIG, BIG, -BIG, -BIG]), 2)
    assert tenfold.grouped("sum", lazy, [0] * 4).compute().tolist() == [0]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("axis", [0, 1])
def test_one_set_among_many_is_found(threads, axis):
    tenfold.set_num_threads(threads)
    x = np.ones((1100, 1100), np.int64)
    x[-2:, -2:] = BIG
    for function in (tenfold.sum, tenfold.cumsum):
        with pytest.raises(OverflowError):
            function(x, axis)


@pytest.mark.parametrize(
    "call",
    [
        lambda: tenfold.sum([BIG], initial=BIG),
        lambda: tenfold.prod([BIG], initial=2),
        lambda: tenfold.sum(np.array([BIG] * 2), initial=1),
        lambda: tenfold.sum(da.full(2, BIG, chunks=1), initial=1).compute(),
        lambda: tenfold.sum([100, 100], out=np.zeros((), np.int8)),
        lambda: tenfold.max([300], out=np.zeros((), np.int8)),
        lambda: tenfold.cumsum([100, 100], out=np.zeros(2, np.int8)),
        lambda: tenfold.sum([100], initial=100, out=np.zeros((), np.int8)),
        lambda: tenfold.sum(np.ma.array([BIG] * 3, mask=[0, 0, 1])),
        lambda: tenfold.l1([-(2**63)]),
    ],
)
def test_no_option_lets_it_wrap_unasked(call):
    with pytest.raises(OverflowError):
        call()


def test_the_command(tmp_path):
    np.save(path := tmp_path / "x.npy", [BIG])
    for more in ([path], ["--initial", str(BIG)]):
        assert "does not fit" in command.refusal_of("reduce", "sum", path, *more)
        wrapped = command.output_of("reduce", "sum", path, *more, "--dtype", "int64")
        assert str(-(2**63)) in wrapped


@pytest.mark.parametrize("op", ["max", "min", "sum", "prod", "quantile"])
@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_room_for_nan_rounds_no_integer(op, dtype):
    options = {"q": 0.5, "method": "lower"} if op == "quantile" else {}
    stamp = 1_700_000_000_000_000_001
    calls = [
        lambda x, **more: tenfold.moving(op, x, 1, **options, **more),
        lambda x, **more: tenfold.grouped(op, x, [0], **options, **{"fill_value": np.nan, **more}),
    ]
    for call in calls:
        with pytest.raises(OverflowError, match="fill_value"):
            call(np.array([stamp], dtype))
        assert call(np.array([stamp], dtype), fill_value=0).tolist() == [stamp]
        largest = int(np.iinfo(dtype).max) - 2047
        assert call(np.array([largest], dtype)).tolist() == [largest]


def test_room_for_nan_keeps_integer_arithmetic():
    assert_array_equal(tenfold.moving("sum", [BIG + 1, -BIG], 2), [np.nan, 1])
    assert_array_equal(tenfold.moving("max", [BIG + 1, BIG + 2048], 2), [np.nan, BIG + 2048])
    assert tenfold.moving("sum", [BIG + 1, BIG], 2, dtype=float)[1] == 2.0**63


FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
CALLS = {
    "sum": tenfold.sum,
    "nansum": tenfold.nansum,
    "prod": tenfold.prod,
    "l1": tenfold.l1,
    "l2": tenfold.l2,
    "sum_square": tenfold.sum_square,
    "var": lambda x, axis: tenfold.var(np.concatenate([x, -x], axis), axis),
    "vecdot": lambda x, axis: tenfold.vecdot(x, x, axis),
    "initial": lambda x, axis: tenfold.sum(x.take([0], axis), axis, initial=float(x.max())),
    "cumsum": tenfold.cumsum,
    "moving": lambda x, axis: tenfold.moving("sum", x, 2, axis),
    "grouped": lambda x, axis: tenfold.grouped("sum", x, np.zeros(x.shape[axis], int), axis),
    "accumulator": lambda x, axis: tenfold.Accumulator("sum", axis).update(x).result(),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_finite_floats_that_give_infinity_warn_once(name, dtype):
    largest = ml_dtypes.finfo(dtype).max
    for shape, axis in [((3,), 0), ((3000, 3), 1), ((3, 3000), 0), ((40, 100), 1)]:
        with pytest.warns(RuntimeWarning, match="overflow") as caught:
            CALLS[name](np.full(shape, largest, dtype), axis)
        assert [each.filename for each in caught] == [__file__]
        if name != "initial":
            x = np.ones(shape, dtype)
            x.flat[0] = np.inf
            CALLS[name](x, axis)


def test_an_overflow_on_another_thread_warns():
    tenfold.set_num_threads(2)
    x = np.ones((2**20, 4), np.float32)
    for row in (0, 2**19, -1):
        y = x.copy()
        y[row] = 3e38
        with pytest.warns(RuntimeWarning, match="overflow"):
            tenfold.sum(y, 1)


def test_an_infinity_that_is_no_overflow_does_not_warn():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert tenfold.sum([1e308, 1e308, -1e308]) == 1e308
        for dtype, n in itertools.product(FLOATS, [2, 5000]):
            x = np.resize(np.array([np.inf, 1], dtype), n)
            assert tenfold.logsumexp(x) == tenfold.cumulative("logsumexp", x)[-1] == np.inf
            assert tenfold.logsumexp(-x[::2]) == tenfold.log_softmax(-x)[0] == -np.inf
            assert (
                tenfold.grouped("logsumexp", x[1::2], np.zeros(n // 2, int), size=2)[1] == -np.inf
            )
            assert tenfold.log_sum(np.zeros(n, dtype)) == -np.inf
            assert tenfold.quantile(x, 1) == tenfold.mean(x) == np.inf


def test_sums_of_exponentials_warn_of_a_true_overflow():
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert tenfold.log_softmax([1e308, -1e308])[1] == -np.inf
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert tenfold.logsumexp([1e300, 1], dtype="f4") == np.inf


def test_errstate_decides():
    x = np.full(2, 1e308)
    with np.errstate(over="ignore"):
        assert tenfold.sum(x) == np.inf
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        tenfold.sum(x)


@pytest.mark.parametrize("name", ["sum", "prod", "cumsum"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_numbers_warn_too(name, dtype):
    x = np.full(2, np.finfo(dtype).max, dtype)
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert np.isinf(getattr(tenfold, name)(x)).any()


def test_a_lazy_sum_takes_an_initial_at_the_limit():
    top = 2**63 - 1
    assert tenfold.sum(da.from_array(np.array([1, -5]), 1), initial=top).compute() == top - 4


def test_lazy_masked_windows_keep_their_integers():
    big = 2**53 + 1
    x = np.ma.array([[1, big, 1], [3, 2**62, big]], mask=[[1, 0, 0], [0, 0, 0]])
    lazy = tenfold.moving("sum", da.from_array(x, (1, 2), asarray=False), 2, 0)
    assert lazy.dtype == np.int64
    assert lazy.compute().tolist() == [[None] * 3, [None, 2**62 + big, big + 1]]


def test_a_missing_value_does_not_round_an_operand():
    with pytest.raises(OverflowError, match="missing values"):
        tenfold.vecdot(np.ones(2, int), pandas.Series([2**53 + 1, None], dtype="Int64"))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("op", ["sum", "nanmean", "prod", "l2", "sum_square", "log_sum", "var"])
@pytest.mark.filterwarnings("error")
def test_an_infinite_element_never_warns(op, dtype):
    for shape in [(2,), (50,), (5000,), (100, 3), (70, 70), (300_000,)]:
        x = np.resize(np.array([np.inf, 1], dtype), shape)
        for found in (
            getattr(tenfold, op)(x, 0),
            getattr(tenfold, op)(x, 0, where=np.ones(shape, bool)),
            tenfold.cumulative(op, x, 0),
            tenfold.Accumulator(op).update(x).result(),
        ):
            assert not np.isfinite(np.asarray(found, float)).all()


@pytest.mark.parametrize("function", [tenfold.vecdot, tenfold.squared_distance])
def test_signed_and_unsigned_operands_are_not_rounded(function):
    large = np.uint64([2**62 + 1])
    with pytest.raises(OverflowError, match="would round"):
        function(large, np.int64([2**62]))
    with pytest.raises(OverflowError, match="would round"):
        function(da.from_array(large.repeat(2), 1), np.int64([1, 1])).compute()
    assert function(np.uint64([4]), np.int64([1])) == (4 if function is tenfold.vecdot else 9)
    assert function(large, np.int8([1]), dtype=float) >= 2.0**62


def test_a_sum_of_weights_that_overflows_warns():
    with pytest.warns(RuntimeWarning, match="overflow"):
        assert tenfold.average([1.0, 1], weights=[1e308, 1e308], returned=True) == (1, np.inf)


def test_a_given_mean_does_not_round_integers():
    with pytest.raises(OverflowError, match="leave out mean="):
        tenfold.var(np.array([2**60 + 1, 2**60 + 101]), mean=2**60 + 51)
