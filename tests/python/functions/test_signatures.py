"""NumPy's whole signatures, and what it does with `out` and with subclasses."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold

X = np.random.default_rng(0).normal(size=(4, 5))
SHARED = [name for name in tenfold.__all__ if hasattr(np, name) and name not in ("vecdot", "load")]


@pytest.mark.parametrize("name", SHARED)
def test_numpys_arguments_are_there_in_its_order(name):
    theirs, ours = (inspect.signature(getattr(each, name)).parameters for each in (np, tenfold))
    for place, each in list(enumerate(theirs.values()))[1:]:
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            assert list(ours)[place] == each.name
            assert ours[each.name].kind is each.kind
        elif each.name != "interpolation":
            assert each.name in ours


def test_initial_joins_a_sum_or_a_product():
    assert tenfold.sum(np.int8([100, 100]), None, None, None, False, 2**62) == 2**62 + 200
    assert tenfold.nanprod([2, np.nan], initial=0.25) == 0.5
    assert tenfold.sum([1j], initial=2 + 1j) == 2 + 2j
    assert_array_equal(tenfold.sum(np.zeros((0, 2)), 0, initial=3), [3, 3])
    found = tenfold.sum(np.float32([2**25, 1]), initial=-(2**25))
    assert (found, found.dtype) == (1, np.float32)
    for initial in (0.5, -1, np.nan):
        with pytest.raises(ValueError, match="is not a value of uint64"):
            tenfold.sum(np.uint8([1]), initial=initial)


@pytest.mark.parametrize("op", ["var", "std", "nanvar", "nanstd"])
def test_a_variance_is_about_the_mean_that_it_is_given(op):
    x = np.where(X > 1, np.nan, X) if op.startswith("nan") else X
    function, own = getattr(tenfold, op), tenfold.nanmean(x, 1, keepdims=True)
    assert_array_equal(function(x, 1, ddof=1, mean=own), function(x, 1, ddof=1))
    power = 1 if op.endswith("var") else 0.5
    assert_allclose(function(x, 1, mean=3), np.nanmean((x - 3) ** 2, 1) ** power)
    assert function(np.float32([1, 2]), mean=0.0).dtype == np.float32


def test_out_of_another_dtype():
    wide = np.zeros(())
    assert tenfold.sum(np.float32([2**25, 1]), out=wide) == 2**25 + 1
    assert_array_equal(tenfold.argmax(X, 0, np.zeros(5, np.int32)), X.argmax(0))
    assert_array_equal(tenfold.any(X > 1, 0, np.zeros(5)), (X > 1).any(0))
    assert_array_equal(tenfold.max(X, 0, np.zeros(5, np.float32)), X.max(0).astype(np.float32))
    assert tenfold.sum([[1.0, 2]], 0, initial=1, out=np.zeros(2, complex)).tolist() == [2, 3]
    assert tenfold.quantile(X, 0, out=np.zeros(1)) == [X.min()]


class Tagged(np.ndarray):
    def __array_finalize__(self, parent):
        self.tag = getattr(parent, "tag", None)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("op", ["sum", "nanmean", "var", "max", "argmin", "cumsum", "any"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_subclasses_come_back_as_from_numpy(op, axis, tmp_path):
    tagged = X.view(Tagged)
    tagged.tag = "kept"
    np.save(tmp_path / "x.npy", X)
    for x in (tagged, np.matrix(X), np.load(tmp_path / "x.npy", mmap_mode="r")):
        found, expected = getattr(tenfold, op)(x, axis), getattr(np, op)(x, axis)
        if not isinstance(expected, np.memmap):
            assert type(found) is type(expected)
        assert found.shape == expected.shape
        assert getattr(found, "tag", None) == getattr(expected, "tag", None)
        assert_allclose(found, expected)


def test_a_subclass_with_its_own_arithmetic_is_refused():
    class WithUnit(np.ndarray):
        def __array_ufunc__(self, *_, **__):
            return NotImplemented

    with pytest.raises(TypeError, match="plain values"):
        tenfold.var(X.view(WithUnit), 0)
