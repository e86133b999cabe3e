import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenfold

RNG = np.random.default_rng(0)
MASK = RNG.random((5, 6)) < 0.3
MASK[:, 2] = True
X = np.ma.array(np.where(MASK, np.nan, RNG.normal(size=MASK.shape)), mask=MASK)


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    assert_allclose(np.ma.filled(found, 0), np.ma.filled(expected, 0))


@pytest.mark.parametrize(
    "op",
    [
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "min",
        "max",
        "any",
        "all",
        "median",
        "cumsum",
        "average",
    ],
)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_as_numpy_ma(op, axis):
    integers = np.ma.array(np.arange(30).reshape(5, 6) % 4, mask=MASK)
    for x in (X, integers, np.ma.array(integers.data)):
        assert_same(getattr(tenfold, op)(x, axis), getattr(np.ma, op)(x, axis))


def test_options_and_other_families():
    assert tenfold.sum(X[:, 2]) is np.ma.masked
    assert_same(tenfold.var(X, 1, ddof=3, keepdims=True), X.var(1, ddof=3, keepdims=True))
    assert_same(tenfold.argmax(X, 1), X.argmax(1))
    assert tenfold.argmax(X, 0).mask.tolist() == MASK.all(0).tolist()
    assert_array_equal(tenfold.count(X, 0), X.count(0))
    assert_same(tenfold.min_max(X, 0)[1], X.max(0))
    assert_same(tenfold.summarize(X, ["mean", "median"], 0)["median"], np.ma.median(X, 0))
    assert_same(tenfold.quantile(X, [0.5], 0)[0], np.ma.median(X, 0))
    assert_same(tenfold.vecdot(np.ones((2, 1, 6)), X)[0], X.sum(1))
    assert_same(tenfold.softmax(X, 1), np.ma.exp(X) / np.ma.exp(X).sum(1, keepdims=True))
    assert_same(tenfold.mean(X * 1j, 0), X.mean(0) * 1j)
    weights = np.ma.array([1.0, 2, 3, 4, 5], mask=[1, 0, 0, 0, 0])
    assert_same(tenfold.average(X, 0, weights), np.ma.average(X[1:], 0, weights[1:].data))
    assert tenfold.average(
        np.ma.array([[1, 2], [3, 4]], mask=[[0, 0], [0, 1]]), 0, [0, 1]
    ).tolist() == [3, None]
    assert tenfold.nanmax(np.ma.array([1, np.nan, 9], mask=[0, 0, 1])) == 1


def test_domains():
    x = np.ma.array([1, 2, 3, 4], mask=[0, 1, 0, 0])
    assert tenfold.grouped("max", x, [0, 1, 2, 2]).tolist() == [1, None, 4]
    assert tenfold.grouped("max", x, [0, 1, 2, 2], fill_value=-1).tolist() == [1, -1, 4]
    assert tenfold.moving("sum", x, 2).tolist() == [None, None, None, 7]


def test_out():
    out = np.ma.zeros(6)
    assert tenfold.mean(X, 0, out=out) is out
    assert_same(out, X.mean(0))
    with pytest.raises(ValueError, match="out must be a masked array"):
        tenfold.mean(X, 0, out=np.zeros(6))


def test_dask():
    assert_same(tenfold.mean(da.from_array(X, 2), 0).compute(), X.mean(0))


def test_the_data_is_not_copied():
    x = np.ma.array(np.ones((1024, 1024)), mask=np.eye(1024, dtype=bool))
    tracemalloc.start()
    tenfold.std(x, 0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.1 * x.mask.nbytes


def test_the_empty_prefix_moves_no_mask():
    x = np.ma.array([1, 2, 4], mask=[0, 1, 0])
    assert tenfold.cumulative("sum", x, include_initial=True)[1:].tolist() == [1, None, 5]
    found = tenfold.cumulative("sum", x, include_initial=True, reverse=True)
    assert found[:-1].tolist() == [5, None, 4]
