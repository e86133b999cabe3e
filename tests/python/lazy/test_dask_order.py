"""Order statistics of Dask arrays give what those of the whole array give."""

import weakref

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tenfold

X = np.random.default_rng(0).normal(size=(40, 6, 30))


@pytest.fixture(params=["joined", "searched"])
def _each_way(request):
    with dask.config.set({"array.chunk-size": "128MiB" if request.param == "joined" else "200B"}):
        yield


def check(function, x, *arguments, **options):
    lazy = function(da.from_array(x, (15, 4, 16)), *arguments, **options)
    plain = {name: np.asarray(v) if isinstance(v, da.Array) else v for name, v in options.items()}
    expected = function(x, *arguments, **plain)
    pairs = zip(lazy, expected, strict=True) if isinstance(lazy, tuple) else [(lazy, expected)]
    for got, wanted in pairs:
        assert (type(got), got.shape, got.dtype) == (da.Array, wanted.shape, wanted.dtype)
        assert_array_equal(got.compute(), wanted, strict=True)


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize("axis", [None, 0, (0, 2), ()])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "bool"])
def test_quantiles(axis, dtype):
    x = (X * 100).astype(dtype)
    check(tenfold.median, x, axis)
    check(tenfold.percentile, x, [[0], [30.5]], axis, keepdims=True)


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize("axis", [None, 0])
def test_nan_masks_and_weights(axis):
    holes = np.where(X > 2, np.nan, X)
    check(tenfold.median, holes, axis)
    check(tenfold.nanquantile, holes, [0.9, 0.1], axis, where=X[:, :1] > -1)
    check(tenfold.median, X, axis, where=da.from_array(X > -1, 7))
    for weights in (np.abs(X[:, :, :1]), da.from_array(np.abs(X), 9)):
        check(tenfold.nanquantile, holes, 0.3, axis, method="inverted_cdf", weights=weights)


@pytest.mark.usefixtures("_each_way")
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_top_k(axis):
    x = np.where(X > 1, np.nan, X.round())
    for k in (0, 2, x.shape[axis]):
        check(tenfold.top_k, x, k, axis=axis)
        check(tenfold.top_k, x, k, axis=axis, mode="smallest", sorted=False)
    check(tenfold.top_k, x, 1, axis=axis, where=X > -2)


def test_a_search_repeats_any_graph():
    x = da.from_array(X, 16)
    with dask.config.set({"array.chunk-size": "200B"}):
        for lazy in (x - x.mean(0), x.T.rechunk(9).persist(), da.concatenate([x, x[::2] * 2])):
            assert tenfold.median(lazy, where=lazy > -1).compute() == tenfold.median(
                lazy.compute(), where=lazy.compute() > -1
            )


def test_chunks_of_unknown_size():
    x = da.from_array(X.ravel(), 1000)
    assert tenfold.median(x[x > 0]).compute() == np.median(X[X > 0])


def test_bad_arguments_raise_at_once():
    x = da.ones(10, chunks=3)
    with pytest.raises(ValueError, match="range"):
        tenfold.quantile(x, 2)
    with pytest.raises(ValueError, match="k is 11"):
        tenfold.top_k(x, 11)
    with pytest.raises(TypeError, match="lazy result"):
        tenfold.median(x, out=np.empty(()))


def test_a_search_is_lazy_and_holds_few_chunks():
    made, alive = [], []

    def make(block_id):
        block = np.random.default_rng(block_id).random(1000, np.float32)
        made.append(weakref.ref(block))
        alive.append(sum(each() is not None for each in made))
        return block

    x = da.map_blocks(make, chunks=((1000,) * 60,), meta=np.float32([]))
    with dask.config.set({"array.chunk-size": "8KiB"}):
        lazy = tenfold.median(x)
    assert not made
    found = lazy.compute(scheduler="threads", num_workers=2)
    assert len(made) == 2 * 60
    assert max(alive) <= 10
    assert found == np.median(x.compute())
