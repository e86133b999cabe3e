"""The statistics and the fused functions, against NumPy's conventions and exact arithmetic."""

import functools
import warnings
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exact
import tenfold

NAN_FAMILY = [f"nan{op}" for op in ("sum", "mean", "var", "std", "min", "max", "argmin", "argmax")]
MASKED = ["sum", "mean", "prod", "min", "max", "all", "any", "var", "std", *NAN_FAMILY[:6]]
RANDOM = np.random.default_rng(0)
CUBE = RANDOM.uniform(0.5, 1.5, (5, 6, 37))
HOLED = np.where(RANDOM.random(CUBE.shape) < 0.3, np.nan, CUBE)


def outcome(function, *arguments, **options):
    """The result or the error's type, and the warnings that are not NumPy's own about division."""
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("always")
        try:
            result = function(*arguments, **options)
        except (ValueError, TypeError, ZeroDivisionError) as error:
            return type(error), []
    return result, sorted(
        {str(warning.message).rstrip(".").replace("axis", "slice") for warning in caught}
    )


def assert_like_numpy(name, *arguments, **options):
    got, said = outcome(getattr(tenfold, name), *arguments, **options)
    expected, should_say = outcome(getattr(np, name), *arguments, **options)
    assert said == should_say
    if isinstance(expected, type):
        assert got is expected
        return
    expected = np.asarray(expected)
    np.testing.assert_allclose(
        got, expected, 1e-12 if expected.dtype == np.float64 else 1e-5, strict=True
    )


@pytest.mark.parametrize("name", ["var", "std", "count_nonzero", *NAN_FAMILY])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.int64, bool])
def test_results_types_and_warnings_are_numpys(name, dtype):
    x = HOLED.astype(dtype) if np.dtype(dtype).kind == "f" else (CUBE * 3 - 2).astype(dtype)
    for axis in (None, 0, -1, *([] if "arg" in name else [(0, 2), ()])):
        for keepdims in (False, True):
            assert_like_numpy(name, x, axis=axis, keepdims=keepdims)


@pytest.mark.parametrize("name", ["var", "std", *NAN_FAMILY])
@pytest.mark.parametrize(
    "x",
    [
        np.float32([[np.nan, np.nan], [1, np.nan]]),
        np.zeros((2, 0)),
        np.array([[np.inf, 1], [2, 3]]),
    ],
)
def test_sets_with_too_few_elements(name, x):
    assert_like_numpy(name, x, axis=1)
    if "var" in name or "std" in name:
        for ddof in (1, 2, 0.5):
            assert_like_numpy(name, x, axis=1, ddof=ddof)


def test_a_warning_points_at_the_caller():
    with pytest.warns(RuntimeWarning, match="All-NaN slice") as caught:
        tenfold.nanmax(np.float32([np.nan]))
    assert caught[0].filename == __file__


def test_nanargmax_never_points_at_a_nan():
    assert tenfold.nanargmax(np.array([np.nan, -np.inf])) == 1
    assert tenfold.nanargmin(np.array([np.inf, np.inf, np.nan]), last=True) == 1


@pytest.mark.parametrize("name", MASKED)
@pytest.mark.parametrize("shape", [CUBE.shape, (6, 1), (37,), ()])
def test_where(name, shape):
    options = {"where": np.random.default_rng(1).random(shape) < 0.6}
    if name[-3:] in ("min", "max"):
        assert_like_numpy(name, CUBE, axis=0, **options)
        options["initial"] = 1
    for x in (CUBE, HOLED.astype(np.float32), (CUBE * 3).astype(np.int64)):
        for axis in (None, 0, 2):
            wraps = {"dtype": x.dtype} if name == "prod" and x.dtype == np.int64 else {}
            assert_like_numpy(name, x, axis=axis, **options, **wraps)


def test_what_a_mask_hides_cannot_spoil_the_result():
    x = np.array([np.nan, 1, np.inf, 3])
    where = [False, True, False, True]
    assert tenfold.mean_var(x, where=where) == (2, 1)
    assert tenfold.logsumexp(x, where=where) == tenfold.logsumexp(x[1::2])
    with pytest.raises(TypeError, match="a mask must be bool, not int64"):
        tenfold.sum(x, where=np.array([0, 1, 0, 1]))
    with pytest.raises(
        ValueError, match=r"mask has shape \[3\], which does not broadcast to \[4\]"
    ):
        tenfold.sum(x, where=[True] * 3)


def test_correction_and_ddof():
    assert tenfold.var([1, 2], correction=1) == tenfold.var([1, 2], ddof=1) == 0.5
    with pytest.raises(ValueError, match="simultaneously"):
        tenfold.var([1, 2], correction=1, ddof=1)
    with pytest.raises(TypeError, match="ask for a float type"):
        tenfold.var([1, 2], dtype=int)


def test_a_large_offset():
    assert tenfold.var(np.float32([10000001, 10000002, 10000004])) == np.float32(1.5555556)
    assert tenfold.var(np.int64([2**62 + 1, 2**62 + 2, 2**62 + 4])) == 14 / 9
    assert tenfold.std(np.array([-1e308, 1e308])) == 1e308
    assert tenfold.std(np.array([0, 2e-300])) == 1e-300


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=150),
    st.sampled_from([0, 1e4, -1e9, 1e15]),
    st.sampled_from([np.float32, np.float64, np.int64]),
    st.integers(1, 40),
)
def test_variance_against_exact_arithmetic(values, offset, dtype, chunk):
    x = (np.array(values) + offset).astype(dtype)
    terms = [Fraction(value) for value in x.tolist()]
    mean = sum(terms) / len(terms)
    true = sum((term - mean) ** 2 for term in terms) / len(terms)
    accumulator = tenfold.Accumulator("var", dtype=np.float64)
    for start in range(0, len(x), chunk):
        accumulator.update(x[start : start + chunk])
    allowed = true * Fraction(2) ** (-32 if dtype is np.float32 else -45) + Fraction(
        np.spacing(float(true))
    )
    for got in (tenfold.var(x, dtype=np.float64), accumulator.result()):
        assert abs(Fraction(got) - true) <= allowed


@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
def test_pairs_equal_their_parts(dtype):
    x = np.asfortranarray((CUBE * 9 - 4).clip(0).astype(dtype))
    pairs = {
        "min_max": ("min", "max"),
        "min_argmin": ("min", "argmin"),
        "max_argmax": ("max", "argmax"),
    }
    for axis in (None, 1, (0, 2)):
        for name, parts in pairs.items():
            for got, part in zip(getattr(tenfold, name)(x, axis), parts, strict=True):
                np.testing.assert_array_equal(got, getattr(tenfold, part)(x, axis), strict=True)
        mean, variance = tenfold.mean_var(x, axis, correction=1)
        exact.check("mean", x, range(3) if axis is None else np.atleast_1d(axis), mean)
        np.testing.assert_array_equal(variance, tenfold.var(x, axis, ddof=1), strict=True)


def test_a_pair_of_outs():
    out = np.empty(5), np.empty(5, np.int64)
    values, indices = tenfold.max_argmax(CUBE, (1, 2), out=out)
    assert values is out[0]
    assert indices.tolist() == CUBE.reshape(5, -1).argmax(1).tolist()
    with pytest.raises(TypeError, match="must be a pair"):
        tenfold.min_max(CUBE, out=out[0])


@pytest.mark.parametrize("second", exact.DTYPES, ids=str)
def test_two_operands_combine_types_as_numpy_does(second):
    for first in exact.DTYPES:
        a, b = (CUBE * 3).astype(first), (CUBE[0, :, :1] * 3).astype(second)
        got = tenfold.vecdot(a, b, -2)
        if ml_dtypes.bfloat16 not in (first, second):
            assert got.dtype == np.zeros(1, np.result_type(first, second)).sum().dtype
        a, b = a.astype(np.float64), b.astype(np.float64)
        np.testing.assert_allclose(
            got.astype(np.float64), (a * b).sum(1), 1e-2 if got.itemsize == 2 else 1e-6
        )


def test_pairwise_distances():
    a, b = CUBE[0], CUBE[1, :4]
    np.testing.assert_allclose(
        tenfold.squared_distance(a[:, None], b[None]), ((a[:, None] - b) ** 2).sum(-1), 1e-14
    )
    assert tenfold.squared_distance(np.uint8([1, 255]), np.uint8([3, 0])) == 4 + 255**2
    with pytest.raises(ValueError, match="do not broadcast"):
        tenfold.vecdot(a, b)


@pytest.mark.parametrize(
    ("axis", "shape"),
    [
        (None, CUBE.shape),
        (1, CUBE.shape),
        (0, (5,)),
        (-2, (6,)),
        ((2, 0), (37, 5)),
        (0, (37,)),
        (None, (37,)),
    ],
)
def test_average(axis, shape):
    weights = np.random.default_rng(2).random(shape)
    assert_like_numpy("average", CUBE, axis=axis, weights=weights)
    assert_like_numpy(
        "average", CUBE.astype(np.float32), axis=axis, weights=weights > -1, keepdims=True
    )
    assert_like_numpy("average", CUBE, axis=axis, weights=weights * 0)


def test_average_broadcasts_and_keeps_its_range():
    mask = CUBE[..., :1] > 0.6
    np.testing.assert_allclose(tenfold.average(CUBE, 1, mask), CUBE.mean(1, where=mask), 1e-14)
    assert tenfold.average(CUBE) == tenfold.mean(CUBE)
    for scale in (1e200, 1e-200):
        assert tenfold.average(
            np.array([scale, 3 * scale]), weights=np.full(2, scale)
        ) == pytest.approx(2 * scale, 1e-15, 0)


@pytest.mark.parametrize("axis", [-1, 1, (0, 2), None])
def test_normalizations(axis):
    over = {"axis": axis, "keepdims": True}
    weight, bias = CUBE[0, :, :1], CUBE[1, 0]
    centred = CUBE - CUBE.mean(**over)
    proportions = np.exp(CUBE) / np.exp(CUBE).sum(**over)
    for got, expected in [
        (tenfold.softmax(CUBE + 1000, axis), proportions),
        (tenfold.log_softmax(CUBE, axis), np.log(proportions)),
        (
            tenfold.layer_norm(CUBE, axis, weight=weight, bias=bias),
            centred / np.sqrt(CUBE.var(**over) + 1e-5) * weight + bias,
        ),
        (
            tenfold.rms_norm(CUBE, axis, weight=weight, eps=1),
            CUBE / np.sqrt((CUBE**2).mean(**over) + 1) * weight,
        ),
        (tenfold.l2_normalize(CUBE * 1e200, axis), CUBE / np.sqrt((CUBE**2).sum(**over))),
    ]:
        np.testing.assert_allclose(got, expected, 1e-11, 1e-13, strict=True)


def test_corners_of_the_normalizations():
    assert tenfold.softmax(np.float32([-np.inf, 5, 5])).tolist() == [0, 0.5, 0.5]
    assert np.isnan(tenfold.softmax([1, np.nan])).all()
    assert tenfold.log_softmax(np.array([0, -100.0]))[0] == pytest.approx(-np.exp(-100), 1e-13, 0)
    assert tenfold.layer_norm(np.float32([1e7 + 1, 1e7 + 3]), eps=0).tolist() == [-1, 1]
    assert tenfold.l2_normalize(np.zeros(2)).tolist() == [0, 0]
    assert tenfold.softmax(np.zeros((0, 3))).shape == (0, 3)
    assert tenfold.softmax(np.ones(4, ml_dtypes.bfloat16)).dtype == ml_dtypes.bfloat16
    x = np.float32([3, 4])
    assert tenfold.l2_normalize(x, out=x) is x
    np.testing.assert_array_equal(x, np.float32([0.6, 0.8]))
    with pytest.raises(ValueError, match="weight has shape"):
        tenfold.layer_norm(x, weight=np.ones(3))
    with pytest.raises(ValueError, match="eps is -1"):
        tenfold.rms_norm(x, eps=-1)


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize(("shape", "axis"), [((4,), 0), ((4, 4), 0), ((4, 4), 1), ((4, 4), -2)])
def test_vecdot_counts_its_axis_in_each_operand(shape, axis, keepdims):
    a, b = np.arange(64.0).reshape(4, 4, 4), np.arange(np.prod(shape)).reshape(shape)
    for pair in ((a, b), (b, a)):
        np.testing.assert_array_equal(
            tenfold.vecdot(*pair, axis, keepdims=keepdims),
            np.vecdot(*pair, axis=axis, keepdims=keepdims),
            strict=True,
        )


def test_a_python_number_takes_the_other_operands_dtype():
    np.testing.assert_array_equal(
        tenfold.squared_distance(np.float32([3, 4]), 0), np.float32(25), strict=True
    )
    assert tenfold.vecdot(np.int8([1, 2]), 0.5) == 1.5


@pytest.mark.parametrize("weights", [None, np.arange(6)])
def test_average_returns_the_weights(weights):
    for got, expected in zip(
        tenfold.average(CUBE, 1, weights, True), np.average(CUBE, 1, weights, True), strict=True
    ):
        np.testing.assert_allclose(got, expected, 1e-14, strict=True)


def test_weights_do_not_widen_the_array():
    with pytest.raises(ValueError, match="broadcast"):
        tenfold.average(np.ones((1, 3)), 1, np.ones((5, 3)))


@pytest.mark.parametrize("axis", [1, -2])
def test_vecdot_refuses_an_axis_that_one_operand_lacks(axis):
    with pytest.raises(np.exceptions.AxisError):
        tenfold.vecdot(np.ones((3, 3)), np.ones(3), axis)


def test_a_whole_average_and_its_weight_are_scalars():
    assert [type(each) for each in tenfold.average(CUBE, returned=True)] == [CUBE.dtype.type] * 2


def test_a_correction_is_a_number():
    with pytest.raises(TypeError, match="real number"):
        tenfold.var(CUBE, correction="1")


@pytest.mark.parametrize("op", ["var", "std", "nanvar", "nanstd", "mean_var"])
def test_any_correction_conflicts_with_a_ddof(op):
    for call in (
        functools.partial(getattr(tenfold, op), CUBE),
        functools.partial(tenfold.Accumulator, op),
    ):
        for correction in (0, 0.0, 1):
            with pytest.raises(ValueError, match="simultaneously"):
                call(ddof=1, correction=correction)
    assert getattr(tenfold, op)(CUBE, ddof=0, correction=1) == getattr(tenfold, op)(CUBE, ddof=1)


@pytest.mark.parametrize(
    ("x", "weights"),
    [(2049.0, np.float16(1)), (300, np.uint8(1)), (-1, np.uint8(2)), (0.1, np.float32(3)), (1, 2)],
)
def test_a_python_number_keeps_its_own_dtype_in_an_average(x, weights):
    got = tenfold.average(x, weights=weights, returned=True)
    assert got == (pytest.approx(x, 1e-15), weights)
    assert [each.dtype for each in got] == [np.float64] * 2


@pytest.mark.parametrize("axis", [(2, 0), (2, 0, 1), (-1, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 3, 3), (1, 3, 1)])
def test_weights_follow_the_order_of_their_axes(axis, shape):
    random = np.random.default_rng(3)
    x, weights = random.random(shape), random.random([shape[each] for each in axis])
    np.testing.assert_allclose(
        tenfold.average(x, axis, weights, True), np.average(x, axis, weights, True), 1e-14
    )


def test_every_route_warns_at_the_caller():
    for call in (
        lambda: tenfold.nanmean([np.nan]),
        lambda: tenfold.average(np.empty(0)),
        tenfold.Accumulator("var", ddof=1).update([1.0]).result,
    ):
        with pytest.warns(RuntimeWarning) as caught:
            call()
        assert caught[0].filename == __file__


@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
def test_count_and_linf(dtype):
    x = RANDOM.integers(-100, 100, CUBE.shape).astype(dtype)
    wide = x.astype(np.float64)
    for axis in (None, 0, 2, (0, 1), ()):
        got = tenfold.linf(x, axis)
        assert got.dtype == (dtype if dtype in exact.FLOATS else np.float64)
        np.testing.assert_array_equal(got.astype(np.float64), np.abs(wide).max(axis))
        holed = HOLED.astype(dtype) if dtype in exact.FLOATS else x
        expected = (~np.isnan(holed.astype(np.float64))).sum(axis)
        np.testing.assert_array_equal(tenfold.count(holed, axis), expected, strict=True)


def test_linf_at_the_ends_of_the_range():
    assert tenfold.linf(np.int8([-128, 127])) == 128
    assert tenfold.linf(np.int64([-(2**63), 5])) == 2**63
    assert tenfold.linf(np.uint64([2**64 - 1])) == 2.0**64
    assert tenfold.linf([-np.inf, 1]) == np.inf
    assert np.isnan(tenfold.linf([np.inf, np.nan, 1]))
    assert not np.signbit(tenfold.linf([-0.0]))
    assert tenfold.linf(np.ones((0, 2)), 0).tolist() == [0, 0]


@pytest.mark.parametrize("axis", [None, 0, 2, (0, 1)])
def test_nanprod(axis):
    assert_like_numpy("nanprod", HOLED, axis)
    assert_like_numpy("nanprod", np.full((2, 2, 2), np.nan, np.float32), axis)
    assert_like_numpy("nanprod", (CUBE * 2).astype(np.int16)[:2, :2, :9], axis)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nanaverage_passes_over_a_nan_with_its_weight(dtype):
    x, weights = HOLED.astype(dtype), CUBE[::-1].astype(dtype)
    weights[np.isnan(x)] = np.inf
    for axis in (None, 2, (0, 1)):
        kept = np.where(np.isnan(x), 0, weights).astype(np.float64)
        got, total = tenfold.nanaverage(x, axis, weights, returned=True)
        rtol = 8 * np.finfo(dtype).eps
        np.testing.assert_allclose(got, np.nansum(x * kept, axis) / kept.sum(axis), rtol)
        np.testing.assert_allclose(total, kept.sum(axis), rtol)
    assert tenfold.nanaverage([1, np.nan, 4]) == 2.5
    assert np.isnan(tenfold.nanaverage([1.0, 2], weights=[np.nan, 1]))
    with pytest.warns(RuntimeWarning):
        assert np.isnan(tenfold.nanaverage([np.nan, np.nan], weights=[1, 2]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logsumexp_keeps_its_digits_near_zero(dtype):
    x = np.array([[0, -20, -30], [-60, 0, -70], [1e-9, -25, -np.inf]], dtype)
    for each in (x, np.pad(x, ((0, 0), (50, 50)), constant_values=-np.inf)):
        exact.check("logsumexp", each, (1,), tenfold.logsumexp(each, 1))
        exact.check(
            "logsumexp", each, (1,), tenfold.Accumulator("logsumexp").update(each.T).result()
        )
    assert tenfold.logsumexp(x[1]) == pytest.approx(np.exp(-60.0) + np.exp(-70.0), 1e-6, 0)
