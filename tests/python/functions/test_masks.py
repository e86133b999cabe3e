"""With a mask, every op gives what it gives for the elements that are kept, and for those alone."""

import dask.array as da
import numpy as np
import pytest

import exact
import tenfold

RANDOM = np.random.default_rng(0)
SHAPE = (7, 37, 3)
MASK = RANDOM.random(SHAPE) < 0.6
# No set is wholly hidden, along any axis.
MASK[np.indices(SHAPE).sum(0) % 3 == 0] = True
MASKS = [MASK, np.asfortranarray(MASK), MASK[::-1, ::-1].copy()[::-1, ::-1]]
AXES = [(0,), (1,), (2,), (0, 2), (0, 1, 2)]
ARG_OPS = ["argmin", "argmax", "nanargmin", "nanargmax", "min_argmin", "max_argmax"]
NORMALIZATIONS = ["softmax", "log_softmax", "layer_norm", "rms_norm", "l2_normalize"]


def poisoned(dtype):
    """Small values with ties. A hidden one would spoil any result that it reached."""
    x = RANDOM.integers(1, 6, SHAPE).astype(dtype)
    if x.dtype in exact.FLOATS:
        x[~MASK] = RANDOM.choice([np.nan, np.inf, -np.inf], (~MASK).sum())
    else:
        x[~MASK] = RANDOM.choice([0, 100], (~MASK).sum())
    return x


def by_set(x, axes):
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, np.prod(np.take(SHAPE, axes)))


def kept_sets(x, axes):
    return [row[keeps] for row, keeps in zip(by_set(x, axes), by_set(MASK, axes), strict=True)]


@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
@pytest.mark.parametrize("op", ARG_OPS)
def test_an_index_counts_the_hidden_elements_but_never_names_one(op, dtype):
    x, function = poisoned(dtype), getattr(tenfold, op)
    for axes, mask, last in zip(AXES, MASKS * 2, [False, True] * 3, strict=False):
        got = function(x, axes, where=mask, last=last)
        places = kept_sets(np.broadcast_to(np.arange(MASK.size).reshape(SHAPE), SHAPE), axes)
        everywhere = by_set(np.arange(MASK.size).reshape(SHAPE), axes)
        for i, values in enumerate(kept_sets(x, axes)):
            best = values.min() if "min" in op else values.max()
            winner = places[i][values == best][-1 if last else 0]
            assert everywhere[i][np.ravel(got[1] if "_" in op else got)[i]] == winner
            assert "_" not in op or np.ravel(got[0])[i] == best


@pytest.mark.parametrize("op", ARG_OPS)
def test_a_set_that_is_wholly_hidden_has_no_index(op):
    with pytest.raises(ValueError, match=r"the mask hides wholly"):
        getattr(tenfold, op)(np.ones((2, 3)), 1, where=[[True], [False]])


def test_a_kept_element_wins_even_if_it_is_the_worst_value():
    for worst in (np.float32(-np.inf), np.int8(-128), np.uint64(0), np.False_):
        x, mask = np.full(70, worst), np.arange(70) == 41
        assert tenfold.argmax(x, where=mask) == tenfold.argmax(x, where=mask, last=True) == 41


@pytest.mark.parametrize("dtype", exact.DTYPES, ids=str)
def test_min_max(dtype):
    x = poisoned(dtype)
    for axes, mask in zip(AXES, MASKS * 2, strict=False):
        least, greatest = tenfold.min_max(x, axes, where=mask)
        assert np.ravel(least).tolist() == [values.min() for values in kept_sets(x, axes)]
        assert np.ravel(greatest).tolist() == [values.max() for values in kept_sets(x, axes)]


def test_min_max_needs_initial_only_for_a_set_that_is_wholly_hidden():
    x, mask = np.array([[1, 9], [4, 5]]), [[True, True], [False, False]]
    with pytest.raises(ValueError, match=r"identity|initial"):
        tenfold.min_max(x, 1, where=mask)
    assert np.array(tenfold.min_max(x, 1, where=mask, initial=3)).tolist() == [[1, 3], [9, 3]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.int64])
@pytest.mark.parametrize("op", ["vecdot", "squared_distance", "average", "nanaverage"])
def test_two_operands(op, dtype):
    a, b = poisoned(dtype), poisoned(dtype)

    def function(first, second, axis, **options):
        arguments = (axis, second) if "average" in op else (second, axis)
        return getattr(tenfold, op)(first, *arguments, **options)

    for axes, mask in zip(AXES, MASKS * 2, strict=False):
        pairs = zip(kept_sets(a, axes), kept_sets(b, axes), strict=True)
        expected = np.array([function(first, second, 0) for first, second in pairs])
        got = function(a, np.asfortranarray(b), axes, where=mask)
        np.testing.assert_array_equal(np.ravel(got), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int16])
@pytest.mark.parametrize("op", NORMALIZATIONS)
def test_normalizations(op, dtype):
    x, function = poisoned(dtype), getattr(tenfold, op)
    for axes, mask in zip(AXES, MASKS * 2, strict=False):
        got = function(x, axes, where=mask)
        assert (got[~MASK] == (-np.inf if op == "log_softmax" else 0)).all()
        expected = np.concatenate([function(values) for values in kept_sets(x, axes)])
        ulp = np.finfo(got.dtype).eps
        np.testing.assert_allclose(np.concatenate(kept_sets(got, axes)), expected, 8 * ulp, 4 * ulp)


@pytest.mark.parametrize("op", NORMALIZATIONS)
def test_a_normalization_of_a_set_that_is_wholly_hidden(op):
    got = getattr(tenfold, op)(np.ones((2, 40), np.float32), where=[[False], [True]])
    assert (got[0] == (-np.inf if op == "log_softmax" else 0)).all()
    assert np.isfinite(got[1]).all()


@pytest.mark.parametrize("op", [*ARG_OPS, "min_max", "linf", "count", "nanprod"])
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_chunks_follow_the_mask_too(op):
    x, function = poisoned(np.float32), getattr(tenfold, op)
    lazy = function(da.from_array(x, (2, 10, 3)), (0, 1), where=MASK)
    got = [each.compute() for each in lazy] if isinstance(lazy, tuple) else lazy.compute()
    np.testing.assert_array_equal(got, function(x, (0, 1), where=MASK))
