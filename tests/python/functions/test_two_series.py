"""Covariance, correlation, fits and weighted variances, against exact arithmetic."""

import itertools
import math
import pickle
import tracemalloc
from fractions import Fraction

import dask.array as da
import mpmath
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore:Degrees of freedom", "ignore:.*slice")

OPS = ("covariance", "correlation", "slope", "intercept", "var", "std")
#: It is under the `e` of docs/reference/error-bounds.md.
C = 2.0**-40


def exact(op, x, y, weights):
    """The right result, and the scale of its error."""
    x, y = ([Fraction(each) for each in own.tolist()] for own in (x, y))
    w = [1] * len(x) if weights is None else [Fraction(each) for each in weights.tolist()]
    total = sum(w)
    means = [sum(a * b for a, b in zip(own, w, strict=True)) / total for own in (x, y)]
    dx, dy = ([each - mean for each in own] for own, mean in zip((x, y), means, strict=True))
    sums = [
        sum(map(math.prod, zip(a, b, w, strict=True))) for a, b in ((dx, dx), (dy, dy), (dx, dy))
    ]
    xx, yy, xy, total, mx, my = (
        mpmath.mpf(e.numerator) / e.denominator for e in map(Fraction, (*sums, total, *means))
    )
    if op in ("var", "std"):
        return (xx / total if op == "var" else mpmath.sqrt(xx / total),) * 2
    if op == "covariance":
        return xy / total, mpmath.sqrt(xx * yy) / total
    if xx == 0 or (op == "correlation" and yy == 0):
        return mpmath.nan, 0
    if op == "correlation":
        return xy / mpmath.sqrt(xx * yy), 1
    ratio = mpmath.sqrt(yy / xx)
    if op == "slope":
        return xy / xx, ratio
    return my - xy / xx * mx, ratio * abs(mx) + abs(my) + mpmath.sqrt(yy / total)


def check(op, found, x, y, weights):
    with mpmath.workprec(200):
        right, scale = exact(op, x, y, weights)
        if mpmath.isnan(right) or abs(right) > np.finfo(float).max:
            assert str(found) == str(float(right))
        else:
            assert abs(mpmath.mpf(found) - right) <= C * scale + 5e-324, (op, found, right)


def options_for(op, y, weights):
    options = {"weights": weights, "dtype": "float64"} | (
        {} if op in ("var", "std") else {"other": y}
    )
    return options | ({"correction": 0} if op == "covariance" else {})


def over_axis(op, x, y, axis, weights):
    options = options_for(op, y, weights)
    operands = [x, options.pop("other")] if "other" in options else [x]
    if op in ("slope", "intercept"):
        return getattr(tenfold.linear_fit(*operands, axis, **options), op)
    return getattr(tenfold, op)(*operands, axis, **options)


def hard_data(kind, shape, seed=0):
    """Two series along axis 0, and weights."""
    generator = np.random.default_rng(seed)
    x, noise = generator.normal(size=(2, *shape))
    y, weights = x / 2 + noise, generator.random(shape) + 0.01
    if kind == "far":
        return x + 1e12, y * 1e-3 - 1e9, weights
    if kind == "spike":
        x[[0, len(x) // 3]], y[len(x) // 3] = 1e15, -1e18
        return x, y, weights
    if kind == "lopsided":
        # The heaviest elements lie far from the first ones, which weigh next to nothing.
        x[:3] += 1e9
        weights[:3], weights[-1] = 1e-30, 1e8
        return x, y, weights
    if kind == "extreme":
        return x * 1e150, y * 1e-200, weights * 1e250
    if kind == "integers":
        return (
            (x * 9).astype(int) + 2**62,
            (y * 9).astype(int).astype("u8") + np.uint64(2**63),
            (weights * 9 + 1).astype("u1"),
        )
    return (x + 1000).astype("f4"), y.astype("f2"), weights.astype("f4")


KINDS = pytest.mark.parametrize(
    "kind", ["far", "spike", "lopsided", "extreme", "integers", "narrow"]
)
WEIGHS = pytest.mark.parametrize("weighs", [False, True])


@KINDS
@WEIGHS
@pytest.mark.parametrize("shape", [(3, 2), (150, 19), (1100, 2)])
def test_bounds_over_axes_and_in_chunks(kind, weighs, shape):
    x, y, w = hard_data(kind, shape)
    w = w if weighs else None
    for op in OPS:
        turned = [e if e is None else np.ascontiguousarray(e.T) for e in (x, y, w)]
        lazy = da.from_array(x, (shape[0] // 3, -1))
        results = [
            over_axis(op, x, y, 0, w),
            over_axis(op, *turned[:2], 1, turned[2]),
            over_axis(op, lazy, y, 0, w).compute(scheduler="sync"),
        ]
        for found in results:
            check(op, found[-1], x[:, -1], y[:, -1], w if w is None else w[:, -1])


@KINDS
@WEIGHS
@pytest.mark.parametrize("width", [1, 17])
def test_bounds_in_every_domain(kind, weighs, width):
    x, y, w = hard_data(kind, (130, width))
    w, labels = w if weighs else None, np.arange(130) % 7 % 3
    for op in OPS:
        options = options_for(op, y, w)
        windows = tenfold.moving(op, x, 10, 0, **options)
        found = [
            (tenfold.grouped(op, x, labels, **options)[0], labels == 0),
            (tenfold.segmented(op, x, [0, 100, 130], **options)[0], slice(100)),
            (tenfold.cumulative(op, x, 0, **options)[99], slice(100)),
            # The spikes have just left these windows.
            *((windows[end - 1], slice(end - 10, end)) for end in (11, 54, 55, 130)),
        ]
        for results, own in found:
            check(op, results[-1], x[own, -1], y[own, -1], w if w is None else w[own, -1])


@pytest.mark.parametrize("op", ["covariance", "correlation", "linear_fit"])
def test_either_operand_may_be_the_series(op):
    x, y, _ = hard_data("far", (200, 33))
    function, series = getattr(tenfold, op), x[:, :1]
    for pair in ((series, y), (y, series)):
        whole = [np.broadcast_to(each, y.shape).copy() for each in pair]
        np.testing.assert_allclose(function(*pair, 0), function(*whole, 0), rtol=1e-9)


def test_a_series_against_a_cube_takes_no_temporary():
    cube, series = np.ones((100, 200, 50), "f4"), np.arange(100.0)[:, None, None]
    tracemalloc.start()
    fit = tenfold.linear_fit(series, cube, 0, weights=series.ravel())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cube.nbytes / 10
    assert (fit.slope == 0).all()
    assert (fit.intercept == 1).all()


@pytest.mark.parametrize("value", [0.1, 1e12 + 0.1, 1e-300])
def test_constant_data(value):
    flat, (x, _, w) = np.full((300, 9), value), hard_data("far", (300, 9))
    for weights, axis in itertools.product((None, w), (0, 1, None)):
        assert np.isnan(tenfold.correlation(flat, x, axis, weights=weights)).all()
        assert np.isnan(tenfold.linear_fit(flat, x, axis, weights=weights)).all()
        assert np.all(tenfold.linear_fit(x, flat, axis, weights=weights).slope == 0)
        assert np.all(tenfold.covariance(x, flat, axis, weights=weights, correction=0) == 0)
        assert np.all(tenfold.var(flat, axis, weights=weights) == 0)


def test_a_correlation_never_leaves_its_range():
    x = np.random.default_rng(3).normal(size=(5000, 3))
    assert (tenfold.correlation(x, x, 1) == 1).all()
    assert np.abs(tenfold.correlation(x, 0.3 - 7 * x, 1)).max() <= 1
    assert np.nanmax(tenfold.moving("correlation", x + 1e6, 3, 0, other=x * 0.7)) <= 1


def test_whole_weights_repeat_their_elements():
    x, y, times = np.array([1.0, 4, 2, 9]), np.array([3.0, 1, 8, 2]), np.array([2, 0, 3, 1])
    xs, ys = x.repeat(times), y.repeat(times)
    assert tenfold.covariance(x, y, weights=times) == pytest.approx(np.cov(xs, ys)[0, 1])
    assert tenfold.linear_fit(x, y, weights=times) == pytest.approx(tuple(np.polyfit(xs, ys, 1)))
    assert tenfold.mean_var(x, weights=times, ddof=1) == pytest.approx((xs.mean(), xs.var(ddof=1)))


def test_a_covariance_is_a_samples_unless_told_otherwise():
    x, y = np.array([1.0, 3]), np.array([2.0, 6])
    for options, right in (({}, 4), ({"correction": 0}, 2), ({"ddof": 0}, 2)):
        assert tenfold.covariance(x, y, **options) == right
        assert tenfold.cumulative("covariance", x, other=y, **options)[-1] == right
        assert tenfold.Accumulator("covariance", **options).update(x, other=y).result() == right
    both = tenfold.moving(["var", "covariance"], x, 2, other=y)
    assert (both["var"][1], both["covariance"][1]) == (1, 4)


def test_a_pair_counts_only_if_both_members_do():
    x, y = np.array([1, np.nan, 3, 50, 7]), np.array([2, 90, 6, np.nan, 14])
    assert tenfold.nanlinear_fit(x, y) == (2, 0)
    assert np.isnan(tenfold.covariance(x, y))
    assert tenfold.linear_fit(np.ma.masked_invalid(x), np.ma.masked_invalid(y)) == (2, 0)
    assert tenfold.nancorrelation(x, y, weights=[1, -1, 1, np.nan, 1]) == 1


def test_columns_may_be_named():
    table = {
        "key": [1, 1, 1, 2, 2],
        "a": [1.0, 2, 4, 1, 2],
        "b": [2.0, 4, 8, 5, 2],
        "w": [1, 2, 1, 3, 1],
    }
    for x in (pd.DataFrame(table), pa.table(table)):
        found = tenfold.grouped("slope", x, "key", other="b", weights="w")
        np.testing.assert_allclose(np.asarray(found["a"]), [2, -3])
    frame = pd.DataFrame(table)
    pd.testing.assert_series_equal(tenfold.correlation(frame, frame.b, 0), frame.corrwith(frame.b))


def test_a_labelled_series_is_matched_by_its_dimension():
    cube = xr.DataArray(np.random.default_rng(4).random((4, 4, 4)), dims=("y", "time", "x"))
    time = xr.DataArray([0.0, 1, 3, 7], dims="time")
    xr.testing.assert_allclose(
        tenfold.correlation(time, cube, dim="time"), xr.corr(time, cube, "time")
    )
    xr.testing.assert_allclose(
        tenfold.std(cube, dim="time", weights=time), cube.weighted(time).std("time")
    )


def test_a_stream_keeps_its_weights_and_survives_a_refusal():
    stream = tenfold.Accumulator("linear_fit").update([0.0, 1], other=[1, 3], weights=[1, 2])
    with pytest.raises(ValueError, match="must not be negative"):
        stream.update([5.0], other=[0], weights=[-1])
    stream = pickle.loads(pickle.dumps(stream))
    with pytest.raises(TypeError, match="no weights cannot follow chunks with weights of int64"):
        stream.update([5.0], other=[0])
    fit = stream.update([2.0], other=[5], weights=[4]).result()
    assert (fit.slope, fit.intercept) == pytest.approx((2, 1))


@pytest.mark.parametrize("shape", [(300_000, 1), (3000, 100), (5, 60_000)])
def test_the_bits_are_the_same_at_any_thread_count(shape):
    x, y, w = hard_data("far", shape)
    found, before = set(), tenfold.get_num_threads()
    try:
        for threads in (1, 2, 5):
            tenfold.set_num_threads(threads)
            results = [
                over_axis("correlation", x, y, axis, own) for axis in (0, 1) for own in (None, w)
            ]
            results += [
                tenfold.moving("slope", x, 4, 0, other=y),
                tenfold.cumulative("var", x, 0, weights=w),
            ]
            results += [tenfold.grouped("covariance", x, np.arange(len(x)) % 3, other=y)]
            found.add(b"".join(each.tobytes() for each in results))
    finally:
        tenfold.set_num_threads(before)
    assert len(found) == 1


X = np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tenfold.var(X, 1, weights=[1, -2, 1]), ValueError, "a weight is -2"),
        (lambda: tenfold.moving("std", X, 2, weights=-X), ValueError, "must not be negative"),
        (lambda: tenfold.covariance(X, X.T), ValueError, "broadcast"),
        (lambda: tenfold.correlation(X, X, 0, weights=[1, 2, 3]), ValueError, "Shape of weights"),
        (lambda: tenfold.var(X, weights=X, mean=1), ValueError, "no weights with a mean"),
        (lambda: tenfold.var(X, weights=X * 1j), TypeError, "real numbers"),
        (lambda: tenfold.correlation(X * 1j, X), TypeError, "real numbers"),
        (lambda: tenfold.moving("correlation", X, 2), TypeError, "needs other="),
        (lambda: tenfold.moving("mean", X, 2, other=X), TypeError, "no option 'other'"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("shape", [(5, 5), (5, 3), (2, 5, 5)])
@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_a_series_lies_along_the_reduced_axis(shape, wrap):
    rng, axis = np.random.default_rng(0), len(shape) - 2
    series, cube = rng.normal(size=5), rng.normal(size=shape)
    wanted = tenfold.linear_fit(series[:, None], cube, axis).slope
    np.testing.assert_array_equal(tenfold.linear_fit(series, wrap(cube), axis).slope, wanted)
    moved = [
        tenfold.moving("covariance", wrap(cube), 3, axis, other=e)
        for e in (series, series[:, None])
    ]
    np.testing.assert_array_equal(*moved)


def test_a_series_beside_a_table_gives_a_result_for_each_named_column():
    columns = {"a": [1.0, 2, 4], "b": [3.0, 5, 9], "c": [4.0, 2, -2]}
    table, frame = pa.table(columns), pd.DataFrame(columns, index=[1, 2, 4])
    wanted = {"a": 1, "b": 2, "c": -2}
    assert tenfold.linear_fit(table["a"], table, axis=0).slope.to_pylist() == [
        pytest.approx(wanted)
    ]
    assert tenfold.correlation(table, table["a"], axis=0).column_names == ["a", "b", "c"]
    assert list(tenfold.linear_fit(frame.index, frame, axis=0).slope) == pytest.approx([1, 2, -2])
    dataset = frame.rename_axis("t").to_xarray()
    slopes = tenfold.linear_fit(dataset.t, dataset, dim="t").slope
    assert {name: float(each) for name, each in slopes.items()} == pytest.approx(wanted)
    with pytest.raises(TypeError, match="cannot be a name"):
        tenfold.linear_fit("t", dataset, dim="t")


def test_a_stream_of_tables_lays_its_operands_as_the_function_does():
    table = pa.table({"a": [1.0, 2, 4], "b": [3.0, 5, 9], "c": [4.0, 2, -2]})
    values = np.array(table)

    def streamed(op, **operands):
        return tenfold.Accumulator(op, axis=0).update(table, **operands).result()

    wanted = tenfold.covariance(values, values, 0)
    np.testing.assert_allclose(streamed("covariance", other=table.select(["c", "a", "b"])), wanted)
    wanted = tenfold.covariance(values, values[:, :1], 0)
    np.testing.assert_allclose(streamed("covariance", other=table["a"]), wanted)
    np.testing.assert_array_equal(streamed("sum", where=pa.array([True, False, True])), [5, 12, 2])
