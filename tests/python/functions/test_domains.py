"""Groups, segments, windows and prefixes give the plain reduction of each of their sets."""

import itertools
import math
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import exact
import tenfold
from child import check_script

NAN = np.nan
RANDOM = np.random.default_rng(0)
FOLDS = [
    *exact.OPS,
    *["linf", "var", "std", "count", "count_nonzero", "nansum", "nanprod", "nanmean", "nanvar"],
    *["nanstd", "nanmin", "nanmax", "nanargmin", "nanargmax"],
]
#: One for each way in which the series can lie: in lanes, across them, alone, and very short.
SHAPES = [((70, 19), 0), ((19, 70), 1), ((300,), 0), ((2, 130, 3), 1), ((40, 5), 1)]


def sample(shape, op):
    x = RANDOM.integers(-3, 9, shape).astype(float)
    return np.where(RANDOM.random(shape) < (0.2 if "nan" in op else 0.003), NAN, x)


def plainly(op, x, axis, sets, **options):
    """`sets` has the places of each."""

    def one(series, places):
        kept = [i for i in places if not ("nanarg" in op and np.isnan(series[i]))]
        if "arg" in op:
            return kept[getattr(tenfold, op)(series[kept])] if kept else -1
        if not kept and op.endswith(("min", "max")):
            return {"min": math.inf, "max": -math.inf}.get(op, NAN)
        return getattr(tenfold, op)(series[kept], **options)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.apply_along_axis(lambda line: [one(line, each) for each in sets], axis, x)


def assert_same(got, expected):
    assert_allclose(np.asarray(got, float), np.asarray(expected, float), 1e-13, 1e-14, strict=True)


@pytest.mark.parametrize("op", [*FOLDS, "median", "nanmedian"])
@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_every_op_in_every_domain(op, shape, axis):
    x, n = sample(shape, op), shape[axis]
    labels = RANDOM.integers(-1, 6, n)
    groups = [np.flatnonzero(labels == each) for each in range(7)]
    assert_same(tenfold.grouped(op, x, labels, axis, size=7), plainly(op, x, axis, groups))
    offsets = np.sort(RANDOM.integers(0, n + 1, 9))
    segments = [range(*pair) for pair in itertools.pairwise(offsets)]
    assert_same(tenfold.segmented(op, x, offsets, axis), plainly(op, x, axis, segments))
    windows = [range(max(i - 2, 0), min(i + 2, n)) for i in range(n)]
    got = tenfold.moving(op, x, 4, axis, min_count=0, center=True)
    assert_same(got, plainly(op, x, axis, windows))
    if "median" not in op:
        got = tenfold.cumulative(op, x, axis, reverse=True, include_initial=True)
        assert_same(got, plainly(op, x, axis, [range(i, n) for i in range(n + 1)]))


@pytest.mark.parametrize("window", [1, 2, 7, 64, 65, 128, 129, 700, 5000, 20_000])
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("columns", [1, 9])
def test_windows_agree_with_pandas(window, center, columns):
    x = sample((9000, columns), "nan")
    least = (window + 1) // 2
    rolling = pd.DataFrame(x).rolling(window, min_periods=least, center=center)
    options = {"axis": 0, "min_count": least, "center": center}
    for op in ("sum", "max", "median"):
        got = tenfold.moving(f"nan{op}", x, window, **options)
        assert_array_equal(got, getattr(rolling, op)())
    got = tenfold.moving("nanquantile", x.astype("f4"), window, q=[0, 0.75], **options)
    assert_array_equal(got, [rolling.quantile(0), rolling.quantile(0.75)])


@pytest.mark.parametrize("size", [1, 2, 100, 3000, 400_000])
@pytest.mark.parametrize("arrange", [np.sort, np.asarray])
@pytest.mark.parametrize("columns", [1, 8])
def test_many_elements_in_groups_agree_with_pandas(size, arrange, columns):
    x = sample((300_000 // columns, columns), "nan")
    labels = arrange(RANDOM.integers(0, size, len(x)))
    groups = pd.DataFrame(x).groupby(labels)
    offsets = np.searchsorted(labels, range(size + 1))
    for op, options in [("mean", {}), ("var", {"ddof": 1}), ("min", {}), ("median", {})]:
        expected = getattr(groups, op)().reindex(range(size))
        assert_same(tenfold.grouped(f"nan{op}", x, labels, size=size, **options), expected)
        if arrange is np.sort:
            assert_same(tenfold.segmented(f"nan{op}", x, offsets, **options), expected)


@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (5,), (3, 40)])
def test_cumsum_and_cumprod_are_numpys(dtype, shape):
    x = RANDOM.choice([1, 1, 1, 1, 1, 1, 1, 1, 1, 2], shape).astype(dtype)
    for name, axis in itertools.product(
        ("cumsum", "cumprod", "nancumsum", "nancumprod"), (None, 0, -1)
    ):
        expected = getattr(np, name)(x.T, axis)
        assert_array_equal(getattr(tenfold, name)(x.T, axis), expected, strict=True)
    assert tenfold.nancumsum([NAN, 1, NAN, 2]).tolist() == [0, 1, 1, 3]
    assert tenfold.cumsum([[1, 2], [4, 8]], where=[False, True]).tolist() == [0, 2, 2, 10]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_nothing_outside_a_set_affects_it(dtype):
    x = np.array([1e20, 1e38, 1e20, np.inf, NAN, 1, 2, 3, 4, 5], dtype)
    assert tenfold.moving("sum", x, 3)[-3:].tolist() == [6, 9, 12]
    assert tenfold.moving("var", x, 3, ddof=1)[-3:].tolist() == [1, 1, 1]
    x = np.array([10000, 1e30, 10001, 10002], dtype)
    assert tenfold.grouped("var", x, [0, 1, 0, 0], correction=1)[0] == 1
    assert tenfold.cumulative("logsumexp", np.array([-1000, 0], dtype)).tolist() == [-1000, 0]


def test_long_chains_keep_their_digits():
    assert tenfold.cumsum(np.ones(5000, "f2"))[-1] == 5000
    assert tenfold.cumsum(np.broadcast_to(np.float32(1), 2**24 + 4))[-1] == 2**24 + 4
    x = np.r_[1.0, np.full(2**18, 2.0**-60)]
    for series in (x, np.repeat(x[:, None], 8, 1)):
        assert np.all(tenfold.cumsum(series, 0)[-1] == 1 + 2.0**-42)
        assert np.all(tenfold.moving("sum", series, x.size, 0)[-1] == 1 + 2.0**-42)
        assert np.all(tenfold.grouped("sum", series, np.zeros(x.size, int)) == 1 + 2.0**-42)


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_no_intermediate_leaves_the_range():
    big, small = 1.5e308, 1e-200
    assert tenfold.cumsum([big, big, -big]).tolist() == [big, math.inf, big]
    assert tenfold.cumprod([1e300, 1e300, 1e-300, 1e-300])[-1] == pytest.approx(1)
    assert tenfold.moving("mean", [big, big, 1, 3], 2)[1::2].tolist() == [big, 2]
    x = [3 * small, 4 * small, 3e200, 4e200]
    assert_allclose(tenfold.segmented("l2", x, [0, 2, 4]), [5 * small, 5e200], 1e-15)
    assert_allclose(tenfold.grouped("std", x, [0, 0, 1, 1]), [small / 2, 5e199], 1e-15)
    weights = [small, small, 1e200, 1e200]
    got = tenfold.grouped("average", x, [0, 0, 1, 1], weights=weights)
    assert_allclose(got, [3.5 * small, 3.5e200], 1e-15)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(1_300_000,), (3000, 16)])
def test_a_cumsum_never_steps_down(dtype, shape):
    x = np.exp(RANDOM.uniform(-60, 0 if dtype == "float16" else 20, shape))
    x = np.where(RANDOM.random(shape) < 0.3, 0, x).astype(dtype)
    for result in (None, "float64"):
        assert np.diff(tenfold.cumsum(x, 0, result), axis=0).min() >= 0


def test_bits_do_not_follow_the_threads():
    x = RANDOM.normal(size=(600_000, 2))
    labels = RANDOM.integers(0, 300, len(x))

    def results(threads):
        tenfold.set_num_threads(threads)
        return [
            each.tobytes()
            for y in (x, x.reshape(-1, 40))
            for each in (
                tenfold.cumsum(y, 0),
                tenfold.moving("std", y, 500, 0),
                tenfold.grouped("var", y, labels[: len(y)]),
                tenfold.segmented("sum", y, [0, 7, len(y)]),
            )
        ]

    try:
        assert results(1) == results(2) == results(5)
    finally:
        tenfold.set_num_threads(0)


def test_labels_over_several_axes():
    x, regions = sample((4, 5, 6), ""), RANDOM.integers(-1, 3, (4, 6))
    flat = x.transpose(0, 2, 1).reshape(24, 5)
    for op in ("sum", "argmax", "median"):
        expected = tenfold.grouped(op, flat, regions.ravel())
        assert_array_equal(tenfold.grouped(op, x, regions, (0, 2)), expected, strict=True)
        assert_array_equal(tenfold.grouped(op, x, regions.T, (-1, 0)), expected)
    assert tenfold.grouped("sum", [[1, 2], [4, 8]], [[0, 1], [1, 0]], None).tolist() == [9, 6]


def test_labels_and_masks_are_matched_by_name():
    x = xr.DataArray([[1, 2], [4, 8]], dims=("a", "b"))
    labels = xr.DataArray([[0, 0], [1, 1]], dims=("b", "a"))
    assert tenfold.grouped("sum", x, labels, (0, 1)).values.tolist() == [5, 10]
    assert tenfold.cumsum(x, 1, where=labels == 0).values.tolist() == [[1, 1], [4, 4]]
    with pytest.raises(ValueError, match="other dimensions"):
        tenfold.grouped("sum", x, labels[:, 0], 0)


def test_weights():
    x, labels, weights = [[1, 3, NAN, 10]], [0, 0, 0, 1], [3, 1, 5, 0]
    got = tenfold.grouped("nanaverage", x, labels, 1, weights=weights)
    assert_array_equal(got, [[1.5, NAN]])
    assert tenfold.segmented("average", [1, 3], [0, 2]).tolist() == [2]
    options = {"q": 0.5, "method": "inverted_cdf", "weights": [1, 3, 1]}
    assert tenfold.grouped("quantile", [1, 3, 7], [0, 0, 1], **options).tolist() == [3, 7]


def test_empty_sets_and_fill_values():
    x, labels = np.int8([5, 6]), [0, 2]

    def check(got, expected, dtype):
        assert_array_equal(got, np.array(expected, dtype), strict=True)

    check(tenfold.grouped("max", x, labels), [5, -128, 6], "i1")
    check(tenfold.grouped("max", x, labels, fill_value=-1), [5, -1, 6], "i1")
    check(tenfold.grouped("max", x, labels, fill_value=NAN), [5, NAN, 6], "f8")
    check(tenfold.grouped("max", x, labels, initial=6), [6, 6, 6], "i1")
    check(tenfold.grouped("argmin", x, labels), [0, -1, 1], "i8")
    check(tenfold.grouped("median", x, labels, fill_value=0), [5, 0, 6], "f8")
    check(tenfold.grouped("sum", x, labels, where=[True, False], fill_value=9), [5, 9, 9], "i8")
    check(tenfold.grouped("sum", [], []), [], "f8")
    check(tenfold.grouped("sum", x, [-1, -5]), [], "i8")
    check(tenfold.moving("sum", x, 2), [NAN, 11], "f8")
    check(tenfold.moving("sum", x, 2, fill_value=0), [0, 11], "i8")
    check(tenfold.moving("all", x, 2), [NAN, 1], "f8")
    check(tenfold.moving("all", x, 2, fill_value=False), [False, True], "?")
    check(tenfold.moving("argmax", x, 2), [NAN, 1], "f8")
    check(tenfold.moving("mean", x, 10**18, min_count=1), [5, 5.5], "f8")
    check(tenfold.cumulative("prod", x[:0], include_initial=True), [1], "i8")
    check(tenfold.moving("median", x[:0], 3), [], "f8")


def test_a_long_segment_may_be_empty_of_elements():
    x, where = np.arange(100_000), np.arange(100_000) < 50_000
    options = {"q": 0.5, "method": "lower", "where": where, "fill_value": -1}
    assert tenfold.segmented("quantile", x, [0, 50_000, 100_000], **options).tolist() == [24999, -1]


def test_pairs_and_out():
    x = np.float32([3, 1, 2, 0])
    low, place = tenfold.cumulative("min_argmin", x)
    assert (low.tolist(), place.tolist()) == ([3, 1, 1, 0], [0, 1, 1, 3])
    out = (np.empty(2, "f4"), np.empty(2, "f4"))
    assert tenfold.segmented("mean_var", x, [0, 2, 4], ddof=1, out=out)[1] is out[1]
    assert np.array(out).tolist() == [[2, 1], [2, 2]]
    assert tenfold.moving("max", x, 2, min_count=1, out=x) is x
    assert x.tolist() == [3, 3, 2, 2]
    labels = np.array([2, 1, 0])
    assert tenfold.grouped("sum", [5, 6, 7], labels, out=labels).tolist() == [7, 6, 5]


X = np.arange(3.0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tenfold.grouped("sum", X, [0, 1, 2], size=2), ValueError, "label is 2.*groups, 2"),
        (lambda: tenfold.grouped("median", X, [0, 1, 2], size=0), ValueError, "label is 0"),
        (lambda: tenfold.grouped("sum", X, np.full(3, 2**63, "u8"), size=2), ValueError, "92233"),
        (
            lambda: tenfold.grouped("sum", X, [0, 1, 2**62]),
            ValueError,
            "so many cannot be allocated",
        ),
        (lambda: tenfold.grouped("sum", X, [0, 1, 2], size=2**47), MemoryError, "allocate"),
        (lambda: tenfold.grouped("sum", X, [0, 1, 2], size=-1), ValueError, "negative"),
        (lambda: tenfold.grouped("sum", X, [0, 1]), ValueError, r"shape \[2\].*\[3\]"),
        (lambda: tenfold.grouped("sum", X, X), TypeError, "integers.*unique"),
        (lambda: tenfold.grouped("sum", X, ["a", "b", "a"]), TypeError, "integers.*unique"),
        (lambda: tenfold.grouped("sum", [1], [0], fill_value=0.5), ValueError, "fill value 0.5"),
        (lambda: tenfold.grouped("mean", [1], [0], dtype=int), TypeError, "float type"),
        (lambda: tenfold.grouped("quantile", X, [0, 0, 0]), TypeError, "needs q"),
        (lambda: tenfold.grouped("sum", X, [0, 0, 0], weights=X), TypeError, "no option 'weights'"),
        (lambda: tenfold.segmented("sum", X, [0, 2, 1]), ValueError, "must not fall"),
        (lambda: tenfold.segmented("sum", np.ones((2, 0)), [5, 1]), ValueError, "offset 0 is 5"),
        (lambda: tenfold.grouped("sum", np.ones((1, 0)), [9], size=2), ValueError, "label is 9"),
        (lambda: tenfold.grouped("quantile", [1], [1], q=1), ValueError, "integer fill_value"),
        (lambda: tenfold.segmented("sum", X, [0, 4]), ValueError, "offset 1 is 4"),
        (lambda: tenfold.segmented("sum", X, [-1, 2]), ValueError, "offset 0 is -1"),
        (lambda: tenfold.segmented("sum", X, []), ValueError, r"n \+ 1 offsets"),
        (lambda: tenfold.moving("sum", X, 0), ValueError, "at least 1"),
        (lambda: tenfold.moving("sum", X, 2.0), TypeError, "window must be an integer"),
        (lambda: tenfold.moving("sum", X, 2, min_count=3), ValueError, "min_count is 3"),
        (lambda: tenfold.moving("sum", [1], 1, dtype=int), TypeError, "integer fill_value"),
        (lambda: tenfold.moving("median_abs_deviation", X, 2), NotImplementedError, "over windows"),
        (lambda: tenfold.moving("sum", X, 2, axis=1), np.exceptions.AxisError, "out of bounds"),
        (lambda: tenfold.cumulative("median", X), NotImplementedError, "over prefixes"),
        (lambda: tenfold.cumulative("sum", np.ones((2, 2)), None), ValueError, "one axis"),
        (lambda: tenfold.cumulative("total", X), ValueError, "unknown op"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("columns", [2, 3, 7])
@pytest.mark.parametrize("dtype", ["f4", "f8", ">i2"])
@pytest.mark.parametrize("step", [1, -1])
def test_interleaved_series_are_each_as_alone(columns, dtype, step):
    x = RANDOM.integers(-9, 9, (2, 40_003, columns)).astype(dtype)[:, ::step]
    where = RANDOM.random(x.shape) < 0.9
    calls = [
        lambda y, m, axis: tenfold.cumsum(y, axis),
        lambda y, m, axis: tenfold.cumulative("argmax", y, axis, where=m),
        lambda y, m, axis: tenfold.cumulative("sum", y, axis, reverse=True, include_initial=True),
        lambda y, m, axis: tenfold.moving("sum", y, 5, axis),
        lambda y, m, axis: tenfold.moving("argmin", y, 100, axis, center=True, min_count=1),
        lambda y, m, axis: tenfold.moving("sum", y, 3001, axis, min_count=1, where=m),
    ]
    for call in calls:
        apart = call(x.transpose(0, 2, 1).copy(), where.transpose(0, 2, 1).copy(), 2)
        assert_array_equal(call(x, where, 1), apart.transpose(0, 2, 1), strict=True)


@pytest.mark.parametrize("window", [129, 223, 224, 225, 336, 3585, 20_000, 150_000, 299_999])
@pytest.mark.parametrize("center", [False, True])
def test_long_windows_along_one_series(window, center):
    x = RANDOM.integers(-(2**40), 2**40, 300_000)
    totals = np.concatenate([[0], np.cumsum(x)])
    ends = np.arange(len(x)) + 1 + center * ((window - 1) // 2)
    expected = totals[ends.clip(0, len(x))] - totals[(ends - window).clip(0, len(x))]
    assert_array_equal(tenfold.moving("sum", x, window, min_count=0, center=center), expected)


@pytest.mark.parametrize("op", ["sum", "var"])
def test_one_huge_group_among_many_keeps_its_bound(op):
    """Each small element is under half a step of the total, so a plain float64 would drop it."""
    x = np.tile(np.float32([2**-54 * 1.75, 0]), 2**21)
    labels = np.tile([0, 1], 2**21)
    x[0], labels[-1] = 1, 300_000
    found = tenfold.grouped(op, x, labels, dtype="f8")[0]
    assert found == pytest.approx(getattr(tenfold, op)(x[::2].astype("f8")), rel=2**-36, abs=0)


@pytest.mark.parametrize("origin", [-(2**63), 1_700_000_000_000_000_001, 2**63 - 1000])
def test_variance_of_wide_integers_far_from_zero(origin):
    small = RANDOM.integers(0, 9, 3000)
    x = small + origin
    for call in (
        lambda y: tenfold.moving("var", y, 50),
        lambda y: tenfold.moving("var", y, 500),
        lambda y: tenfold.cumulative("std", y),
        lambda y: tenfold.grouped("var", y, np.arange(3000) % 7),
    ):
        assert_allclose(call(x), call(small.astype(float)), 2**-45)
    ends = np.array([-(2**63), 2**63 - 1, 2**63 - 2, 2**63 - 4])
    assert tenfold.moving("var", ends, 2)[1:].tolist() == [2.0**126, 0.25, 1]


@pytest.mark.parametrize("place", [0, 200_000, -1])
def test_the_last_group_is_found_wherever_it_lies(place):
    labels = np.arange(400_000) % 5
    labels[place] = 7
    counts = tenfold.grouped("sum", np.ones(len(labels), int), labels)
    assert_array_equal(counts, np.bincount(labels), strict=True)


@pytest.mark.parametrize("labels", [[2**63 - 1], np.uint64([2**64 - 1]), [2**50]])
def test_a_huge_label_is_refused(labels):
    with pytest.raises(ValueError, match="a label is"):
        tenfold.grouped("sum", [1.0], labels)


def test_no_results_take_no_time():
    check_script("""
        for x, axis in [(np.ones((10**12, 0)), 1), (np.ones((0, 10**12)), 0)]:
            for op in ("sum", "var", "median"):
                assert tenfold.segmented(op, x, [0], axis).size == 0
                assert tenfold.grouped(op, x, [], axis).size == 0
                assert tenfold.moving(op, x, 3, axis).size == 0
                assert tenfold.moving(op, x, 3, 1 - axis).size == 0
                assert getattr(tenfold, op)(x, 1 - axis).size == 0
            for each in (0, 1):
                assert tenfold.cumsum(x, each).size == tenfold.softmax(x, each).size == 0
                assert tenfold.layer_norm(x, each).size == 0
                assert tenfold.top_k(x, 0, axis=each)[0].size == 0
                assert tenfold.quantile(x, [], each).size == 0
            assert tenfold.sum(x) == tenfold.Accumulator("sum", None).update(x).result() == 0
    """)
