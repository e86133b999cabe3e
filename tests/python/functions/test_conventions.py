"""Where NumPy has the function, Tenfold's arguments, results and errors are NumPy's."""

import inspect

import numpy as np
import pytest

import exact
import tenfold

SHARED = ["sum", "mean", "prod", "min", "max", "all", "any", "argmin", "argmax"]
CUBE = np.arange(24).reshape(2, 3, 4) % 3


@pytest.mark.parametrize("op", SHARED)
@pytest.mark.parametrize("dtype", [d for d in exact.DTYPES if d.kind != "V"], ids=str)
def test_results_have_numpys_type_shape_and_value(op, dtype):
    x = CUBE.astype(dtype)
    for axis in [None, 1, -1, np.int8(0)] + ([] if op.startswith("arg") else [(), (2, 0)]):
        for keepdims in (False, True):
            ours = getattr(tenfold, op)(x, axis, keepdims=keepdims)
            theirs = getattr(np, op)(x, axis, keepdims=keepdims)
            assert (type(ours), ours.dtype, ours.shape) == (
                type(theirs),
                theirs.dtype,
                theirs.shape,
            )
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("op", SHARED)
@pytest.mark.parametrize("shape", [(), (0,), (0, 3), (0, 0), (2, 3)])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, -3, 2**40, 1.0, True, "0", (0, 0), (1, -1), (0,)])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_raises_what_numpy_raises(op, shape, axis):
    def outcome(function, axis):
        try:
            return function(np.ones(shape), axis).shape
        except (TypeError, ValueError, OverflowError) as error:
            return type(error)

    # Only Tenfold's arg ops take tuples, so they are held to max's rules.
    rule = np.max if op.startswith("arg") and isinstance(axis, tuple) else getattr(np, op)
    # NumPy's own functions disagree among themselves on an axis that is a bool or over 32 bits.
    expected = {True: TypeError, 2**40: np.exceptions.AxisError}
    expected = expected[axis] if axis is True or axis == 2**40 else outcome(rule, axis)
    assert outcome(getattr(tenfold, op), axis) == expected


def test_results_are_laid_out_like_the_input():
    for x in (CUBE, np.asfortranarray(CUBE), CUBE.transpose(1, 2, 0)):
        assert tenfold.sum(x, 1).strides == np.sum(x, 1).strides


def test_the_mean_of_nothing_warns_at_the_caller():
    with pytest.warns(RuntimeWarning, match="Mean of empty slice") as caught:
        assert np.isnan(tenfold.mean([]))
    assert caught[0].filename == __file__


def test_initial():
    assert tenfold.max(np.empty((2, 0)), 1, initial=-1).tolist() == [-1, -1]
    assert tenfold.min([[1, 9], [7, 8]], 1, initial=5).tolist() == [1, 5]
    assert tenfold.max(np.array([0]), initial=np.int64(2**62 + 1)) == 2**62 + 1
    assert tenfold.max(np.array([0], np.uint64), initial=2**64 - 1) == 2**64 - 1
    assert np.isnan(tenfold.max([1.0], initial=np.nan))
    assert tenfold.max([False], initial=np.True_)
    for unfit in (-np.inf, 2.5, 300):
        with pytest.raises(ValueError, match="not a value of int8"):
            tenfold.max(np.array([1], np.int8), initial=unfit)
    for unreal in ("3", np.complex64(1j)):
        with pytest.raises(TypeError, match="real number"):
            tenfold.max([1.0], initial=unreal)
    assert tenfold.max([1], initial=np.longdouble(2**62 + 1)) == 2**62 + 1


def test_an_axis_error_has_numpys_attributes():
    with pytest.raises(np.exceptions.AxisError) as raised:
        tenfold.sum(CUBE, (0, 5))
    assert (raised.value.axis, raised.value.ndim) == (5, 3)


def test_dtype_names_the_result_and_never_narrows_the_accumulator():
    assert tenfold.mean(np.array([100, 101], np.int8), dtype=np.int8) == 100
    assert tenfold.sum(np.array([1e9, 1, -1e9]), dtype="float16") == 1
    assert tenfold.sum([1.0], dtype="bfloat16").dtype == exact.FLOATS[1]
    for x, dtype in (([1.5], int), ([1], bool), ([1.5j], float)):
        with pytest.raises(TypeError):
            tenfold.sum(x, dtype=dtype)


def test_arg_ops_count_through_several_axes_in_row_major_order():
    x = np.asfortranarray(CUBE)
    assert tenfold.argmax(x) == 2
    assert tenfold.argmax(x, last=True) == 23
    assert tenfold.argmax(x, (2, 0)).tolist() == [2, 1, 0]


def test_out_is_filled_and_returned():
    for out in (np.zeros((2, 4)), np.zeros((4, 4))[::-2], np.zeros((2, 4), ">f8")):
        assert tenfold.mean(CUBE, 1, out=out) is out
        np.testing.assert_array_equal(out, CUBE.mean(1))
    scalar = np.zeros((), np.int64)
    assert tenfold.sum(CUBE, out=scalar) is scalar
    assert scalar == 24


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros((2, 1, 4)), ValueError, r"out has shape \[2, 1, 4\]"),
        (
            np.zeros((2, 4), np.int32),
            TypeError,
            "out has dtype int32, but the result of mean is float64",
        ),
        (np.broadcast_to(0.0, (2, 4)), ValueError, "read-only"),
        ([0.0] * 8, TypeError, "out must be"),
    ],
)
def test_out_is_checked(out, error, message):
    with pytest.raises(error, match=message):
        tenfold.mean(CUBE, 1, out=out)


@pytest.mark.parametrize("axis", [0, 1, ()])
def test_out_may_overlap_the_input(axis):
    x = np.random.default_rng(0).random((900, 900))
    expected = tenfold.sum_square(x, axis)
    out = x[::-1].T if axis == () else x[::-1, -1]
    np.testing.assert_array_equal(tenfold.sum_square(x, axis, out=out), expected)


def test_explain_names_the_kernel():
    points = np.zeros((100_000, 3), np.float32)
    assert "narrow columns" in tenfold.explain("sum", points, axis=0)
    assert "short rows" in tenfold.explain("l2", points, axis=1)
    with pytest.raises(ValueError, match="the ops are sum, mean"):
        tenfold.explain("mode", points)


@pytest.mark.parametrize("op", exact.OPS)
def test_every_parameter_is_documented(op):
    function = getattr(tenfold, op)
    for name in inspect.signature(function).parameters:
        assert f"\n{name} : " in inspect.getdoc(function)
