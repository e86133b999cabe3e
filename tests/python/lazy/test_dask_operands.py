"""Two operands, weighted means, the normalisations, and chunks of unknown sizes."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tenfold

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 9, 7))
HOLES = np.where(X > 1, np.nan, X).astype(np.float32)
CALLS = {
    "vecdot": lambda lift: tenfold.vecdot(lift(X), Y, 0),
    "lazy second operand": lambda lift: tenfold.vecdot(Y[0], lift(X), keepdims=True),
    "integers": lambda lift: tenfold.vecdot(lift(np.full((9, 7), 2**30 + 1)), 2**28 + 1),
    "all pairs": lambda lift: tenfold.squared_distance(lift(X)[:, None], lift(Y)[None]),
    "masked": lambda lift: tenfold.squared_distance(lift(X), 1, None, where=lift(Y) > 0),
    "average": lambda lift: tenfold.average(lift(X), 0, np.r_[0, 0, 0, 0, 1:6]),
    "whole sets": lambda lift: tenfold.average(lift(X[:4]), 0, lift(Y[:4] ** 2)),
    "nanaverage": lambda lift: tenfold.nanaverage(lift(HOLES), 1, lift(np.float32(Y**2))),
    "total weight": lambda lift: tenfold.nanaverage(lift(HOLES), 0, Y[:, 0] ** 2, True)[1],
    "softmax": lambda lift: tenfold.softmax(lift(X), 0, where=Y > -1),
    "log_softmax": lambda lift: tenfold.log_softmax(lift(X), None),
    "layer_norm": lambda lift: tenfold.layer_norm(lift(X), weight=Y[0], bias=lift(Y)),
    "rms_norm": lambda lift: tenfold.rms_norm(lift(np.float32(X))),
    "initial": lambda lift: tenfold.nansum(lift(HOLES), 0, initial=2),
    "mean": lambda lift: tenfold.var(lift(X), 1, mean=lift(Y[:, :1])),
}


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_lazy_results_are_those_of_numpys_arrays(call):
    lazy, expected = call(lambda each: da.from_array(each, 4)), call(np.asarray)
    found = lazy.compute()
    assert (
        (lazy.dtype, lazy.shape) == (found.dtype, found.shape) == (expected.dtype, expected.shape)
    )
    if found.dtype.kind == "i":
        assert found.tolist() == expected.tolist()
    assert_allclose(
        found, expected, 4 * np.finfo(found.dtype if found.dtype.kind == "f" else float).eps, 1e-15
    )


def test_weights_that_add_to_zero():
    lazy = tenfold.average(da.from_array(X, 4), 0, np.r_[1, [0] * 7, -1])
    with pytest.raises(ZeroDivisionError):
        lazy.compute()


@pytest.mark.parametrize("op", ["argmax", "nanargmin", "max_argmax"])
@pytest.mark.parametrize("last", [False, True])
def test_arg_ops_of_chunks_of_unknown_sizes(op, last):
    ties = RNG.integers(0, 3, (60, 5)).astype(float)
    keep = np.r_[[False] * 4, RNG.random(56) < 0.6]
    lazy, lazy_keep = da.from_array(ties, 2), da.from_array(keep, 2)
    for selection, expected in [
        (lazy[lazy_keep], ties[keep]),
        (lazy.T[:, lazy_keep], ties.T[:, keep]),
    ]:
        for axis in (None, 0, 1):
            (found,) = dask.compute(getattr(tenfold, op)(selection, axis, last=last))
            np.testing.assert_array_equal(found, getattr(tenfold, op)(expected, axis, last=last))


def test_a_normalisation_of_chunks_of_unknown_sizes():
    lazy = da.from_array(X, 4)
    found = tenfold.softmax(lazy[lazy[:, 0] > 0], 0).compute()
    np.testing.assert_array_equal(found, tenfold.softmax(X[X[:, 0] > 0], 0))
